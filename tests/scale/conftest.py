import numpy as np
import pandas as pd
import pytest


@pytest.fixture(scope="session")
def mixed():
    """Sorted by a category, so that parts have different levels; one key holds half the rows."""
    rng, size = np.random.default_rng(0), 3000
    frame = pd.DataFrame(
        {
            "key": np.where(
                rng.random(size) < 0.5, "heavy", rng.integers(400, size=size).astype(str)
            ),
            "part": np.sort(rng.choice(list("abcdefg"), size)),
            "x": np.where(rng.random(size) < 0.05, np.nan, rng.standard_t(2, size)),
            "r": rng.normal(size=size).round(1),
            "id": 2**60 + rng.integers(2000, size=size),
            "w": rng.integers(4, size=size),
            "g": rng.integers(300, size=size),
            "y": rng.choice(["no", "yes", None], size, p=[0.6, 0.38, 0.02]),
        }
    )
    frame.loc[size - 1, "y"] = "rare"
    return frame


@pytest.fixture
def little_memory(monkeypatch):
    """Makes the table above too large for memory."""
    from coincide.data import polars_stream

    monkeypatch.setenv("COINCIDE_ROWS_IN_MEMORY", "1000")
    monkeypatch.setattr(polars_stream, "CHUNK_ROWS", 700)
