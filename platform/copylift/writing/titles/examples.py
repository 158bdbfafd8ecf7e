"""What a writer of short titles learns from: a file's pairs or the catalog, and winners and edits."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import NamedTuple

import polars as pl

from copylift.catalog.policy import read_policy
from copylift.catalog.products import Product, read_products
from copylift.checks.title_words import Title
from copylift.errors import InputError, NotReadyError
from copylift.files.rejects import Rejects
from copylift.files.tables import ROW
from copylift.store.workspace import Workspace
from copylift.writing.choosing import earlier_examples, read_lessons, sample_rows
from copylift.writing.pages import sample_products
from copylift.writing.shortening import shorten
from copylift.writing.titles.rows import ImageCell, images_of, open_titles, photographs_of, tags_of, texts_of

MOST_PRODUCTS = 20_000
TEXTS = ("long_title", "short_title", "tags", "class")


class Pair(NamedTuple):
    long_title: str
    short_title: str
    tags: str
    product_class: str
    image: ImageCell
    source: str
    """One of "file", "rules", "winner" and "edit"."""
    product_id: str | None = None
    row: int | None = None

    def where(self) -> str:
        return f"row {self.row}" if self.row else f"product {self.product_id}"


@dataclass
class Examples:
    pairs: list[Pair]
    left_out: Mapping[str, object] = field(default_factory=dict)

    def of_the_file(self) -> pl.DataFrame:
        own = [pair[: len(TEXTS)] for pair in self.pairs if pair.source == "file"]
        return pl.DataFrame(own, dict.fromkeys(TEXTS, pl.String), orient="row")


def from_file(
    workspace: Workspace, path: Path, column_map: Mapping[str, str] | None, *, images: bool
) -> Examples:
    table = open_titles(path, ("long_title", "short_title"), column_map)
    columns = [name for name in (*TEXTS, "image") if name in table.columns]
    rows = sample_rows(table, columns, workspace.settings.seed).sort(ROW)
    with Rejects(path, write=False) as rejects:
        empty = [(pl.Series(texts_of(rows, name), dtype=pl.String) == "", f"no {name}") for name in TEXTS[:2]]
        rows = rejects.screen(rows, empty)
    if rows.is_empty():
        raise InputError(f"{path} has no row with both a long_title and a short_title. Fill them in.")
    cells = zip(*(texts_of(rows, name) for name in TEXTS), images_of(rows, path), rows[ROW], strict=True)
    pairs = [Pair._make((*own, "file", None, row)) for *own, row in cells]
    left_out = {"rejected": rejects.count, "first_rejected": rejects.first}
    return Examples(pairs + _feedback(workspace, images), left_out)


def from_catalog(workspace: Workspace, *, images: bool) -> Examples:
    """The pairs of the last file that was learnt from or, if there was none, titles shortened by rule."""
    feedback = _feedback(workspace, images)
    if (earlier := earlier_examples(workspace, "titles")) is not None:
        return Examples(
            [Pair._make((*own, None, "file", None, None)) for own in earlier.iter_rows()] + feedback
        )
    with workspace.engine.connect() as connection:
        products = sample_products(connection, MOST_PRODUCTS, workspace.settings.seed)
        width = read_policy(connection).title_width
    taught = {pair.long_title for pair in feedback}
    products = [product for product in products if product.title.strip() and product.title not in taught]
    if not products and not feedback:
        raise NotReadyError(
            "The catalog is empty. Run `copylift import catalog FILE`, or give a FILE of pairs."
        )
    shortened = [shorten(Title(product.title, product.facts().pairs), width) for product in products]
    return Examples(_pairs(workspace, products, shortened, ["rules"] * len(products), images) + feedback)


def _feedback(workspace: Workspace, images: bool) -> list[Pair]:
    lessons = read_lessons(workspace, "short_title")
    with workspace.engine.connect() as connection:
        known = {p.product_id: p for p in read_products(connection, set(lessons["product_id"]))}
    products = [known[key] for key in lessons["product_id"]]
    pairs = _pairs(workspace, products, lessons["text"].to_list(), lessons["source"].to_list(), images)
    return [pair for pair in pairs if pair.long_title.strip()]


def _pairs(
    workspace: Workspace, products: Sequence[Product], texts: list[str], sources: list[str], images: bool
) -> list[Pair]:
    photographs = photographs_of(workspace, products) if images else [None] * len(products)
    return [
        Pair(product.title, text, tags_of(product), "", image, source, product.product_id)
        for product, text, image, source in zip(products, texts, photographs, sources, strict=True)
    ]
