"""Undoing a catalog import."""

from datetime import timedelta

import sqlalchemy as sa

from copylift.catalog.copy import replace_withdrawn
from copylift.catalog.ledger import take_back_import
from copylift.catalog.products import among
from copylift.catalog.rechecking import recheck_copy
from copylift.errors import InputError
from copylift.store.database import take_turn
from copylift.store.schema import metadata
from copylift.store.schema.catalog import (
    alias_history,
    catalog_listings,
    copy_versions,
    product_history,
    products,
)
from copylift.store.schema.imports import imports

UNDO_PERIOD = timedelta(days=90)
PAGE_PRODUCTS = 20_000

_COLUMNS = ", ".join(column.name for column in products.c)

_LATER_IMPORT = """
    WITH own AS (SELECT unnest(product_ids) AS product_id FROM catalog_listings WHERE import_id = :import_id)
    SELECT max(import_id) FROM (
        SELECT import_id, unnest(product_ids) AS product_id FROM catalog_listings WHERE import_id > :import_id
    ) AS later JOIN own USING (product_id)
"""
# Copy that was shipped since the import stays live.
_RESTORE_LIVE = """
    UPDATE live_copy SET copy_id = earlier_live_id FROM product_history AS history
    WHERE history.import_id = :import_id AND history.product_id = live_copy.product_id
        AND copy_id = later_live_id
"""
_RESTORE_PRODUCTS = f"""
    UPDATE products SET ({_COLUMNS}) = (SELECT {_COLUMNS} FROM jsonb_populate_record(NULL::products, earlier))
    FROM product_history AS history
    WHERE history.import_id = :import_id AND history.product_id = products.product_id
"""
_REMOVE_PRODUCTS = """
    WITH removed AS (DELETE FROM products WHERE import_id = :import_id RETURNING product_id),
        unlisted AS (DELETE FROM live_copy WHERE product_id IN (SELECT product_id FROM removed))
    SELECT count(*) FROM removed
"""
_RESTORE_ALIASES = """
    DELETE FROM product_aliases WHERE import_id = :import_id;
    INSERT INTO product_aliases (alias, product_id, import_id)
    SELECT alias, product_id, earlier_import_id FROM alias_history JOIN products USING (product_id)
    WHERE alias_history.import_id = :import_id
        AND NOT EXISTS (SELECT FROM products AS rival WHERE rival.product_id = alias)
    ON CONFLICT DO NOTHING
"""


def undo_catalog_import(connection: sa.Connection, import_id: int) -> dict[str, int]:
    """Remove the products that an import added and restore those that it changed. The caller commits."""
    take_turn(connection, "import catalog")
    parameters = {"import_id": import_id}
    _check_undoable(connection, import_id)
    connection.execute(sa.text(_RESTORE_LIVE), parameters)
    restored = connection.execute(sa.text(_RESTORE_PRODUCTS), parameters).rowcount
    removed = connection.execute(sa.text(_REMOVE_PRODUCTS), parameters).scalar_one()
    connection.execute(sa.text(_RESTORE_ALIASES), parameters)
    take_back_import(connection, import_id)
    withdrawn = _recheck_restored(connection, import_id)
    _remove_unused_versions(connection, import_id)
    for table in (catalog_listings, product_history, alias_history):
        connection.execute(table.delete().where(table.c.import_id == import_id))
    return {"removed": removed, "restored": restored, "withdrawn": withdrawn}


def forget_old_imports(connection: sa.Connection) -> None:
    """A catalog imported daily would otherwise keep every state that it ever had."""
    old = sa.select(imports.c.import_id).where(imports.c.created_at < sa.func.now() - UNDO_PERIOD)
    for table in (catalog_listings, product_history, alias_history):
        connection.execute(table.delete().where(table.c.import_id.in_(old)))


def _check_undoable(connection: sa.Connection, import_id: int) -> None:
    expired = sa.select(imports.c.created_at < sa.func.now() - UNDO_PERIOD)
    if connection.scalar(expired.where(imports.c.import_id == import_id)):
        raise InputError(
            f"Import {import_id} is more than {UNDO_PERIOD.days} days old, and can no longer be undone. "
            "Import the right catalog over it."
        )
    if later := connection.scalar(sa.text(_LATER_IMPORT), {"import_id": import_id}):
        raise InputError(
            f"Import {later} came after import {import_id} and lists some of its products. Undo it first."
        )


def _recheck_restored(connection: sa.Connection, import_id: int) -> int:
    query = sa.select(product_history.c.product_id).where(product_history.c.import_id == import_id)
    withdrawn = 0
    for page in connection.scalars(query, execution_options={"yield_per": PAGE_PRODUCTS}).partitions():
        withdrawn += recheck_copy(connection, page).withdrawn
        replace_withdrawn(connection, among(copy_versions.c.product_id, page))
    return withdrawn


def _remove_unused_versions(connection: sa.Connection, import_id: int) -> None:
    """The import's versions bear the time of its transaction. One that was viewed or is in a set stays."""
    imported_at = sa.select(imports.c.created_at).where(imports.c.import_id == import_id).scalar_subquery()
    users = [
        table for table in metadata.tables.values() if "copy_id" in table.c and table is not copy_versions
    ]
    connection.execute(
        copy_versions.delete().where(
            copy_versions.c.created_at == imported_at,
            *(~sa.exists().where(table.c.copy_id == copy_versions.c.copy_id) for table in users),
        )
    )
