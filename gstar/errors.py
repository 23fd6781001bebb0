"""Every error that gstar raises on purpose. A message names the value, the place and the remedy."""

import difflib
from collections.abc import Iterable


class GStarError(Exception):
    """The base of all gstar errors."""


class InputError(GStarError, ValueError):
    """An argument, a row or a file cannot be used as given."""


class LimitError(InputError):
    """The input is past a stated limit."""


class QueryError(InputError):
    """A query cannot be run. `line` and `column` count from 1, where the place is known."""

    line: int | None = None
    column: int | None = None


class NotFoundError(GStarError, LookupError):
    """No store, graph, snapshot, vertex or attribute has this name."""


class ConflictError(GStarError):
    """The request clashes with what the store holds, or with another user of it."""


class StoreError(GStarError):
    """The store cannot be opened, read or written."""


class DamageError(StoreError):
    """Stored bytes are not the ones that were written."""


class UnavailableError(StoreError):
    """The server, or too many of the workers, cannot be reached or cannot take the request now."""


class ProgramError(GStarError):
    """A vertex program cannot be compiled or run."""


class ConvergenceError(GStarError):
    """An iterative algorithm did not finish within its superstep limit."""


class CancelledError(GStarError):
    """The work was stopped on request."""


def suggestion(word: str, known: Iterable[str]) -> str:
    """A sentence to append to a message, naming what `word` may have meant; empty if nothing."""
    by_lower_case = {name.lower(): name for name in known}
    near = difflib.get_close_matches(word.lower(), by_lower_case, n=3)
    return f" Did you mean {' or '.join(repr(by_lower_case[n]) for n in near)}?" if near else ""
