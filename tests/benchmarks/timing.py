"""The clock and the memory gauge that every benchmark uses."""

import re
import time
from pathlib import Path


def best_time(call, repeats=3, patience=3):
    """Return the shortest of a few runs, and the call's value. No run starts after `patience` s."""
    times = []
    while len(times) < repeats and sum(times) < patience:
        start = time.perf_counter()
        value = call()
        times.append(time.perf_counter() - start)
    return min(times), value


def reset_peak_memory():
    Path("/proc/self/clear_refs").write_text("5")


def peak_memory():
    """Return the most gigabytes that this process has held since the reset. Linux only."""
    return int(re.search(r"VmHWM:\s*(\d+)", Path("/proc/self/status").read_text())[1]) / 2**20
