"""A chunk: consecutive selected snapshots, held in memory together as versions."""

import sys
from collections.abc import Iterator
from dataclasses import dataclass, field, replace
from functools import cached_property

import numpy as np
import polars as pl

from gstar.errors import InputError, LimitError
from gstar.model.arrays import Longs
from gstar.model.attributes import require
from gstar.model.ids import Ids
from gstar.model.source import Source
from gstar.model.versions import Versions

CHUNK_ROWS = 1 << 20, 16 << 20
"""A chunk may hold the first number of edge versions, and up to the second if that is at most
eight times its largest snapshot. Twice its largest snapshot is always allowed."""
_LARGEST = sys.float_info.max


@dataclass
class Chunk:
    source: Source
    numbers: Longs
    """The snapshot at each position."""
    threads: int = 1
    _edges: dict[str | None, Versions] = field(default_factory=dict)

    def __len__(self) -> int:
        return len(self.numbers)

    @property
    def directed(self) -> bool:
        return self.source.directed

    @cached_property
    def ids(self) -> Ids:
        return self.source.ids()

    @cached_property
    def vertices(self) -> Versions:
        return self.source.vertices(self.numbers)

    @cached_property
    def size(self) -> int:
        """One more than the highest code of any vertex here."""
        return int(self.vertices.src.max(initial=-1)) + 1

    def edges(self, weight: str | None = None) -> Versions:
        """The edges, with the named attribute as their weight."""
        if weight not in self._edges:
            if weight is not None and weight != "weight":
                require(weight, {"weight": None, **self.source.edge_attributes}, "edge")
            edges = self.source.edges(self.numbers, () if weight is None else [weight])
            if weight in edges.attributes:
                edges = self._weighted_by(edges, edges.attributes[weight])
            self._edges[weight] = edges
        return self._edges[weight]

    def _weighted_by(self, edges: Versions, values: pl.Series) -> Versions:
        if not values.dtype.is_numeric():
            raise InputError(
                f"weight={values.name!r} holds {values.dtype}. Name a numeric attribute."
            )
        weight = values.cast(pl.Float64).to_numpy(writable=True)
        if not np.isfinite(weight).all():
            raise InputError(
                f"{self.describe(edges, int(np.isfinite(weight).argmin()))} has no finite "
                f"{values.name}. Leave such edges out with where(edges=...)."
            )
        return replace(edges, weight=weight, attributes={})

    def check_weights(self, weight: str | None, algorithm: str, limit: float = _LARGEST) -> None:
        """Refuse any that is negative or above the limit."""
        edges = self.edges(weight)
        if edges.weight is not None and edges.weight.max(initial=0) > limit:
            row = int(edges.weight.argmax())
            raise LimitError(
                f"{self.describe(edges, row)} has the {weight} {edges.weight[row]:g}, but "
                f"{algorithm} takes at most {limit:g}. Leave such edges out with "
                f"where(edges='{weight} <= {limit:g}'), or scale the weights down."
            )
        if edges.weight is not None and edges.weight.min(initial=0) < 0:
            negative = np.flatnonzero(edges.weight < 0)
            row = int(negative[edges.first[negative].argmin()])
            raise InputError(
                f"{self.describe(edges, row)} has the negative {weight} {edges.weight[row]:g}, "
                f"which {algorithm} cannot use. Leave such edges out with where(edges='{weight} "
                ">= 0')."
            )

    def describe(self, edges: Versions, row: int) -> str:
        src, dst = self.ids.decode(np.array([edges.src[row], edges.dst[row]]))
        return f"The edge ({src!r}, {dst!r}) in G{self.numbers[edges.first[row]]}"


def chunks(source: Source, numbers: Longs) -> Iterator[Longs]:
    """Each chunk's snapshots, so that memory follows the largest snapshot and not the history."""
    table = source.snapshots()
    places = table["snapshot"].to_numpy().searchsorted(numbers)
    sizes = table["edges"].to_numpy()[places]
    new = np.minimum(np.diff(np.cumsum(table["born"].to_numpy())[places], prepend=0), sizes)
    start = 0
    while start < len(numbers):
        rows = sizes[start] - new[start] + np.cumsum(new[start:])
        largest = np.maximum.accumulate(sizes[start:])
        over = rows > np.maximum(2 * largest, np.clip(8 * largest, *CHUNK_ROWS))
        count = int(over.argmax()) if over.any() else len(over)
        count -= count % 16 if 16 < count < len(over) else 0
        yield numbers[start : start + max(count, 1)]
        start += max(count, 1)
