"""Registries whose entries are methods: the signature gives the arguments, the docstring the
help.
"""

import functools
import inspect
import sys
from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass
from datetime import date
from typing import Annotated, Any, TypeVar, cast

import msgspec

from gstar.errors import InputError, NotFoundError, suggestion
from gstar.operations.requests import Step

Method = TypeVar("Method", bound=Callable[..., Any])
VertexId = int | str
REQUIRED = inspect.Parameter.empty


@dataclass(frozen=True)
class Argument:
    name: str
    type: Any
    default: Any
    help: str
    bounds: msgspec.Meta | None

    @property
    def takes_several(self) -> bool:
        return self.name != "snapshots" and any(
            kind in str(self.type) for kind in ("Sequence", "Mapping")
        )

    @property
    def scalar(self) -> type:
        """The type to read it as, from a command line or a URL."""
        return next((k for k in (bool, float, int) if self.type in (k, k | None)), str)

    def from_text(self, text: str, entry: str) -> Any:
        try:
            return msgspec.convert(text, self.scalar, strict=False)
        except msgspec.ValidationError:
            return self.checked(text, entry)

    def checked(self, value: Any, entry: str) -> Any:
        if self.type is Any or (value is None and self.default is None):
            return value
        try:
            value = msgspec.convert(_plain(value), self.type)
            if self.bounds:
                msgspec.convert(value, Annotated[type(value), self.bounds])
        except msgspec.ValidationError as error:
            raise InputError(
                f"{self.name} of {entry} cannot be {value!r:.100}: {error}. {self.help}"
            ) from None
        return value


@dataclass(frozen=True)
class Entry:
    name: str
    help: str
    arguments: tuple[Argument, ...]
    columns: tuple[str, ...]
    """For an algorithm, the value columns; reductions use the first."""
    has_routes: bool = False
    """Its values are distances, from which `path` can find the way back to a source."""
    gives_scores: bool = False
    """Its values rank the vertices, so that a chart follows the leading ones."""
    gives_groups: bool = False
    """Its values name groups of vertices. They have `events`, but no sum or mean."""
    steady: bool = False
    """Its values mostly last, so that its `changes` are far fewer than its rows."""
    follows_time: bool = False
    """It follows edges in time order. So a snapshot's rows depend on which others are selected,
    and mean nothing in a cumulative graph."""
    row_per_snapshot: bool = False
    """It is a table with one row for each snapshot, whichever others are selected."""
    holds_gil: bool = False
    """It makes long calls that stop all other threads, such as a worker's answers to pings."""

    def checked(self, given: Mapping[str, Any]) -> dict[str, Any]:
        """Every argument, as plain data of the right type."""
        names = [argument.name for argument in self.arguments]
        for name in given.keys() - names:
            hint = suggestion(name, names) or f" It takes: {', '.join(names) or 'none'}."
            raise InputError(f"{self.name} has no argument {name!r}.{hint}")
        for argument in self.arguments:
            if argument.default is REQUIRED and argument.name not in given:
                raise InputError(f"{self.name} needs the argument {argument.name}. {argument.help}")
        return {a.name: a.checked(given.get(a.name, a.default), self.name) for a in self.arguments}


class Registry(dict[str, Entry]):
    """`handler` names the method that receives each checked call, as a `Step`."""

    def __init__(self, kind: str, handler: str) -> None:
        self._kind, self._handler = kind, handler

    def __missing__(self, name: str) -> Entry:
        hint = suggestion(name, self) or f" There are: {', '.join(self)}."
        raise NotFoundError(f"There is no {self._kind} {name!r}.{hint}")

    def entry(self, *columns: str, **traits: bool) -> Callable[[Method], Method]:
        """Register a method. `traits` are the flags of `Entry`."""

        def register(method: Method) -> Method:
            parameters = list(inspect.signature(method).parameters.values())[1:]
            arguments = tuple(_argument(parameter, method) for parameter in parameters)
            name, names = method.__name__, [argument.name for argument in arguments]
            self[name] = Entry(name, inspect.getdoc(method) or "", arguments, columns, **traits)

            @functools.wraps(method)
            def call(owner: Any, *positional: Any, **named: Any) -> Any:
                if len(positional) > len(names):
                    raise InputError(f"{name} takes only these arguments: {', '.join(names)}.")
                given = dict(zip(names, positional, strict=False), **named)
                return getattr(owner, self._handler)(Step(name, self[name].checked(given)))

            return cast(Method, call)

        return register


def _argument(parameter: inspect.Parameter, method: Callable[..., Any]) -> Argument:
    hint = eval(parameter.annotation, vars(sys.modules[method.__module__]))
    text, *bounds = hint.__metadata__
    return Argument(
        parameter.name, hint.__origin__, parameter.default, text, next(iter(bounds), None)
    )


def _plain(value: Any) -> Any:
    if type(value) in (str, int, float, bool, type(None)):
        return value
    if isinstance(value, str):
        return str(value)
    if isinstance(value, date):
        return value.isoformat()
    if isinstance(value, Mapping):
        return {_plain(key): _plain(item) for key, item in value.items()}
    if isinstance(value, Iterable):
        return [_plain(item) for item in value]
    if hasattr(value, "item"):
        return value.item()
    return value.__index__() if hasattr(value, "__index__") else value
