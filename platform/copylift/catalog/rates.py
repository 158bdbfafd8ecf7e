"""How much copy is fit to show: by the checks, and by people."""

from collections import Counter
from dataclasses import dataclass, replace

import sqlalchemy as sa

from copylift.catalog.copy import MAY_SHOW
from copylift.catalog.queue import STATE, STATES, Selection
from copylift.store.schema.catalog import copy_versions, reviews


@dataclass(frozen=True)
class Rates:
    states: dict[str, int]
    """Every text by its state, people's edits among them. The rates are of texts as first written."""
    checked: int
    passed: int
    rate_by_checks: float | None
    held_for: dict[str, int]
    """By the kind of the first finding, the commonest first."""
    read: int
    """Texts that passed and that a person then decided one by one."""
    accepted: int
    edited: int
    rejected: int
    rate_by_people: float | None
    """Accepted as they stood, of those read."""
    approved_unread: dict[str, int]
    """By how: in bulk, by a sample, automatically. They count in no rate."""


def read_rates(connection: sa.Connection, selection: Selection | None = None) -> Rates:
    own = copy_versions.c
    columns = (
        STATE.label("state"),
        own.edit_of.is_(None).label("first"),
        MAY_SHOW.label("may_show"),
        own.available,
        own.problem_kind,
        own.decision,
        reviews.c.method,
    )
    texts = (
        sa.select(*columns)
        .outerjoin_from(copy_versions, reviews, reviews.c.review_id == own.review_id)
        .where(replace(selection or Selection(), state=None).condition(connection))
        .subquery()
    )
    states, held_for, by_people, unread = (
        Counter[str](dict.fromkeys(STATES, 0)),
        Counter[str](),
        Counter[str](),
        Counter[str](),
    )
    passed = 0
    for row in connection.execute(sa.select(texts, sa.func.count().label("texts")).group_by(*texts.c)):
        states[row.state] += row.texts
        if row.may_show and row.method != "person":
            unread[row.method] += row.texts
        if row.first and row.available is False:
            held_for[row.problem_kind or "other"] += row.texts
        elif row.first and row.available:
            passed += row.texts
            if row.method == "person":
                by_people[row.decision] += row.texts
    checked, read = passed + held_for.total(), by_people.total()
    return Rates(
        states=dict(states),
        checked=checked,
        passed=passed,
        rate_by_checks=passed / checked if checked else None,
        held_for=dict(held_for.most_common()),
        read=read,
        accepted=by_people["approved"],
        edited=by_people["edited"],
        rejected=by_people["rejected"],
        rate_by_people=by_people["approved"] / read if read else None,
        approved_unread=dict(unread),
    )
