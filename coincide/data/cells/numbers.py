"""Numbers as programs write them, and as people and spreadsheets do."""

import re
from collections.abc import Collection
from dataclasses import dataclass

import polars as pl

from coincide.data.cells.spellings import Reading

MARKS = (".", ",")

_UNITS = "$€£¥₹%"
_NUMBER_LIKE = re.compile(rf"[-+−(\s{_UNITS}]*[.,．]?\d[\d\s.,．'’]*([eE][-+]?\d+)?[-)\s{_UNITS}]*")
_PLAIN_INTEGER = re.compile(r"-?(0|[1-9][0-9]{0,17})")
_PLAIN_FLOAT = re.compile(r"-?(0|[1-9][0-9]{0,14})(\.[0-9]+)?([eE][-+]?[0-9]+)?")
_FRACTION, _DIGITS = re.compile(r"[-+]?\d*[.,]\d+"), re.compile(r"[-+]?[0-9]{2,}")
# A number such as 1.234 is a thousand and more where the decimal mark is a comma.
_EITHER_MARK = re.compile(r"-?[1-9]\d{0,2}\.\d{3}|-?\d{1,3}")


@dataclass(frozen=True)
class Plain(Reading):
    """What polars casts at full speed. `zeros` accepts whole numbers such as 007."""

    noun = "number"
    whole: bool
    zeros: bool = False
    mark: str = "."

    @property
    def convention(self) -> str | None:
        return None if self.whole else self.mark

    def value(self, text: pl.Expr) -> pl.Expr:
        if self.mark == ",":
            pointless = ~text.str.contains(".", literal=True)
            pointed = text.str.replace(",", ".", literal=True)
            return pl.when(pointless).then(Plain(whole=False).value(pointed))
        if not self.whole:
            return text.cast(pl.Float64, strict=False).fill_nan(None)
        number = text.cast(pl.Int64, strict=False)
        if self.zeros:
            return number
        return pl.when(~text.str.starts_with("0") | (text.str.len_bytes() == 1)).then(number)


@dataclass(frozen=True)
class Spelt(Reading):
    """With either decimal mark, grouped thousands, an accountant's minus, a currency or percent."""

    noun = "number"
    mark: str
    whole: bool = False
    unit: str = ""

    @property
    def convention(self) -> str:
        return self.mark

    def value(self, text: pl.Expr) -> pl.Expr:
        mark, group = re.escape(self.mark), re.escape("," if self.mark == "." else ".")
        cell = text.str.normalize("NFKC").str.replace_many({"−": "-", "–": "-", "’": "'"})
        if self.unit:
            cell = cell.str.replace(rf" ?{re.escape(self.unit)} ?", "")
        cell = cell.str.replace(r"^\((.+)\)$|^(.+)-$", "-${1}${2}")
        lakhs = rf"[1-9]\d?({group}\d\d)+{group}\d{{3}}"
        grouped = rf"[1-9]\d{{0,2}}(({group}\d{{3}})+|([ ']\d{{3}})+)|{lakhs}"
        digits = r"0|[1-9]\d*" if self.whole else r"\d*"
        rest = "" if self.whole else rf"({mark}\d*)?([eE][-+]?\d+)?"
        fits = cell.str.contains(rf"^[-+]?(({grouped}|{digits}){rest}|(?i:inf|infinity))$")
        bare = cell.str.replace_many(dict.fromkeys(".,' ", "") | {self.mark: "."})
        if self.unit == "%":
            fits &= text.str.contains("%", literal=True)
            bare += "e-2"
        return pl.when(fits).then(bare.cast(pl.Int64 if self.whole else pl.Float64, strict=False))


def plain_reading(cells: Collection[str]) -> Plain | None:
    """Recognise the numbers of a clean file without trying every reading on them."""
    if all(map(_PLAIN_INTEGER.fullmatch, cells)):
        return Plain(whole=True)
    if all(map(_PLAIN_FLOAT.fullmatch, cells)) and not all(map(_EITHER_MARK.fullmatch, cells)):
        return Plain(whole=False)
    return None


def number_readings(cells: Collection[str], decimal: str | None) -> list[Reading]:
    """Return the readings that are worth trying, the simplest first."""
    alike = "".join(filter(_NUMBER_LIKE.fullmatch, cells))
    if not alike:
        return []
    marks = [decimal] if decimal else MARKS if "." in alike or "," in alike else ["."]
    readings: list[Reading] = [Plain(whole=True)]
    readings += [Plain(whole=False, mark=mark) for mark in marks]
    units = ["", *(unit for unit in _UNITS if unit in alike)]
    return readings + [
        Spelt(mark, whole, unit)
        for unit in units
        for mark in marks
        for whole in ([False] if unit == "%" else [True, False])
    ]


def identifier(cells: Collection[str]) -> str | None:
    """Return a run of digits that a number could not hold, in a column without fractions."""
    if any(map(_FRACTION.fullmatch, cells)):
        return None
    runs = filter(_DIGITS.fullmatch, cells)
    # A leading zero, a telephone number's plus, or more than 64 bits.
    return next((r for r in runs if re.match(r"0|\+\d{9}|.{21}", r) or abs(int(r)) >= 2**63), None)


def looks_grouped(cells: Collection[str]) -> bool:
    """Whether 3.750 stands beside 950. No program writes fractions so, but many write thousands."""
    bare = any(re.fullmatch(r"-?[1-9]\d{0,2}", cell) for cell in cells)
    return bare and any(re.search(r"\.\d\d0$", cell) for cell in cells)
