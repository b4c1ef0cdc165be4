"""Python's `round` for compiled tests. numba's own gives 2.68 for round(2.675, 2), not 2.67."""

from typing import Any

import numpy as np

from coincide.runtime.jit import kernel

_EXACT_POWERS = 22  # of ten, in a float


@kernel(forceinline=True)
def python_round(number: float, ndigits: int | None = None) -> Any:
    if ndigits is None:
        return round(number)
    if abs(ndigits) > _EXACT_POWERS:
        return round(float(number), ndigits)
    power = 10.0 ** abs(ndigits)
    scaled = number * power if ndigits >= 0 else number / power
    if not abs(scaled) < 2.0**53:
        return float(number)
    whole = np.rint(scaled)
    if abs(scaled - whole) == 0.5:  # a tie, unless scaling has rounded
        beyond = _excess(number, power, scaled) if ndigits >= 0 else -_excess(scaled, power, number)
        if beyond != 0:
            whole = scaled + (0.5 if beyond > 0 else -0.5)
    return whole / power if ndigits >= 0 else whole * power


@kernel
def _excess(a: float, b: float, near: float) -> float:
    """Return a × b − near without rounding the product (Dekker 1971), if `near` is close to it."""
    (a_high, a_low), (b_high, b_low) = _halves(a), _halves(b)
    return a_high * b_high - near + a_high * b_low + a_low * b_high + a_low * b_low


@kernel
def _halves(number: float) -> tuple[float, float]:
    spread = number * (2.0**27 + 1)
    high = spread - (spread - number)
    return high, number - high
