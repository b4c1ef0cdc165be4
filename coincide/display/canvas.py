"""What all plots share."""

from typing import Any

from coincide.display.summary import shown


def axes_for(ax: Any = None, size: tuple[float, float] = (6.4, 4.0)) -> Any:
    """Return the user's matplotlib axes, or new ones."""
    if ax is None:
        from matplotlib import pyplot

        ax = pyplot.subplots(figsize=size, layout="constrained")[1]
        ax.spines[["top", "right"]].set_visible(False)
    return ax


def literal(value: object) -> str:
    """Return users' text so that matplotlib does not read it as mathematics."""
    return shown(value if isinstance(value, str) else str(value)).replace("$", r"\$")
