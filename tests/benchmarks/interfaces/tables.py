"""Seeded tables of any size: mixed columns, a few of which bear on a noisy label."""

import numpy as np
import polars as pl

NARROW = 8
_FILE_ROWS = 200_000


def _words(rng, rows, levels):
    shares = 1 / np.arange(1, levels + 1)
    codes = rng.choice(levels, size=rows, p=shares / shares.sum())
    return codes, pl.Series([f"kind {code}" for code in range(levels)]).gather(codes)


def _numbers(rng, rows, at):
    """Return standard normal draws, and a column that rises with them."""
    draws = rng.standard_normal(rows, np.float32)
    match at % 5:
        case 1:
            return draws, pl.Series(np.exp(draws))
        case 2:
            return draws, pl.Series(np.rint(40 + 12 * draws).astype(np.int32))
        case 3:
            gaps = np.flatnonzero(rng.random(rows) < 0.03)
            return draws, pl.Series(draws.round(1)).scatter(gaps, None)
    return draws, pl.Series(draws)


def table(rows, columns, seed):
    """Return `label`, a weak model's `guess` of it, and so many further columns.

    Three of the first eight are text, and one in 25 of the rest.
    """
    rng = np.random.default_rng(seed)
    drawn = {f"t{at}": _words(rng, rows, levels) for at, levels in enumerate((4, 12, 60))}
    for at in range(columns - 3):
        text = at % 25 == 24
        drawn[f"{'t' if text else 'x'}{at}"] = (
            _words(rng, rows, 3 + at % 7) if text else _numbers(rng, rows, at)
        )
    x0, x1, x2, x3, t0 = (drawn[name][0] for name in ("x0", "x1", "x2", "x3", "t0"))
    odds = 1.5 * x0 + 2 * x1 * x2 + np.sin(2 * x3) + (t0 == 1) - 0.5
    classes = pl.Series(["no", "yes"])
    label = classes.gather((odds + rng.logistic(size=rows) > 0).astype(np.int8))
    guess = classes.gather((x0 > 0).astype(np.int8))
    return pl.DataFrame({"label": label, "guess": guess} | {n: c for n, (_, c) in drawn.items()})


def stored(folder, rows, columns, seed, suffix="parquet"):
    """Return the path of such a table, which is written the first time."""
    path = folder / f"{rows}x{columns}-{seed}.{suffix}"
    if not path.exists():
        sizes = np.diff([*range(0, rows, _FILE_ROWS), rows])
        frame = pl.concat(table(size, columns, [seed, at]) for at, size in enumerate(sizes))
        draft = path.with_suffix(".draft")
        getattr(frame, f"write_{suffix}")(draft)
        draft.rename(path)
    return path
