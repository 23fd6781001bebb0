"""What one state of a store consists of: metadata, and the edge blocks of each segment."""

from collections import defaultdict
from dataclasses import dataclass, field
from functools import partial

import msgspec

from gstar.cluster import placement
from gstar.cluster.placement import Placement, Segment, Settings
from gstar.storage import tiles
from gstar.storage.graph import StoredGraph
from gstar.storage.records import Block, size_of
from gstar.storage.tally import groups_of_run
from gstar.storage.transactions import Reading


@dataclass
class Inventory:
    metadata: set[Block] = field(default_factory=set)
    """All but the columns of edges. The coordinator and every worker hold these."""
    blocks: dict[Segment, set[Block]] = field(default_factory=dict)
    rows: dict[Segment, int] = field(default_factory=dict)
    sizes: dict[Segment, int] = field(default_factory=dict)

    def edge_blocks(self) -> set[Block]:
        return set().union(*self.blocks.values())

    def held_by(self, placed: Placement) -> dict[int, set[Block]]:
        """The edge blocks that each worker should have."""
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
        total.rows |= one.rows
        total.sizes |= one.sizes
    return total


def _of_graph(reading: Reading, name: str) -> Inventory:
    graph = StoredGraph(reading, name)
    size = graph.reading.catalogue.group_size
    found = Inventory()
    every = [
        Segment(graph.name, g, p)
        for g in range(-(-graph.tip // size))
        for p in range(graph.manifest.parts)
    ]
    found.blocks = {segment: set() for segment in every}
    found.rows = dict.fromkeys(every, 1)  # so that an empty segment's worker still counts
    for run in graph.edge_table.runs():
        columns = tiles.blocks_of(graph.reading, run)[1:]
        for group in groups_of_run(run, size, graph.tip):
            found.blocks[Segment(graph.name, group, run.part)].update(columns)
            found.rows[Segment(graph.name, group, run.part)] += run.rows
    found.sizes = {segment: sum(map(size_of, blocks)) for segment, blocks in found.blocks.items()}
    found.metadata = {block for _, block in graph.blocks()} - found.edge_blocks()
    return found


def settings_of(reading: Reading) -> Settings | None:
    block = reading.catalogue.notes.get("cluster")
    return None if block is None else msgspec.msgpack.decode(reading.get(block), type=Settings)


def placement_of(reading: Reading) -> Placement:
    block = reading.catalogue.notes.get("placement")
    return {} if block is None else placement.decoded(reading.get(block))
