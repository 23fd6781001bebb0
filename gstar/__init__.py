"""gstar: a store for graphs that change over time.

Start with `gstar.open`. Names are imported on first use, so that the command line starts quickly.
"""

from importlib import import_module
from typing import TYPE_CHECKING, Any

from gstar.errors import (
    CancelledError,
    ConflictError,
    ConvergenceError,
    DamageError,
    GStarError,
    InputError,
    LimitError,
    NotFoundError,
    ProgramError,
    QueryError,
    StoreError,
    UnavailableError,
)
from gstar.progress import Watch

if TYPE_CHECKING:
    from gstar.api.graph import Graph
    from gstar.api.opening import open
    from gstar.api.result import Result
    from gstar.api.store import Store
    from gstar.api.view import View
    from gstar.engine.classic.program import Aggregator, ClassicProgram
    from gstar.engine.program import Program
    from gstar.operations.loading import LoadOptions

__version__ = "0.1.0"
__all__ = [
    "Aggregator",
    "CancelledError",
    "ClassicProgram",
    "ConflictError",
    "ConvergenceError",
    "DamageError",
    "GStarError",
    "Graph",
    "InputError",
    "LimitError",
    "LoadOptions",
    "NotFoundError",
    "Program",
    "ProgramError",
    "QueryError",
    "Result",
    "Store",
    "StoreError",
    "UnavailableError",
    "View",
    "Watch",
    "open",
]

_HOMES = {
    "Aggregator": "engine.classic.program",
    "ClassicProgram": "engine.classic.program",
    "Graph": "api.graph",
    "LoadOptions": "operations.loading",
    "Program": "engine.program",
    "Result": "api.result",
    "Store": "api.store",
    "View": "api.view",
    "open": "api.opening",
}


def __getattr__(name: str) -> Any:
    if name not in _HOMES:
        raise AttributeError(f"module 'gstar' has no attribute {name!r}")
    return getattr(import_module(f"gstar.{_HOMES[name]}"), name)


def __dir__() -> list[str]:
    return __all__
