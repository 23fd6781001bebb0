"""An error with its place in the query."""

import difflib
from collections.abc import Iterable


class PlanError(Exception):
    def __init__(self, message: str, offset: int | None = None) -> None:
        super().__init__(message)
        self.offset = offset


def did_you_mean(word: str, known: Iterable[str]) -> str:
    near = difflib.get_close_matches(word.lower(), list(known), n=1)
    return f" Did you mean {near[0]}?" if near else ""


def locate(text: str, offset: int) -> tuple[int, int, str]:
    """The line and column, from 1, and that line with a caret under it."""
    start = text.rfind("\n", 0, offset) + 1
    column = offset - start
    line = text[start:].partition("\n")[0].replace("\t", " ")
    shown = max(column - 60, 0)
    return (
        text.count("\n", 0, offset) + 1,
        column + 1,
        f"{line[shown : shown + 120]}\n{' ' * (column - shown)}^",
    )
