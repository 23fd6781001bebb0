"""What writes and queries report about themselves. Plain data, so that it can cross HTTP."""

from dataclasses import dataclass, field


@dataclass(frozen=True)
class Commit:
    """A new snapshot. It can stand for its number, as in `parent=` or `select`."""

    snapshot: int
    name: str | None
    parent: int | None
    scenario: bool
    vertices: int
    edges: int
    absent: int
    """How many removals named something that was not there."""

    def __index__(self) -> int:
        return self.snapshot


@dataclass(frozen=True)
class Staged:
    """An acknowledged batch of updates."""

    updates: int
    waiting: int
    """How many updates now wait for the next snapshot."""
    sealed: Commit | None = None
    """The snapshot, if this batch made the graph seal by itself."""


@dataclass(frozen=True)
class GraphInfo:
    name: str
    directed: bool
    identity: int
    last_snapshot: int
    cumulative: bool
    edge_attributes: dict[str, str]
    vertex_attributes: dict[str, str]
    staged: int
    seal_updates: int | None
    seal_seconds: float | None


@dataclass
class Stats:
    """The work behind a result."""

    strategy: str = ""
    snapshots: int = 0
    supersteps: int = 0
    edges_scanned: int = 0
    """One scan of an edge may serve many snapshots."""
    messages: int = 0
    """So may one message."""
    seconds: float = 0.0
    loading_seconds: float = 0.0
    """Of those, how many went to reading edges and building adjacency; summed over workers."""
    counts: dict[str, int] = field(default_factory=dict)
    """Further counts, such as calls of `compute` or bytes sent between workers."""
    replica: int | None = None
    workers: list[int] = field(default_factory=list)

    def add(self, other: "Stats") -> None:
        used = dict.fromkeys([*self.strategy.split(" + "), *other.strategy.split(" + ")])
        self.strategy = " + ".join(filter(None, used))
        self.supersteps += other.supersteps
        self.edges_scanned += other.edges_scanned
        self.messages += other.messages
        self.loading_seconds += other.loading_seconds
        self.workers = sorted({*self.workers, *other.workers})
        self.replica = self.replica if other.replica is None else other.replica
        for name, count in other.counts.items():
            self.counts[name] = self.counts.get(name, 0) + count
