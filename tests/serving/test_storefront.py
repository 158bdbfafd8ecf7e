from datetime import UTC, datetime

import polars as pl
import pytest
from scipy.stats import chi2_contingency, chisquare

from copylift.catalog.copy import add_versions, create_copy_set, record_checks
from copylift.catalog.importing import import_catalog
from copylift.experiments import lifecycle
from copylift.experiments.plan import Arm, Plan
from copylift.serving.exploration import start_exploration
from copylift.serving.storefront import Storefront
from copylift.stats.allocation import evenly
from tests.catalog.stored import approve

VISITORS = pl.Series("visitor_id", [f"v{number}" for number in range(20_000)])


@pytest.fixture
def candidates(stocked):
    texts = pl.DataFrame({"product_id": ["P0001"] * 3 + ["P0002"] * 3, "text": list("abcdef")})
    with stocked.engine.begin() as connection:
        stored = add_versions(connection, texts, "import")
        approve(connection, stored)
        start_exploration(connection, "spring", evenly(stored), 0.4, datetime.now(UTC))
    return stored


def shown(workspace, product_id):
    return Storefront(workspace).choose(pl.DataFrame(VISITORS).with_columns(product_id=pl.lit(product_id)))


def test_the_logged_probability_is_the_true_one(stocked, candidates):
    first, second = shown(stocked, "P0001"), shown(stocked, "P0002")
    explores = first["probability"].is_not_null()
    assert explores.mean() == pytest.approx(0.4, abs=0.012)
    assert explores.equals(second["probability"].is_not_null())
    assert first.filter(explores)["probability"].is_between(0.3333, 0.3334).all()
    assert chisquare(first.filter(explores)["text"].value_counts()["count"]).pvalue > 0.001
    together = (
        pl.DataFrame({"a": first["text"], "b": second["text"]}).filter(explores).group_by("a", "b").len()
    )
    assert chi2_contingency(together.sort("a", "b")["len"].to_numpy().reshape(3, 3)).pvalue > 0.001
    assert first.filter(~explores)["text"].str.contains(", has ").all()
    assert first.equals(shown(stocked, "P0001"))


def test_a_withdrawn_text_is_not_shown_and_moves_nobody_else(stocked, candidates):
    before = shown(stocked, "P0001")
    with stocked.engine.begin() as connection:
        record_checks(connection, candidates.head(1).with_columns(problem=pl.lit("no longer true")))
    after = shown(stocked, "P0001")
    assert "a" not in after["text"]
    assert after.filter(before["text"] != "a").equals(before.filter(before["text"] != "a"))


def test_the_shops_own_page_keeps_its_markup_and_answers_to_its_skus(workspace, tmp_path):
    (tmp_path / "shop.csv").write_text(
        'Handle,Title,Body (HTML),Variant SKU\nmug,Mug,"<p>See the <a href=/care>guide</a></p>",MUG-1\n'
    )
    import_catalog(workspace, tmp_path / "shop.csv")
    answer = shown(workspace, "MUG-1").row(0, named=True)
    assert (answer["product_id"], answer["text"]) == ("MUG-1", "See the guide")
    assert answer["html"] == "<p>See the <a href=/care>guide</a></p>"


def test_a_running_test_keeps_its_visitors(stocked, candidates):
    with stocked.engine.begin() as connection:
        create_copy_set(connection, "new", candidates.head(1))
        lifecycle.create(connection, Plan(key="t", arms=["live", Arm(name="new", copy_set="new")]))
        lifecycle.start(connection, "t")
    answers = shown(stocked, "P0001")
    assert answers["probability"].is_null().all()
    tested = answers.filter(experiment="t")
    assert tested.height > 15_000
    assert ((tested["arm"] == "new") == (tested["text"] == "a")).all()


def test_unknown_products_and_nameless_visitors_get_the_shops_own_copy(
    stocked, candidates, copylift, tmp_path
):
    (tmp_path / "asked.csv").write_text("visitor_id,product_id,page\n007,nothing,a\n,P0001,b\n")
    copylift.json("choose", tmp_path / "asked.csv", "--out", tmp_path / "answers.csv")
    unknown, nameless = pl.read_csv(tmp_path / "answers.csv", infer_schema=False).to_dicts()
    assert (unknown["visitor_id"], unknown["page"], unknown["text"]) == ("007", "a", None)
    assert ", has " in nameless["text"]
    assert nameless["probability"] is None
