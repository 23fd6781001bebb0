"""Attributes with integers of 19 digits or more, such as sums in a currency's smallest unit.

They become numbers, so that filters and weights can use them. Past 64 bits that means floats, and
where a float would round one, every digit is kept as text in a second attribute, NAME_exact.
"""

import re
from collections.abc import Mapping

import polars as pl

from gstar.loading.numbers import MISSING
from gstar.model.attributes import type_name

_INTEGER = r"^(0|-?[1-9]\d{0,299})$"
_LONG = 19
_AMOUNT = re.compile(r"amount|value|balance|price|fee|total|sum|wei|qty|quantity", re.IGNORECASE)
_IDENTIFIER = re.compile(r"(id|hash|key|code|number)(_str)?$", re.IGNORECASE)


def with_amounts(table: pl.DataFrame, known: Mapping[str, str], notes: list[str]) -> pl.DataFrame:
    """`known` gives the types of the graph's attributes."""
    for column in table.get_columns():
        name, exact = column.name, f"{column.name}_exact"
        has_exact = known.get(exact) == "text" and known.get(name) == "float"
        if name == "vertex" or known.get(name) == "text" or exact in table.columns:
            continue
        if (digits := _digits(column, has_exact)) is None:
            continue
        integers = digits.cast(pl.Int64, strict=False)
        if name not in known and _are_identifiers(digits):
            table = table.with_columns(digits)
        elif integers.count() == digits.count() and known.get(name) != "float":
            table = table.with_columns(integers)
        else:
            table = table.with_columns(digits.cast(pl.Float64))
            if has_exact or _floats_round(digits):
                table = table.with_columns(digits.alias(exact))
                notes.append(
                    f"{name} has integers too long to hold exactly, so it holds floats, and "
                    f"{exact} has every digit as text."
                )
    return table


def _digits(column: pl.Series, at_any_length: bool) -> pl.Series | None:
    """The column as text, if it has only integers and some are too long to be typed as usual."""
    if column.dtype.is_numeric() and type_name(column.name, column.dtype) == "integer":
        fits = column.cast(pl.Int64, strict=False).count() == column.count()
        return column.cast(pl.String) if at_any_length or not fits else None
    if column.dtype != pl.String:
        return None
    if not (column.head(20).str.contains(_INTEGER) | column.head(20).is_in(MISSING)).all():
        return None
    digits = column.set(column.is_in(MISSING), None)
    is_long = at_any_length or (digits.str.len_bytes() >= _LONG).any()
    return digits if is_long and digits.str.contains(_INTEGER).all() else None


def _are_identifiers(digits: pl.Series) -> bool:
    """By the name, or else because all have one length, as card and serial numbers do."""
    if _IDENTIFIER.search(digits.name):
        return True
    return not _AMOUNT.search(digits.name) and digits.drop_nulls().str.len_bytes().n_unique() == 1


def _floats_round(digits: pl.Series) -> bool:
    long = digits.filter(digits.str.len_bytes() > 15)
    return any(int(text) != float(text) for text in long)
