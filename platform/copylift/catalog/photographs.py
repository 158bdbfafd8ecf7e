"""Where the products' own photographs are."""

import os
from collections.abc import Collection
from pathlib import Path

import sqlalchemy as sa

from copylift.catalog.products import among
from copylift.files.image_sources import locate
from copylift.settings import Settings
from copylift.store.schema.catalog import products
from copylift.store.schema.imports import imports


def read_photographs(
    connection: sa.Connection, settings: Settings, product_ids: Collection[str] | None = None
) -> dict[str, list[str]]:
    """The links or paths of each product that has some, the main one first.

    A path lies under `image_base` or, without one, starts from the folder of the catalog's file.
    """
    query = (
        sa.select(products.c.product_id, products.c.images, imports.c.source)
        .outerjoin(imports, imports.c.import_id == products.c.import_id)
        .where(sa.func.jsonb_array_length(products.c.images) > 0)
        .order_by(products.c.product_id)
    )
    if product_ids is not None:
        query = query.where(among(products.c.product_id, product_ids))
    sources = sa.select(imports.c.source).filter_by(kind="catalog").order_by(imports.c.import_id.desc())
    folders = list(dict.fromkeys(Path(source).parent for source in connection.scalars(sources)))

    def find(link: str, folder: Path) -> str:
        own = locate(link, folder, settings.image_base)
        if "://" in own or len(folders) < 2:
            return own
        # A later import without images, from another folder, leaves the paths of an earlier one standing.
        places = (locate(link, one, settings.image_base) for one in (folder, *folders))
        return next(filter(os.path.isfile, places), own)

    return {
        key: [find(link, Path(source or "").parent) for link in links]
        for key, links, source in connection.execute(query)
    }
