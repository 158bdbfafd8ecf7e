"""Review as a page does it: a few texts at a time, a whole selection, or a sample."""

from collections.abc import Sequence
from dataclasses import dataclass
from datetime import datetime
from typing import Literal

import sqlalchemy as sa

from copylift.catalog import image_facts, queue, review, sampling
from copylift.catalog.copy import IS_OWN
from copylift.catalog.image_facts import ImageFact
from copylift.catalog.queue import Item, Selection
from copylift.catalog.review import Action, Decision
from copylift.desk import work
from copylift.desk.session import Desk, unchanged
from copylift.errors import ConflictError, InputError
from copylift.store.database import take_turn
from copylift.store.schema.catalog import copy_versions
from copylift.store.workspace import Workspace

PAGE = 5
MOST_FACTS = 20
PAST = {"approve": "approved", "reject": "rejected", "edit": "edited"}


@dataclass(frozen=True)
class Tally:
    states: dict[tuple[str, str], int]
    """By field and state."""
    counted_at: datetime

    def count(self, state: str, field: str | None = None) -> int:
        return sum(n for key, n in self.states.items() if key[1] == state and field in (None, key[0]))


def read_tally(workspace: Workspace) -> Tally:
    texts = sa.select(copy_versions.c.field, queue.STATE.label("state")).where(~IS_OWN).subquery()
    with workspace.engine.connect() as connection:
        rows = connection.execute(sa.select(texts, sa.func.count()).group_by(*texts.c))
        states = {(field, state): count for field, state, count in rows}
        return Tally(states, connection.execute(sa.select(sa.func.now())).scalar_one())


def count_selected(workspace: Workspace, selection: Selection) -> tuple[int, datetime]:
    """And when, so that a decision on all of them reaches nothing that was written later."""
    with workspace.engine.connect() as connection:
        return queue.count_queue(connection, selection), connection.execute(
            sa.select(sa.func.now())
        ).scalar_one()


def read_page(desk: Desk, selection: Selection, after: str | None) -> queue.Page:
    with desk.workspace.engine.connect() as connection:
        return queue.read_queue(connection, selection, after=after, limit=PAGE)


def read_again(desk: Desk, copy_ids: Sequence[str]) -> list[Item]:
    """The same texts as they stand now. An edit takes its text's place."""
    with desk.workspace.engine.connect() as connection:

        def standing(ids: Sequence[str]) -> list[Item]:
            found = queue.read_queue(connection, Selection(None, copy_ids=ids), limit=PAGE).items
            return sorted(found, key=lambda item: ids.index(item.copy_id))

        items = standing(copy_ids)
        for place, item in enumerate(items):
            passed = set()
            while item.state == "edited" and item.copy_id not in passed:
                passed.add(item.copy_id)
                edit_id = queue.read_decisions(connection, item.copy_id)[-1].edit_id
                item = items[place] = next(iter(standing([edit_id or ""])), item)
    return list({item.copy_id: item for item in items}.values())


def decide(desk: Desk, item: Item, action: Action, text: str | None = None) -> review.Outcome:
    subject = f"text {item.copy_id} of product {item.product.product_id}"
    with desk.acting("editor", PAST[action], subject) as connection:
        (outcome,) = review.decide(
            connection, [Decision(item.copy_id, action, text, seen=item.seen)], desk.name
        )
        if outcome.result == "conflict":
            raise ConflictError(f"Nothing of yours was saved: {outcome.reason}.")
        if outcome.result == "refused":
            raise InputError(f"Nothing was changed: {outcome.reason}.")
        return outcome


def decide_all(desk: Desk, selection: Selection, action: Literal["approve", "reject"]) -> int:
    detail = {name: value for name, value in vars(selection).items() if value}
    with desk.acting("editor", PAST[action], "texts in bulk", **detail) as connection:
        return review.decide_all(connection, selection, action, desk.name)


def draw_sample(desk: Desk, selection: Selection) -> sampling.Sample:
    with desk.acting("editor", "drew", "a sample of texts") as connection:
        return sampling.draw_sample(connection, desk.name, selection)


def read_last_sample(workspace: Workspace) -> sampling.Sample | None:
    with workspace.engine.connect() as connection:
        return next(iter(sampling.read_samples(connection, 1)), None)


def read_facts(desk: Desk) -> list[ImageFact]:
    """The first of those that were read from images, and wait for a person."""
    with desk.workspace.engine.connect() as connection:
        return image_facts.read_facts(connection, limit=MOST_FACTS)


def decide_fact(desk: Desk, fact: ImageFact, state: Literal["confirmed", "rejected"], text: str) -> None:
    with desk.acting("editor", state, f"fact {fact.fact_id} of product {fact.product_id}") as connection:
        take_turn(connection, "review")
        (now,) = image_facts.read_facts(connection, None, after=fact.fact_id - 1, limit=1) or [fact]
        unchanged(fact.state, now.state, "this fact")
        corrected = text if state == "confirmed" and text != fact.text else None
        image_facts.decide_facts(connection, [fact.fact_id], state, desk.name, corrected)


def write_copy(desk: Desk, limit: int | None) -> None:
    work.request(desk, "asked for", "new descriptions", "write", limit=limit)
