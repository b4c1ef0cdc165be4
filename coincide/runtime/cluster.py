"""Running tasks on the Dask scheduler that the user has set up."""

import warnings
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any

from coincide.errors import CoincideError

_CONNECT_SECONDS = 10


@dataclass(frozen=True)
class Cluster:
    """The workers of the current Dask client."""

    threads: int

    def map(self, work: Callable[[Any], Any], tasks: Sequence[Any]) -> list[Any]:
        """Return `work(task)` for each task. `work`, with all its data, is sent once."""
        from dask import delayed

        # In the graph, and not scattered, so that the scheduler can replace a lost worker's copy.
        shared = delayed(_Opaque(work), traverse=False)
        return list(compute(*(delayed(_Opaque.call)(shared, _Opaque(task)) for task in tasks)))


class _Opaque:
    """Keeps Dask from taking a value apart in search of tasks."""

    def __init__(self, value: Any) -> None:
        self.value = value

    def call(self, argument: "_Opaque") -> Any:
        return self.value(argument.value)


def compute(*tasks: Any) -> tuple[Any, ...]:
    import dask

    with warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Sending large graph")
        try:
            return tuple(dask.compute(*tasks))
        except (CoincideError, MemoryError):
            raise
        except Exception as error:
            raise CoincideError(f"A Dask task failed: {type(error).__name__}: {error}") from error


def current_cluster() -> Cluster | None:
    """Return the cluster, or None if Dask runs its tasks on this machine without one."""
    from dask.base import get_scheduler

    client = getattr(get_scheduler(), "__self__", None)
    if not hasattr(client, "nthreads"):
        return None
    return Cluster(max(1, sum(client.nthreads().values())))  # type: ignore[union-attr]


def connect(address: str) -> Any:
    """Return a Dask client, which is the current one until it is closed."""
    try:
        from distributed import Client
    except ImportError:
        raise CoincideError('A scheduler needs Dask: install "coincide[dask]".') from None
    try:
        return Client(address, timeout=_CONNECT_SECONDS)
    except (OSError, ValueError) as error:
        raise CoincideError(f"No Dask scheduler answers at {address!r}: {error}") from error
