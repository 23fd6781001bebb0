"""Which column plays which role."""

from collections.abc import Sequence
from dataclasses import dataclass

import polars as pl

from gstar.errors import InputError, suggestion
from gstar.formats import headers
from gstar.formats.parsed import Parsed
from gstar.model.attributes import RESERVED
from gstar.model.clock import units_for
from gstar.operations.loading import LoadOptions

ROLES = ("src", "dst", "weight", "time", "end", "action")
_ALIASES = {
    "source": "src",
    "from": "src",
    "target": "dst",
    "to": "dst",
    "timestamp": "time",
    "start": "time",
}


@dataclass(frozen=True)
class Mapping:
    roles: dict[str, str]
    attributes: dict[str, str]
    """The column of each attribute."""


def listed(names: str | Sequence[str]) -> list[str]:
    return [str(name).strip() for name in (names.split(",") if isinstance(names, str) else names)]


def attribute_name(column: str, of_vertex: bool = False) -> str:
    taken = RESERVED if of_vertex else RESERVED | {"weight"}
    return f"{column}_" if column.lower() in taken else column


def decide(
    place: str, parsed: Parsed, sample: pl.DataFrame, options: LoadOptions, dated: bool
) -> Mapping:
    """`dated` says that the file's name gives a time."""
    if options.columns is not None:
        roles, others = _by_position(place, parsed.names, listed(options.columns))
    elif parsed.named:
        roles = _by_name(place, parsed, options, dated)
        others = {n: n for n in parsed.names if n not in roles.values() and not n.startswith("(")}
    else:
        roles, others = _by_default(place, parsed.names, sample, options, dated), {}
    if options.every is not None and "time" not in roles and not dated:
        raise InputError(
            f"`every` needs times, but {place} has only the columns {', '.join(parsed.names)}. "
            "Name the times with `time` or `columns`, or leave `every` out."
        )
    if options.every is None:  # times then cut nothing, so the snapshot shows them as attributes
        others |= {c if parsed.named else r: c for r in ("time", "end") if (c := roles.get(r))}
        if "time" not in roles:
            roles.pop("end", None)
    if options.attributes is not None:
        wanted = [name for name in listed(options.attributes) if name.lower() != "none"]
        known = [*others, *parsed.names]
        found = [find(place, known, name, "attributes") for name in wanted]
        others = {name: others.get(name, name) for name in found}
    return Mapping(roles, {attribute_name(name): column for name, column in others.items()})


def find(place: str, names: Sequence[str], wanted: str, option: str) -> str:
    for same in (str.__eq__, lambda a, b: a.lower().strip() == b.lower().strip()):
        if found := [name for name in names if same(name, wanted)]:
            return found[0]
    hint = suggestion(wanted, names) or f" It has: {', '.join(names)}."
    raise InputError(f"{place} has no column {wanted!r}, which `{option}` names.{hint}")


def _by_position(
    place: str, names: list[str], given: list[str]
) -> tuple[dict[str, str], dict[str, str]]:
    given = [
        _ALIASES.get(name.lower(), name.lower() if name.lower() in ROLES else name)
        for name in given
    ]
    used = [
        (name, column) for name, column in zip(given, names, strict=False) if name not in ("_", "")
    ]
    if len(given) > len(names) or len(dict(used)) < len(used) or not {"src", "dst"} <= set(given):
        raise InputError(
            f"columns={','.join(given)!r} does not fit the {len(names)} columns of {place}. Name "
            "src, dst and any others once each, with _ for a column to skip."
        )
    return {n: c for n, c in used if n in ROLES}, {n: c for n, c in used if n not in ROLES}


def _by_name(place: str, parsed: Parsed, options: LoadOptions, dated: bool) -> dict[str, str]:
    names = parsed.names
    roles = {r: find(place, names, given, r) for r in ROLES if (given := getattr(options, r))}
    roles = {r: n for r, n in parsed.roles.items() if n and n not in roles.values()} | roles
    if (ends := headers.find_ends(names)) is not None:
        usual = {"src": names[ends[0]], "dst": names[ends[1]]}
        roles = {r: n for r, n in usual.items() if n not in roles.values()} | roles
    for role, usual_names in headers.OTHERS.items():
        if role in parsed.roles:
            continue
        free = [name for name in names if name not in roles.values()]
        found = [name for key in usual_names for name in free if headers.plain(name) == key]
        if role == "time" and len(found) > 1 and options.every is not None and role not in roles:
            raise InputError(
                f"In {place}, the time could be {' or '.join(found)}. Name one as `time`."
            )
        if found and (role in ("weight", "time") or "time" in roles or dated):
            roles.setdefault(role, found[0])
    free = [name for name in names if name not in roles.values() and not name.startswith("(")]
    missing = [role for role in ("src", "dst") if role not in roles]
    if missing and len(free) != len(missing):
        raise InputError(
            f"The header of {place} ({', '.join(names)}) does not show where edges start and end. "
            "Name them with `src` and `dst`, or use `columns`. If that row is data, set `header` "
            "to false."
        )
    roles |= dict(zip(missing, free, strict=False))
    if roles["src"] == roles["dst"]:
        raise InputError(f"`src` and `dst` both name the column {roles['src']!r} of {place}.")
    return {role: roles[role] for role in ROLES if role in roles}


def _by_default(
    place: str, names: list[str], sample: pl.DataFrame, options: LoadOptions, dated: bool
) -> dict[str, str]:
    if named := [role for role in ROLES if getattr(options, role)]:
        raise InputError(
            f"{place} has no header for `{named[0]}` to name. Use `columns`, such as src,dst,time."
        )
    if not 2 <= len(names) <= 4:
        raise InputError(
            f"{place} has {len(names)} column{'s' * (len(names) != 1)} and no header. Say what "
            "each is with `columns`, such as time,src,dst,_,_, or name the `separator`."
        )
    timely = [_looks_like_times(sample[name]) for name in names]
    timed = options.every is not None and not (dated and not timely[-1] and not options.time_unit)
    order = [
        "src",
        "dst",
        *{2: [], 3: ["time" if timed else "weight"], 4: ["weight", "time"]}[len(names)],
    ]
    roles = dict(zip(order, names, strict=True))
    for role, name, looks in zip(order, names, timely, strict=True):
        if looks and role != "time" and not (role != "weight" and timely[0] and timely[1]):
            remedy = (
                "Cut it into snapshots with `every`, such as 1d, or say"
                if role == "weight" and not timed
                else "Say"
            )
            raise InputError(
                f"Column {name} of {place} would be the {role}, but {sample[name][0]} looks like "
                f"a time. {remedy} what each column is with `columns`."
            )
    if "time" in roles and not timely[-1] and _first_is_the_time(sample, names):
        raise InputError(
            f"Column 1 of {place} looks like the time, and column {names[-1]} does not. Say what "
            f"each is with `columns`, such as time,src,dst or {','.join(order)}."
        )
    return roles


def _looks_like_times(cells: pl.Series) -> bool:
    numbers = cells.cast(pl.Float64, strict=False).drop_nulls()
    if len(numbers):
        return bool(units_for(numbers.min(), numbers.max()))
    return cells.dtype == pl.String and bool(
        cells.head(20).str.contains(r"^\d{1,4}[-/.]\d\d?[-/.]\d{2,4}").mean() == 1
    )


def _first_is_the_time(sample: pl.DataFrame, names: list[str]) -> bool:
    """Whether column 1 ascends while columns 2 and 3 share their values more than 1 and 2 do."""
    first, last = (sample[name].cast(pl.Float64, strict=False) for name in (names[0], names[-1]))
    if first.has_nulls() or not first.is_sorted() or (not last.has_nulls() and last.is_sorted()):
        return False
    one, two, three = (set(sample[name].head(5000).cast(pl.String)) for name in names[:3])
    return (
        len(two & three) / len(two | three) > 2 * len(one & two) / len(one | two)
        and sample.height >= 10
    )
