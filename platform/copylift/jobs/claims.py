"""Who runs a job.

Jobs of one kind run one at a time, under that kind's advisory lock. The lock ends with its connection, so a
job that is marked as running while the lock is free has lost its process, and no timeout has to guess.
"""

from collections.abc import Collection, Iterator
from contextlib import contextmanager, suppress
from datetime import datetime
from typing import Any

import sqlalchemy as sa

from copylift.jobs.queue import COLUMNS, PENDING, Job
from copylift.store.database import lock_key
from copylift.store.schema.jobs import jobs

_WORKERS = lock_key("workers")
_locks = sa.table("pg_locks", *map(sa.column, ("locktype", "database", "classid", "objid", "granted")))
_databases = sa.table("pg_database", sa.column("oid"), sa.column("datname"))


@contextmanager
def holding_locks(engine: sa.Engine) -> Iterator[sa.Connection]:
    """A connection outside any transaction. It is closed at the end, not pooled, which frees its locks."""
    with engine.connect().execution_options(isolation_level="AUTOCOMMIT") as connection:
        try:
            yield connection
        finally:
            with suppress(sa.exc.DBAPIError):
                if not connection.invalidated:  # or the server would free them only a moment later
                    connection.execute(sa.select(sa.func.pg_advisory_unlock_all()))
            connection.invalidate()


def announce_worker(connection: sa.Connection) -> None:
    connection.execute(sa.select(sa.func.pg_advisory_lock_shared(_WORKERS)))


def count_workers(connection: sa.Connection) -> int:
    return _held(connection).count(_WORKERS)


def _held(connection: sa.Connection) -> list[int]:
    here = sa.select(_databases.c.oid).where(_databases.c.datname == sa.func.current_database())
    query = sa.select(sa.cast(_locks.c.objid, sa.BigInteger)).filter_by(locktype="advisory", granted=True)
    return list(connection.scalars(query.where(_locks.c.database == here.scalar_subquery())))


def _key(kind: str) -> int:
    return lock_key(f"job {kind}")


def _due(now: datetime) -> sa.ColumnElement[bool]:
    return PENDING & (jobs.c.retry_at.is_(None) | (jobs.c.retry_at <= now))


def due_kinds(connection: sa.Connection, now: datetime) -> list[str]:
    """The kinds with a job that is running or may run, the longest waiting first."""
    query = sa.select(jobs.c.kind).where(_due(now)).group_by(jobs.c.kind)
    return list(connection.scalars(query.order_by(sa.func.min(jobs.c.job_id))))


def unclaimed_kinds(connection: sa.Connection, now: datetime) -> list[str]:
    kinds = due_kinds(connection, now)
    held = _held(connection) if kinds else []
    return [kind for kind in kinds if _key(kind) not in held]


def requeue_unclaimed(connection: sa.Connection, now: datetime) -> None:
    """After a clean stop, so that a job does not read as running, nor lose an attempt."""
    for kind in due_kinds(connection, now):
        if connection.scalar(sa.select(sa.func.pg_try_advisory_lock(_key(kind)))):
            left = jobs.update().filter_by(kind=kind, state="running")
            connection.execute(left.values(state="queued", attempts=jobs.c.attempts - 1))


def claim(connection: sa.Connection, kinds: Collection[str], now: datetime) -> Job | None:
    """On a connection of `holding_locks`. The job is the caller's until `release`."""
    for kind in due_kinds(connection, now):
        if kind not in kinds or not connection.scalar(sa.select(sa.func.pg_try_advisory_lock(_key(kind)))):
            continue
        first = sa.select(sa.func.min(jobs.c.job_id)).filter_by(kind=kind).where(_due(now))
        taken = jobs.update().where(jobs.c.job_id == first.scalar_subquery(), PENDING)
        taken = taken.values(
            state="running", attempts=jobs.c.attempts + 1, retry_at=None, task=None, started_at=sa.func.now()
        )
        if row := connection.execute(taken.returning(*COLUMNS)).first():
            return Job(*row)
        release(connection, kind)
    return None


def release(connection: sa.Connection, kind: str) -> None:
    connection.execute(sa.select(sa.func.pg_advisory_unlock(_key(kind))))


def note(connection: sa.Connection, job: Job, **values: Any) -> bool:
    """Change a claimed job. False if it was cancelled meanwhile."""
    own = jobs.update().filter_by(job_id=job.job_id, state="running", attempts=job.attempts)
    return bool(connection.execute(own.values(values)).rowcount)


def is_running(connection: sa.Connection, job: Job) -> bool:
    return bool(connection.scalar(sa.select(jobs.c.state == "running").where(jobs.c.job_id == job.job_id)))
