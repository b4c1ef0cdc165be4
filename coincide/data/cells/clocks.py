"""Times of day and lengths of time, which are both read as durations."""

import re
from collections.abc import Collection
from dataclasses import dataclass
from datetime import timedelta

import polars as pl

from coincide.data.cells.spellings import Reading

_CLOCK = (
    r"^(?:(?P<days>-?[0-9]{1,5}) days?,? \+?)?(?P<minus>-)?(?P<hours>[0-9]{1,7}):"
    r"(?P<minutes>[0-5][0-9])(?::(?P<seconds>[0-5][0-9](?:\.[0-9]{1,6}0*)?))?"
    r" ?(?P<half>[AaPp][Mm])?$"
)
_NO_TIME_OF_DAY = re.compile(r"(2[5-9]|[3-9]\d|\d{3,}):\d\d")  # 25:30 may be minutes and seconds


@dataclass(frozen=True)
class Clock(Reading):
    noun = "time"

    def value(self, text: pl.Expr) -> pl.Expr:
        part = text.str.extract_groups(_CLOCK).struct.field
        days, hours, minutes, seconds = (
            part(name).cast(pl.Float64) for name in ("days", "hours", "minutes", "seconds")
        )
        half = part("half").str.to_lowercase()
        halved = pl.when(hours <= 12).then(hours % 12 + 12 * (half == "pm"))
        hours = pl.when(half.is_null()).then(hours).otherwise(halved)
        total = 3600 * hours + 60 * minutes + seconds.fill_null(0)
        total = total * (1 - 2 * part("minus").is_not_null()) + 86_400 * days.fill_null(0)
        return (total * 1e6).round().cast(pl.Int64).cast(pl.Duration("us"))


def clock_readings(cells: Collection[str]) -> list[Reading]:
    timed = [cell for cell in cells if ":" in cell and re.match(_CLOCK, cell)]
    return [Clock()] if timed and not any(map(_NO_TIME_OF_DAY.fullmatch, timed)) else []


def clock_text(length: timedelta) -> str:
    minutes, rest = divmod(abs(length), timedelta(minutes=1))
    sign = "-" * (length < timedelta(0))
    return f"{sign}{minutes // 60}:{minutes % 60:02}:{rest.total_seconds():09.6f}"
