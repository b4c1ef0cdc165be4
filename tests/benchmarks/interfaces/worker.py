"""One measurement, in the process that serves an interface."""

from functools import partial

from coincide import CoincideError
from tests.benchmarks.interfaces.jobs import call_of
from tests.benchmarks.timing import best_time, peak_memory, reset_peak_memory


def measure(interface, job, path, small):
    """Return seconds and peak gigabytes, "refused", or None if the interface lacks this job.

    A run on the `small` table comes first, so that imports and loading compiled code are not
    timed; except for the command, which pays for them each time.
    """
    if interface == "peer":
        from tests.benchmarks.interfaces.peers import peer_of as make
    else:
        make = partial(call_of, interface)
    if (warm_up := make(job, small)) is None:
        return None
    try:
        if interface != "command":
            warm_up()
        call = make(job, path)
        reset_peak_memory()
        seconds, value = best_time(call, repeats=5, patience=1.5)
    except CoincideError:
        return "refused"
    return seconds, value if interface == "command" else peak_memory()
