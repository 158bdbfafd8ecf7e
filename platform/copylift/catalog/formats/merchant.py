"""Google Merchant feeds, in XML or as a table, with an item for each variant."""

import re
from collections.abc import Iterator, Mapping, Sequence
from functools import lru_cache
from itertools import chain
from pathlib import Path
from typing import Any
from xml.sax.saxutils import escape

import polars as pl

from copylift.catalog.entries import Entry, attribute_name
from copylift.catalog.formats.base import (
    Cells,
    Change,
    Reader,
    Row,
    UnfitError,
    Writer,
    cell,
    text_batches,
)
from copylift.catalog.formats.feed_xml import REPEAT, read_items, structured
from copylift.catalog.grouping import KEY
from copylift.catalog.text import any_to_text, one_line
from copylift.files.tables import ROW, Table

GENERATED = "trained_algorithmic_media"
MOST_CHARACTERS = 5000
IMAGES = ("image_link", "additional_image_link", "lifestyle_image_link")
SPELLINGS = {
    "id": ("g:id", "offer id", "item id"),
    "title": ("g:title",),
    "description": ("g:description",),
    "item_group_id": ("g:item_group_id",),
    "image_link": ("g:image_link",),
    "language": ("content language",),
    **{
        name: (f"g:{name}", f"{name}(digital_source_type:content)")
        for name in ("structured_title", "structured_description")
    },
}

# What a feed says of advertising, stock and delivery is no fact about the product.
_NOT_FACT = re.compile(
    r"_.*|id|gtin|language|item_group_.*|(?:structured_)?(?:title|description)|(?:.*_)?link(?:_.*)?|guid"
    r"|availability.*|quantity|.*_date|pubdate|updated|published|.*shipping.*|ships_.*|.*_time|tax(?:_.*)?"
    r"|custom_label.*|.*_destination|ads?(?:words)?_.*|.*_country|promotion_id|identifier_exists|pause"
    r"|sale_price|cost_of_goods_sold|auto_pricing.*|installment|loyalty.*|feed_label|channel"
)
_STRUCTURED = re.compile(rf'\s*(?:({GENERATED}|default|)\s*:\s*)?(?:"(.*)"|(.*?))', re.DOTALL)
_NOT_XML = re.compile(r"[\x00-\x08\x0b\x0c\x0e-\x1f\ufffe\uffff]")


def is_merchant(table: Table) -> bool:
    marks = (("image_link",), ("item_group_id",), ("link", "availability"), ("structured_description",))
    return any(table.has("id", *names, aliases=SPELLINGS) for names in marks)


class MerchantReader(Reader):
    format = "merchant"

    def __init__(self, feed: Table | Path, column_map: Mapping[str, str], locale: str | None) -> None:
        super().__init__(locale)
        if isinstance(feed, Table):
            spelled = {name: f"structured_{name}" for name in ("title", "description")}
            texts = [other if feed.has(other, aliases=SPELLINGS) else name for name, other in spelled.items()]
            single = {name: spellings for name, spellings in SPELLINGS.items() if name != "image_link"}
            feed = feed.expect(required=("id", *texts), aliases=single, column_map=column_map)
        self._feed = feed

    def rows(self) -> Iterator[pl.DataFrame]:
        for batch in (
            self._table_items(self._feed) if isinstance(self._feed, Table) else read_items(self._feed)
        ):
            ids = [name for name in ("item_group_id", "id") if name in batch.columns]
            yield batch.with_columns(pl.coalesce(pl.col(ids).str.strip_chars().replace("", None)).alias(KEY))

    @staticmethod
    def _table_items(table: Table) -> Iterator[pl.DataFrame]:
        """A text feed may repeat a column, and lists a column's sub-attributes in its name."""
        columns: dict[str, list[str]] = {}
        for name, spelling in table.spellings.items():
            plain = re.sub(r"^[gc]:|\(.*\)$", "", spelling, flags=re.IGNORECASE)
            columns.setdefault(name if name in SPELLINGS else attribute_name(plain), []).append(name)
        merged = [
            pl.concat_str(names, separator=REPEAT, ignore_nulls=True).replace("", None).alias(name)
            for name, names in columns.items()
        ]
        for batch in text_batches(table, as_written=True):
            yield batch.select(ROW, *merged)

    def to_text(self, markup: str) -> str:
        return any_to_text(markup)

    def entry(self, product_id: str, rows: list[Row]) -> Entry:
        main = next((row for row in rows if _text(row, "title") and cell(row, "id")), rows[0])
        if not cell(main, "id"):
            raise UnfitError("the item has no id")
        title = any_to_text(cell(main, "item_group_title") or _text(main, "title"))
        alike = (row for row in rows if cell(row, "id") and cell(row, "language") == cell(main, "language"))
        descriptions = (_text(row, "description") for row in chain([main], alike))
        entry = self.start_entry(product_id, title, next(filter(None, descriptions), ""))
        entry.locale = cell(main, "language") or self.locale
        items: dict[str, Row] = {cell(main, "id"): main}
        for row in rows:
            if not cell(row, "id"):
                self.set_aside[row[ROW]] = "the item has no id"
            elif (language := cell(row, "language")) != cell(main, "language"):
                entry.translations.setdefault(
                    language, self.translation(_text(row, "title"), _text(row, "description"))
                )
            else:
                self.refuse_others(items.setdefault(cell(row, "id"), row), [row], main.keys() - {ROW, KEY})
        for name in sorted(filter(_is_fact, main)):
            values = (value for row in items.values() for value in _values(row, name))
            entry.add_attribute(name, map(self.checked_text, values))
        links = (value for name in IMAGES for row in items.values() for value in _values(row, name))
        entry.add_images(link for value in links for link in re.split(r",\s*(?=https?://)", value))
        entry.add_aliases(items)
        entry.add_barcodes(code for row in items.values() for code in _values(row, "gtin"))
        entry.shop_fields = {
            "items": [
                [key, row.get("description"), row.get("structured_description")] for key, row in items.items()
            ]
        }
        return entry


class MerchantWriter(Writer):
    format = "merchant"
    label = "Google Merchant Center"
    suffixes = (".tsv", ".txt", ".csv", ".xml")
    needs_own_export = False
    replaces_last_file = True
    settings = (
        "Add the file as a supplemental data source, in place of any earlier one from copylift.",
        "Google prefers a plain description to a structured_description. For these products, take "
        "description out of the primary feed, or the generated text will not show.",
    )

    def new_rows(self, change: Change) -> Sequence[Cells]:
        items = _items(change)
        if change.own_markup is not None:
            if change.own_markup == change.shown_markup:  # variants may each have their own words
                return self.restoring_rows(change)
            own = {"description": change.own_markup, "structured_description": None}
            return [{"id": key, **own} for key, *_ in items]
        text = one_line(change.text)
        if len(text) > MOST_CHARACTERS:
            raise UnfitError(f"the text is longer than Google's {MOST_CHARACTERS:,} characters")
        value = structured(GENERATED if change.generated else "default", text)
        return [{"id": key, "structured_description": value} for key, *_ in items]

    def restoring_rows(self, change: Change) -> Sequence[Cells]:
        names = ("id", "description", "structured_description")
        return [dict(zip(names, item, strict=True)) for item in _items(change)]

    def warning(self, change: Change) -> str | None:
        if change.format != self.format:
            return "the catalog did not come from a feed, so check that the feed uses the same ids"
        if (
            change.own_markup is None
            and len({tuple(words) for _, *words in _items(change) if any(words)}) > 1
        ):
            return "its variants have descriptions of their own, so check that the one text suits them all"
        return None

    def opening(self, columns: Sequence[str]) -> bytes:
        if self.suffix != ".xml":
            return super().opening(columns)
        return (
            b'<?xml version="1.0" encoding="UTF-8"?>\n<rss version="2.0" xmlns:g="http://base.google.com/ns/1.0">\n'
            b"<channel>\n<title>Product descriptions</title>\n"
        )

    def encode(self, rows: Sequence[Cells]) -> bytes:
        if self.suffix == ".xml":
            return "".join(f"<item>{''.join(map(_element, row.items()))}</item>\n" for row in rows).encode()
        if self.suffix == ".csv":
            return super().encode(rows)
        return "".join("\t".join(map(_tab_cell, row.values())) + "\n" for row in rows).encode()

    def closing(self) -> bytes:
        return b"</channel>\n</rss>\n" if self.suffix == ".xml" else b""


def with_earlier_words(fields: Mapping[str, Any], earlier: Mapping[str, Any], markup: str) -> dict[str, Any]:
    """The items of a feed that has no descriptions, with those that they had. A new one takes `markup`."""
    known = {item[0]: item for item in earlier["items"]}
    return {"items": [known.get(key, [key, markup or None, None]) for key, *_ in fields["items"]]}


def item_ids(product_id: str, format_name: str, shop_fields: Mapping[str, Any]) -> list[str]:
    return [key for key, *_ in shop_fields["items"]] if format_name == MerchantWriter.format else [product_id]


def _items(change: Change) -> Sequence[Sequence[str | None]]:
    """Each item's id, description and structured description, as last imported."""
    if change.format == MerchantWriter.format:
        return list(change.shop_fields["items"])
    return [(change.product_id, any_to_text(change.shown_markup), None)]


@lru_cache(maxsize=4096)
def _is_fact(name: str) -> bool:
    return not _NOT_FACT.fullmatch(name)


def _values(row: Row, name: str) -> list[str]:
    return cell(row, name).split(REPEAT)


def _text(row: Row, name: str) -> str:
    """Google shows the plain attribute where an item has both."""
    return row[name] if cell(row, name) else _split(cell(row, f"structured_{name}"))[1]


def _split(value: str) -> tuple[str, str]:
    found = _STRUCTURED.fullmatch(value)
    assert found is not None  # the pattern takes any text
    return found[1] or "", found[3] if found[2] is None else found[2].replace('""', '"')


def _element(attribute: tuple[str, str | None]) -> str:
    name, value = attribute
    if not value:
        return ""
    if name == "structured_description":
        inner = "".join(map(_element, zip(("digital_source_type", "content"), _split(value), strict=True)))
    else:
        inner = escape(_NOT_XML.sub("", value), {"\r": "&#13;"})
    return f"<g:{name}>{inner}</g:{name}>"


def _tab_cell(value: str | None) -> str:
    if value and (value.startswith('"') or re.search(r"[\t\r\n]", value)):
        return '"' + value.replace('"', '""') + '"'
    return value or ""
