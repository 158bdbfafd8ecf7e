"""What keeps a loop safe while nobody watches: approval, looks, harm, pauses."""

import dataclasses
from datetime import date, timedelta

import polars as pl
import pytest
import sqlalchemy as sa

from copylift.catalog.copy import read_copy
from copylift.errors import InputError
from copylift.events.loading import load_events
from copylift.experiments import lifecycle, registry
from copylift.jobs.notices import read_notices
from copylift.loop import control, exploring, runner
from copylift.loop.deciding import set_automatic_shipping
from copylift.loop.history import read_rounds
from copylift.loop.pulse import check_pulse, sudden_change
from copylift.loop.standing import read_standing
from copylift.loop.watching import take_look, watch
from copylift.serving.storefront import Storefront
from copylift.simulation.shop import OPENING
from copylift.store.schema.loop import taken_looks
from copylift.tasks.advancing import advance_round
from tests.experiments.conftest import Shop, day, event, orders, traffic
from tests.loop.test_round import Partial, live_copy, ready_to_test, traffic_of  # noqa: F401
from tests.loop.test_upsets import begin


def at(workspace, moment):
    return dataclasses.replace(workspace, now=lambda: moment)


def told(workspace):
    with workspace.engine.connect() as connection:
        return [(notice.topic, notice.title) for notice in reversed(read_notices(connection))]


def standing_of(workspace):
    with workspace.engine.connect() as connection:
        return read_standing(connection, workspace.now())


def test_a_winner_waits_for_a_person(ready_to_test):  # noqa: F811
    with ready_to_test.engine.begin() as connection:
        set_automatic_shipping(connection, False, "test")
    shop = traffic_of(ready_to_test, Partial, effect=0.5)
    shop.advance()
    with pytest.raises(InputError, match="does not ship"):
        control.approve(ready_to_test)
    shop.trade_week()
    for _ in range(2):
        standing = shop.advance()
        assert (standing.needs_approval, standing.outcome) == (True, None)
    assert "new" not in live_copy(ready_to_test)["text"]
    assert told(ready_to_test) == [("verdict", "Round 1 has a winner to approve")]

    control.approve(
        dataclasses.replace(ready_to_test, engine=ready_to_test.engine.execution_options(actor="ana"))
    )
    assert read_rounds(ready_to_test)[0].outcome == "shipped"
    assert (live_copy(ready_to_test)["text"] == "new").all()
    with ready_to_test.engine.connect() as connection:
        assert registry.read_log(connection, "round-1")[-1].actor == "ana"


def test_harm_stops_a_fixed_test_long_before_its_look_even_while_paused(ready_to_test):  # noqa: F811
    shop = traffic_of(ready_to_test, Partial, effect=-0.7)
    settings = shop.workspace.settings.model_copy(update={"test_visitors": 10**6, "holdout_share": 0.1})
    shop = dataclasses.replace(shop, workspace=dataclasses.replace(shop.workspace, settings=settings))
    shop.advance()
    control.pause(ready_to_test, "ana")
    shop.trade_week()
    assert watch(at(ready_to_test, shop.now())).verdicts == {"holdout": "wait", "round-1": "keep"}
    assert told(ready_to_test) == [("harm", "The test round-1 did harm")]
    asked = pl.select(visitor_id=pl.int_range(200).cast(str), product_id=pl.lit("P0001"))
    assert "new" not in Storefront(ready_to_test).choose(asked)["text"]

    assert "ana paused" in shop.advance().waiting_for
    control.resume(ready_to_test)
    assert shop.advance().outcome == "kept"
    assert "challenger harms conversion" in read_rounds(ready_to_test)[0].verdict


def test_each_look_is_acted_on_once_whatever_arrives_late(workspace):
    shop = Shop(workspace)
    shop.start(visitors=4000)
    visitors = shop.assigned(4000)
    shop.send(traffic(visitors, 0.1, days=2), event("view", "passer-by", 2.01))
    assert take_look(workspace, "t", day(2.1)).verdict == "wait"
    shop.send(orders(visitors.head(2000).filter(arm="a").head(400), 0.9995))
    assert take_look(workspace, "t", day(2.2)).harms == ["The arm b harms RPM."]
    assert shop.do(registry.get, "t").status == "running"

    shop.send(event("view", "passer-by", 3.01))
    for _ in range(2):
        take_look(workspace, "t", day(3.1))
    assert shop.do(registry.get, "t").status == "stopped"
    looks = shop.do(sa.Connection.execute, sa.select(*taken_looks.c["visitors", "verdict"]).order_by("day"))
    assert [verdict for _, verdict in looks] == ["wait", "keep"]
    assert told(workspace) == [("harm", "The test t did harm")]


def test_a_managers_own_test_is_told_of_and_left_to_them(workspace):
    shop = Shop(workspace)
    shop.start(visitors=4000)
    shop.send(traffic(shop.assigned(4000), {"a": 0.1, "b": 0.2}), event("view", "passer-by", 2.01))
    for _ in range(2):
        assert watch(at(workspace, day(2.1))).verdicts == {"t": "ship"}
    assert shop.do(registry.get, "t").status == "running"
    assert told(workspace) == [("verdict", "The test t has a verdict")]


@pytest.mark.parametrize(
    ("undone", "live"), [(False, ["old p1", "old p2", "late p3"]), (True, ["old p1", "fine p2", "late p3"])]
)
def test_a_holdout_that_shows_harm_rolls_back_only_what_may_have_done_it(workspace, undone, live):
    shop = Shop(workspace)
    shop.stock(dict.fromkeys(["p1", "p2", "p3"], "hats"), bad=["p1"], fine=["p2"], late=["p3"])
    shop.start(holdout=True, coverage=0.5)
    for key, ended in (("bad", 0.1), ("fine", 0.2), ("late", 2.05)):
        shop.start(key=key, arms=["a", {"name": "b", "copy_set": key}])
        shop.do(lifecycle.stop, key, day(ended))
        shop.do(lifecycle.ship, key, "b")
    if undone:
        shop.do(lifecycle.rollback, "bad")
    held = shop.assigned(12_000).drop_nulls()
    shop.send(traffic(held, {"a": 0.2, "b": 0.1}), event("view", "passer-by", 2.01))
    watch(at(workspace, day(2.1)))
    assert shop.do(read_copy)["text"].to_list() == live
    assert shop.do(registry.get, "t").status == "stopped"
    assert "did harm" in standing_of(workspace).waiting_for


def test_a_broken_arm_is_stopped_even_if_it_skews_the_split(workspace):
    shop = Shop(workspace)
    shop.start(visitors=50_000)
    visitors = shop.assigned(8000).filter((pl.col("arm") == "a") | (pl.int_range(pl.len()) % 5 > 0))
    shop.send(traffic(visitors, {"a": 0.2, "b": 0.02}), event("view", "passer-by", 2.01))
    assert watch(at(workspace, day(2.1))).verdicts == {"t": "withheld"}
    assert (shop.do(registry.get, "t").status, told(workspace)) == (
        "stopped",
        [("harm", "The test t did harm")],
    )


def weeks(views, last=None, weekend=1.0):
    days = [date(2024, 1, 1) + timedelta(days=number) for number in range(36)]
    counts = {one: round(views * (weekend if one.weekday() >= 5 else 1)) for one in days}
    today = {days[-1] + timedelta(days=1): min([1, *(last or [])[:1]])}
    return counts | dict(zip(reversed(days), last or [], strict=False)) | today


@pytest.mark.parametrize(
    ("views", "orders_", "found"),
    [
        (weeks(9000, weekend=0.2), weeks(200, weekend=0.2), None),
        (weeks(9000, [3000]), weeks(200), "3,000 views on 5 February"),
        (weeks(9000), weeks(200, [900]), "900 orders on"),
        (weeks(9000), weeks(200, [0]), None),
        (weeks(9000), weeks(200, [0] * 3), "0 orders on 3 February"),
        (weeks(100, [60]), weeks(3, [0]), None),
        (weeks(100), weeks(3, [0] * 9), "0 orders in the week to"),
        (weeks(9000, [9000] * 7 + [0] * 7), weeks(200, [200] * 7 + [0] * 7), None),
        (weeks(9000, [30_000] * 28), weeks(200), None),
    ],
    ids=[
        "weekends",
        "views fall",
        "sale",
        "nightly orders",
        "no orders",
        "chance",
        "small shop",
        "earlier outage",
        "lasting growth",
    ],
)
def test_a_sudden_change_is_told_from_the_usual(views, orders_, found):
    said = sudden_change(views, orders_, grace_days=2)
    assert said is None if found is None else found in said


def test_stalled_events_pause_learning_until_they_come_again(stocked):
    this, _ = begin(stocked, explore_views_per_text=500)
    with stocked.engine.begin() as connection:
        for step in ("write", "check", "review"):
            this.finish(connection, step)
    exploring.explore(this)
    shop = traffic_of(stocked, Partial, effect=0).shop

    def after(days, traded=None):
        if traded:
            load_events(stocked, [shop.trade(Storefront(stocked).choose, traded, 1000)], "test")
        return advance_round(at(this.workspace, OPENING + timedelta(days=days)))

    waiting = after(2, range(2))
    assert abs(waiting.until - date(2024, 1, 31)) <= timedelta(days=2)  # 48,000 views at 1,600 a day
    assert "until about" in waiting.waiting_for
    assert after(3.9).pauses == []
    for days in (4.1, 5):
        assert after(days).waiting_for.startswith("Learning is paused, since 5 January 2024")
    assert told(stocked) == [("data", "Learning is paused")]
    assert after(6, range(2, 6)).waiting_for.startswith("Exploration has")

    assert after(9).pauses
    control.resume(at(stocked, OPENING + timedelta(days=9)))
    assert after(10).pauses == []
    assert len(check_pulse(at(stocked, OPENING + timedelta(days=10)))) == 1


def test_the_worker_begins_no_first_round_and_rests_after_an_empty_one(stocked, monkeypatch):
    begun = []
    monkeypatch.setattr(runner, "advance", begun.append)
    assert advance_round(stocked).round == 0
    begin(stocked)
    control.abandon(at(stocked, OPENING))
    advance_round(at(stocked, OPENING + timedelta(hours=23)))
    assert begun == []
    advance_round(at(stocked, OPENING + timedelta(hours=25)))
    assert len(begun) == 1
