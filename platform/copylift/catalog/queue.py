"""Texts as a reviewer sees them, a page at a time."""

import re
from collections.abc import Collection, Iterator
from dataclasses import dataclass
from datetime import datetime
from typing import Any, Literal, get_args

import sqlalchemy as sa

from copylift.catalog.checking import find_for_field
from copylift.catalog.copy import IS_OWN, MAY_SHOW, WAITS
from copylift.catalog.fields import as_field
from copylift.catalog.ledger import IS_DRAWN
from copylift.catalog.policy import read_policy
from copylift.catalog.products import Product, among, read_products
from copylift.checks.findings import Finding
from copylift.errors import InputError
from copylift.store.schema.catalog import (
    copy_set_members,
    copy_sets,
    copy_versions,
    products,
    review_decisions,
    reviews,
    sampled_copy,
)

State = Literal["waiting", "approved", "rejected", "edited", "held"]
STATES: dict[State, sa.ColumnElement[bool]] = {
    "waiting": WAITS,
    "approved": MAY_SHOW,
    "rejected": copy_versions.c.decision == "rejected",
    "edited": copy_versions.c.decision == "edited",
    "held": copy_versions.c.available.is_(False)
    & (copy_versions.c.decision.is_(None) | (copy_versions.c.decision == "approved")),
}
STATE = sa.case(*((condition, state) for state, condition in STATES.items()))
MOST_ON_A_PAGE = 5000
LARGEST_ID = 2**31 - 1


@dataclass(frozen=True)
class Selection:
    """Which texts. What is left out does not narrow the choice. A shop's own texts are never among them."""

    state: State | None = "waiting"
    product_ids: Collection[str] | None = None
    copy_ids: Collection[str] | None = None
    copy_set: str | None = None
    origin: str | None = None
    model_id: int | None = None
    field: str | None = None
    sample_id: int | None = None
    """Only the texts drawn for that sample."""
    containing: str | None = None
    written_before: datetime | None = None
    """So that a decision on all that a person saw does not reach what was written since."""
    drawn: bool | None = None
    """Only drawn images, or none of them."""

    def condition(self, connection: sa.Connection) -> sa.ColumnElement[bool]:
        self._check(connection)
        own, field = copy_versions.c, self.field and as_field(self.field)
        conditions = [
            ~IS_OWN,
            sa.exists().where(products.c.product_id == own.product_id).correlate(copy_versions),
        ]
        exact = {own.origin: self.origin, own.model_id: self.model_id, own.field: field}
        conditions += [column == value for column, value in exact.items() if value is not None]
        listed = {own.product_id: self.product_ids, own.copy_id: self.copy_ids}
        conditions += [among(column, ids) for column, ids in listed.items() if ids is not None]
        if self.state:
            conditions.append(STATES[self.state])
        if self.copy_set is not None:
            conditions.append(
                own.copy_id.in_(sa.select(copy_set_members.c.copy_id).filter_by(copy_set=self.copy_set))
            )
        if self.sample_id is not None:
            drawn = sa.select(sampled_copy.c.copy_id).filter_by(sample_id=self.sample_id, drawn=True)
            conditions.append(own.copy_id.in_(drawn))
        if self.containing:
            conditions.append(own.text.icontains(self.containing, autoescape=True))
        if self.drawn is not None:
            conditions.append(IS_DRAWN if self.drawn else ~IS_DRAWN)
        if self.written_before:
            conditions.append(own.created_at < self.written_before)
        return sa.and_(*conditions)

    def _check(self, connection: sa.Connection) -> None:
        names = (self.copy_set, self.origin, self.containing)
        check_printable(*names, *(self.product_ids or ()), *(self.copy_ids or ()))
        if self.state is not None and self.state not in STATES:
            raise InputError(f"There is no state {self.state}. Choose from {', '.join(get_args(State))}.")
        if not all(
            0 < number <= LARGEST_ID for number in (self.model_id, self.sample_id) if number is not None
        ):
            raise InputError("Models and samples are numbered from 1.")
        if self.copy_set is not None and not connection.scalar(
            sa.select(copy_sets.c.name).filter_by(name=self.copy_set)
        ):
            raise InputError(f"There is no copy set {self.copy_set}.")


@dataclass(frozen=True)
class Item:
    copy_id: str
    product: Product
    field: str
    text: str
    origin: str
    model_id: int | None
    edit_of: str | None
    state: State
    problem: str | None
    findings: list[Finding]
    """For a text that is held back, each fault with its place."""
    seen: int
    """Give it back with a decision, so that one made in the meantime is not overwritten."""
    decided_by: str | None
    decided_at: datetime | None
    method: str | None
    own: str
    """The shop's own in this field: its description, its title, or the link to its main image."""
    drawn: bool
    """A generated image, which only a decision on that very item approves."""


@dataclass(frozen=True)
class Page:
    items: list[Item]
    after: str | None
    """What to pass for the next page; None on the last."""


@dataclass(frozen=True)
class PastDecision:
    decision: str
    reviewer: str
    method: str
    decided_at: datetime
    note: str | None
    edit_id: str | None


def read_queue(
    connection: sa.Connection,
    selection: Selection | None = None,
    *,
    after: str | None = None,
    limit: int = 50,
) -> Page:
    """By product. Paging is by key: decisions between pages skip nothing, and a late page is no slower."""
    if not 0 < limit <= MOST_ON_A_PAGE:
        raise InputError(f"A page holds 1 to {MOST_ON_A_PAGE:,} texts.")
    own = copy_versions.c
    page = sa.select(copy_versions, STATE.label("state"), IS_DRAWN.label("drawn")).where(
        (selection or Selection()).condition(connection)
    )
    if after is not None:
        check_printable(after)
        if (product_id := connection.scalar(sa.select(own.product_id).filter_by(copy_id=after))) is None:
            raise InputError(f"There is no text {after} to go on from.")
        page = page.where(own.product_id >= product_id, (own.product_id > product_id) | (own.copy_id > after))
    found = page.order_by(own.product_id, own.copy_id).limit(limit + 1).subquery()
    rows = connection.execute(
        sa.select(
            found,
            products.c.images[0].astext.label("main_image"),
            *reviews.c["reviewer", "method"],
            reviews.c.created_at.label("decided_at"),
        )
        .join_from(found, products, products.c.product_id == found.c.product_id)
        .outerjoin(reviews, reviews.c.review_id == found.c.review_id)
        .order_by(found.c.product_id, found.c.copy_id)
    ).all()
    return Page(
        list(_items(connection, rows[:limit])), rows[limit - 1].copy_id if len(rows) > limit else None
    )


def check_printable(*names: str | None) -> None:
    if any(re.search("[\0\ud800-\udfff]", name) for name in names if name):
        raise InputError("An id or a word to look for holds a character that is not text. Type it again.")


def _items(connection: sa.Connection, rows: Collection[sa.Row[Any]]) -> Iterator[Item]:
    policy = read_policy(connection)
    listed = {one.product_id: one for one in read_products(connection, {row.product_id for row in rows})}
    for row in rows:
        if (product := listed.get(row.product_id)) is None:  # its import was undone just now
            continue
        own = {"description": product.description, "short_title": product.title, "artwork": row.main_image}
        held = row.available is False
        findings = find_for_field([row.text], product.facts(), policy, row.field)[0] if held else []
        if held and not findings:  # such as a near-copy, which takes another text to see
            findings = [Finding(row.problem_kind or "broken", row.problem)]
        yield Item(
            copy_id=row.copy_id,
            product=product,
            field=row.field,
            text=row.text,
            origin=row.origin,
            model_id=row.model_id,
            edit_of=row.edit_of,
            state=row.state,
            problem=row.problem,
            findings=findings,
            seen=row.review_id or 0,
            decided_by=row.reviewer,
            decided_at=row.decided_at,
            method=row.method,
            own=own[row.field] or "",
            drawn=row.drawn,
        )


def pages(
    connection: sa.Connection, selection: Selection, limit: int = MOST_ON_A_PAGE
) -> Iterator[list[Item]]:
    page = read_queue(connection, selection, limit=limit)
    yield page.items
    while page.after:
        page = read_queue(connection, selection, after=page.after, limit=limit)
        yield page.items


def count_queue(connection: sa.Connection, selection: Selection | None = None) -> int:
    query = sa.select(sa.func.count()).select_from(copy_versions)
    return connection.execute(query.where((selection or Selection()).condition(connection))).scalar_one()


def read_decisions(connection: sa.Connection, copy_id: str) -> list[PastDecision]:
    """All that were ever made on a text, oldest first."""
    query = (
        sa.select(
            review_decisions.c.decision,
            *reviews.c["reviewer", "method", "created_at"],
            *review_decisions.c["note", "edit_id"],
        )
        .join_from(review_decisions, reviews)
        .where(review_decisions.c.copy_id == copy_id)
    )
    return [PastDecision(*row) for row in connection.execute(query.order_by(reviews.c.review_id))]
