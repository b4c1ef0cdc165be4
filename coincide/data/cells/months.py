"""The names of months in English, German, French, Spanish, Italian, Portuguese and Dutch."""

import re

import polars as pl

_NAMES = {
    "Jan": "jan january januar jän jänner janv janvier ene enero gen gennaio janeiro januari",
    "Feb": "feb february februar févr février febrero febbraio fev fevereiro februari",
    "Mar": "mar march mär mrz märz mars marzo março mrt maart",
    "Apr": "apr april avr avril abr abril aprile",
    "May": "may mai mayo mag maggio maio mei",
    "Jun": "jun june juni juin junio giu giugno junho",
    "Jul": "jul july juli juil juillet julio lug luglio julho",
    "Aug": "aug august août ago agosto augustus",
    "Sep": "sep sept september septembre septiembre set settembre setembro",
    "Oct": "oct october okt oktober octobre octubre ott ottobre out outubro",
    "Nov": "nov november novembre noviembre novembro",
    "Dec": "dec december dez dezember déc décembre dic diciembre dicembre dezembro",
}
_ENGLISH = {name: month for month, names in _NAMES.items() for name in names.split()}

# As in 31. März 2024, 1er janv. 2024, 31 de enero de 2024, 31-ott-24 and Sept. 30, 2024.
_DAY = r"(?P<day>\d\d?(?:\.|er|st|nd|rd|th)?[-/ ](?:de )?)?"
_DATE = rf"(?i)^{_DAY}(?P<month>{'|'.join(_ENGLISH)})\.?(?: de)?(?P<rest>[-/ ]\d.*)$"
NAMED = re.compile(_DATE)


def in_english(text: pl.Expr) -> pl.Expr:
    """Rewrite dates in the manner of 31 Jan 2024 or Jan 31, 2024. Other text becomes null."""
    part = text.str.extract_groups(_DATE).struct.field
    day = (part("day").str.extract(r"(\d+)") + " ").fill_null("")
    month = part("month").str.to_lowercase().replace(_ENGLISH)
    return (day + month + " " + part("rest").str.slice(1)).alias("text")
