"""Vertex ids as users write them, and the dense codes that stand for them in arrays."""

from functools import cached_property

import numpy as np
import polars as pl

from gstar.errors import NotFoundError, suggestion
from gstar.model.arrays import Ints

_SUGGESTION_POOL = 5_000


def plain_integers(text: pl.Series) -> pl.Series:
    """Each text as an Int64, or null unless it is exactly how that integer prints (`007`, `+7`)."""
    number = text.cast(pl.Int64, strict=False)
    return pl.select(pl.when(number.cast(pl.String) == text).then(number)).to_series()


class Ids:
    """A graph's ids by code: Int64 where every one is a plain integer, else text."""

    def __init__(self, by_code: pl.Series) -> None:
        self.by_code = by_code

    def __len__(self) -> int:
        return len(self.by_code)

    def decode(self, codes: Ints) -> pl.Series:
        return self.by_code.gather(codes)

    def find(self, ids: pl.Series) -> pl.Series:
        """The code of each id, or null where the graph has never had it."""
        text = ids.cast(pl.String)
        wanted = text if self.by_code.dtype == pl.String else plain_integers(text)
        codes = self.by_code.is_in(wanted.implode()).arg_true()
        known = self.by_code.gather(codes)
        return wanted.replace_strict(known, codes, default=None, return_dtype=pl.Int32)

    def encode(self, ids: pl.Series) -> Ints:
        """The code of each id. One that the graph has never had is an error."""
        codes = self.find(ids)
        if codes.has_nulls():
            raise self._unknown(str(ids.filter(codes.is_null())[0]))
        return codes.to_numpy(writable=True)

    def code(self, vertex: int | str) -> int:
        return int(self.encode(pl.Series([str(vertex)]))[0])

    @cached_property
    def in_order(self) -> Ints:
        """The codes by ascending id: integers by value, then text by bytes."""
        keys = {"id": self.by_code}
        if self.by_code.dtype == pl.String:
            keys = {"number": plain_integers(self.by_code), **keys}
        order = pl.DataFrame(keys).select(pl.arg_sort_by(list(keys), nulls_last=True))
        return order.to_series().to_numpy().astype(np.int32)

    @cached_property
    def rank(self) -> Ints:
        """For each code, its place in `in_order`."""
        rank = np.empty(len(self), np.int32)
        rank[self.in_order] = np.arange(len(self), dtype=np.int32)
        return rank

    def _unknown(self, vertex: str) -> NotFoundError:
        text = self.by_code.cast(pl.String)
        shares_a_start = text.filter(text.str.to_lowercase().str.starts_with(vertex[:2].lower()))
        pool = [*shares_a_start.head(_SUGGESTION_POOL), *text.head(_SUGGESTION_POOL)]
        hint = suggestion(vertex, pool)
        if not hint and pool:
            hint = f" Its ids look like {', '.join(map(repr, self.by_code.head(3)))}."
        return NotFoundError(f"The graph has never had a vertex {vertex!r}.{hint}")
