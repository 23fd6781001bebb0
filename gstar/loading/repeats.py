"""Refuses an input that was loaded before, since its rows would count twice."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager

from gstar.errors import ConflictError
from gstar.loading.intake import File, Intake
from gstar.storage import receipts
from gstar.storage.graph import Draft, StoredGraph
from gstar.storage.loaded import Loaded, loaded_key


@contextmanager
def refusing_repeats(draft: Draft, intake: Intake) -> Iterator[None]:
    """Wraps the storing of a load. With `event_id`, a repeat is harmless, and so allowed."""
    keys: dict[receipts.Once, File] = {}
    for file in _countable(intake) if not draft.log.event_id else ():
        timed = intake.options.every
        named = file.stem if not timed else "" if "time" in intake.roles else file.date
        key = loaded_key(draft, f"{named} {file.digest}")
        earlier: Loaded | None = receipts.earlier(draft.writing, key, Loaded)
        if key in keys or (earlier and is_still_there(draft, earlier.sequences)):
            name = earlier.name if earlier else keys[key].stem or keys[key].name
            raise ConflictError(
                f"{file.name[0].upper() + file.name[1:] if file.stem is None else file.name} was "
                f"loaded into {draft.name!r} before{f', as {name}' * (file.stem is not None)}. "
                "Leave it out, or load into a new graph."
            )
        keys[key] = file
    first = draft.log.sequence
    yield
    sequences = (first, draft.log.sequence) if draft.log.every else None
    for key, file in keys.items():
        receipts.keep(draft.writing, key, Loaded(file.stem or file.name, sequences))


def _countable(intake: Intake) -> Sequence[File]:
    return [
        file for file in intake.files if file.digest and (file.rows or not intake.options.every)
    ]


def is_still_there(graph: StoredGraph, sequences: tuple[int, int] | None) -> bool:
    """An input whose events have all been retracted may come again."""
    if sequences is None:
        return True
    first, stop = sequences
    for run in graph.edge_events.runs():
        if run.sequences[1] >= first and run.sequences[0] < stop:
            numbers = graph.edge_events.raw([run], ()).sequence
            if ((numbers >= first) & (numbers < stop)).any():
                return True
    return False
