"""Grouping the events of many requests into one commit."""

import asyncio
import time
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass

from copylift.access.tickets import Tickets
from copylift.events.arrivals import Receipt, Submission, receive
from copylift.store.database import is_outage
from copylift.store.workspace import Workspace
from copylift_services.api.http import FAILURES, Refusal

COMMIT_SECONDS = 4  # Shopify waits five
MOST_REQUESTS = 1_000  # well below the server's own limit, so that waiting events cannot keep copy out
MOST_EVENTS = 50_000
BYTES_AN_EVENT = 1_000  # a request that is large for its events counts as more
# A commit costs much the same for one event as for a thousand, and its thread competes with copy. So while
# requests overlap, the next group gets a moment to grow as large as the last.
MANY_EVENTS, LONGEST_PAUSE = 4_000, 0.02


@dataclass
class _Waiting:
    submission: Submission
    weight: int
    receipt: asyncio.Future[Receipt]


class Intake:
    def __init__(self, workspace: Workspace, tickets: Tickets) -> None:
        self._workspace, self._tickets = workspace, tickets
        self._thread = ThreadPoolExecutor(1, "intake")
        self._queue: list[_Waiting] = []
        self._writer: asyncio.Task[None] | None = None
        self.weight = 0

    async def submit(self, submission: Submission, size: int = 0) -> Receipt:
        """Returns once the events are committed. After a refusal they may be too: a retry counts once."""
        weight = max(len(submission.records), size // BYTES_AN_EVENT)
        if len(self._queue) >= MOST_REQUESTS or self.weight + weight > MOST_EVENTS:
            raise Refusal(503, "overloaded", "Too many events are waiting. Send these again shortly.")
        waiting = _Waiting(submission, weight, asyncio.get_running_loop().create_future())
        self._queue.append(waiting)
        self.weight += weight
        if self._writer is None or self._writer.done():
            self._writer = asyncio.create_task(self._write())
        try:
            return await asyncio.wait_for(waiting.receipt, COMMIT_SECONDS)
        except TimeoutError:
            raise Refusal(503, "unavailable", "The database is not answering. Send these again.") from None

    async def _write(self) -> None:
        while self._queue:
            group, self._queue, began = self._queue, [], time.monotonic()
            await self._commit([waiting for waiting in group if not waiting.receipt.done()])
            self.weight -= sum(waiting.weight for waiting in group)
            senders, now = len(group) + len(self._queue), time.monotonic()
            deadline = now + min(now - began, LONGEST_PAUSE)
            while (
                1 < senders > len(self._queue) and self.weight < MANY_EVENTS and time.monotonic() < deadline
            ):
                await asyncio.sleep(0.001)

    async def _commit(self, group: list[_Waiting]) -> None:
        submissions = [waiting.submission for waiting in group]
        try:
            receipts = await asyncio.get_running_loop().run_in_executor(
                self._thread, receive, self._workspace, submissions, self._tickets
            )
        except FAILURES as error:
            if len(group) > 1 and not is_outage(error):  # one request must not cost the others
                await self._commit(group[: len(group) // 2])
                await self._commit(group[len(group) // 2 :])
            for waiting in group:
                if not waiting.receipt.done():
                    waiting.receipt.set_exception(error)
        else:
            for waiting, receipt in zip(group, receipts, strict=True):
                if not waiting.receipt.done():
                    waiting.receipt.set_result(receipt)
