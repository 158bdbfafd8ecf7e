"""The shop's recent past, replayed as if a test had run on it."""

from dataclasses import dataclass
from datetime import UTC, datetime, timedelta

import numpy as np
import polars as pl
import sqlalchemy as sa
from numpy.typing import NDArray

from copylift.catalog.fields import IN_LISTINGS
from copylift.errors import NotReadyError
from copylift.events import activity
from copylift.events.rollups import refreshed
from copylift.events.shop import read_shop
from copylift.experiments import registry
from copylift.experiments.assignment import matches
from copylift.experiments.plan import Plan
from copylift.experiments.reading import Condition, read_activity
from copylift.experiments.scope import covers_some_products, is_tested
from copylift.experiments.summaries import metric_rows, read_traits
from copylift.experiments.totals import Course, add_up, enter
from copylift.stats.moments import Floats
from copylift.store.schema.catalog import products
from copylift.store.workspace import Workspace

SPAN = timedelta(days=28)
PAGES = ["view", "impression"]
NO_CATEGORIES = pl.DataFrame(schema={"product_id": pl.String, "category": pl.String})


@dataclass(frozen=True)
class History:
    """Each visitor's id, day of entry (from 0) and row of the primary metric."""

    ids: pl.Series
    entry_days: NDArray[np.int64]
    rows: Floats
    days: int
    window_days: int
    """The plan's window or, where the history is too short for that, half of the history."""
    share_left: float = 1

    @property
    def daily(self) -> NDArray[np.int64]:
        return np.bincount(self.entry_days, minlength=self.days)


def recent_history(workspace: Workspace, plan: Plan) -> History:
    workspace.progress("Reading the shop's history", 0, None)
    with refreshed(workspace) as connection:
        return read_history(connection, plan, datetime.now(UTC))


def _exposing(plan: Plan) -> list[str]:
    """The events by which visitors would have entered. Many more see a listing than open a product."""
    if plan.field in IN_LISTINGS:
        return ["impression"]
    return ["view"] if plan.tests_copy else PAGES


def read_history(connection: sa.Connection, plan: Plan, until: datetime) -> History:
    """Up to 28 whole days of visitors whose windows had closed by `until`, entered at their first page."""
    events, zone = activity.everything(), read_shop(connection).zone
    window, pages = timedelta(days=plan.window_days), _exposing(plan)
    end = activity.latest_event(connection, pages, until - timedelta(microseconds=1)) or until
    recent = events.c.occurred_at.between(end - window - SPAN, end)
    start = connection.scalar(
        sa.select(sa.func.min(events.c.occurred_at)).where(recent, events.c.type.in_(pages))
    )
    span = end - (start or end)
    window = min(window, timedelta(days=span.days // 2))
    days = (span - window).days
    if not window:
        raise NotReadyError(
            f"The shop's history holds less than two days of {pages[0]}s. Import more events."
        )

    def exposed(rows: sa.Subquery) -> Condition:
        entered = sa.and_(rows.c.type.in_(pages), rows.c.occurred_at < start + timedelta(days=days))
        if not covers_some_products(plan):
            return entered
        return sa.and_(
            entered, rows.c.product_id.in_(sa.select(products.c.product_id).where(is_tested(plan)))
        )

    course, parts = Course([start], end, window, zone), []
    for part in read_activity(connection, plan, course, exposed, start):
        entered = enter(part.events, course).with_columns(day=(pl.col("exposed_at") - start).dt.total_days())
        if plan.audience:
            traits = pl.DataFrame(read_traits(entered["traits"], list(plan.audience)))
            entered = entered.filter(matches(traits, plan.audience))
        parts.append(add_up(entered, part, course, plan, NO_CATEGORIES)[0])
    visitors, metric = pl.concat(parts), plan.measured[plan.primary]
    rows = metric_rows(visitors, metric, metric.caps(visitors))
    return History(
        visitors["visitor_id"],
        visitors["day"].to_numpy(),
        rows if plan.cuped else rows[:, :2],
        days,
        window.days,
        share_left(connection, plan),
    )


def share_left(connection: sa.Connection, plan: Plan) -> float:
    """Of all visitors, those who may enter: a running holdout's enter no test of copy."""
    running = registry.find(connection, "running") if plan.tests_copy else []
    return 1 - sum(other.plan.coverage for other in running if other.plan.holdout)
