"""Drafts for a catalog, written to a file. Products that have not changed keep the drafts they have."""

import hashlib
import json
from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path

import polars as pl
import sqlalchemy as sa

from copylift.catalog.products import Product, among
from copylift.files.output import write_table
from copylift.store.bulk import insert_new, read_frame
from copylift.store.schema.catalog import copy_versions
from copylift.store.schema.writing import drafts
from copylift.store.workspace import Workspace
from copylift.writing.pages import catalog_pages
from copylift.writing.writer import Writer

COLUMNS = ("product_id", "text", "available", "problem", "copy_id")
NOTHING_TO_SAY = "has no draft: its data holds no fact beyond the title, or is in another language"


@dataclass(frozen=True)
class DraftsReport:
    products: int
    skipped: int
    """Products that the writer has nothing to say about. Each gets one row, with no text."""
    unchanged: int
    """Products whose drafts are those of an earlier run."""
    texts: int
    available: int
    available_rate: float | None
    first_pass_rate: float | None
    """Of the texts drawn in this run before any retry, the share with nothing wrong in themselves."""
    first_available_rate: float | None
    """The same, with near-copies of each other counted as failures."""


def write_drafts(workspace: Workspace, out: Path, limit: int | None = None) -> DraftsReport:
    writer = Writer(workspace)
    tally: Counter[str] = Counter()

    def pages() -> Iterator[pl.DataFrame]:
        for page in catalog_pages(workspace, "Writing", limit=limit):
            digests = {product.product_id: _digest(product, writer) for product in page}
            with workspace.engine.connect() as connection:
                earlier = _read_drafts(connection, digests)
            unchanged = set(earlier["product_id"])
            changed = [product for product in page if product.product_id not in unchanged]
            texts = pl.concat([earlier, _write(workspace, writer, changed, digests)]) if changed else earlier
            titles = pl.DataFrame(
                [(p.product_id, p.title) for p in page], ["product_id", "title"], orient="row"
            )
            rows = titles.join(texts, on="product_id", how="left", maintain_order="left_right")
            tally.update(
                products=len(page),
                skipped=rows["text"].null_count(),
                unchanged=len(unchanged),
                texts=texts.height,
                available=int(texts["available"].sum()),
            )
            problem = pl.coalesce(
                pl.when(pl.col("text").is_null()).then(pl.lit(NOTHING_TO_SAY)),
                pl.col("copy_id").replace_strict(
                    _turned_down(workspace, texts), default=None, return_dtype=pl.String
                ),
                "problem",
            )
            yield rows.with_columns(available=problem.is_null(), problem=problem)

    write_table(pages(), out)
    first = writer.first_draws
    return DraftsReport(
        **{name: tally[name] for name in ("products", "skipped", "unchanged", "texts", "available")},
        available_rate=_share(tally["available"], tally["texts"]),
        first_pass_rate=_share(first["passed"], first["all"]),
        first_available_rate=_share(first["available"], first["all"]),
    )


def _turned_down(workspace: Workspace, texts: pl.DataFrame) -> dict[str, str]:
    """The file must not offer a text that a reviewer has refused."""
    own = copy_versions.c
    query = sa.select(own.copy_id, own.decision).where(
        among(own.copy_id, texts["copy_id"]), own.decision != "approved"
    )
    with workspace.engine.connect() as connection:
        return {copy_id: f"was {decision} in review" for copy_id, decision in connection.execute(query)}


def _share(part: int, whole: int) -> float | None:
    return part / whole if whole else None


def _digest(product: Product, writer: Writer) -> str:
    """Of everything that the drafts were written from."""
    source = [writer.model.folder, repr(writer.order), product.title, product.description, product.attributes]
    return hashlib.blake2b(
        json.dumps([*source, *product.pictured], sort_keys=True).encode(), digest_size=10
    ).hexdigest()


def _read_drafts(connection: sa.Connection, digests: dict[str, str]) -> pl.DataFrame:
    query = (
        sa.select(*copy_versions.c[COLUMNS], drafts.c.digest)
        .join_from(drafts, copy_versions, drafts.c.copy_id == copy_versions.c.copy_id)
        .where(among(drafts.c.product_id, digests))
        .order_by(drafts.c.product_id, drafts.c.place)
    )
    stored = read_frame(connection, query)
    return stored.filter(pl.col("digest") == _digest_column(digests)).select(COLUMNS)


def _write(
    workspace: Workspace, writer: Writer, products: Sequence[Product], digests: dict[str, str]
) -> pl.DataFrame:
    written = writer.draft(products, writer.order.count)
    with workspace.engine.begin() as connection:
        written = writer.store_drafts(connection, written)
        connection.execute(
            drafts.delete().where(among(drafts.c.product_id, (p.product_id for p in products)))
        )
        place = pl.int_range(pl.len()).over("product_id")
        insert_new(
            connection,
            drafts,
            written.select("product_id", "copy_id", place=place, digest=_digest_column(digests)),
        )
    return written.select(COLUMNS)


def _digest_column(digests: dict[str, str]) -> pl.Expr:
    return pl.col("product_id").replace_strict(digests, return_dtype=pl.String)
