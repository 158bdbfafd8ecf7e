"""A simulated shop with six weeks of history, in which every page of the dashboard has something to show.

A holdout has run for five weeks. One test has shipped, a second is running, and more texts wait for review.
Each rewording sells better than the shop's own text by a planted share.
"""

from datetime import UTC, datetime, time, timedelta

import numpy as np
import polars as pl

from copylift.catalog.adding import add_copy
from copylift.catalog.copy import add_versions, record_checks
from copylift.catalog.importing import load_catalog
from copylift.catalog.queue import Selection
from copylift.catalog.review import decide_all
from copylift.events.loading import load_events
from copylift.events.rollups import refresh, refreshed
from copylift.experiments import lifecycle
from copylift.experiments.proposing import propose_test
from copylift.experiments.readout import read_out
from copylift.experiments.rollup import refresh_all
from copylift.files.tables import frame_table
from copylift.loop.deciding import holdout_plan
from copylift.serving.storefront import Storefront
from copylift.simulation.catalog import generate_catalog
from copylift.uplift.counts import import_counts

WEEKS, VIEWS_A_VISIT, SALES_A_VIEW = 6, 3, 0.03
SHIPPED, RUNNING = "clearer-sentences", "speak-to-the-shopper"
WORDINGS = {
    SHIPPED: ("This {} comes with {}.", 1.0),
    RUNNING: ("Your new {}, with {}!", 2.0),
    "waiting": ("Meet the {}: it has {}.", 0.5),
}
"""Each with its lift over the shop's own text, in units of the planted one."""
TAUGHT_PRODUCTS = 200


def reworded(catalog, name):
    parts = pl.col("description").str.to_lowercase().str.strip_suffix(".").str.split(", has ")
    text = pl.format(WORDINGS[name][0], parts.list.first(), parts.list.last())
    return catalog.select("product_id", text=text.str.replace(", ([^,]*)$", " and $1"))


def write(workspace, catalog, name, approve=True):
    """The wordings are true by their making, so the checks are skipped."""
    with workspace.engine.begin() as connection:
        written = add_versions(connection, reworded(catalog, name), "model")
        record_checks(connection, written.with_columns(problem=pl.lit(None, pl.String)))
        if approve:
            decide_all(connection, Selection(), "approve", "benchmark")


def teach(workspace, catalog, lift, checked):
    """Train the uplift model on counts of a few products, before there are events to read."""
    from copylift.uplift.training import train_uplift

    few, chance = catalog.head(TAUGHT_PRODUCTS), np.random.default_rng(0)
    texts = [few.select("product_id", text="description", units=0.0)]
    texts += [reworded(few, name).with_columns(units=units) for name, (_, units) in WORDINGS.items()]
    counts = pl.concat(texts).with_columns(views=5000)
    sales = chance.poisson(5000 * SALES_A_VIEW * (1 + lift * counts["units"].to_numpy()))
    table = frame_table(counts.drop("units").with_columns(sales=sales), "simulated counts")
    import_counts(workspace, table, randomized=True)
    train_uplift(workspace, checked=checked)


def trade(workspace, product_ids, opening, days, visits, lift):
    """Two visits in three are a new visitor's. The storefront chooses what each sees."""
    chance = np.random.default_rng(days.start)
    visit = np.arange(days.start * visits, days.stop * visits)
    visitor = np.where(chance.random(len(visit)) < 2 / 3, visit, chance.integers(0, visit + 1))
    of_visit = np.repeat(np.arange(len(visit)), chance.geometric(1 / VIEWS_A_VISIT, len(visit)))
    seconds = pl.Series(visit[of_visit] * 86_400 // visits)
    asked = pl.select(
        visitor_id=pl.format("v{}", pl.Series(visitor[of_visit])),
        product_id=product_ids.gather((chance.random(len(of_visit)) ** 2 * len(product_ids)).astype(int)),
        timestamp=opening + pl.duration(seconds=seconds),
        device=pl.Series(["phone", "desktop", "phone", "tablet"]).gather(visitor[of_visit] % 4),
    )
    views = Storefront(workspace).choose(asked)
    units = sum(pl.col("text").str.starts_with(form[:5]) * units for form, units in WORDINGS.values())
    orders = views.filter(pl.Series(chance.random(len(views))) < SALES_A_VIEW * (1 + lift * units))
    orders = orders.select(
        "visitor_id",
        "product_id",
        pl.col("timestamp") + timedelta(minutes=5),
        type=pl.lit("order"),
        quantity=1,
        amount=chance.lognormal(3.5, 0.5, len(orders)).round(2),
        currency=pl.lit("USD"),
    )
    views = views.drop("text", "html", "probability").with_columns(type=pl.lit("view"))
    events = pl.concat([views, orders], how="diagonal").sort("timestamp")
    events = events.with_columns(event_id=(pl.int_range(pl.len()) + (days.start + 100) * 10**8).cast(str))
    load_events(workspace, events.iter_slices(500_000), "simulated shop")
    refresh(workspace)


def fill(workspace, products, events, lift=0.06, checked=False):
    opening = datetime.combine(datetime.now(UTC).date(), time(), UTC) - timedelta(weeks=WEEKS)
    visits = int(events / (7 * WEEKS) / VIEWS_A_VISIT / (1 + SALES_A_VIEW)) + 1
    catalog = generate_catalog(products)
    load_catalog(workspace, catalog, "generated catalog")
    teach(workspace, catalog, lift, checked)

    def start(key, week, weeks, hypothesis):
        write(workspace, catalog, key)
        plan = {
            "hypothesis": hypothesis,
            "guardrails": ["order_value"],
            "secondary": ["revenue_per_visitor", "conversion"],
        }
        with refreshed(workspace) as connection:
            propose_test(connection, key, "description", visitors=weeks * 5 * visits, window_days=2, **plan)
            lifecycle.start(connection, key, opening + timedelta(weeks=week))

    for week in range(WEEKS):
        if week == 1:
            with refreshed(workspace) as connection:
                plan = holdout_plan(workspace.settings, "holdout", 0.3).changed(window_days=2)
                lifecycle.create(connection, plan)
                lifecycle.start(connection, plan.key, opening + timedelta(weeks=week))
            start(SHIPPED, week, 1, "Whole sentences sell more than a list of features.")
        if week == 3:
            readout = read_out(workspace, SHIPPED, "data")
            with refreshed(workspace) as connection:
                lifecycle.stop(connection, SHIPPED, opening + timedelta(weeks=week))
                lifecycle.ship(connection, SHIPPED, "new", readout)
            start(RUNNING, week, 3, "Copy that speaks to the shopper sells more.")
        trade(workspace, catalog["product_id"], opening, range(7 * week, 7 * week + 7), visits, lift)
    write(workspace, catalog, "waiting", approve=False)
    untrue = reworded(catalog.head(5), "waiting").with_columns(pl.col("text") + " It is waterproof to 30 m.")
    with workspace.engine.begin() as connection:
        add_copy(connection, untrue, "model")
    refresh_all(workspace)
