"""Figures that are slow to read, kept in memory and renewed in the background.

A page waits briefly for new figures. If they take longer, it draws the last ones and says so.
"""

import threading
import time
from collections import OrderedDict, defaultdict
from collections.abc import Callable, Hashable
from concurrent.futures import Future, wait
from dataclasses import dataclass, field
from datetime import UTC, datetime
from typing import Any, TypeVar

from copylift.errors import NotReadyError

FRESH_SECONDS = 60
"""For what changes without anybody's action, such as live events."""
PATIENCE_SECONDS = 0.1
"""Of a whole page."""
FIRST_PATIENCE_SECONDS = 3.0
"""Where there are no earlier figures to draw."""
MOST_KEPT = 500

T = TypeVar("T")


class StillReadingError(NotReadyError):
    """There are no figures yet. They are among the page's `awaited`."""


@dataclass(frozen=True)
class _Reading:
    value: Any
    stamp: Hashable
    read_at: datetime


@dataclass
class _Slot:
    last: _Reading | None = None
    coming: Future[_Reading] | None = None


_slots: OrderedDict[Hashable, _Slot] = OrderedDict()
_guard = threading.Lock()
_lanes: defaultdict[Hashable, threading.Semaphore] = defaultdict(lambda: threading.Semaphore(2))
"""A reader holds a connection, perhaps while it waits for an import. Those of other lanes go past it."""


@dataclass
class Recall:
    """One drawing of a page."""

    stamp: Hashable
    """Differs after every action that a person expects to see at once."""
    began: float = field(default_factory=time.monotonic)
    awaited: list[Future[_Reading]] = field(default_factory=list)
    oldest: datetime | None = None
    """When the oldest of the outdated figures that it was given was read."""

    def read(self, key: Hashable, reader: Callable[[], T], lane: Hashable = None) -> T:
        with _guard:
            slot = _slots.setdefault(key, _Slot())
            _slots.move_to_end(key)
            if len(_slots) > MOST_KEPT:
                _slots.popitem(last=False)
            reading = slot.last
            if not (reading and self._is_fresh(reading)) and (slot.coming is None or slot.coming.done()):
                slot.coming = Future()
                threading.Thread(
                    target=_renew, args=(slot, self.stamp, reader, _lanes[lane]), daemon=True
                ).start()
            coming = slot.coming
        assert coming is not None
        if not (reading and self._is_fresh(reading)):
            patience = PATIENCE_SECONDS if reading else FIRST_PATIENCE_SECONDS
            wait([coming], max(0, self.began + patience - time.monotonic()))
            if coming.done():
                reading = coming.result()
            elif reading is None:
                self.awaited.append(coming)
                raise StillReadingError(
                    "Counting the latest events. The figures appear here when that is done."
                )
            if not self._is_fresh(reading):
                self.awaited.append(coming)
                self.oldest = min(self.oldest or reading.read_at, reading.read_at)
        value: T = reading.value
        return value

    def _is_fresh(self, reading: _Reading) -> bool:
        age = (datetime.now(UTC) - reading.read_at).total_seconds()
        return reading.stamp == self.stamp and age < FRESH_SECONDS


def _renew(slot: _Slot, stamp: Hashable, reader: Callable[[], Any], lane: threading.Semaphore) -> None:
    coming = slot.coming
    assert coming is not None
    try:
        with lane:
            slot.last = _Reading(reader(), stamp, datetime.now(UTC))
        coming.set_result(slot.last)
    except BaseException as error:
        slot.last = None  # so that the next page waits for the failure, and reports it
        coming.set_exception(error)
