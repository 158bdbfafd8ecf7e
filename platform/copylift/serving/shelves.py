"""What a storefront holds, and how it reads just what has changed.

Each shelf mirrors one table, so that no reload needs a join. A text is held once, under its copy id, and the
other shelves point to it: shipping a test's copy moves pointers and reads no text.
"""

from collections.abc import Callable, Hashable, Iterable, Iterator
from dataclasses import dataclass
from functools import partial
from itertools import accumulate, groupby
from operator import itemgetter
from typing import Any

import msgspec
import polars as pl
import sqlalchemy as sa

from copylift.catalog.copy import IS_OWN, MAY_SHOW, is_live_of, with_copy_ids
from copylift.catalog.fields import FIELDS
from copylift.catalog.ledger import IS_DRAWN
from copylift.catalog.products import among
from copylift.catalog.text import text_to_html
from copylift.experiments.enrolment import CopyTest, copy_tests
from copylift.experiments.hashing import BUCKETS
from copylift.experiments.registry import Experiment
from copylift.experiments.scope import tested_products
from copylift.experiments.shipping import held_back_copy
from copylift.serving.changes import Changes
from copylift.serving.exploration import Exploration
from copylift.store.bulk import by_index, read_frame
from copylift.store.schema.catalog import (
    copy_set_members,
    copy_versions,
    exported_copy,
    live_copy,
    product_aliases,
    products,
)

PART = (
    20_000  # rows at a time: little memory beyond the shelf's, and short pauses for the thread that answers
)

Shelf = dict[str, Any]
Chosen = Callable[[sa.ColumnElement[str]], sa.ColumnElement[bool]]
"""Gives the condition on a column of ids."""
Reader = Callable[[sa.Connection, Chosen], pl.DataFrame]


class Version(msgspec.Struct, frozen=True, gc=False):
    copy_id: str
    text: str
    by_shop: bool
    markup: str | None = None
    exported_id: str | None = None
    """On a product's own description: the version that the shop's page shows in its place."""
    drawn: bool = False

    @property
    def html(self) -> str:
        # The shop's own description keeps its links, lists and tables, or the control would not be its page.
        return self.markup or text_to_html(self.text)


class Lottery(msgspec.Struct, frozen=True, gc=False):
    """A product's candidates in one period of exploration."""

    copy_ids: tuple[str, ...]
    probabilities: tuple[float, ...]
    starts: tuple[int, ...]
    """The first bucket of each."""


@dataclass(frozen=True)
class Update:
    tests: list[CopyTest]
    exploration: Exploration | None
    shelves: dict[Hashable, tuple[Iterable[str] | None, Shelf]]
    """The keys to remove and the entries to add, or None and a whole shelf. These are the shelves:

    - `own`: each product's own description;
    - `texts`: the other versions that are pointed to, or None for one that may not be shown;
    - `aliases`: product ids;
    - each field, and `(test, arm, field)`: copy ids, by product. A field's are those that are live, and leave
      out own descriptions;
    - `(test,)`: the products that it covers;
    - the exploration: lotteries, by product.
    """


def read_update(changes: Changes, held: dict[Hashable, Shelf]) -> Update:
    connection = changes.connection
    held = {} if changes.everything else held
    tests, exploration = copy_tests(connection), Exploration.load(connection)
    update = Update(tests, exploration, {})

    def read(name: Hashable, reader: Reader, stale: list[str], build: Callable[..., Shelf] = _pairs) -> Shelf:
        whole = name not in held
        fresh: Shelf = {}
        for rows in _whole(connection, reader) if whole else _some(connection, reader, stale):
            fresh.update(build(*(cells.to_list() for cells in rows)))
        update.shelves[name] = None if whole else [key for key in stale if key not in fresh], fresh
        return fresh

    read("aliases", _read_aliases, changes.ids("aliases"))
    edited = changes.ids("products")
    if "own" not in held:
        edited = read_frame(connection, sa.select(products.c.product_id))["product_id"].sort().to_list()
    fresh_own = _versions(_some(connection, _read_own, edited))
    update.shelves["own"] = [key for key in edited if key not in fresh_own] if held else None, fresh_own
    held_own, wanted = held.get("own", {}), set[str]()

    def foreign(product_ids: list[str], copy_ids: list[str]) -> list[tuple[str, str]]:
        """The pairs that point to something other than the product's own description."""
        pairs = [
            (product_id, copy_id)
            for product_id, copy_id in zip(product_ids, copy_ids, strict=True)
            if (own := fresh_own.get(product_id) or held_own.get(product_id)) and own.copy_id != copy_id
        ]
        wanted.update(map(itemgetter(1), pairs))
        return pairs

    def pointers(product_ids: list[str], copy_ids: list[str]) -> Shelf:
        foreign(product_ids, copy_ids)
        return _pairs(product_ids, copy_ids)

    def lotteries(product_ids: list[str], copy_ids: list[str], probabilities: list[float]) -> Shelf:
        foreign(product_ids, copy_ids)
        rows = zip(product_ids, copy_ids, probabilities, strict=True)
        return {product_id: _lottery(own) for product_id, own in groupby(rows, itemgetter(0))}

    moved = changes.ids("products", "pointers")
    for field in FIELDS:
        read(field, partial(_read_live, field), moved, lambda *columns: dict(foreign(*columns)))
    if exploration:
        read(exploration, partial(_read_slots, exploration), moved, lotteries)
    for experiment in (test.experiment for test in tests):
        key, arms = experiment.key, experiment.plan.arms
        if experiment.plan.holdout:
            for field in FIELDS:
                read((key, arms[0].name, field), partial(_read_held_back, experiment, field), moved, pointers)
        else:
            read((key,), partial(_read_scope, experiment), [], dict.fromkeys)
        for arm in arms:
            if arm.copy_set:
                name = key, arm.name, experiment.plan.field
                read(name, partial(_read_copy_set, arm.copy_set), moved, pointers)

    texts = held.get("texts", {})
    unread = [copy_id for copy_id in wanted if texts.get(copy_id) is None]
    unread += [copy_id for copy_id in changes.ids("versions") if copy_id in texts]
    fresh = dict.fromkeys(unread) | _versions(_some(connection, _read_texts, sorted(unread)))
    update.shelves["texts"] = _unused(held, update, wanted) if held else None, fresh
    return update


def _unused(held: dict[Hashable, Shelf], update: Update, wanted: set[str]) -> list[str]:
    """Texts that nothing points to. They are looked for when a test or a period has ended."""
    if held.keys() - {"texts"} <= update.shelves.keys():
        return []
    used = set(wanted)
    for name in held.keys() & update.shelves.keys() - {"own", "aliases"}:
        for pointed in held[name].values():
            used.update(pointed.copy_ids if isinstance(pointed, Lottery) else [pointed])
    return [copy_id for copy_id in held["texts"] if copy_id not in used]


def _whole(connection: sa.Connection, reader: Reader) -> Iterator[pl.DataFrame]:
    """One product's rows stay together."""
    rows = reader(connection, lambda _: sa.true())
    keys, start = rows.to_series(), 0
    while start < rows.height:
        end = start + PART
        while end < rows.height and keys[end] == keys[end - 1]:
            end += 1
        yield rows[start:end]
        start = end


def _some(connection: sa.Connection, reader: Reader, ids: list[str]) -> Iterator[pl.DataFrame]:
    """`ids` are sorted, so that each part's lie together in the index."""
    for start in range(0, len(ids), PART):
        with by_index(connection):
            yield reader(connection, partial(among, ids=ids[start : start + PART]))


def _pairs(keys: list[str], values: list[str]) -> Shelf:
    return dict(zip(keys, values, strict=True))


def _versions(parts: Iterable[pl.DataFrame]) -> Shelf:
    """From a key, and the fields of a Version."""
    shelf: Shelf = {}
    for rows in parts:
        keys, *fields = (cells.to_list() for cells in rows)
        shelf.update(zip(keys, map(Version, *fields), strict=True))
    return shelf


def _lottery(rows: Iterable[tuple[str, str, float]]) -> Lottery:
    _, copy_ids, probabilities = zip(*rows, strict=True)
    edges = accumulate(probabilities[:-1], initial=0.0)
    return Lottery(copy_ids, probabilities, tuple([round(edge * BUCKETS) for edge in edges]))


def _read_own(connection: sa.Connection, chosen: Chosen) -> pl.DataFrame:
    query = sa.select(products.c.product_id, products.c.description.label("text"))
    query = query.add_columns(*products.c["markup", "shown_copy_id"]).where(chosen(products.c.product_id))
    rows = with_copy_ids(read_frame(connection, query))
    return rows.select("product_id", "copy_id", "text", pl.lit(True), "markup", "shown_copy_id")


def _read_texts(connection: sa.Connection, chosen: Chosen) -> pl.DataFrame:
    query = sa.select(*copy_versions.c["copy_id", "text"], IS_OWN.label("by_shop"), IS_DRAWN.label("drawn"))
    rows = read_frame(connection, query.where(chosen(copy_versions.c.copy_id), MAY_SHOW))
    blanks = (pl.lit(None).alias(name) for name in ("markup", "exported_id"))
    return rows.select(pl.col("copy_id").alias("key"), pl.exclude("drawn"), *blanks, "drawn")


def _read_aliases(connection: sa.Connection, chosen: Chosen) -> pl.DataFrame:
    return _rows_of(connection, sa.select(*product_aliases.c["alias", "product_id"]), chosen)


def _read_live(field: str, connection: sa.Connection, chosen: Chosen) -> pl.DataFrame:
    live = sa.select(*live_copy.c["product_id", "copy_id"]).where(is_live_of(field))
    return _rows_of(connection, live, chosen)


def _read_scope(experiment: Experiment, connection: sa.Connection, chosen: Chosen) -> pl.DataFrame:
    return _rows_of(connection, tested_products(experiment), chosen)


def _read_copy_set(name: str, connection: sa.Connection, chosen: Chosen) -> pl.DataFrame:
    members = sa.select(*copy_set_members.c["product_id", "copy_id"]).filter_by(copy_set=name)
    return _rows_of(connection, members, chosen)


def _read_slots(exploration: Exploration, connection: sa.Connection, chosen: Chosen) -> pl.DataFrame:
    return _rows_of(connection, exploration.slots(), chosen).sort("product_id", "copy_id")


def _read_held_back(
    holdout: Experiment, field: str, connection: sa.Connection, chosen: Chosen
) -> pl.DataFrame:
    # Once the shop's own pages carry a text, no visitor can be kept from it.
    exported = _rows_of(connection, sa.select(exported_copy.c.product_id).filter_by(field=field), chosen)
    return held_back_copy(connection, holdout, chosen, field).join(exported, on="product_id", how="anti")


def _rows_of(connection: sa.Connection, query: sa.Select[*tuple[Any, ...]], chosen: Chosen) -> pl.DataFrame:
    return read_frame(connection, query.where(chosen(query.selected_columns[0])))
