"""The types that users pass, and the plain data that each becomes in a request."""

from collections.abc import Iterable, Mapping, Sequence
from datetime import date
from typing import Any, Literal, SupportsIndex

VertexId = int | str
VertexIds = Iterable[VertexId]
Shares = Mapping[Any, float]
"""By vertex id. Type checkers would refuse a dict[str, float] as a Mapping[VertexId, float]."""
SelectorItem = str | SupportsIndex | date
Selector = SelectorItem | Iterable[SelectorItem]
Combine = Literal["last", "sum", "min", "max", "count"]

AS_DATA: dict[Any, Any] = {
    VertexIds: Sequence[VertexId],
    VertexId | VertexIds: VertexId | Sequence[VertexId],
    Shares | None: Mapping[VertexId, float] | None,
    SelectorItem: int | str,
    SelectorItem | None: int | str | None,
    Selector: int | str | Sequence[int | str],
}
