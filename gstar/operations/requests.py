"""What is asked of a graph, as plain data that can cross HTTP or go to a worker."""

from typing import Any

import msgspec


class Step(msgspec.Struct, frozen=True):
    """A call of one entry of a registry."""

    name: str
    arguments: dict[str, Any] = {}


class Request(msgspec.Struct, frozen=True, forbid_unknown_fields=True):
    graph: str
    views: tuple[Step, ...] = ()
    question: Step = Step("snapshots")
    reduction: Step = Step("rows")
    pin: tuple[int, int] | None = None
    """The graph's identity and last snapshot when the request was made; it sees no later ones."""
    only: list[int] | None = None
    """Of the snapshots that the views leave, just these; perhaps none."""
    explain: bool = False
    """Only find out how it would be answered."""
