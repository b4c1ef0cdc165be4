"""`soft`: rows coincide to the degree that a kernel gives, and the built-in kernels."""

import math

import numpy as np

from coincide.data.column import Column
from coincide.data.units import coordinates, grid_step
from coincide.detectors.windows import width_for_all
from coincide.errors import CoincideError
from coincide.registry import Comparison, Detector, Kernel, blame, registry
from coincide.registry.detector import NEGLIGIBLE

_FINE_GRID = 200  # grid points per bandwidth, above which a sum over them equals the integral


def _decay(tolerance: float) -> float:
    return -math.log(tolerance) if tolerance > 0 else math.inf


KERNELS = [
    Kernel(
        "gaussian",
        lambda u: np.exp(-0.5 * u * u),
        integral=math.sqrt(2 * math.pi),
        reach=lambda tolerance: math.sqrt(2 * _decay(tolerance)),
        shape="bell",
        summary="exp(-u²/2)",
    ),
    Kernel(
        "epanechnikov",
        lambda u: np.maximum(0.0, 1 - u * u),
        integral=4 / 3,
        reach=lambda tolerance: 1.0,
        shape="dome",
        summary="max(0, 1 - u²)",
    ),
    Kernel("laplace", lambda u: np.exp(-u), 2.0, reach=_decay, shape="peak", summary="exp(-u)"),
    Kernel("box", lambda u: (u <= 1) * 1.0, 2.0, lambda tolerance: 1.0, "box", summary="u ≤ 1"),
]


def find_kernel(kernel: str | Kernel) -> Kernel:
    return kernel if isinstance(kernel, Kernel) else registry().find("kernel", kernel)


def _bandwidth(columns: tuple[Column, ...], value: object) -> float:
    width = width_for_all(columns, value)
    if width == 0:
        raise CoincideError("A bandwidth must be above 0. For equal values, write C(...).")
    return width


def _soft(
    *columns: Column,
    bandwidth: object,
    kernel: str | Kernel = "gaussian",
    tolerance: float = NEGLIGIBLE,
) -> Comparison:
    points, width = coordinates(*columns), _bandwidth(columns, bandwidth)
    found = find_kernel(kernel)
    if not 0 <= tolerance < 1:
        raise CoincideError(f"tolerance must be at least 0 and below 1, not {tolerance!r}.")
    if found.shape is not None:
        return Comparison(coordinates=points, width=width, shape=found.shape, tolerance=tolerance)

    def degrees(first: np.ndarray, second: np.ndarray) -> np.ndarray:
        with blame(found):
            return found.profile(np.abs(points[first] - points[second]) / width).prod(axis=1)

    reach = found.reach(tolerance) * width if found.reach else math.inf
    if math.isinf(reach):
        return Comparison(test=degrees)
    return Comparison(coordinates=points, width=reach, test=degrees)


def _soft_volume(
    *columns: Column,
    bandwidth: object,
    kernel: str | Kernel = "gaussian",
    tolerance: float = NEGLIGIBLE,
) -> float:
    width, found = _bandwidth(columns, bandwidth), find_kernel(kernel)
    steps = map(grid_step, coordinates(*columns).T)
    return math.prod(kernel_length(found, width, step) for step in steps)


def kernel_length(kernel: Kernel, bandwidth: float, step: float) -> float:
    """Integrate a kernel over the line, or sum it over a grid if `step` is above 0."""
    if step * _FINE_GRID < bandwidth:
        return kernel.integral * bandwidth
    reach = min(kernel.reach(NEGLIGIBLE) if kernel.reach else math.inf, 1000.0)
    points = np.arange(1, math.floor(reach * bandwidth / step) + 2) * step / bandwidth
    return step * float(kernel.profile(np.zeros(1))[0] + 2 * kernel.profile(points).sum())


SOFT = Detector("soft", _soft, _soft_volume, summary="To the degree that `kernel` gives.")
"""The detector behind `soft(x, bandwidth, kernel)`, for `feature.using(SOFT, bandwidth=...)`."""
