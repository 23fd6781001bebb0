"""A lazy result."""

import time
from collections.abc import Iterable
from contextlib import closing
from os import PathLike
from pathlib import Path
from typing import TYPE_CHECKING, Any

import msgspec
import polars as pl

from gstar.backends.protocol import Backend, TableStream
from gstar.formats import output
from gstar.model import zones
from gstar.operations.algorithms import ALGORITHMS
from gstar.operations.outcomes import Stats
from gstar.operations.reductions import Reductions
from gstar.operations.registry import resolving
from gstar.operations.requests import Request, Step

if TYPE_CHECKING:
    import pandas as pd


def collected(tables: Iterable[pl.DataFrame]) -> pl.DataFrame:
    first, *others = tables
    return zones.relabelled(pl.concat([first, *others]) if others else first)


@resolving(pl=pl)
class Result(Reductions):
    """Nothing is computed until a method asks, and each call computes afresh, in bounded memory."""

    def __init__(self, backend: Backend, request: Request) -> None:
        self._backend, self._request = backend, request
        self.stats = Stats()
        """The work behind the latest call."""

    def batches(self, reduction: str = "rows", **arguments: Any) -> TableStream:
        """The rows, or those of the named reduction, as a series of DataFrames."""
        self.stats = stats = Stats()
        started = time.perf_counter()
        request = msgspec.structs.replace(self._request, reduction=Step(reduction, arguments))
        yield from self._backend.tables(request, stats)
        stats.seconds = time.perf_counter() - started

    def _reduced(self, step: Step) -> pl.DataFrame:
        return collected(self.batches(step.name, **step.arguments))

    def to_polars(self) -> pl.DataFrame:
        return self.rows()

    def to_pandas(self) -> "pd.DataFrame":
        """Needs pandas and pyarrow, which the `pandas` extra installs."""
        return self.rows().to_pandas()

    def write(self, path: str | PathLike[str], format: str | None = None) -> None:
        """Write every row as csv, json, jsonl or parquet, by the file's ending."""
        path = Path(path).expanduser()
        format = output.format_for(path, format)
        with (
            output.replacing(path) as draft,
            draft.open("wb") as out,
            closing(self.batches()) as tables,
        ):
            output.write(tables, format, out)

    def plot(self, kind: str = "auto", k: int = 8, vertices: Any = None) -> Any:
        """A Plotly figure over time.

        `kind` is "summary"; "lines", the values of `vertices` or of the k leading ones; or "ranks",
        their places. "auto" gives lines for scores and a summary otherwise.
        """
        from gstar.api import charts

        name = self._request.question.name
        scores = name == "run" or (name in ALGORITHMS and ALGORITHMS[name].gives_scores)
        return charts.of_result(self, self._title(), kind, k, vertices, scores)

    def _title(self) -> str:
        return f"{self._request.question.name} of {self._request.graph}"

    def __repr__(self) -> str:
        return (
            f"<lazy {self._title()}: use to_polars(), summary(), top(k), changes() or write(path)>"
        )

    def _repr_html_(self) -> str:
        from gstar.api.display import card

        note = "A lazy result. Ask it for to_polars(), summary(), top(k), changes() or plot()."
        arguments = self._request.question.arguments
        return card(
            self._title(), note, {name: v for name, v in arguments.items() if v is not None}
        )
