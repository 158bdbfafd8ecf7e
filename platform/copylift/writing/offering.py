"""Offering one draft for each product of the catalog: checked, stored, and waiting for review."""

from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path

import polars as pl
import sqlalchemy as sa

from copylift.catalog.adding import add_copy
from copylift.catalog.products import Product, among
from copylift.errors import NotReadyError
from copylift.files.output import check_writable, write_table
from copylift.store.schema.catalog import copy_versions
from copylift.store.workspace import Workspace
from copylift.writing.pages import catalog_pages, count_products

Draft = Callable[[Sequence[Product]], list[str | None]]
"""A text for each product, or None where there is nothing to offer."""


@dataclass(frozen=True)
class Drafted:
    model: str
    products: int
    skipped: int
    """Products that need no draft, or give nothing to write from."""
    available: int
    added: int
    """Drafts that were not stored before."""
    held_for: dict[str, int]
    broken_images: int = 0
    rejected: int = 0
    """Rows of a file of keywords."""
    first_rejected: str | None = None


def offer_drafts(
    workspace: Workspace,
    draft: Draft,
    field: str,
    name: str,
    model_id: int | None,
    out: Path | None,
    limit: int | None = None,
    pages: Iterable[Sequence[Product]] | None = None,
) -> Drafted:
    """Each page is stored as it is written. `out` gets the drafts, with their verdicts."""
    if out:
        check_writable(out)
    with workspace.engine.connect() as connection:
        if not count_products(connection):
            raise NotReadyError("The catalog is empty. Run `copylift import catalog FILE`, or give a FILE.")
    tally, held_for = Counter[str](), Counter[str]()

    def stored() -> Iterator[pl.DataFrame]:
        for page in catalog_pages(workspace, "Writing", limit=limit) if pages is None else pages:
            cells = [(p.product_id, p.title, text) for p, text in zip(page, draft(page), strict=True) if text]
            rows = pl.DataFrame(
                cells, dict.fromkeys(("product_id", "title", "text"), pl.String), orient="row"
            )
            with workspace.engine.begin() as connection:
                rows = add_copy(connection, rows, "model" if model_id else "generated", field, model_id)
                refused = read_refused(connection, page, field)
            is_refused = pl.Series(
                [own in refused for own in rows["product_id", "text"].rows()], dtype=pl.Boolean
            )
            rows = rows.with_columns(
                available=pl.col("available") & ~is_refused,
                problem=pl.when(is_refused).then(pl.lit("was turned down in review")).otherwise("problem"),
                problem_kind=pl.when(is_refused).then(pl.lit("review")).otherwise("problem_kind"),
            )
            tally.update(products=len(page), skipped=len(page) - rows.height)
            tally.update(available=int(rows["available"].sum()), added=int(rows["added"].sum()))
            held_for.update(rows.filter(~pl.col("available"))["problem_kind"])
            yield rows.select("product_id", "title", "text", "available", "problem", "copy_id")

    if out:
        write_table(stored(), out)
    else:
        for _ in stored():
            pass
    held = dict(held_for.most_common())
    return Drafted(name, tally["products"], tally["skipped"], tally["available"], tally["added"], held)


def read_refused(connection: sa.Connection, products: Sequence[Product], field: str) -> set[tuple[str, str]]:
    """The product and text of each version that a reviewer rejected or edited."""
    own = copy_versions.c
    query = sa.select(own.product_id, own.text).where(
        among(own.product_id, (product.product_id for product in products)),
        own.field == field,
        own.decision != "approved",
    )
    return {(key, text) for key, text in connection.execute(query)}
