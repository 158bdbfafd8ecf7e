"""Running claimed jobs, and what follows when one fails."""

import logging
import threading
import time
from collections.abc import Collection, Iterator
from contextlib import contextmanager
from dataclasses import replace
from datetime import timedelta
from typing import Any, Self

import sqlalchemy as sa
from pydantic_core import to_jsonable_python

from copylift.errors import CopyliftError, UnavailableError
from copylift.jobs import claims
from copylift.jobs.notices import SEND, tell
from copylift.jobs.queue import Job, read_job
from copylift.loop.pauses import begin_pause
from copylift.loop.standing import read_standing
from copylift.settings import Settings
from copylift.store.workspace import Workspace
from copylift.tasks.registry import KINDS

BACK_OFF = [timedelta(minutes=minutes) for minutes in (1, 4, 16, 64)]
FURTHER_SENDS = 24
"""Nobody can be told that telling failed, so a notice is tried for a day more."""
MOST_ATTEMPTS = 20
"""A killed job resumes at once. One that kills its process each time must still come to an end."""
REPORT_SECONDS = 0.5
LONGEST_ERROR = 1000

_log = logging.getLogger(__name__)


class Runner:
    """Runs one job at a time, and holds its claim meanwhile."""

    def __init__(self, workspace: Workspace, connection: sa.Connection) -> None:
        self._workspace, self._connection = workspace, connection
        self._turn = threading.Lock()  # progress and `must_end` come from other threads
        self._job: Job | None = None
        self._reported = ("", 0.0)

    @classmethod
    @contextmanager
    def open(cls, workspace: Workspace) -> Iterator[Self]:
        with claims.holding_locks(workspace.engine) as connection:
            yield cls(workspace, connection)

    def run_next(self, kinds: Collection[str]) -> Job | None:
        """The job as it stands afterwards, or None if none was due."""
        with self._turn:
            job = self._job = claims.claim(self._connection, kinds, self._workspace.now())
            self._reported = "", time.monotonic()
        if job is None:
            return None
        _log.info("Job started", extra={"fields": _named(job)})
        try:
            outcome = {"state": "done", "result": self._perform(job), "error": None}
        except KeyboardInterrupt:
            raise
        except BaseException as error:  # a panic in polars is no Exception
            _log.error("Job failed", exc_info=error, extra={"fields": _named(job)})
            outcome = self._after_failure(job, error)
        with self._turn:
            self._job = None
            self._end(job, outcome)
            claims.release(self._connection, job.kind)
            return read_job(self._connection, job.job_id)

    def must_end(self) -> bool:
        """The job hangs or was cancelled, or its connection broke and another worker may take it."""
        with self._turn:
            if (job := self._job) is None:
                return False
            try:
                if time.monotonic() - self._reported[1] > (patience := KINDS[job.kind].patience_seconds):
                    hung = UnavailableError(f"It had no answer for {patience / 60:.0f} minutes.")
                    self._end(job, self._after_failure(job, hung))
                return not claims.is_running(self._connection, job)
            except (sa.exc.SQLAlchemyError, UnavailableError):
                return True

    def _perform(self, job: Job) -> Any:
        if _is_worn_out(job):
            raise CopyliftError(f"Its process died {MOST_ATTEMPTS} times. Is the machine out of memory?")
        engine = self._workspace.engine.execution_options(actor=job.requested_by or "the worker")
        workspace = replace(self._workspace, engine=engine, progress=self._report)
        result = KINDS[job.kind].load()(workspace, **job.arguments)
        return to_jsonable_python(result, inf_nan_mode="null", fallback=str)

    def _report(self, task: str, done: int, total: int | None) -> None:
        self._workspace.progress(task, done, total)
        last_task, last_at = self._reported
        if task != last_task or time.monotonic() - last_at > REPORT_SECONDS:
            self._reported = task, time.monotonic()
            with self._turn:
                if self._job:
                    claims.note(self._connection, self._job, task=task, done=int(done), total=total)

    def _after_failure(self, job: Job, error: BaseException) -> dict[str, Any]:
        failure = {"failures": job.failures + 1, "error": describe(error, self._workspace.settings)}
        # A person's wrong file stays wrong, and they are waiting to hear of it.
        is_theirs = isinstance(error, CopyliftError) and not isinstance(error, UnavailableError)
        waits = BACK_OFF + BACK_OFF[-1:] * (FURTHER_SENDS if job.kind == SEND else 0)
        if (job.requested_by and is_theirs) or job.failures >= len(waits) or _is_worn_out(job):
            return failure | {"state": "failed"}
        return failure | {"state": "queued", "retry_at": self._workspace.now() + waits[job.failures]}

    def _end(self, job: Job, outcome: dict[str, Any]) -> None:
        now = self._workspace.now()
        finished_at = None if outcome["state"] == "queued" else sa.func.now()
        with self._workspace.engine.begin() as connection:
            if not claims.note(connection, job, finished_at=finished_at, **outcome):
                return
            is_round = job.kind == "advance"
            if outcome["state"] == "failed" and (job.failures or is_round or not job.requested_by):
                again = f" `copylift jobs retry {job.job_id}` runs it again."
                report_failure(self._workspace, connection, job.kind, outcome["error"] + again)
                if is_round and read_standing(connection, now).round:  # or each tick would fail again
                    begin_pause(connection, "failure", f"Advancing the round failed: {outcome['error']}", now)
        _log.info("Job ended", extra={"fields": _named(job) | {"state": outcome["state"]}})


def run_queued(workspace: Workspace, kinds: Collection[str] = KINDS) -> list[Job]:
    """Run in this process all jobs that are due."""
    with Runner.open(workspace) as runner:
        return list(iter(lambda: runner.run_next(kinds), None))


def report_failure(workspace: Workspace, connection: sa.Connection, kind: str, error: str) -> None:
    """Once a day for a kind, since its later jobs meet the same fault."""
    key, title = f"{kind} {workspace.now().date()}", f"A job failed: {KINDS[kind].label}"
    tell(connection, "failure", key, title, error, send=kind != SEND)


def describe(error: BaseException, settings: Settings) -> str:
    if isinstance(error, CopyliftError):
        words = str(error)
    else:  # the first line only: the database's further ones quote rows
        cause = str(getattr(error, "orig", error)).strip().partition("\n")[0]
        words = f"{type(error).__name__}: {cause}"
    return settings.without_secrets(words).replace("\0", "").encode(errors="replace").decode()[:LONGEST_ERROR]


def _is_worn_out(job: Job) -> bool:
    return job.attempts - job.failures > MOST_ATTEMPTS


def _named(job: Job) -> dict[str, Any]:
    return {"job": job.job_id, "kind": job.kind, "attempt": job.attempts}
