"""What happens to groups from one snapshot to the next.

A group *flows* into each group of the next snapshot that takes at least half of its members, and
*stems* from each that gave it at least half of its own. Several flowing into one is a merge;
several stemming from one is a split. A group with neither tie is a birth or a death. `overlap` is
the Jaccard index of the two sides' members.
"""

from collections.abc import Iterable, Iterator, Mapping
from typing import Any

import numpy as np
import polars as pl

from gstar.engine.scene import Scene
from gstar.engine.schedule import Kind, Sheet
from gstar.errors import InputError
from gstar.model.arrays import Floats, Ints
from gstar.model.source import Selection
from gstar.model.versions import Versions
from gstar.results.reducer import Reducer

_Lane = tuple[int, Ints, Floats, float]


class Events(Reducer):
    main_line = True

    def __init__(
        self, selection: Selection, columns: Mapping[str, Kind], weight: str | None = None
    ):
        super().__init__(selection, columns)
        if not self.names_groups:
            raise InputError(f"events() follows communities or components, not a {self.column}.")
        self._weight = weight

    def digest(self, scene: Scene, sheet: Sheet) -> list[_Lane]:
        lanes = zip(sheet.positions, self.lanes(scene, sheet), strict=True)
        edges = scene.edges(self._weight)
        return [(*lane, modularity(edges.at(at), *lane[1:])) for at, lane in lanes]

    def tables(self, digests: Iterable[list[_Lane]]) -> Iterator[pl.DataFrame]:
        members = {"code": pl.Int32, "new": pl.Float64}
        pairs, scores = [], []
        before = None
        for number, codes, labels, score in (lane for lanes in digests for lane in lanes):
            now = pl.DataFrame([codes, labels], members)
            if before is not None:
                both = before.rename({"new": "old"}).join(now, "code", "full")
                pairs.append(
                    both.group_by("old", "new").len("shared").with_columns(snapshot=number)
                )
            before = now
            scores.append(score)
        kinds = {"old": pl.Float64, "new": pl.Float64, "shared": pl.Int64, "snapshot": pl.Int64}
        events = _events(pl.concat([pl.DataFrame(schema=kinds), *pairs], how="vertical_relaxed"))
        others = events["others"].explode().drop_nulls()
        names = self.shown(self.column, others.to_numpy())
        places = self.selection.numbers.searchsorted(events["snapshot"].to_numpy())
        table = events.select(
            "snapshot",
            "event",
            self.shown(self.column, events["group"].to_numpy()),
            "size",
            pl.col("others").list.eval(
                pl.element().replace_strict(
                    others.unique(maintain_order=True),
                    names.unique(maintain_order=True),
                    return_dtype=names.dtype,
                )
            ),
            "overlap",
            modularity=pl.Series(np.array(scores, float)[places], nan_to_null=True),
        )
        yield self.selection.dated(table)


def _events(pairs: pl.DataFrame) -> pl.DataFrame:
    shared = pl.col("shared")
    pairs = pairs.with_columns(
        shared.sum().over("snapshot", side).alias(f"{side}_size") for side in ("old", "new")
    )
    known = pl.col("old").is_not_null() & pl.col("new").is_not_null()
    pairs = pairs.with_columns(
        (known & (2 * shared >= pl.col(f"{side}_size"))).alias(f"{side}_tied")
        for side in ("old", "new")
    )
    found: list[Any] = []
    for side, other, alone, several in (
        ("new", "old", "birth", "merge"),
        ("old", "new", "death", "split"),
    ):
        tied, size = pl.col(f"{other}_tied"), pl.col(f"{side}_size").first()
        common = shared.filter(tied).sum()
        groups = (
            pairs.drop_nulls(side)
            .group_by("snapshot", group=side)
            .agg(
                size=size,
                others=pl.col(other).filter(tied).sort(),
                overlap=common / (size + pl.col(f"{other}_size").filter(tied).sum() - common),
                lasts=(
                    pl.col("old_tied") | pl.col("new_tied") | (pl.col("old") == pl.col("new"))
                ).any(),
            )
        )
        found.append(groups.filter(~pl.col("lasts")).with_columns(event=pl.lit(alone)))
        found.append(
            groups.filter(pl.col("others").list.len() > 1).with_columns(event=pl.lit(several))
        )
    return pl.concat(found).sort("snapshot", "event", "group")  # type: ignore[no-any-return]


def modularity(edges: Versions, codes: Ints, labels: Floats) -> float:
    """Newman's modularity, ignoring direction; NaN without edges."""
    total = edges.weights.sum()
    if not total:
        return np.nan
    group = np.zeros(codes[-1] + 1, np.int64)
    group[codes] = np.unique(labels, return_inverse=True)[1]
    src, dst = group[edges.src], group[edges.dst]
    strength = sum(np.bincount(end, edges.weights, len(codes)) for end in (src, dst))
    return float(edges.weights[src == dst].sum() / total - np.square(strength / (2 * total)).sum())
