"""The texts that a storefront holds. A shelf maps products to one kind of thing, and is read in parts."""

from collections.abc import Callable, Iterator
from itertools import accumulate, groupby, pairwise
from operator import itemgetter
from typing import Any

import msgspec
import polars as pl
import sqlalchemy as sa

from copylift.catalog.copy import IS_OWN, MAY_SHOW
from copylift.catalog.products import among, id_array
from copylift.catalog.text import text_to_html
from copylift.experiments.hashing import BUCKETS
from copylift.experiments.registry import Experiment
from copylift.experiments.scope import tested_products
from copylift.experiments.shipping import held_back_copy
from copylift.serving.exploration import Exploration
from copylift.store.bulk import read_frame
from copylift.store.schema.catalog import (
    copy_set_members,
    copy_versions,
    exported_copy,
    live_copy,
    product_aliases,
    products,
)

PART = 20_000  # little memory beyond the shelf's own, and short pauses for the thread that answers

Part = Callable[[sa.ColumnElement[str]], sa.ColumnElement[bool]]
"""Gives the condition that an id column lies in this part of the catalog."""


class Version(msgspec.Struct, frozen=True, gc=False):
    copy_id: str
    text: str
    markup: str | None
    on_page: bool
    """Whether the shop's own page shows this version already."""

    @property
    def html(self) -> str:
        # The shop's own description keeps its links, lists and tables, or the control would not be its page.
        return self.markup or text_to_html(self.text)


class Lottery(msgspec.Struct, frozen=True, gc=False):
    """A product's candidates in one period of exploration."""

    starts: tuple[int, ...]
    """The first bucket of each."""
    versions: tuple[Version | None, ...]
    """None stands for the live copy."""
    probabilities: tuple[float | None, ...]
    """None where the text was withdrawn. Its visitors get the live copy, and nobody else moves."""


def whole(connection: sa.Connection, key: sa.Column[str]) -> Iterator[Part]:
    numbered = sa.select(key, sa.func.row_number().over(order_by=key).label("number")).subquery().c
    edges = sa.select(numbered[0]).where(numbered.number % PART == 0).order_by(numbered.number)

    def between(start: str, end: str | None) -> Part:
        return lambda column: column >= start if end is None else (column >= start) & (column < end)

    return (between(*span) for span in pairwise(["", *connection.scalars(edges), None]))


def some(ids: list[str]) -> Iterator[Part]:
    """`ids` are sorted, so that each part's lie together in the indexes."""

    def listed(chosen: list[str]) -> Part:
        return lambda column: among(column, chosen)

    return (listed(ids[start : start + PART]) for start in range(0, len(ids), PART))


def read_aliases(connection: sa.Connection, part: Part) -> dict[str, str]:
    query = sa.select(*product_aliases.c["alias", "product_id"]).where(part(product_aliases.c.alias))
    return dict(_rows(read_frame(connection, query)))


def read_live(connection: sa.Connection, part: Part) -> dict[str, Version]:
    return _versions(connection, live_copy.select(), part)


def read_own(connection: sa.Connection, part: Part) -> dict[str, Version]:
    """The shop's own description, where that is not the live copy."""
    is_live = sa.exists().where(part(live_copy.c.product_id), live_copy.c.copy_id == copy_versions.c.copy_id)
    query = _described().where(part(copy_versions.c.product_id), ~is_live, _IS_DESCRIPTION)
    return _by_product(read_frame(connection, query))


def read_scope(experiment: Experiment, connection: sa.Connection, part: Part) -> dict[str, None]:
    tested = tested_products(experiment)
    return dict.fromkeys(read_frame(connection, tested.where(part(tested.selected_columns[0]))).to_series())


def read_copy_set(name: str, connection: sa.Connection, part: Part) -> dict[str, Version]:
    return _versions(connection, copy_set_members.select().filter_by(copy_set=name), part)


def read_held_back(holdout: Experiment, connection: sa.Connection, part: Part) -> dict[str, Version]:
    # Once the shop's own pages carry a text, no visitor can be kept from it.
    exported = sa.exists().where(exported_copy.c.product_id == products.c.product_id)
    copy_ids = id_array(held_back_copy(connection, holdout, part)["copy_id"])
    query = _described().where(copy_versions.c.copy_id == sa.any_(copy_ids), ~exported, MAY_SHOW)
    return _by_product(read_frame(connection, query))


def read_lotteries(exploration: Exploration, connection: sa.Connection, part: Part) -> dict[str, Lottery]:
    slots = exploration.slots().subquery().c
    query = (
        _described()
        .add_columns(IS_OWN.label("own"), MAY_SHOW.label("may_show"), slots.probability)
        .where(slots.copy_id == copy_versions.c.copy_id, part(slots.product_id))
    )
    rows = _rows(read_frame(connection, query).sort("product_id", "copy_id"))
    return {product_id: _lottery(list(own)) for product_id, own in groupby(rows, itemgetter(0))}


def _lottery(rows: list[tuple[Any, ...]]) -> Lottery:
    """The shop's own text gives way to whatever is live."""
    edges = accumulate((row[-1] for row in rows[:-1]), initial=0.0)
    return Lottery(
        tuple([round(edge * BUCKETS) for edge in edges]),
        tuple([Version(*fields) if shown and not own else None for _, *fields, own, shown, _ in rows]),
        tuple([probability if shown else None for *_, shown, probability in rows]),
    )


_IS_DESCRIPTION = copy_versions.c.text == products.c.description


def _described() -> sa.Select[*tuple[Any, ...]]:
    """`product_id`, and the fields of a Version."""
    on_page = sa.func.coalesce(products.c.shown_copy_id == copy_versions.c.copy_id, _IS_DESCRIPTION)
    return sa.select(
        *copy_versions.c["product_id", "copy_id", "text"],
        sa.case((_IS_DESCRIPTION, products.c.markup)).label("markup"),
        on_page.label("on_page"),
    ).where(products.c.product_id == copy_versions.c.product_id)


def _versions(connection: sa.Connection, members: sa.Select[Any], part: Part) -> dict[str, Version]:
    chosen = members.subquery().c
    query = _described().where(chosen.copy_id == copy_versions.c.copy_id, part(chosen.product_id), MAY_SHOW)
    return _by_product(read_frame(connection, query))


def _by_product(rows: pl.DataFrame) -> dict[str, Version]:
    product_ids, *fields = (cells.to_list() for cells in rows)
    return dict(zip(product_ids, map(Version, *fields), strict=True))


def _rows(frame: pl.DataFrame) -> Iterator[Any]:
    return zip(*(cells.to_list() for cells in frame), strict=True)
