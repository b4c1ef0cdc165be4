"""A user's predictions, in whichever form, as positions in the classes or as class shares."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from coincide.analyses.request import Prepared
from coincide.data.codes import as_category, observed
from coincide.data.column import Column
from coincide.data.source import open_source
from coincide.data.typed import is_a
from coincide.errors import CoincideError, counted, listing


@dataclass(frozen=True)
class Predictions:
    """`values` go to `analyse`. `header` names the columns of a frame of probabilities."""

    values: Any
    header: Sequence[Any] = ()

    @staticmethod
    def of(given: Any, data: Any) -> "Predictions":
        if not hasattr(given, "columns"):
            return Predictions(given)
        if is_a(data, "pandas", "DataFrame"):
            open_source(data).check_aligned("predictions", given)
        values = given.to_numpy()
        return Predictions(values[:, 0] if values.shape[1] == 1 else values, list(given.columns))

    def read(self, prepared: Prepared) -> np.ndarray:
        """Return each row's class (-1 for one that these rows lack), or row × class: its shares."""
        column, classes = prepared.extras["predictions"], prepared.sample.classes
        if gaps := int(column.missing.sum()):
            raise CoincideError(
                f"The predictions are missing in {counted(gaps, 'row')}. Give one for each row "
                "that has a label, or leave those rows out."
            )
        if column.kind == "vector":
            return self._shares(column.values, classes)
        return _classes(column, classes)

    def _shares(self, shares: np.ndarray, classes: Sequence[Any]) -> np.ndarray:
        header = list(self.header)
        if (places := _places(classes, header)).min() >= 0:
            shares, header = shares[:, places], []
        unnamed = header == list(range(len(header)))
        if not (unnamed and shares.shape[1] == len(classes) and _are_shares(shares)):
            raise CoincideError(
                "Predicted probabilities must lie between 0 and 1, with one column for each of "
                f"{listing(classes)}: under those names, or in that order."
            )
        return shares


def _classes(column: Column, classes: Sequence[Any]) -> np.ndarray:
    named, values = observed(as_category(column)), column.values
    levels = named.levels.tolist()
    if (codes := _places(levels, classes)).min() >= 0:
        return codes[named.values]
    if column.kind == "number" and len(classes) == 2 and _are_shares(values) and (values % 1).any():
        return np.column_stack([1 - values, values])
    strangers = [level for level, code in zip(levels, codes, strict=True) if code < 0]
    misspelt = _plain(strangers) & _plain(classes)
    if column.kind == "category" and codes.max() >= 0 and not misspelt:
        return codes[named.values]
    raise CoincideError(
        f"The predictions hold {listing(strangers, 3)}, but the classes are {listing(classes)}. "
        "Give the predicted classes, or their probabilities."
    )


def _places(wanted: Sequence[Any], among: Sequence[Any]) -> np.ndarray:
    """Match by value, or else by text. What is not found is -1."""
    place: dict[Any, int] = {str(name): at for at, name in enumerate(among)}
    place |= {name: at for at, name in enumerate(among)}
    return np.array([place.get(name, place.get(str(name), -1)) for name in wanted])


def _plain(names: Sequence[Any]) -> set[str]:
    return {str(name).strip().casefold() for name in names}


def _are_shares(values: np.ndarray) -> bool:
    return bool(((values >= 0) & (values <= 1)).all())
