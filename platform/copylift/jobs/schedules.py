"""Schedules: cron lines in the settings, each of which queues the job of its name."""

from collections.abc import Collection
from dataclasses import dataclass
from datetime import UTC, datetime
from zoneinfo import ZoneInfo

import sqlalchemy as sa
from cronsim import CronSim
from sqlalchemy.dialects.postgresql import insert

from copylift.jobs.queue import COLUMNS, Job, enqueue
from copylift.settings import Settings
from copylift.store.schema.events import shop
from copylift.store.schema.jobs import jobs, schedules

SETTING = "schedule_"


@dataclass(frozen=True)
class Schedule:
    name: str
    cron: str
    time_zone: str
    due_at: datetime | None
    """None where it is off. It lies in the past while no worker runs."""
    last_job: Job | None

    @property
    def wording(self) -> str:
        return "Off" if self.due_at is None else CronSim(self.cron, self.due_at).explain()

    def is_due(self, now: datetime) -> bool:
        """Not while its last job is pending, so that ticks never pile up."""
        return bool(self.due_at and self.due_at <= now and not (self.last_job and self.last_job.pending))


def read_schedules(connection: sa.Connection, settings: Settings, now: datetime) -> list[Schedule]:
    zone = connection.scalar(sa.select(shop.c.time_zone)) or "UTC"
    query = sa.select(*schedules.c["name", "ticked_at"], *COLUMNS)
    rows = connection.execute(query.outerjoin(jobs, jobs.c.job_id == schedules.c.job_id))
    known = {name: (ticked_at, Job(*job) if job[0] else None) for name, ticked_at, *job in rows}
    return [
        Schedule(name, cron, zone, next_tick(cron, zone, ticked_at), job)
        for name, cron in _lines(settings).items()
        for ticked_at, job in [known.get(name, (now, None))]
    ]


def _lines(settings: Settings) -> dict[str, str]:
    lines = {name.removeprefix(SETTING): line for name, line in settings if name.startswith(SETTING)}
    return lines if settings.source_folder or settings.source_query else lines | {"pull": "off"}


def next_tick(cron: str, zone: str, after: datetime) -> datetime | None:
    """As Debian's cron: a daily job runs once on the days when the clocks change."""
    if cron == "off":
        return None
    ticks = (tick.astimezone(UTC) for tick in CronSim(cron, after.astimezone(ZoneInfo(zone))))
    # Within a repeated hour, the next tick by the wall may lie in the hour's first pass.
    return next((tick for tick in ticks if tick > after), None)


def start_schedules(connection: sa.Connection, settings: Settings, now: datetime) -> None:
    first_seen = [{"name": name, "ticked_at": now} for name in _lines(settings)]
    connection.execute(insert(schedules).values(first_seen).on_conflict_do_nothing())
    # A clock that was once set far ahead must not silence a schedule until then.
    connection.execute(schedules.update().where(schedules.c.ticked_at > now).values(ticked_at=now))


def queue_due(
    connection: sa.Connection, settings: Settings, now: datetime, only: Collection[str] | None = None
) -> list[Job]:
    """However many ticks a schedule has missed, it queues one job."""
    if not any(schedule.is_due(now) for schedule in read_schedules(connection, settings, now)):
        return []
    connection.execute(sa.select(schedules.c.name).order_by(schedules.c.name).with_for_update())
    queued = []
    for schedule in read_schedules(connection, settings, now):  # again, as another worker may have come first
        if schedule.is_due(now) and (only is None or schedule.name in only):
            queued.append(enqueue(connection, schedule.name))
            ticked = schedules.update().filter_by(name=schedule.name)
            connection.execute(ticked.values(ticked_at=now, job_id=queued[-1].job_id))
    return queued
