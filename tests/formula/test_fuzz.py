"""Generated formulas give a result or a CoincideError, and nothing else."""

import random

import numpy as np
import pytest

import coincide

TABLE = {
    "n": [1, 2, 2, None],
    "f": [0.5, np.inf, -1.0, 0.5],
    "s": ["a", "b", None, "a"],
    "b": [True, False, True, True],
    "d": np.array(["2020-01-01", "2020-01-02", "NaT", "2020-01-01"], "M8[D]"),
    "v": np.eye(4)[:, :2],
    "e": [None] * 4,
}
ATOMS = [*TABLE, *TABLE, "0", "1", "2.5", "1e999", "9" * 30, "'a'", "'1d'", "None", "[1, 'a']", "."]
FUNCTIONS = "I C near ball soft center standardize abs round Q np.log np.where np.clip np.isnan"
FUNCTIONS += " np.isin np.digitize np.maximum np.left_shift np.nan_to_num eval"
OPERATORS = "+ - * / // % ** == < & | in : , ~"


def expression(rng, depth):
    roll = rng.random()
    if depth == 0 or roll < 0.25:
        return rng.choice(ATOMS)
    parts = [expression(rng, depth - 1) for _ in range(rng.choice([1, 1, 2, 2, 3]))]
    if roll < 0.7:
        return f"{rng.choice(FUNCTIONS.split())}({', '.join(parts)})"
    return f"I({rng.choice(['', '', '-', '!'])}{f' {rng.choice(OPERATORS.split())} '.join(parts)})"


def formula(rng):
    text = f"{rng.choice(['', 'b', expression(rng, 1)])} ~ {expression(rng, 2)}"
    if rng.random() < 0.2:
        at = rng.randrange(len(text))
        text = text[:at] + rng.choice("()[]`'\\ .*~-+:é\0\n#") + text[at + rng.randrange(2) :]
    return text


@pytest.mark.parametrize("seed", range(3))
def test_only_our_own_error_comes_out(seed):
    rng, counted = random.Random(seed), 0
    for text in (formula(rng) for _ in range(500)):
        try:
            counted += coincide.coincidences(text, TABLE).rows > 0
        except coincide.CoincideError:
            pass
        except Exception as error:
            pytest.fail(f"{text!r} raised {error!r}")
    assert counted > 20
