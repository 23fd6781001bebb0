"""GEXF, Gephi's format, in and out. NetworkX's support fails on weights that change over time."""

from collections.abc import Iterator
from contextlib import suppress
from typing import IO, Any
from xml.etree import ElementTree
from xml.etree.ElementTree import Element, SubElement

import polars as pl

from gstar.errors import InputError
from gstar.formats.inputs import Input
from gstar.formats.parsed import Parsed, whole

_TYPES = {pl.Int64: "long", pl.Float64: "double", pl.Boolean: "boolean"}
Spell = tuple[str | None, str | None]


def read(source: Input) -> Parsed:
    """Weights follow their spells. Other attributes take their last value."""
    try:
        graph = ElementTree.fromstring(source.read()).find("{*}graph")
    except (SyntaxError, ValueError, LookupError) as error:
        raise InputError(f"{source.name} is not valid XML: {error}.") from None
    if graph is None:
        raise InputError(f"{source.name} has no <graph> element, so it is not GEXF.")
    default = graph.get("defaultedgetype", "undirected")
    notes = set[str]()
    kinds = {edge.get("type", default) for edge in graph.iterfind(".//{*}edge")} or {default}
    edges = []
    for edge, row in _rows(graph, "edge", notes):
        edges.append({"src": edge.get("source"), "dst": edge.get("target"), **row})
        if len(kinds) > 1 and edge.get("type", default) != "directed":
            edges.append({"src": edge.get("target"), "dst": edge.get("source"), **row})
    parsed = whole("gexf", _table(edges, "src", "dst"), "edge")
    vertices = [{"vertex": node.get("id"), **row} for node, row in _rows(graph, "node", notes)]
    parsed.vertices = _table(vertices, "vertex")
    parsed.notes = sorted(notes)
    parsed.directed = "directed" in kinds
    parsed.closed_end = True
    return parsed


def _table(rows: list[dict[str, Any]], *keys: str) -> pl.DataFrame:
    names = dict.fromkeys(
        [*keys, *(name for row in rows for name, value in row.items() if value is not None)]
    )
    return pl.DataFrame(
        {name: pl.Series([row.get(name) for row in rows], dtype=pl.String) for name in names}
    )


def _rows(graph: Element, kind: str, notes: set[str]) -> Iterator[tuple[Element, dict[str, Any]]]:
    declared = graph.findall(f"{{*}}attributes[@class='{kind}']/{{*}}attribute")
    titles = {one.get("id"): one.get("title") or one.get("id", "") for one in declared}
    defaults = {titles[one.get("id")]: one.findtext("{*}default") for one in declared}
    for element in graph.iterfind(f".//{{*}}{kind}"):
        values: dict[str, Any] = {**defaults, "label": element.get("label")}
        values["label"] = None if values["label"] == element.get("id") else values["label"]
        weights: list[tuple[str | None, Spell]] = []
        seen: dict[str, str | None] = {}
        for given in element.iterfind("{*}attvalues/{*}attvalue"):
            name = titles.get(key := given.get("for") or given.get("id"), key or "")
            value = given.get("value")
            if kind == "edge" and name.lower() == "weight":
                weights.append((value, _spell(given)))
            elif seen.setdefault(name, value) != value:
                notes.add(
                    f"{name} changes over time in the file; its last value is used throughout."
                )
            values[name] = value
        values = {
            f"{n}_" if n in ("src", "dst", "vertex", "start", "end") else n: v
            for n, v in values.items()
        }
        spells = [
            *element.iterfind("{*}spells/{*}spell"),
            *element.iterfind("{*}slices/{*}slice"),
        ] or [element]
        for weight, period in weights or [(element.get("weight", "1"), (None, None))]:
            for start, end in filter(None, (_overlap(_spell(spell), period) for spell in spells)):
                own = {n: v for n, v in values.items() if n.lower() != "weight"} | {
                    "weight": weight
                }
                yield element, {**(own if kind == "edge" else values), "start": start, "end": end}


def _spell(element: Element) -> Spell:
    start, end = (
        element.get(side) or element.get(f"{side}open") or element.get("timestamp")
        for side in ("start", "end")
    )
    return start, end


def _moment(text: str) -> tuple[float, str]:
    with suppress(ValueError):
        return float(text), ""
    return 0, text


def _overlap(one: Spell, other: Spell) -> Spell | None:
    if not any(other):
        return one
    start = max(filter(None, (one[0], other[0])), key=_moment, default=None)
    end = min(filter(None, (one[1], other[1])), key=_moment, default=None)
    return None if start and end and _moment(start) > _moment(end) else (start, end)


def write(out: IO[bytes], edges: pl.DataFrame, vertices: pl.DataFrame, directed: bool) -> None:
    """From the results of `changes()`. Time is the snapshot's number."""
    root = Element("gexf", xmlns="http://www.gexf.net/1.2draft", version="1.2")
    graph = SubElement(
        root,
        "graph",
        mode="dynamic",
        timeformat="double",
        defaultedgetype="directed" if directed else "undirected",
    )
    sides = (("node", vertices, ["vertex"]), ("edge", edges, ["src", "dst"]))
    for kind, table, keys in sides:
        declared = SubElement(graph, "attributes", {"class": kind, "mode": "dynamic"})
        for name, dtype in table.drop(*keys, "first", "last").schema.items():
            SubElement(
                declared, "attribute", id=name, title=name, type=_TYPES.get(type(dtype), "string")
            )
    for kind, table, keys in sides:
        parent = SubElement(graph, f"{kind}s")
        for index, (key, versions) in enumerate(table.rows_by_key(keys, named=True).items()):
            names = (
                {"id": key, "label": key}
                if kind == "node"
                else {"id": index, "source": key[0], "target": key[1]}
            )
            element = SubElement(parent, kind, {name: str(value) for name, value in names.items()})
            values = SubElement(element, "attvalues")
            spells = SubElement(element, "spells")
            for version in versions:
                spell = {"start": str(version.pop("first")), "end": str(version.pop("last"))}
                SubElement(spells, "spell", spell)
                for name, value in version.items():
                    if value is not None:
                        SubElement(
                            values,
                            "attvalue",
                            {
                                "for": name,
                                "value": str(value).lower()
                                if isinstance(value, bool)
                                else str(value),
                                **spell,
                            },
                        )
    ElementTree.ElementTree(root).write(out, "utf-8", xml_declaration=True)
