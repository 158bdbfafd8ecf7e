"""Drawing images for the catalog's products. Each waits for a person's approval."""

import zlib
from collections.abc import Mapping, Sequence
from pathlib import Path

import polars as pl
import sqlalchemy as sa

from copylift.artwork.captions import caption_of
from copylift.artwork.drawing import Studio, mixed
from copylift.artwork.uploads import find_products, no_such_product
from copylift.artwork.versions import Added, Version, store_versions
from copylift.catalog.candidates import ID_SPELLINGS, TEXT_SPELLINGS
from copylift.catalog.copy import read_copy
from copylift.catalog.products import read_products
from copylift.errors import InputError, NotReadyError
from copylift.files.images import encode_image
from copylift.files.tables import ROW, open_table
from copylift.files.values import as_text
from copylift.store.schema.catalog import copy_versions, products
from copylift.store.workspace import Workspace

SPELLINGS = {"product_id": ID_SPELLINGS, "text": (*TEXT_SPELLINGS["description"], "short title")}
IMAGES_AT_ONCE = 256


def draw_for_products(
    workspace: Workspace,
    product_ids: Sequence[str] | None = None,
    *,
    limit: int | None = None,
    count: int = 1,
    seed: int | None = None,
    model_id: int | None = None,
) -> Added:
    """From their live descriptions. Without ids, for the products that this model has not drawn yet."""
    studio = Studio(workspace, model_id)
    with workspace.engine.connect() as connection:
        if connection.scalar(sa.select(products.c.product_id).limit(1)) is None:
            raise NotReadyError("The catalog is empty. Run `copylift import catalog FILE`.")
        if product_ids:
            keys = _known(connection, pl.Series(product_ids, dtype=pl.String))
        else:
            drawn = sa.select(copy_versions.c.product_id).filter_by(model_id=studio.model.model_id)
            undrawn = sa.except_(sa.select(products.c.product_id), drawn).order_by("product_id")
            keys = list(connection.scalars(undrawn.limit(limit)))
        live = dict(read_copy(connection).select("product_id", "text").iter_rows())
    return _draw(workspace, studio, [(key, live.get(key, "")) for key in keys[:limit]], count, seed)


def draw_for_texts(
    workspace: Workspace,
    path: Path,
    *,
    limit: int | None = None,
    count: int = 1,
    seed: int | None = None,
    model_id: int | None = None,
    column_map: Mapping[str, str] | None = None,
) -> Added:
    """From rows of `product_id, text`, such as a writer's drafts."""
    table = open_table(path, required=("product_id", "text"), aliases=SPELLINGS, column_map=column_map)
    rows = table.read()[:limit]
    with workspace.engine.connect() as connection:
        keys = _known(connection, rows["product_id"], [f"{table.where(row)}: " for row in rows[ROW]])
    texts = list(zip(keys, as_text(rows["text"]).fill_null(""), strict=True))
    return _draw(workspace, Studio(workspace, model_id), texts, count, seed)


def _known(connection: sa.Connection, ids: pl.Series, places: Sequence[str] = ()) -> list[str]:
    keys, known = find_products(connection, ids)
    for at, key in enumerate(keys):
        if key not in known:
            raise InputError(f"{places[at] if places else ''}{no_such_product(key)}")
    return [key for key in keys if key]


def _draw(
    workspace: Workspace, studio: Studio, texts: list[tuple[str, str]], count: int, seed: int | None
) -> Added:
    seed = workspace.settings.seed if seed is None else seed
    versions: list[Version] = []
    at_once = max(1, IMAGES_AT_ONCE // count)
    for start in range(0, len(texts), at_once):
        workspace.progress("Drawing", start, len(texts))
        wanted = [
            (key, text, place) for key, text in texts[start : start + at_once] for place in range(count)
        ]
        with workspace.engine.connect() as connection:
            known = {one.product_id: one for one in read_products(connection, {key for key, _, _ in wanted})}
        drawings = studio.draw(
            [caption_of(known[key], text) for key, text, _ in wanted],
            [mixed(seed, zlib.crc32(key.encode()), place) for key, _, place in wanted],
        )
        images = [
            (key, encode_image(drawing.image, generated=True), drawing.fault)
            for (key, _, _), drawing in zip(wanted, drawings, strict=True)
        ]
        with workspace.engine.begin() as connection:
            versions += store_versions(connection, images, studio.model.model_id)
    return Added.of(versions)
