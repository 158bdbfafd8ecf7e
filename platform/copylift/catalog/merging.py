"""Bringing stored products up to date with what a file says, one batch at a time."""

from collections import Counter
from collections.abc import Iterator

import msgspec
import polars as pl
import sqlalchemy as sa

from copylift.catalog.completing import Record, completed, in_another_language, markup, words
from copylift.catalog.copy import (
    IS_DESCRIPTION,
    PASSED_UNDECIDED,
    add_versions,
    is_live_of,
    make_live,
    replace_withdrawn,
    with_copy_ids,
)
from copylift.catalog.entries import JSON_COLUMNS, SCHEMA, to_json
from copylift.catalog.ledger import WRITTEN_ELSEWHERE, enter_for_all, importer
from copylift.catalog.products import among
from copylift.catalog.rechecking import recheck_copy
from copylift.catalog.strays import Strays
from copylift.catalog.text import one_line
from copylift.store.bulk import by_index, copy_in, read_frame, stage
from copylift.store.schema.catalog import copy_versions, exported_copy, live_copy, product_history, products

STATED = [name for name in SCHEMA if name in products.c]
COMPARED = [column.name for column in products.c if column.name not in ("import_id", "digest")]
_LIVE_DESCRIPTION = (products.c.product_id == live_copy.c.product_id) & is_live_of()
_NEW_TEXT = pl.Schema(
    {
        "product_id": pl.String,
        "description": pl.String,
        "shown_copy_id": pl.String,
        "live_is_served": pl.Boolean,
    }
)


def merge_products(
    connection: sa.Connection, entries: pl.DataFrame, import_id: int, strays: Strays
) -> Counter[str]:
    """Count what was added, updated, returned, translated, withdrawn and reinstated."""
    query = sa.select(products.c.product_id, products.c.digest)
    with by_index(connection):
        stored = read_frame(connection, query.where(among(products.c.product_id, entries["product_id"])))
    entries = entries.join(stored.select("product_id", "digest"), ["product_id", "digest"], how="anti")
    if entries.is_empty():
        return Counter()
    new = entries.join(stored, "product_id", how="anti").sort("product_id")
    differing = entries.join(stored, "product_id", how="semi")
    counts = Counter(added=new.height)
    own_words = strays.adopt(entries)
    unchecked = own_words["product_id"].to_list()
    if new.height:
        unchecked += _add(connection, new.update(own_words, on="product_id", include_nulls=True), import_id)
        differing = pl.concat([differing, new.join(own_words, "product_id", how="semi")])
    if differing.height:
        unchecked += _update(connection, differing, import_id, counts)
    if unchecked:
        outcome = recheck_copy(connection, unchecked)
        counts.update(withdrawn=outcome.withdrawn, reinstated=outcome.reinstated)
    if differing.height:
        replace_withdrawn(connection, among(copy_versions.c.product_id, differing["product_id"]))
        _record_live_copy(connection, differing["product_id"], import_id)
    return counts


def _add(connection: sa.Connection, entries: pl.DataFrame, import_id: int) -> list[str]:
    """Name the products that had texts already, as they may once their first import was undone."""
    copy_in(connection, products, entries.select(*STATED, import_id=pl.lit(import_id)))
    texts = entries.select("product_id", text="description")
    query = sa.select(copy_versions.c.product_id).where(
        among(copy_versions.c.product_id, texts["product_id"])
    )
    with by_index(connection):
        known = read_frame(connection, query).unique()
    if known.height:
        make_live(connection, add_versions(connection, texts.join(known, "product_id", how="semi"), "shop"))
    # The others need no upsert, and plain COPY is twice as fast.
    versions = with_copy_ids(texts.join(known, "product_id", how="anti", maintain_order="left"))
    copy_in(connection, copy_versions, versions.with_columns(origin=pl.lit("shop")))
    copy_in(connection, live_copy, versions.select("product_id", "copy_id"))
    return known["product_id"].to_list()


def _update(
    connection: sa.Connection, entries: pl.DataFrame, import_id: int, counts: Counter[str]
) -> list[str]:
    """Store what changed, and name the products whose facts did."""
    ids = entries["product_id"]
    stored = ids.to_frame().join(_read_stored(connection, ids), "product_id", maintain_order="left")
    ours = _texts_of_ours(connection, ids)
    changed, new_facts, new_texts = [], [], []
    for before, stated in zip(_records(stored), _records(entries), strict=True):
        entry = completed(stated, before)
        after = _merged(
            before, entry, ours.get((entry["product_id"], one_line(entry["description"]))), counts
        )
        if all(after[name] == before[name] for name in COMPARED):
            continue
        counts["updated"] += before["import_id"] != import_id
        changed.append(after | {"import_id": import_id, "digest": entry["digest"]})
        if any(after[name] != before[name] for name in ("title", "description", "attributes")):
            new_facts.append(after["product_id"])
        if any(after[name] != before[name] for name in ("description", "shown_copy_id")):
            new_texts.append([after[name] for name in _NEW_TEXT])
    if changed:
        _store(connection, changed, import_id)
    if new_texts:
        texts = pl.DataFrame(new_texts, _NEW_TEXT, orient="row")
        # Whoever put a draft into the shop has approved it.
        pasted = PASSED_UNDECIDED & among(copy_versions.c.copy_id, texts["shown_copy_id"].drop_nulls())
        enter_for_all(connection, pasted, "approved", "shop", importer(import_id))
        _follow_shop(connection, texts)
    return new_facts


def _merged(before: Record, entry: Record, our_copy_id: str | None, counts: Counter[str]) -> Record:
    translations = before["translations"] | entry["translations"]
    if in_another_language(entry, before):
        counts["translated"] += 1
        return before | {"translations": translations | {entry["locale"]: words(entry)}}
    after = before | {name: entry[name] for name in STATED}
    after |= {"translations": translations, "locale": entry["locale"] or before["locale"]}
    after |= {"shown_copy_id": None, "shown_markup": None}
    if our_copy_id and entry["description"] != before["description"]:
        counts["returned"] += our_copy_id != before["shown_copy_id"]
        after |= {"description": before["description"], "markup": before["markup"]}
        after |= {"shown_copy_id": our_copy_id, "shown_markup": markup(entry)}
    return after


def _store(connection: sa.Connection, changed: list[Record], import_id: int) -> None:
    schema = {column.name: pl.Int64 if column.name == "import_id" else pl.String for column in products.c}
    rows = pl.from_dicts(
        [row | {name: to_json(row[name]) for name in JSON_COLUMNS} for row in changed], schema
    )
    earlier = (
        sa.select(
            sa.literal(import_id),
            products.c.product_id,
            sa.func.to_jsonb(products.table_valued()),
            live_copy.c.copy_id,
        )
        .outerjoin_from(products, live_copy, _LIVE_DESCRIPTION)
        .where(
            among(products.c.product_id, rows["product_id"]), products.c.import_id.is_distinct_from(import_id)
        )
    )
    connection.execute(
        product_history.insert().from_select(
            ["import_id", "product_id", "earlier", "earlier_live_id"], earlier
        )
    )
    staged = stage(connection, products, rows)
    connection.execute(
        products.update()
        .where(products.c.product_id == staged.c.product_id, among(products.c.product_id, rows["product_id"]))
        .values({name: staged.c[name] for name in schema if name != "product_id"})
    )


def _follow_shop(connection: sa.Connection, texts: pl.DataFrame) -> None:
    """A winner that copylift serves, and that the shop has never held, outlasts the shop's edits."""
    own = add_versions(connection, texts.rename({"description": "text"}), "shop")
    followers = own.filter(~pl.col("live_is_served").fill_null(False))
    make_live(connection, followers.select("product_id", copy_id=pl.coalesce("shown_copy_id", "copy_id")))


def _record_live_copy(connection: sa.Connection, ids: pl.Series, import_id: int) -> None:
    connection.execute(
        product_history.update()
        .where(
            product_history.c.import_id == import_id,
            product_history.c.product_id == live_copy.c.product_id,
            product_history.c.earlier_live_id != live_copy.c.copy_id,
            among(live_copy.c.product_id, ids),
            is_live_of(),
        )
        .values(later_live_id=live_copy.c.copy_id)
    )


def _was_exported() -> sa.ColumnElement[bool]:
    return sa.exists().where(
        exported_copy.c.product_id == copy_versions.c.product_id,
        exported_copy.c.copy_id == copy_versions.c.copy_id,
    )


def _read_stored(connection: sa.Connection, ids: pl.Series) -> pl.DataFrame:
    served = sa.and_(
        copy_versions.c.origin != "shop",
        copy_versions.c.copy_id.is_distinct_from(products.c.shown_copy_id),
        ~_was_exported(),
    )
    query = (
        sa.select(products, served.label("live_is_served"))
        .outerjoin_from(products, live_copy, _LIVE_DESCRIPTION)
        .outerjoin(copy_versions, copy_versions.c.copy_id == live_copy.c.copy_id)
        .where(among(products.c.product_id, ids))
    )
    return read_frame(connection, query)


def _texts_of_ours(connection: sa.Connection, ids: pl.Series) -> dict[tuple[str, str], str]:
    """Versions by their words alone, since a shop's editor respaces a text. Pasted drafts count too."""
    query = sa.select(*copy_versions.c["product_id", "text", "copy_id"]).where(
        among(copy_versions.c.product_id, ids),
        IS_DESCRIPTION,
        copy_versions.c.origin != "shop",
        copy_versions.c.origin.not_in(WRITTEN_ELSEWHERE) | _was_exported(),
    )
    versions = read_frame(connection, query.order_by(_was_exported(), copy_versions.c.copy_id))
    return {(product_id, one_line(text)): copy_id for product_id, text, copy_id in versions.iter_rows()}


def _records(rows: pl.DataFrame) -> Iterator[Record]:
    for row in rows.iter_rows(named=True):
        yield row | {name: msgspec.json.decode(row[name]) for name in JSON_COLUMNS}
