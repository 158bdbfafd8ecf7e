"""Walking through the catalog, or a file, in bounded memory."""

from collections.abc import Iterable, Iterator

import polars as pl
import sqlalchemy as sa

from copylift.catalog.products import Product, read_products
from copylift.files.tables import ROW, Table
from copylift.store.schema.catalog import products
from copylift.store.workspace import Workspace

PAGE, FILE_PAGE = 250, 8192
PART = 125
"""Products that a Ray worker writes for at a time."""


def catalog_pages(
    workspace: Workspace, task: str, *, after: str | None = None, limit: int | None = None
) -> Iterator[list[Product]]:
    """The catalog a page at a time, reporting progress as `task`."""
    with workspace.engine.connect() as connection:
        left = count_products(connection, after)
    total = left if limit is None else min(left, limit)
    size = workspace.spread.wave(total, PART, PAGE, gpu=True)
    for done in range(0, total, size):
        workspace.progress(task, done, total)
        with workspace.engine.connect() as connection:
            page = read_products(connection, after=after, limit=min(size, total - done))
        if page:
            yield page
            after = page[-1].product_id


def file_pages(
    workspace: Workspace, table: Table, task: str, size: int = FILE_PAGE
) -> Iterator[pl.DataFrame]:
    """Blank rows before the last full one are kept, so that results line up. No rows give one empty page."""
    row = table.first_row
    for batch in table.batches():
        if batch.is_empty():
            yield batch
            continue
        end = batch[ROW][-1] + 1
        for start in range(row, end, size):
            workspace.progress(task, start - table.first_row, None)
            numbers = pl.select(pl.int_range(start, min(start + size, end)).alias(ROW))
            yield numbers.join(batch, on=ROW, how="left", maintain_order="left")
        row = end


def with_results(rows: pl.DataFrame, **results: Iterable[str]) -> pl.DataFrame:
    """Add columns of text. One of the file's own with such a name is kept, under another."""
    own = {name: f"{name} (in the file)" for name in results if name in rows.columns}
    added = (pl.Series(name, list(cells), pl.String).replace("", None) for name, cells in results.items())
    return rows.drop(own.values(), strict=False).rename(own).with_columns(added)


def count_products(connection: sa.Connection, after: str | None = None) -> int:
    query = sa.select(sa.func.count()).select_from(products)
    return connection.execute(
        query if after is None else query.where(products.c.product_id > after)
    ).scalar_one()


def sample_products(connection: sa.Connection, count: int, seed: int) -> list[Product]:
    order = sa.func.md5(products.c.product_id + str(seed))
    return read_products(
        connection, connection.scalars(sa.select(products.c.product_id).order_by(order).limit(count)).all()
    )
