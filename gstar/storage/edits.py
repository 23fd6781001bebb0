"""A commit to the main line of a timed graph, as events.

Later periods, late rows and cuts all go by the events alone, so the events must give the commit's
snapshot. They all have the time at which the last period ends, and come in this order:

    remove    each vertex that was removed, and each edge that was removed or set
    add       each vertex and edge that was added or set, which then stays until it is removed
    instant   each end of a removed edge: a commit keeps it, where a cut would not
"""

from dataclasses import replace

import numpy as np
import polars as pl

from gstar.errors import ConflictError
from gstar.model.events import ADD, COMMITTED, INSTANT, NEVER, REMOVE, Events
from gstar.model.matching import match, stable_order
from gstar.model.versions import Versions
from gstar.storage.graph import Draft
from gstar.storage.records import Snapshot

Edit = tuple[Versions, Versions]
"""What the keys that a commit touched held before it, and hold after it."""


def record(
    draft: Draft, snapshot: Snapshot, edges: Edit, vertices: Edit, removed: Versions
) -> None:
    """`removed` has the vertices that were removed, even if they were then added again."""
    log = draft.log
    if log.end is None:
        raise ConflictError(
            f"The graph {draft.name!r} is cut by time and has no period yet, so a commit has no "
            "place in it. Load events first."
        )
    time = log.clock.time(log.end)
    first = log.sequence

    def happen(rows: Versions, shape: int) -> Events:
        sequence = np.arange(len(rows)) + (COMMITTED + log.sequence)
        log.sequence += len(rows)
        return Events.about(rows, time, sequence, shape)

    # Stored rows come part by part, and the order of events must not depend on the parts.
    old_edges, new_edges = (rows[stable_order(*rows.pairs)] for rows in edges)
    old_vertices, new_vertices = vertices
    lost = old_edges[match(old_edges.pairs, new_edges.pairs) < 0]
    orphans = np.setdiff1d(np.concatenate(lost.pairs), removed.src)
    surviving = old_vertices[match(old_vertices.pairs, removed.pairs) < 0]
    of_vertices = [
        happen(Versions.of(np.unique(removed.src)), REMOVE),
        happen(_only_changes(new_vertices, surviving), ADD),
        happen(Versions.of(orphans), INSTANT),
    ]
    of_edges = [happen(Versions.of(*old_edges.pairs), REMOVE), happen(new_edges, ADD)]

    add_events(draft, Events.concat(of_edges))
    add_vertex_events(draft, Events.concat(of_vertices))
    snapshot.sequences = first, log.sequence
    snapshot.moment = log.end


def add_events(draft: Draft, events: Events) -> None:
    draft.log.shapes |= events.shapes
    draft.touched.events(int(events.time.min(initial=NEVER)))
    draft.edge_events.add(events)


def add_vertex_events(draft: Draft, events: Events) -> None:
    draft.log.vertex_shapes |= events.shapes
    draft.touched.events(int(events.time.min(initial=NEVER)))
    draft.vertex_events.add(events)


def _only_changes(new: Versions, old: Versions) -> Versions:
    """With null for each attribute that is as it was, so that a late row can still change it."""
    if not new.attributes or not len(old):
        return new
    places = pl.Series(match(new.pairs, old.pairs)).replace(-1, None)
    attributes = {
        name: values.set(values.eq_missing(old.attribute(name).gather(places)), None)
        for name, values in new.attributes.items()
        if values.dtype != pl.Null
    }
    return replace(new, attributes=attributes)
