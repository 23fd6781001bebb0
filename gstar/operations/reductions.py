"""Ways to boil a result down as it is computed. None holds all snapshots' values at once."""

from __future__ import annotations

from collections.abc import Sequence
from typing import TYPE_CHECKING, Annotated

from msgspec import Meta

from gstar.operations.registry import Registry, VertexId

if TYPE_CHECKING:
    import polars as pl

REDUCTIONS = Registry("reduction", "_reduced")

ValueColumn = Annotated[str | None, "The value column to use. Default: the first."]
Count = Annotated[int, "How many for each snapshot.", Meta(ge=1, le=2**31 - 1)]
Target = Annotated[VertexId, "The vertex to reach."]


class Reductions:
    @REDUCTIONS.entry()
    def rows(self) -> pl.DataFrame:
        """Every row, by snapshot and vertex id."""

    @REDUCTIONS.entry()
    def summary(self, column: ValueColumn = None) -> pl.DataFrame:
        """The count, min, max, mean and sum in each snapshot.

        For components, labels and communities, these are of the groups' sizes.
        """

    @REDUCTIONS.entry()
    def top(
        self,
        k: Count = 10,
        column: ValueColumn = None,
        lowest: Annotated[bool, "Take the lowest values instead."] = False,
    ) -> pl.DataFrame:
        """The k highest values in each snapshot, with their rank. Ties go by vertex id.

        For components, labels and communities, these are the largest groups.
        """

    @REDUCTIONS.entry()
    def changes(self) -> pl.DataFrame:
        """Each value once, with the first and last selected snapshot in which it holds."""

    @REDUCTIONS.entry()
    def trajectory(
        self, vertex: Annotated[VertexId | Sequence[VertexId], "The vertex to follow, or several."]
    ) -> pl.DataFrame:
        """The rows of one vertex over time."""

    @REDUCTIONS.entry()
    def movers(self, k: Count = 10, column: ValueColumn = None) -> pl.DataFrame:
        """The k vertices whose rank rose most since the main-line snapshot before.

        A newcomer is marked `new`, and rises from just below the last place. Equal values share a
        rank.
        """

    @REDUCTIONS.entry()
    def path(self, target: Target) -> pl.DataFrame:
        """A shortest route to a vertex in each snapshot.

        `status` is ok, unreachable, source_absent or target_absent.
        """

    @REDUCTIONS.entry()
    def route_changes(self, target: Target) -> pl.DataFrame:
        """The main-line snapshots in which the old route stops being a shortest one, and why."""

    @REDUCTIONS.entry()
    def events(self) -> pl.DataFrame:
        """Births, deaths, merges and splits of communities or components along the main line."""
