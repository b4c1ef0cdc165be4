"""A result's plot as SVG that can stand inside a page."""

import io
import threading
import warnings
from dataclasses import dataclass
from typing import Any
from xml.etree import ElementTree

from coincide.display.question_plots import LINE, MARGIN, WIDTH

_LINK = "{http://www.w3.org/1999/xlink}href"
_STYLE = {"svg.fonttype": "none", "svg.hashsalt": "coincide", "text.usetex": False}
_TREE_LINE = 0.26  # inches
_drawing = threading.Lock()  # matplotlib's settings are the whole process's


@dataclass(frozen=True)
class Picture:
    """`inches` is the width at which its text has the size that was meant."""

    svg: str
    inches: float


def picture_of(result: Any, name: str, prefix: str) -> Picture:
    """Draw without pyplot, so that no window opens and no figure stays behind."""
    from matplotlib import style
    from matplotlib.figure import Figure

    drawn = io.StringIO()
    with _drawing, style.context(["default", _STYLE]), warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Glyph")  # the browser draws the text, in its own fonts
        figure = Figure(layout="constrained")
        ax = figure.subplots()
        ax.spines[["top", "right"]].set_visible(False)
        result.plot(ax)
        figure.set_size_inches(_size(name, ax))
        figure.savefig(drawn, format="svg")
    return Picture(_inline(drawn.getvalue(), prefix), float(figure.get_figwidth()))


def _size(name: str, ax: Any) -> tuple[float, float]:
    bottom, top = ax.get_ylim()
    if name == "tree":
        return max(ax.get_xlim()[1] + 0.2, WIDTH), 1.1 + _TREE_LINE * (bottom - top)
    if name == "bayes_error":
        return WIDTH, 0.8 + 0.45 * (bottom - top)
    return WIDTH, MARGIN + LINE * (bottom - top) if bottom > top else 3.0


def _inline(svg: str, prefix: str) -> str:
    """Drop what only a file needs, and keep the ids apart from those of other pictures."""
    root = ElementTree.fromstring(svg)
    root.remove(next(child for child in root if child.tag.endswith("metadata")))
    for element in root.iter():
        element.tag, attributes = element.tag.rpartition("}")[2], element.attrib
        if "id" in attributes:
            attributes["id"] = f"{prefix}-{attributes['id']}"
        if _LINK in attributes:
            attributes["href"] = attributes.pop(_LINK).replace("#", f"#{prefix}-")
        if "clip-path" in attributes:
            attributes["clip-path"] = attributes["clip-path"].replace("#", f"#{prefix}-")
    del root.attrib["width"], root.attrib["height"]
    return ElementTree.tostring(root, "unicode")
