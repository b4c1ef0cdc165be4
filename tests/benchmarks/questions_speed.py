"""Time each verb and the saved report against one call of `bayes_error`.

python questions_speed.py --data DIR [--table adult --label income] [VERB ...]
"""

import argparse
import time
from pathlib import Path

import pandas as pd

import coincide

VERBS = ["importance", "select", "ambiguity", "segments", "learning_curve", "report"]


def seconds(verb, formula, table):
    start = time.perf_counter()
    result = getattr(coincide, verb)(formula, table)
    if verb == "report":
        result.to_html()
    return time.perf_counter() - start


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description="Time the further questions.")
    parser.add_argument("--data", type=Path, required=True, help="the folder of real tables")
    parser.add_argument("--table", default="adult")
    parser.add_argument("--label", default="income")
    parser.add_argument("verbs", nargs="*", default=VERBS)
    options = parser.parse_args()
    table, formula = pd.read_csv(options.data / f"{options.table}.csv"), f"`{options.label}` ~ ."
    seconds("report", formula, table.sample(100, random_state=0))  # loads the compiled code
    unit = min(seconds("bayes_error", formula, table) for _ in range(2))
    print(f"{'bayes_error':15} {unit:6.1f} s")
    for verb in options.verbs:
        spent = seconds(verb, formula, table)
        print(f"{verb:15} {spent:6.1f} s {spent / unit:5.1f} times", flush=True)
