"""What commands have in common: opening the store, progress, and showing tables."""

import ast
import dataclasses
import re
import shlex
import sys
import time
from collections.abc import Iterable, Iterator
from contextlib import ExitStack, contextmanager
from datetime import datetime
from itertools import chain
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any, Literal

import typer

import gstar
from gstar.errors import InputError
from gstar.operations import named_options
from gstar.operations.loading import LOAD_OPTIONS

if TYPE_CHECKING:
    import polars as pl

SHOWN_ROWS = 1000

StoreName = Annotated[
    str, typer.Argument(metavar="STORE", help="A store's folder, or a server's URL.")
]
GraphName = Annotated[str, typer.Argument(metavar="GRAPH", help="The graph's name.")]
Format = Annotated[
    Literal["table", "csv", "json", "jsonl", "parquet"] | None,
    typer.Option(help="Default: a table on a terminal, CSV in a pipe, or by the file's ending."),
]
Output = Annotated[Path | None, typer.Option("--output", "-o", help="Write to this file.")]
Plot = Annotated[Path | None, typer.Option(help="Draw a chart in this HTML file.")]

_FLAGS = {
    *LOAD_OPTIONS,
    *named_options.VIEW_OPTIONS,
    *named_options.REDUCTION_OPTIONS,
    "workers",
}


def with_flags(message: str) -> str:
    """Messages name an option as `time_unit` or `time_unit='s'`; here it is --time-unit s."""
    return re.sub(r"""`(\w+)(?:=(True|False|'[^`]*'|"[^`]*"))?`""", _as_flag, message)


def _as_flag(option: re.Match[str]) -> str:
    name, value = option[1].replace("_", "-"), option[2]
    if option[1] not in _FLAGS:
        return option[0]
    if value in (None, "True", "False"):
        return f"--{'no-' * (value == 'False')}{name}"
    try:
        return f"--{name} {shlex.quote(ast.literal_eval(value))}"
    except (SyntaxError, ValueError):  # a cell that only looks like an option
        return option[0]


def printable(text: str) -> str:
    return "".join(c if c.isprintable() or c == "\n" else repr(c)[1:-1] for c in text)


def say(message: str) -> None:
    """To people, not to the pipe."""
    print(printable(message), file=sys.stderr)


def confirm(question: str) -> None:
    """Ends the command unless the user agrees."""
    end_progress()
    typer.confirm(printable(f"{question} (--yes skips this question)"), abort=True)


@contextmanager
def opened(store: str, **options: Any) -> Iterator["gstar.Store"]:
    if "://" not in store:
        options.setdefault("cache_bytes", _ONE_COMMAND_CACHE)
    with gstar.open(store, **{"create": False, **options}) as result, _progress():
        yield result


_bars = ExitStack()
_ONE_COMMAND_CACHE = 512 << 20
"""No later question will use it."""


def end_progress() -> None:
    """Before printing, since a bar would draw over the text."""
    _bars.close()


@contextmanager
def _progress() -> Iterator[None]:
    """A bar appears once work has taken half a second."""
    started = time.monotonic()
    shown: list[Any] = []

    def listen(stage: str, done: int, total: int | None) -> None:
        if not shown and time.monotonic() - started > 0.5:
            from rich.console import Console
            from rich.progress import Progress

            bar = Progress(console=Console(stderr=True), transient=True, redirect_stdout=False)
            shown.append((_bars.enter_context(bar), bar.add_task(stage)))
        for bar, task in shown:
            bar.update(task, description=stage, completed=done, total=total or 1)

    with _bars, gstar.Watch(listen if sys.stderr.isatty() else None).active():
        yield


def emit(
    tables: Iterable["pl.DataFrame"], format: str | None = None, output: Path | None = None
) -> None:
    from gstar.formats import output as writers

    batches = iter(tables)
    if output:
        format = writers.format_for(output, format)
        with writers.replacing(output) as draft, draft.open("wb") as out:
            writers.write(batches, format, out)
    elif format == "table" or (format is None and sys.stdout.isatty()):
        show(batches)
    elif format == "parquet" and sys.stdout.isatty():
        raise InputError("Parquet is not for a terminal. Add --output FILE.")
    else:
        first = next(batches)
        end_progress()
        writers.write(chain([first], batches), format or "csv", sys.stdout.buffer)
        sys.stdout.flush()


def show(tables: Iterable["pl.DataFrame"]) -> None:
    from rich.cells import cell_len
    from rich.console import Console
    from rich.text import Text

    from gstar.model.zones import on_the_wall

    rows: list[tuple[Any, ...]] = []
    for table in tables:
        rows += on_the_wall(table.head(SHOWN_ROWS + 1 - len(rows))).rows()
        if len(rows) > SHOWN_ROWS:
            break
    end_progress()
    lines = [[_cell(value) for value in row] for row in [table.columns, *rows[:SHOWN_ROWS]]]
    widths = [max(map(cell_len, column)) for column in zip(*lines, strict=True)]

    def aligned(cells: list[str]) -> str:
        gaps = (" " * (width - cell_len(cell)) for cell, width in zip(cells, widths, strict=True))
        padded = (
            g + c if k.is_numeric() else c + g
            for c, g, k in zip(cells, gaps, table.dtypes, strict=True)
        )
        return "  ".join(padded).rstrip()

    Console(soft_wrap=True).print(Text(aligned(lines[0]), "bold"))
    print("\n".join(map(aligned, [["─" * width for width in widths], *lines[1:]])), flush=True)
    if len(rows) > SHOWN_ROWS:
        say(
            f"These are the first {SHOWN_ROWS:,} rows. For all, use a pipe, --format csv or "
            "--output FILE."
        )


def _cell(value: Any) -> str:
    if isinstance(value, float):
        return (
            f"{value:.0f}"
            if value.is_integer() and abs(value) < 1e15
            else f"{value:.6g}"
            if abs(value) < 1e4
            else f"{value:.2f}"
        )
    if isinstance(value, datetime):
        return str(value.replace(tzinfo=None)).removesuffix(" 00:00:00")
    if isinstance(value, list | dict):
        items = value.values() if isinstance(value, dict) else value
        return (" " if isinstance(value, dict) else ", ").join(filter(None, map(_cell, items)))
    return "" if value is None else printable(str(value)).replace("\n", "\\n")


def chart_table(table: "pl.DataFrame", title: str, path: Path) -> None:
    from gstar.api import charts

    save_chart(charts.of_table(table, title), path)


def save_chart(figure: Any, path: Path) -> None:
    from gstar.formats.output import replacing

    with replacing(path) as draft:
        draft.write_text(figure.to_html(include_plotlyjs=True), "utf-8")
    say(f"Wrote {path}.")


def described(stats: Any) -> str:
    facts = {
        **dataclasses.asdict(stats),
        **stats.counts,
        "seconds": round(stats.seconds, 3),
        "counts": None,
    }
    return ", ".join(
        f"{name.replace('_', ' ')}: {value}" for name, value in facts.items() if value or value == 0
    )
