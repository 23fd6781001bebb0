"""A command for each algorithm and table, made from the registries."""

import inspect
import sys
from collections.abc import Callable, Collection, Iterable
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

from gstar.cli import terminal
from gstar.cli.terminal import Format, GraphName, Output, Plot, StoreName
from gstar.errors import InputError
from gstar.operations import named_options
from gstar.operations.algorithms import ALGORITHMS
from gstar.operations.registry import REQUIRED, Argument, Entry
from gstar.operations.tables import LISTINGS, TABLES
from gstar.operations.temporal import TEMPORAL

if TYPE_CHECKING:
    import gstar

_SYNONYMS = {"path": ["--to"]}
_POSITIONAL = {"history": ("dst",)}
"""Arguments that go by position though they may be left out."""


def register_tables(app: typer.Typer) -> None:
    _register(app, [*LISTINGS.values(), *TABLES.values()])


def register_algorithms(app: typer.Typer) -> None:
    _register(app, ALGORITHMS.values())


def register_temporal(app: typer.Typer) -> None:
    _register(app, TEMPORAL.values())


def register_exports(app: typer.Typer) -> None:
    for command in (draw, export, save):
        app.command()(command)


def _register(app: typer.Typer, entries: Iterable[Entry]) -> None:
    for entry in entries:
        name = entry.name.replace("_", "-")
        wanted = (
            name in sys.argv[1:2] or entry.name in sys.argv[1:2]
        )  # the others need only their help
        command = _command(entry) if wanted else lambda: None
        app.command(name, help=entry.help)(command)
        if wanted and name != entry.name:
            app.command(entry.name, hidden=True)(command)


def _parameter(argument: Argument, positional: Collection[str] = ()) -> inspect.Parameter:
    kind: Any = list[str] if argument.takes_several else argument.scalar
    help = argument.help + (" Repeat it for several." if argument.takes_several else "")
    if argument.default is REQUIRED or argument.name in positional:
        described: Any = typer.Argument(help=argument.help, metavar=argument.name.upper())
    else:
        help += " Write ID or ID=SHARE." if "Mapping" in str(argument.type) else ""
        described = typer.Option(
            f"--{argument.name.replace('_', '-')}",
            *_SYNONYMS.get(argument.name, []),
            help=help,
            metavar="|".join(argument.choices) or None,
        )
    return named(argument.name, Annotated[kind | None, described], argument.default)


def named(name: str, annotation: Any, default: Any = None) -> inspect.Parameter:
    return inspect.Parameter(
        name, inspect.Parameter.KEYWORD_ONLY, annotation=annotation, default=default
    )


def signed(
    command: Callable[..., None], parameters: list[inspect.Parameter]
) -> Callable[..., None]:
    """The command, with these parameters in place of its **options."""
    own = [
        p.replace(kind=p.KEYWORD_ONLY)
        for p in inspect.signature(command).parameters.values()
        if p.kind != p.VAR_KEYWORD
    ]
    required = [p for p in own if p.default is REQUIRED]
    every = [*required, *parameters, *own[len(required) :]]
    command.__signature__ = inspect.Signature(every)  # type: ignore[attr-defined]
    command.__annotations__ = {p.name: p.annotation for p in every}
    return command


def _shares(texts: list[str]) -> dict[str, float]:
    pairs = [text.rpartition("=")[::2] if "=" in text else (text, "1") for text in texts]
    try:
        return {vertex: float(share) for vertex, share in pairs}
    except ValueError as error:
        raise InputError(f"--personalization takes ID or ID=SHARE: {error}.") from None


def _command(entry: Entry) -> Callable[..., None]:
    def command(
        store: StoreName,
        graph: GraphName,
        format: Format = None,
        output: Output = None,
        plot: Plot = None,
        stats: Annotated[bool, typer.Option("--stats", help="Tell what work it took.")] = False,
        follow: Annotated[
            bool,
            typer.Option("--follow", help="Go on with each new or revised snapshot, until Ctrl-C."),
        ] = False,
        threads: int | None = None,
        **options: Any,
    ) -> None:
        from gstar.api.result import Result, collected

        if options.get("personalization"):
            options["personalization"] = _shares(options["personalization"])
        request = named_options.request_of(graph, entry.name, options)
        if follow and (plot or stats):
            raise InputError(
                f"--follow cannot go with --{'plot' if plot else 'stats'}. Choose one."
            )
        with terminal.opened(store, threads=threads) as opened:
            result, reduction = Result(opened.backend, request), request.reduction
            if follow:
                from gstar.cli import following

                feed = result.follow(reduction.name, **reduction.arguments)
                following.follow(feed, format, output)
                return
            tables = result.batches(reduction.name, **reduction.arguments)
            if plot and reduction.name == "rows" and entry.name not in TABLES:
                terminal.save_chart(result.plot(), plot)
            elif plot:
                terminal.chart_table(collected(tables), f"{entry.name} of {graph}", plot)
            if output or format or not plot:
                terminal.emit(result.batches(reduction.name, **reduction.arguments), format, output)
            if stats:
                terminal.say(terminal.described(result.stats))

    positional = _POSITIONAL.get(entry.name, ())
    return signed(command, [_parameter(one, positional) for one in named_options.options_of(entry)])


def _view(graph: "gstar.View", options: dict[str, Any]) -> "gstar.View":
    for step in named_options.views_of(options):
        graph = getattr(graph, step.name)(**step.arguments)
    return graph


def _taking_views(command: Callable[..., None]) -> Callable[..., None]:
    return signed(command, [_parameter(one) for one in named_options.VIEW_OPTIONS.values()])


@_taking_views
def draw(
    store: StoreName,
    graph: GraphName,
    file: Annotated[Path, typer.Argument(help="The HTML file to write.")],
    snapshot: str | None = None,
    limit: int = 300,
    **options: Any,
) -> None:
    """Draw one snapshot, by default the last."""
    with terminal.opened(store) as opened:
        terminal.save_chart(_view(opened[graph], options).plot(snapshot, limit), file)


@_taking_views
def export(
    store: StoreName,
    graph: GraphName,
    file: Annotated[Path, typer.Argument(help="Ends in .parquet, .csv, .graphml or .gexf.")],
    **options: Any,
) -> None:
    """Write a graph to a file. Parquet loads back with nothing lost."""
    with terminal.opened(store) as opened:
        _view(opened[graph], options).export(file)


@_taking_views
def save(
    store: StoreName,
    graph: GraphName,
    name: Annotated[str, typer.Argument(metavar="NAME", help="The new graph's name.")],
    **options: Any,
) -> None:
    """Store a view as a new graph, with its events."""
    with terminal.opened(store) as opened:
        count = len(_view(opened[graph], options).save(name))
    print(terminal.printable(f"Saved {name}, with {count:,} snapshot{'s' * (count != 1)}."))
