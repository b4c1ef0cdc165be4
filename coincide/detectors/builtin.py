"""The plugin that offers the built-in detectors and kernels."""

from coincide.detectors.equality import EQUAL
from coincide.detectors.soft import KERNELS, SOFT
from coincide.detectors.windows import BALL, NEAR
from coincide.registry import Detector, Kernel, hookimpl


@hookimpl
def coincide_detectors() -> list[Detector | Kernel]:
    return [EQUAL, NEAR, BALL, SOFT, *KERNELS]
