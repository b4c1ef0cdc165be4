"""`predict`, SQL in two databases, the polars expression and a reloaded tree must agree."""

import datetime as dt
import sqlite3
from contextlib import closing

import duckdb
import numpy as np
import polars as pl
import pytest

import coincide
from coincide import CoincideError

LEVELS = ["O'Hare", 'say "hi"', "", "a,b", "é\\", "NULL", "'); DROP TABLE t; --", "{0}"]


def odd_table(rows, seed):
    rng = np.random.default_rng(seed)
    start = dt.datetime(2020, 1, 1)
    frame = pl.DataFrame(
        {
            'a"b': rng.choice([*rng.normal(size=40).round(2), np.nan, np.inf, -np.inf, 0], rows),
            "select": rng.choice(LEVELS[: 6 + 2 * (seed % 2)], rows),
            "*": rng.integers(-5, 6, rows),
            "^f$": rng.random(rows).astype(np.float32),
            "flag": rng.random(rows) < 0.5,
            "size": pl.Series(rng.choice(list("SML"), rows), dtype=pl.Enum(list("SML"))),
            "day": [start.date() + dt.timedelta(int(d)) for d in rng.integers(0, 30, rows)],
            "time": [start + dt.timedelta(seconds=s) for s in rng.random(rows) * 900],
        }
    )
    gaps = [pl.Series(rng.random(rows) < 0.1) for _ in frame.columns]
    return pl.DataFrame([s.scatter(g.arg_true(), None) for s, g in zip(frame, gaps, strict=True)])


def in_sqlite(sql, frame):
    names = ", ".join('"' + name.replace('"', '""') + '"' for name in frame.columns)
    rows = [[str(v) if isinstance(v, dt.date) else v for v in row] for row in frame.rows()]
    with closing(sqlite3.connect(":memory:")) as database:
        database.execute(f"CREATE TABLE t ({names})")
        database.executemany(f"INSERT INTO t VALUES ({', '.join('?' * frame.width)})", rows)
        return [row[0] for row in database.execute(f"SELECT {sql} FROM t")]


def assert_all_agree(tree, frame, folder):
    expected = tree.predict(frame).tolist()
    assert in_sqlite(tree.to_sql(), frame) == expected
    with duckdb.connect() as database:
        # Without ORDER BY, DuckDB may return the chunks of a frame in either order.
        database.register("t", frame.with_row_index("place").to_arrow())
        found = database.execute(f"SELECT {tree.to_sql()} FROM t ORDER BY place").fetchall()
    assert [row[0] for row in found] == expected
    assert frame.lazy().select(tree.to_polars()).collect()["prediction"].to_list() == expected
    tree.save(folder / "tree.json")
    loaded = coincide.load_tree(folder / "tree.json")
    assert loaded.predict(frame.to_pandas()).tolist() == expected
    assert loaded.rules() == tree.rules()


@pytest.mark.parametrize("splits", ["binary", "multiway"])
@pytest.mark.parametrize("classes", [LEVELS[:3], [False, True], [-1, 2**40], [0.5, 1.5]])
def test_on_odd_names_and_missing_values(tmp_path, splits, classes):
    labels = np.random.default_rng(0).choice(classes, 300)
    train = odd_table(300, 0).with_columns(y=labels)
    tree = coincide.tree("y ~ .", train, prune=False, splits=splits, selection="greedy")
    assert tree.training_error == 0
    assert_all_agree(tree, pl.concat([train.drop("y"), odd_table(500, 1)]), tmp_path)


@pytest.mark.parametrize(
    "term",
    [
        *(f"np.{name}(x)" for name in ("log", "log2", "log10", "log1p", "sqrt", "exp", "sin")),
        *(f"np.{name}(x)" for name in ("cos", "floor", "ceil", "square", "abs", "isnan")),
        *(f"I(x {sign} n)" for sign in ("+", "-", "*", "/", "//", "%", "<", ">=", "==")),
        *("np.minimum(x, n)", "np.maximum(x, 0)", "I(x ** 2)", "I(-x / 10)", "I(n / 2)"),
        *("standardize(x)", "C(n)", "C(x)", "near(x, 1)", "I(flag + n)", "I(x > limit)"),
        *("I(x > 0 and flag)", "I(n or not flag)", "I(n in [1, -2])", "I(text != 'NULL')"),
        *("I(text in ['', 'a,b'])", "I(single <= 0.1)"),
    ],
)
def test_on_computed_terms(tmp_path, term):
    frames = [
        odd_table(200, seed).rename({'a"b': "x", "*": "n", "select": "text"}) for seed in (0, 1)
    ]
    frames = [frame.filter(pl.col("x").is_infinite().not_().fill_null(True)) for frame in frames]
    frames = [frame.with_columns(single=(pl.col("n") / 10.0).cast(pl.Float32)) for frame in frames]
    labels = np.random.default_rng(0).integers(0, 9, len(frames[0]))
    train = frames[0].with_columns(y=labels)
    tree = coincide.tree(f"y ~ {term}", train, prune=False, env={"limit": np.float64(0.25)})
    assert tree.n_leaves > 1
    assert_all_agree(tree, pl.concat(frames), tmp_path)


@pytest.mark.parametrize("rows", [2, 1500])
def test_on_a_single_leaf_and_a_very_deep_tree(tmp_path, rows):
    frame = pl.DataFrame({"x": np.arange(rows) * (rows > 2), "y": np.arange(rows) % 2})
    tree = coincide.tree("y ~ x", frame, prune=False, selection="greedy")
    assert tree.depth == (0 if rows == 2 else rows - 1)
    assert_all_agree(tree, frame, tmp_path)


@pytest.mark.parametrize(
    "values",
    [
        [[0.0, 1.0], [0.0, 2.0], None],
        [dt.timedelta(1), dt.timedelta(3), None],
        [dt.time(9), dt.time(9, 30), None],
    ],
)
def test_vectors_and_durations_have_no_sql(tmp_path, values):
    frame = pl.DataFrame({"x": values, "y": [0, 1, 2]})
    tree = coincide.tree("y ~ x", frame, prune=False)
    tree.save(tmp_path / "tree.json")
    assert coincide.load_tree(tmp_path / "tree.json").predict(frame).tolist() == [0, 1, 2]
    assert frame.select(tree.to_polars())["prediction"].to_list() == [0, 1, 2]
    with pytest.raises(CoincideError, match="to_sql cannot express 'x'"):
        tree.to_sql()


def test_a_function_from_env_predicts_but_does_not_leave(tmp_path):
    table = {"x": [1, 2, 3, 4], "y": [0, 1, 0, 1]}
    tree = coincide.tree("y ~ odd(x)", table, prune=False, env={"odd": lambda x: x % 2})
    assert tree.predict({"x": [7, 8]}).tolist() == [0, 1]
    for export in (tree.to_sql, tree.to_polars, lambda: tree.save(tmp_path / "tree.json")):
        with pytest.raises(CoincideError, match=r"cannot express the term odd\(x\)"):
            export()
    assert not list(tmp_path.iterdir())


def test_times_with_a_zone_are_instants(tmp_path):
    times = pl.Series([dt.datetime(2024, 1, 1, hour) for hour in range(24)])
    frame = pl.DataFrame({"x": times.dt.replace_time_zone("UTC"), "y": np.arange(24) > 9})
    tree = coincide.tree(
        "y ~ x", frame.with_columns(pl.col("x").dt.convert_time_zone("Asia/Tokyo"))
    )
    assert tree.rules()[0].condition == "x < 2024-01-01 19:00:00 JST"
    assert_all_agree(tree, frame, tmp_path)
    assert in_sqlite(tree.to_sql(), pl.DataFrame({"x": times})) == frame["y"].to_list()


@pytest.mark.parametrize("start", [2**53, 2**60 + 77, -(2**63), 2**63 - 41])
def test_huge_integers_keep_every_digit(tmp_path, start):
    labels = [0] * 11 + [1] * 20 + [2] * 9 + [1]
    frame = pl.DataFrame({"x": [*range(start, start + 40), None], "y": labels})
    tree = coincide.tree("y ~ x", frame, prune=False)
    assert tree.rules()[0].condition == f"x <= {start + 10}"
    assert tree.predict(frame).tolist() == labels
    assert tree.predict(frame.cast(pl.String)).tolist() == labels
    far = pl.DataFrame({"x": [-(2**63), 2**63 - 1]})
    assert tree.predict(far).tolist() == [0, 2]
    assert_all_agree(tree, pl.concat([frame.drop("y").drop_nulls(), far]), tmp_path)


@pytest.mark.parametrize("values", [np.array([0, 2**60, 2**60 + 1]), np.arange(3).astype("M8[ns]")])
def test_values_that_merge_get_a_note(values):
    tree = coincide.tree("y ~ x", {"x": values, "y": [0, 1, 0]}, prune=False)
    assert any("too close for a threshold" in note for note in tree.notes)


@pytest.mark.parametrize("term", ["I(x % 2)", f"I(x == {2**60})"])
def test_exports_refuse_what_floats_would_get_wrong(term):
    tree = coincide.tree(f"y ~ {term}", {"x": [2**60, 2**60 + 1], "y": [0, 1]}, prune=False)
    for export in (tree.to_sql, tree.to_polars):
        with pytest.raises(CoincideError, match="every digit"):
            export()
