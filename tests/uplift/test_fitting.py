import json

import numpy as np
import polars as pl
import pytest

from copylift.errors import NotReadyError
from copylift.uplift import comparisons
from copylift.uplift.selection import top_texts
from tests.uplift.shop_counts import THINGS, counts, fitted, lift

PLANTED = counts({"sturdy": 1.3, "plain": 1.0, "simple": 1.0})
NUMBER = pl.col("product_id").str.slice(1).cast(int)


@pytest.fixture(scope="module")
def planted():
    return fitted(PLANTED)


def test_a_planted_effect_is_found_and_judged(planted):
    report = planted.report
    assert lift(planted, "A sturdy vase.", "A plain vase.") == pytest.approx(0.3, abs=0.1)
    assert report["better_than_chance"]
    assert not report["observational"]
    assert report["top_lift"] == pytest.approx(1.3 / 1.1 - 1, abs=0.04)
    assert report["gain_curve"][-1] == pytest.approx({"share": 1, "lift": report["top_lift"]})
    bands = pl.DataFrame(report["effect_calibration"])
    assert bands["predicted"].to_list() == pytest.approx(bands["observed"].to_list(), abs=0.08)


def test_scores_add_up_to_the_sales_seen(planted):
    scored = planted.texts
    assert (scored["score_a"] * scored["views"]).sum() == pytest.approx(PLANTED["sales"].sum(), rel=0.02)
    usual = scored.group_by("product_id").agg(pl.col("score_b").mean(), rpm=pl.sum("sales") / pl.sum("views"))
    assert usual["score_b"].to_list() == pytest.approx(usual["rpm"].to_list(), rel=0.08)


def test_a_new_text_is_on_the_scale_of_the_tried_ones_with_a_wider_interval(planted):
    texts = ["A sturdy mug.", "A sturdy mug", "A plain mug.", None]
    scores = planted.model.score(pl.DataFrame({"product_id": "p0", "text": texts, "live_text": texts[2]}))
    tried, new, live, blank = scores.with_columns(
        width=pl.col("over_live_high") - pl.col("over_live_low")
    ).to_dicts()
    assert new["effect"] == pytest.approx(tried["effect"], abs=0.1)
    assert new["effect_sd"] > tried["effect_sd"] > 0
    assert new["width"] > tried["width"] > live["width"] == live["over_live"] == 0
    assert tried["over_live_low"] < 0.3 < tried["over_live_high"]
    assert (blank["uplift"], blank["over_live"]) == (0, None)


def test_a_good_product_does_not_pass_for_good_text():
    def words(number):
        return dict.fromkeys(["deluxe", "plain"] if number % 2 else ["basic", "plain"], 1.0)

    fit = fitted(counts(words, appeal=lambda number: 0.06 if number % 2 else 0.02))
    assert abs(lift(fit, "A deluxe vase.", "A basic vase.")) < 0.06


@pytest.mark.parametrize("randomized", [True, False])
def test_longer_texts_of_better_products_mislead_only_an_estimate_labelled_observational(randomized):
    def words(number):
        return {"fine" + " and fine" * (number % 5 + more): 1.0 for more in range(3 if randomized else 1)}

    fit = fitted(
        counts(words, appeal=lambda number: 0.02 * (1 + number % 5), products=80), randomized=randomized
    )
    length = fit.properties.filter(property="twice the length").row(0, named=True)
    assert fit.report["observational"] == fit.report["better_than_chance"] == (not randomized)
    assert (length["low"] < 0 < length["high"]) == randomized
    assert (abs(lift(fit, "A fine" + " and fine" * 4 + " mug.", "A fine mug.")) < 0.04) == randomized


def test_a_good_week_does_not_pass_for_good_text():
    def week(period, rpm, festive_views):
        parts = [({"festive": 1.0}, festive_views, 1), ({"plain": 1.0}, 8000 - festive_views, 2)]
        tables = [
            counts(word, appeal=lambda _: rpm, views=views, seed=period + s) for word, views, s in parts
        ]
        return pl.concat(tables).with_columns(period=period)

    fit = fitted(pl.concat([week(10, 0.02, 1000), week(20, 0.06, 7000)]))
    assert abs(lift(fit, "A festive vase.", "A plain vase.")) < 0.06


def test_noise_does_not_look_like_skill_though_texts_really_differ():
    chance = np.random.default_rng(1)
    table = counts(lambda n: {f"{n * 7 + k}": chance.lognormal(0, 0.3) for k in range(4)}, products=80)
    report = fitted(table).report
    assert report["pairs_in_order"] == pytest.approx(0.5, abs=0.08)
    assert not report["better_than_chance"]


def test_own_sales_count_as_far_as_they_are_precise():
    own = [
        ("sure", "mug", "A sturdy mug.", 200_000, 4000),
        ("sure", "mug", "A plain mug.", 200_000, 8000),
        ("lucky", "mug", "A sturdy mug.", 30, 0),
        ("lucky", "mug", "A plain mug.", 30, 2),
    ]
    texts = fitted(pl.concat([PLANTED, pl.DataFrame(own, PLANTED.schema, orient="row")])).texts
    best = dict(top_texts(texts)["product_id", "text"].rows())
    assert (best["sure"], best["lucky"]) == ("A plain mug.", "A sturdy mug.")
    assert texts.filter(product_id="sure").sort("prior")["text"][-1] == "A sturdy mug."


def test_a_blank_description_that_was_shown_is_judged_by_its_sales():
    table = counts({"sturdy": 1.0, "none": 0.5}).with_columns(pl.col("text").str.replace("A none .*", ""))
    texts = fitted(table, live=table.filter(text="")).texts
    assert texts.filter(text="")["effect"].mean() == pytest.approx(np.log(0.5 / 0.75), abs=0.05)
    assert texts.filter(pl.col("text") != "")["over_live"].mean() == pytest.approx(1, abs=0.12)


def test_categories_may_differ_in_taste():
    table = counts(lambda n: {"plain": 1.0, "plain, tidy": 1.3 if n % 3 else 1 / 1.3}, products=90)
    fit = fitted(
        table.with_columns(category=pl.when(NUMBER % 3 > 0).then(pl.lit("Home")).otherwise(pl.lit("gift")))
    )
    for category, effect in (("home", 0.3), ("gift", 1 / 1.3 - 1)):
        found = lift(fit, "A plain, tidy mug.", "A plain mug.", about="mug", category=category)
        assert found == pytest.approx(effect, abs=0.08)


def test_properties_that_sell_are_found_by_category_with_intervals():
    table = counts(
        lambda n: {"fine": 1.0, "fine you": 1.3 if n % 2 else 1.0, "fine, dry": 1.0, "fine dry": 1.0}
    )
    found = fitted(table.with_columns(category=(NUMBER % 2).cast(pl.String))).properties
    marks = {row["category"]: row for row in found.filter(property="you or your").to_dicts()}
    assert 0.1 < marks["1"]["low"] < 0.3 < marks["1"]["high"]
    assert -0.15 < marks["0"]["low"] < 0 < marks["0"]["high"]
    assert marks["0"]["uplift"] < marks[""]["uplift"] < marks["1"]["uplift"]
    assert "a question" not in found["property"]


def test_a_new_product_is_rated_by_its_title_and_price():
    table = counts(
        {"a": 1.0, "b": 1.0}, appeal=lambda n: 0.02 * (1 + n % 2) * (1 + (n % 3 == 0)), products=120
    )
    fit = fitted(table.with_columns(price=pl.when(NUMBER % 3 == 0).then(10.0).otherwise(50.0)))
    new = pl.DataFrame(
        {"about": [THINGS[0], THINGS[1], THINGS[0]], "price": [50.0, 50.0, 10.0], "text": None}
    )
    assert fit.model.score(new)["score_b"].to_list() == pytest.approx([0.02, 0.04, 0.04], rel=0.1)
    bands = pl.DataFrame(fit.report["rpm_calibration"])
    assert bands["predicted"].to_list() == pytest.approx(bands["observed"].to_list(), rel=0.15)


def test_revenue_prefers_the_text_that_sells_fewer_but_dearer():
    table = counts({"cheap": 1.2, "deluxe": 1.0})
    table = table.with_columns(revenue=pl.col("sales") * (10 + 8 * pl.col("text").str.contains("deluxe")))
    fit = fitted(table, target="revenue")
    assert lift(fit, "A deluxe vase.", "A cheap vase.") == pytest.approx(0.5, abs=0.12)
    assert (fit.texts["score_a"] * 4000).sum() == pytest.approx(table["revenue"].sum(), rel=0.02)


def test_a_product_with_very_many_texts_is_learnt_from_in_groups(monkeypatch):
    monkeypatch.setattr(comparisons, "MOST_RIVALS", 7)
    words = {f"{k} {word}": effect for k in range(20) for word, effect in (("sturdy", 1.3), ("plain", 1.0))}
    fit = fitted(counts(words, products=3))
    assert fit.texts.height == 120
    assert lift(fit, "A sturdy vase.", "A plain vase.") == pytest.approx(0.3, abs=0.12)


@pytest.mark.parametrize(
    ("words", "products", "views", "randomized", "recipe"),
    [
        ("ab", 1, 4000, True, "default"),
        ("ab", 1, 4000, True, "paper"),
        ("ab", 6, 4000, False, "default"),
        ("a", 6, 4000, True, "default"),
        ("abc", 80, 10, True, "default"),
    ],
)
def test_thin_data_gives_finite_scores_and_the_right_labels(words, products, views, randomized, recipe):
    table = counts(dict.fromkeys(words, 1.0), products=products, views=views)
    fit = fitted(table, randomized=randomized, recipe=recipe)
    assert fit.report["observational"] == (len(words) == 1 or not randomized)
    assert not fit.report["better_than_chance"]
    json.dumps(fit.report, allow_nan=False)
    new = fit.model.score(pl.DataFrame({"product_id": ["p0", "other"], "text": "New.", "live_text": "Old."}))
    assert np.isfinite(new.to_numpy()).all()
    assert np.isfinite(fit.texts["uplift", "effect", "effect_sd", "prior"].to_numpy()).all()


@pytest.mark.parametrize(
    ("table", "options", "needed"),
    [
        (counts({"a": 0.0, "b": 0.0}), {}, "No view has led to a sale"),
        (counts({"a": 1.0}, products=1), {}, "Import views of other texts"),
        (counts({"a": 1.0, "b": 1.0}).with_columns(views=0), {}, "no views"),
        (counts({"a": 1.0, "b": 1.0}), {"target": "revenue"}, "`revenue` column"),
    ],
)
def test_data_that_cannot_teach_gets_a_message_that_says_what_is_needed(table, options, needed):
    with pytest.raises(NotReadyError, match=needed):
        fitted(table, **options)
