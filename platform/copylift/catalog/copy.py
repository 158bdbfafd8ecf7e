"""Copy versions, copy sets and the live copy."""

import hashlib
from typing import Literal

import polars as pl
import sqlalchemy as sa
from sqlalchemy.dialects.postgresql import insert

from copylift.catalog.choices import read_choice
from copylift.catalog.ledger import enter_for_all
from copylift.catalog.products import among
from copylift.catalog.text import one_line
from copylift.errors import InputError
from copylift.store.bulk import copy_in, insert_new, read_frame, stage
from copylift.store.schema.catalog import copy_set_members, copy_sets, copy_versions, live_copy, products

Origin = Literal["shop", "import", "model", "teacher", "generated"]

IS_OWN = copy_versions.c.origin == "shop"
MAY_SHOW = IS_OWN | (
    copy_versions.c.available.is_(True) & copy_versions.c.decision.is_not_distinct_from("approved")
)
"""Whether a version may reach a shopper. Every route to one applies this condition, which is never null."""
WAITS = ~IS_OWN & copy_versions.c.available.is_not(False) & copy_versions.c.decision.is_(None)
PASSED_UNDECIDED = WAITS & copy_versions.c.available.is_(True)
IS_DESCRIPTION = copy_versions.c.field == "description"


def is_live_of(field: str = "description") -> sa.ColumnElement[bool]:
    """A product has a row in `live_copy` for each field, so a join by product needs this condition."""
    return live_copy.c.field == field


def copy_id_of(product_id: str, text: str, field: str = "description") -> str:
    """The id follows from the content, so it never changes."""
    # The letter keeps spreadsheets from reading an id as a number.
    return "c" + hashlib.blake2b(f"{field}\0{product_id}\0{text}".encode(), digest_size=10).hexdigest()


def with_copy_ids(texts: pl.DataFrame, field: str = "description") -> pl.DataFrame:
    """Add `copy_id` to rows of `product_id, text`."""
    ids = [copy_id_of(key, text, field) for key, text in texts.select("product_id", "text").iter_rows()]
    return texts.with_columns(copy_id=pl.Series(ids, dtype=pl.String))


def add_versions(
    connection: sa.Connection,
    texts: pl.DataFrame,
    origin: Origin,
    model_id: int | None = None,
    field: str = "description",
) -> pl.DataFrame:
    """Store rows of `product_id, text`, and return them with `copy_id`.

    A known text keeps its origin, unless the shop has made it its own description.
    """
    texts = with_copy_ids(texts, field)
    rows = texts.select(
        "copy_id",
        "product_id",
        "text",
        field=pl.lit(field),
        origin=pl.lit(origin),
        model_id=pl.lit(model_id, pl.Int32),
    )
    if insert_new(connection, copy_versions, rows) < rows.height and origin == "shop":
        adopted = copy_versions.update().where(among(copy_versions.c.copy_id, texts["copy_id"]), ~IS_OWN)
        connection.execute(adopted.values(origin="shop", available=None, problem=None, problem_kind=None))
    return texts


def record_checks(connection: sa.Connection, checked: pl.DataFrame) -> None:
    """Store rows of `copy_id, problem`, and perhaps `problem_kind`; a null problem makes a version available.

    Where the shop has chosen automatic approval, it approves the version too.
    """
    store_checks(connection, checked)
    if (automatic := read_choice(connection, "automatic approval")) and automatic.value:
        passed = PASSED_UNDECIDED & among(copy_versions.c.copy_id, checked["copy_id"])
        enter_for_all(connection, passed, "approved", "automatic", automatic.chosen_by)


def store_checks(connection: sa.Connection, checked: pl.DataFrame) -> None:
    kind = pl.col("problem_kind") if "problem_kind" in checked.columns else pl.lit(None, pl.String)
    staged = stage(connection, copy_versions, checked.select("copy_id", "problem", problem_kind=kind))
    listed = among(copy_versions.c.copy_id, checked["copy_id"])
    # A writer may come upon an available text again. Being like a newer draft is no reason to withdraw it.
    came_first = copy_versions.c.available.is_(True) & staged.c.problem_kind.is_not_distinct_from("near-copy")
    connection.execute(
        copy_versions.update()
        .where(copy_versions.c.copy_id == staged.c.copy_id, listed, ~IS_OWN, ~came_first)
        .values(
            problem=staged.c.problem, problem_kind=staged.c.problem_kind, available=staged.c.problem.is_(None)
        )
    )
    if (failed := checked.filter(pl.col("problem").is_not_null())).height:
        replace_withdrawn(connection, among(copy_versions.c.copy_id, failed["copy_id"]))


def replace_withdrawn(connection: sa.Connection, chosen: sa.ColumnElement[bool]) -> int:
    """Among the chosen versions, a live one that may not be shown gives way to the shop's own."""
    withdrawn = sa.and_(
        chosen,
        ~MAY_SHOW,
        *(copy_versions.c[name] == live_copy.c[name] for name in ("product_id", "field", "copy_id")),
    )
    in_listings = connection.execute(live_copy.delete().where(withdrawn, ~IS_DESCRIPTION)).rowcount
    own = read_frame(
        connection,
        sa.select(products.c.product_id, products.c.description.label("text"))
        .join_from(copy_versions, live_copy, live_copy.c.product_id == copy_versions.c.product_id)
        .join(products, products.c.product_id == live_copy.c.product_id)
        .where(withdrawn),
    )
    if own.height:
        make_live(connection, add_versions(connection, own, "shop"))
    return own.height + in_listings


def read_copy(
    connection: sa.Connection, copy_set: str | None = None, field: str = "description"
) -> pl.DataFrame:
    """`product_id, copy_id, text, origin` of a copy set, or of a field's live copy, if it may be shown."""
    members = live_copy if copy_set is None else copy_set_members
    query = (
        sa.select(*copy_versions.c["product_id", "copy_id", "text", "origin"])
        .join_from(members, copy_versions, members.c.copy_id == copy_versions.c.copy_id)
        .where(MAY_SHOW)
        .order_by(copy_versions.c.product_id)
    )
    chosen = is_live_of(field) if copy_set is None else members.c.copy_set == copy_set
    return read_frame(connection, query.where(chosen))


def check_set_name(connection: sa.Connection, name: str) -> None:
    if not 0 < len(name) <= 100 or name != one_line(name) or name.startswith("round-"):
        raise InputError(
            "A copy set takes a name of up to 100 characters. Those that begin `round-` are the loop's."
        )
    if connection.scalar(sa.select(copy_sets.c.name).filter_by(name=name)):
        raise InputError(f"There is a copy set {name} already. Choose another name.")


def create_copy_set(connection: sa.Connection, name: str, members: pl.DataFrame) -> None:
    """Store rows of `product_id, copy_id` under a name. They are all of one field."""
    listed = sa.select(copy_versions.c.field).where(among(copy_versions.c.copy_id, members["copy_id"]))
    field, *others = sorted(connection.scalars(listed.distinct())) or ["description"]
    if others:
        raise InputError(f"A copy set holds one field, and {name} would hold {field} and {others[0]}.")
    connection.execute(copy_sets.insert().values(name=name, field=field))
    copy_in(connection, copy_set_members, members.select("product_id", "copy_id", copy_set=pl.lit(name)))


def make_live(connection: sa.Connection, members: pl.DataFrame) -> None:
    """Make rows of `product_id, copy_id` the live copy of their products, each in its version's field."""
    staged = stage(connection, live_copy, members.select("product_id", "copy_id"))
    field = sa.select(copy_versions.c.field).filter_by(copy_id=staged.c.copy_id).scalar_subquery()
    statement = insert(live_copy).from_select(["product_id", "copy_id", "field"], sa.select(staged, field))
    connection.execute(
        statement.on_conflict_do_update(
            index_elements=["product_id", "field"], set_={"copy_id": statement.excluded.copy_id}
        )
    )
