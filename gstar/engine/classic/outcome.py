"""The graph that a classic program leaves, joined with what the program never saw of it."""

import polars as pl

from gstar.model.attributes import conform, type_name


def vertices(stored: pl.DataFrame, left: pl.DataFrame) -> pl.DataFrame:
    """The vertices in `left`, with their attributes in `stored`."""
    return _looked_up(stored, left["vertex"].to_frame())


def edges(stored: pl.DataFrame, left: pl.DataFrame, origin: str | None) -> pl.DataFrame:
    """The edges in `left`, with their weights and attributes in `stored`.

    The `weight` in `left` is the program's value. One that is new or has changed goes to `origin`,
    the column that gave edges their first values; without one they began at 1, and it goes to the
    weight. The others keep what is stored, which a float may not hold exactly.
    """
    table = _looked_up(stored, left["src", "dst"])
    column = table[origin or "weight"]
    began = column.cast(pl.Float64) if origin else 1.0
    changed = table["weight"].is_null() | left["weight"].ne_missing(began)
    schema = {column.name: type_name(column.name, column.dtype)}
    values = left["weight"].alias(column.name).set(~changed, None)
    values = conform(values, schema, lambda: [column.filter(~changed)])
    table = table.with_columns(values.zip_with(changed, column.cast(values.dtype)))
    return table.with_columns(pl.col("weight").fill_null(1.0))


def _looked_up(stored: pl.DataFrame, keys: pl.DataFrame) -> pl.DataFrame:
    """A new id that is text makes all of `keys` text."""
    stored = stored.drop("snapshot", "start", "end", strict=False).cast(keys.schema)
    return keys.join(stored, keys.columns, "left", maintain_order="left")
