"""The loop as a page shows it, and what a person may do to it."""

from dataclasses import dataclass
from datetime import datetime
from itertools import starmap
from typing import Any

import sqlalchemy as sa
from sqlalchemy.dialects.postgresql import distinct_on

from copylift.desk import work
from copylift.desk.session import QUESTIONS, Desk, unchanged
from copylift.jobs import notices, queue
from copylift.jobs.queue import Job
from copylift.jobs.schedules import Schedule, read_schedules
from copylift.loop import control, deciding, restoring
from copylift.loop.standing import Standing, read_standing
from copylift.store.models import find_model
from copylift.store.schema.catalog import copy_versions, products
from copylift.store.schema.jobs import jobs
from copylift.store.schema.models import models
from copylift.store.workspace import Workspace

JOBS, MODELS, SAMPLES = 15, 10, 3


@dataclass(frozen=True)
class ModelVersion:
    model_id: int
    kind: str
    created_at: datetime
    made_for: str | None
    report: dict[str, Any]
    promoted: bool
    pruned_at: datetime | None
    in_use: bool


def read_where(desk: Desk) -> Standing:
    with desk.workspace.engine.connect() as connection:
        return read_standing(connection, desk.workspace.now())


def read_timetable(desk: Desk) -> list[Schedule]:
    with desk.workspace.engine.connect() as connection:
        return read_schedules(connection, desk.workspace.settings, desk.workspace.now())


def read_work(desk: Desk) -> list[Job]:
    """Pending jobs, then the newest that somebody asked for or that failed."""
    notable = queue.PENDING | jobs.c.requested_by.is_not(None) | (jobs.c.state == "failed")
    query = sa.select(*queue.COLUMNS).where(notable, jobs.c.kind.not_in(QUESTIONS))
    newest = query.order_by(queue.PENDING.desc(), jobs.c.job_id.desc()).limit(JOBS)
    with desk.workspace.engine.connect() as connection:
        return [Job(*row) for row in connection.execute(newest)]


def read_notices(desk: Desk) -> list[notices.Notice]:
    with desk.workspace.engine.connect() as connection:
        return notices.read_notices(connection, JOBS)


def read_versions(desk: Desk) -> list[ModelVersion]:
    """Those in use, and the newest."""
    columns = models.c["model_id", "kind", "created_at", "made_for", "report", "promoted", "pruned_at"]
    with desk.workspace.engine.connect() as connection:
        kinds: Any = connection.scalars(sa.select(models.c.kind).distinct()).all()
        used = models.c.model_id.in_(
            [one.model_id for kind in kinds if (one := find_model(connection, kind))]
        )
        query = sa.select(*columns, used).order_by(used.desc(), models.c.model_id.desc()).limit(MODELS)
        return list(starmap(ModelVersion, connection.execute(query)))


def read_samples(workspace: Workspace, model_id: int) -> list[tuple[str, str]]:
    """A product's title, and what the model made for it."""
    own = copy_versions.c
    made = sa.select(own.product_id, own.text).where(own.model_id == model_id, own.available)
    firsts = made.ext(distinct_on(own.product_id)).order_by(own.product_id).limit(SAMPLES).subquery()
    query = sa.select(products.c.title, firsts.c.text).where(products.c.product_id == firsts.c.product_id)
    with workspace.engine.connect() as connection:
        return [(title, text) for title, text in connection.execute(query)]


def run(desk: Desk) -> None:
    work.request(desk, "ran", "the loop", "advance", begin=True)


def pause(desk: Desk) -> None:
    with desk.acting("editor", "paused", "the loop"):
        control.pause(desk.signed, desk.name)


def resume(desk: Desk, seen: Standing) -> None:
    """It lifts every pause, so it is refused if a new one has come."""
    with desk.acting("editor", "resumed", "the loop"):
        causes = ([one.cause for one in standing.pauses] for standing in (seen, read_where(desk)))
        unchanged(next(causes), next(causes), "why the loop is paused")
        control.resume(desk.signed)


def abandon(desk: Desk, seen: Standing) -> None:
    with desk.acting("editor", "abandoned the round of", "the loop", round=seen.round):
        unchanged(seen.round, read_where(desk).round, "the round")
        control.abandon(desk.signed)


def ships_automatically(desk: Desk) -> bool:
    with desk.workspace.engine.connect() as connection:
        return deciding.automatic_shipper(connection) is not None


def ship_automatically(desk: Desk, on: bool) -> None:
    with desk.acting("admin", "turned on" if on else "turned off", "automatic shipping") as connection:
        deciding.set_automatic_shipping(connection, on, desk.name)


def restore_model(desk: Desk, model_id: int) -> None:
    with desk.acting("editor", "restored", f"model {model_id}") as connection:
        restoring.restore_model(connection, model_id)


def restore_copy(desk: Desk, copy_set: str) -> None:
    """It ships without a test, as overruling a verdict does."""
    with desk.acting("admin", "restored", f"copy set {copy_set}") as connection:
        restoring.restore_copy_set(connection, copy_set)
