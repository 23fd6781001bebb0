"""What a graph's recent writes have changed, so that a listener asks again for no more than that.

Writes are numbered. Here the seventh was a late row, and the eighth a commit, which changes no
snapshot that was there:

    writes     1..4    5..6    7       8
    snapshots  G1..G2  G2      G1..G2  none
    time       Jan 1   Jan 2   Jan 1   none

A listener that has seen write 6 needs the last two entries. The list stays short because older
entries merge, which can only make a listener ask for more than it must.

Each opening of a store is another *author*, and only one author's entries merge. So a store that
was restored from a backup and written again is never mistaken for the one that a listener saw.
"""

from collections.abc import Sequence

from gstar.model.events import NEVER
from gstar.model.selectors import MAX_SNAPSHOTS
from gstar.storage.records import JournalEntry

ENTRIES = 24

Mark = tuple[int, int]
"""The number of a write, and its author."""


class Touched:
    """What one write changes. New and dropped snapshots show by themselves, and are not noted."""

    def __init__(self) -> None:
        self.is_written = False
        self._low = MAX_SNAPSHOTS
        self._high = 0
        self._time = NEVER

    def snapshots(self, numbers: Sequence[int]) -> None:
        """These ascending ones have other content, or have given up their numbers."""
        self.is_written = True
        if numbers:
            self._low = min(self._low, numbers[0])
            self._high = max(self._high, numbers[-1])

    def events(self, earliest: int) -> None:
        """Events came or went, none before this time."""
        self.is_written = True
        self._time = min(self._time, earliest)

    def note_in(self, journal: list[JournalEntry], author: int) -> None:
        if self.is_written:
            write = latest(journal)[0] + 1
            journal.append(JournalEntry(write, write, author, self._low, self._high, self._time))
        if len(journal) > ENTRIES:
            _shorten(journal)


def latest(journal: list[JournalEntry]) -> Mark:
    return (journal[-1].last, journal[-1].author) if journal else (0, 0)


def since(journal: list[JournalEntry], mark: Mark) -> list[JournalEntry] | None:
    """The entries of all later writes. None if the journal does not reach back to this one."""
    write, author = mark
    if mark == latest(journal) or any(
        entry.first <= write <= entry.last and entry.author == author for entry in journal
    ):
        return [entry for entry in journal if entry.last > write]
    return None


def _shorten(journal: list[JournalEntry]) -> None:
    """Merges the neighbours that are shortest for their age, so the excess follows the lag."""

    def coarseness(at: int) -> float:
        last = journal[at + 1].last
        return (last - journal[at].first + 1) / (journal[-1].last - last + 1)

    pairs = [at for at in range(ENTRIES // 2) if journal[at].author == journal[at + 1].author]
    if not pairs:
        del journal[0]
        return
    at = min(pairs, key=coarseness)
    older, newer = journal.pop(at), journal[at]
    newer.first = older.first
    newer.low = min(older.low, newer.low)
    newer.high = max(older.high, newer.high)
    newer.time = min(older.time, newer.time)
