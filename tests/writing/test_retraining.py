import polars as pl
import pytest

from copylift.catalog.products import read_products
from copylift.catalog.review import Decision, decide
from copylift.errors import NotReadyError
from copylift.store.models import find_model, read_models
from copylift.writing import training
from copylift.writing.later_lessons import with_losers
from copylift.writing.lessons import read_lessons
from copylift.writing.promotion import find_regression
from copylift.writing.training import retrain_writer, train_writer
from copylift.writing.writer import Writer


@pytest.fixture
def drafts(with_writer):
    with with_writer.engine.connect() as connection:
        products = read_products(connection)
    writer = Writer(with_writer)
    with with_writer.engine.begin() as connection:
        return writer.store_drafts(connection, writer.draft(products, 2)).filter("available")


def lessons_of(model, workspace):
    return pl.DataFrame(read_lessons(model.path(workspace)))


def test_winners_are_weighted_by_uplift_and_mixed_with_earlier_texts(with_writer, drafts):
    parent = Writer(with_writer).model
    selected = drafts.unique("product_id", keep="first", maintain_order=True).with_row_index("uplift")
    untrue = pl.when(pl.col("uplift") == 0).then(pl.lit("It has a silk lining.")).otherwise("text")
    model = retrain_writer(with_writer, parent, selected.with_columns(text=untrue))

    lessons = lessons_of(model, with_writer)
    weights = lessons.filter(source="selected").sort("product_id")["weight"]
    assert weights.is_sorted()
    assert 0.5 < weights[0] < 0.7 < 1.3 < weights[-1] < 1.5
    assert (lessons["source"] == "earlier").mean() == pytest.approx(0.25, abs=0.05)
    assert model.report["removed"] == {"material": 2}
    assert model.parent_id == parent.model_id
    assert model.report["scores"].keys() == model.report["parent_scores"].keys() == {"truthful", "variety"}


def test_a_winners_loser_is_its_own_products_worst_text():
    scores = pl.DataFrame({"product_id": list("aaab"), "text": list("wxyz"), "uplift": [3.0, 1.0, 2.0, 0.0]})
    assert with_losers(scores[[0, 3]], scores)["loser"].to_list() == ["x", None]


def test_edits_and_rejections_are_learnt_once(with_writer, drafts):
    edited, rejected = drafts.row(0, named=True), drafts.row(-1, named=True)
    better = f"{edited['text']} Take a look."
    with with_writer.engine.begin() as connection:
        decisions = [
            Decision(edited["copy_id"], "edit", text=better),
            Decision(rejected["copy_id"], "reject"),
        ]
        decide(connection, decisions, "test")

    model = train_writer(with_writer)
    taught = lessons_of(model, with_writer).filter(pl.col("loser").is_not_null())
    assert set(taught.select("source", "text").rows()) == {("edited", better), ("rejected", rejected["text"])}
    with pytest.raises(NotReadyError, match="already learnt"):
        train_writer(with_writer)


def test_a_writer_that_collapses_into_one_template_is_recorded_and_not_used(
    with_writer, monkeypatch, copylift
):
    parent = Writer(with_writer).model
    with with_writer.engine.connect() as connection:
        rows = [(p.product_id, f"Meet the {p.title}.") for p in read_products(connection)]
    same = pl.DataFrame(rows * 10, ["product_id", "text"], orient="row")
    monkeypatch.setattr(training, "LATER_RATE", 0.05)
    for _ in range(2):  # as a step that is killed and run again
        assert retrain_writer(with_writer, parent, same, made_for="round-1 tune") is None

    with with_writer.engine.connect() as connection:
        assert find_model(connection, "writer") == parent
        assert [model.promoted for model in read_models(connection, "writer")] == [True, False]
    assert "not in use: it writes" in copylift.text("writer", "list")


@pytest.mark.parametrize(
    ("truthful", "variety", "fault"),
    [
        ([1.0] * 20, [0.5, 1.0] * 9 + [0.5, 0.75], None),
        ([0.75] * 8 + [1.0] * 12, [1.0] * 20, "writes less truthfully than its parent: 90.0% against 100.0%"),
        ([1.0] * 20, [0.5] * 20, "writes with less variety than its parent: 50.0% against 75.0%"),
    ],
)
def test_only_a_fall_beyond_chance_holds_a_writer_back(truthful, variety, fault):
    scores = pl.DataFrame({"product_id": range(20), "truthful": truthful, "variety": variety})
    assert find_regression(scores, scores.with_columns(truthful=1.0, variety=0.75)) == fault
