import numpy as np
import polars as pl
import pytest

from copylift.errors import NotReadyError
from copylift.uplift.counts import import_counts, open_counts
from copylift.uplift.judging import judge
from copylift.uplift.scoring import Scorer
from copylift.uplift.selection import read_scores, top_texts
from copylift.uplift.training import train_uplift

THINGS = ["mug", "lamp", "scarf", "chair", "kettle", "boot", "rug", "clock"]


def counts(effects, *, appeal=None, products=40, views=4000, seed=0):
    """Each product shows "A <word> <thing>." for each word, which multiplies its RPM."""
    chance = np.random.default_rng(seed)
    rows = []
    for number in range(products):
        thing = THINGS[number % len(THINGS)]
        rpm = appeal(number) if appeal else 0.03 * chance.lognormal(0, 0.6)
        for word, effect in (effects(number) if callable(effects) else effects).items():
            rows.append(
                (f"p{number}", thing, f"A {word} {thing}.", views, chance.poisson(views * rpm * effect))
            )
    return pl.DataFrame(rows, ["product_id", "title", "text", "views", "sales"], orient="row")


def trained(workspace, tmp_path, table, *, randomized=True, recipe=None):
    table.write_csv(tmp_path / "counts.csv")
    import_counts(workspace, open_counts(tmp_path / "counts.csv"), randomized=randomized)
    return train_uplift(workspace, recipe)


def lift(workspace, text, other):
    scores = Scorer(workspace).score(pl.DataFrame({"title": "vase", "text": [text, other]}))["score_a"]
    return scores[0] / scores[1] - 1


def test_a_planted_effect_is_found_and_scores_are_calibrated(workspace, tmp_path):
    table = counts({"sturdy": 1.3, "plain": 1.0, "simple": 1.0})
    report = trained(workspace, tmp_path, table).report

    assert not report["observational"]
    assert report["better_than_chance"]
    assert report["top_lift"] == pytest.approx(1.3 / 1.1 - 1, abs=0.04)
    assert lift(workspace, "A sturdy vase.", "A plain vase.") == pytest.approx(0.3, abs=0.1)
    scored = Scorer(workspace).score(table.drop("title"))
    assert (scored["score_a"] * scored["views"]).sum() == pytest.approx(table["sales"].sum(), rel=0.02)
    usual = scored.group_by("product_id").agg(pl.col("score_b").mean(), rpm=pl.sum("sales") / pl.sum("views"))
    assert usual["score_b"].to_list() == pytest.approx(usual["rpm"].to_list(), rel=0.08)


def test_a_good_product_does_not_pass_for_good_text(workspace, tmp_path):
    def words(number):
        return dict.fromkeys(["deluxe", "plain"] if number % 2 else ["basic", "plain"], 1.0)

    trained(workspace, tmp_path, counts(words, appeal=lambda number: 0.06 if number % 2 else 0.02))
    assert abs(lift(workspace, "A deluxe vase.", "A basic vase.")) < 0.06


def test_a_good_week_does_not_pass_for_good_text(workspace, tmp_path):
    def week(period, rpm, festive_views):
        parts = [({"festive": 1.0}, festive_views, 1), ({"plain": 1.0}, 8000 - festive_views, 2)]
        tables = [
            counts(word, appeal=lambda _: rpm, views=views, seed=period + s) for word, views, s in parts
        ]
        return pl.concat(tables).with_columns(period=period)

    trained(workspace, tmp_path, pl.concat([week(10, 0.02, 1000), week(20, 0.06, 7000)]))
    assert abs(lift(workspace, "A festive vase.", "A plain vase.")) < 0.06


def test_noise_does_not_look_like_skill(workspace, tmp_path):
    table = counts(lambda number: {f"{number * 7 + k}": 1.0 for k in range(4)}, views=1000, products=80)
    report = trained(workspace, tmp_path, table).report
    assert report["pairs_in_order"] == pytest.approx(0.5, abs=0.08)
    assert not report["better_than_chance"]


def test_own_sales_count_as_far_as_they_are_precise(workspace, tmp_path):
    own = pl.DataFrame(
        [
            ("sure", "mug", "A sturdy mug.", 200_000, 4000),
            ("sure", "mug", "A plain mug.", 200_000, 8000),
            ("lucky", "mug", "A sturdy mug.", 30, 0),
            ("lucky", "mug", "A plain mug.", 30, 2),
        ],
        ["product_id", "title", "text", "views", "sales"],
        orient="row",
    )
    model = trained(workspace, tmp_path, pl.concat([counts({"sturdy": 1.3, "plain": 1.0}), own]))
    with workspace.engine.connect() as connection:
        best = dict(top_texts(read_scores(connection, model.model_id))["product_id", "text"].rows())
    assert (best["sure"], best["lucky"]) == ("A plain mug.", "A sturdy mug.")


@pytest.mark.parametrize("recipe", ["default", "paper"])
@pytest.mark.parametrize(
    ("words", "products", "randomized", "observational"),
    [(["a", "b"], 1, True, False), (["a", "b"], 6, False, True), (["a"], 6, True, True)],
)
def test_thin_data_gives_finite_scores_and_the_right_label(
    workspace, tmp_path, recipe, words, products, randomized, observational
):
    table = counts(dict.fromkeys(words, 1.0), products=products)
    assert (
        trained(workspace, tmp_path, table, randomized=randomized, recipe=recipe).report["observational"]
        == observational
    )
    assert Scorer(workspace).score(table)["uplift"].is_finite().all()


def test_no_sales_is_an_error_that_says_so(workspace, tmp_path):
    with pytest.raises(NotReadyError, match="No view has led to a sale"):
        trained(workspace, tmp_path, counts({"a": 0.0, "b": 0.0}))


def test_the_score_command_keeps_rows_columns_and_order(workspace, copylift, tmp_path):
    trained(workspace, tmp_path, counts({"sturdy": 1.3, "plain": 1.0}))
    texts = ["A plain mug.", None, "A sturdy mug.", "long " * 5000, "A plain mug."]
    asked = pl.DataFrame(
        {"note": ["007", "b", "c", "d", "e"], "product_id": ["p0", "p0", "p0", None, "p0"], "text": texts}
    )
    asked.write_csv(tmp_path / "texts.csv")

    copylift.json("uplift", "score", tmp_path / "texts.csv", "--out", tmp_path / "scored.csv")

    scored = pl.read_csv(tmp_path / "scored.csv")
    assert scored[asked.columns].equals(asked)
    assert scored["uplift"].to_list() == pytest.approx((scored["score_a"] - scored["score_b"]).to_list())
    plain, blank, sturdy, _, plain_again = scored["uplift"]
    assert plain == pytest.approx(plain_again)
    assert plain < blank == 0 < sturdy


def test_a_ranking_is_judged_within_products_and_ties_count_half():
    texts = pl.DataFrame(
        {"product_id": list("aabb"), "views": 100, "sales": [1, 3, 10, 30], "good": [0, 1, 0, 1], "flat": 0}
    )
    assert (judge(texts, "good").top_lift, judge(texts, "good").pairs_in_order) == pytest.approx((0.5, 1))
    assert (judge(texts, "flat").top_lift, judge(texts, "flat").pairs_in_order) == pytest.approx((0, 0.5))


def test_sparse_sales_give_a_finite_report(workspace, tmp_path):
    report = trained(
        workspace, tmp_path, counts({"a": 1.0, "b": 1.0, "c": 1.0}, views=10, products=80)
    ).report
    assert np.isfinite([report["causal_check"]["effect"], report["top_lift"]]).all()
