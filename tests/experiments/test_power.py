import numpy as np
import polars as pl
import pytest
from statsmodels.stats.power import NormalIndPower

from copylift.errors import NotReadyError
from copylift.experiments import lifecycle
from copylift.experiments.aa import replay_splits
from copylift.experiments.history import History, read_history, recent_history
from copylift.experiments.plan import Plan
from copylift.experiments.power import size
from tests.experiments.conftest import START, day, ids, traffic

PLAN = Plan(key="k", arms=["a", "b"], window_days=1)


def history_of(values, days=20):
    rows = np.column_stack([values, np.ones(len(values))])
    return History(ids(len(values))["visitor_id"], np.arange(len(values)) % days, rows, days, 1)


TENTH = history_of(np.arange(20_000) // 20 % 10 == 0)


def test_a_fixed_size_agrees_with_statsmodels_and_daily_looks_cost_a_little_more():
    plan = PLAN.changed(smallest_lift=0.1, weights=[0.8, 0.2])
    fixed = size(plan.changed(method="fixed"), TENTH)
    control = NormalIndPower().solve_power(0.01 / 0.3, alpha=0.05, power=0.8, ratio=0.25)
    assert fixed.visitors == pytest.approx(control * 1.25, rel=1e-3)
    assert fixed.days == np.ceil(fixed.visitors / 1_000) + 1
    assert size(plan, TENTH).visitors / fixed.visitors == pytest.approx(1.05, abs=0.015)
    assert size(plan.changed(method="fixed", coverage=0.5), TENTH).days == np.ceil(fixed.visitors / 500) + 1


def test_a_test_that_cannot_finish_says_so():
    power = size(PLAN.changed(smallest_lift=0.01), TENTH)
    assert not power.can_finish
    assert "This test cannot finish" in power.sentence


def test_a_plan_without_a_size_gets_four_weeks_of_the_traffic_before_its_start(shop):
    with pytest.raises(NotReadyError, match="history"):
        recent_history(shop.workspace, PLAN)
    phones = ids(6_000).with_columns(device=pl.when(pl.int_range(pl.len()) % 2 == 0).then(pl.lit("phone")))
    shop.send(traffic(phones, 0.1, first=-12, days=12), traffic(ids(9_000, "later"), 0.5))
    assert shop.start().planned_visitors == pytest.approx(28 * 500, rel=0.01)
    assert shop.start(key="phones", audience={"device": "phone"}).planned_visitors == pytest.approx(
        7_000, rel=0.01
    )
    assert size(PLAN, shop.do(read_history, PLAN, START)).baseline == pytest.approx(0.1, abs=0.01)
    assert shop.start(key="slow", window_days=30).design.method == "sequence"


def test_four_weeks_of_traffic_follow_a_ramp_until_the_first_look(shop):
    shop.send(traffic(ids(6_000), 0.1, first=-12, days=12))
    assert shop.start(coverage=0.05).planned_visitors == pytest.approx(700, rel=0.01)
    half = shop.do(lifecycle.ramp, "t", 0.5, day(0.5)).planned_visitors
    assert half == pytest.approx(7_000, rel=0.01)
    assert shop.do(lifecycle.ramp, "t", 1, day(3)).planned_visitors == half

    sized = shop.start(key="sized", coverage=0.05, smallest_lift=0.1).planned_visitors
    assert shop.do(lifecycle.ramp, "sized", 1, day(0.5)).planned_visitors == sized


def test_aa_splits_pass_on_a_sound_metric_and_fail_on_a_wild_one():
    sound = replay_splits(PLAN, TENTH, splits=200)
    assert (sound.passed, sound.looks) == (True, 20)
    assert 0 < sound.false_positive_rate < 0.08

    whales = np.where(np.arange(20_000) % 200 == 0, 15.0, 1.0) + np.arange(20_000) % 7 / 100
    wild = replay_splits(PLAN.changed(weights=[0.99, 0.01], method="fixed"), history_of(whales), splits=100)
    assert not wild.passed
    assert "too many" in wild.sentence


def test_a_running_holdout_takes_its_share_from_a_test_of_copy(shop):
    shop.stock({"p1": "hats"}, new=["p1"])
    shop.send(traffic(ids(8000), 0.1, days=8))
    plan = Plan(key="copy", arms=["a", {"name": "b", "copy_set": "new"}], window_days=1)
    alone = size(plan, recent_history(shop.workspace, plan))
    shop.start(holdout=True, coverage=0.4)
    beside = size(plan, recent_history(shop.workspace, plan))
    assert beside.visitors == pytest.approx(0.6 * alone.visitors, abs=1)
