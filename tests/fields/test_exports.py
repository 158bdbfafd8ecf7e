import polars as pl
import pytest

from copylift.catalog.exporting import export_copy
from copylift.catalog.importing import import_catalog
from copylift.catalog.listing_exports import export_listing_copy
from copylift.errors import InputError, NotReadyError
from tests.fields.conftest import OWN, SHORT, TITLES


def test_no_short_title_or_image_is_written_as_a_description(shop, tmp_path):
    shop.ship("t", "short_title", SHORT)
    shop.ship("i", "artwork", shop.image("red"))
    export_listing_copy(shop.workspace, tmp_path / "titles.tsv", "short_title", format_name="merchant")
    assert (tmp_path / "titles.tsv").read_text() == f"id\tshort_title\nred\t{SHORT}\n"
    for name in ("table", "merchant"):
        assert export_copy(shop.workspace, tmp_path / "copy.csv", format_name=name).products == 0
    with pytest.raises(InputError, match="--field short_title"):
        export_copy(shop.workspace, tmp_path / "copy.csv", copy_set="t")
    with pytest.raises(InputError, match="no column for a short title"):
        export_listing_copy(shop.workspace, tmp_path / "titles.csv", "short_title", format_name="shopify")
    shop.stock(description=SHORT)  # which is then the shop's own, and no text of ours that came back
    assert shop.live("description")["red"] == shop.shown("description")[0] == SHORT


def test_images_are_saved_or_linked_and_drawn_ones_go_apart(shop, tmp_path):
    photograph, drawn, out = shop.image("red"), shop.image("blue", True), tmp_path / "images.csv"
    shop.ship("i", "artwork", photograph)
    shop.ship("d", "artwork", drawn, product="navy")
    report = export_listing_copy(shop.workspace, out, "artwork")
    ((product_id, file),) = pl.read_csv(out)["product_id", "image"].rows()
    assert (product_id, (tmp_path / file).read_bytes()[1:4], sum(report.left_out.values())) == (
        "red",
        b"PNG",
        1,
    )

    linked = {"format_name": "merchant", "server": "https://copy.example/"}
    export_listing_copy(shop.workspace, out, "artwork", drawn=True, **linked)
    assert pl.read_csv(out).to_dicts() == [
        {"id": "navy", "lifestyle_image_link": f"https://copy.example/v1/images/{drawn}"}
    ]

    feed = tmp_path / "feed.tsv"
    items = [f"{size}\tred\t{TITLES['red']}\t{OWN}\n" for size in "SM"]
    feed.write_text("".join(["id\titem_group_id\ttitle\tdescription\n", *items]))
    import_catalog(shop.workspace, feed)
    with pytest.raises(NotReadyError, match="variants each have their own image"):
        export_listing_copy(shop.workspace, out, "artwork", **linked)
