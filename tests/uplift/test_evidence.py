from datetime import UTC, datetime, timedelta

import polars as pl
import pytest

from copylift.catalog.copy import add_versions, read_copy
from copylift.catalog.importing import load_catalog
from copylift.events.explored import Sample, read_explored
from copylift.events.loading import load_events
from copylift.events.rollups import rebuild, refreshed
from copylift.serving.exploration import open_period, start_exploration
from copylift.uplift.evidence import read_evidence
from tests.events import support

MONDAY = datetime(2024, 1, 1, tzinfo=UTC)
DAY = timedelta(days=1)


def describe(workspace, text):
    load_catalog(
        workspace, pl.DataFrame({"product_id": ["mug"], "title": "Mug", "description": text}), "test"
    )
    with workspace.engine.connect() as connection:
        return read_copy(connection)["copy_id"][0]


def view(workspace, name, **columns):
    row = {"event_id": name, "visitor_id": name, "type": "view", "product_id": "mug", **columns}
    load_events(workspace, [pl.DataFrame([row | {"timestamp": datetime(2024, 1, 2, tzinfo=UTC)}])], "test")


def test_a_view_without_a_version_is_not_credited_to_a_later_text(workspace):
    describe(workspace, "Holds tea.")
    view(workspace, "a")
    assert read_evidence(workspace)["text"].to_list() == ["Holds tea."]
    describe(workspace, "Seen by nobody.")
    assert read_evidence(workspace)["text", "views"].rows() == [(None, 1)]


def test_a_test_of_something_else_does_not_randomise_the_text(workspace):
    copy_id = describe(workspace, "Holds tea.")
    view(workspace, "a", copy_id=copy_id, experiment="button", arm="green")
    view(workspace, "b", copy_id=copy_id, probability=0.5)
    assert read_evidence(workspace)["setting", "randomized"].rows() == [
        ("exploration", True),
        ("test button", False),
    ]


@pytest.fixture
def rivals(workspace):
    describe(workspace, "Holds tea.")
    with workspace.engine.begin() as connection:
        return add_versions(connection, pl.DataFrame({"product_id": "mug", "text": ["a", "b"]}), "import")


def traffic(rivals, day, probabilities, buys_every, late=timedelta(minutes=1)):
    """A thousand visitors, who buy as readily with either text."""
    views = pl.concat(
        pl.select(
            number=pl.int_range(round(1000 * probability)), copy_id=pl.lit(copy_id), probability=probability
        )
        for copy_id, probability in zip(rivals["copy_id"], probabilities, strict=True)
    ).with_columns(
        visitor_id=pl.format(f"{day} {{}} {{}}", "copy_id", "number"),
        product_id=pl.lit("mug"),
        timestamp=MONDAY + day * DAY,
    )
    orders = views.filter(pl.col("number") % buys_every == 0).select(
        "visitor_id", "product_id", pl.col("timestamp") + late, order_id="visitor_id", type=pl.lit("order")
    )
    views = views.drop("number").with_columns(type=pl.lit("view"))
    return [rows.with_columns(event_id=pl.col("type") + pl.col("visitor_id")) for rows in (views, orders)]


def rpm(workspace):
    evidence = read_evidence(workspace).sort("setting", "text")
    return evidence.select("setting", "text", pl.col("sales") / pl.col("views")).rows()


def test_periods_are_compared_apart_and_a_late_order_counts_where_its_view_did(workspace, rivals):
    slow, slow_orders = traffic(rivals, 1, [0.5, 0.5], buys_every=50, late=3 * DAY)
    busy, busy_orders = traffic(rivals, 3, [0.9, 0.1], buys_every=10)
    with workspace.engine.begin() as connection:
        start_exploration(connection, "spring", rivals.with_columns(probability=0.5), 1.0, MONDAY)
    load_events(workspace, [slow, busy], "a clock that runs ahead")
    with refreshed(workspace) as connection:
        open_period(
            connection, "spring", rivals.with_columns(probability=pl.Series([0.9, 0.1])), MONDAY + 2 * DAY
        )
    load_events(workspace, [busy_orders, slow_orders], "orders")
    right = [(f"exploration {period}", text, rate) for period, rate in ((1, 0.02), (2, 0.1)) for text in "ab"]
    assert rpm(workspace) == right
    rebuild(workspace)
    assert rpm(workspace) == right


def test_a_shops_own_bandit_cannot_credit_a_text_with_its_busy_days(workspace, rivals):
    events = [*traffic(rivals, 1, [0.5, 0.5], buys_every=50), *traffic(rivals, 3, [0.9, 0.1], buys_every=10)]
    load_events(workspace, events, "test")
    assert [rate for *_, rate in rpm(workspace)] == pytest.approx([0.06, 0.06], rel=0.005)


def test_held_out_visitors_are_exactly_what_the_model_goes_without(workspace, rivals):
    load_events(workspace, traffic(rivals, 1, [0.5, 0.5], buys_every=5), "test")
    sample = Sample(MONDAY, 0.2)
    with refreshed(workspace) as connection:
        held_out, fewer = (read_explored(connection, part) for part in (sample, Sample(MONDAY, 0.1)))
    assert 150 < held_out["visitor_id"].n_unique() < 250
    assert set(fewer["visitor_id"]) < set(held_out["visitor_id"])
    totals = ["views", "sales"]
    kept = read_evidence(workspace, sample)[totals].sum() + held_out[totals].sum()
    assert kept.row(0) == (1000, 200)


@pytest.mark.parametrize(("usual", "counted"), [(1, 3), (50, 150)])
def test_one_wholesale_order_counts_as_a_few_usual_ones(workspace, usual, counted):
    describe(workspace, "Holds tea.")
    buyers = {"ann": usual, "bob": usual, "cy": usual, "trader": 5000}
    views = [support.view(visitor=name) for name in buyers]
    orders = [
        support.order(order_id=name, visitor=name, quantity=n, amount=str(2 * n))
        for name, n in buyers.items()
    ]
    support.load(workspace, *views, *orders)
    assert read_evidence(workspace)["sales", "revenue"].rows() == [
        (3 * usual + counted, 2 * (3 * usual + counted))
    ]
    assert support.copy_totals(workspace, "sales") == [(3 * usual + 5000,)]
