"""Walking through the catalog in bounded memory."""

from collections.abc import Iterator

import sqlalchemy as sa

from copylift.catalog.products import Product, read_products
from copylift.store.schema.catalog import products
from copylift.store.workspace import Workspace

PAGE = 250


def catalog_pages(
    workspace: Workspace, task: str, *, after: str | None = None, limit: int | None = None
) -> Iterator[list[Product]]:
    """The catalog a page at a time, reporting progress as `task`."""
    with workspace.engine.connect() as connection:
        left = count_products(connection, after)
    total = left if limit is None else min(left, limit)
    for done in range(0, total, PAGE):
        workspace.progress(task, done, total)
        with workspace.engine.connect() as connection:
            page = read_products(connection, after=after, limit=min(PAGE, total - done))
        if page:
            yield page
            after = page[-1].product_id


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
