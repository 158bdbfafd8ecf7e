import itertools
from datetime import UTC, datetime, timedelta

import numpy as np
import polars as pl
import pytest

from copylift.catalog.copy import add_versions, create_copy_set
from copylift.catalog.importing import load_catalog
from copylift.events.loading import load_events
from copylift.events.rollups import refreshed
from copylift.experiments import lifecycle
from copylift.experiments.enrolment import assigner_for
from copylift.experiments.plan import Plan
from copylift.experiments.readout import read_out
from tests.catalog.stored import approve

START = datetime(2025, 3, 3, tzinfo=UTC)


def day(number):
    return START + timedelta(days=number)


def ids(count, prefix="v"):
    return pl.select(visitor_id=pl.format(prefix + "{}", pl.int_range(count)))


class Shop:
    """Runs the test "t" on a real workspace, with times given in days from START."""

    def __init__(self, workspace):
        self.workspace = workspace
        self._loads = itertools.count()

    def do(self, step, *arguments, **options):
        with refreshed(self.workspace) as connection:
            return step(connection, *arguments, **options)

    def start(self, at=START, **fields):
        plan = Plan(**({"key": "t", "arms": ["a", "b"], "window_days": 1} | fields))
        self.do(lifecycle.create, plan)
        return self.do(lifecycle.start, plan.key, at)

    def stock(self, categories, **copy_sets):
        """Products by category, and copy sets by the products that they rewrite."""
        catalog = pl.DataFrame({"product_id": list(categories), "category": list(categories.values())})
        described = catalog.with_columns(title="product_id", description=pl.format("old {}", "product_id"))
        load_catalog(self.workspace, described, "test")
        for name, products in copy_sets.items():
            texts = pl.DataFrame({"product_id": products, "text": [f"{name} {one}" for one in products]})
            self.do(create_copy_set, name, self.do(approve, self.do(add_versions, texts, "model")))

    def assigned(self, count, prefix="v", key="t"):
        visitors = ids(count, prefix)
        return visitors.with_columns(self.do(assigner_for, key).arms(visitors), experiment=pl.lit(key))

    def in_arm(self, arm, count=1):
        return self.assigned(20 * count + 100).filter(arm=arm)["visitor_id"].head(count).to_list()

    def send(self, *parts):
        """Frames or dicts of the plain table's columns, with `at` for the time."""
        frames = [part if isinstance(part, pl.DataFrame) else pl.DataFrame([part]) for part in parts]
        rows = pl.concat(frames, how="diagonal_relaxed")
        numbered = pl.format(f"e{next(self._loads)}-{{}}", pl.int_range(pl.len()))
        when = START + pl.duration(microseconds=(pl.col("at") * 86_400e6).round().cast(pl.Int64))
        rows = rows.with_columns(timestamp=when, event_id=numbered)
        product = pl.col("product_id").fill_null("p1") if "product_id" in rows else pl.lit("p1")
        rows = rows.with_columns(product_id=pl.when(pl.col("type") != "refund").then(product))
        report = load_events(self.workspace, [rows.drop("at")], "test")
        assert report.rejected == 0, report
        return report

    def read(self, until=None, key="t"):
        """`until` sends a passer-by at that time, so that the data reach it."""
        if until is not None:
            self.send(event("view", "passer-by", until))
        return read_out(self.workspace, key, now="data")


def event(kind, visitor, at, arm=None, **columns):
    logged = {"experiment": "t", "arm": arm} if arm else {}
    return {"type": kind, "visitor_id": visitor, "at": float(at), **logged, **columns}


def views(visitors, at):
    return visitors.with_columns(type=pl.lit("view"), at=at)


def orders(visitors, at, amount=20.0):
    return visitors.with_columns(type=pl.lit("order"), at=at, quantity=1, amount=amount).drop(
        "experiment", "arm", strict=False
    )


def traffic(visitors, rates, first=0, days=1, seed=0):
    """A view for each visitor, spread evenly over the days, and an order at their arm's rate."""
    random = np.random.default_rng(seed)
    seen = views(visitors, first + pl.int_range(pl.len()) / pl.len() * days * 0.999)
    rate = pl.col("arm").replace_strict(rates) if isinstance(rates, dict) else rates
    buyers = seen.filter(pl.Series(random.random(len(seen))) < rate)
    amounts = pl.Series(random.lognormal(3, 0.5, len(buyers)).round(2))
    return pl.concat([seen, orders(buyers, pl.col("at") + 0.0005, amounts)], how="diagonal")


def result(readout, metric):
    return next(one for one in readout.results if one.metric == metric)


def checks(readout):
    return {finding.check: finding for finding in readout.health}


@pytest.fixture
def shop(workspace):
    return Shop(workspace)
