import copy
import os

import pandas as pd
import polars as pl
import pytest

from coincide.registry import manager

os.environ.setdefault("MPLBACKEND", "Agg")

LIBRARIES = {
    "mapping": dict,
    "pandas": pd.DataFrame,
    "polars": pl.DataFrame,
    "lazy": pl.LazyFrame,
}


@pytest.fixture(params=LIBRARIES)
def as_frame(request):
    """Turns a dict of columns into each kind of frame."""
    return LIBRARIES[request.param]


@pytest.fixture(autouse=True)
def isolated_registry(monkeypatch):
    """What a test registers is gone after it."""
    own = copy.copy(manager.registry())
    monkeypatch.setattr(manager, "_shared", own)
    return own
