from dataclasses import replace

import polars as pl
import pytest

from copylift.catalog.importing import load_catalog
from copylift.errors import InputError
from copylift.uplift.counts import import_counts, open_counts
from copylift.uplift.scoring import IN_FILES, Scorer
from copylift.uplift.selection import read_scores, select_texts
from copylift.uplift.training import train_uplift
from tests.conftest import Command
from tests.uplift.shop_counts import counts

TABLE = counts({"sturdy": 1.3, "plain": 1.0, "plain!": 1.0})


def trained(workspace, folder, table, **options):
    table.write_csv(folder / "counts.csv")
    import_counts(workspace, open_counts(folder / "counts.csv"), randomized=True)
    return train_uplift(workspace, checked=False, **options)


def stored(workspace, model):
    with workspace.engine.connect() as connection:
        return read_scores(connection, model.model_id)


@pytest.fixture(scope="module")
def shop(server, tmp_path_factory):
    """Its catalog holds the plain texts, so they are live."""
    folder = tmp_path_factory.mktemp("shop")
    with server.workspace(folder / "home") as workspace:
        plain = TABLE.filter(pl.col("text").str.contains("plain "))
        load_catalog(workspace, plain.select("product_id", "title", description="text"), "test")
        trained(workspace, folder, TABLE.drop("title"))
        yield workspace


@pytest.fixture(scope="module")
def scorer(shop):
    return Scorer(shop)


def test_stored_scores_are_those_that_the_stored_model_gives(shop, scorer):
    scores = stored(shop, scorer.model)
    again = scorer.score(scores["product_id", "text"])
    for name in ("score_a", "score_b", "effect", "effect_sd", "over_live_low", "over_live_high"):
        assert again[name].to_list() == pytest.approx(scores[name].to_list(), rel=1e-5)
    selected = select_texts(scorer.model, scores)
    assert selected.height == 40
    assert selected["text"].str.contains("sturdy").all()
    assert selected["over_live"].mean() == pytest.approx(0.3, abs=0.05)


def test_a_run_no_better_than_chance_selects_nothing(workspace, tmp_path):
    model = trained(workspace, tmp_path, counts({"sturdy": 1.0, "plain": 1.0}))
    assert not model.report["better_than_chance"]
    assert select_texts(model, stored(workspace, model)).is_empty()


def test_a_run_that_failed_a_causal_check_selects_nothing(shop, scorer):
    failed = {"causal_check": {"checks": [{"passed": True}, {"passed": False}]}}
    model = replace(scorer.model, report=scorer.model.report | failed)
    assert select_texts(model, stored(shop, model)).is_empty()


def test_the_published_recipe_learns_revenue_from_imported_counts(workspace, tmp_path):
    table = counts({"sturdy": 1.5, "plain": 1.0}, appeal=lambda _: 0.03).with_columns(
        revenue=pl.col("sales") * 20
    )
    trained(workspace, tmp_path, table, recipe="paper", target="revenue")
    assert Scorer(workspace).score(table[:2])["score_a"].to_list() == pytest.approx([0.9, 0.6], rel=0.1)


def test_the_score_command_keeps_rows_columns_and_order(shop, tmp_path):
    texts = ["A plain mug.", None, "A sturdy mug.", "long " * 5000, " A plain  mug."]
    asked = pl.DataFrame(
        {"effect": ["007", "b", "c", "d", "e"], "product_id": ["p0", "p0", "p0", None, "p0"], "text": texts}
    )
    asked.write_csv(tmp_path / "texts.csv")

    said = Command(shop.settings).json(
        "uplift", "score", tmp_path / "texts.csv", "--out", tmp_path / "out.csv"
    )

    assert (said["rows"], said["overlong_texts"], said["better_than_chance"]) == (5, 1, True)
    scored = pl.read_csv(tmp_path / "out.csv")
    assert scored.drop(IN_FILES).equals(asked)
    assert scored["uplift"].to_list() == pytest.approx((scored["score_a"] - scored["score_b"]).to_list())
    plain, blank, sturdy, _, plain_again = scored["uplift"]
    assert plain == plain_again < blank == 0 < sturdy
    assert scored["over_live_low"].sign().to_list() == [0, None, 1, None, 0]


def test_no_rows_give_no_scores(scorer):
    scored = scorer.score(pl.DataFrame({"text": []}, {"text": pl.String}))
    assert (scored.height, scored["uplift"].dtype) == (0, pl.Float64)


def test_the_phrase_that_sells_is_pointed_out(scorer):
    phrases = scorer.explain("A mug, <b>sturdy</b>, for tea.", "p0")
    assert phrases["phrase"].to_list() == ["A mug,", "sturdy,", "for tea."]
    assert phrases["uplift"].arg_max() == 1
    assert phrases["uplift"][1] > 0.05
    with pytest.raises(InputError, match="blank"):
        scorer.explain(" ")


def test_the_properties_command_gives_intervals(shop):
    said = Command(shop.settings).json("uplift", "properties")
    marks = next(row for row in said["properties"] if row["property"] == "an exclamation")
    assert (marks["category"], marks["products"], marks["observational"]) == (None, 40, False)
    assert marks["low"] < marks["uplift"] < marks["high"]
