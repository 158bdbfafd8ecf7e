from random import Random

import numpy as np
import polars as pl
import pytest

from copylift.catalog.products import Product
from copylift.simulation.catalog import generate_catalog
from copylift.simulation.shop import Shop
from copylift.simulation.tastes import UNLEARNABLE, learnable_effect
from copylift.writing.briefing import make_brief
from copylift.writing.composing import compose

PRODUCTS = [Product(*row[:3], {"category": row[3]}) for row in generate_catalog().iter_rows()]


def showing(text):
    def choose(requests):
        nothing = dict.fromkeys(["probability", "experiment", "arm"])
        return requests.with_columns(copy_id=pl.lit("c"), text=pl.lit(text), **nothing)

    return choose


def everywhere(text):
    return pl.DataFrame({"product_id": [product.product_id for product in PRODUCTS], "text": text})


@pytest.fixture(scope="module")
def candidates():
    chance = Random(0)
    rows = [
        (product.product_id, product.attributes["category"], text)
        for product in PRODUCTS
        for text in (product.description, *(compose(make_brief(product.facts()), chance) for _ in range(4)))
    ]
    return pl.DataFrame(rows, ["product_id", "category", "text"], orient="row")


@pytest.mark.parametrize("seed", range(20))
def test_texts_differ_no_more_than_real_headlines_and_a_third_cannot_be_learnt(candidates, seed):
    learnable = [learnable_effect(seed, *row) for row in candidates["category", "text"].iter_rows()]
    effects = candidates.with_columns(
        Shop(PRODUCTS, seed).effects(candidates), learnable=pl.Series(learnable)
    )
    variances = effects.group_by("product_id").agg(
        whole=pl.col("effect").var(), rest=(pl.col("effect") - pl.col("learnable")).var()
    )
    assert UNLEARNABLE < variances["whole"].mean() ** 0.5 <= 0.23
    assert variances["rest"].mean() >= variances["whole"].mean() / 3


@pytest.mark.parametrize("text", ["A bag.", "Enjoy your amazing leather bag, with 2 pockets!"])
def test_the_true_rpm_is_what_shoppers_buy(text):
    shop = Shop(PRODUCTS, seed=1)
    events = shop.trade(showing(text), range(7), 60_000)
    rpm = events["quantity"].sum() / events.filter(type="view").height
    assert rpm == pytest.approx(shop.true_rpm(everywhere(text)), rel=0.025)


def test_traffic_looks_like_a_shops():
    events = Shop(PRODUCTS, seed=2).trade(showing("A bag."), range(14), 30_000)
    views, orders = events.filter(type="view"), events.filter(type="order")
    assert events["event_id"].is_unique().all()
    assert 0.015 < orders.height / views.height < 0.06
    assert orders["amount"].skew() > 1.5
    by_product = events.group_by("product_id").agg(views=pl.len(), sales=pl.col("quantity").sum())
    assert by_product["views"].top_k(30).sum() > 0.35 * by_product["views"].sum()
    popular = by_product.filter(pl.col("views") > 2000)
    assert np.log(popular["sales"] / popular["views"]).std() > 2 * 0.23
    days = views.group_by("visitor_id").agg(pl.col("timestamp").dt.date().n_unique())["timestamp"]
    assert (days > 1).mean() > 0.1


def test_without_effect_the_text_changes_nothing():
    shop = Shop(PRODUCTS, seed=3, no_effect=True)
    plain, loud = (shop.trade(showing(text), range(1), 5000) for text in ("A bag.", "Amazing! Wow!"))
    assert plain.equals(loud)
    assert shop.true_rpm(everywhere("A bag.")) == shop.true_rpm(everywhere("Amazing! Wow!"))
