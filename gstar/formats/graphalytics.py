"""LDBC Graphalytics: beside the edges in NAME.e lie NAME.v and NAME.properties."""

import re
from collections.abc import Sequence
from dataclasses import replace

import polars as pl

from gstar.formats import reading
from gstar.formats.inputs import Input
from gstar.formats.parsed import Parsed
from gstar.operations.loading import LoadOptions

COMPANIONS = (".v", ".properties")


def completed(parsed: Parsed, edges: Input, files: Sequence[Input], options: LoadOptions) -> Parsed:
    """With the vertices, direction and column names that the other two files declare."""
    facts: dict[str, str] = {}
    if file := _companion(edges, ".properties", files):
        text = file.read().decode("utf-8-sig", "replace")
        facts = dict(re.findall(r"(?m)^\s*graph\.\S*?\.([\w-]+(?:\.names)?)\s*[=:](.*)", text))
    if "directed" in facts:
        parsed.directed = facts["directed"].strip().lower() == "true"
    if not options.columns and len(parsed.names) > 3:  # a lone property is the weight or the time
        parsed = _named(parsed, ["src", "dst"], facts.get("edge-properties.names", ""))
        if (weight := facts.get("weight-property", "").strip()) in parsed.names:
            parsed.roles = {"weight": weight}
    if file := _companion(edges, ".v", files):
        listed = reading.read(file, LoadOptions(format="csv", header=False), least=1)
        listed = _named(listed, ["vertex"], facts.get("vertex-properties.names", ""))
        if frames := list(listed.frames):
            rows = pl.concat(frames, how="vertical_relaxed")
            columns = listed.names if listed.named else listed.names[:1]
            parsed.vertices = rows.select(columns).rename({columns[0]: "vertex"})
    return parsed


def _companion(edges: Input, suffix: str, files: Sequence[Input]) -> Input | None:
    name = edges.plain_name.with_suffix(suffix)
    if found := next((file for file in files if file.plain_name == name), None):
        return found
    beside = edges.path.with_name(name.name)
    is_unpacked = edges.path.name.startswith(edges.plain_name.name)
    return Input(str(beside), beside, edges.meter) if is_unpacked and beside.is_file() else None


def _named(parsed: Parsed, keys: list[str], properties: str) -> Parsed:
    names = [*keys, *re.findall(r"[^\s,]+", properties)]
    if parsed.named or names == keys or len(set(names)) != len(parsed.names):
        return parsed
    renames = dict(zip(parsed.names, names, strict=False))
    frames = (frame.rename(renames) for frame in parsed.frames)
    return replace(parsed, names=names, frames=frames, named=True)
