"""`importance`: how far the minimum error rises without each term."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

from coincide.analyses.options import By, Missing, Options, Priors
from coincide.analyses.questions.answer import (
    Answer,
    ends,
    shared_fields,
    wanted,
    with_range,
)
from coincide.analyses.request import Prepared, analyse
from coincide.analyses.result import Grouped
from coincide.display import question_plots
from coincide.display.summary import Grid, Summary, percent
from coincide.errors import listing
from coincide.estimators.questions.inquiry import Inquiry
from coincide.estimators.questions.refits import Refits, Unit
from coincide.estimators.questions.smallest_set import Search, search
from coincide.estimators.questions.worth import rises, stand_ins


@dataclass(frozen=True, eq=False, repr=False, kw_only=True)
class Importance(Answer):
    """What each term is worth, the worthiest first.

    Attributes:
        terms: One record for each term, as in `to_frame`. `rise` is how far the minimum error
            rises without it, and `alone` the minimum error with no other term. `stand_ins` names
            the terms that make up for it, and `rise_together` is the rise without those too.
        stand_ins: Each group of terms that make up for one another.
    """

    terms: list[dict[str, Any]]
    stand_ins: list[tuple[str, ...]]

    def records(self) -> list[dict[str, Any]]:
        return [dict(term) for term in self.terms]

    @property
    def leading(self) -> list[str]:
        """The terms whose loss is clearly felt, alone or with their stand-ins."""
        return [term["term"] for term in self.terms if term["matters"]]

    def summary(self) -> Summary:
        headline = "No single term is clearly missed"
        if self.leading:
            headline = f"What matters most: {listing(self.leading, 3)}"
        facts = [
            ("All terms", f"{percent(self.minimum_error)} minimum {self._measure}"),
            ("No terms", percent(self.baseline)),
        ]
        rows = [
            [
                term["term"],
                with_range(term["rise"], term["low"], term["high"])
                + ", but has stand-ins" * bool(term["stand_ins"]),
                with_range(term["alone"], term["alone_low"], term["alone_high"]),
            ]
            for term in self.terms
        ]
        grid = Grid(["term", "rise without it", f"{self._measure} with it alone"], rows)
        return Summary(headline, facts, [grid], self.notes)

    def plot(self, ax: Any = None) -> Any:
        """Draw the largest rises with their intervals, and those without stand-ins too."""
        return question_plots.plot_importance(self.terms, self._measure, ax)


def importance(
    formula: str,
    data: Any,
    *,
    weights: Any = None,
    priors: Priors = None,
    groups: Any = None,
    lag: int = 0,
    by: By = None,
    missing: Missing = "keep",
    confidence: float | None = 0.95,
    seed: int = 0,
    threads: int | None = None,
    progress: bool | None = None,
    env: Mapping[str, Any] | None = None,
) -> Importance | Grouped[Importance]:
    """Find how far the minimum error rises without each term, and what each achieves alone.

    `a:b` counts as one term. Terms that stand in for one another are named, and judged together.
    """
    options = Options.among(locals())

    def compute(prepared: Prepared) -> Importance:
        inquiry = Inquiry.of(prepared.sample)
        with inquiry.progress("Leaving out terms"):
            refits = Refits(inquiry)
            return importance_of(prepared, refits, search(refits))

    return analyse(formula, data, options, compute, left="classes")


def importance_of(prepared: Prepared, refits: Refits, smallest: Search) -> Importance:
    inquiry = refits.inquiry
    single = rises(refits, smallest.kept)
    groups = stand_ins(refits, smallest.kept, single)
    terms: list[dict[str, Any]] = []
    for unit, alone in zip(refits.units, refits.passing(refits.units), strict=True):
        rise = single[unit]
        own = max((g for g in groups if unit in g.units), key=lambda g: g.rise.value, default=None)
        terms.append(
            {
                "term": _name(unit),
                "rise": rise.value,
                **ends(wanted(inquiry, rise.low, rise.high)),
                "alone": alone.limit.estimate,
                **ends(wanted(inquiry, *alone.limit.interval(inquiry.confidence)), "alone_"),
                "matters": rise.clear or own is not None,
                "stand_ins": ", ".join(_name(u) for u in own.units if u != unit) if own else "",
                "rise_together": (own.rise if own else rise).value,
            }
        )
    terms.sort(key=lambda term: (-term["rise_together"], -term["rise"], term["alone"]))
    named = {tuple(map(_name, group.units)): group.rise.value for group in groups}
    notes = [
        f"{listing(names[:-1])} and {names[-1]!r} stand in for each other, so the loss of one "
        f"is hardly felt. Without {'both' if len(names) == 2 else 'them all'}, "
        f"the error rises by {percent(rise)}."
        for names, rise in named.items()
    ]
    fields = shared_fields(prepared, inquiry, *notes, *refit_notes(refits))
    return Importance(terms=terms, stand_ins=list(named), **fields)


def refit_notes(refits: Refits) -> list[str]:
    if refits.table is refits.inquiry.study.model.table:
        return []
    return [f"Sets of terms are compared on a seeded sample of {len(refits.table):,} rows."]


def _name(unit: Unit) -> str:
    return ":".join(unit)
