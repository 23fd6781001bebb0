"""The records of the format, from the root down.

    Catalogue -> Manifest -> TableRecord -> Run -> Tile -> one block for each column

Each arrow is a block's name, which holds the hash of its content, so checking the root and each
block read checks the whole path. Records are MessagePack arrays: new fields go at the end, with a
default.
"""

from typing import Generic, TypeVar

import msgspec

from gstar.model.arrays import Longs

FORMAT_VERSION = 1

Block = bytes
"""A block's name: an 8-byte serial number, its length in 4 bytes, and its xxh3-128 hash."""
BLOCK_NAME_BYTES = 28

Record = TypeVar("Record")


def is_block(key: bytes) -> bool:
    """The other keys of a database, such as the catalogue's and receipts', are shorter."""
    return len(key) == BLOCK_NAME_BYTES


def serial_of(block: Block) -> int:
    return int.from_bytes(block[:8])


def size_of(block: Block) -> int:
    return int.from_bytes(block[8:12])


class Stored(msgspec.Struct, array_like=True):
    pass


class Pages(Stored, Generic[Record]):
    """A long list of records, of which an append rewrites only the last block."""

    blocks: list[Block] = []
    count: int = 0


class Tile(Stored):
    """The rows of a run that fall in one box of the adjacency matrix, sorted by (src, dst)."""

    rows: int
    src: tuple[int, int]
    """The lowest and the highest, as for `dst`."""
    dst: tuple[int, int]
    keys: Block
    first: Block | int
    """A number in place of a block is the value of every row."""
    stop: Block | int
    weight: Block | float
    attributes: dict[str, Block]

    def blocks(self) -> list[Block]:
        columns = (self.keys, self.first, self.stop, self.weight, *self.attributes.values())
        return [column for column in columns if isinstance(column, bytes)]


class Run(Stored):
    """Versions, or endings of versions, of one part that were written together."""

    part: int
    endings: bool
    rows: int
    size: int
    first: tuple[int, int]
    """The lowest and the highest, as for `stop`."""
    stop: tuple[int, int]
    tiles: Block
    fresh: bool
    """Whether later commits may still merge with it."""

    def meets(self, snapshots: Longs) -> bool:
        """Whether its tag holds any of these snapshots."""
        low = self.stop[0] if self.endings else self.first[0]
        place = snapshots.searchsorted(low)
        return bool(place < len(snapshots) and (self.endings or snapshots[place] < self.stop[1]))


class TableRecord(Stored):
    """All versions of a graph's edges, or of its vertices."""

    open: list[Run] = []
    """Runs of versions that had not ended when written, and runs of their endings."""
    closed: Pages[Run] = msgspec.field(default_factory=Pages)
    closed_stop: int = 0
    """No version in a closed run is alive in this snapshot or later."""
    schema: dict[str, str] = {}


class IdRecord(Stored):
    """The ids of consecutive codes, and the part of each."""

    count: int
    ids: Block
    parts: Block | int


class Snapshot(Stored):
    number: int
    parent: int | None
    main: bool
    vertices: int
    edges: int
    born: int
    name: str | None = None
    start: int | float | None = None
    """Microseconds since 1970 in a graph with a zone, else ticks."""
    end: int | float | None = None
    partial: bool = False
    dropped: bool = False


class StagedBatch(Stored):
    """Updates that wait to be sealed."""

    updates: int
    staged_at: float
    content: Block


class Manifest(Stored):
    identity: int
    """Tells a graph from an earlier one of the same name."""
    directed: bool
    head: int = 0
    zone: str | None = None
    cumulative: bool = False
    parts: int = 1
    snapshots: Pages[Snapshot] = msgspec.field(default_factory=Pages)
    ids: list[IdRecord] = []
    edges: TableRecord = msgspec.field(default_factory=TableRecord)
    vertices: TableRecord = msgspec.field(default_factory=TableRecord)
    notes: dict[str, Block] = {}
    """What the loader keeps for the next load."""
    unsplittable: dict[int, int] = {}
    """The size at which a part last proved to be one hub."""
    staged: Pages[StagedBatch] = msgspec.field(default_factory=Pages)
    staged_updates: int = 0
    seal_updates: int | None = None
    seal_seconds: float | None = None


class Catalogue(Stored):
    segment_bytes: int = 32 << 20
    group_size: int = 64
    serial: int = 0
    graphs: dict[str, Block] = {}
    home_parts: int = 1
    """A new graph has this many parts, and new vertices go to these: one for each worker."""
    receipts: int = 0
    """How many writes have come with an idempotency key."""
    notes: dict[str, Block] = {}
    """What the cluster keeps: its settings and placement."""
