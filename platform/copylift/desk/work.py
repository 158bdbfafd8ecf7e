"""Handing long work to the worker, and following it."""

import hashlib
import json
from collections.abc import Mapping
from typing import Any

import sqlalchemy as sa
from pydantic_core import to_jsonable_python

from copylift.desk.session import QUESTIONS, Desk
from copylift.errors import RepeatedError
from copylift.jobs import claims, queue
from copylift.jobs.queue import Job
from copylift.store.database import take_turn
from copylift.store.schema.jobs import jobs

FOR_ADMINS = ("undo_import", "configure_shop")


def request(desk: Desk, action: str, subject: str, kind: str, **arguments: Any) -> Job:
    with desk.acting("admin" if kind in FOR_ADMINS else "editor", action, subject) as connection:
        return hand_over(desk, connection, kind, arguments)


def hand_over(desk: Desk, connection: sa.Connection, kind: str, arguments: Mapping[str, Any]) -> Job:
    """Within `acting`. The same work is not queued twice, even from a reloaded page or by two people."""
    take_turn(connection, f"request {kind}")
    same = jobs.c.arguments == to_jsonable_python(arguments)
    if connection.scalar(sa.select(jobs.c.job_id).where(queue.PENDING, jobs.c.kind == kind, same).limit(1)):
        raise RepeatedError("That is under way already.")
    return queue.enqueue(connection, kind, arguments, requested_by=desk.name)


def ask(
    desk: Desk, kind: str, about: object, *, begin: bool = True, again: bool = False, **arguments: Any
) -> Job | None:
    """A job that changes nothing, so anybody may ask. Its answer stands for as long as `about` does."""
    assert kind in QUESTIONS
    arguments["demo"] = desk.is_demo
    question = json.dumps(to_jsonable_python([about, arguments]), sort_keys=True)
    key = f"{kind} {hashlib.blake2b(question.encode(), digest_size=16).hexdigest()}"
    with desk.own.engine.begin() as connection:
        job = queue.find_job(connection, key)
        if job is None and begin:
            return queue.enqueue(connection, kind, arguments, key=key, requested_by=desk.name)
        if job and begin and again and job.state in ("failed", "cancelled"):
            return queue.retry(connection, job.job_id)
        return job


def latest(desk: Desk, kind: str, **arguments: Any) -> Job | None:
    """The newest job of a kind that has these arguments."""
    query = sa.select(*queue.COLUMNS).where(jobs.c.kind == kind, jobs.c.arguments.contains(arguments))
    with desk.workspace.engine.connect() as connection:
        row = connection.execute(query.order_by(jobs.c.job_id.desc()).limit(1)).first()
    return Job(*row) if row else None


def follow(desk: Desk, job_id: int) -> Job:
    with desk.own.engine.connect() as connection:
        return queue.read_job(connection, job_id)


def has_worker(desk: Desk) -> bool:
    with desk.own.engine.connect() as connection:
        return claims.count_workers(connection) > 0


def cancel(desk: Desk, job_id: int) -> None:
    with desk.acting("editor", "cancelled", f"job {job_id}") as connection:
        queue.cancel(connection, job_id)


def retry(desk: Desk, job_id: int) -> None:
    with desk.acting("editor", "retried", f"job {job_id}") as connection:
        if queue.read_job(connection, job_id).kind in FOR_ADMINS:
            desk.require(connection, "admin")
        queue.retry(connection, job_id)
