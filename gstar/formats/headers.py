"""Telling a header from a title and from data.

A row is the header on the first of these grounds that it has:

    names     it has the names that the options give, or a usual pair such as source and target
    option    `header` says that there is one
    types     it has words above columns of numbers or dates
    words     its cells read like names of columns, and those below do not

No ground but the first two holds for a row whose cells come again below, as ids do.
"""

import re
from collections import Counter
from collections.abc import Sequence

from gstar.formats import names
from gstar.operations.loading import LoadOptions

Row = Sequence[str]

NUMBER = re.compile(r"[-+]?(\d[\d.,]*|[.,]\d+)([eE][-+]?\d+)?")
_TIME = re.compile(r"\d{1,4}[-/.]\d{1,2}([-/.]\d{1,4}.*)?|\d\d?:\d\d.*|\d\d?[- ]\w{3}[- ]\d\d.*")
_MISSING = ("", "NA", "N/A", "NaN", "nan", "null", "NULL", "None", "#N/A", "-", "?")
_TITLE_ROWS = 20
_COUNTED = re.compile(r"(|X|V|Var|_c|[Cc]ol(?:umn)?[_ ]?|[Ff]ield_?)([01])")
"""The first of the names that programs make up for columns."""


def is_typed(cell: str) -> bool:
    return bool(NUMBER.fullmatch(cell) or _TIME.fullmatch(cell))


def names_columns(row: Row, options: LoadOptions) -> bool:
    """Whether the row has the names that the options give, or usual ones."""
    keys = {names.plain(cell) for cell in row}
    given = [name for name in (options.src, options.dst, options.vertex_id) if name]
    if given and all(names.plain(name) in keys for name in given):
        return True
    ends = next(names.usual_pairs(row), None)
    return ends is not None and not any(map(is_typed, row[: max(map(row.index, ends)) + 1]))


def usual_width(rows: Sequence[Row]) -> int:
    widths = Counter(map(len, rows))
    return max(widths, key=lambda width: (widths[width], width), default=0)


def find_header(rows: Sequence[Row], options: LoadOptions, least: int = 2) -> int | None:
    """The place of the header among the first rows, none of which is empty."""
    if options.header is False or not rows:
        return None
    width = usual_width(rows)
    for at, row in enumerate(rows[:_TITLE_ROWS]):
        if len(row) >= width and names_columns(row, options) and not _is_data(rows, at, options):
            return at

    filled = [at for at, row in enumerate(rows) if sum(map(bool, row)) >= min(least, width)]
    first = next((at for at in filled if len(rows[at]) >= width), 0)
    if _groups_columns(rows[first], rows[first + 1 :]):
        first += 1
    row, below = rows[first], rows[first + 1 :]
    if least == 1 and names.plain(row[0]) in names.VERTEX_IDS:
        return first
    if _stands_out(row, below):
        return first
    if first - 1 in filled and _is_short_header(rows[first - 1], rows[first:], options):
        return first - 1
    return first if options.header else None


def _is_data(rows: Sequence[Row], at: int, options: LoadOptions) -> bool:
    """Whether a row with usual names is an edge all the same."""
    row, below = rows[at], [other for other in rows[at + 1 :] if other != rows[at]]
    above = [other for other in rows[:at] if len(other) == len(row) and all(other)]
    if above and any(row[column] in other for other in (*above, *below) for column in (0, -1)):
        return True
    if options.header and not above:
        return False
    if max(map(len, row)) == 1:  # such as u, v or i, j, which are also common ids
        return bool(above) or _recurs(row, below)
    stem = row[0].rstrip("0123456789")  # node1, node2 above node2, node3
    is_counted = len(row) > 1 and stem != row[0] and not (options.src or options.dst)
    is_alike = bool(below) and all(other[0].startswith(stem) for other in below)
    return is_counted and is_alike and _recurs(row, below) and not _has_words_over_types(row, below)


def _groups_columns(row: Row, below: Sequence[Row]) -> bool:
    """Whether it has headings with gaps between, as merged cells leave, above the real header."""
    has_gaps = not all(row[1:]) and not any(map(is_typed, row))
    return (
        has_gaps
        and len(below) > 1
        and all(below[0])
        and _reads_as_names(below[0])
        and _stands_out(below[0], below[1:])
    )


def _is_short_header(row: Row, below: Sequence[Row], options: LoadOptions) -> bool:
    """Whether a row with fewer cells than those below names their first ones, and is no title."""
    if names_columns(row, options):
        return True
    has_nouns = sum(map(names.is_noun, row)) >= 2 and not any(map(is_typed, row))
    return any(map(is_typed, below[0])) and (has_nouns or bool(options.header))


def _stands_out(row: Row, below: Sequence[Row]) -> bool:
    if _counts_columns(row, below):
        return True
    if _recurs(row, below):
        return False
    if _typed_columns(row, below):
        return _has_words_over_types(row, below)
    if any(map(is_typed, row)):
        return False
    if not below:
        return _reads_as_names(row) and all(map(names.is_all_nouns, row[:2]))
    if len(row) > 1 and names.are_twins(row[0], row[1]) and not names.is_noun(row[0]):
        stem = names.words(row[0])[0]  # hero1, hero2 above names, but not above hero3
        return len(stem) > 3 and not any(stem in cell.lower() for other in below for cell in other)
    return _reads_as_names(row) and 2 * sum(map(_reads_as_names, below[:10])) < len(below[:10])


def _recurs(row: Row, below: Sequence[Row]) -> bool:
    cells = set(row) - {""}
    return any(not cells.isdisjoint(other) for other in below if other != row or len(below) < 3)


def _counts_columns(row: Row, below: Sequence[Row]) -> bool:
    """Above columns without names, pandas writes 0, 1, R writes X1, X2, and Spark _c0, _c1."""
    has_index = not row[0]
    cells = list(row[has_index:])
    if len(cells) < 2 or not below or not (first := _COUNTED.fullmatch(cells[0])):
        return False
    stem, start = first[1], int(first[2])
    if cells != [f"{stem}{start + at}" for at in range(len(cells))] or (start and not stem):
        return False
    ids = [cell for other in below for cell in other[:2]]
    if stem:
        return has_index or not any(re.fullmatch(rf"({stem}|\D)\d+", cell) for cell in ids)
    return has_index or not any(map(is_typed, ids))


def _typed_columns(row: Row, below: Sequence[Row]) -> list[int]:
    """Those in which the cells below are numbers or dates, but for one bad cell among several."""
    typed = []
    for at in range(len(row)):
        cells = [other[at] for other in below[:20] if at < len(other) and other[at] not in _MISSING]
        count = sum(map(is_typed, cells))
        if count and len(cells) - count <= (count >= 3):
            typed.append(at)
    return typed


def _has_words_over_types(row: Row, below: Sequence[Row]) -> bool:
    """An empty first cell counts, as it stands above an index."""
    typed = _typed_columns(row, below)
    has_word = any(row[at] not in _MISSING or (at == 0 and not row[at]) for at in typed)
    return has_word and not any(is_typed(row[at]) for at in typed)


def _reads_as_names(row: Row) -> bool:
    """Such as Person or screen_name. Kansas City has a noun too, but is no name of a column."""
    nouns = [c for c in row if names.is_all_nouns(c) or ("_" in c and names.is_noun(c))]
    return len(nouns) >= 2 or bool(names.matching_pairs(row))


def unique_names(header: Row) -> list[str]:
    unique: list[str] = []
    for at, cell in enumerate(header):
        unique.append(cell if cell and cell not in unique else f"{cell} ({at + 1})".strip())
    return unique
