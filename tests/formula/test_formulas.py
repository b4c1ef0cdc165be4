import datetime as dt

import numpy as np
import pandas as pd
import polars as pl
import pytest

from coincide import CoincideError, coincidences
from coincide.data.source import open_source
from coincide.formula.expression import source
from coincide.formula.parsing import parse

COLUMNS = ["y", "age", "id", "a", "b"]


def units(formula, columns=COLUMNS, **options):
    parsed = parse(formula, columns, **options)
    return [":".join(term.text for term in unit) for unit in parsed.units]


@pytest.mark.parametrize(
    ("formula", "expected"),
    [
        ("y ~ .", ["age", "id", "a", "b"]),
        ("y ~ . - id", ["age", "a", "b"]),
        ("y ~ . - a - b + a - id", ["age", "a"]),
        ("y ~ . - (a + b) - 1", ["age", "id"]),
        ("y ~ . + near(age, 5)", ["id", "a", "b", "near(age, 5)"]),
        ("y ~ . + I(a / b)", ["age", "id", "I(a / b)"]),
        ("I(y > a) ~ .", ["age", "id", "b"]),
        ("y ~ near(a, 1) + np.log(a) + ball(a, b, 2) - a", ["ball(a, b, 2)"]),
        ("y ~ a + near(a, 1) - near(a,1)", ["a"]),
        ("y ~ a + `a` + Q('a') + I(a)", ["a"]),
        ("y ~ a*b", ["a", "b", "a:b"]),
        ("y ~ (a + b):age + age:a", ["a:age", "b:age"]),
        ("y ~ a*b - a:b", ["a", "b"]),
        ("  y ~\n a +\n\tb ", ["a", "b"]),
        ("~ a", ["a"]),
        ("y ~ 1", []),
    ],
)
def test_terms(formula, expected):
    assert units(formula) == expected


def test_the_dot_leaves_out_the_columns_of_options():
    data = {"y": [0, 0], "x": ["a", "a"], "w": [1, 2], "g": ["p", "q"], "site": [1, 1]}
    assert coincidences("y ~ .", data, weights="w", groups="g", by="site")[1].counts == 2


ODD = ["class", "C", "1B", "Sepal.Length", "np", "I", "in", "größe", "年龄", "2020", "near", "None"]


@pytest.mark.parametrize("name", ODD)
def test_odd_names_need_no_quotes(name):
    data = {name: [1, 1, 2], "x": [1.0, 1.0, 1.0]}
    assert coincidences(f"~ {name} + C(x) + near(np.log(I(x)), 1)", data).counts == 1
    assert coincidences(f"{name} ~ x", data).classes == [1, 2]


@pytest.mark.parametrize("name", [*ODD, "a b", "a+b", "a~b", 'a"b', "a`b", "", ".", " é'\\"])
def test_any_name_can_be_quoted_and_is_written_back(name):
    data = {name: [1, 1, 2]}
    assert coincidences(f"~ C(Q({name!r}))", data).counts == 1
    [text] = units("~ .", [name])
    assert coincidences(f"~ C({text})", data).counts == 1


def test_thousands_of_columns():
    names = [f"c{at}" for at in range(3000)]
    assert units("~ " + " + ".join(names), names) == names
    frame = pd.DataFrame(np.random.default_rng(0).integers(2, size=(3, 2000)).astype(bool))
    assert coincidences("~ .", pd.concat([frame, frame])).counts == 3


TABLE = {
    "x": [1, None, 3],
    "u": pl.Series([1, 2, 3], dtype=pl.UInt8),
    "single": np.array([0.1, 0.2, 0.3], np.float32),
    "tokyo": pd.to_datetime(["2020-01-01 05:00", "2019-12-31 23:00", None]).tz_localize(
        "Asia/Tokyo"
    ),
    "s": ["a", "b", None],
    "size": pd.Categorical(["low", "high", "mid"], ["low", "mid", "high"], ordered=True),
    "day": np.array(["2024-01-01", "2024-03-01", "NaT"], "M8[D]"),
}


@pytest.mark.parametrize(
    ("term", "expected"),
    [
        ("standardize(x)", [-1, None, 1]),
        ("center(x * 2)", [-2, None, 2]),
        ("I(x > 1)", [False, None, True]),
        ("I(u - 2)", [-1, 0, 1]),
        ("I(u * (2 ** 70 / 4294967296 / 4294967296))", [64, 128, 192]),
        ("I(u < 4294967296 * 4294967296)", [True, True, True]),
        ("I(s == '\\d')", [False, False, None]),
        ("I(2 ** -u)", [0.5, 0.25, 0.125]),
        ("I(x ** 0)", [1, None, 1]),
        ("I(1 < u <= 2)", [False, True, False]),
        ("I((u > 1) & ~(u > 2) or u == 1)", [True, True, False]),
        ("I((u > 1) + (u > 2))", [0, 1, 2]),
        ("I(u > 1 & u < 3)", [False, True, False]),
        ("I(!u != 1 || u == 3)", [True, False, True]),
        ("I(np.isnan(x) | x > 2)", [False, True, True]),
        ("I(x > 0 & u > 1)", [False, None, True]),
        ("I(single == 0.1)", [True, False, False]),
        ("I(tokyo >= '2020-01-01')", [True, False, None]),
        ("I(u in [-1, 3])", [False, False, True]),
        ("I(s == 'a')", [True, False, None]),
        ("I(s not in ('a', 'é'))", [False, True, None]),
        ("I(size >= 'mid')", [False, True, True]),
        ("I(day > '2024-02-01')", [False, True, None]),
        ("I((day - '2024-01-01') / '1d')", [0, 60, None]),
        ("I(np.where(u > 0, tokyo, tokyo) >= '2020-01-01')", [True, False, None]),
        ("I((day - '2024-01-01') / 2 > '1d')", [False, True, None]),
        ("I(day - '2024-01-01' > 0)", [False, True, None]),
        ("np.isnan(s)", [False, False, True]),
        ("np.where(x > 1, 'big', s)", ["a", None, "big"]),
        ("np.round(u / 3, decimals=1)", [0.3, 0.7, 1]),
        ("np.clip(abs(-x), 2, limit)", [2, None, 2.5]),
        ("twice(x)", [2, None, 6]),
    ],
)
def test_expressions(term, expected):
    table = open_source(TABLE).load(list(TABLE))
    env = {"twice": lambda values: 2 * values, "limit": 2.5}
    feature = parse(f"~ {term}", list(TABLE), env).right[0].on(table)
    written = f"~ I({source(feature.term.arguments[0])})"
    for column in (feature.column, parse(written, list(TABLE), env).right[0].on(table).column):
        values = zip(column.native().tolist(), column.missing, strict=True)
        assert [None if missing else value for value, missing in values] == expected


def values_of(term, **env):
    table = open_source(TABLE).load(list(TABLE))
    return parse(f"~ {term}", list(TABLE), env).right[0].on(table).column.native().tolist()


@pytest.mark.parametrize("held", [set, frozenset, tuple, dict.fromkeys, np.array, pd.Series])
def test_in_takes_any_collection(held):
    assert values_of("I(u in some)", some=held([1, 3])) == [True, False, True]
    assert values_of("I(s in some)", some=held(["a", "z"])) == [True, False, None]
    with pytest.raises(CoincideError, match="holds no text"):
        values_of("I(u in some)", some=held(["1"]))


def test_in_takes_one_text_as_a_whole():
    assert values_of("I(size in ('mid'))") == values_of("I(size == 'mid')")


@pytest.mark.parametrize("day", [dt.date, dt.datetime, pd.Timestamp])
def test_dates_from_env_mean_what_written_ones_do(day):
    assert values_of("I(tokyo >= start)", start=day(2020, 1, 1)) == [True, False, None]
    assert values_of("I(day == start)", start=day(2024, 1, 1)) == [True, False, None]
    late = values_of("I(day - start > month)", start=day(2024, 1, 1), month=dt.timedelta(30))
    assert late == [False, True, None]


@pytest.mark.parametrize(
    ("term", "cause"),
    [
        ("I(day - '2024-01-01' > 30)", "30 has no unit"),
        ("I(day + 1)", "1 has no unit"),
        ("I(x * each)", "cannot stand in for a column"),
        ("np.clip(x, min=each)", "cannot stand in for a column"),
        ("I(s == ['a', 'b'])", "cannot stand in for a column"),
        ("I('a' in s)", "a column and then a list"),
    ],
)
def test_constants_that_numpy_would_misread_are_refused(term, cause):
    with pytest.raises(CoincideError, match=cause):
        values_of(term, each=np.ones(3))


def test_a_list_can_scale_a_vector():
    data = {"v": np.array([[1.0, 5.0], [1.0, 9.0]])}
    assert coincidences("~ near(v * scales, 1)", data, env={"scales": np.array([1, 0])}).counts == 1


def test_values_that_an_expression_loses_are_counted():
    result = coincidences("~ np.sqrt(x)", {"x": [-1, 4, None]})
    assert "np.sqrt(x) is undefined, and so missing, in 1 row." in result.notes


@pytest.mark.parametrize(
    ("formula", "cause", "part"),
    [
        ("y ~ . - idd", "Did you mean 'id'", "idd"),
        ("y ~ near(agee, 5)", "Did you mean 'age'", "agee"),
        ("y ~ é + np.log(ag)", "Did you mean 'age'", "ag"),
        ("y ~ naer(age, 5)", "Did you mean 'near'", "naer"),
        ("y ~ log(age)", "Did you mean 'np.log'", "log"),
        ("y ~ near(age)", "needs 'within'", "near(age)"),
        ("y ~ near(age, witin=1)", "Did you mean 'within'", "near(age, witin=1)"),
        ("y ~ near(age, -1)", "not negative", "near(age, -1)"),
        ("y ~ near(age, '7d')", "holds numbers", "near(age, '7d')"),
        ("y ~ near(é, 1)", "holds categories", "near(é, 1)"),
        ("y ~ near(far, 1)", "infinite", "near(far, 1)"),
        ("y ~ age + far", "infinite", "far"),
        ("y ~ soft(age, 1, kernel='gauss')", "'gaussian'", "soft(age, 1, kernel='gauss')"),
        ("y ~ I(near(age, 1))+I(2*near(age, 1))", "whole term", "I(2*near(age, 1))"),
        ("y ~ C(age, id)", "cannot take 2 columns", "C(age, id)"),
        ("y ~ I(é + 1)", "holds categories", "I(é + 1)"),
        ("y ~ I(é == 1)", "holds text", "I(é == 1)"),
        ("y ~ I(age in ['1'])", "holds no text", "I(age in ['1'])"),
        ("y ~ I(age > 1 & ag > 1)", "Did you mean 'age'", "ag"),
        ("y ~ factor(age)", "Did you mean 'C'", "factor"),
        ("y ~ I(age + ['a', None] * 9999999999)", "numbers", "I(age + ['a', None] * 9999999999)"),
        ("y ~ I(age * 1e305)", "too large", "I(age * 1e305)"),
        ("y ~ round(age, 2000000000)", "308 decimals", "round(age, 2000000000)"),
        ("y ~ round(age, np.where(1, 999, 1))", "decimals", "round(age, np.where(1, 999, 1))"),
        ("y ~ age**2", r"I\(a \*\* 2\)", "**"),
        ("y ~ age^2", r"I\(a \*\* 2\)", "age^2"),
        ("y ~ age / id", r"I\(a / b\)", "/"),
        ("y ~ age id", "not a column or an expression", "age id"),
        ("y ~ age +", "cannot be read", "+"),
        ("y ~ age ~ id", "one ~", "~"),
        ("y ~ `age", "never closed", "`"),
        ("y ~ I(3)", "must use a column", "I(3)"),
        (". ~ age", "right of ~", "."),
        ("age + id", "needs a ~", "age + id"),
        ("y ~ age - age", "no terms", "y ~ age - age"),
        ("y ~ __import__('os')", "no function", "__import__"),
        ("y ~ np.load('file')", "element-wise", "np.load"),
        ("y ~ I(age).real", "not a column or an expression", "I(age).real"),
        ("y ~ age[0]", "only columns", "age[0]"),
    ],
)
def test_errors_point_at_the_faulty_part(formula, cause, part):
    data = {"y": [0, 1], "age": [1, 2], "id": [1, 2], "é": ["a", "b"], "far": [0, np.inf]}
    with pytest.raises(CoincideError, match=cause) as caught:
        coincidences(formula, data)
    *_, line, caret = str(caught.value).split("\n")
    assert line[caret.index("^") : len(caret)] == part


def test_the_callers_variables_never_stand_in_for_a_column():
    age = [1, 1]
    for name in ("age", "id"):
        with pytest.raises(CoincideError, match=f"no column '{name}'.*'ages'"):
            coincidences(f"~ {name}", {"ages": age})


@pytest.mark.parametrize(
    "formula",
    [
        "~ " + "(" * 60 + "a" + ")" * 60,
        "~ I(" + "a + " * 900 + "a)",
        "~ I(" + "a or " * 2000 + "a)",
        "~ " + "*".join(f"near(a, {at})" for at in range(30)),
        "~ a" + " " * 10**6 + "+ b",
        "~ a" + "+a" * 30_000,
        "~ " + "+".join(["(" + "*".join(f"near(a, {at})" for at in range(14)) + ")"] * 20),
        "~ I" + "(0 < " * 40 + "a" + " < 1)" * 40,
    ],
    ids=range(8),
)
def test_formulas_past_a_limit_are_refused(formula):
    with pytest.raises(CoincideError, match=r"limit|deep|terms|middle"):
        parse(formula, COLUMNS)


@pytest.mark.parametrize("formula", ["y ~ . - C(id)", "y ~ near(age, 2) + a - near(age, 5)"])
def test_removing_a_term_that_is_not_there_does_not_quietly_keep_its_column(formula):
    with pytest.raises(CoincideError, match="no such term to remove"):
        units(formula)


def test_in_takes_a_list_and_not_another_column():
    with pytest.raises(CoincideError, match="then a list"):
        coincidences("~ I(a in b)", {"a": [1, 2], "b": [2, 3]})
