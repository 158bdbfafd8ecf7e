"""How far a shop has come, what waits for a person, and whether its data can be believed."""

from dataclasses import dataclass
from datetime import UTC, datetime, timedelta

import sqlalchemy as sa

from copylift.catalog.copy import IS_OWN, MAY_SHOW
from copylift.desk import work
from copylift.desk.experiments import Seen
from copylift.desk.session import QUESTIONS, Desk
from copylift.events.inbox import Backlog, read_backlog
from copylift.serving.linkage import STALE, Linkage, read_linkage
from copylift.serving.switch import original_since
from copylift.store.schema.catalog import copy_versions, exported_copy, products
from copylift.store.schema.events import loaded_days
from copylift.store.schema.experiments import experiments
from copylift.store.schema.jobs import jobs
from copylift.store.workspace import Workspace

FAILURES_SINCE = timedelta(days=1)


@dataclass(frozen=True)
class FirstSteps:
    products: bool
    events: bool
    written: bool
    approved: bool
    tested: bool


@dataclass(frozen=True)
class Health:
    linkage: Linkage
    backlog: Backlog
    original_since: datetime | None
    failed_jobs: int
    """Kinds of job whose latest run failed, within a day."""

    @property
    def silent(self) -> bool:
        last = self.linkage.last_view
        return last is not None and datetime.now(UTC) - last > STALE


def read_first_steps(workspace: Workspace) -> FirstSteps:
    found = (
        sa.exists().select_from(products),
        sa.exists().select_from(loaded_days),
        sa.exists().where(~IS_OWN),
        sa.exists().select_from(copy_versions).where(~IS_OWN, MAY_SHOW),
        sa.exists().where(experiments.c.started_at.is_not(None)),
    )
    with workspace.engine.connect() as connection:
        return FirstSteps(*connection.execute(sa.select(*found)).one())


def read_health(workspace: Workspace) -> Health:
    lately = jobs.c.finished_at > sa.func.now() - FAILURES_SINCE
    latest = sa.select(sa.func.max(jobs.c.job_id)).where(lately, jobs.c.kind.not_in(QUESTIONS))
    failed = sa.select(sa.func.count()).where(
        jobs.c.job_id.in_(latest.group_by(jobs.c.kind).correlate(None)), jobs.c.state == "failed"
    )
    linkage, backlog = read_linkage(workspace), read_backlog(workspace)
    with workspace.engine.connect() as connection:
        return Health(linkage, backlog, original_since(connection), connection.execute(failed).scalar_one())


def measuring_holdout(holdout: Seen | None, shipped: list[Seen]) -> Seen | None:
    """The holdout, if any copy has shipped while it ran. Until then its two arms see the same."""
    if holdout is None:
        return None
    start, end = holdout.experiment.phases[0].started_at, holdout.experiment.stopped_at or datetime.now(UTC)
    times = (test.decided_at for test in shipped if test.experiment.plan.tests_copy)
    return holdout if any(at and start <= at <= end for at in times) else None


def count_exported(workspace: Workspace) -> int:
    with workspace.engine.connect() as connection:
        return connection.execute(
            sa.select(sa.func.count(exported_copy.c.product_id.distinct()))
        ).scalar_one()


def run_demo(desk: Desk) -> None:
    work.request(desk, "ran", "the demo", "demo")
