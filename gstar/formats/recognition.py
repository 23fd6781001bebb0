"""Which format a file has, by its first bytes and its name. Those without a reader are refused."""

import re

from gstar.errors import InputError
from gstar.formats.inputs import Input
from gstar.operations.loading import LoadOptions

_HEAD_BYTES = 8192
_BY_SUFFIX = {
    **dict.fromkeys((".parquet", ".pq"), "parquet"),
    **dict.fromkeys((".xlsx", ".xlsm", ".xlsb", ".xls", ".ods"), "excel"),
    **dict.fromkeys((".jsonl", ".ndjson"), "jsonl"),
    ".json": "json",
    ".gr": "dimacs",
    ".mtx": "mtx",
    ".graphml": "graphml",
    ".gexf": "gexf",
    ".gml": "gml",
    ".adjlist": "adjlist",
    ".e": "graphalytics",
}
_COMMENTS = r"(?:\s*+(?:(?:#|%|//)[^\n]*+|/\*[\s\S]*?\*/))*+\s*+"
_XML = r"(?:\s*+(?:<\?[^>]*+>|<!--[\s\S]*?-->|<!DOCTYPE[^>]*+>))*+\s*+<(?:\w+:)?"
_BY_START = {
    "graphml": _XML + r"graphml\b",
    "gexf": _XML + r"gexf\b",
    "mtx": r"%+MatrixMarket",
    "pajek": _COMMENTS + r"\*(?:vertices[ \t]+\d|network\b)",
    "gml": _COMMENTS + r"(?:(?:creator|version)\b[^\n]*+\s*+)*+graph\s*+\[",
    "dimacs": r"(?:c\b[^\n]*+\s*+)*+p[ \t]+(?:sp|edge|col|max|min)[ \t]+\d+[ \t]+\d+",
    "json": r'\s*+(?:\[\s*+)?\{\s*+"',
    "edgelist": _COMMENTS + r"[^\"{\n]+[ \t,;|]\{(?:'[^\n]*)?\}[ \t]*(?:\n|$)",
}
_UNREAD_BY_START = {
    "Graphviz DOT": _COMMENTS + r'(?:strict\s+)?(?:di)?graph\b\s*+(?:"[^"]*+"|\w++)?\s*+\{',
    "UCINET DL": r"\s*+dl(?:[\s,]++(?:n[rcm]?|format)[ \t]*+=|[ \t]*\n|[ \t]+n[ \t]+\d+\s+\D)",
    "GUESS GDF": r"\s*+(?:node|edge)def>",
    "Tulip TLP": r"\s*+\(tlp\b",
    "Netdraw VNA": r"\s*+\*(?:node|tie) (?:data|properties)",
    "LEDA": _COMMENTS + r"LEDA\.GRAPH",
    "GraphStream DGS": r"DGS00\d\s",
    "graph6": r">>(?:di)?(?:graph|sparse)6<<",
    "Matlab": r"MATLAB \d\.\d MAT-file",
    "RDF": _COMMENTS + r"(?:@prefix\s|@base\s|<\w+:[^>\s]*+>\s+<\w+:[^>\s]*+>\s[^\n]*\.[ \t]*\n)",
    "SQL or Cypher": r"(?:--[^\n]*+\s*+)*+(?:(?:create|merge) *\(|create table\s|insert into\s)",
    "HTML": r"\s*+<(?:!doctype html|html\b)",
    "XGMML": _XML + r"graph\s",
    "XML": r"\s*+<\?xml\b",
    "PDF": r"%PDF-",
    "RTF": r"\{\\rtf",
    "a Git LFS pointer": r"version https://git-lfs",
}
_UNREAD_BY_SUFFIX = {
    **dict.fromkeys((".pkl", ".pickle", ".gpickle"), "a Python pickle"),
    **dict.fromkeys((".dot", ".gv"), "Graphviz DOT"),
    **dict.fromkeys((".g6", ".s6", ".d6"), "graph6"),
    **dict.fromkeys((".yaml", ".yml"), "YAML"),
    **dict.fromkeys((".rds", ".rda", ".rdata"), "R data"),
    **dict.fromkeys((".ttl", ".rdf", ".owl"), "RDF"),
    ".gephi": "a Gephi project",
    ".cys": "a Cytoscape session",
    ".npz": "NumPy arrays",
    ".tgf": "TGF",
    ".lgl": "LGL",
    ".metis": "METIS",
    ".svg": "an image",
}
_BINARY = {
    "a Python pickle": rb"\x80[\x02-\x05]",
    "a SQLite database": rb"SQLite format 3\0",
    "a DuckDB database": rb".{8}DUCK.\0",
    "an image": rb"\x89PNG|\xff\xd8\xff|GIF8[79]a|II\*\0|MM\0\*|RIFF....WEBP",
    "a NumPy array": rb"\x93NUMPY",
    "HDF5": rb"\x89HDF",
    "Arrow or Feather": rb"ARROW1\0|FEA1\0",
    "Avro": rb"Obj\x01",
    "a 7z or RAR archive": rb"7z\xbc\xaf|Rar!\x1a",
}
_MISNAMED = {
    ".gz": rb"\x1f\x8b",
    ".bz2": rb"BZh\d1AY&SY",
    ".xz": rb"\xfd7zXZ",
    ".zst": rb"\x28\xb5\x2f\xfd",
    ".zip or .xlsx": rb"PK\x03\x04",
    ".xls": rb"\xd0\xcf\x11\xe0",
    ".tar": rb".{257}ustar[\0 ]",
}
_CONTROL = re.compile(r"[\x00\x02-\x08\x0e-\x19]")
"""Text has none of these. The other control characters may be separators."""
_WIDE_TEXT = re.compile(rb"\xff\xfe|\xfe\xff|(?:[^\0]\0){4}|(?:\0[^\0]){4}")


def format_of(source: Input, options: LoadOptions) -> str | None:
    """None for text that shows no format, which is then delimited, Hama's or a matrix."""
    suffix = source.plain_name.suffix.lower()
    named = options.format or _BY_SUFFIX.get(suffix)
    head = source.head(_HEAD_BYTES)
    if head.startswith(b"PAR1\x15") or named in ("parquet", "excel"):
        return named if named in ("parquet", "excel") else "parquet"
    if not named and suffix in _UNREAD_BY_SUFFIX:
        raise _unread(source, _UNREAD_BY_SUFFIX[suffix])
    _refuse_binary(source, head)
    text = _decoded(head, options)
    start = text.split("\n", options.skip_rows or 0)[-1]
    if not options.format:
        found = next((f for f, mark in _BY_START.items() if re.match(mark, start, re.I)), None)
        is_laid_out = options.columns or options.separator
        if found in ("graphml", "gexf") or (found and not named and not is_laid_out):
            return found
        for kind, mark in _UNREAD_BY_START.items():
            if not named and re.match(mark, start, re.I):
                raise _unread(source, kind, " If it is an edge list, set `format` to csv.")
    if not named and suffix == ".graph" and _is_metis(start, len(head) < _HEAD_BYTES):
        raise _unread(source, "METIS", " If it is an edge list, set `format` to csv.")
    if named == "adjlist" and re.search(r"(?m) \{('.*)?\}$", start):
        raise _unread(source, "NetworkX's multiline adjacency list")
    if _CONTROL.search(text) and not _WIDE_TEXT.match(head):
        raise _unread(source, "binary data")
    return named


def _is_metis(text: str, is_whole: bool) -> bool:
    """Its first line counts the vertices and edges, and then each vertex has a line."""
    first, *rest = [line for line in text.splitlines() if not line.startswith("%")] or [""]
    counts = re.fullmatch(r"\s*(\d{1,18})\s+\d+(?:\s+\d+){0,2}\s*", first)
    return counts is not None and (int(counts[1]) == len(rest) or not is_whole)


def _refuse_binary(source: Input, head: bytes) -> None:
    for kind, mark in _BINARY.items():
        if re.match(mark, head, re.DOTALL):
            raise _unread(source, kind)
    for ending, mark in _MISNAMED.items():
        if re.match(mark, head, re.DOTALL):
            raise InputError(
                f"{source.name} is packed as {ending}. End its name so, or unpack it first."
            )


def _decoded(head: bytes, options: LoadOptions) -> str:
    try:
        text = head.decode(options.encoding or "utf-8", "replace")
    except (LookupError, UnicodeError):
        return ""  # reading the file reports this
    return re.sub(r"\r\n?", "\n", text.removeprefix("\ufeff"))


def _unread(source: Input, kind: str, other_remedy: str = "") -> InputError:
    return InputError(
        f"{source.name} is {kind}, which gstar does not read. Save the graph as CSV, GraphML or "
        f"GEXF.{other_remedy}"
    )
