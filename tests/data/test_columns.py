import datetime as dt
import decimal

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest

import coincide
from coincide import CoincideError, coincidences
from coincide.data.typed import as_column
from coincide.data.units import grid_step

WORDS = ["b", "a", None, "b", "é", "a", "b"]
LEVELS = ["é", "unused", "b", "a"]


@pytest.mark.parametrize(
    "series",
    [
        WORDS,
        *(pd.Series(WORDS, dtype=t) for t in (object, "str", "string", "category")),
        pd.Series(WORDS, dtype=pd.CategoricalDtype(LEVELS, ordered=True)),
        pd.Series(WORDS, dtype=pd.ArrowDtype(pa.string())),
        pd.Series(WORDS, dtype=pd.ArrowDtype(pa.dictionary(pa.int8(), pa.string()))),
        *(pl.Series(WORDS, dtype=t) for t in (pl.String, pl.Categorical, pl.Enum(LEVELS))),
    ],
)
def test_every_kind_of_text_gives_the_same_counts(series):
    assert as_column("w", series).native().tolist() == WORDS
    result = coincidences("y ~ x", {"y": series, "x": series})
    assert result.classes == ["a", "b", "é"]
    assert result.counts.tolist() == [[1, 0, 0], [0, 3, 0], [0, 0, 0]]


@pytest.mark.parametrize(
    "series",
    [
        [1, None, 3],
        [decimal.Decimal(1), None, decimal.Decimal(3)],
        np.ma.array([1.0, 2.0, 3.0], mask=[0, 1, 0]),
        *(
            pd.Series([1, None, 3], dtype=t)
            for t in ("Int8", "UInt64", "Float32", "int64[pyarrow]")
        ),
        pd.Series([1, None, 3], dtype="Sparse[float]"),
        pd.Series([1, None, 3], dtype=pd.ArrowDtype(pa.decimal128(5, 2))),
        *(pl.Series([1, None, 3], dtype=t) for t in (pl.UInt8, pl.Int128, pl.Decimal(5, 2))),
        pl.Series([1, float("nan"), 3], dtype=pl.Float32),
    ],
)
def test_every_kind_of_number(series):
    column = as_column("x", series)
    assert column.kind == "number"
    np.testing.assert_array_equal(column.values, [1, np.nan, 3])


@pytest.mark.parametrize(
    "series",
    [
        [True, None, False],
        *(pd.Series([True, None, False], dtype=t) for t in ("boolean", "bool[pyarrow]")),
        pl.Series([True, None, False]),
    ],
)
def test_every_kind_of_boolean(series):
    assert as_column("x", series).native().tolist() == [True, None, False]


DAYS = [dt.date(2024, 1, 1), dt.date(2024, 1, 8), None, dt.date(2024, 1, 16)]


@pytest.mark.parametrize(
    "series",
    [
        DAYS,
        np.array(DAYS, "M8[D]"),
        pd.Series(np.array(DAYS, "M8[ns]")),
        pd.Series(np.array(DAYS, "M8[s]")).dt.tz_localize("Asia/Tokyo"),
        pd.Series(np.array(DAYS, "M8[s]")).dt.to_period("D"),
        pd.Series(DAYS, dtype="date32[pyarrow]"),
        pd.Series(np.array(DAYS, "M8[s]")).astype("timestamp[ms][pyarrow]"),
        pd.Series(np.array(DAYS, "M8[s]")) - pd.Timestamp("2020-01-01"),
        pl.Series(DAYS),
        pl.Series(DAYS).cast(pl.Datetime("ns", "Europe/Paris")),
        pl.Series(DAYS) - dt.date(2020, 1, 1),
    ],
)
def test_every_kind_of_date(series):
    for width, pairs in [("6d 23h", 0), ("7d", 1), ("1w", 1), ("8 days", 2)]:
        assert coincidences(f"~ near(day, '{width}')", {"day": series}).counts == pairs


POINTS = [[0.0, 0.0], [3.0, 4.0], None, [9.0, 9.0], None]


@pytest.mark.parametrize(
    "series",
    [
        POINTS,
        np.array([p or [np.nan] * 2 for p in POINTS]),
        pd.Series([p and np.array(p) for p in POINTS]),
        pd.Series(POINTS, dtype=pd.ArrowDtype(pa.list_(pa.float32()))),
        pl.Series(POINTS),
        pl.Series(POINTS, dtype=pl.Array(pl.Float32, 2)),
    ],
)
def test_every_kind_of_vector(series):
    assert coincidences("~ ball(p, radius=5)", {"p": series}).counts == 2
    assert coincidences("~ C(p)", {"p": series}).counts == 1


@pytest.mark.parametrize("number", [int, decimal.Decimal])
def test_huge_integers_stay_apart(as_frame, number):
    data = as_frame({"id": [number(2**60 + step) for step in (0, 1, 1, 3)]})
    for term, pairs in [("C(id)", 1), ("near(id, 1)", 3), ("C(id % 2)", 3), ("near(id, 0)", 1)]:
        assert coincidences(f"~ {term}", data).counts == pairs


def test_levels_that_a_sample_misses_are_found():
    words = ["common"] * 50_000
    words[1], words[2], words[4], words[5] = "rare", "rare", None, "a"
    assert as_column("w", pl.Series(words)).native().tolist() == words


def test_only_the_formulas_columns_are_loaded():
    def explode(_):
        raise AssertionError("an unused column was loaded")

    lazy = pl.LazyFrame({"x": [1, 1], "*": [1, 2]})
    lazy = lazy.with_columns(bad=pl.col("x").map_batches(explode, pl.Int64))
    assert coincidences("~ C(x)", lazy).counts == 1
    assert coincidences("~ C(`*`)", lazy).counts == 0
    assert coincidences("~ C(x)", {"x": [1, 1], "bad": object()}).counts == 1


def test_the_input_is_never_changed():
    def spoil(values):
        values[:] = 0
        return values

    data = {"x": np.array([3.0, 1.0, 2.0, 1.0]), "y": np.array([1, 0, 1, 0])}
    before = {name: values.copy() for name, values in data.items()}
    coincidences("y ~ x + spoil(x) + standardize(x)", data, env={"spoil": spoil})
    for term in ("np.add(x, 1, x)", "np.add(x, 1, out=x)", "np.nan_to_num(x, False)"):
        with pytest.raises(CoincideError, match="cannot take these arguments"):
            coincidences(f"y ~ {term}", data)
    assert all(np.array_equal(data[name], before[name]) for name in data)


@pytest.mark.parametrize("suffix", ["csv", "parquet"])
def test_files_give_the_counts_of_the_frame(suffix, tmp_path):
    frame = pl.DataFrame({"x": [1.0] * 200 + [1.5, None], "y": ["a", "b"] * 101})
    path = tmp_path / f"table [1].{suffix}"
    getattr(frame, f"write_{suffix}")(path)
    assert coincide.read(path).equals(frame)
    assert repr(coincidences("y ~ C(x)", str(path))) == repr(coincidences("y ~ C(x)", frame))


@pytest.mark.parametrize(
    ("data", "cause"),
    [
        ("absent.csv", "absent.csv"),
        ([1, 2], "cannot be a list"),
        ({"x": [1, 2], "y": [1]}, "differ in their number of rows"),
        ({"x": 1, "y": [1]}, "one value, or one vector, per row"),
        ({"x": np.array([1j]), "y": [1]}, "complex"),
        ({"x": [{"a": 1}], "y": [1]}, "cannot be compared"),
        (pd.DataFrame([[1, 2, 3]], columns=["x", "x", "y"]), "2 columns are named 'x'"),
    ],
)
def test_bad_data_is_named(data, cause):
    with pytest.raises(CoincideError, match=cause):
        coincidences("y ~ x", data)


@pytest.mark.parametrize("levels", [3, 5_000])
@pytest.mark.parametrize(
    "held",
    [
        list,
        lambda words: [word and "".join(word) for word in words],  # an object for each row
        lambda words: pd.Series(words, dtype="string[python]"),
        lambda words: pd.Series(words, dtype="string[pyarrow]"),
        lambda words: pl.concat([pl.Series(words[:99]), pl.Series(words[99:])]),
        lambda words: pl.Series(words, dtype=pl.Categorical),
    ],
)
def test_long_text_keeps_every_row_and_sorts_its_levels(held, levels):
    names = [None, "", *(f"é{n}" * (n % 9 + 1) for n in range(levels))]
    words = [names[at] for at in np.random.default_rng(0).integers(len(names), size=50_000)]
    column = as_column("w", held(words))
    assert column.native().tolist() == words
    assert column.levels.tolist() == sorted(set(words) - {None})


def test_numpys_own_text():
    words = np.random.default_rng(0).choice(["", "a", "ab", "ba", "𝔸"], (20_000, 2))[:, 0]
    assert as_column("w", words).native().tolist() == words.tolist()
    assert len(as_column("w", words[:0])) == 0


def test_texts_that_share_a_hash_stay_apart(monkeypatch):
    honest = pl.Series.hash
    monkeypatch.setattr(pl.Series, "hash", lambda series, seed: honest(series) * (seed > 0))
    words = ["a", "b", None] * 1000
    assert as_column("w", pl.Series(words)).native().tolist() == words


@pytest.mark.filterwarnings("error")
def test_huge_floats_have_no_grid():
    assert grid_step(np.array([-1.7e308, 1e300, 1.7e308])) == 0
    assert grid_step(np.array([1e100, 2e100, 3e100])) == pytest.approx(1e100)


def test_text_does_not_end_at_a_nul():
    assert coincidences("~ x", {"x": ["a\0b", "a\0c", "a"]}).counts == 0


def test_series_whose_rows_stand_in_different_orders_are_refused():
    values = pd.Series(["a", "a", "b"])
    with pytest.raises(CoincideError, match="in another order"):
        coincidences("y ~ x", {"y": values[::-1], "x": values})
    assert coincidences("y ~ x", {"y": values.set_axis([7, 8, 9]), "x": values}).counts[0, 0] == 1
