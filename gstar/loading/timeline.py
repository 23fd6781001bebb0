"""Where a load's snapshots fall in a graph's history, and what the next load must remember."""

from dataclasses import dataclass, replace
from typing import Any

import msgspec
import polars as pl

from gstar.errors import ConflictError, InputError
from gstar.loading import cutting
from gstar.loading.cutting import DAY, Periods, Span, Times
from gstar.loading.intake import Intake
from gstar.loading.mapping import ROLES
from gstar.loading.times import MICROSECONDS, units_for
from gstar.model import zones
from gstar.model.selectors import can_name_snapshot
from gstar.operations.loading import LoadOptions
from gstar.storage.graph import StoredGraph
from gstar.storage.records import Snapshot

_KEPT = ("every", "window", "combine", "tz", "directed")


class Memory(msgspec.Struct):
    """What a graph keeps of its loads."""

    options: dict[str, Any] = {}
    layout: dict[str, Any] = {}
    """The options that chose the columns."""
    shape: list[str] = []
    """Which of end and action the events have."""
    files: dict[str, str] = {}
    """The name of each file loaded, by a key made from its content."""
    weighted: bool = False
    day_first: bool | None = None
    span: tuple[int | float, int | float] | None = None
    whole_days: bool = True
    last: int = 0
    """The snapshot of the last period."""

    @classmethod
    def of(cls, graph: StoredGraph | None) -> "Memory":
        note = graph.note("loads") if graph else None
        return msgspec.msgpack.decode(note, type=cls) if note else cls()


def settled(options: LoadOptions, graph: StoredGraph | None) -> LoadOptions:
    """The options in one spelling, completed by those that the graph keeps."""
    spans = {
        n: Span.parse(v, n) for n in ("every", "window") if (v := getattr(options, n)) is not None
    }
    options = replace(options, **{name: str(span) for name, span in spans.items()})  # type: ignore[arg-type]
    kept: dict[str, Any] = Memory.of(graph).options | (
        {"directed": graph.directed} if graph else {}
    )
    if graph and graph.tip and options.every and not kept.get("every"):
        raise ConflictError(
            f"The graph {graph.name!r} was not cut by time, so `every` cannot extend it. Load "
            "into a new graph."
        )
    for name in _KEPT:
        if graph and name in kept and getattr(options, name) not in (None, kept[name]):
            raise ConflictError(
                f"The graph {graph.name!r} has {name}={kept[name]}, so it cannot take {name}="
                f"{getattr(options, name)}. Leave `{name}` out, or load into a new graph."
            )
    options = replace(options, **{n: v for n, v in kept.items() if getattr(options, n) is None})
    zones.check_zone(options.tz or "UTC")
    if options.window and not options.every:
        raise InputError("`window` needs `every`, which sets the time between snapshots.")
    if (
        options.window
        and len({Span.parse(v, "window").unit is None for v in (options.every, options.window)}) > 1
    ):
        raise InputError(
            f"every={options.every} and window={options.window} must both be ticks, or both have "
            "units."
        )
    return options


@dataclass
class Timeline:
    snapshots: list[Snapshot]
    """One for each position, without counts."""
    base: int
    """The snapshot that position 0 continues."""
    replaces: bool = False
    """Whether position 0 is the provisional last period, made again."""
    periods: Periods | None = None
    zone: str | None = None
    scale: int | float = 1
    """From the events' numbers to the periods' times."""

    def times(self, numbers: pl.Series) -> Times:
        """Null, a time that has not come, is the largest."""
        values = _scaled(numbers, self.scale, self.zone is not None)
        return values.fill_null(2**62).to_numpy()


def _scaled(numbers: pl.Series, scale: float, whole: bool) -> pl.Series:
    if scale < 1:
        return (numbers // round(1 / scale)).cast(pl.Int64)
    scaled = numbers if scale == 1 else numbers * scale
    return scaled.round().cast(pl.Int64) if whole and scaled.dtype.is_float() else scaled


def plan(intake: Intake, graph: StoredGraph, memory: Memory) -> Timeline:
    """Also brings `memory` up to date."""
    options = intake.options
    for file in intake.files:
        named = file.stem if not options.every else "" if "time" in intake.roles else file.date
        key = f"{named} {file.digest}"
        if file.digest and key in memory.files and (file.earliest or not options.every):
            raise ConflictError(
                f"{file.name} was loaded into {graph.name!r} before, as {memory.files[key]}. "
                "Leave it out, or load into a new graph."
            )
        memory.files[key] = file.stem or file.name
    if (
        not options.every
        and "time" in intake.roles
        and graph.snapshot(graph.manifest.head).end
        and not graph.note("loads")
    ):
        raise ConflictError(
            f"{graph.name!r} came from an export, which has no raw events, so timed rows cannot "
            "extend it. Load all the events into a new graph."
        )
    timeline = _by_time(intake, graph, memory) if options.every else _by_file(intake, graph)
    for at, snapshot in enumerate(timeline.snapshots):
        snapshot.number = (
            memory.last if timeline.replaces and not at else graph.tip + 1 + at - timeline.replaces
        )
        snapshot.parent = timeline.snapshots[at - 1].number if at else timeline.base or None
    memory.last = timeline.snapshots[-1].number
    chosen = {n: v for n in ("columns", *ROLES) if (v := getattr(options, n))}
    merges = not chosen or "columns" not in chosen | memory.layout
    memory.layout = memory.layout | chosen if merges else chosen
    return timeline


def _blank(**known: Any) -> Snapshot:
    return Snapshot(0, None, True, 0, 0, 0, **known)


def _by_file(intake: Intake, graph: StoredGraph) -> Timeline:
    taken = {snapshot.name for snapshot in graph.history()}
    snapshots = []
    for file in intake.files:
        snapshots.append(
            _blank(
                name=file.stem if can_name_snapshot(file.stem) and file.stem not in taken else None
            )
        )
        taken.add(file.stem)
    timeline = Timeline(snapshots, graph.manifest.head)
    dates = [file.date for file in intake.files]
    if all(dates) and (graph.manifest.zone or not graph.tip):
        timeline.zone = graph.manifest.zone or intake.zone
        midnights = pl.Series(dates).dt.epoch("us").to_numpy()
        starts = pl.Series(zones.boundaries(midnights, timeline.zone))
        ends = pl.Series(zones.boundaries(midnights + DAY, timeline.zone))
        if (
            starts[0] < (graph.snapshot(graph.manifest.head).start or starts[0])
            or not starts.is_sorted()
        ):
            late = intake.files[(starts.diff() < 0).arg_max() or 0].name
            raise InputError(
                f"The date in the name of {late} is before that of the snapshot before it. Load "
                "in order of time."
            )
        for snapshot, start, end in zip(snapshots, starts, ends, strict=True):
            snapshot.start, snapshot.end = start, end
    if "time" in intake.roles:
        intake.notes.append(
            "Without `every`, a file is one snapshot; times only order its repeated rows."
        )
    return timeline


def _by_time(intake: Intake, graph: StoredGraph, memory: Memory) -> Timeline:
    options = intake.options
    if intake.span is None:
        raise InputError(
            f"{intake.files[0].name} has no rows to load. Check the file, and `skip_rows`."
        )
    every, window = (
        Span.parse(options.every, "every"),
        Span.parse(options.window, "window") if options.window else None,
    )
    unit = _unit(intake, every)
    timeline = Timeline(
        [],
        graph.manifest.head,
        zone=intake.zone if every.unit else None,
        scale=MICROSECONDS[unit or "us"],
    )
    shape: list[str] = [role for role in ("end", "action") if role in intake.roles]
    if (
        len(shape) == 2
        or (shape == ["action"] and window)
        or (memory.span and shape != memory.shape)
    ):
        raise InputError(
            "A graph takes its time in one way: events (with any `window`), start and `end` "
            "columns, or a log with an `action` column. These rows have "
            f"{' and '.join(shape) or 'events'}."
        )
    if every.unit and max(map(abs, intake.span)) * timeline.scale >= 2**62:
        raise InputError(f"The time {intake.span[1]} is too large for time_unit={unit}.")
    if memory.weighted and "weight" not in intake.roles and options.combine != "count":
        raise InputError(
            f"{graph.name!r} was loaded with weights, but {intake.files[0].name} has no column "
            "for them. Name it with `weight` or `columns`."
        )
    memory.weighted, memory.day_first = "weight" in intake.roles, intake.clock.day_first
    low, high = timeline.times(pl.Series(intake.span, strict=False)).tolist()
    first: Any = low
    if memory.span:
        last = graph.snapshot(memory.last)
        timeline.replaces = memory.last == graph.manifest.head
        timeline.base = (last.parent or 0) if timeline.replaces else graph.manifest.head
        first = last.start if timeline.replaces else last.end
        if low < first:
            raise _too_early(intake, timeline, low, first)
        low, high = memory.span[0], max(high, memory.span[1])
    periods = timeline.periods = cutting.cut(every, window, timeline.zone, first, high)
    if memory.span and timeline.zone:
        periods.starts[0] = first  # the stored boundary stands, if the zone's rules have changed
    memory.whole_days &= bool(timeline.zone) and all(
        _shown(t, timeline.zone).endswith("00:00:00") for t in (low, high)
    )
    resolution = DAY if memory.whole_days else 10**6 if timeline.zone else 1
    flags = periods.partial(low, high, resolution)
    bounds = zip(periods.starts.tolist(), periods.ends.tolist(), flags, strict=True)
    timeline.snapshots = [_blank(start=start, end=end, partial=flag) for start, end, flag in bounds]
    memory.span, memory.shape = (low, high), shape
    memory.options = {
        "every": options.every,
        "window": options.window,
        "combine": options.combine or "last",
    }
    memory.options |= {"tz": intake.zone, "time_unit": unit, "time_format": options.time_format}
    return timeline


def _unit(intake: Intake, every: Span) -> str | None:
    """The unit of numeric times under a calendar step."""
    assert intake.span is not None
    if intake.dates and not every.unit:
        raise InputError(f"The times are dates, so every={every} needs a unit, as in {every}d.")
    if intake.dates or not every.unit:
        return None
    if intake.options.time_unit:
        return intake.options.time_unit
    if len(units := units_for(*intake.span)) != 1:
        raise InputError(
            f"The times run from {intake.span[0]} to {intake.span[1]}, which no unit puts in "
            "1980-2100. Set `time_unit` (s, ms, us or ns) or `time_format`, or give `every` as a "
            "plain number of ticks."
        )
    intake.notes.append(f"Times were read as {units[0]} since 1970; `time_unit` sets another unit.")
    return units[0]


def _shown(time: float, zone: str | None) -> str:
    return str(time if zone is None else zones.wall_clock(int(time), zone))


def _too_early(intake: Intake, timeline: Timeline, low: float, first: float) -> ConflictError:
    (_, where), name = min((file.earliest, file.name) for file in intake.files if file.earliest)
    return ConflictError(
        f"{name}, {where}: the time {_shown(low, timeline.zone)} lies in a period that is closed. "
        f"The graph takes rows from {_shown(first, timeline.zone)} on. Load all the files into a "
        "new graph."
    )
