"""Plots of the answers to the further questions. They are narrow, so that a phone can show them."""

import textwrap
from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np

from coincide.display.canvas import axes_for, literal
from coincide.display.summary import percent, shown

Record = Mapping[str, Any]

WIDTH, LINE = 5.2, 0.19  # inches
_MAIN, _PALE, _OTHER, _ALERT = "#1f6fb2", "#a9cbe8", "#b8c2cc", "#c8501e"
_LETTERS, _MOST_LINES, _MOST_BARS = 66, 3, 12


class Bar(NamedTuple):
    """A bar under its own title. `behind` is the length of a paler one."""

    title: str
    value: float
    remark: str
    colour: str = _MAIN
    low: float | None = None
    high: float | None = None
    behind: float = 0.0


def plot_importance(terms: Sequence[Record], measure: str, ax: Any) -> Any:
    bars = []
    for term in terms[:_MOST_BARS]:
        remark, low, high = f"+{percent(term['rise'])}", term["low"], term["high"]
        if term["stand_ins"]:
            remark += f" (+{percent(term['rise_together'])} without stand-ins)"
        colour = _MAIN if term["matters"] else _OTHER
        bars.append(
            Bar(term["term"], term["rise"], remark, colour, low, high, term["rise_together"])
        )
    return _plot_bars(bars, f"Rise in the minimum {measure} without the term", _PALE, ax)


def plot_steps(
    steps: Sequence[tuple[str, float]], baseline: float, full: float, measure: str, ax: Any
) -> Any:
    bars = [Bar("No terms", baseline, percent(baseline), _OTHER)]
    bars += [Bar(f"+ {term}", error, percent(error)) for term, error in steps]
    bars.append(Bar("All terms", full, percent(full), _OTHER))
    return _plot_bars(bars, f"Minimum {measure}", _PALE, ax)


def plot_segments(segments: Sequence[Record], elsewhere: float, measure: str, ax: Any) -> Any:
    bars = [
        Bar(s["rule"], s["error"], _of_rows(s["error"], s), _MAIN, s["low"], s["high"])
        for s in segments
    ]
    bars.append(Bar("Elsewhere" if bars else "All rows", elsewhere, percent(elsewhere), _OTHER))
    return _plot_bars(bars, f"Held-out {measure}", _PALE, ax)


def plot_headroom(parts: Sequence[Record], measure: str, ax: Any) -> Any:
    from matplotlib.patches import Patch

    bars = [
        Bar(
            p["rule"],
            min(p["achievable"], p["error"]),
            f"a gap of {_of_rows(p['gap'], p)}",
            _OTHER,
            behind=p["error"],
        )
        for p in parts
    ]
    ax = _plot_bars(bars, f"The model's {measure}", _ALERT, ax)
    _legend(ax, [Patch(color=_OTHER), Patch(color=_ALERT)], ["achievable", "gap"])
    return ax


def plot_verdicts(own_shares: Mapping[str, np.ndarray], ax: Any) -> Any:
    from matplotlib.ticker import MaxNLocator, PercentFormatter

    ax = axes_for(ax, (WIDTH, 3.0))
    values, edges = [np.clip(v, 0, 1) for v in own_shares.values()], np.linspace(0, 1, 21)
    drawn = ax.hist(values, edges, stacked=True, color=[_OTHER, _MAIN, _ALERT], rwidth=0.9)
    # The few doubtful rows are the point, and the many clear ones would flatten them.
    heights = drawn[0][-1]
    if heights.max() > (top := 2.5 * max(np.sort(heights)[-2], 4)):
        ax.set_ylim(0, top)
        spot = (edges[heights.argmax()], top)
        text = f"{shown(int(heights.max()))} rows →"
        ax.annotate(text, spot, (-2, -2), textcoords="offset points", ha="right", va="top")
    ax.set(xlim=(0, 1), xlabel="Held-out share of the row's own label", ylabel="Rows")
    ax.xaxis.set_major_formatter(PercentFormatter(1))
    ax.yaxis.set_major_locator(MaxNLocator(5, integer=True))
    _legend(ax, [bars[0] for bars in drawn[2]][::-1], list(own_shares)[::-1])
    return ax


def plot_growth(points: Sequence[Record], measure: str, ax: Any) -> Any:
    from matplotlib.ticker import PercentFormatter

    ax = axes_for(ax, (WIDTH, 3.2))
    sizes, achieved, estimate, low, high = (
        [point[name] for point in points]
        for name in ("rows", "achieved", "estimate", "low", "high")
    )
    if low[0] is not None:
        ax.fill_between(sizes, low, high, color=_PALE, alpha=0.5, linewidth=0)
    lines = ax.plot(sizes, achieved, "o-", color="0.35")
    lines += ax.plot(sizes, estimate, "o-", color=_MAIN)
    ax.set(xscale="log", xlabel="Rows", ylabel=measure.capitalize())
    ax.set_ylim(0, max(1.1 * ax.get_ylim()[1], 0.01))
    ax.set_xticks(sizes, map(shown, sizes))
    ax.minorticks_off()
    ax.yaxis.set_major_formatter(PercentFormatter(1))
    _legend(ax, lines, ["a model got", f"minimum {measure}"])
    return ax


def _of_rows(value: float, part: Record) -> str:
    return f"{percent(value)} in {shown(part['rows'])} rows"


def _legend(ax: Any, handles: Sequence[Any], names: Sequence[str]) -> None:
    ax.legend(
        handles, names, loc="lower left", bbox_to_anchor=(0, 1), ncols=3, frameon=False, borderpad=0
    )


def _plot_bars(bars: Sequence[Bar], label: str, behind: str, ax: Any) -> Any:
    """Titles go above their bars, where a long rule has room. One unit of y is one line."""
    from matplotlib.ticker import MaxNLocator, PercentFormatter

    titles = [
        textwrap.wrap(shown(bar.title), _LETTERS, max_lines=_MOST_LINES, placeholder=" …") or [""]
        for bar in bars
    ]
    places = np.cumsum([len(title) + 1.4 for title in titles]) - 0.9
    ax = axes_for(ax, (WIDTH, 0.9 + LINE * (places[-1] + 1)))
    ends = [max(bar.value, bar.behind, bar.high or 0) for bar in bars]
    # Each bar leaves room on its right for its remark.
    free = [max(1 - (len(bar.remark) + 3) / _LETTERS, 0.2) for bar in bars]
    right = max(0.01, *(end / share for end, share in zip(ends, free, strict=True)))
    for bar, title, place, end in zip(bars, titles, places, ends, strict=True):
        ax.barh(place, bar.behind, 0.8, color=behind)
        ax.barh(place, bar.value, 0.8, color=bar.colour)
        if bar.low is not None and bar.high is not None:
            ax.plot([bar.low, bar.high], [place, place], color="black", linewidth=1.2)
        for line, text in enumerate(title, -len(title)):
            ax.text(0.008 * right, place + line, literal(text), va="center", fontsize=9)
        ax.text(end + 0.015 * right, place, bar.remark, va="center", fontsize=9, color="0.3")
    ax.set(xlim=(0, right), ylim=(places[-1] + 0.9, -0.2), yticks=[], xlabel=label)
    ax.set_xticks(
        [t for t in MaxNLocator(5, steps=[1, 2, 5, 10]).tick_values(0, right) if t <= min(right, 1)]
    )
    ax.xaxis.set_major_formatter(PercentFormatter(1))
    return ax
