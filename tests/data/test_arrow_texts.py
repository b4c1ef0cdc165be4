import numpy as np
import pandas as pd
import pyarrow as pa
import pytest

import coincide
from coincide.data import from_pandas
from coincide.data.arrow_texts import number_texts


@pytest.mark.parametrize("seed", range(40))
def test_rows_share_a_code_just_if_their_texts_are_equal(seed):
    rng = np.random.default_rng(seed)
    letters = ["a", "a", "a", "\0", "\x01", "é"]
    words = [
        "".join(letters[k] for k in rng.integers(6, size=n)) for n in rng.integers(26, size=60)
    ]
    words += ["a" * size for size in range(20)] + [None]
    rows = [words[at] for at in rng.integers(len(words), size=300)]
    kind = [pa.string(), pa.large_string()][seed % 2]
    cut = seed % 3 * 100
    chunks = pa.chunked_array([part for part in (rows[:cut], rows[cut:]) if part], kind)[seed:]
    codes, examples = number_texts(chunks)
    levels = [rows[seed:][row] for row in examples]
    assert len(set(levels)) == len(levels)
    assert [levels[code] if code >= 0 else None for code in codes] == rows[seed:]


@pytest.mark.parametrize(
    "texts", [["a", "b", None, "a"], ["", "", None], [f"id {n % 19_000}" for n in range(20_000)]]
)
@pytest.mark.parametrize("repeats", [1, 9])
def test_both_ways_count_alike(monkeypatch, texts, repeats):
    frame = pd.DataFrame({"x": pd.array(texts * repeats, "string[pyarrow]")})
    sizes = frame.x.value_counts(dropna=False).to_numpy(int)
    monkeypatch.setattr(from_pandas, "_COMPILED_ROWS", 0)
    assert coincide.coincidences("~ x", frame).counts[0, 0] == (sizes * (sizes - 1) // 2).sum()
