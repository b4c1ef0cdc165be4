"""The minimum error, beside what guessing and a real model get."""

from collections.abc import Mapping
from typing import Any

from coincide.display.canvas import MAIN, OTHER, axes_for, percent_ticks
from coincide.display.summary import percent


def plot_errors(
    others: Mapping[str, float],
    estimate: float,
    interval: tuple[float, float] | None,
    floor: float | None,
    ax: Any = None,
) -> Any:
    """Draw one bar for each of `others`, then the estimate with its interval, then the floor."""
    bars = {**others, "Minimum error": estimate, **({"Proven floor": floor} if floor else {})}
    ax = axes_for(ax, (6.4, 1.1 + 0.5 * len(bars)))
    own = len(others)
    colours = [MAIN if place == own else OTHER for place in range(len(bars))]
    ax.barh(list(bars), list(bars.values()), height=0.6, color=colours)
    ends, texts = list(bars.values()), [percent(value) for value in bars.values()]
    if interval:
        low, high = interval
        arms = [[estimate - low], [high - estimate]]
        ax.errorbar(estimate, own, xerr=arms, color="black", capsize=4, linewidth=1.2)
        ends[own], texts[own] = high, f"{texts[own]} ({percent(low)} to {percent(high)})"
    for place, (end, text) in enumerate(zip(ends, texts, strict=True)):
        ax.annotate(text, (end, place), (5, 0), textcoords="offset points", va="center")
    ax.set_xlim(0, max(1.15 * max(ends), 1.55 * ends[own], 0.01))
    ax.set_ylim(len(bars) - 0.5, -0.5)
    percent_ticks(ax.xaxis)
    ax.set_xlabel("Share of rows misclassified")
    ax.tick_params(axis="y", length=0)
    return ax
