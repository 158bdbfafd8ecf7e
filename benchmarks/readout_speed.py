"""A full readout against per-visitor SQL into tea-tasting, and the cost of the daily refresh.

python -m benchmarks.readout_speed FOLDER --events 5000000

The first run fills a workspace in FOLDER with simulated events. `--step` runs one part, to time it alone.
"""

import argparse
import time
from datetime import UTC, datetime, timedelta
from pathlib import Path

import numpy as np
import polars as pl
import sqlalchemy as sa
import tea_tasting as tt

from copylift.catalog.importing import load_catalog
from copylift.events import activity, rollups
from copylift.events.loading import load_events
from copylift.experiments import lifecycle, registry
from copylift.experiments.assignment import Assigner
from copylift.experiments.cohorts import Cohorts
from copylift.experiments.plan import Plan
from copylift.experiments.readout import read_out
from copylift.experiments.rollup import refresh_all
from copylift.settings import Settings
from copylift.store.bulk import read_frame
from copylift.store.workspace import open_workspace

START = datetime(2025, 3, 3, tzinfo=UTC)
DAYS_BEFORE, DAYS = 7, 35
PRODUCTS, VIEWS_A_VISIT = 2_000, 3
PLAN = Plan(key="speed", arms=["a", "b"], method="spending", visitors=10**7, guardrails=["refund_rate"])

# The peer reads the raw tables in one pass, with no joined ids, bots, currencies, segments or health checks.
PER_VISITOR = """
WITH first AS (
    SELECT visitor_id, min(occurred_at) AS exposed_at, min(arm) AS variant FROM events
    WHERE experiment = 'speed' AND occurred_at >= :start GROUP BY visitor_id
), rows AS (
    SELECT visitor_id, variant, type, quantity, amount::float8, occurred_at < :start AS past
    FROM first JOIN events USING (visitor_id)
    WHERE exposed_at < :closed AND occurred_at < exposed_at + interval '7 days'
)
SELECT variant,
    count(*) FILTER (WHERE type = 'view' AND NOT past) AS views,
    count(*) FILTER (WHERE type = 'order' AND NOT past) AS orders,
    coalesce(sum(quantity) FILTER (WHERE type = 'order' AND NOT past), 0) AS units,
    coalesce(sum(amount) FILTER (WHERE type = 'order' AND NOT past), 0) AS revenue,
    count(*) FILTER (WHERE type = 'view' AND past) AS past_views,
    coalesce(sum(quantity) FILTER (WHERE type = 'order' AND past), 0) AS past_units,
    coalesce(sum(amount) FILTER (WHERE type = 'order' AND past), 0) AS past_revenue
FROM rows GROUP BY visitor_id, variant
"""


def day_of_events(day, events):
    """Two visits in three are a new visitor's; the rest are of anyone seen before."""
    random = np.random.default_rng(day + DAYS_BEFORE)
    visits = int(events / (DAYS_BEFORE + DAYS) / VIEWS_A_VISIT / 1.03)
    seen = (day + DAYS_BEFORE) * visits
    visitor = np.where(
        random.random(visits) < 2 / 3, seen + np.arange(visits), random.integers(0, seen + 1, visits)
    )
    rows = pl.DataFrame({"number": visitor, "second": np.sort(random.integers(0, 86_000, visits))})
    rows = rows.with_columns(visitor_id=pl.format("v{}", pl.col("number") * 2_654_435_761 % 2**40))
    rows = rows.with_columns(Assigner.of(PLAN).arms(rows), experiment=pl.lit(PLAN.key))
    rows = rows[np.repeat(np.arange(visits), random.geometric(1 / VIEWS_A_VISIT, visits))]
    views = rows.select(
        "visitor_id",
        *(["experiment", "arm"] if day >= 0 else []),
        timestamp=START + pl.duration(days=day, seconds="second"),
        type=pl.lit("view"),
        product_id=pl.format("p{}", pl.Series(random.integers(0, PRODUCTS, len(rows)))),
        device=pl.lit(pl.Series(["phone", "desktop", "tablet"])).gather(pl.col("number") % 3),
    )
    sold = views.filter(random.random(len(views)) < 0.03).drop("experiment", "arm", strict=False)
    orders = sold.with_columns(
        pl.col("timestamp") + timedelta(minutes=5),
        type=pl.lit("order"),
        quantity=1,
        amount=random.lognormal(3.5, 0.8, len(sold)).round(2),
    )
    number = pl.int_range(pl.len()) + (day + 100) * 10**8
    return (
        pl.concat([views, orders], how="diagonal").sort("timestamp").with_columns(event_id=number.cast(str))
    )


def load_days(workspace, days, events):
    load_events(workspace, (day_of_events(day, events) for day in days), "simulated")


def seconds(work, repeat=1):
    times = []
    for _ in range(repeat):
        started = time.perf_counter()
        outcome = work()
        times.append(time.perf_counter() - started)
    return min(times), outcome


def next_day(workspace):
    with workspace.engine.connect() as connection:
        return (activity.latest_view(connection) - START).days + 1


def prepare(workspace, events, days):
    with workspace.engine.begin() as connection:
        fresh = not registry.find(connection)
    if fresh:
        names = pl.select(product_id=pl.format("p{}", pl.int_range(PRODUCTS)))
        category = pl.format("category {}", pl.int_range(PRODUCTS) % 10)
        load_catalog(
            workspace, names.with_columns(title="product_id", description="product_id", category=category), ""
        )
        with workspace.engine.begin() as connection:
            lifecycle.create(connection, PLAN)
            lifecycle.start(connection, PLAN.key, START)
    for day in range(-DAYS_BEFORE if fresh else next_day(workspace), days, 7):
        load_days(workspace, range(day, min(day + 7, days)), events)
        rollups.refresh(workspace)
    with workspace.engine.connect().execution_options(isolation_level="AUTOCOMMIT") as connection:
        connection.exec_driver_sql("VACUUM ANALYZE events, order_lines")
    refresh_all(workspace)


def time_refresh(workspace, events):
    day = next_day(workspace)
    load_days(workspace, [day], events)
    shared, _ = seconds(lambda: rollups.refresh(workspace))
    own, _ = seconds(lambda: refresh_all(workspace))
    print(f"refresh after day {day + 1}: {own:.2f} s, after {shared:.2f} s for the events' own rollups")


def time_rebuild(workspace):
    with workspace.engine.begin() as connection:
        Cohorts(connection, registry.get(connection, PLAN.key)).clear()
    print(f"rebuilding the test's rollup: {seconds(lambda: refresh_all(workspace))[0]:.1f} s")


def tea_tasting(workspace, closed):
    kinds = {"variant": sa.Text} | dict.fromkeys(
        ["views", "orders", "units", "revenue", "past_views", "past_units", "past_revenue"], sa.Double
    )
    query = sa.text(PER_VISITOR).bindparams(start=START, closed=closed).columns(**kinds)
    with workspace.engine.connect() as connection:
        visitors = read_frame(connection, query).with_columns(bought=(pl.col("orders") > 0).cast(int))
    experiment = tt.Experiment(
        rpm=tt.RatioOfMeans("units", "views", "past_units", "past_views"),
        revenue=tt.Mean("revenue", "past_revenue"),
        conversion=tt.Mean("bought"),
        order_value=tt.RatioOfMeans("revenue", "orders"),
        sample_ratio=tt.SampleRatio(),
    )
    return len(visitors), experiment.analyze(visitors, control="a")


def time_readout(workspace, repeat):
    ours, readout = seconds(lambda: read_out(workspace, PLAN.key, "data"), repeat=3)
    closed = START + timedelta(days=len(readout.looks))
    peer, (visitors, theirs) = seconds(lambda: tea_tasting(workspace, closed), repeat)
    assert visitors == readout.visitors
    assert np.isclose(theirs["rpm"].control, readout.results[0].control, rtol=0.01)
    print(
        f"{readout.enrolled:,} visitors, {len(readout.looks)} looks: readout {ours:.3f} s, "
        f"per-visitor SQL into tea-tasting {peer:.1f} s, {peer / ours:.0f}×"
    )


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path)
    parser.add_argument("--events", type=int, default=5_000_000)
    parser.add_argument("--step", choices=["half", "whole", "refresh", "readout", "rebuild"])
    options = parser.parse_args()
    with open_workspace(Settings(home=options.folder)) as workspace:
        steps = {
            "half": lambda: prepare(workspace, options.events, DAYS // 2 - 1),
            "whole": lambda: prepare(workspace, options.events, DAYS - 1),
            "refresh": lambda: time_refresh(workspace, options.events),
            "readout": lambda: time_readout(workspace, repeat=3 if options.events < 20_000_000 else 1),
            "rebuild": lambda: time_rebuild(workspace),
        }
        for step in (
            [options.step] if options.step else ["half", "refresh", "whole", "refresh", "readout", "rebuild"]
        ):
            steps[step]()


if __name__ == "__main__":
    main()
