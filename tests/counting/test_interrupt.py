import signal
import threading

import numpy as np
import pytest

import coincide
from coincide.runtime import workers


@pytest.mark.parametrize("threads", [1, 2])
def test_ctrl_c_stops_the_count_and_its_threads(threads):
    pairs = []

    def prepare(column):
        def test(i, j):
            pairs.append(len(i))
            if len(pairs) == 3:
                signal.pthread_kill(threading.main_thread().ident, signal.SIGINT)
            return i == j

        return coincide.Comparison(test=test)

    table, env = {"x": np.arange(30_000.0)}, {"slow": coincide.Detector("slow", prepare)}
    previous = signal.signal(signal.SIGINT, signal.default_int_handler)
    try:
        with pytest.raises(KeyboardInterrupt):
            coincide.coincidences("~ slow(x)", table, env=env, threads=threads)
    finally:
        signal.signal(signal.SIGINT, previous)
    for thread in threading.enumerate():
        if thread.name.startswith("coincide") and thread.is_alive():  # one may still be starting
            thread.join()
    assert sum(pairs) < 30_000**2 / 20


@pytest.mark.parametrize("progress", [True, False])
def test_long_work_shows_a_bar_unless_told_not_to(progress, monkeypatch, capsys):
    monkeypatch.setattr(workers, "_QUIET_SECONDS", 0)
    coincide.coincidences("~ near(x, 1)", {"x": np.arange(5000.0)}, progress=progress)
    printed = capsys.readouterr()
    assert ("Counting" in printed.err) == progress
    assert not printed.out
