"""Distributions whose entropies of orders 1 and 2 are known, in nats.

Margins are integrated numerically from scipy's densities. The rest are closed forms, or means of
an exact log density over a million draws.
"""

import math
from collections.abc import Callable
from typing import NamedTuple

import numpy as np
from scipy import integrate, special, stats


class Known(NamedTuple):
    draw: Callable[[np.random.Generator, int], np.ndarray]
    shannon: float
    quadratic: float


def independent(*margins):
    def draw(rng, size):
        return np.column_stack([margin.rvs(size, random_state=rng) for margin in margins])

    squares = [integrate.quad(lambda u, m=m: m.pdf(m.ppf(u)), 0, 1)[0] for m in margins]
    return Known(draw, sum(float(m.entropy()) for m in margins), -float(np.log(squares).sum()))


def mapped(known, function, log_determinant=0.0):
    """Apply a map whose Jacobian is constant."""
    shannon, quadratic = known.shannon + log_determinant, known.quadratic + log_determinant
    return Known(lambda rng, size: function(known.draw(rng, size)), shannon, quadratic)


def mixed(known, matrix):
    return mapped(known, lambda x: x @ np.transpose(matrix), np.linalg.slogdet(matrix)[1])


def correlated(axes, correlation):
    matrix = np.linalg.cholesky(correlation + (1 - correlation) * np.eye(axes))
    return mixed(independent(*[stats.norm()] * axes), matrix)


def by_simulation(draw, log_density):
    logs = log_density(draw(np.random.default_rng(0), 1_000_000))
    return Known(draw, -logs.mean(), math.log(len(logs)) - special.logsumexp(logs))


def clusters(centres, deviations):
    centres, deviations = np.array(centres, float), np.array(deviations, float)

    def draw(rng, size):
        which = rng.integers(len(centres), size=size)
        return centres[which] + deviations[which, None] * rng.normal(size=centres[which].shape)

    def log_density(x):
        pairs = zip(centres, deviations, strict=True)
        logs = [stats.norm(centre, deviation).logpdf(x).sum(axis=1) for centre, deviation in pairs]
        return special.logsumexp(logs, axis=0) - math.log(len(centres))

    return by_simulation(draw, log_density)


def student(axes, freedom):
    family = stats.multivariate_t(np.zeros(axes), 0.5 + 0.5 * np.eye(axes), df=freedom)
    return by_simulation(lambda rng, size: family.rvs(size, random_state=rng), family.logpdf)


def lognormal(axes, correlation):
    family = stats.multivariate_normal(None, (correlation + (1 - correlation) * np.eye(axes)) / 2)
    return by_simulation(
        lambda rng, size: np.exp(family.rvs(size, random_state=rng)),
        lambda x: family.logpdf(np.log(x)) - np.log(x).sum(axis=1),
    )


def dirichlet(*shapes):
    return by_simulation(
        lambda rng, size: rng.dirichlet(shapes, size)[:, :-1],
        lambda x: stats.dirichlet(shapes).logpdf(x.T),
    )


def shell(axes, inner):
    def draw(rng, size):
        directions = rng.normal(size=(size, axes))
        radii = rng.uniform(inner**axes, 1, (size, 1)) ** (1 / axes)
        return radii * directions / np.linalg.norm(directions, axis=1, keepdims=True)

    volume = math.pi ** (axes / 2) / math.gamma(axes / 2 + 1) * (1 - inner**axes)
    return Known(draw, math.log(volume), math.log(volume))


def bent(known, function):
    return mapped(known, lambda x: np.column_stack([x[:, :-1], x[:, -1] + function(x[:, 0])]))


def distributions():
    normal, uniform, exponential = stats.norm(), stats.uniform(), stats.expon()
    turn = stats.ortho_group.rvs(3, random_state=1)
    return {
        "normal": independent(normal),
        "uniform": independent(uniform),
        "exponential": independent(exponential),
        "Cauchy": independent(stats.cauchy()),
        "lognormal": independent(stats.lognorm(1.5)),
        "two modes": clusters([[-3], [2]], [1, 0.1]),
        "rounded normal": mapped(independent(normal), lambda x: x.round(1)),
        "correlated 0.99": correlated(2, 0.99),
        "banana": bent(independent(normal, stats.norm(0, 0.3)), np.square),
        "wave": bent(independent(stats.uniform(0, 10), stats.norm(0, 0.2)), np.sin),
        "ring": shell(2, 0.8),
        "triangle": dirichlet(1, 1, 1),
        "mixed scales": independent(stats.norm(0, 1e-3), stats.expon(0, 1e3), stats.laplace()),
        "turned cube": mixed(independent(uniform, uniform, uniform), turn),
        "ball": shell(3, 0),
        "Student, 3 degrees": student(3, 3),
        "three clusters": clusters([[0, 0, 0, 0], [4, 4, 0, 0], [0, 3, 3, 3]], [1, 0.5, 0.3]),
        "Dirichlet": dirichlet(2, 3, 1, 4, 2),
        "correlated lognormal": lognormal(4, 0.6),
        "correlated 0.7": correlated(5, 0.7),
        "cube": independent(*[uniform] * 5),
        "five margins": independent(normal, uniform, exponential, stats.t(2), stats.beta(2, 5)),
        "Student, 5 degrees": student(5, 5),
    }


def region(axes, inside):
    """Uniform on the part of the cube from −1 to 1 that passes a test."""

    def kept(rng, size):
        points = rng.uniform(-1, 1, (size, axes))
        return points[inside(*points.T)]

    share = len(kept(np.random.default_rng(0), 2_000_000)) / 2_000_000
    volume = math.log(share * 2**axes)
    return Known(lambda rng, size: kept(rng, int(2 * size / share) + 100)[:size], volume, volume)


def held_out():
    """Distributions that no constant of the estimator was chosen on."""
    shear = [[1, 0.5, 0], [0, 3, 1], [0.2, 0, 0.1]]
    return {
        "gamma": independent(stats.gamma(2.5)),
        "Pareto": independent(stats.pareto(2)),
        "Gumbel and Rayleigh": independent(stats.gumbel_r(), stats.rayleigh()),
        "L shape": region(2, lambda x, y: (x < 0) | (y < -0.3)),
        "crescent": region(2, lambda x, y: (x * x + y * y < 1) & ((x - 0.5) ** 2 + y * y > 0.6)),
        "cubic": bent(independent(stats.logistic(), stats.laplace(0, 2)), lambda x: x**3 / 10),
        "four clusters": clusters([[0, 0], [3, 0], [0, 5], [1, 1]], [1, 0.4, 2, 0.1]),
        "ellipsoid": mixed(shell(3, 0), shear),
        "cone": region(3, lambda x, y, z: np.hypot(x, y) < (1 - z) / 2),
        "half ball": region(3, lambda x, y, z: (x * x + y * y + z * z < 1) & (z > 0)),
        "sheared margins": mixed(independent(stats.expon(), stats.t(4), stats.beta(2, 2)), shear),
        "ball in four": shell(4, 0),
        "Student, 8 degrees": student(4, 8),
        "lognormal in five": lognormal(5, 0.3),
    }
