"""Compare coincide with its peers on problems whose Bayes error is known.

    python -m tests.benchmarks.accuracy.score --rows 2000 --problems held_out --data DIR

Needs lightgbm. The oracle column is the error of the true rule on the same rows, so its distance
from the truth is sampling noise alone. `--data` adds labels planted on real tables.
"""

import argparse
from functools import partial
from pathlib import Path

import numpy as np
import pandas as pd

import coincide
from tests.benchmarks.accuracy import more_problems, peers, planted
from tests.benchmarks.accuracy.problems import PROBLEMS, Draw, bayes_error, labelled
from tests.benchmarks.timing import best_time

PEERS = ["henze_penrose", "knn", "boosting"]


def problem_set(name: str, data: Path | None) -> dict[str, Draw]:
    if name == "standard":
        return PROBLEMS
    if name == "tuned":
        return more_problems.TUNED | (planted.tuned(data) if data else {})
    return more_problems.HELD_OUT | (planted.held_out(data) if data else {})


def trial(draw: Draw, rows: int, seed: int, rivals: list[str]) -> dict[str, float]:
    frame, posterior = labelled(draw, rows, seed)
    truth = bayes_error(draw)
    seconds, result = best_time(lambda: coincide.bayes_error("label ~ .", frame), repeats=1)
    low, high = result.interval
    record = {
        "truth": truth,
        "oracle": (frame["label"] != np.char.add("c", posterior.argmax(1).astype(str))).mean(),
        "coincide": result.estimate,
        "achieved": result.achieved,
        "covered": low <= truth <= high,
        "width": high - low,
        "floor_above": result.floor > truth,
        "seconds": seconds,
    }
    for name in reversed(rivals):
        peer_seconds, record[name] = best_time(partial(getattr(peers, name), frame), repeats=1)
        if name == "boosting":
            record["time_vs_boosting"] = seconds / peer_seconds
    return record


def summary(table: pd.DataFrame) -> pd.Series:
    """Each method's mean distance from the truth, then coincide's intervals and time."""
    methods = table.filter(["oracle", *PEERS, "coincide"])
    rest = table.filter(["covered", "floor_above"]).mean()
    medians = table.filter(["width", "seconds", "time_vs_boosting"]).median()
    return pd.concat([methods.sub(table["truth"], axis=0).abs().mean(), rest, medians])


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description="Compare coincide with its peers.")
    parser.add_argument("--rows", type=int, default=2000)
    parser.add_argument("--seeds", type=int, default=5)
    parser.add_argument("--problems", choices=["standard", "tuned", "held_out"], default="standard")
    parser.add_argument("--peers", nargs="*", choices=PEERS, default=PEERS)
    parser.add_argument("--data", type=Path, help="the folder of real tables")
    options = parser.parse_args()
    coincide.bayes_error("label ~ .", labelled(PROBLEMS["customers"], 300, 0)[0])  # compiles
    table = pd.DataFrame(
        {"problem": name, **trial(draw, options.rows, seed, options.peers)}
        for name, draw in problem_set(options.problems, options.data).items()
        for seed in range(options.seeds)
    )
    print(table.groupby("problem").mean().round(3).to_string(), end="\n\n")
    print(summary(table).round(4).to_string())
