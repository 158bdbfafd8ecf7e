"""What real shops do in the middle of a round. The drafts are given, so no writer is needed."""

import dataclasses
from datetime import timedelta

import polars as pl
import pytest

from copylift.catalog.copy import add_versions, create_copy_set, make_live, read_copy
from copylift.catalog.importing import load_catalog
from copylift.catalog.review import Decision, decide
from copylift.events.loading import load_events
from copylift.experiments import lifecycle, registry
from copylift.loop import challenging, control, deciding, exploring, learning
from copylift.loop.exploration_report import report_exploration
from copylift.loop.history import read_rounds
from copylift.loop.restoring import restore_copy_set
from copylift.loop.round import Round
from copylift.serving.storefront import Storefront
from copylift.simulation.catalog import generate_catalog
from copylift.simulation.shop import OPENING
from copylift.store.schema.loop import rounds
from copylift.store.schema.models import models
from tests.catalog.stored import approve
from tests.loop.test_round import Partial, live_copy, traffic_of
from tests.shops import PRODUCTS

TEXTS = ["new", "Another text.", "A third text, for comparison."]


def begin(workspace, number=1, now=OPENING, **settings):
    settings = {"explore_share": 1.0, "explore_views_per_text": 100} | settings
    workspace = dataclasses.replace(workspace, settings=workspace.settings.model_copy(update=settings))
    this = Round(workspace, number, now)
    with workspace.engine.begin() as connection:
        connection.execute(rounds.insert().values(round=number))
        texts = read_copy(connection).select("product_id").join(pl.DataFrame({"text": TEXTS}), how="cross")
        drafts = approve(connection, add_versions(connection, texts, "import"))
        this.add_texts(connection, "draft", drafts)
    return this, drafts


def trade(workspace, days):
    shop = traffic_of(workspace, Partial, effect=0.7).shop
    return shop.trade(Storefront(workspace).choose, days, 8000)


def reject(workspace, texts):
    with workspace.engine.begin() as connection:
        decide(connection, [Decision(copy_id, "reject") for copy_id in texts["copy_id"]], "reviewer")


def rewrite(workspace):
    load_catalog(workspace, generate_catalog(PRODUCTS).with_columns(pl.col("description") + " Now."), "test")


def test_old_dates_a_rewrite_and_withdrawals_leave_a_selection_by_revenue_its_value(stocked):
    this, drafts = begin(stocked, now=OPENING + timedelta(days=400), target="revenue")
    exploring.explore(this)
    load_events(stocked, [trade(stocked, range(1))], "first day")
    rewrite(stocked)
    reject(stocked, drafts.filter(text=TEXTS[1]).head(PRODUCTS // 2))
    load_events(stocked, [trade(stocked, range(1, 3))], "later days")
    assert exploring.gather(this) is None
    learning.learn(this)
    learning.select(this)

    (summary,) = read_rounds(stocked)
    assert summary.failed_checks == []
    assert 0 < summary.estimate.interval[0] < 1 < summary.estimate.interval[1] < 5
    assert report_exploration(stocked).earnings.interval[0] > 0
    assert this.records()["select"]["value"]["rpm"] > 0.5  # in money: a view sells about 0.05 units

    with stocked.engine.begin() as connection:
        this.finish(connection, "challenge")
    challenging.confirm(this)
    assert deciding.start_test(this) is None
    with stocked.engine.begin() as connection:
        plan = registry.get(connection, this.key).plan
        make_live(connection, drafts.filter(text="new"))
    assert (plan.primary, plan.fresh_since.date()) == ("revenue_per_view", OPENING.date())
    explored = report_exploration(stocked)
    assert (explored.texts, explored.retired) == (4 * PRODUCTS, 0)


def test_late_views_of_the_last_exploration_do_not_end_this_one(stocked):
    first, _ = begin(stocked)
    exploring.explore(first)
    late = trade(stocked, range(1))
    control.abandon(stocked)
    second, _ = begin(stocked, 2, OPENING + timedelta(days=2))
    exploring.explore(second)
    load_events(stocked, [late], "late")
    assert exploring.gather(second).reason.startswith("Exploration has 0 of")


def test_only_views_that_lack_their_probability_are_complained_of(stocked):
    this, drafts = begin(stocked, explore_views_per_text=10_000)
    with stocked.engine.begin() as connection:
        create_copy_set(connection, "earlier", drafts.filter(text="new"))
        key = restore_copy_set(connection, "earlier")
    load_events(stocked, [trade(stocked, range(1))], "while it was live")
    with stocked.engine.begin() as connection:
        lifecycle.rollback(connection, key)
    exploring.explore(this)
    assert "probability" not in exploring.gather(this).reason
    load_events(stocked, [trade(stocked, range(1, 2)).drop("probability")], "badly logged")
    assert "probability" in exploring.gather(this).reason


def test_a_round_ends_when_all_its_drafts_are_withdrawn(stocked):
    this, drafts = begin(stocked)
    exploring.explore(this)
    reject(stocked, drafts)
    assert exploring.gather(this) is None
    assert read_rounds(stocked)[0].outcome == "nothing to test"
    assert not report_exploration(stocked).running


@pytest.mark.parametrize("role", ["proposed", "selected"])
def test_a_description_that_the_shop_has_replaced_never_comes_back(stocked, role):
    this, _ = begin(stocked)
    before = live_copy(stocked)
    with stocked.engine.begin() as connection:
        this.add_texts(connection, role, before)
    rewrite(stocked)
    challenging.confirm(this)
    assert read_rounds(stocked)[0].outcome == "nothing to test"

    begin(stocked, 2)
    with stocked.engine.connect() as connection:
        assert not set(exploring.read_candidates(connection, 2)["copy_id"]) & set(before["copy_id"])


def test_a_round_whose_model_is_from_an_earlier_copylift_takes_the_newest(stocked):
    this, _ = begin(stocked)
    with stocked.engine.begin() as connection:
        for folder, report in (("old", {}), ("new", {"better_than_chance": True})):
            connection.execute(models.insert().values(kind="uplift", folder=folder, report=report))
        this.finish(connection, "learn", uplift_model=1)
    assert challenging.ranking_model(this).folder == "new"
