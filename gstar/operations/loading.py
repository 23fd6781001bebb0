"""The options of a load. The CLI and the server derive their flags from this one class."""

import dataclasses
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

from gstar.errors import InputError, suggestion

COMBINES = ("last", "sum", "min", "max", "count")
TIME_UNITS = ("s", "ms", "us", "ns")
FORMATS = (
    "csv",
    "parquet",
    "excel",
    "jsonl",
    "json",
    "hama",
    "graphalytics",
    "dimacs",
    "mtx",
    "graphml",
    "gexf",
)


def _option(kind: type, help: str, choices: Sequence[str] = (), path: bool = False) -> Any:
    metadata = {"type": kind, "help": help, "choices": tuple(choices), "path": path}
    return dataclasses.field(default=None, metadata=metadata)


@dataclass(frozen=True)
class LoadOptions:
    """How to read the input and cut it into snapshots. None means "not given".

    Each field's metadata holds its `type` on a command line, its `help`, its `choices`, and
    whether it is a `path`, which a server must not take from a client.
    """

    every: str | int | float | None = _option(
        str, "Time between snapshots: 30s, 15min, 1h, 1d, 1w, 1mo, 1q, 1y, or a number of ticks."
    )
    window: str | int | float | None = _option(
        str, "Keep only the events of this long before each snapshot's end. Default: all."
    )
    directed: bool | None = _option(
        bool, "Whether edges have a direction. Default: what the file says, else directed."
    )
    combine: str | None = _option(
        str, "The weight of an edge with several events. Default: last.", COMBINES
    )
    columns: str | Sequence[str] | None = _option(
        str, "Columns by position, such as time,src,dst. _ skips one; other names are attributes."
    )
    src: str | None = _option(str, "Header of the column where edges start.")
    dst: str | None = _option(str, "Header of the column where edges end.")
    weight: str | None = _option(str, "Header of the column of weights.")
    time: str | None = _option(str, "Header of the column of event times, or of start times.")
    end: str | None = _option(str, "Header of the column of times at which edges stop existing.")
    action: str | None = _option(str, "Header of the column that says add or remove.")
    attributes: str | Sequence[str] | None = _option(
        str, "Extra columns to keep as edge attributes, with commas between, or none. Default: all."
    )
    vertices: object = _option(
        str, "A table of vertices to declare, with their attributes.", path=True
    )
    vertex_id: str | None = _option(str, "Header of the id column of the vertex table.")
    time_unit: str | None = _option(str, "The unit of numeric times since 1970.", TIME_UNITS)
    time_format: str | None = _option(str, "How times are written, such as %d/%m/%Y %H:%M.")
    tz: str | None = _option(
        str, "The zone of boundaries and of times without an offset. Default: UTC."
    )
    format: str | None = _option(
        str, "The file format. Default: by the file's name and first bytes.", FORMATS
    )
    separator: str | None = _option(str, "What separates columns: one character, tab or space.")
    decimal: str | None = _option(str, "The decimal mark of numbers.", (".", ","))
    header: bool | None = _option(bool, "Whether the first row names the columns.")
    encoding: str | None = _option(str, "The encoding of text files. Default: UTF-8.")
    sheet: str | None = _option(str, "The name of the Excel sheet to read.")
    skip_rows: int | None = _option(int, "Lines to ignore at the top of each file.")
    skip_bad_rows: bool | None = _option(bool, "Skip and count bad rows instead of failing.")

    def __post_init__(self) -> None:
        for field in dataclasses.fields(self):
            value, kind = getattr(self, field.name), field.metadata["type"]
            choices = field.metadata["choices"]
            if value is None:
                continue
            if choices and value not in choices:
                listed = ", ".join(map(repr, choices))
                raise InputError(f"{field.name} cannot be {value!r}. Use one of {listed}.")
            if kind is bool and not isinstance(value, bool):
                raise InputError(f"{field.name} must be True or False, not {value!r}.")
            if kind is int and (type(value) is not int or value < 0):
                raise InputError(f"{field.name} must be a whole number from 0, not {value!r}.")
            if field.type == str | None and not isinstance(value, str):
                raise InputError(f"{field.name} must be text, not {value!r}.")

    @classmethod
    def of(cls, **given: Any) -> "LoadOptions":
        """The options from keywords, with a clear error for one that does not exist."""
        known = [field.name for field in dataclasses.fields(cls)]
        for name in given.keys() - known:
            raise InputError(f"load has no option {name!r}.{suggestion(name, known)}")
        return cls(**given)
