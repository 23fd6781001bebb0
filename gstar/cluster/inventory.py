"""What one state of a store consists of: metadata, and each segment's edges and events."""

from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass, field
from functools import partial

import msgspec

from gstar.cluster import placement
from gstar.cluster.placement import Placement, Segment, Settings
from gstar.storage import tiles
from gstar.storage.graph import StoredGraph
from gstar.storage.records import Block, Run, serial_of, size_of
from gstar.storage.tally import groups_of_run
from gstar.storage.transactions import Reading


@dataclass
class Inventory:
    metadata: set[Block] = field(default_factory=set)
    """All that is in no segment. The coordinator and every worker hold these."""
    blocks: dict[Segment, set[Block]] = field(default_factory=dict)
    """The columns of edges, of their events and of the index of event ids."""
    versions: dict[Segment, set[Block]] = field(default_factory=dict)
    """Of those, the edges': all that a query on stored snapshots reads."""
    rows: dict[Segment, int] = field(default_factory=dict)
    """Edge versions."""
    sizes: dict[Segment, int] = field(default_factory=dict)

    def edge_blocks(self) -> set[Block]:
        return set().union(*self.blocks.values())

    def held_by(self, placed: Placement) -> dict[int, set[Block]]:
        """The segments' blocks that each worker should have."""
        wanted: dict[int, set[Block]] = defaultdict(set)
        for segment, blocks in self.blocks.items():
            for worker in placed.get(segment, ()):
                wanted[worker] |= blocks
        return wanted


def inventory(reading: Reading) -> Inventory:
    total = Inventory(set(reading.catalogue.notes.values()))
    for name, manifest in reading.catalogue.graphs.items():
        key = manifest, reading.catalogue.group_size, "inventory"
        one = reading.cache.get(key, 200 * size_of(manifest), partial(_of_graph, reading, name))
        total.metadata |= one.metadata
        total.blocks |= one.blocks
        total.versions |= one.versions
        total.rows |= one.rows
        total.sizes |= one.sizes
    return total


def _of_graph(reading: Reading, name: str) -> Inventory:
    graph = StoredGraph(reading, name)
    size = graph.reading.catalogue.group_size
    found = Inventory()
    has_events = not (graph.edge_events.is_empty and graph.event_ids.is_empty)
    every = [
        Segment(name, group, part)
        for group in range(max(-(-graph.tip // size), has_events))
        for part in range(graph.manifest.parts)
    ]
    found.versions = {segment: set() for segment in every}
    found.rows = dict.fromkeys(every, 1)  # so that an empty segment's worker still counts
    for run in graph.edge_table.runs():
        columns = tiles.blocks_of(reading, run)[1:]
        for group in groups_of_run(run, size, graph.tip):
            found.versions[Segment(name, group, run.part)].update(columns)
            found.rows[Segment(name, group, run.part)] += run.rows
    found.blocks = {segment: set(blocks) for segment, blocks in found.versions.items()}
    for run, part, groups in _runs_of_events(graph):
        columns = tiles.blocks_of(reading, run)[1:]
        for group in groups:
            found.blocks[Segment(name, group, part)].update(columns)
    found.sizes = {segment: sum(map(size_of, blocks)) for segment, blocks in found.blocks.items()}
    found.metadata = {block for _, block in graph.blocks()} - found.edge_blocks()
    return found


def _runs_of_events(graph: StoredGraph) -> Iterator[tuple[Run, int, range]]:
    """Each with its part and groups.

    Only writes read the index of event ids, so one segment for each of its runs is enough. Its keys
    are no vertices, so the runs are dealt out among the parts.
    """
    for run in graph.edge_events.runs():
        yield run, run.part, graph.timeline.groups_of(run)
    for run in graph.event_ids.runs():
        yield run, serial_of(run.tiles) % graph.manifest.parts, graph.timeline.groups_of(run)[-1:]


def settings_of(reading: Reading) -> Settings | None:
    block = reading.catalogue.notes.get("cluster")
    return None if block is None else msgspec.msgpack.decode(reading.get(block), type=Settings)


def placement_of(reading: Reading) -> Placement:
    block = reading.catalogue.notes.get("placement")
    return {} if block is None else placement.decoded(reading.get(block))
