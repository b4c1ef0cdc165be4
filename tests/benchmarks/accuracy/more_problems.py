"""Problems of other kinds. Those that are held out must take no part in any tuning."""

from collections.abc import Callable

import numpy as np
import pandas as pd
from scipy.special import expit, softmax
from scipy.stats import ortho_group

from tests.benchmarks.accuracy.problems import Draw, binary, levels, mixture, numeric, with_noise

TUNED: dict[str, Draw] = {}
HELD_OUT: dict[str, Draw] = {}


def among(problems: dict[str, Draw]) -> Callable[[Draw], Draw]:
    return lambda draw: problems.setdefault(draw.__name__, draw)


def fixed(seed):
    return np.random.default_rng(seed)


def turned(x, seed):
    return x @ ortho_group.rvs(x.shape[1], random_state=seed)


def categories(codes):
    return pd.DataFrame({f"g{i}": levels("v", column) for i, column in enumerate(codes.T)})


def flipped(label, classes, rate):
    """The posterior of a rule whose label moves to another class at `rate`."""
    return np.where(np.eye(classes, dtype=bool)[label.astype(int)], 1 - rate, rate / (classes - 1))


@among(TUNED)
def turned_checkerboard(rng, rows):
    x = rng.random((rows, 5))
    odd = (np.floor(3 * x[:, 0]) + np.floor(3 * x[:, 1])) % 2
    return numeric(turned(x, 10)), flipped(odd, 2, 0.12)


@among(HELD_OUT)
def turned_rings(rng, rows):
    x = rng.normal(size=(rows, 7))
    return numeric(turned(x, 11)), binary(expit(3.5 * np.cos(3 * np.hypot(x[:, 0], x[:, 1]))))


@among(TUNED)
def oblique_wave(rng, rows):
    x = rng.normal(size=(rows, 10))
    return numeric(turned(x, 12)), binary(expit(3 * np.sin(3 * x[:, 0])))


@among(HELD_OUT)
def oblique_saddle(rng, rows):
    x = rng.normal(size=(rows, 14))
    return numeric(turned(x, 13)), binary(expit(3 * x[:, 0] * x[:, 1] + np.sin(2 * x[:, 2])))


@among(TUNED)
def sparse_among_noise(rng, rows):
    cell = rng.integers(7, size=(rows, 7))
    table = fixed(14).dirichlet([0.3] * 3, (7, 7, 7, 7))
    frame = categories(cell).join(numeric(rng.normal(size=(rows, 3))))
    return frame, table[tuple(cell[:, :4].T)]


@among(HELD_OUT)
def sparse_with_trend(rng, rows):
    cell = rng.integers(30, size=(rows, 3))
    x = rng.normal(size=(rows, 3))
    score = fixed(15).normal(size=(30, 30))[cell[:, 0], cell[:, 1]] * 2.5 + 1.2 * x[:, 0]
    return categories(cell).join(numeric(x)), binary(expit(score))


@among(TUNED)
def parity(rng, rows):
    bits = rng.integers(2, size=(rows, 16))
    return numeric(bits), flipped(bits[:, [1, 5, 8, 12]].sum(1) % 2, 2, 0.1)


@among(HELD_OUT)
def modular_sum(rng, rows):
    digits = rng.integers(4, size=(rows, 9))
    return categories(digits), flipped(digits[:, [0, 3, 7]].sum(1) % 4, 4, 0.2)


@among(TUNED)
def jittered_grid(rng, rows):
    """Rows repeat nearly, never exactly."""
    cell = rng.integers(32, size=(rows, 2))
    x = with_noise(rng, cell + rng.normal(size=(rows, 2)) * 0.05, 2)
    return numeric(x), binary(fixed(16).beta(0.5, 0.5, (32, 32))[tuple(cell.T)])


@among(HELD_OUT)
def many_clusters(rng, rows):
    centres = fixed(17).normal(size=(400, 4))
    cluster = rng.integers(400, size=rows)
    x = centres[cluster] + rng.normal(size=(rows, 4)) * 0.01
    return numeric(x), fixed(18).dirichlet([0.4] * 3, 400)[cluster]


@among(TUNED)
def shops(rng, rows):
    shop = rng.choice(600, rows, p=softmax(-0.7 * np.log(np.arange(1, 601))))
    x = rng.normal(size=(rows, 4))
    score = 1.5 * fixed(19).normal(size=600)[shop] + x[:, 0] - np.abs(x[:, 1]) + 0.5
    return numeric(x).assign(shop=levels("s", shop)), binary(expit(score))


@among(HELD_OUT)
def raters_and_items(rng, rows):
    rater, item = rng.integers(150, size=rows), rng.integers(80, size=rows)
    hours = rng.exponential(size=rows).round(1)
    skill, ease = fixed(20).normal(size=(2, 150))
    frame = categories(np.c_[rater, item]).assign(hours=hours)
    return frame, binary(expit(1.3 * skill[rater] + 1.3 * ease[item] + np.log1p(hours) - 0.5))


@among(TUNED)
def teacher_network(rng, rows):
    x = rng.normal(size=(rows, 12))
    hidden = np.tanh(x @ fixed(21).normal(size=(12, 8)) * 0.5 + fixed(22).normal(size=8))
    return numeric(x), softmax(hidden @ fixed(23).normal(size=(8, 3)) * 1.5, axis=1)


@among(HELD_OUT)
def friedman(rng, rows):
    x = rng.random((rows, 10))
    score = 10 * np.sin(np.pi * x[:, 0] * x[:, 1]) + 20 * (x[:, 2] - 0.5) ** 2
    return numeric(x), binary(expit(0.7 * (score + 10 * x[:, 3] + 5 * x[:, 4] - 14.4)))


@among(TUNED)
def ten_classes(rng, rows):
    means = fixed(24).normal(size=(10, 12)) * 0.8
    x, p = mixture(rng, rows, softmax(-np.arange(10) / 5), means, np.linspace(0.6, 1.5, 10))
    return numeric(x), p


@among(HELD_OUT)
def stretched_blobs(rng, rows):
    shapes = fixed(25).normal(size=(8, 6, 6)) * 0.5
    spreads = shapes @ shapes.transpose(0, 2, 1) + 0.2 * np.eye(6)
    means = fixed(26).normal(size=(8, 6)) * 0.7
    x, p = mixture(rng, rows, np.full(8, 1 / 8), means, spreads, np.arange(8) % 4)
    return numeric(np.c_[np.exp(x[:, :2]), x[:, 2:]]), p


@among(TUNED)
def weak_50d(rng, rows):
    x = rng.normal(size=(rows, 50))
    return numeric(x), binary(expit(x @ fixed(27).normal(size=50) * 0.25))


@among(HELD_OUT)
def word_counts(rng, rows):
    rates = np.exp(fixed(28).normal(size=(3, 30)) * 0.35 + fixed(29).normal(size=30) - 0.7)
    counts = rng.poisson(rates[rng.integers(3, size=rows)])
    return numeric(counts), softmax(counts @ np.log(rates).T - rates.sum(1), axis=1)


@among(TUNED)
def noisy_plane(rng, rows):
    x = rng.uniform(-1, 1, (rows, 8))
    return numeric(x), flipped(x @ fixed(30).normal(size=8) > 0.3, 2, 0.15)


@among(HELD_OUT)
def noisy_rules(rng, rows):
    x = rng.lognormal(size=(rows, 7))
    kind = rng.integers(6, size=rows)
    rule = np.where(kind < 2, x[:, 0] > 1.3, np.where(x[:, 1] > 0.8, 2, x[:, 2] > x[:, 3]))
    return numeric(x).assign(kind=levels("k", kind)), flipped(rule, 3, 0.1)


@among(TUNED)
def nearly_clean(rng, rows):
    means = fixed(31).normal(size=(12, 9)) * 1.15
    x, p = mixture(rng, rows, np.full(12, 1 / 12), means, [1] * 12, np.arange(12) % 3)
    return numeric(x), p


@among(HELD_OUT)
def nearly_clean_moons(rng, rows):
    x = rng.normal(size=(rows, 5))
    return numeric(x), binary(expit(9 * (x[:, 1] - np.sin(2 * x[:, 0]) + 0.3 * x[:, 2])))


@among(TUNED)
def motif(rng, rows):
    letters = rng.integers(4, size=(rows, 24))
    effect = fixed(32).normal(size=(24, 4)) * np.geomspace(6, 0.3, 24)[:, None]
    return categories(letters), binary(expit(effect[np.arange(24), letters].sum(1)))


@among(TUNED)
def noisy_voronoi(rng, rows):
    """Sharp and intricate, with flipped labels."""
    x, centres = rng.random((rows, 5)), fixed(42).random((24, 5))
    cell = (np.square(centres).sum(1) - 2 * x @ centres.T).argmin(1)
    return numeric(x), flipped(cell % 2, 2, 0.1)


@among(HELD_OUT)
def rare_faults(rng, rows):
    x = rng.standard_t(4, (rows, 6))
    line = rng.integers(8, size=rows)
    score = 3 * np.minimum(x[:, 0], x[:, 1]) + 1.5 * (line < 2) * np.abs(x[:, 2]) - 3.5
    x[rng.random(rows) < 0.3, 4] = np.nan
    return numeric(x).assign(line=levels("l", line)), binary(expit(score))
