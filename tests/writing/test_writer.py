import dataclasses
import pickle

import polars as pl
import pytest

from benchmarks.writer_models import generated_products
from copylift.catalog.approval import approved_versions, set_automatic_approval
from copylift.catalog.importing import load_catalog
from copylift.catalog.policy import store_policy
from copylift.catalog.products import Product, read_products
from copylift.catalog.review import Decision, decide
from copylift.catalog.rules import RuleChange, change_rules
from copylift.checks.policy import Policy
from copylift.checks.similarity import count_different
from copylift.errors import NotReadyError
from copylift.nets.pretrained import fetch
from copylift.nets.t5_alphabet import Alphabet
from copylift.nets.t5_decoding import Decoder
from copylift.writing import base_model, pages
from copylift.writing.drafting import Order, draft_batch
from copylift.writing.drafts_file import write_drafts
from copylift.writing.training import train_first_writer
from copylift.writing.writer import Writer
from tests.shops import PRODUCTS


def load(workspace, *rows):
    load_catalog(workspace, pl.DataFrame(rows, ["product_id", "title", "description"], orient="row"), "test")


def test_write_gives_different_true_drafts_for_each_product(with_writer, copylift, tmp_path):
    load(with_writer, ("A0", "=Mystery", ""))
    report = copylift.json("write", "--limit", 11, "--out", tmp_path / "drafts.csv")

    drafts = pl.read_csv(tmp_path / "drafts.csv")
    assert drafts.columns[:4] == ["product_id", "title", "text", "available"]
    assert (report["products"], report["skipped"]) == (11, 1)
    assert drafts.row(0)[:4] == ("A0", "'=Mystery", None, False)
    assert report["available_rate"] == drafts[1:]["available"].mean() > 0.9
    assert report["first_pass_rate"] >= report["first_available_rate"] > 0.5
    assert (drafts["problem"].is_null() == drafts["available"]).all()
    for product in generated_products(10):
        texts = drafts.filter(product_id=product.product_id, available=True)["text"].to_list()
        assert count_different(texts, product.facts()) >= 3


def test_a_killed_write_goes_on_and_only_changed_products_are_written_again(
    with_writer, tmp_path, monkeypatch
):
    draft, drafted = Writer.draft, []

    def die_once(self, products, count):
        drafted.append([product.product_id for product in products])
        if len(drafted) == 2:
            raise KeyboardInterrupt
        return draft(self, products, count)

    monkeypatch.setattr(Writer, "draft", die_once)
    monkeypatch.setattr(pages, "PAGE", 10)
    with pytest.raises(KeyboardInterrupt):
        write_drafts(with_writer, tmp_path / "first.csv")
    assert write_drafts(with_writer, tmp_path / "first.csv").unchanged == 10

    load(with_writer, ("P0003", "Red Boot", "Rubber sole, round toe, padded collar."))
    assert write_drafts(with_writer, tmp_path / "second.csv").unchanged == PRODUCTS - 1
    assert drafted[-1] == ["P0003"]
    first, second = (pl.read_csv(tmp_path / name) for name in ("first.csv", "second.csv"))
    others = pl.col("product_id") != "P0003"
    assert first.filter(others).equals(second.filter(others))

    with with_writer.engine.begin() as connection:
        store_policy(connection, Policy(banned=["enjoy"]), "test")
    assert write_drafts(with_writer, tmp_path / "third.csv", limit=2).unchanged == 0


@pytest.mark.parametrize("changed", ["rules", "product"])
def test_drafts_are_checked_against_what_changed_while_they_were_written(with_writer, changed):
    load(with_writer, ("A0", "Boot", "Rubber sole, leather upper, suede collar."))
    writer = Writer(with_writer)
    with with_writer.engine.begin() as connection:
        set_automatic_approval(connection, True, "ana")
        drafts = writer.draft(read_products(connection, ["A0"]), 4)
    assert drafts.filter("available")["text"].str.contains("(?i)rubber").any()
    if changed == "rules":
        with with_writer.engine.begin() as connection:
            change_rules(connection, RuleChange(ban=["rubber"]), "ana")
    else:
        load(with_writer, ("A0", "Boot", "Cork sole, leather upper, suede collar."))
    with with_writer.engine.begin() as connection:
        approved = approved_versions(connection, writer.store_drafts(connection, drafts)["copy_id"])
    assert not approved["text"].str.contains("(?i)rubber").any()
    assert bool(writer.order.policy.banned) == (changed == "rules")


def test_a_rejected_draft_is_not_offered_again(with_writer, tmp_path):
    out = tmp_path / "drafts.csv"
    write_drafts(with_writer, out, limit=1)
    first = pl.read_csv(out).row(0, named=True)
    with with_writer.engine.begin() as connection:
        decide(connection, [Decision(first["copy_id"], "reject")], "ana")
    write_drafts(with_writer, out, limit=1)
    assert first["available"]
    assert pl.read_csv(out).row(0, named=True) == first | {
        "available": False,
        "problem": "was rejected in review",
    }


def test_the_seed_decides_the_drafts(with_writer):
    with with_writer.engine.connect() as connection:
        products = read_products(connection, limit=3)
    first, again, other = (Writer(with_writer, seed=seed).draft(products, 2) for seed in (1, 1, 2))
    assert first.equals(again)
    assert not first.equals(other)


def test_a_batch_of_plain_data_keeps_odd_letters_care_and_required_words(writer_files):
    boot = Product("1", "Škoda™ 靴 Boot", "Rubber sole, a Grip™ heel, round toe. Do not tumble dry.")
    products, order = pickle.loads(pickle.dumps(([boot], Order(4, policy=Policy(required=["ask in store"])))))
    texts = draft_batch(Decoder(writer_files, seed=0), products, order).filter("offered", "available")["text"]
    assert len(texts) == 4
    assert texts.str.contains("Škoda™ 靴 Boot").any()
    assert texts.str.contains("a Grip™ heel").any()
    assert texts.str.ends_with("Ask in store.\nDo not tumble dry.").all()


@pytest.mark.parametrize(
    ("title", "description", "remedy"),
    [
        ("Boot", "", "TEACHER_MODEL"),
        ("红色靴子", "橡胶鞋底很舒服", "Chinese.*WRITER_MODEL=bigscience/mt0-small"),
        ("লাল জুতা", "চামড়ার তৈরি আরামদায়ক জুতা", "other letters.*mt0-small.*TEACHER_MODEL"),
        ("Giày đỏ", "Giày được làm từ da thật, đế cao su rất bền.", "other letters.*mt0-small"),
        ("Bota roja", "Una bota de piel con suela de goma para el invierno.", "Spanish.*mt0-small"),
        (
            "Roter Stiefel",
            "Der Stiefel ist aus Leder und hat eine Sohle aus Gummi.",
            "German. Texts composed",
        ),
    ],
)
def test_a_catalog_that_cannot_be_written_is_told_what_it_needs(
    workspace, tiny_t5, title, description, remedy
):
    load(workspace, ("1", title, description))
    settings = workspace.settings.model_copy(update={"writer_model": str(tiny_t5)})
    with pytest.raises(NotReadyError, match=remedy):
        train_first_writer(dataclasses.replace(workspace, settings=settings))


def test_a_gpu_gets_a_larger_model_unless_one_is_named(workspace, monkeypatch):
    monkeypatch.setattr(base_model, "count_gpus", lambda: 1)
    assert base_model.base_model(workspace.settings) == "google/flan-t5-base"
    assert base_model.base_model(workspace.settings.model_copy(update={"writer_model": "mine"})) == "mine"


def test_t5s_own_vocabulary_spells_slots_and_owns_up_to_what_it_lacks():
    alphabet = Alphabet(fetch(base_model.CPU_MODEL))
    assert alphabet.split("Meet <0>. <13>") == ["▁Meet", "<extra_id_0>", ".", "<extra_id_13>", "</s>"]
    assert alphabet.can_spell("Want <7> <8>? It's café-ready.")
    assert not any(map(alphabet.can_spell, ["A ½ zip.", "Luma™ mesh.", "A {boot}.", "靴子", "word " * 200]))
