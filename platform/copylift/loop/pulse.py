"""The shop's daily traffic, and whether it is steady enough to learn from."""

from collections.abc import Mapping
from datetime import UTC, date, datetime, time, timedelta
from math import ceil, sqrt
from statistics import median

import sqlalchemy as sa
from sqlalchemy.dialects.postgresql import insert

from copylift.events import activity
from copylift.events.rollups import refreshed
from copylift.experiments.wording import day_text
from copylift.jobs.notices import tell
from copylift.loop.pauses import Cause, begin_pause, end_pause
from copylift.store.schema.events import loaded_days, stale_imports
from copylift.store.schema.loop import daily_traffic
from copylift.store.workspace import Workspace

DAY = timedelta(days=1)
WEEKS_BACK, FEWEST_WEEKS = 4, 2
SPANS = (1, 7)
"""In days. A small shop's missing orders show only over a week."""
KEPT = timedelta(weeks=WEEKS_BACK, days=max(SPANS))
SUDDEN_FACTOR = 2
SURE = 5
"""Standard deviations of a Poisson count."""

Counts = Mapping[date, int]


def check_pulse(workspace: Workspace) -> list[str]:
    """Pause learning while events have stalled or have suddenly changed, and say how."""
    now = workspace.now()
    with refreshed(workspace) as connection:
        if (latest := activity.latest_event(connection, ["view"], until=now)) is None:
            return []
        _count_days(connection, latest.date(), now)
        days = connection.execute(sa.select(daily_traffic)).all()
        views, orders = ({day.day: getattr(day, name) for day in days} for name in ("views", "orders"))
        grew_at = max((day.grew_at for day in days if day.grew_at), default=now)
        patience = timedelta(hours=workspace.settings.stalled_after_hours)
        stall = f"No view has arrived since {day_text(grew_at.date())}. Check the tracking and the imports."
        faults: dict[Cause, str | None] = {
            "stalled": stall if now - grew_at > patience else None,
            "change": sudden_change(views, orders, ceil(patience / DAY)),
        }
        for cause, fault in faults.items():
            if fault is None:
                end_pause(connection, cause)
                continue
            since = begin_pause(connection, cause, fault, now)
            remedy = "It goes on by itself when traffic is as usual, or at once with `copylift loop resume`."
            tell(connection, "data", f"{cause} {since}", "Learning is paused", f"{fault} {remedy}")
    return [fault for fault in faults.values() if fault]


def sudden_change(views: Counts, orders: Counts, grace_days: int) -> str | None:
    """Compares the last whole days with the same weekdays of earlier weeks.

    Orders may come in a nightly file, so they have some days' grace to catch up with the views.
    """
    last = max((day for day, count in views.items() if count), default=date.max) - DAY
    reached = max((day - DAY for day, count in orders.items() if count), default=date.min)
    last_sold = min(last, max(reached, last - grace_days * DAY))
    for span in SPANS:
        for name, counts, end in (("views", views, last), ("orders", orders, last_sold)):
            recent, *earlier = (
                [end - timedelta(days=day, weeks=week) for day in range(span)]
                for week in range(WEEKS_BACK + 1)
            )
            # Neither an outage nor the shop's first, partial day is usual.
            usable = [days for days in earlier if all(views.get(day) and day > min(views) for day in days)]
            if len(usable) < FEWEST_WEEKS:
                continue
            seen, *before = (sum(counts.get(day, 0) for day in days) for days in (recent, *usable))
            low, high = sorted((seen, usual := median(before)))
            if high > SUDDEN_FACTOR * low and 2 * (sqrt(high) - sqrt(low)) > SURE:
                when = "on" if span == 1 else "in the week to"
                return (
                    f"There were {seen:,} {name} {when} {day_text(end)}, where about {usual:,.0f} are usual."
                )
    return None


def usual_day(connection: sa.Connection) -> tuple[float, float]:
    """Views and orders, in the mean over recent days."""
    means = (sa.func.coalesce(sa.func.avg(column), 0) for column in daily_traffic.c["views", "orders"])
    views, orders = map(float, connection.execute(sa.select(*means)).one())
    return views, orders


def _count_days(connection: sa.Connection, last: date, now: datetime) -> None:
    """Only the days that an import has touched since they were counted."""
    loaded = sa.select(loaded_days.c.day, sa.cast(sa.func.sum(loaded_days.c.import_id), sa.BigInteger))
    loaded = loaded.where(loaded_days.c.day.between(last - KEPT, last))
    loaded = loaded.where(loaded_days.c.import_id.not_in(sa.select(stale_imports.c.import_id)))
    imports = dict(connection.execute(loaded.group_by(loaded_days.c.day)).all())
    connection.execute(daily_traffic.delete().where(daily_traffic.c.day.not_in(imports)))
    known = {row.day: row for row in connection.execute(sa.select(daily_traffic))}
    views, lines = activity.views(), activity.order_lines()
    for day, total in imports.items():
        if (before := known.get(day)) and before.imports == total:
            continue
        seen = connection.execute(sa.select(sa.func.count()).where(_within(views, day))).scalar_one()
        sold = sa.select(sa.func.count(lines.c.order_id.distinct())).where(_within(lines, day))
        counted: dict[str, object] = {"views": seen, "orders": connection.scalar(sold), "imports": total}
        if seen > (before.views if before else 0):
            counted["grew_at"] = now
        entry = insert(daily_traffic).values(day=day, **counted)
        connection.execute(entry.on_conflict_do_update(index_elements=["day"], set_=counted))


def _within(rows: sa.Subquery, day: date) -> sa.ColumnElement[bool]:
    dawn = datetime.combine(day, time(), UTC)
    return (rows.c.occurred_at >= dawn) & (rows.c.occurred_at < dawn + DAY)
