"""Queues what the schedules ask for, and starts a process for each lane that has work."""

import logging
import multiprocessing
import os
import signal
import threading
import time
from collections.abc import Collection
from contextlib import suppress
from multiprocessing.process import BaseProcess

from copylift.errors import CopyliftError
from copylift.jobs import claims
from copylift.jobs.schedules import queue_due, start_schedules
from copylift.store.database import is_outage
from copylift.store.workspace import Workspace
from copylift.tasks.registry import KINDS, Lane, kinds_in
from copylift_services.worker.lane import serve

POLL_SECONDS = 0.5
RESTART_SECONDS = 2
"""After a lane's process was killed, or the database has failed."""
BROKEN_SECONDS = 15
"""After a lane has given up, as it does on a database that a newer copylift has upgraded."""
OUTAGE_SECONDS = 300

_log = logging.getLogger(__name__)


class Supervisor:
    def __init__(self, workspace: Workspace, lanes: Collection[Lane]) -> None:
        self._workspace, self._lanes = workspace, lanes
        self._processes: dict[Lane, BaseProcess] = {}
        self._resting_until: dict[Lane, float] = {}
        self._down_since: float | None = None
        self._told_of_outage = False
        self._stopping = threading.Event()

    def run(self) -> None:
        """Until SIGTERM or SIGINT. Jobs at work then go back to the queue."""
        for number in (signal.SIGTERM, signal.SIGINT):
            signal.signal(number, lambda *_: self._stopping.set())
        try:
            while not self._stopping.is_set():
                try:
                    self._work()
                except Exception as error:
                    if not is_outage(error):
                        raise
                    self._bear_outage(error)
        finally:
            for lane in list(self._processes):
                self._end(lane)
        if self._down_since is None:
            with claims.holding_locks(self._workspace.engine) as connection:
                claims.requeue_unclaimed(connection, self._workspace.now())

    def _work(self) -> None:
        workspace, own = self._workspace, [kind for lane in self._lanes for kind in kinds_in(lane)]
        with claims.holding_locks(workspace.engine) as presence:
            start_schedules(presence, workspace.settings, workspace.now())
            claims.announce_worker(presence)
            self._down_since, self._told_of_outage = None, False
            _log.info("The worker is running", extra={"fields": {"lanes": list(self._lanes)}})
            while not self._stopping.is_set():
                with workspace.engine.begin() as connection:
                    queue_due(connection, workspace.settings, workspace.now(), only=own)
                self._tend(claims.unclaimed_kinds(presence, workspace.now()))
                self._stopping.wait(POLL_SECONDS)

    def _tend(self, kinds: list[str]) -> None:
        for lane, process in list(self._processes.items()):
            if (code := process.exitcode) is not None:
                rest = BROKEN_SECONDS if code > 0 else RESTART_SECONDS if code else 0
                self._resting_until[lane] = time.monotonic() + rest
                self._end(lane)
        for lane in {KINDS[kind].lane for kind in kinds if kind in KINDS}.difference(self._processes):
            if lane in self._lanes and time.monotonic() >= self._resting_until.get(lane, 0):
                arguments = lane, self._workspace.settings, self._workspace.now
                process = multiprocessing.get_context("spawn").Process(
                    target=serve, args=arguments, name=lane
                )
                process.start()
                self._processes[lane] = process

    def _end(self, lane: Lane) -> None:
        process = self._processes.pop(lane)
        process.kill()
        assert process.pid
        with suppress(ProcessLookupError, PermissionError):  # what its job had started, if anything
            os.killpg(process.pid, signal.SIGKILL)
        process.join()
        process.close()

    def _bear_outage(self, error: Exception) -> None:
        """No notice can be stored now, so a long outage is told of directly."""
        if self._down_since is None:
            self._down_since = time.monotonic()
            _log.error("The database cannot be reached; trying again", exc_info=error)
        if not self._told_of_outage and time.monotonic() - self._down_since > OUTAGE_SECONDS:
            from copylift.tasks.sending import send_to

            self._told_of_outage = True
            body = "No job runs and no test is guarded until it is back. Is its disk full?"
            for place in range(len(self._workspace.settings.notify_urls)):
                with suppress(CopyliftError):
                    send_to(self._workspace.settings, place, "failure", "The database is down", body)
        self._stopping.wait(RESTART_SECONDS)
