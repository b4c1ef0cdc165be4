"""A report's findings in plain words."""

from __future__ import annotations

from typing import TYPE_CHECKING

from coincide.display.summary import percent
from coincide.errors import listing

if TYPE_CHECKING:
    from coincide.reporting.findings import Report


def headline(report: Report) -> str:
    if not report.bayes_error.signal:
        return f"These columns show no sign of predicting {report.label}."
    weighed = ", with the classes weighed equally" * report.balanced
    if report.minimum_error < 0.001:
        return f"These columns can predict {report.label} almost without error."
    return (
        f"The best possible model of {report.label} would be wrong about "
        f"{percent(report.minimum_error)} of the time{weighed}."
    )


def findings(report: Report) -> dict[str, tuple[str, str]]:
    """A question and its short answer, under the name of the part that has the long one."""
    achieved = report.learning_curve.points[-1]["achieved"]
    limit = f"Guessing is wrong {percent(report.baseline)} of the time, and a model got "
    limit += f"{percent(achieved)}."
    if report.interval:
        limit += f" The limit is likely between {' and '.join(map(percent, report.interval))}."
    found = {"bayes_error": ("How good can it get?", limit)}
    if report.headroom:
        found["headroom"] = ("Is your model done?", f"{report.headroom.summary().headline}.")
    return found | {
        "importance": ("Which columns matter?", _columns(report)),
        "select": ("How few will do?", _few(report)),
        "segments": ("Where is the error?", f"{report.segments.summary().headline}."),
        "ambiguity": ("Which rows are the trouble?", f"{report.ambiguity.summary().headline}."),
        "learning_curve": ("Would more data help?", f"{report.learning_curve.summary().headline}."),
    }


def _columns(report: Report) -> str:
    if leading := report.importance.leading:
        return f"The error rises most without {listing(leading, 3)}."
    if report.select.terms:
        return "No single one is clearly missed, as the others make up for it."
    return "None is clearly missed."


def _few(report: Report) -> str:
    chosen = report.select
    if not chosen.terms:
        return "None of them lowers the error by more than noise."
    if not chosen.dropped:
        return "Each of them is needed."
    total = len(chosen.terms) + len(chosen.dropped)
    return f"{len(chosen.terms):,} of the {total:,}: {listing(chosen.terms, 6)}."
