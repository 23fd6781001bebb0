"""Calls a program's rules with stand-ins, and explains what cannot be compiled."""

import builtins
import math
import traceback
from collections.abc import Callable, Iterable, Mapping
from functools import reduce
from pathlib import Path
from types import FunctionType, MethodType, SimpleNamespace
from typing import Any

import numpy as np

from gstar.engine.compiler.codegen import Place, load
from gstar.engine.compiler.expressions import (
    FUNCTIONS,
    Expression,
    Fields,
    UntraceableError,
    explore,
    number,
    select,
)
from gstar.engine.program import Program
from gstar.errors import GStarError, ProgramError
from gstar.model.arrays import Floats
from gstar.model.ids import Ids, one_or_more

NOTHING = number(math.nan)
COMBINES: dict[Any, tuple[float, Callable[..., Expression], np.ufunc]] = {
    sum: (0.0, FUNCTIONS["add"], np.add),
    min: (math.inf, FUNCTIONS["minimum"], np.minimum),
    max: (-math.inf, FUNCTIONS["maximum"], np.maximum),
}
"""For each way to combine: its neutral value, and its form for expressions and for arrays."""


class Vertex:
    """What a rule may ask of a vertex. Each answer is a read from a table that the engine fills."""

    def __init__(self, ids: Ids, weighted: bool, totals: Iterable[str]) -> None:
        self._ids = ids
        self.given: dict[str, Floats] = {}
        """A number for each vertex code, by table."""
        self._looked_up: dict[tuple[Any, ...], Expression] = {}
        self.out_degree = load(Place("out_degree", "i32"))
        self.in_degree = load(Place("in_degree", "i32"))
        self.out_weight = load(Place("out_weight")) if weighted else self.out_degree
        loop = load(Place("loop_weight")) if weighted else load(Place("loops", "bit"))
        self.loop_weight = number(loop)
        names = ["vertices", "superstep", *totals]
        known = {name: load(Place("graph", row=None, column=at)) for at, name in enumerate(names)}
        self.graph = SimpleNamespace(**known)

    @property
    def order(self) -> Expression:
        return self._give(self._ids.rank.astype(float))

    def among(self, vertices: Any) -> Any:
        return FUNCTIONS["equal"](self.lookup(dict.fromkeys(one_or_more(vertices), 1)), 1)

    def lookup(self, values: Mapping[Any, float], default: float = 0.0) -> Expression:
        key = (default, *((type(vertex), vertex, value) for vertex, value in values.items()))
        if key not in self._looked_up:  # a rule runs once for each of its branches
            for vertex, value in values.items():
                if isinstance(value, int | np.integer) and float(value) != int(value):
                    raise ProgramError(
                        f"lookup would round {value}, the value of {vertex!r}, as a Program "
                        "computes in float64. Pass float(value), or write a ClassicProgram."
                    )
            by_code = np.full(len(self._ids), float(default))
            by_code[self._ids.encode(values)] = list(values.values())
            self._looked_up[key] = self._give(by_code)
        return self._looked_up[key]

    def _give(self, by_code: Floats) -> Expression:
        same = (name for name, known in self.given.items() if np.array_equal(known, by_code))
        name = next(same, f"given{len(self.given)}")
        self.given[name] = by_code
        return load(Place(name, "one"))


class Tracer:
    def __init__(self, program: Program) -> None:
        self.program = program
        self._example: Any = None

    def fields(self, rule: str, *arguments: Any) -> Fields:
        """What the rule returns, by field. A lone number has the field None; None is NaN."""
        method = _with_traceable_names(getattr(self.program, rule))

        def once() -> Fields:
            value = method(*arguments)
            if rule == "initial" and value is not None:
                self._example = value
            return _flat(value)

        try:
            return explore(once, _join)
        except GStarError:
            raise
        except Exception as error:
            raise _explained(self.program, rule, error) from None

    def value(self, fields: Fields) -> Any:
        """Fields in the form in which `initial` gave them."""
        if isinstance(self._example, dict):
            return dict(fields)
        if isinstance(self._example, tuple):
            return getattr(self._example, "_make", tuple)(fields.values())
        return fields[None]


def _flat(value: Any) -> Fields:
    if value is None:
        return {}
    if isinstance(value, tuple):
        value = dict(zip(getattr(value, "_fields", range(len(value))), value, strict=True))
    items = value.items() if isinstance(value, Mapping) else [(None, value)]
    return {name: NOTHING if item is None else number(item) for name, item in items}


def _join(test: Expression, then: Fields, otherwise: Fields) -> Fields:
    if then and otherwise and then.keys() != otherwise.keys():
        raise UntraceableError("its branches return values of different shapes")
    return {
        name: select(test, then.get(name, NOTHING), otherwise.get(name, NOTHING))
        for name in then or otherwise
    }


def _explained(program: Program, rule: str, error: Exception) -> ProgramError:
    """An error that points at the last line of the user's own code."""
    frames = traceback.extract_tb(error.__traceback__)
    engine = Path(__file__).parents[1]
    own = [frame for frame in frames if not Path(frame.filename).is_relative_to(engine)]
    code = getattr(getattr(program, rule), "__code__", None)
    place = f"{code.co_filename}, line {code.co_firstlineno}" if code else "its class"
    if own:
        place = f"{own[-1].filename}, line {own[-1].lineno}: {own[-1].line}"
    cause = str(error).replace("Expression", "number").replace("types.SimpleNamespace", "argument")
    cause = cause if isinstance(error, UntraceableError) else f"{type(error).__name__}: {cause}"
    return ProgramError(
        f"{type(program).__name__}.{rule} cannot be compiled: {cause}.\n  {place}\n"
        "Keep to arithmetic, comparisons, if, min, max, abs and NumPy's element-wise functions, "
        "or write a ClassicProgram."
    )


def _either(plain: Callable[..., Any], traced: Callable[..., Any]) -> Callable[..., Any]:
    def call(*values: Any) -> Any:
        return (traced if any(isinstance(v, Expression) for v in values) else plain)(*values)

    return call


def _extreme(plain: Callable[..., Any]) -> Callable[..., Any]:
    def call(*values: Any, **options: Any) -> Any:
        items = list(values[0] if len(values) == 1 else values)
        if options or not any(isinstance(item, Expression) for item in items):
            return plain(items, **options)
        return reduce(COMBINES[plain][1], items)

    return call


_MATH = {name: _either(f, FUNCTIONS[name]) for name, f in vars(math).items() if name in FUNCTIONS}
_STAND_INS: dict[int, Any] = {
    **{id(getattr(math, name)): function for name, function in _MATH.items()},
    id(math): SimpleNamespace(**vars(math) | _MATH),
    id(np): SimpleNamespace(**vars(np) | {"where": select}),
}
_BUILTINS = vars(builtins) | {
    "min": _extreme(min),
    "max": _extreme(max),
    "float": _either(float, number),
    "int": _either(int, FUNCTIONS["trunc"]),
}


def _with_traceable_names(method: Any) -> Any:
    """A copy of the method in which `math`, `min` and the like accept stand-ins."""
    function = getattr(method, "__func__", method)
    if not isinstance(function, FunctionType):
        return method
    names = {name: _STAND_INS.get(id(value), value) for name, value in function.__globals__.items()}
    names["__builtins__"] = _BUILTINS
    copy = FunctionType(function.__code__, names, None, function.__defaults__, function.__closure__)
    copy.__kwdefaults__ = function.__kwdefaults__
    return MethodType(copy, method.__self__) if isinstance(method, MethodType) else copy
