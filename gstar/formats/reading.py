"""Picks the reader for a file, and holds those that are one call to Polars."""

import io
import re
from collections.abc import Iterator
from dataclasses import replace
from itertools import chain

import msgspec
import polars as pl

from gstar.errors import InputError
from gstar.formats import delimited, gexf, graphs, text
from gstar.formats.inputs import Input
from gstar.formats.parsed import Parsed, numbered, whole
from gstar.operations.loading import LoadOptions

_BY_SUFFIX = {
    **dict.fromkeys((".parquet", ".pq"), "parquet"),
    **dict.fromkeys((".xlsx", ".xlsm", ".xls", ".ods"), "excel"),
    **dict.fromkeys((".jsonl", ".ndjson"), "jsonl"),
    ".json": "json",
    ".gr": "dimacs",
    ".mtx": "mtx",
    ".graphml": "graphml",
    ".gexf": "gexf",
    ".e": "graphalytics",
}
_WHOLE_GRAPHS = {"graphml": graphs.graphml, "gexf": gexf.read, "mtx": graphs.matrix_market}


def format_of(source: Input, options: LoadOptions) -> str | None:
    return options.format or _BY_SUFFIX.get(source.plain_name.suffix.lower())


def read(source: Input, options: LoadOptions, least: int = 2) -> Parsed:
    """`least` is how many columns a row needs."""
    format = format_of(source, options)
    skipped = options.skip_rows or 0
    if format in _WHOLE_GRAPHS:
        return _WHOLE_GRAPHS[format](source)
    if format in ("parquet", "excel", "json", "jsonl"):
        try:
            return _tabular(source, format, options, least)
        except (pl.exceptions.PolarsError, msgspec.MsgspecError, OverflowError) as error:
            raise _not_valid(source.name, format, error) from None
    blocks = text.blocks(source, options.encoding, skipped)
    first = next(blocks, "")
    if format == "dimacs":
        return graphs.dimacs(source.name, chain([first], blocks), skipped)
    may_guess = not (format or options.columns or options.separator)
    if format == "hama" or (may_guess and graphs.looks_like_hama(first)):
        if may_guess and {line.count("\t") for line in first.splitlines() if line} == {1}:
            raise InputError(
                f"{source.name} could be an edge list whose ids have colons, or Hama's "
                "neighbour:weight lists. Set `format` to csv or hama."
            )
        return graphs.hama(source.name, chain([first], blocks), skipped)
    if format is None and first.lstrip().startswith(("%%MatrixMarket", "<?xml", '{"', "[{")):
        raise InputError(
            f"{source.name} starts with {first[:20]!r}, unlike an edge list. Name its `format`."
        )
    return delimited.read(source.name, first, blocks, options, least)


def delimited_text(source: Input, options: LoadOptions) -> Parsed:
    blocks = text.blocks(source, options.encoding, options.skip_rows or 0)
    return delimited.read(source.name, next(blocks, ""), blocks, options)


def _not_valid(name: str, format: str, error: Exception) -> InputError:
    cause = str(error).splitlines()[0].rstrip(".")
    return InputError(
        f"{name} cannot be read as {format}: {cause}. Check the file and its `format`."
    )


def _tabular(source: Input, format: str, options: LoadOptions, least: int) -> Parsed:
    if format == "parquet":
        return _parquet(source)
    if format == "excel":
        return _excel(source, options, least)
    content = "".join(text.blocks(source, options.encoding, options.skip_rows or 0)).encode()
    return records(source.name, content, format)


def records(name: str, content: bytes, format: str) -> Parsed:
    """JSON objects, in a list or one a line."""
    is_list = format == "json" or re.match(rb"\s*\[", content)
    reader = pl.read_json if is_list else pl.read_ndjson
    try:
        table = reader(content, infer_schema_length=None)
        return whole(format, _unrounded(table, content, reader is pl.read_ndjson), "record")
    except (pl.exceptions.PolarsError, msgspec.MsgspecError, OverflowError) as cause:
        for line, record in enumerate(content.split(b"\n") if reader is pl.read_ndjson else (), 1):
            try:
                msgspec.json.decode(record.strip() or b"{}", type=dict)
            except (msgspec.MsgspecError, UnicodeError) as error:
                raise InputError(
                    f"{name}, line {line}: {error}. Write one JSON object a line."
                ) from None
        raise _not_valid(name, format, cause) from None


def _unrounded(table: pl.DataFrame, content: bytes, by_line: bool) -> pl.DataFrame:
    """Polars reads a mix of integers and floats as floats. Where that rounds one, the column
    becomes text, and then follows the rules for CSV.
    """
    large = [c.name for c in table if c.dtype.is_float() and (c.abs() >= 2.0**53).any()]
    if not large or len(table) < 2:
        return table
    decoder = msgspec.json.Decoder()
    records = decoder.decode_lines(content) if by_line else decoder.decode(content)
    for name in large:
        values = [(record or {}).get(name) for record in records]
        if any(type(value) is int and value != float(value) for value in values):
            cells = [None if value is None else str(value) for value in values]
            table = table.with_columns(pl.Series(name, cells))
    return table


def _parquet(source: Input) -> Parsed:
    content = source.read()
    scan = pl.scan_parquet(content)
    rows = scan.select(pl.len()).collect().item()

    def frames() -> Iterator[pl.DataFrame]:
        for start in range(0, rows, 1 << 20):
            try:
                frame = scan.slice(start, 1 << 20).collect()
            except pl.exceptions.PolarsError as error:
                raise _not_valid(source.name, "parquet", error) from None
            source.meter.add(int(frame.estimated_size()))
            yield numbered(frame, start + 1)

    return Parsed("parquet", scan.collect_schema().names(), frames(), unit="row")


def _excel(source: Input, options: LoadOptions, least: int) -> Parsed:
    """A sheet is read as the CSV of its cells, so that titles and headers follow the same rules."""
    import fastexcel

    try:
        book = fastexcel.read_excel(source.read())
        cells = {
            name: book.load_sheet(name, header_row=None, skip_rows=0, dtypes="string").to_polars()
            for name in book.sheet_names
            if options.sheet in (None, name)
        }
    except fastexcel.FastExcelError as error:
        raise _not_valid(source.name, "excel", error) from None
    filled = [name for name, table in cells.items() if table.height]
    filled = [name for name in filled if cells[name].width > 1] or filled
    if len(filled) != 1:
        raise InputError(
            f"{source.name} has the sheets {book.sheet_names}. Name one with rows as `sheet`."
        )
    content = io.StringIO()
    cells[filled[0]][options.skip_rows or 0 :].write_csv(content, include_header=False)
    parsed = delimited.read(
        source.name, content.getvalue(), iter(()), replace(options, separator=","), least
    )
    notes = [f"Read the sheet {filled[0]!r}."] * (len(cells) > 1) + parsed.notes
    return replace(parsed, format="excel", unit="row", notes=notes)
