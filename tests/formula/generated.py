"""Formulas made from the grammar and then damaged, and a table with awkward names and types."""

import datetime
import decimal

import numpy as np
import pandas as pd

FRAME = pd.DataFrame(
    {
        "y": list("ppqqpq"),
        "x": [0.5, 0.7, -1.0, 0.5, 3.25, 0.0],
        "n": pd.array([1, 2, 2, None, 0, -7], "Int8"),
        "C": [0.5, np.inf, -1.0, 0.5, np.nan, -np.inf],
        "far": [1e308, -1e308, 0.0, 5e-324, 1.0, 1e308],
        "1B": np.array([2**64 - 1, 2**63, 0, 1, 1, 2**53 + 1], np.uint64),
        "class": ["a", "b", None, "a", "", "\0"],
        "np": [True, False, True, True, False, True],
        "a b": pd.Categorical(list("lhlmlh"), list("lmh"), ordered=True),
        "d.1": pd.to_datetime(["2020-01-01", "2020-01-02", None] * 2).tz_localize("Europe/Oslo"),
        "day": [datetime.date(1, 1, 1), datetime.date(9999, 12, 31), None] * 2,
        "in": pd.to_timedelta([1, 2, None, 10**18, -5, 1]),
        "年": list(np.eye(6)[:, :2]),
        "None": [None] * 6,
        "__import__": [1, "a", 2.5, None, True, "a"],
        "cost": [decimal.Decimal(text) for text in ("1.5", "2", "2", "0", "1", "NaN")],
    }
)
NAMES = [f"`{name}`" if " " in name else name for name in FRAME] + ["x", "n", "y"] * 3
NUMBERS = [
    "0",
    "1",
    "2",
    "-1",
    "2.5",
    "0.1",
    "1e999",
    "1e308",
    "1e-320",
    "99999999999",
    "np.nan",
    "np.inf",
    "True",
    "None",
]
NUMBERS += ["9" * 19, "9" * 30, "9" * 400, "9" * 5000, "007", "2000000000"]
TEXTS = ["'a'", "''", "'l'", "'1d'", "'1e999w'", "'2020-01-01'", "'2020-03-29 02:30'", "'laplace'"]
TEXTS += [r"'\ud800'", r"'\N{x}'", r"'\d'", "'{0.__class__}'", "'a' 'b'", "f'{x}'", "b'a'"]
LISTS = ["[]", "[1, 2]", "[1, 'a']", "['a', None]", "[[1], [2, 3]]", "(1, 2, 3, 4, 5, 6)", "()"]
OUTSIDE = ["canary", "canary()", "canary.sing()", "x.__class__", "(lambda: 1)()", "np.load('f')"]
OUTSIDE += [
    "__import__('tabnanny')",
    "eval('1')",
    "open('f')",
    "[c for c in x]",
    "x if x else x",
    "*x",
]
FUNCTIONS = "I C center standardize abs round Q np.where np.clip np.isin np.digitize np.round"
FUNCTIONS = (FUNCTIONS + " np.nan_to_num np.sinc np.isnan same").split()
UFUNCS = [f"np.{name}" for name, value in vars(np).items() if isinstance(value, np.ufunc)]
KEYWORDS = [
    "within",
    "radius",
    "bandwidth",
    "kernel",
    "tolerance",
    "decimals",
    "bins",
    "min",
    "nan",
    "right",
    "out",
    "where",
]
OPERATORS = [
    *["+", "-", "*", "/", "//", "%", "**", "==", "!=", "<", ">=", "&", "|", "in", "and"],
    "not in",
]
SCRAPS = [*"()[]`'\"\\ .*~-+:,=é\0\n#!%@{", "\ud800", "²", "\u2028", "**", " ~ ", "1", " in "]


def constant(rng):
    return rng.choice(rng.choices([NUMBERS, TEXTS, LISTS, OUTSIDE], [12, 4, 3, 1])[0])


def expression(rng, depth):
    roll = rng.random()
    if depth == 0 or roll < 0.25:
        return rng.choice(NAMES) if rng.random() < 0.75 else constant(rng)
    parts = [expression(rng, depth - 1) for _ in range(rng.choice([1, 1, 2, 2, 2, 3]))]
    if roll > 0.65:
        operator = f" {rng.choice(OPERATORS)} "
        return f"I({rng.choice(['', '', '', '-', '!'])}{operator.join(parts)})"
    if rng.random() < 0.1:
        parts.append(f"{rng.choice(KEYWORDS)}={expression(rng, 0)}")
    return f"{rng.choice(rng.choice([FUNCTIONS, UFUNCS]))}({', '.join(parts)})"


def term(rng):
    roll = rng.random()
    if roll < 0.6:
        return expression(rng, rng.choice([0, 1, 1, 2, 3])) if roll > 0.02 else "."
    parts = [expression(rng, rng.choice([0, 0, 1])) for _ in range(rng.choice([1, 1, 2]))]
    parts.append(constant(rng) if rng.random() < 0.8 else expression(rng, 1))
    if rng.random() < 0.15:
        parts.append(f"{rng.choice(KEYWORDS[:5])}={constant(rng)}")
    return f"{rng.choice(['near', 'ball', 'soft'])}({', '.join(parts)})"


def damaged(rng, text):
    start = rng.randrange(len(text))
    stop = start + rng.choice([0, 1, 1, 5])
    return text[:start] + rng.choice([rng.choice(SCRAPS), "", text[start:stop] * 2]) + text[stop:]


def formula(rng):
    right = term(rng)
    while rng.random() < 0.2:
        right = rng.choice(["{} {} {}", "({}) {} {}"]).format(right, rng.choice("++-:*"), term(rng))
    text = f"{rng.choice(['', 'y', 'y', 'y', term(rng)])} ~ {right}"
    while text and rng.random() < 0.15:
        text = damaged(rng, text)
    return text
