"""The files that NetworkX and its kin write: GML, edge and adjacency lists, and node-link JSON."""

import re
from collections.abc import Iterable
from typing import Any

from gstar.errors import InputError
from gstar.formats import records
from gstar.formats.parsed import Parsed, not_valid
from gstar.formats.records import EDGE_KEYS, VERTEX_KEYS, Record, attributes

_EDGE_LINE = re.compile(r"[^\s,]+([\s,;|])[^\s,]+\1\{.*\}")
_NUMPY_NUMBER = re.compile(r"\bnp\.(?:float|u?int)\d+\(([^()]*)\)")
_GML_NUMBER = re.compile(r'"[^"]*"|(?<=\s)(?:([-+]?\d+)([eE][-+]?\d+)|(NaN|[-+]?Inf))(?=[\s\]])')
_ID_KEYS = ("id", "key", "name", "label")
_END_KEYS = (("source", "target"), ("from", "to"), ("src", "dst"))


def _edges(found: Iterable[tuple[Any, Any, Record]]) -> list[Record]:
    return [{"src": src, "dst": dst, **attributes(values, EDGE_KEYS)} for src, dst, values in found]


def gml(name: str, text: str) -> Parsed:
    """Labels are the ids if they tell all nodes apart."""
    import networkx

    # Other programs repeat an edge without saying so, which NetworkX would refuse.
    if not re.search(r"\bmultigraph\s+1", text):
        text = re.sub(r"\bmultigraph\s+0", "", text, count=1)
        text = re.sub(r"(?m)^([^\"#]*?\bgraph\s*\[)", r"\1 multigraph 1 ", text, count=1)
    text = _GML_NUMBER.sub(_as_networkx_spells_it, text)
    try:
        graph = networkx.parse_gml(text, label=None)
    except (networkx.NetworkXError, ValueError, TypeError, LookupError, AttributeError) as error:
        raise not_valid(name, "gml", error) from None
    except RecursionError:
        raise InputError(f"{name} nests its lists too deeply to be GML.") from None
    ids = {node: node for node in graph}
    for key in ("label", "name"):
        labels = {node: str(label) for node, label in graph.nodes(data=key) if label is not None}
        if len(set(labels.values()) - {""}) == len(graph):
            ids = labels
            for values in graph.nodes.values():
                del values[key]
            break
    vertices = [{"vertex": ids[n], **attributes(v, VERTEX_KEYS)} for n, v in graph.nodes.items()]
    edges = _edges((ids[src], ids[dst], values) for src, dst, values in graph.edges(data=True))
    return records.parsed_graph("gml", edges, vertices, graph.is_directed())


def _as_networkx_spells_it(number: re.Match[str]) -> str:
    """It would read igraph's 1e-05 as 1 and an attribute e."""
    if number[1]:
        return f"{number[1]}.0{number[2]}"
    return number[3].upper() if number[3] else number[0]


def edge_list(name: str, text: str, skipped: int) -> Parsed:
    """Lines like `a b {'weight': 3}`."""
    import networkx

    place = 0

    def lines() -> Iterable[str]:
        """NetworkX reads a line at a time, so `place` is where it fails."""
        nonlocal place
        for at, line in enumerate(_NUMPY_NUMBER.sub(r"\1", text).split("\n"), skipped + 1):
            place = at
            if (line := line.strip()) and not line.startswith("#"):
                if not (found := _EDGE_LINE.fullmatch(line)):
                    raise TypeError
                yield line.replace(found[1], " ", 2)

    try:
        graph = networkx.parse_edgelist(lines(), None, " ", networkx.MultiDiGraph)
    except TypeError:
        raise InputError(
            f"{name}, line {place}: this is not like a b {{'weight': 3}}, with ids that have no "
            "spaces. Correct it, or write the graph as GraphML."
        ) from None
    return records.parsed_graph("edgelist", _edges(graph.edges(data=True)), None, None)


def adjacency_list(text: str) -> Parsed:
    """Each line has a vertex, then its neighbours."""
    import networkx

    lines = (line for line in text.split("\n") if line.strip() and line.lstrip()[0] != "#")
    graph = networkx.parse_adjlist(lines, "\0", create_using=networkx.MultiDiGraph)
    vertices = [{"vertex": vertex} for vertex in graph]
    return records.parsed_graph("adjlist", _edges(graph.edges(data=True)), vertices, None)


def node_link(name: str, document: Record) -> Parsed | None:
    """As NetworkX, D3, Cytoscape, vis and Graphology write it. None for any other object."""
    lists = next((document[k] for k in ("elements", "graph") if _has_links(document.get(k))), None)
    lists = document if _has_links(document) else lists
    if lists is None:
        return None
    nodes = [_flat(node) for node in lists.get("nodes") or []]
    links = [_flat(link) for link in lists.get("links") or lists.get("edges") or []]
    ends = next((keys for keys in _END_KEYS if links and keys[0] in links[0]), _END_KEYS[0])
    for place, link in enumerate(links, 1):
        if not all(isinstance(link.get(end), str | int | float | list) for end in ends):
            raise InputError(f"{name}, link {place}: it needs a {ends[0]} and a {ends[1]}.")
    pairs = [(link.pop(ends[0]), link.pop(ends[1])) for link in links]

    ids = _take_ids(nodes)
    used = [end for pair in pairs for end in pair]
    if nodes and not set(map(str, used)) <= set(map(str, ids)):
        # D3 before version 4, and NetworkX before 2, give a node's place in the list.
        if all(type(end) is int and 0 <= end < len(ids) for end in used):
            pairs = [(ids[src], ids[dst]) for src, dst in pairs]
        elif not set(map(str, used)) & set(map(str, ids)):
            raise InputError(f"{name} links {used[0]!r}, but no node has that `id`. Give each one.")
    vertices = [
        {"vertex": vertex, **attributes(node, VERTEX_KEYS)}
        for vertex, node in zip(ids, nodes, strict=True)
    ]
    edges = _edges((*pair, link) for pair, link in zip(pairs, links, strict=True))
    directed = lists.get("directed", document.get("directed"))
    if isinstance(options := document.get("options"), dict) and options.get("type") == "undirected":
        directed = False
    return records.parsed_graph(
        "node-link", edges, vertices, None if directed is None else bool(directed)
    )


def _has_links(found: Any) -> bool:
    return (
        isinstance(found, dict)
        and isinstance(found.get("links", found.get("edges")), list)
        and isinstance(found.get("nodes", []), list)
    )


def _flat(item: Any) -> Record:
    if isinstance(item, list) and len(item) in (2, 3):
        return dict(zip(("source", "target", "weight"), item, strict=False))
    if not isinstance(item, dict):
        return {"id": item}
    for key in ("data", "attributes"):
        if isinstance(item.get(key), dict):
            return item.pop(key) | item  # type: ignore[no-any-return]
    return item


def _take_ids(nodes: list[Record]) -> list[Any]:
    """From the first usual key that tells the nodes apart. Failing that, their places."""
    for key in _ID_KEYS:
        values = {str(node[key]) for node in nodes if node.get(key) is not None}
        if len(values) == len(nodes) or (key == "id" and all(key in node for node in nodes)):
            return [node.pop(key) for node in nodes]
    return list(range(len(nodes)))
