"""A whole request as one list of named options, which is how the CLI, SQL and HTTP spell it.

    pagerank, {"snapshots": "G1..G10", "tol": 1e-8, "top": 5}

means `select("G1..G10").pagerank(tol=1e-8).top(5)`. Views apply in the order of `VIEW_OPTIONS`.
"""

from collections.abc import Mapping
from dataclasses import replace
from typing import Any

from gstar.errors import InputError, NotFoundError, suggestion
from gstar.operations.algorithms import ALGORITHMS
from gstar.operations.reductions import REDUCTIONS
from gstar.operations.registry import REQUIRED, Argument, Entry, Registry
from gstar.operations.requests import Request, Step
from gstar.operations.tables import LISTINGS, TABLES
from gstar.operations.views import VIEWS

QUESTIONS = {**LISTINGS, **TABLES, **ALGORITHMS}


def _option(entry: Entry, argument: str | None, name: str | None = None) -> Argument:
    """An entry's argument as an option. Named after the entry, it turns the entry on."""
    summary = entry.help.partition("\n")[0]
    if argument is None:
        return Argument(entry.name, bool, None, summary, None)
    found = next(one for one in entry.arguments if one.name == argument)
    kind = str if found.type is Any else found.type
    return replace(
        found, name=name or argument, type=kind, default=None, help=summary if name else found.help
    )


def _options(registry: Registry, *rows: tuple[Any, ...]) -> dict[str, Argument]:
    options = (_option(registry[entry], *rest) for entry, *rest in rows)
    return {option.name: option for option in options}


VIEW_OPTIONS = _options(
    VIEWS,
    ("where", "edges"),
    ("where", "vertices"),
    ("subgraph", "vertices", "subgraph"),
    ("rolling", "size", "rolling"),
    ("expanding", None),
    ("rolling", "every"),
    ("rolling", "combine"),
    ("ego", "vertex", "ego"),
    ("ego", "hops"),
    ("select", "snapshots"),
)
REDUCTION_OPTIONS = _options(
    REDUCTIONS,
    ("summary", None),
    ("top", "k", "top"),
    ("changes", None),
    ("trajectory", "vertex", "trajectory"),
    ("movers", "k", "movers"),
    ("path", "target", "path"),
    ("route_changes", "target", "route_changes"),
    ("events", None),
    ("top", "column"),
    ("top", "lowest"),
)


def question(name: str) -> Entry:
    if name not in QUESTIONS:
        raise NotFoundError(
            f"There is no algorithm or table {name!r}.{suggestion(name, QUESTIONS)}"
        )
    return QUESTIONS[name]


def options_of(entry: Entry) -> list[Argument]:
    """The entry's own arguments, then the views and reductions that suit it."""
    unsuited = set(REDUCTION_OPTIONS) if entry.name in TABLES else set()
    if not entry.has_routes:
        unsuited |= {"path", "route_changes"}
    if not entry.gives_groups:
        unsuited.add("events")
    if entry.gives_groups or entry.name in LISTINGS:
        unsuited.add("movers")
    reductions = (option for name, option in REDUCTION_OPTIONS.items() if name not in unsuited)
    return [*entry.arguments, *VIEW_OPTIONS.values(), *reductions]


def request_of(graph: str, name: str, given: Mapping[str, Any]) -> Request:
    entry = question(name)
    own = {argument.name for argument in entry.arguments}
    every = replace(entry, arguments=tuple(options_of(entry))).checked(given)
    options = {n: v for n, v in every.items() if n not in own and v is not None and v is not False}
    views = []
    if conditions := {n: options.pop(n) for n in list(options) if n in ("edges", "vertices")}:
        views.append(Step("where", conditions))
    for view in ("subgraph", "rolling", "expanding", "ego"):
        if view in options:
            views.append(_step(VIEWS[view], options))
    if "snapshots" in options:
        views.append(Step("select", {"snapshots": options.pop("snapshots")}))
    asked = [reduction for reduction in REDUCTIONS if reduction in options]
    if len(asked) > 1:
        raise InputError(f"`{asked[0]}` and `{asked[1]}` cannot go together. Choose one.")
    reduction = _step(REDUCTIONS[asked[0]], options) if asked else Step("rows")
    for spare in options:
        owners = [
            e.name
            for e in (*VIEWS.values(), *REDUCTIONS.values())
            if spare in [a.name for a in e.arguments]
        ]
        raise InputError(f"`{spare}` does nothing here. It goes with `{'` or `'.join(owners)}`.")
    return Request(graph, tuple(views), Step(name, {n: every[n] for n in own}), reduction)


def _step(entry: Entry, options: dict[str, Any]) -> Step:
    """Takes what the entry needs out of `options`."""
    value, arguments = options.pop(entry.name), {}
    for at, argument in enumerate(entry.arguments):
        if not at and value is not True:
            arguments[argument.name] = value
        elif argument.name in options and argument.default is not REQUIRED:
            arguments[argument.name] = options.pop(argument.name)
    return Step(entry.name, arguments)
