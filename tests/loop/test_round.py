import dataclasses
import shutil

import polars as pl
import pytest
import sqlalchemy as sa

from copylift.catalog.approval import set_automatic_approval
from copylift.catalog.copy import add_versions, create_copy_set, read_copy
from copylift.catalog.products import read_products
from copylift.catalog.queue import Selection, read_queue
from copylift.catalog.review import Decision, decide
from copylift.errors import ConflictError, NotReadyError
from copylift.experiments import lifecycle
from copylift.loop import runner
from copylift.loop.exploration_report import report_exploration
from copylift.loop.history import read_rounds
from copylift.loop.round import Round, read_records, read_texts
from copylift.serving.storefront import Storefront
from copylift.simulation.demo import sized_for
from copylift.simulation.shop import Shop
from copylift.simulation.traffic import Traffic
from copylift.store.schema.loop import rounds
from copylift.store.schema.models import models
from copylift.writing import pages
from copylift.writing.writer import Writer
from tests.catalog.stored import approve
from tests.shops import PRODUCTS

VISITS = 4000


class KilledError(Exception):
    pass


def traffic_of(workspace, shop_kind=Shop, **options):
    workspace = dataclasses.replace(workspace, settings=sized_for(workspace.settings, PRODUCTS, VISITS))
    with workspace.engine.connect() as connection:
        return Traffic(workspace, shop_kind(read_products(connection), seed=0, **options), VISITS)


class Fussy(Shop):
    """Shoppers who care so much that two dozen products show it."""

    def effects(self, copy):
        short = (copy["text"].str.len_chars() / 120).log().clip(-1, 1)
        return (super().effects(copy) - 2 * short).alias("effect")


@pytest.fixture
def few_witnesses(monkeypatch):
    """Each product is one witness, so two dozen agree by only about three standard errors at best."""
    monkeypatch.setattr("copylift.uplift.fitting.CHANCE", 1.0)


def play(traffic):
    """Until the round ends, or waits for a person."""
    while (standing := traffic.advance()).step in ("gather", "decide"):
        traffic.trade_week()
    return standing


def live_copy(workspace):
    with workspace.engine.connect() as connection:
        return read_copy(connection)


def test_a_round_killed_at_every_step_ends_and_repeats_nothing(with_writer, few_witnesses, monkeypatch):
    traffic = traffic_of(with_writer, Fussy)
    finish, draft, killed, drafted = Round.finish, Writer.draft, [], []

    interrupted = set()

    def die_once(self, connection, step, **record):
        finish(self, connection, step, **record)
        if step not in killed:
            killed.append(step)
            raise KilledError

    def count_drafts(self, products, count):
        if products[0].product_id == "P0011" and count not in interrupted:
            interrupted.add(count)
            raise KilledError
        drafted.extend((count, product.product_id) for product in products)
        return draft(self, products, count)

    monkeypatch.setattr(Round, "finish", die_once)
    monkeypatch.setattr(Writer, "draft", count_drafts)
    monkeypatch.setattr(pages, "PAGE", 10)
    outcome = None
    while outcome is None:
        try:
            if (outcome := traffic.advance().outcome) is None:
                traffic.trade_week()
        except KilledError:
            continue

    assert read_rounds(with_writer)[0].failed_checks == []
    assert len(interrupted) == 2
    assert killed == list(runner.STEPS)
    assert len(drafted) == len(set(drafted)) == 2 * PRODUCTS
    assert traffic.days_traded() == 14
    with with_writer.engine.connect() as connection:
        trained = connection.execute(sa.select(*models.c["kind", "parent_id"]).order_by("model_id")).all()
        records = read_records(connection, 1)
        control, challenger, selected = (
            read_texts(connection, 1, r) for r in ("control", "challenger", "selected")
        )
    assert trained == [("writer", None), ("uplift", None), ("uplift", None), ("writer", 1)]
    assert not records["learn"]["observational"]
    assert selected["product_id"].is_unique().all()
    assert challenger["available"].fill_null(True).all()
    assert traffic.shop.true_rpm(challenger) > traffic.shop.true_rpm(control)
    assert live_copy(with_writer)["text"].equals((challenger if outcome == "shipped" else control)["text"])

    explored = report_exploration(with_writer)
    assert (explored.running, explored.periods, explored.views) == (False, 2, records["gather"]["views"])
    assert 0 < explored.retired < explored.texts - PRODUCTS
    assert records["learn"]["views"] == pytest.approx(0.8 * explored.views, rel=0.03)


def test_people_review_both_batches_and_the_next_round_builds_on_this_one(with_writer, few_witnesses):
    def waiting():
        with with_writer.engine.connect() as connection:
            return [item.copy_id for item in read_queue(connection, Selection(), limit=500).items]

    def review(*decisions):
        with with_writer.engine.begin() as connection:
            decide(connection, decisions, "reviewer")

    def shown():
        visitors = pl.select(visitor_id=pl.int_range(300).cast(str))
        return Storefront(with_writer).choose(visitors.join(first.select("product_id"), how="cross"))

    with with_writer.engine.begin() as connection:
        set_automatic_approval(connection, False, "test")
    traffic, first = traffic_of(with_writer, Fussy), live_copy(with_writer)
    assert "approval" in play(traffic).waiting_for
    assert set(shown()["copy_id"]) == set(first["copy_id"])

    rejected, *rest = waiting()
    review(Decision(rejected, "reject"), *(Decision(copy_id, "approve") for copy_id in rest))
    traffic.advance()
    assert set(shown()["copy_id"]) == {*first["copy_id"], *rest}

    assert play(traffic).step == "confirm"
    proposed = waiting()
    assert 0 < len(proposed) <= PRODUCTS
    review(*(Decision(copy_id, "reject") for copy_id in proposed))
    assert play(traffic).outcome == "shipped"
    assert set(live_copy(with_writer)["copy_id"]) <= {*first["copy_id"], *rest}

    assert play(traffic).step == "review"
    review(*(Decision(copy_id, "approve") for copy_id in waiting()))
    traffic.advance()
    with with_writer.engine.connect() as connection:
        drafts = [read_texts(connection, number, "draft").filter("available") for number in (1, 2)]
    assert drafts[1].height <= PRODUCTS * with_writer.settings.candidates
    assert traffic.shop.true_rpm(drafts[1]) > 1.1 * traffic.shop.true_rpm(drafts[0])
    assert shown().group_by("product_id").agg(pl.col("probability").n_unique())["probability"].min() > 1


def test_where_copy_has_no_effect_nothing_is_selected_trained_or_tested(with_writer):
    assert play(traffic_of(with_writer, no_effect=True)).outcome == "nothing to test"
    (summary,) = read_rounds(with_writer)
    assert "no better than chance" in summary.failed_checks[0]
    assert summary.estimate.interval[0] < 0 < summary.estimate.interval[1]
    low, high = report_exploration(with_writer).earnings.units_interval
    assert low < 0 < high
    with with_writer.engine.connect() as connection:
        assert read_texts(connection, 1, "selected").is_empty()
        assert connection.scalar(sa.select(sa.func.count()).where(models.c.kind == "writer")) == 1


class Partial(Shop):
    """Shoppers who respond only to the word "new"."""

    def __init__(self, products, seed, effect):
        super().__init__(products, seed)
        self.effect = effect

    def effects(self, copy):
        return (copy["text"] == "new").cast(pl.Float64).alias("effect") * self.effect


@pytest.fixture
def ready_to_test(stocked):
    """A round whose challenger is written."""
    with stocked.engine.begin() as connection:
        connection.execute(rounds.insert().values(round=1))
        this = Round(stocked, 1, traffic_of(stocked).now())
        for step in list(runner.STEPS)[:-2]:
            this.finish(connection, step, started_at=this.now.isoformat())
        texts = read_copy(connection).select("product_id", text=pl.lit("new"))
        create_copy_set(connection, this.key, approve(connection, add_versions(connection, texts, "import")))
    return stocked


@pytest.mark.parametrize(("effect", "outcome"), [(0.5, "shipped"), (0.0, "kept"), (-0.5, "kept")])
def test_only_a_winner_ships(ready_to_test, effect, outcome):
    traffic = traffic_of(ready_to_test, Partial, effect=effect)
    assert traffic.advance().step == "decide"
    traffic.trade_week()
    assert traffic.advance().outcome == outcome

    (summary,) = read_rounds(ready_to_test)
    assert summary.interval[0] < 2.71828**effect - 1 < summary.interval[1]
    assert (live_copy(ready_to_test)["text"] == "new").all() == (outcome == "shipped")


def test_default_settings_ship_a_clear_winner_early_and_a_rollback_shows(ready_to_test):
    traffic = dataclasses.replace(
        traffic_of(ready_to_test, Partial, effect=1.0), workspace=ready_to_test, visits_a_day=12_000
    )
    for _ in range(2):  # no seven-day window closes in the first week
        assert traffic.advance().outcome is None
        traffic.trade_week()
    assert traffic.advance().outcome == "shipped"

    with ready_to_test.engine.begin() as connection:
        lifecycle.rollback(connection, "round-1")
    assert [(past.outcome, past.shipped) for past in read_rounds(ready_to_test)] == [("rolled back", False)]


def test_a_lopsided_test_ships_nothing(ready_to_test, monkeypatch):
    traffic = traffic_of(ready_to_test, Partial, effect=0.5)
    trade = traffic.shop.trade

    def lose_visitors(*arguments):
        lost = (pl.col("arm") == "live") & pl.col("visitor_id").str.contains("[12]$")
        return trade(*arguments).filter(~lost.fill_null(False))

    monkeypatch.setattr(traffic.shop, "trade", lose_visitors)
    traffic.advance()
    traffic.trade_week()
    assert traffic.advance().outcome is None
    assert "new" not in live_copy(ready_to_test)["text"]

    with ready_to_test.engine.begin() as connection:
        lifecycle.discard(connection, "round-1")
    assert traffic.advance().outcome == "kept"


def test_loop_run_waits_for_traffic_until_the_round_is_abandoned(with_writer, copylift):
    first = copylift.json("loop", "run", exit_code=75, COPYLIFT_CANDIDATES="1")
    assert (first["round"], first["next_step"]) == (1, "gather")
    assert "0 of the" in first["waiting_for"]
    held = copylift.json("status")
    assert copylift.json("loop", "run", exit_code=75) == copylift.json("loop", "status") == first
    assert copylift.json("status") == held

    asked = live_copy(with_writer).select("product_id", visitor_id="product_id")
    assert Storefront(with_writer).choose(asked)["probability"].is_not_null().any()
    assert "too few sales" in copylift.text("loop", "exploration")
    copylift.json("loop", "abandon")
    assert Storefront(with_writer).choose(asked)["probability"].is_null().all()
    assert [past["outcome"] for past in copylift.json("loop", "history")] == ["abandoned"]


def test_two_runs_never_advance_at_once(with_writer):
    def second_run(*_):
        runner.advance(with_writer)

    with pytest.raises(ConflictError, match="Another run"):
        runner.advance(dataclasses.replace(with_writer, progress=second_run))


def test_missing_model_files_are_named(with_writer):
    shutil.rmtree(with_writer.settings.home / "models")
    with pytest.raises(NotReadyError, match="files of writer model 1"):
        runner.advance(with_writer)
