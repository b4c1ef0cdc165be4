"""Coping with a fork, which polars' threads do not survive: its next query would wait for ever."""

import math
import os
import pickle
import subprocess
import sys
import threading
import warnings
from collections.abc import Callable, Sequence
from functools import cache
from typing import Any

from coincide.errors import CoincideError
from coincide.runtime.workers import Workers

_PATIENCE = 3.0  # seconds
_RUN = """
import pickle, sys
from coincide import CoincideError
work, arguments = pickle.load(sys.stdin.buffer)
try:
    outcome = work(*arguments)
except CoincideError as error:
    outcome = error
pickle.dump(outcome, sys.stdout.buffer)
"""
_inherited = False


def _after_fork() -> None:
    global _inherited
    _inherited = "polars" in sys.modules
    _answers.cache_clear()


if hasattr(os, "register_at_fork"):
    os.register_at_fork(after_in_child=_after_fork)


def polars_is_stuck() -> bool:
    return _inherited and not _answers()


@cache
def _answers() -> bool:
    import polars as pl

    query = pl.LazyFrame({"a": [1, 1]}).group_by("a").len()
    probe = threading.Thread(target=query.collect, daemon=True)
    probe.start()
    probe.join(_PATIENCE)
    return not probe.is_alive()


def names_afresh(file: Any) -> tuple[tuple[str, ...], frozenset[str]]:
    """Return a file's `Source.names` and `Source.settled`."""
    return _in_new_interpreter(_names, file)


def columns_afresh(file: Any, names: Sequence[str]) -> list[Any]:
    """Return a file's named columns, typed. As in `read`, its notes become warnings."""
    columns, notes = _in_new_interpreter(_columns, file, list(names))
    for note in notes:
        warnings.warn(note, stacklevel=2)
    return columns


def _in_new_interpreter(work: Callable[..., Any], file: Any, *arguments: Any) -> Any:
    if not isinstance(file, str | os.PathLike):
        raise CoincideError(
            "polars cannot run in a process that was forked after it was used. Pass a path or a "
            'pandas frame, or start processes with multiprocessing.get_context("spawn").'
        )
    question = pickle.dumps((work, (file, *arguments)))
    outcome = pickle.loads(subprocess.check_output([sys.executable, "-c", _RUN], input=question))
    if isinstance(outcome, CoincideError):
        raise outcome
    return outcome


def _source(file: Any) -> Any:
    from coincide.data.source import open_source

    return open_source(file)


def _names(file: Any) -> tuple[tuple[str, ...], frozenset[str]]:
    source = _source(file)
    return source.names, source.settled


def _columns(file: Any, names: list[str]) -> tuple[list[Any], tuple[str, ...]]:
    stream = _source(file).stream(names, Workers(progress=False))
    return list(stream.whole(math.inf).values()), stream.notes
