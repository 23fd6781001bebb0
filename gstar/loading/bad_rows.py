"""What to say of rows that cannot be read. `faults` marks, for each role, the rows that fail."""

import polars as pl

from gstar.formats.parsed import EXTRA, LINE, Parsed
from gstar.loading.mapping import Mapping
from gstar.loading.sample import Sample, offer

WANTED = {
    "src": "an id",
    "dst": "an id",
    "weight": "a finite number",
    "time": "a time like the others (see `time_format`)",
    "end": "a time at or after the start",
    "duration": "a length of time, such as 90, 1h30m or 01:30:00",
    "action": "add, remove or event",
}


def union(faults: dict[str, pl.Series]) -> pl.Series:
    return pl.select(pl.any_horizontal(f.alias(role) for role, f in faults.items())).to_series()


def _first_cell(faults: dict[str, pl.Series]) -> tuple[int, str]:
    row = union(faults).arg_max() or 0
    return row, next(role for role, fault in faults.items() if fault[row])


def first(
    name: str, parsed: Parsed, chosen: Mapping, rows: pl.DataFrame, faults: dict[str, pl.Series]
) -> str:
    """Where the first bad cell is, and what is wrong with it."""
    row, role = _first_cell(faults)
    if role == EXTRA:
        cause = (
            f"column {len(parsed.names) + 1}: {rows[EXTRA][row]!r} is beyond the "
            f"{len(parsed.names)} columns of the other rows"
        )
    else:
        column = chosen.roles[role]
        cell = (chosen.times(rows) if role == "time" else rows[column])[row]
        found = "it is empty, but must be" if cell is None else f"{cell!r} is not"
        cause = f"column {column}{f' ({role})' * (column != role)}: {found} {WANTED[role]}"
    return f"{name}, {parsed.unit} {rows[LINE][row]}, {cause}."


def remedy(sample: Sample, chosen: Mapping, faults: dict[str, pl.Series], is_top: bool) -> str:
    """`is_top` says that the sample starts the file."""
    row, role = _first_cell(faults)
    parsed = sample.parsed
    if is_top and len(faults[role]) > 1 and faults[role].all() and role != EXTRA:
        return f"No row has a good {role}. {_for_column(sample, chosen, role)}"
    if is_top and sample.rows.height == 1:
        return "Correct the row."
    skipping = f"Correct the row, or add {offer(skip_bad_rows=True)}."
    if is_top and not row and not parsed.named and role in ("dst", EXTRA):
        last = max((union(faults).arg_min() or 0) - 1, 0)
        return f"{skipping} If it is a title, set `skip_rows` to {sample.rows[LINE][last]}."
    return skipping


def _for_column(sample: Sample, chosen: Mapping, role: str) -> str:
    """Skipping rows would leave none, so the column must be read otherwise."""
    if role == "time" and not sample.rows[chosen.roles[role]].is_null().all():
        return (
            "Give the pattern of the times as `time_format`, such as %d/%m/%Y %H:%M, or choose "
            f"another column with `{'time' if sample.parsed.named else 'columns'}`."
        )
    if role in ("src", "dst", "time"):
        return f"Choose another column with `{role if sample.parsed.named else 'columns'}`."
    if sample.parsed.named:
        return f"To keep the column as an attribute, add {offer(**{role: 'none'})}."
    order = {column: "label" if r == role else r for r, column in chosen.roles.items()}
    columns = ",".join(order.get(name, "_") for name in sample.parsed.names)
    return f"To keep the column as an attribute, add {offer(columns=columns)}."
