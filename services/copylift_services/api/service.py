"""What one worker holds, and the threads that keep it up to date."""

import asyncio
import hashlib
import logging
import threading
import time
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

from copylift.access.keys import keys_in_force
from copylift.access.tickets import Tickets
from copylift.events import inbox
from copylift.events.arrivals import Format, Receipt, Submission
from copylift.serving.changes import RULES, Mark, changes_since
from copylift.serving.flags import Flag, read_flags
from copylift.serving.shelves import Update
from copylift.serving.storefront import Storefront
from copylift.serving.switch import original_since
from copylift.store.database import is_outage
from copylift.store.workspace import Workspace
from copylift_services.api.gate import Gate
from copylift_services.api.http import FAILURES, Refusal, encode
from copylift_services.api.intake import Intake
from copylift_services.api.metrics import Metrics

POLL_SECONDS = 0.1
QUIET_SECONDS = 5  # after which the copy is checked though nothing seems to have changed
ADMIT_SECONDS = 1
PILE = 10_000  # events, which are admitted without waiting that long
RETRY_SECONDS = 0.5
SILENT_SECONDS = 3  # without a word from the database, after which it counts as down
MOST_BACKLOG = 5_000_000

_log = logging.getLogger(__name__)


@dataclass(frozen=True)
class Features:
    flags: Mapping[str, Flag]
    growthbook: bytes
    etag: str


class Service:
    def __init__(self, workspace: Workspace, metrics: Metrics, site: Any = None) -> None:
        self.workspace, self.metrics, self.site = workspace, metrics, site
        self.gate = Gate(workspace.settings)
        self.storefront = Storefront(workspace)
        with workspace.engine.connect() as connection:
            self.tickets = Tickets.load(connection)
        self.backlog = inbox.Backlog()
        self._intake = Intake(workspace, self.tickets)
        self._mark: Mark | None = None
        self._stopping, self._changed = threading.Event(), threading.Event()
        self._piled_up, self._taken = threading.Event(), 0
        self._refreshed_at = time.monotonic()
        self._follow_rules()

    def start(self, loop: asyncio.AbstractEventLoop) -> None:
        """Keys and the switch have a thread of their own, so that no reload of texts can delay them."""
        self._loop = loop
        self.repeat("rules", self._follow_rules, POLL_SECONDS)
        self.repeat("copy", self._follow_copy, QUIET_SECONDS, self._changed)
        self.repeat("inbox", self._admit, ADMIT_SECONDS, self._piled_up)

    def stop(self) -> None:
        self._stopping.set()

    @property
    def database_answers(self) -> bool:
        return time.monotonic() - self._heard_at < SILENT_SECONDS

    def gauges(self) -> dict[str, float]:
        return {
            "database_up": self.database_answers,
            "copy_age_seconds": time.monotonic() - self._refreshed_at,
            "products": len(self.storefront),
            "original_only": self.storefront.original_only,
            "inbox_events": self.backlog.waiting,
            "inbox_set_aside_events": self.backlog.set_aside,
        }

    async def submit(self, form: Format, records: Sequence[Any]) -> Receipt:
        """Store records from a source that the shop trusts."""
        return await self.take(Submission(form, records))

    async def take(self, submission: Submission, size: int = 0) -> Receipt:
        if self.backlog.waiting > MOST_BACKLOG:
            raise Refusal(503, "overloaded", "The inbox of events is full. Send these again later.")
        receipt = await self._intake.submit(submission, size)
        self.metrics.count_events(receipt.accepted, len(receipt.rejected))
        self._taken += receipt.accepted
        if self._taken >= PILE:
            self._taken = 0
            self._piled_up.set()
        return receipt

    def _follow_rules(self) -> None:
        with changes_since(self.workspace, self._mark) as changes:
            if changes.everything or RULES in changes.topics:
                original_only = original_since(changes.connection) is not None
                self.storefront.original_only = original_only
                self.gate.keys = keys_in_force(changes.connection)
                flags = read_flags(changes.connection, original_only)
                body = encode({"status": 200, "features": {key: flags[key].as_growthbook() for key in flags}})
                self.features = Features(flags, body, etag(body))
        if changes.everything or changes.topics:
            self._changed.set()
        self._mark, self._heard_at = changes.mark, time.monotonic()

    def _follow_copy(self) -> None:
        began = time.monotonic()
        if update := self.storefront.read_update():
            asyncio.run_coroutine_threadsafe(self._apply(update), self._loop).result()
        self._refreshed_at = began

    async def _apply(self, update: Update) -> None:
        """Between two requests, so that none sees half of it."""
        self.storefront.apply(update)

    def _admit(self) -> None:
        self.backlog = inbox.read_backlog(self.workspace)
        while self.backlog.waiting and inbox.admit_some(self.workspace):
            self.backlog = inbox.read_backlog(self.workspace)
            if self.backlog.waiting < PILE:
                break

    def repeat(
        self, name: str, work: Callable[[], None], seconds: float, sooner: threading.Event | None = None
    ) -> None:
        """In a thread, every so many seconds or when `sooner` is set. A run of failures is logged once."""

        def run() -> None:
            failing, alarm = False, sooner or threading.Event()
            while True:
                alarm.wait(RETRY_SECONDS if failing else seconds)
                alarm.clear()
                if self._stopping.is_set():
                    return
                try:
                    work()
                except FAILURES as error:
                    if not failing and not self._stopping.is_set():
                        outage = is_outage(error)
                        cause = "The database is down" if outage else "Unexpected failure"
                        _log.error(cause, exc_info=not outage, extra={"fields": {"task": name}})
                    failing = True
                else:
                    if failing:
                        _log.info("Recovered", extra={"fields": {"task": name}})
                    failing = False

        threading.Thread(target=run, name=name, daemon=True).start()


def etag(body: bytes) -> str:
    return f'"{hashlib.blake2b(body, digest_size=12).hexdigest()}"'
