from datetime import UTC, datetime, timedelta

import polars as pl
import pytest

from copylift.catalog.copy import read_copy
from copylift.errors import InputError
from copylift.experiments import decisions, lifecycle, registry
from copylift.experiments.plan import Plan
from copylift.serving.storefront import Storefront
from copylift.store.schema.catalog import exported_copy, exports
from tests.experiments.conftest import day, event, ids, result, traffic


def copy_test(key, copy_set, **fields):
    return {"key": key, "arms": ["a", {"name": "b", "copy_set": copy_set}], **fields}


@pytest.fixture
def shop(shop):
    shop.stock({"p1": "shoes", "p2": "shoes", "p3": "hats"}, bold=["p1", "p2"], calm=["p2", "p3"])
    return shop


def live(shop):
    return shop.do(read_copy)["text"].to_list()


def pages(shop, product, count=2_000):
    """`text` is null where it is the live copy."""
    shown = Storefront(shop.workspace).choose(ids(count).with_columns(product_id=pl.lit(product)))
    return shown.with_columns(pl.when(~pl.col("text").is_in(live(shop))).then("text").alias("text"))


def seen(shown):
    return set(shown.select("experiment", "arm", "text").rows())


def test_a_winner_ships_rolls_back_and_leaves_a_log(shop):
    shop.start(**copy_test("t", "bold", visitors=2_000))
    with pytest.raises(InputError, match=r"does not ship b.*--force"):
        decisions.ship(shop.workspace, "t", "b")
    shop.send(traffic(shop.assigned(2_000), {"a": 0.1, "b": 0.3}), event("view", "passer-by", 2))
    assert decisions.ship(shop.workspace, "t").shipped_arm == "b"
    assert live(shop) == ["bold p1", "bold p2", "old p3"]
    assert seen(pages(shop, "p1")) == {(None, None, None)}

    shop.do(lifecycle.rollback, "t")
    assert live(shop) == ["old p1", "old p2", "old p3"]
    log = shop.do(registry.read_log, "t")
    assert [entry.action for entry in log] == ["create", "start", "stop", "ship", "rollback"]
    assert log[3].detail == {"verdict": "ship", "arm": "b", "products": 2}
    assert (shop.read().status, shop.read().verdict) == ("rolled_back", "ship")


def test_a_rollback_spares_newer_copy_and_is_not_undone_by_the_next(shop):
    for key in ("bold", "calm"):
        shop.start(**copy_test(key, key))
        decisions.ship(shop.workspace, key, "b", force=True)
    shop.do(lifecycle.rollback, "bold")
    assert live(shop) == ["old p1", "calm p2", "calm p3"]
    shop.do(lifecycle.rollback, "calm")
    assert live(shop) == ["old p1", "old p2", "old p3"]


def test_a_product_left_out_shows_its_live_copy_and_its_sales_count_in_the_same_arm(shop):
    shop.start(**copy_test("t", "calm", products={"category": "shoes"}))
    assert seen(pages(shop, "p2")) == {("t", "a", None), ("t", "b", "calm p2")}
    assert seen(pages(shop, "p3")) == seen(pages(shop, "p1")) == {(None, None, None)}
    visitors = [(one, arm) for arm in "ab" for one in shop.in_arm(arm, 2)]
    shop.send(
        *(event("view", one, 0.1, arm, product_id="p2") for one, arm in visitors),
        event("order", visitors[-1][0], 0.2, product_id="p3", amount=20),
    )
    assert result(shop.read(), "revenue_per_visitor").treatment == 10
    decisions.ship(shop.workspace, "t", "b", force=True)
    assert live(shop) == ["old p1", "calm p2", "old p3"]


def test_two_tests_of_one_product_need_a_layer(shop):
    shop.start(**copy_test("t", "bold", layer="page", layer_range=[0, 0.5]))
    refusals = {
        "already testing the description of product 'p2'": {},
        r"holds \[0, 0.5\] of layer": {"layer": "page", "layer_range": [0.4, 1]},
        "same hash_attribute": {"layer": "page", "layer_range": [0.5, 1], "hash_attribute": "user_id"},
        "would cover no product": {"products": {"category": "socks"}},
    }
    for number, (message, fields) in enumerate(refusals.items()):
        with pytest.raises(InputError, match=message):
            shop.start(**copy_test(f"refused {number}", "calm", **fields))
    shop.start(**copy_test("u", "calm", layer="page", layer_range=[0.5, 1]))
    assert seen(pages(shop, "p2")) == {
        *(("t", "a", None), ("t", "b", "bold p2"), ("u", "a", None), ("u", "b", "calm p2"))
    }


def test_the_holdout_keeps_the_copy_from_before_every_ship_until_it_is_exported(shop):
    shop.start(key="h", arms=["held", "shipped"], holdout=True, coverage=0.2)
    for key in ("bold", "calm"):
        shop.start(**copy_test(key, key))
        shown = pages(shop, "p2")
        held = shop.assigned(2_000, key="h")["arm"].is_not_null().to_numpy()
        assert held.mean() == pytest.approx(0.2, abs=0.03)
        assert shown["experiment"].to_list() == ["h" if out else key for out in held]
        assert shop.assigned(2_000, key=key)["arm"].is_null().to_list() == held.tolist()
        decisions.ship(shop.workspace, key, "b", force=True)
    assert seen(pages(shop, "p2")) == {("h", "held", "old p2"), ("h", "shipped", None), (None, None, None)}

    shop.start(key="values")
    assert shop.assigned(2_000, key="values")["arm"].null_count() == 0
    with shop.workspace.engine.begin() as connection:
        connection.execute(exports.insert().values(export_id=1, format="shopify", path="out.csv"))
        connection.execute(exported_copy.insert().values(export_id=1, product_id="p2", copy_id="c"))
    assert pages(shop, "p2")["text"].null_count() == 2_000
    assert ("h", "held", "old p1") in seen(pages(shop, "p1"))


def test_a_running_test_refuses_what_would_invalidate_it_or_opens_a_phase(shop):
    plan = shop.start(coverage=0.1, guardrails=["refund_rate"]).plan
    for change in ({"seed": "x"}, {"primary": "conversion"}, {"visitors": 500}, {"guardrails": []}):
        with pytest.raises(InputError, match=f"Changing {next(iter(change))} would invalidate"):
            shop.do(lifecycle.update, plan.changed(**change))
    shop.do(lifecycle.update, plan.changed(hypothesis="Why not", guardrails=["refund_rate", "order_value"]))
    assert [phase.coverage for phase in shop.do(lifecycle.ramp, "t", 1, day(2)).phases] == [1]
    assert [phase.coverage for phase in shop.do(lifecycle.ramp, "t", 0.5, day(3)).phases] == [1, 0.5]
    assert shop.do(registry.read_log, "t")[-1].detail["coverage"] == {"from": 1, "to": 0.5}


def test_steps_out_of_order_are_refused(shop):
    shop.do(lifecycle.create, Plan(key="draft", arms=["a", "b"], method="fixed"))
    shop.start()
    refusals = [
        ("is taken", lifecycle.create, Plan(key="t", arms=["x", "y"])),
        ("copy set 'bolt'.*Did you mean 'bold'", lifecycle.create, Plan(**copy_test("u", "bolt"))),
        ("no experiment 'drat'. Did you mean 'draft'", lifecycle.start, "drat"),
        ("status is running", lifecycle.start, "t"),
        ("status is draft", lifecycle.ship, "draft", "b"),
        ("status is running", lifecycle.rollback, "t"),
        ("no arm 'c'", lifecycle.ship, "t", "c"),
        ("is not after", lifecycle.stop, "t", day(-1)),
        ("when it happened", lifecycle.stop, "t", datetime.now(UTC) + timedelta(days=1)),
        ("needs a size", lifecycle.start, "draft"),
    ]
    for message, *step in refusals:
        with pytest.raises(InputError, match=message):
            shop.do(*step)
    assert "is a draft" in shop.read(key="draft").sentence
    assert decisions.discard(shop.workspace, "draft").status == "discarded"
