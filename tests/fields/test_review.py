"""Short titles and images on their way in, and in review."""

import polars as pl
import pytest

from copylift.catalog.approval import set_automatic_approval
from copylift.catalog.candidates import add_typed, check_file, import_candidates
from copylift.catalog.copy import create_copy_set
from copylift.catalog.queue import Selection, read_queue
from copylift.catalog.review import decide_all
from copylift.catalog.rules import RuleChange, change_rules
from copylift.catalog.sampling import draw_sample
from copylift.catalog.sheets import read_sheet, write_sheet
from copylift.errors import InputError
from tests.fields.conftest import OTHER, OWN, SHORT, TITLES


def test_a_short_title_is_checked_by_its_own_rules(shop):
    added = shop.add("short_title", f" {SHORT}\n", SHORT, "Harbor Silk Shirt", TITLES["red"], "")
    assert added["problem_kind"].to_list() == [None, None, "feature", "length", "length"]
    assert added["added"].to_list() == [True, False, True, True, True]
    assert shop.add("description", SHORT)["available"].to_list() == [False]
    unknown = shop.add("short_title", SHORT, product="gone")
    assert unknown["problem_kind", "added"].row(0) == ("product", False)
    assert shop.do(read_queue, Selection(field="short_title")).items[0].own == TITLES["red"]


def test_different_products_never_share_a_short_title(shop):
    shop.stock(TITLES | {"twin": TITLES["red"]})
    texts = ["Harbor Shirt", "HARBOR Shirt", "Harbor Shirt"]
    added = shop.add("short_title", *texts, product=["red", "navy", "twin"])
    assert added["problem_kind"].to_list() == [None, "indistinct", None]
    (waiting,) = shop.add("short_title", "Harbor Navy Shirt", product="navy")["copy_id"]
    assert shop.decide("edit", waiting, text="Harbor\nShirt")[0].findings[0].kind == "indistinct"
    shop.do(change_rules, RuleChange(ban=["wool"]), "ana")
    assert shop.states("short_title")["HARBOR Shirt"] == "held"


def test_nor_is_one_anothers_own_title_or_reinstated_once_taken(shop):
    shop.add("short_title", "Harbor Cotton Shirt")
    shop.stock(TITLES | {"red": "Delta Red Cotton Shirt", "plain": "Harbor Shirt"})
    added = shop.add("short_title", "Harbor Shirt", "Harbor Cotton Shirt", product="navy")
    assert added["problem_kind"].to_list() == ["indistinct", None]
    assert shop.stock().withdrawn == 0
    assert [item.product.product_id for item in shop.do(read_queue).items] == ["navy"]


def test_a_rule_or_a_changed_product_withdraws_a_live_short_title(shop):
    shop.ship("t", "short_title", OTHER)
    assert shop.do(change_rules, RuleChange(title_width=20), "ana")[1].withdrawn == 1
    assert (shop.live("short_title"), shop.shown("short_title")) == ({}, (None, None))
    shop.ship("u", "short_title", SHORT)
    shop.stock(description="A cotton shirt with a collar.")
    assert (shop.live("short_title"), shop.live("description")["red"]) == (
        {"red": SHORT},
        "A cotton shirt with a collar.",
    )
    shop.stock(TITLES | {"red": "Harbor Green Cotton Shirt"})
    assert (shop.live("short_title"), shop.live("description")["red"]) == ({}, OWN)


def test_only_a_decision_on_that_very_image_approves_a_drawn_one(shop):
    photograph, drawn, reuploaded = shop.image("red"), shop.image("blue", True), shop.image("green", True)
    (drawn_id,) = shop.add("artwork", drawn, origin="model")["copy_id"]
    shop.add("artwork", photograph, reuploaded)
    sample = shop.do(draw_sample, "ana")
    assert sample.batch == 1
    shop.decide("approve", shop.do(read_queue, Selection(sample_id=sample.sample_id)).items[0].copy_id)
    assert shop.do(decide_all, Selection(), "approve", "ana") == 0
    assert shop.do(set_automatic_approval, True, "ana") == 0
    later = shop.image("white", True)
    shop.add("artwork", later, origin="generated")
    shop.do(change_rules, RuleChange(ban=["wool"]), "ana")
    assert shop.states("artwork") == {photograph: "approved"} | dict.fromkeys(
        [drawn, reuploaded, later], "waiting"
    )
    assert shop.decide("edit", drawn_id, text=photograph)[0].result == "refused"
    assert shop.decide("approve", drawn_id)[0].result == "approved"


def test_an_image_that_was_held_back_stays_so(shop):
    blank = shop.image("white", True)
    shop.add("artwork", blank, origin="model", problem="is blank", problem_kind="broken")
    assert shop.add("artwork", blank)["problem"].to_list() == ["is blank"]
    shop.stock(description="A cotton shirt.")
    shop.do(change_rules, RuleChange(ban=["wool"]), "ana")
    assert shop.states("artwork") == {blank: "held"}
    with pytest.raises(InputError, match="No image is stored"):
        shop.add("artwork", "photo.jpg")


def test_files_sheets_and_typing(shop, tmp_path):
    offered, sheet = tmp_path / "titles.csv", tmp_path / "sheet.csv"
    offered.write_text(
        f"SKU,Short title,Description\nred,{SHORT},x\nnavy,Harbor Navy Silk Shirt,x\ngone,Hat,x\n"
    )
    assert check_file(shop.workspace, offered, field="short_title").held_for == {"feature": 1, "product": 1}
    report = import_candidates(shop.workspace, offered, field="short_title", copy_set="agency")
    assert (report.added, report.waiting, report.rejected) == (2, 1, 1)
    assert shop.do(add_typed, "navy", ["Harbor Navy Shirt"], "short_title")[0].state == "waiting"
    image = shop.add("artwork", shop.image("red"))

    assert write_sheet(shop.workspace, sheet) == 2
    rows = pl.read_csv(sheet, infer_schema=False)
    rows.with_columns(pl.col("text").replace(SHORT, OTHER), decision=pl.lit("yes")).write_csv(sheet)
    entered = read_sheet(shop.workspace, sheet, "ana")
    assert (entered.approved, entered.edited, shop.states("short_title")[OTHER]) == (1, 1, "approved")

    with pytest.raises(InputError, match="artwork add"):
        import_candidates(shop.workspace, offered, field="artwork")
    with pytest.raises(InputError, match="one field"):
        shop.do(create_copy_set, "mixed", pl.concat([image, shop.add("short_title", SHORT)]))
