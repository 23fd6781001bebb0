"""Spreadsheets, as the CSV of their cells, so that titles and headers follow the rules for text.

fastexcel gives a column one type, and rounds numbers to nine decimals where that type is text. So
a sheet is read with the types of its columns, and again only for what that may have lost.
"""

import logging
from contextlib import suppress
from typing import Any

import polars as pl

from gstar.errors import InputError
from gstar.formats.inputs import Input
from gstar.formats.parsed import not_valid

_DOUBTFUL_NAME = r"^[-\d]|_\d+$"
"""A number or a date, or a repeated name to which fastexcel has added a count."""
_DAY_ZERO = r"^1899-12-3[01] "
"""The date that a cell with only a clock time has."""
_EARLY_DAY = r"^190\d-\d\d-\d\d "
"""Read as text, a duration of a day or more is such a date."""


def as_csv(source: Input, wanted: str | None, skip: int) -> tuple[str, list[str]]:
    """The text of the one sheet with rows, or of the wanted one; and notes for the report."""
    import fastexcel

    logging.getLogger("fastexcel.types.dtype").setLevel(logging.ERROR)  # it warns of empty columns
    try:
        book = fastexcel.read_excel(source.read())
        sheets = {name: _cells(book, name) for name in book.sheet_names if wanted in (None, name)}
    except fastexcel.FastExcelError as error:
        raise not_valid(source.name, "excel", error) from None
    filled = [name for name, table in sheets.items() if table.height]
    filled = [name for name in filled if sheets[name].width > 1] or filled
    if len(filled) != 1:
        raise InputError(
            f"{source.name} has the sheets {book.sheet_names}. Name one with rows as `sheet`."
        )
    notes = [f"Read the sheet {filled[0]!r}."] * (len(sheets) > 1)
    return sheets[filled[0]][skip:].write_csv(include_header=False), notes


def _cells(book: Any, name: str) -> pl.DataFrame:
    """Every cell as text, from the sheet's first row on."""
    import fastexcel

    def read_as(kind: str) -> pl.DataFrame:
        sheet = book.load_sheet(name, header_row=None, skip_rows=0, dtypes=kind)
        return sheet.to_polars()  # type: ignore[no-any-return]

    def with_types(**options: Any) -> pl.DataFrame:
        with suppress(fastexcel.UnsupportedColumnTypeCombinationError):
            sheet = book.load_sheet(name, schema_sample_rows=None, **options)
            return sheet.to_polars()  # type: ignore[no-any-return]
        return pl.DataFrame()

    typed = with_types(skip_rows=0, dtype_coercion="strict")  # or TRUE among numbers would be 1
    names = pl.Series(typed.columns, dtype=pl.String)
    names = names.set(names.str.starts_with("__UNNAMED__"), None)
    is_headed = typed.height > 0 and not names.str.contains(_DOUBTFUL_NAME).any()

    if is_headed and all(map(_shows_every_cell, typed)):
        text = [pl.concat([names[at : at + 1], _as_text(c)]) for at, c in enumerate(typed)]
    else:
        text = read_as("string").get_columns()
    if not is_headed or any(map(_has_numbers_as_text, typed)):
        text = list(map(_unrounded, text, read_as("float")))
    elif not all(map(_shows_every_cell, typed)):
        text = [
            _unrounded(cells, column.extend_constant(None, 1).shift(1))
            for cells, column in zip(text, typed, strict=True)
        ]
    top = 1
    if not typed.width and (early := [c for c in text if c.str.contains(_EARLY_DAY).any()]):
        top = min(c.str.contains(f"{_DAY_ZERO}|{_EARLY_DAY}").arg_true()[0] for c in early)
        typed = with_types(header_row=None, skip_rows=top)  # below any title and header
    for at, column in enumerate(typed):
        if column.dtype == pl.Duration:
            text[at] = pl.concat([text[at][:top], _as_text(column).fill_null(text[at][top:])])
    table = pl.DataFrame({str(at): cells for at, cells in enumerate(text)})
    return table.with_columns(pl.all().str.replace(_DAY_ZERO, ""))


def _shows_every_cell(column: pl.Series) -> bool:
    """Among numbers and dates, fastexcel takes text such as NA for an empty cell."""
    return column.dtype == pl.String or not column.has_nulls()


def _has_numbers_as_text(column: pl.Series) -> bool:
    return column.dtype == pl.String and column.cast(pl.Float64, strict=False).count() > 0


def _as_text(column: pl.Series) -> pl.Series:
    if column.dtype == pl.Datetime:
        return column.dt.to_string("%F %T%.f")
    if column.dtype == pl.Duration:  # as the sheet shows it: 36:00:00
        clock = column.dt.total_milliseconds().cast(pl.Datetime("ms")).dt.to_string(":%M:%S%.f")
        return column.dt.total_hours().cast(pl.String) + clock
    if not column.dtype.is_float():
        return column.cast(pl.String)
    integers = column.set(column != column.floor(), None).cast(pl.Int64, strict=False)
    text = integers.cast(pl.String)
    return text.fill_null(column.cast(pl.String)) if text.has_nulls() else text


def _unrounded(text: pl.Series, numbers: pl.Series) -> pl.Series:
    if not numbers.dtype.is_float():
        return text
    rounded = (text.cast(pl.Float64, strict=False) != numbers).fill_null(False)
    return _as_text(numbers).zip_with(rounded, text) if rounded.any() else text
