"""Coping with a fork, which polars' threads do not survive: its next query would wait for ever."""

import os
import pickle
import subprocess
import sys
import threading
from functools import cache
from typing import Any

from coincide.errors import CoincideError

_PATIENCE = 3.0  # seconds
_LOAD = """
import pickle, sys
from coincide import CoincideError
from coincide.data.forks import load_file
try:
    outcome = load_file(*pickle.load(sys.stdin.buffer))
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


def load_afresh(file: Any, names: list[str] | None) -> Any:
    """Run `load_file` in a new interpreter."""
    if not isinstance(file, str | os.PathLike):
        raise CoincideError(
            "polars cannot run in a process that was forked after it was used. Pass a path or a "
            'pandas frame, or start processes with multiprocessing.get_context("spawn").'
        )
    question = pickle.dumps((file, names))
    outcome = pickle.loads(subprocess.check_output([sys.executable, "-c", _LOAD], input=question))
    if isinstance(outcome, CoincideError):
        raise outcome
    return outcome


def load_file(file: Any, names: list[str] | None) -> Any:
    """Return the named columns, typed; or without names, the names."""
    from coincide.data.source import open_source

    source = open_source(file)
    return source.names if names is None else list(source.load(names).values())
