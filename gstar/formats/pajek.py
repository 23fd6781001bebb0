"""Pajek's .net. NetworkX's reader takes the arcs that follow edges for edges, merges vertices that
share a label, and reads no lists.
"""

import re
from collections.abc import Iterator

from gstar.errors import InputError, LimitError
from gstar.formats import records, spells
from gstar.formats.parsed import Parsed
from gstar.formats.records import Record
from gstar.formats.spells import ALWAYS, Spell

MAX_VERTICES = 20_000_000
_WORD = re.compile(r'"[^"]*"|\[[^\]]*\]|\S+')
_NUMBER = re.compile(r"[-+]?(\d+\.?\d*|\.\d+)([eE][-+]?\d+)?")
_TIMES = re.compile(r"\[[\d\s,*-]+\]")
_LINKS = ("*arcs", "*edges", "*arcslist", "*edgeslist", "*matrix")
_BESIDE_THE_NETWORK = ("*partition", "*vector", "*permutation", "*cluster", "*hierarchy")


def read(name: str, text: str, skipped: int) -> Parsed:
    network = _Network()
    for line, content in enumerate(text.split("\n"), skipped + 1):
        words = _WORD.findall(content)
        if not words or words[0].startswith("%"):
            continue
        try:
            network.add(words)
        except ValueError as error:
            raise InputError(f"{name}, line {line}: {content[:80]!r} {error}.") from None
    return network.parsed()


class _Network:
    def __init__(self) -> None:
        self._section = ""
        self._relation: str | None = None
        self._count: int | None = None
        self._first_mode = 0
        """How many vertices the first mode has, if there are two."""
        self._matrix_row = 0
        self._vertices: dict[int, tuple[Record, list[Spell]]] = {}
        self._links: list[tuple[int, int, bool, Record, list[Spell]]] = []
        self._notes: list[str] = []

    def add(self, words: list[str]) -> None:
        """One line. A ValueError says what is wrong with it."""
        if words[0].startswith("*"):
            self._open(words[0].lower(), words[1:])
        elif self._section == "*vertices":
            self._add_vertex(words)
        elif self._section in _LINKS:
            directed = not self._section.startswith("*edges")
            for src, dst, weight in self._pairs(words):
                values = {"weight": weight or "1", "relation": self._relation}
                if self._section in ("*arcs", "*edges"):
                    values = _parameters(words[3 if weight else 2 :]) | values
                self._links.append((src, dst, directed, values, _spells(words[2:])))
        elif self._section not in _BESIDE_THE_NETWORK:
            raise ValueError("comes before *Vertices")

    def _open(self, section: str, words: list[str]) -> None:
        if section in _BESIDE_THE_NETWORK:
            self._notes.append(f"Ignored {' '.join([section, *words])}.")
        elif section == "*vertices" and self._section in _BESIDE_THE_NETWORK:
            return
        elif section in ("*network", "*vertices") and self._count is not None:
            raise ValueError("starts a second network. Save each in a file of its own")
        elif section == "*vertices":
            if not words or not all(word.isdecimal() for word in words[:2]):
                raise ValueError("does not say how many vertices there are")
            self._count = int(words[0])
            self._first_mode = int(words[1]) if words[1:] else 0
            if self._count > MAX_VERTICES:
                raise LimitError(f"A Pajek file has at most {MAX_VERTICES:,} vertices.")
        elif section in _LINKS:
            self._relation = words[-1].strip('":') if words and words[0][0] == ":" else None
            self._matrix_row = 0
        elif section != "*network":
            raise ValueError("is not a section that gstar reads. Save the network with *Arcs")
        self._section = section

    def _number(self, word: str) -> int:
        if not (word.isdecimal() and 1 <= int(word) <= (self._count or 0)):
            raise ValueError(f"has {word}, but *Vertices numbers them 1 to {self._count or 0}")
        return int(word)

    def _add_vertex(self, words: list[str]) -> None:
        values: Record = {"label": words[1].strip('"') or None} if words[1:] else {}
        for axis, word in zip("xyz", words[2:], strict=False):
            if not _NUMBER.fullmatch(word):
                break
            values[axis] = float(word)
        values = _parameters(words[1 + len(values) :]) | values
        self._vertices[self._number(words[0])] = values, _spells(words[2:])

    def _pairs(self, words: list[str]) -> Iterator[tuple[int, int, str | None]]:
        if self._section == "*matrix":
            self._matrix_row += 1
            src = self._number(str(self._matrix_row))
            width = (self._count or 0) - self._first_mode
            if len(words) != width or not all(map(_NUMBER.fullmatch, words)):
                raise ValueError(f"is not a row of {width} numbers")
            cells = enumerate(words, self._first_mode + 1)
            yield from ((src, dst, weight) for dst, weight in cells if float(weight))
        elif self._section.endswith("list"):
            yield from ((self._number(words[0]), self._number(dst), None) for dst in words[1:])
        elif len(words) < 2:
            raise ValueError("does not have two vertices")
        else:
            weight = words[2] if words[2:] and words[2][0] in "+-.0123456789" else None
            yield self._number(words[0]), self._number(words[1]), weight

    def parsed(self) -> Parsed:
        """Labels are the ids if they tell all vertices apart."""
        numbers = range(1, (self._count or 0) + 1)
        listed = [self._vertices.get(number, ({}, [ALWAYS])) for number in numbers]
        ids = [values.get("label") or str(at) for at, (values, _) in enumerate(listed, 1)]
        by_label = len(set(ids)) == len(ids)
        if not by_label:
            ids = list(map(str, numbers))
            self._notes.append("Some vertices share a label, so the ids are their numbers.")
        vertices = [
            ({"vertex": vertex, **values, **({"label": None} if by_label else {})}, spell)
            for vertex, (values, own) in zip(ids, listed, strict=True)
            for spell in own
        ]

        directed = any(link[2] for link in self._links)
        edges = []
        for src, dst, is_arc, values, own in self._links:
            ways = [(src, dst)] + [(dst, src)] * (directed and not is_arc and src != dst)
            edges += [
                ({"src": ids[a - 1], "dst": ids[b - 1], **values}, spell)
                for a, b in ways
                for spell in own
            ]
        parsed = spells.parsed_graph("pajek", edges, vertices, directed)
        parsed.notes = self._notes
        return parsed


def _parameters(words: list[str]) -> Record:
    """From the names and values that end a line. A vertex's shape stands alone before them."""
    words = [word.strip('"') for word in words if not _TIMES.fullmatch(word)]
    words = ["shape", *words] if len(words) % 2 else words
    names = ("label" if name == "l" else name for name in words[::2])
    values = dict(zip(names, map(records.Untyped, words[1::2]), strict=True))
    return records.attributes(values, (*records.EDGE_KEYS, *records.VERTEX_KEYS))


def _spells(words: list[str]) -> list[Spell]:
    """From a word like [1-3,5,8-*]."""
    for word in words:
        if _TIMES.fullmatch(word):
            ranges = (part.split("-") for part in word[1:-1].split(","))
            return [Spell.of(bounds[0], bounds[-1]) for bounds in ranges]
    return [ALWAYS]
