"""`ambiguity`: which rows are the trouble, and whether their labels look wrong."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from coincide.analyses.options import By, Missing, Options, Priors
from coincide.analyses.questions.answer import (
    Answer,
    shared_fields,
)
from coincide.analyses.request import Prepared, analyse
from coincide.analyses.result import HIDDEN, Grouped
from coincide.data.column import objects
from coincide.data.frames import build_frame
from coincide.data.tables import length
from coincide.display import question_plots
from coincide.display.summary import Grid, Summary, percent
from coincide.errors import counted
from coincide.estimators.questions.inquiry import Inquiry
from coincide.estimators.questions.rivals import rivals
from coincide.estimators.questions.suspects import AMBIGUOUS, CLEAR, LOOKS_WRONG, suspects

_MOST_SHOWN = 10


@dataclass(frozen=True, eq=False, repr=False, kw_only=True)
class Ambiguity(Answer):
    """A verdict on every row. Arrays follow the input's rows; a dropped row has no values.

    Attributes:
        shares: Row × `classes`, from a classifier that did not see the row.
        local_error: The error to expect among rows like this one: 1 less the largest share.
        suspicion: The share of the other classes. Sort by it to check labels.
        verdict: "clear", "ambiguous" or "looks wrong".
        counts: How many rows have each verdict.
        origin: Each row's position in the input.
        rivals: For each row, the positions of a few disagreeing rows, and then -1.
    """

    classes: list[Any]
    counts: dict[str, int]
    label: np.ndarray
    predicted: np.ndarray
    shares: np.ndarray
    local_error: np.ndarray
    suspicion: np.ndarray
    verdict: np.ndarray
    origin: np.ndarray = field(metadata=HIDDEN)
    rivals: np.ndarray = field(metadata=HIDDEN)
    index: Any = field(metadata=HIDDEN)

    @property
    def disagreeing(self) -> list[list[Any]]:
        """For each row, up to five coinciding rows with another label: by index, or position."""
        return self._disagreeing(slice(None))

    def _names(self, positions: np.ndarray) -> list[Any]:
        return (positions if self.index is None else self.index[positions]).tolist()

    def _disagreeing(self, rows: np.ndarray | slice) -> list[list[Any]]:
        listed = self.rivals[rows]
        names, stops = self._names(listed[listed >= 0]), np.cumsum((listed >= 0).sum(1)).tolist()
        return [names[start:stop] for start, stop in zip([0, *stops], stops, strict=False)]

    def table(self) -> dict[str, Any]:
        """Return the columns of `to_frame`."""
        shares = {f"p_{name}": own for name, own in zip(self.classes, self.shares.T, strict=True)}
        return {
            "label": self.label.tolist(),
            "predicted": self.predicted.tolist(),
            **shares,
            "local_error": self.local_error,
            "suspicion": self.suspicion,
            "verdict": self.verdict.tolist(),
            "disagreeing": self.disagreeing,
        }

    def records(self) -> list[dict[str, Any]]:
        table = {"row": self._names(self.origin), **self.table()}
        return [dict(zip(table, row, strict=True)) for row in zip(*table.values(), strict=True)]

    def to_frame(self) -> Any:
        """Return one row for each of the input's, under its index."""
        index = None if self.index is None else self.index[self.origin]
        return build_frame(self.table(), self.library, index)

    def to_dict(self) -> dict[str, Any]:
        return super().to_dict() | {"disagreeing": self.disagreeing}

    def summary(self) -> Summary:
        wrong, ambiguous = self.counts[LOOKS_WRONG], self.counts[AMBIGUOUS]
        headline = (
            f"{counted(wrong, 'label')} look{'s' * (wrong == 1)} wrong, and "
            f"{counted(ambiguous, 'row')} {'is' if ambiguous == 1 else 'are'} truly ambiguous"
        )
        facts = [
            (verdict.capitalize(), f"{count:,} ({percent(count / self.rows)}): {meaning}")
            for (verdict, count), meaning in zip(
                self.counts.items(),
                (
                    "rows like these nearly always have this label",
                    "rows like these have several labels",
                    "rows like these nearly always have another label",
                ),
                strict=True,
            )
        ]
        doubted = np.flatnonzero(self.verdict == LOOKS_WRONG)
        top = doubted[np.argsort(-self.suspicion[doubted], kind="stable")[:_MOST_SHOWN]]
        rows = zip(
            map(str, self._names(self.origin[top])),
            map(str, self.label[top]),
            map(str, self.predicted[top]),
            map(percent, self.suspicion[top]),
            (", ".join(map(str, names)) for names in self._disagreeing(top)),
            strict=True,
        )
        header = ["row", "label", "predicted", "suspicion", "disagreeing rows"]
        grids = [Grid(header, list(rows), "The labels to check first")] * bool(len(top))
        return Summary(headline, facts, grids, self.notes)

    def plot(self, ax: Any = None) -> Any:
        """Draw how many rows give their own label each share, by verdict."""
        by_verdict = {name: 1 - self.suspicion[self.verdict == name] for name in self.counts}
        return question_plots.plot_verdicts(by_verdict, ax)


class Ambiguities(Grouped[Ambiguity]):
    """The verdicts in each group of `by`, whose one frame still follows the input's rows."""

    def table(self) -> dict[str, Any]:
        """Return the columns of `to_frame`."""
        records = self.records()
        order = np.argsort(np.concatenate([result.origin for result in self.values()]))
        names = dict.fromkeys(name for record in records for name in record if name != "row")
        return {name: [records[at].get(name) for at in order] for name in names}

    def to_frame(self) -> Any:
        """Return one row for each of the input's, under its index."""
        first = next(iter(self.values()))
        return build_frame(self.table(), first.library, first.index)

    def summary(self) -> Summary:
        rows = [[str(group), *result.counts.values()] for group, result in self.items()]
        grid = Grid([", ".join(self.by), CLEAR, AMBIGUOUS, LOOKS_WRONG], rows)
        return Summary(f"Rows by {', '.join(self.by)}", grids=[grid], notes=self.notes[:20])


def ambiguity(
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
) -> Ambiguity | Ambiguities:
    """Judge every row: is it clear, truly ambiguous, or does its label look wrong?"""
    options = Options.among(locals())

    def compute(prepared: Prepared) -> Ambiguity:
        return ambiguity_of(prepared, Inquiry.of(prepared.sample))

    return analyse(
        formula, data, options, compute, left="classes", needs="every row", grouped=Ambiguities
    )


def ambiguity_of(prepared: Prepared, inquiry: Inquiry) -> Ambiguity:
    sample, found, listed = inquiry.sample, suspects(inquiry), rivals(inquiry)
    classes = objects(list(sample.classes))

    def aligned(values: np.ndarray, absent: Any) -> np.ndarray:
        kind = object if absent is None else values.dtype
        every = np.full((length(prepared.table), *values.shape[1:]), absent, kind)
        every[sample.positions] = values
        return every

    verdicts = (CLEAR, AMBIGUOUS, LOOKS_WRONG)
    return Ambiguity(
        classes=list(sample.classes),
        counts={name: int(sample.weights @ (found.verdicts == name)) for name in verdicts},
        label=aligned(classes[sample.labels], None),
        predicted=aligned(classes[found.shares.argmax(1)], None),
        shares=aligned(found.shares, np.nan),
        local_error=aligned(1 - found.shares.max(1), np.nan),
        suspicion=aligned(found.suspicion, np.nan),
        verdict=aligned(found.verdicts, None),
        origin=prepared.origin,
        rivals=aligned(np.where(listed < 0, -1, prepared.origin[sample.positions[listed]]), -1),
        index=prepared.source.index,
        **shared_fields(prepared, inquiry),
    )
