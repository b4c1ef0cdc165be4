"""Parquet, Arrow and JSON, whose values come with types."""

import codecs
import io
import json
import re
from contextlib import suppress
from pathlib import Path

import polars as pl

from coincide.data.files.contents import Content, as_utf8
from coincide.data.files.options import Format, ReadOptions, option
from coincide.data.files.part import HEAD_ROWS, ROW, Part
from coincide.errors import CoincideError

_STRING_OR_NAN = re.compile(rb'("(?:[^"\\]|\\.)*")|NaN')


def open_typed(content: Content, kind: Format, options: ReadOptions, several: bool) -> Part:
    """With `several` files, folders such as year=2024 become columns."""
    notes: list[str] = []
    is_json = kind in ("json", "jsonl")
    if not content.size:
        raise CoincideError(f"{content.title} is empty.")
    if is_json:
        content, notes = as_utf8(content, options)
        if options.format != "jsonl":
            _refuse_one_object(content)
        frame = _scan_json(content, kind)
    else:
        data = content.read() if content.gzipped else content.data
        folders = several and isinstance(data, Path)
        if kind == "parquet":
            frame = pl.scan_parquet(data, glob=False, hive_partitioning=folders)
        elif content.read(6) == b"ARROW1":
            frame = pl.scan_ipc(data, glob=False, hive_partitioning=folders)
        else:
            frame = pl.read_ipc_stream(content.read()).lazy()
    schema = frame.collect_schema()
    fields = {name: f"c{at}" for at, name in enumerate(schema)}
    frame = frame.select(pl.nth(at).alias(field) for at, field in enumerate(fields.values()))
    # JSON has no dates, and polars makes text of a column in which numbers and words mix.
    untyped = [name for name in schema if is_json and schema[name] == pl.String]
    for name in schema.keys() & options.types.keys() - set(untyped):
        dtype, kind_wanted = schema[name], options.types[name]
        if not {"number": dtype.is_numeric(), "date": dtype.is_temporal()}.get(kind_wanted):
            frame = frame.with_columns(pl.col(fields[name]).cast(pl.String))
            untyped.append(name)
    for name, dtype in schema.items():
        if options.na and name not in untyped:
            frame = frame.with_columns(_without(pl.col(fields[name]), dtype, options.na))
    first = frame.select(fields[name] for name in untyped).head(HEAD_ROWS).collect()
    head = {name: first[fields[name]].drop_nulls().to_list() for name in untyped}
    frame = frame.with_row_index(ROW, 1)
    index = [name for name in schema if re.fullmatch(r"__index_level_\d+__", name)]
    part = Part(content.title, frame, fields, head, content.size, tuple(notes))
    return part.without_index(index, options)


def _refuse_one_object(content: Content) -> None:
    """A whole table in one object would be one row. Its keys may be columns or rows."""
    with content.text() as text, suppress(json.JSONDecodeError):
        first = text.readline().strip()
        if first != "{" and (not first.startswith("{") or text.read(256).strip()):
            return
        values = json.loads(first + text.read()).values()
        if values and all(isinstance(value, dict | list) for value in values):
            raise CoincideError(
                f"{content.title} is one JSON object, not one for each row. Save it with "
                'to_json(orient="records") in pandas. If it is a single row, on one line, use '
                f"{option('format', 'jsonl')}."
            )


def _without(values: pl.Expr, dtype: pl.DataType, na: tuple[str, ...]) -> pl.Expr:
    if dtype.is_numeric():
        numbers = pl.Series(na).cast(pl.Float64, strict=False).drop_nulls().to_list()
        return pl.when(~values.cast(pl.Float64).is_in(numbers)).then(values) if numbers else values
    if dtype in (pl.String, pl.Categorical, pl.Enum):
        return pl.when(~values.cast(pl.String).is_in(na)).then(values)
    return values


def _scan_json(content: Content, kind: Format) -> pl.LazyFrame:
    data = content.data
    # Python writes NaN and Windows a byte-order mark, though JSON allows neither.
    if content.read(3) == codecs.BOM_UTF8 or any(b"NaN" in block for block in content.blocks()):
        data = content.read().removeprefix(codecs.BOM_UTF8)
        data = _STRING_OR_NAN.sub(lambda match: match[1] or b"null", data)
    if kind == "json":
        whole = data if isinstance(data, bytes) else content.read()
        return pl.read_json(io.BytesIO(whole), infer_schema_length=None).lazy()
    if isinstance(data, Path) and re.search(r"[*?\[]", str(data)):
        data = content.read()  # this reader takes every path for a glob
    schema = pl.scan_ndjson(data, infer_schema_length=None).collect_schema()
    return pl.scan_ndjson(data, schema=schema)
