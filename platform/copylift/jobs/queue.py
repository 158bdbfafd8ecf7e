"""Asking for work, and reading how it went."""

from collections.abc import Mapping
from dataclasses import dataclass, fields
from datetime import datetime
from typing import Any, Literal

import sqlalchemy as sa
from pydantic_core import to_jsonable_python
from sqlalchemy.dialects.postgresql import insert

from copylift.errors import InputError
from copylift.store.schema.jobs import jobs

State = Literal["queued", "running", "done", "failed", "cancelled"]
PENDING = jobs.c.state.in_(["queued", "running"])


@dataclass(frozen=True)
class Job:
    job_id: int
    kind: str
    arguments: dict[str, Any]
    requested_by: str | None
    """None for the worker's own."""
    state: State
    attempts: int
    failures: int
    retry_at: datetime | None
    task: str | None
    """With `done` and `total`, its latest progress report."""
    done: int | None
    total: int | None
    result: Any
    error: str | None
    created_at: datetime
    started_at: datetime | None
    finished_at: datetime | None

    @property
    def pending(self) -> bool:
        return self.state in ("queued", "running")


COLUMNS = [jobs.c[field.name] for field in fields(Job)]


def enqueue(
    connection: sa.Connection,
    kind: str,
    arguments: Mapping[str, Any] | None = None,
    *,
    key: str | None = None,
    requested_by: str | None = None,
) -> Job:
    """It runs once the transaction commits. A key that is taken gives its job, and queues nothing."""
    values = {"kind": kind, "arguments": to_jsonable_python(arguments or {}), "requested_by": requested_by}
    entry = insert(jobs).values(key=key, **values).on_conflict_do_nothing(index_elements=["key"])
    row = connection.execute(entry.returning(*COLUMNS)).first()
    return Job(*(row or connection.execute(sa.select(*COLUMNS).filter_by(key=key)).one()))


def read_job(connection: sa.Connection, job_id: int) -> Job:
    if not (0 < job_id < 2**63 and (found := _read(connection, jobs.c.job_id == job_id, 1))):
        raise InputError(f"There is no job {job_id}. `copylift jobs list` shows their numbers.")
    return found[0]


def find_job(connection: sa.Connection, key: str) -> Job | None:
    return next(iter(_read(connection, jobs.c.key == key, 1)), None)


def read_jobs(
    connection: sa.Connection,
    *states: State,
    kind: str | None = None,
    requested: bool | None = None,
    limit: int = 50,
) -> list[Job]:
    """Newest first. `requested` picks the jobs that people asked for, or the worker's own."""
    chosen: list[sa.ColumnElement[bool]] = [jobs.c.state.in_(states)] if states else []
    if kind is not None:
        chosen.append(jobs.c.kind == kind)
    if requested is not None:
        chosen.append(jobs.c.requested_by.is_not(None) == requested)
    return _read(connection, sa.and_(sa.true(), *chosen), limit)


def _read(connection: sa.Connection, chosen: sa.ColumnElement[bool], limit: int) -> list[Job]:
    query = sa.select(*COLUMNS).where(chosen).order_by(jobs.c.job_id.desc()).limit(limit)
    return [Job(*row) for row in connection.execute(query)]


def cancel(connection: sa.Connection, job_id: int) -> Job:
    """A running job is stopped within seconds. What it has committed stays."""
    return _change(connection, job_id, PENDING, "cancelled", state="cancelled", finished_at=sa.func.now())


def retry(connection: sa.Connection, job_id: int) -> Job:
    """Run it as soon as may be, with all its attempts ahead of it."""
    stopped = jobs.c.state.in_(["failed", "cancelled", "queued"])
    fresh = {"attempts": 0, "failures": 0, "retry_at": None, "finished_at": None}
    return _change(connection, job_id, stopped, "retried", state="queued", **fresh)


def _change(
    connection: sa.Connection, job_id: int, allowed: sa.ColumnElement[bool], verb: str, **values: Any
) -> Job:
    job = read_job(connection, job_id)
    changed = jobs.update().filter_by(job_id=job_id).where(allowed).values(values).returning(*COLUMNS)
    if (row := connection.execute(changed).first()) is None:
        raise InputError(f"Job {job_id} is {job.state}, so it cannot be {verb}.")
    return Job(*row)
