"""What every way of reading text shares: padding, and the spellings of a missing value."""

import unicodedata
from dataclasses import dataclass
from typing import ClassVar

import polars as pl

_PADDING = " \t\r\n\0\x1a\xa0\u2007\u2009\u202f\u3000\u200b\ufeff"
_SHEET_ERRORS = ["#N/A", "#DIV/0!", "#VALUE!", "#REF!", "#NAME?", "#NUM!", "#NULL!", "#NV"]

# Nobody means these as a number, so they need no note.
PLAINLY_MISSING = frozenset(["", "na", "n/a", "#n/a", "nan", "null", "<na>", "nat", "\\n", "?"])
# Among labels, case counts and the list is shorter: Na is sodium, and None a level of pain.
MISSING_LABELS = frozenset(
    ["NA", "N/A", "n/a", "NaN", "nan", "NULL", "null", "<NA>", "\\N", "?", *_SHEET_ERRORS]
)
_MISSING = PLAINLY_MISSING | {
    *("none", "nil", "missing", "(null)", "n.a.", "-nan", ".", "..", "-", "--", "---", "–", "—"),
    *map(str.lower, _SHEET_ERRORS),
}


def is_missing(cell: str) -> bool:
    """Whether a tidy cell among numbers, dates or booleans stands for no value."""
    return cell.lower() in _MISSING


def tidy(cell: str) -> str:
    """Drop the padding, and join accents to their letters."""
    return unicodedata.normalize("NFC", cell.strip(_PADDING))


def stripped(text: pl.Expr) -> pl.Expr:
    return text.str.strip_chars(_PADDING)


def tidied(text: pl.Expr) -> pl.Expr:
    return stripped(text).str.normalize("NFC")


@dataclass(frozen=True)
class Reading:
    """One way to turn a column's text into values."""

    noun: ClassVar[str]

    @property
    def convention(self) -> str | None:
        """The decimal mark or order of dates on which the values depend."""
        return None

    def value(self, text: pl.Expr) -> pl.Expr:
        """Return the values, with null for text that does not fit."""
        raise NotImplementedError

    def of(self, cells: list[str]) -> list[object]:
        """Return the values of a few cells."""
        frame = pl.DataFrame({"text": cells})
        return frame.select(self.value(pl.col("text"))).to_series().to_list()


@dataclass(frozen=True)
class Boolean(Reading):
    noun = "boolean"

    def value(self, text: pl.Expr) -> pl.Expr:
        true, false = ["true", "True", "TRUE"], ["false", "False", "FALSE"]
        return pl.when(text.is_in(true + false)).then(text.is_in(true))
