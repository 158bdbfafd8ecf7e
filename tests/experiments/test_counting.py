"""Who counts, in which arm, and with what."""

from dataclasses import asdict
from datetime import UTC, datetime, timedelta

import numpy as np
import polars as pl
import pytest
import sqlalchemy as sa

from copylift.events.configuring import configure_shop
from copylift.events.removal import erase_visitor
from copylift.experiments import lifecycle, reading, registry
from copylift.experiments.cohorts import Cohorts
from copylift.experiments.rollup import refresh_all
from copylift.store.schema.experiments import cohort_members
from tests.experiments.conftest import START, checks, day, event, ids, orders, result, traffic, views

REVENUE = "revenue_per_visitor"


@pytest.fixture
def visitor(shop):
    """A visitor of arm a. One other is in that arm and two are in b; they buy nothing."""
    shop.start()
    (first, second), others = shop.in_arm("a", 2), shop.in_arm("b", 2)
    shop.send(event("view", second, 0.1, "a"), *(event("view", one, 0.1, "b") for one in others))
    return first


def revenue_of_a(readout):
    assert readout.arms == {"a": 2, "b": 2}
    return result(readout, REVENUE).control * 2


def test_three_exposures_are_one_visitor_from_the_earliest(shop, visitor):
    exposures = (event("exposure", visitor, at, "a") for at in (0.9, 0.2, 1.6))
    late = event("order", visitor, 1.7, amount=99)  # within a day of the others, but not of the earliest
    shop.send(*exposures, event("order", visitor, 0.3, amount=20), late)
    assert revenue_of_a(shop.read()) == 20


def test_an_order_before_the_exposure_is_reported_and_not_counted(shop, visitor):
    minute = 1 / 1440
    bought = (event("order", visitor, 0.5 + at, amount=amount) for at, amount in ((-minute, 7), (minute, 20)))
    shop.send(event("exposure", visitor, 0.5, "a"), *bought)
    readout = shop.read()
    assert (revenue_of_a(readout), readout.early_orders) == (20, 1)
    assert not checks(readout)["early_orders"].withholds


def test_an_exposure_may_arrive_after_its_order(shop, visitor):
    shop.send(event("order", visitor, 0.6, amount=20))
    assert shop.read(until=3).enrolled == 3
    shop.send(event("exposure", visitor, 0.5, "a"))
    assert revenue_of_a(shop.read()) == 20


def test_a_visitor_who_signs_in_stays_in_the_first_arm(shop, visitor):
    account = shop.in_arm("b", 3)[-1]
    shop.send(event("view", visitor, 0.2, "a"), event("view", account, 0.4, "b"))
    assert shop.read().enrolled == 5
    shop.send(event("view", visitor, 0.3, user_id=account), event("order", account, 0.5, amount=20))
    readout = shop.read()
    assert (revenue_of_a(readout), result(readout, REVENUE).treatment) == (20, 0)
    assert (readout.mixed_units, readout.wrong_arm) == (1, 0)
    assert "25.0%" in checks(readout)["mixed_arms"].message


def test_refunds_are_netted_and_currencies_kept_apart(shop, visitor):
    configure_shop(shop.workspace, currency="USD")
    shop.send(
        event("exposure", visitor, 0.2, "a"),
        event("order", visitor, 0.3, amount=20, currency="USD", order_id="o1"),
        event("order", visitor, 0.4, amount=3_000, currency="JPY", order_id="o2"),
    )
    assert revenue_of_a(shop.read(until=20)) == 20
    shop.send(event("refund", None, 21, amount=5, currency="USD", order_id="o1"))
    readout = shop.read()
    assert revenue_of_a(readout) == 15
    assert "currency" in checks(readout)


def test_an_erased_visitor_leaves_the_rollup(shop, visitor):
    shop.send(event("exposure", visitor, 0.2, "a"))
    assert shop.read().enrolled == 4
    erase_visitor(shop.workspace, visitor)
    refresh_all(shop.workspace)
    with shop.workspace.engine.connect() as connection:
        cohorts = Cohorts(connection, registry.get(connection, "t"))
        stored = {name for day in cohorts.days() for name in cohorts.read(day, "visitors")["visitor_id"]}
        assert stored == set(connection.scalars(sa.select(cohort_members.c.visitor_id)))
    assert visitor not in stored
    assert shop.read().enrolled == 3


def test_visitors_who_saw_the_candidates_are_not_counted(shop):
    shop.start(fresh_since=day(-40))
    explored = [event("view", f"v{number}", at, probability=0.25) for number, at in enumerate((-50, -35, -1))]
    shop.send(*explored, event("view", "v3", -1), views(shop.assigned(10), 0.5))
    readout = shop.read()
    assert (readout.enrolled, readout.not_fresh) == (8, 2)


def test_days_are_the_shops_through_a_clock_change(shop):
    configure_shop(shop.workspace, time_zone="America/Los_Angeles")
    shop.start(datetime(2025, 3, 8, tzinfo=UTC))
    hourly = views(shop.assigned(24 * 4), 5 - 1 / 24 + (pl.int_range(pl.len()) + 0.5) / 24)
    shop.send(hourly)
    readout = shop.read(until=12)
    assert readout.time_zone == "America/Los_Angeles"
    assert [(one.value[5:], one.visitors) for one in readout.days[:4]] == [
        *(("03-07", 8), ("03-08", 24), ("03-09", 23), ("03-10", 24))
    ]
    assert readout.enrolled == 24 * 4 - 1


@pytest.mark.parametrize("returning", [0, 0.3])
def test_a_change_of_weights_is_no_effect_and_no_mismatch(shop, returning):
    plan = shop.start(weights=[0.9, 0.1], primary="conversion", window_days=7).plan

    def phase(visitors, at, every):
        buyers = visitors.filter(pl.int_range(pl.len()).over("arm") % every == every // 2)
        return views(visitors, at), orders(buyers, at + 0.1)

    shop.send(*phase(shop.assigned(10_000), 0.5, 50))
    shop.do(lifecycle.update, plan.changed(weights=[0.5, 0.5]), day(2))
    shop.send(*phase(shop.assigned(10_000, "w"), 2.5, 25))
    if returning:
        shop.send(*phase(shop.assigned(int(10_000 * returning)), 2.5, 8))
    readout = shop.read(until=10)
    assert readout.results[0].lift == pytest.approx(0, abs=0.005)
    assert (readout.visitors, readout.srm_p > 0.5, readout.verdict) == (20_000, True, "wait")


def test_metrics_of_ones_own(shop):
    own = {
        "carts_per_view": {"total": "count:add_to_cart", "per": "views"},
        "tips": {"total": "amount:tip"},
        "capped": {"total": "revenue", "per": "orders", "cap": 0.9},
    }
    shop.start(metrics=own, primary="add_to_cart", secondary=[*own, "event:tip", "revenue_per_view"])
    everyone = shop.assigned(300)
    a = everyone.filter(arm="a").head(100).select("visitor_id")
    shop.send(
        views(everyone.filter(pl.int_range(pl.len()).over("arm") < 100), 0.1),
        pl.concat([a.head(10), a.head(5)]).with_columns(type=pl.lit("add_to_cart"), at=0.2),
        a.head(4).with_columns(type=pl.lit("tip"), at=0.2, amount=2.5),
        orders(pl.concat([a.head(20), *[a.head(1)] * 9]), 0.3),
    )
    readout = shop.read()
    assert {one.metric: one.control for one in readout.results} == pytest.approx(
        {"add_to_cart": 0.1, "carts_per_view": 0.15, "tips": 0.1, "capped": 20, "event:tip": 0.04}
        | {"revenue_per_view": 5.8}
    )
    assert readout.caps == {"capped": [20, 1]}


def test_cuped_uses_the_past_and_says_when_there_is_none(shop):
    shop.start(primary=REVENUE)
    everyone = shop.assigned(1_000)
    habit = pl.Series(np.random.default_rng(0).gamma(2, 10, 1_000).round(2))
    entry = pl.int_range(pl.len()) / 37
    shop.send(views(everyone, entry), orders(everyone, entry + 0.1, habit + pl.int_range(pl.len()) % 5))
    unknown, *others = shop.read().results
    assert (unknown.cuped, unknown.effect) == (False, unknown.raw_effect)
    assert not any(one.cuped for one in others)

    shop.send(orders(everyone, -3, habit))
    known = shop.read().results[0]
    assert (known.cuped, known.raw_effect) == (True, pytest.approx(unknown.effect))
    assert np.ptp(known.interval) < 0.15 * np.ptp(unknown.interval)


def test_lift_by_segment_and_by_the_category_of_what_was_seen_and_sold(shop):
    shop.stock({"p1": "shoes", "p2": "hats"})
    shop.start(visitors=6_000)
    number = pl.int_range(pl.len())
    visitors = shop.assigned(6_000).with_columns(
        device=pl.when(number == 0).then(pl.lit("watch")).when(number % 2 == 0).then(pl.lit("phone")),
        session=number.cast(str),
    )
    boosted = pl.when(arm="b", device="phone").then(0.4).otherwise(0.1)
    hats = traffic(visitors.with_columns(product_id=pl.lit("p2")), 0.1, seed=1)
    shop.send(traffic(visitors, boosted), hats)
    readout = shop.read(until=2)

    found = {(one.dimension, one.value): one.results[0] for one in readout.segments + readout.categories}
    assert {place[1]: one.significant for place, one in found.items()} == {
        "phone": True,
        "(not set)": False,
        "watch": False,
        "shoes": True,
        "hats": False,
    }
    assert found["device", "watch"].note == "not enough data"
    assert found["product category", "shoes"].treatment == pytest.approx(0.25, abs=0.02)


def flat(value, path=""):
    if isinstance(value, dict | list | tuple):
        parts = value.items() if isinstance(value, dict) else enumerate(value)
        return {key: leaf for name, part in parts for key, leaf in flat(part, f"{path}.{name}").items()}
    return {path: value.isoformat() if hasattr(value, "isoformat") else value}


def test_a_refreshed_rollup_equals_one_rebuilt_in_parts(shop, monkeypatch):
    shop.stock({"p0": "shoes", "p1": "hats"})
    shop.start(window_days=2, metrics={"capped": {"total": "revenue", "cap": 0.9}}, secondary=["capped"])
    random = np.random.default_rng(3)
    visits = shop.assigned(600)[random.integers(0, 600, 2_000)].with_columns(
        product_id=pl.format("p{}", pl.int_range(pl.len()) % 2), device=pl.col("visitor_id").str.tail(1)
    )
    events = traffic(visits, 0.3, first=-2, days=12).sort("at")
    events = events.with_columns(order_id=pl.when(type="order").then(pl.int_range(pl.len()).cast(str)))
    late = events.gather_every(7)
    refunds = (
        events.filter(type="order")
        .gather_every(9)
        .select("order_id", "visitor_id", type=pl.lit("refund"), at=10.0)
    )
    sign_ins = views(ids(30), 9.5).with_columns(user_id=pl.format("v{}", pl.int_range(100, 130)))
    on_time = events.filter(pl.int_range(pl.len()) % 7 > 0)
    for part in (*on_time.iter_slices(500), late.tail(60), refunds, late.head(-60), sign_ins):
        shop.send(part)
        refreshed = shop.read()
        if part is not sign_ins and part["at"].max() < 8:
            continue
        shop.do(lambda connection: Cohorts(connection, registry.get(connection, "t")).clear())
        with monkeypatch.context() as patch:
            patch.setattr(reading, "EVENTS_AT_ONCE", 1_000)
            assert flat(asdict(refreshed)) == pytest.approx(flat(asdict(shop.read())))
    assert refreshed.enrolled > 500
    assert refreshed.mixed_units > 0


def test_a_daily_refresh_reads_nothing_from_before_the_open_windows(shop, monkeypatch):
    shop.start(metrics={"capped": {"total": "views", "cap": 0.9}}, secondary=["capped"])
    everyone = shop.assigned(100)
    shop.send(*(views(everyone, at + 0.5) for at in range(20)))
    shop.read()
    read = []
    monkeypatch.setattr("copylift.experiments.reading.Activity", lambda *parts, make=reading.Activity: (
        read.append(parts[0]) or make(*parts)
    ))  # fmt: skip
    opened = []
    monkeypatch.setattr(
        Cohorts, "read", lambda *given, read=Cohorts.read: opened.append(given[1]) or read(*given)
    )
    shop.send(views(shop.assigned(110), 20.5))
    assert shop.read().enrolled == 110
    assert read[0]["occurred_at"].min() > START + timedelta(days=19)
    assert START.date() not in opened
