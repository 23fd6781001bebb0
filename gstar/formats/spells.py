"""When an edge or a vertex exists, as GEXF, Gephi's tables and Pajek say it.

Times stay text, which the loader reads. They become numbers here only to be compared.
"""

import math
import re
from collections.abc import Iterator, Sequence
from datetime import UTC, datetime
from functools import lru_cache
from itertools import chain
from typing import Any, NamedTuple

from gstar.errors import InputError
from gstar.formats import records
from gstar.formats.parsed import OPEN_END, Parsed
from gstar.formats.records import Record

_BRACKETS = re.compile(r"[\[(]([^\[\]()]*)([\])])")
_UNBOUNDED = {"", "inf", "infinity", "*"}
_SECONDS_A_DAY = 86_400


class Spell(NamedTuple):
    """None is no bound."""

    start: str | None = None
    end: str | None = None
    is_open: bool = False
    """Whether the end itself is left out."""

    @classmethod
    def of(cls, start: str | None, end: str | None, is_open: bool = False) -> "Spell":
        end = _bound(end)
        return cls(_bound(start), end, is_open and end is not None)

    @property
    def low(self) -> float:
        return -math.inf if self.start is None else moment(self.start)

    @property
    def high(self) -> float:
        return math.inf if self.end is None else moment(self.end)

    def cells(self) -> dict[str, Any]:
        return {"start": self.start, "end": self.end, OPEN_END: self.is_open or None}


ALWAYS = Spell()
Weighted = tuple[Spell, Any]
Change = tuple[str, str, Any]
"""From when an attribute has a value: the time, its name and the value."""


def _bound(text: str | None) -> str | None:
    text = (text or "").strip(" \"'")
    return None if text.lower().lstrip("+-") in _UNBOUNDED else text


@lru_cache(1 << 16)
def moment(text: str) -> float:
    """A number as it is, and a date in days."""
    try:
        return float(text)
    except ValueError:
        pass
    try:
        time = datetime.fromisoformat(text)
    except ValueError:
        raise InputError(f"{text!r} is not a time. Write a number or an ISO 8601 date.") from None
    return time.replace(tzinfo=time.tzinfo or UTC).timestamp() / _SECONDS_A_DAY


def bracketed(text: str) -> list[tuple[list[str], bool]]:
    """The items in each bracket of `<[1, 2]; [4, 5)>`, and whether it ends open."""
    if "[" in text and _BRACKETS.sub("", text).strip("<>;, \n\t"):
        raise InputError(f"{text[:80]!r} is not a time set. Write it like <[2001, 2003]>.")
    return [(items.split(","), close == ")") for items, close in _BRACKETS.findall(text)]


def intervals(text: str) -> list[Spell]:
    return [Spell.of(items[0], items[-1], is_open) for items, is_open in bracketed(text)]


def timestamps(text: str) -> list[Spell]:
    return [Spell.of(item, item) for items, _ in bracketed(text) for item in items]


def shared(ones: Sequence[Spell], others: Sequence[Spell]) -> list[Spell]:
    """The times that lie in both."""
    if ALWAYS in ones or ALWAYS in others:
        return list(others if ALWAYS in ones else ones)
    found = []
    for one in ones:
        for other in others:
            later = one if one.low >= other.low else other
            sooner = min(one, other, key=lambda spell: (spell.high, not spell.is_open))
            if later.low < sooner.high or (later.low == sooner.high and not sooner.is_open):
                found.append(sooner._replace(start=later.start))
    return found


def weighted(
    spells: Sequence[Spell], weights: Sequence[Weighted], usual: Any
) -> Iterator[Weighted]:
    """An edge's spells, cut where its weight changes. Without spells, it lasts as its weights do.

    A spell that the weights do not fill comes first as a whole, with the usual weight. The others
    lie over it, since of the rows that count the last gives the weight.
    """
    for spell in spells:
        parts = [(part, weight) for period, weight in weights for part in shared([spell], [period])]
        if not parts or (spell != ALWAYS and not _fill(spell, [part for part, _ in parts])):
            yield spell, usual
        yield from parts


def changing(
    spell: Spell, values: Record, changes: Sequence[Change]
) -> Iterator[tuple[Record, Spell]]:
    """A spell, cut where attributes change. Each value holds until the next of its name."""
    for time, name, value in changes:
        at = moment(time)
        if at > spell.high or (at == spell.high and spell.is_open):
            break
        if at > spell.low and value != values.get(name):
            yield values, Spell(spell.start, time, is_open=True)
            spell = spell._replace(start=time)
        values = values | {name: value}
    yield values, spell


def _fill(spell: Spell, parts: list[Spell]) -> bool:
    parts = sorted(parts, key=lambda part: part.low)
    reach = spell.low
    for part in parts:
        if part.low > reach:
            return False
        is_step = not part.is_open and part.high.is_integer()  # 2001 is followed by 2002
        reach = max(reach, part.high + is_step)
    return max(part.high for part in parts) >= spell.high


def parsed_graph(
    format: str,
    edges: Sequence[tuple[Record, Spell]],
    vertices: Sequence[tuple[Record, Spell]],
    directed: bool,
    first: str | None = None,
) -> Parsed:
    """With a row for each spell. An edge without a start is there from `first`, or else from the
    earliest time in the file.
    """
    distinct = {spell for _, spell in chain(edges, vertices)}
    times = {time for spell in distinct for time in spell[:2] if time}
    if times and any(spell.start is None for _, spell in edges):
        first = min(times | {first} if first else times, key=moment)
        before = Spell(None, first, is_open=True)  # what a change at the very start leaves
        changed = {(edge["src"], edge["dst"]) for edge, spell in edges if spell.start == first}
        edges = [
            (edge, spell._replace(start=spell.start or first))
            for edge, spell in edges
            if spell != before or (edge["src"], edge["dst"]) not in changed
        ]

    def rows(found: Sequence[tuple[Record, Spell]]) -> list[Record]:
        return [values | spell.cells() if times else values for values, spell in found]

    parsed = records.parsed_graph(format, rows(edges), rows(vertices), directed)
    parsed.closed_end = True
    parsed.edge_text -= {"start", "end"}
    parsed.roles["action"] = None
    if times and edges:
        end = "end" if "end" in parsed.names else None
        parsed.roles |= {"time": "start", "end": end}
    return parsed
