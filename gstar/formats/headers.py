"""The usual names of columns, and telling a header from a title and from data."""

import re
from collections import Counter
from collections.abc import Sequence

from gstar.operations.loading import LoadOptions

_ENDS = (
    "src dst, source target, source destination, src dest, src tgt, src trg, origin dest, "
    "origin destination, sender receiver, sender recipient, caller callee, fromnode tonode, "
    "node1 node2, vertex1 vertex2, user1 user2, id1 id2, nodea nodeb, head tail, parent child, "
    "follower followee, citing cited, ego alter, startnode endnode, u v, i j, from to, start end"
)
PAIRS = [tuple(pair.split()) for pair in _ENDS.split(", ")]
OTHERS = {
    "weight": ("weight", "weights", "w"),
    "time": (
        *("time", "timestamp", "datetime", "date", "ts", "t", "unixtime", "epoch", "when"),
        *(
            "start",
            "starttime",
            "startdate",
            "begin",
            "validfrom",
            "from",
            "createdat",
            "sentat",
            "eventtime",
        ),
    ),
    "end": ("end", "endtime", "enddate", "stop", "until", "validto", "to"),
    "action": ("action", "op", "operation"),
}
VERTEX_IDS = ("vertex", "id", "node")
_LONGEST_NAME = 1000
"""No more of a cell is compared with the names of columns. It may be a whole line of data."""
NUMBER = re.compile(r"[-+]?(\d[\d.,]*|[.,]\d+)([eE][-+]?\d+)?")
_DATE = re.compile(r"\d{1,4}[-/.]\d{1,2}[-/.]\d{1,4}.*")


def plain(name: str) -> str:
    """A name without case, punctuation, a unit in brackets, or a final "id"."""
    letters = re.sub(r"\(.*\)|[\W_]", "", name[:_LONGEST_NAME].lower())
    return letters.removesuffix("id") or letters


def find_ends(names: Sequence[str]) -> tuple[int, int] | None:
    """The places of the columns that have a usual pair of names for an edge's ends."""
    keys = [plain(name) for name in names]
    for src, dst in PAIRS:
        if src in keys and dst in keys:
            return keys.index(src), keys.index(dst)
    return None


def is_typed(cell: str) -> bool:
    return bool(NUMBER.fullmatch(cell) or _DATE.fullmatch(cell))


def names_columns(row: Sequence[str], options: LoadOptions) -> bool:
    """Whether the row has the names that the options give, or usual ones."""
    keys = {plain(cell) for cell in row}
    given = [name for name in (options.src, options.dst, options.vertex_id) if name]
    if given and all(plain(name) in keys for name in given):
        return True
    ends = find_ends(row)
    return ends is not None and not any(map(is_typed, row[: max(ends) + 1]))


def usual_width(rows: Sequence[Sequence[str]]) -> int:
    widths = Counter(map(len, rows))
    return max(widths, key=lambda width: (widths[width], width), default=0)


def find_header(rows: Sequence[Sequence[str]], options: LoadOptions, least: int = 2) -> int | None:
    """The place of the header among the first rows, none of which is empty."""
    if options.header is False or not rows:
        return None
    width = usual_width(rows)
    filled = (
        at
        for at, row in enumerate(rows)
        if sum(map(bool, row)) >= min(least, width) and len(row) >= width
    )
    start = next(filled, 0)
    for at, row in enumerate(rows[:20]):
        above = [other for other in rows[:at] if len(other) == len(row) and all(other)]
        data_above = (
            any(row[column] in other for other in (*above, *rows[at + 1 :]) for column in (0, -1))
            and above
        )
        if len(row) >= width and names_columns(row, options) and not data_above:
            short = max(map(len, row)) == 1  # such as u, v or i, j, which are also common ids
            if not short or (
                not above
                and not any(cell in other for other in rows[at + 1 :] for cell in row if cell)
            ):
                return at
    if options.header or (least == 1 and plain(rows[start][0]) in VERTEX_IDS):
        return start
    candidate, rest = rows[start], rows[start + 1 :]
    typed = [
        at
        for at in range(width)
        if rest and all(at >= len(r) or not r[at] or is_typed(r[at]) for r in rest)
    ]
    typed = [at for at in typed if any(at < len(r) and r[at] for r in rest)]
    recurs = any(cell in row for row in rest for cell in candidate if cell)
    return (
        start if typed and not recurs and not any(is_typed(candidate[at]) for at in typed) else None
    )


def unique_names(header: Sequence[str]) -> list[str]:
    names: list[str] = []
    for at, cell in enumerate(header):
        names.append(cell if cell and cell not in names else f"{cell} ({at + 1})".strip())
    return names
