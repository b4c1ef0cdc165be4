"""Time each verb and the saved report against one call of `bayes_error`.

python -m tests.benchmarks.questions_speed --data DIR [--table adult --label income] [VERB ...]
python -m tests.benchmarks.questions_speed --shape 20000x500 [--needed 5] [VERB ...]
"""

import argparse
from functools import partial
from pathlib import Path

import numpy as np
import pandas as pd
from scipy.special import expit

import coincide
from tests.benchmarks.timing import best_time

VERBS = ["importance", "select", "ambiguity", "segments", "learning_curve", "report"]


def made_up(shape, needed):
    """The label follows the first few columns, and is noisier where the last is high."""
    rng = np.random.default_rng(0)
    values = rng.normal(size=list(map(int, shape.split("x"))))
    odds = values[:, :needed] @ np.linspace(6, 3, needed) / needed**0.5
    label = rng.random(len(odds)) < expit(np.where(values[:, -1] > 1, 0.2, 1) * odds)
    return pd.DataFrame(values).add_prefix("x").assign(y=label)


def run(verb, formula, table):
    result = getattr(coincide, verb)(formula, table)
    return result.to_html() if verb == "report" else result


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description="Time the further questions.")
    source = parser.add_mutually_exclusive_group(required=True)
    source.add_argument("--data", type=Path, help="the folder of real tables")
    source.add_argument("--shape", help="the rows and columns of a made-up table")
    parser.add_argument("--table", default="adult")
    parser.add_argument("--label", default="income")
    parser.add_argument("--needed", type=int, default=5, help="how many made-up columns matter")
    parser.add_argument("verbs", nargs="*", default=VERBS)
    options = parser.parse_args()
    if options.shape:
        table, formula = made_up(options.shape, options.needed), "y ~ ."
    else:
        table, formula = (
            pd.read_csv(options.data / f"{options.table}.csv"),
            f"`{options.label}` ~ .",
        )
    run("report", formula, table.sample(100, random_state=0))  # loads the compiled code
    unit = best_time(partial(run, "bayes_error", formula, table))[0]
    print(f"{'bayes_error':15} {unit:6.1f} s")
    for verb in options.verbs:
        spent = best_time(partial(run, verb, formula, table))[0]
        print(f"{verb:15} {spent:6.1f} s {spent / unit:5.1f} times", flush=True)
