"""GraphML. NetworkX's reader refuses valid files: mixed directions, or spaces around a boolean."""

from xml.etree.ElementTree import Element

from gstar.errors import InputError
from gstar.formats import markup, records
from gstar.formats.inputs import Input
from gstar.formats.parsed import Parsed
from gstar.formats.records import Record

_YED = "{http://www.yworks.com/xml/graphml}"


def read(source: Input) -> Parsed:
    root = markup.root_of(source, "GraphML")
    if root.find(".//hyperedge") is not None:
        raise InputError(f"{source.name} has a hyperedge. Write each as edges between two nodes.")

    values = _Keys(root, "node", records.VERTEX_KEYS).values
    vertices = [{"vertex": node.get("id"), **values(node)} for node in root.iter("node")]
    names = _igraph_names(root, vertices)
    for vertex in vertices:
        vertex["vertex"] = names.get(vertex["vertex"], vertex["vertex"])

    values = _Keys(root, "edge", records.EDGE_KEYS).values
    edges = []
    are_undirected = []
    for graph in root.iter("graph"):
        default = graph.get("edgedefault", "").strip() == "directed"
        for edge in graph.findall("edge"):
            src, dst = edge.get("source"), edge.get("target")
            edges.append({"src": names.get(src, src), "dst": names.get(dst, dst), **values(edge)})
            own = markup.value_of(edge.get("directed"), "boolean")
            are_undirected.append(not (default if own is None else own))
    directed = root.find("graph[@edgedefault='directed']") is not None or not all(are_undirected)
    if directed:
        edges = records.with_reverses(edges, are_undirected)

    parsed = records.parsed_graph("graphml", edges, vertices, directed)
    if names:
        parsed.notes.append("The ids are igraph's vertex names, not its n0, n1, ...")
    return parsed


class _Keys:
    """The attributes that are declared for nodes, or for edges."""

    def __init__(self, root: Element, kind: str, taken: tuple[str, ...]) -> None:
        self._declared: dict[str | None, tuple[str, str | None]] = {}
        self._defaults: Record = {}
        for key in root.findall("key"):
            name = key.get("attr.name") or key.get("id", "")
            name += "_" * (name in taken)
            self._declared[key.get("id")] = name, key.get("attr.type")
            if key.get("for", "all") in (kind, "all") and (default := key.findtext("default")):
                self._defaults[name] = markup.value_of(default, key.get("attr.type"))

    def values(self, element: Element) -> Record:
        values = self._defaults.copy()
        for given in element.findall("data"):
            if len(given):
                values = _drawn_in_yed(given) | values
            else:
                name, kind = self._declared.get(given.get("key")) or (given.get("key", ""), None)
                values[name] = markup.value_of(given.text, kind)
        return values


def _drawn_in_yed(drawing: Element) -> Record:
    label = drawing.findtext(f".//{_YED}NodeLabel") or drawing.findtext(f".//{_YED}EdgeLabel")
    values: Record = {"label": (label or "").strip() or None}
    for box in drawing.findall(f".//{_YED}Geometry")[:1]:
        values |= {axis: markup.value_of(box.get(axis), "double") for axis in "xy"}
    for shape in drawing.findall(f".//{_YED}Shape")[:1]:
        values["shape_type"] = shape.get("type")
    return values


def _igraph_names(root: Element, vertices: list[Record]) -> dict[str | None, str]:
    """igraph numbers the nodes of each file afresh, and keeps the real ids in `name`."""
    is_igraphs = root.find("key[@id='v_name']") is not None or (
        root.find("key[@id='name']") is not None and root.find("graph[@id='G']") is not None
    )
    names = {vertex["vertex"]: vertex.get("name") for vertex in vertices}
    is_numbered = list(names) == [f"n{at}" for at in range(len(names))]
    if not (is_igraphs and is_numbered and len(set(names.values()) - {None}) == len(names)):
        return {}
    return {
        key: str(int(name) if isinstance(name, float) and name.is_integer() else name)
        for key, name in names.items()
    }
