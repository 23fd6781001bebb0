"""A pattern in Cypher's spelling, as numbered vertices and the edges between them.

pattern   path {"," path}
path      vertex {edge vertex}
vertex    "(" [name] ")"
edge      ["<"] "-" ["[" [name] [":" layer {"|" layer}] ["*" hops] "]"] "-" [">"]
hops      [least] ".." most  |  exactly
"""

import re
from collections.abc import Iterable
from dataclasses import dataclass

from gstar_query.errors import PlanError

MAX_LENGTH = 10_000
MAX_EDGES = 16
MAX_HOPS = 1000

_NAME = r"[^\W\d]\w*"
_SPACE = re.compile(r"\s*")


@dataclass(frozen=True)
class Edge:
    name: str | None
    left: int
    right: int
    arrow: str
    """One of ->, <- and --."""
    layers: tuple[str, ...]
    hops: tuple[int, int] | None
    """The least and most, if it stands for a path."""
    text: str
    offset: int

    @property
    def ends(self) -> tuple[int, int]:
        """The vertex that it leaves, and the one that it enters."""
        return (self.right, self.left) if self.arrow == "<-" else (self.left, self.right)


@dataclass(frozen=True)
class Pattern:
    vertices: tuple[str | None, ...]
    """Their names, in the order written."""
    edges: tuple[Edge, ...]

    def shown(self, edge: Edge) -> str:
        left, right = (self.vertices[end] or "" for end in (edge.left, edge.right))
        return f"({left}){edge.text}({right})"


def linked(vertices: Iterable[int], edges: Iterable[Edge]) -> set[int]:
    """These vertices, and all that the edges join to them."""
    found = set(vertices)
    pairs = [set(edge.ends) for edge in edges]
    for _ in pairs:
        found = found.union(*(pair for pair in pairs if pair & found))
    return found


def parse_pattern(text: str) -> Pattern:
    if len(text) > MAX_LENGTH:
        raise PlanError(f"A pattern has at most {MAX_LENGTH:,} characters, not {len(text):,}.")
    return _Parser(text).pattern()


class _Parser:
    def __init__(self, text: str) -> None:
        self._text = text
        self._at = 0
        self._vertices: list[str | None] = []
        self._edges: list[Edge] = []

    def pattern(self) -> Pattern:
        self._path()
        while self._take(","):
            self._path()
        if self._place() < len(self._text):
            raise self._expected("an edge such as -->, or a comma")
        joined = linked([0], self._edges)
        for edge in self._edges:
            if edge.left not in joined:
                raise PlanError(
                    "This path is not joined to the first. Let them share a vertex's name.",
                    edge.offset,
                )
        return Pattern(tuple(self._vertices), tuple(self._edges))

    def _path(self) -> None:
        left = self._edge(self._vertex())
        while self._text.startswith(("-", "<"), self._place()):
            left = self._edge(left)

    def _vertex(self) -> int:
        self._need(r"\(", "a vertex such as (a)")
        place = self._place()
        name = self._take(_NAME)
        if self._text.startswith((":", "{"), self._place()):
            raise PlanError(
                "A vertex takes only a name. Test its attributes in `where`, as in a.kind = 'x'.",
                self._at,
            )
        self._need(r"\)", ")" if name else "a name that starts with a letter, or )")
        self._require_unused(name, place, [edge.name for edge in self._edges])
        if name and name in self._vertices:
            return self._vertices.index(name)
        self._vertices.append(name)
        return len(self._vertices) - 1

    def _edge(self, left: int) -> int:
        """Gives the vertex on its right."""
        offset = self._place()
        if len(self._edges) == MAX_EDGES:
            raise PlanError(f"A pattern has at most {MAX_EDGES} edges.", offset)
        points_left = self._need("<?-", "an edge such as -->") == "<-"
        name = hops = None
        layers: tuple[str, ...] = ()
        place = offset
        if self._take(r"\["):
            place = self._place()
            name = self._take(_NAME)
            layers = self._layers() if self._take(":") else ()
            hops = self._hops() if self._take(r"\*") else None
            self._need(r"\]", "], as in -[x:layer*1..3]->")
        points_right = self._need("->?", "- or ->, as in (a)-->(b)") == "->"
        if points_left and points_right:
            raise PlanError("An edge has one arrow at most. Write -- for either way.", offset)
        arrow = "<-" if points_left else "->" if points_right else "--"
        text = self._text[offset : self._at]
        right = self._vertex()
        self._require_unused(name, place, [*self._vertices, *(edge.name for edge in self._edges)])
        self._edges.append(Edge(name, left, right, arrow, layers, hops, text, offset))
        return right

    def _layers(self) -> tuple[str, ...]:
        layers: list[str] = []
        while not layers or self._take(r"\|:?"):
            layer = self._need(r"\w+|`(?:[^`]|``)+`", "a layer, such as wire or `by hand`")
            layers.append(layer[1:-1].replace("``", "`") if layer[0] == "`" else layer)
        return tuple(layers)

    def _hops(self) -> tuple[int, int]:
        place = self._place()
        first = self._take("[0-9]{1,9}")
        last = self._take("[0-9]{1,9}") if self._take(r"\.\.") else first
        if not last:
            raise self._expected("the most hops, as in *1..3")
        least, most = int(first or 1), int(last)
        if not 1 <= least <= most <= MAX_HOPS:
            raise PlanError(
                f"A path has from 1 to {MAX_HOPS:,} hops, with the least first, as in *1..3.", place
            )
        return least, most

    @staticmethod
    def _require_unused(name: str | None, place: int, taken: list[str | None]) -> None:
        if name and name in taken:
            raise PlanError(f"The name {name} is taken. Give each edge one of its own.", place)

    def _place(self) -> int:
        """Where the next token starts."""
        space = _SPACE.match(self._text, self._at)
        assert space
        self._at = space.end()
        return self._at

    def _take(self, token: str) -> str | None:
        found = re.compile(token).match(self._text, self._place())
        if not found:
            return None
        self._at = found.end()
        return found[0]

    def _need(self, token: str, what: str) -> str:
        if (found := self._take(token)) is None:
            raise self._expected(what)
        return found

    def _expected(self, what: str) -> PlanError:
        found = repr(self._text[self._at]) if self._at < len(self._text) else "the end"
        return PlanError(f"Expected {what}, but found {found}.", self._at)
