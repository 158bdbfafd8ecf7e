"""What a writer of keyword copy learns from: a file's texts or the catalog's, and winners and edits."""

from collections.abc import Iterable, Iterator, Mapping
from pathlib import Path
from random import Random
from typing import NamedTuple

import polars as pl

from copylift.catalog.products import Product, read_products
from copylift.catalog.text import any_to_text, one_line, without_links_and_emoji
from copylift.errors import InputError, NotReadyError
from copylift.files.rejects import Rejects
from copylift.files.tables import ROW, Table, open_table
from copylift.files.values import as_text
from copylift.store.workspace import Workspace
from copylift.writing.choosing import earlier_examples, read_lessons, sample_rows
from copylift.writing.keywords.sets import (
    LONGEST_TEXT,
    Keywords,
    as_prose,
    find_fault,
    keywords_in,
    parse,
    with_names,
)
from copylift.writing.metrics import unused
from copylift.writing.pages import sample_products

SPELLINGS = {
    "keywords": ("keyword", "selling points", "search terms", "tags"),
    "text": ("copy", "description", "body html"),
    "product_id": ("id", "sku", "handle"),
}
MOST_PRODUCTS = 20_000


class Lesson(NamedTuple):
    keywords: Keywords
    text: str
    source: str
    """One of "file", "catalog", "winner" and "edit"."""
    product_id: str | None = None


def open_keywords(
    path: Path, required: tuple[str, ...], column_map: Mapping[str, str] | None = None
) -> Table:
    aliases = {name: SPELLINGS[name] for name in (*required, "keywords")}
    return open_table(path, required=required, aliases=aliases, column_map=column_map)


def from_file(
    workspace: Workspace, path: Path, column_map: Mapping[str, str] | None
) -> tuple[list[Lesson], dict[str, object]]:
    """With what was left out. A keyword that its text lacks is dropped, so that all get used."""
    table, chance = open_keywords(path, ("text",), column_map), Random(workspace.settings.seed)
    columns = [name for name in ("text", "keywords") if name in table.columns]
    rows = sample_rows(table, columns, workspace.settings.seed).sort(ROW)
    cells = as_text(rows["keywords"]) if "keywords" in columns else [None] * rows.height
    lessons, faults = [], []
    for cell, written in zip(cells, as_text(rows["text"]).str.head(10 * LONGEST_TEXT), strict=True):
        text, given = any_to_text(written or ""), parse(cell)
        text = one_line(without_links_and_emoji(text)) if given else as_prose(text)
        missed = unused(given, text)
        keywords = tuple(word for word in given if word not in missed) if given else keywords_in(text, chance)
        fault = "the text uses none of its keywords" if given and not keywords else find_fault(keywords)
        faults.append(fault if text else "no text")
        lessons += [] if faults[-1] else [Lesson(keywords, text, "file")]
    with Rejects(path, write=False) as rejects:
        rejects.add(
            rows.with_columns(_fault=pl.Series(faults, dtype=pl.String)).drop_nulls("_fault"),
            pl.col("_fault"),
        )
    if not lessons:
        raise InputError(f"{path} has no text to learn from ({rejects.first or 'no rows'}). Add some.")
    left_out: dict[str, object] = {"rejected": rejects.count, "first_rejected": rejects.first}
    return list(dict.fromkeys(lessons)) + _feedback(workspace), left_out


def from_catalog(workspace: Workspace) -> list[Lesson]:
    """The texts of the last file that was learnt from or, if there was none, the shop's descriptions."""
    feedback = _feedback(workspace)
    if (earlier := earlier_examples(workspace, "keywords")) is not None:
        return [Lesson(tuple(keywords), text, "file") for keywords, text in earlier.iter_rows()] + feedback
    with workspace.engine.connect() as connection:
        products = sample_products(connection, MOST_PRODUCTS, workspace.settings.seed)
    lessons = catalog_lessons(products, workspace.settings.seed) + feedback
    if not lessons:
        raise NotReadyError(
            "The catalog has no descriptions to learn from. Run `copylift import catalog FILE`, or give a "
            "FILE of texts and their keywords."
        )
    return lessons


def catalog_lessons(products: Iterable[Product], seed: int) -> list[Lesson]:
    distinct = {product.description: product for product in products}
    return list(_lessons(((product, text, "catalog") for text, product in distinct.items()), seed))


def of_the_file(lessons: Iterable[Lesson]) -> pl.DataFrame:
    own = [(list(lesson.keywords), lesson.text) for lesson in lessons if lesson.source == "file"]
    return pl.DataFrame(own, {"keywords": pl.List(pl.String), "text": pl.String}, orient="row")


def _feedback(workspace: Workspace) -> list[Lesson]:
    texts = read_lessons(workspace, "description")
    with workspace.engine.connect() as connection:
        known = {p.product_id: p for p in read_products(connection, set(texts["product_id"]))}
    own = (
        (known[key], known[key].facts().without_kept(text), source) for key, text, source in texts.iter_rows()
    )
    return list(_lessons(own, workspace.settings.seed))


def _lessons(texts: Iterable[tuple[Product, str, str]], seed: int) -> Iterator[Lesson]:
    for product, text, source in texts:
        prose, keywords = with_names(as_prose(text), product.facts(), Random(f"{seed} {text}"))
        if not find_fault(keywords):
            yield Lesson(keywords, prose, source, product.product_id)
