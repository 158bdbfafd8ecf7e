"""A person's decisions on texts: one by one, or on a whole selection. The caller commits."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Any, Literal

import polars as pl
import sqlalchemy as sa

from copylift.catalog.adding import as_stored
from copylift.catalog.checking import hold_facts_and_rules
from copylift.catalog.copy import IS_OWN, PASSED_UNDECIDED, replace_withdrawn
from copylift.catalog.editing import Edit, store_edits
from copylift.catalog.ledger import Verdict, enter, enter_for_all, open_review
from copylift.catalog.products import among
from copylift.catalog.queue import Selection
from copylift.catalog.sampling import settle_samples
from copylift.catalog.text import one_line, tidy
from copylift.checks.findings import Finding
from copylift.errors import InputError
from copylift.store.bulk import stage
from copylift.store.database import take_turn
from copylift.store.schema.catalog import copy_versions, products, review_decisions, reviews

Action = Literal["approve", "reject", "edit"]
Result = Literal["approved", "rejected", "edited", "held", "unchanged", "conflict", "refused"]
VERDICTS: dict[Action, Verdict] = {"approve": "approved", "reject": "rejected", "edit": "edited"}
LONGEST_NOTE = 2000
LONGEST_EDIT = 50_000


@dataclass(frozen=True)
class Decision:
    copy_id: str
    action: Action
    text: str | None = None
    """The new wording, for an edit."""
    note: str | None = None
    seen: int | None = None
    """The item's `seen`. Without it, the decision replaces any other, except an edit."""


@dataclass(frozen=True)
class Outcome:
    copy_id: str
    result: Result
    """`held`: the edit is stored and fails a check. After `conflict` and `refused`, nothing has changed."""
    reason: str | None = None
    edit_id: str | None = None
    findings: list[Finding] = field(default_factory=list)


def decide(connection: sa.Connection, decisions: Sequence[Decision], reviewer: str) -> list[Outcome]:
    """An outcome for each decision, in order. One that cannot be made does not stop the others."""
    take_turn(connection, "review")
    if any(decision.action == "edit" for decision in decisions):
        hold_facts_and_rules(connection)
    standing = _lock(connection, [decision.copy_id for decision in decisions])
    times = Counter(decision.copy_id for decision in decisions)
    outcomes: dict[str, Outcome] = {}
    made: dict[str, Decision] = {}
    edits = []
    for decision in decisions:
        copy_id, row = decision.copy_id, standing.get(decision.copy_id)
        action = (
            "approve"
            if row and decision.action == "edit" and _is_same(decision, row.text)
            else decision.action
        )
        if times[copy_id] > 1 and _differ(decision, made.setdefault(copy_id, decision)):
            outcomes[copy_id] = Outcome(copy_id, "refused", "the text is given several different decisions")
        elif copy_id not in outcomes:
            made[copy_id] = decision
            outcomes[copy_id] = _obstacle(decision, action, row) or Outcome(copy_id, VERDICTS[action])
    for copy_id, outcome in outcomes.items():
        if outcome.result == "edited":
            row = standing[copy_id]
            text = as_stored(made[copy_id].text or "", row.field)
            edits.append(Edit(copy_id, row.product_id, row.field, row.origin, text))
    rows: list[tuple[str, str, str | None, str | None]] = [
        (key, o.result, made[key].note, None)
        for key, o in outcomes.items()
        if o.result in ("approved", "rejected")
    ]
    for edit, stored in zip(edits, store_edits(connection, edits), strict=True):
        result: Result = "refused" if stored.refusal else "held" if stored.findings else "edited"
        reason = stored.refusal or next((finding.reason for finding in stored.findings), None)
        outcomes[edit.copy_id] = Outcome(edit.copy_id, result, reason, stored.edit_id, stored.findings)
        if not stored.refusal:
            rows += [(edit.copy_id, "edited", made[edit.copy_id].note, stored.edit_id)]
            rows += [(stored.edit_id or "", "approved", None, None)] if stored.edit_id not in outcomes else []
    if rows:
        _enter(connection, rows, reviewer)
    return [outcomes[decision.copy_id] for decision in decisions]


def decide_all(
    connection: sa.Connection, selection: Selection, action: Action, reviewer: str, note: str | None = None
) -> int:
    """Approve or reject a selection unread, and count the texts.

    Approving overturns nobody's decision, and leaves drawn images waiting.
    """
    if action not in ("approve", "reject"):
        raise InputError("A whole selection can be approved or rejected, but not edited.")
    take_turn(connection, "review")
    open_to = (
        PASSED_UNDECIDED
        if action == "approve"
        else sa.func.coalesce(copy_versions.c.decision, "approved") == "approved"
    )
    chosen = selection.condition(connection) & open_to
    count = enter_for_all(connection, chosen, VERDICTS[action], "bulk", reviewer, _tidied(note))
    if action == "reject" and count:
        replace_withdrawn(connection, copy_versions.c.decision == "rejected")
    settle_samples(connection, reviewer)
    return count


def _lock(connection: sa.Connection, copy_ids: list[str]) -> dict[str, sa.Row[Any]]:
    own = copy_versions.c
    edit = copy_versions.alias()
    query = (
        sa.select(
            copy_versions,
            IS_OWN.label("is_own"),
            *reviews.c["method", "reviewer"],
            reviews.c.created_at.label("decided_at"),
            review_decisions.c.edit_id,
            edit.c.text.label("edit_text"),
        )
        .join_from(copy_versions, products, products.c.product_id == own.product_id)
        .outerjoin(reviews, reviews.c.review_id == own.review_id)
        .outerjoin(
            review_decisions,
            (review_decisions.c.copy_id == own.copy_id) & (review_decisions.c.review_id == own.review_id),
        )
        .outerjoin(edit, edit.c.copy_id == review_decisions.c.edit_id)
        .where(among(own.copy_id, (copy_id for copy_id in copy_ids if "\0" not in copy_id)))
    )
    return {
        row.copy_id: row
        for row in connection.execute(query.order_by(own.copy_id).with_for_update(of=copy_versions))
    }


def _obstacle(decision: Decision, action: Action, row: sa.Row[Any] | None) -> Outcome | None:
    copy_id = decision.copy_id
    if reason := _refusal(decision, action, row):
        return Outcome(copy_id, "refused", reason)
    assert row is not None
    if row.decision == "edited" and action == "edit" and _is_same(decision, row.edit_text):
        return Outcome(copy_id, "unchanged", edit_id=row.edit_id)
    if row.decision == VERDICTS[action] != "edited" and row.method == "person":
        return Outcome(copy_id, "unchanged")
    # Somebody who read the text outranks an approval that nobody read.
    is_firm = row.method == "person" or row.decision == "rejected"
    is_stale = is_firm and decision.seen not in (None, row.review_id) and row.decision != VERDICTS[action]
    if is_stale or row.decision == "edited":
        when = f"{row.decided_at:%Y-%m-%d %H:%M} UTC"
        remedy = f"Its new wording is {row.edit_id}: decide on that" if row.edit_id else "Look at it again"
        return Outcome(
            copy_id, "conflict", f"{row.reviewer} {row.decision} it at {when}. {remedy}", row.edit_id
        )
    if action == "approve" and not row.available and row.field == "artwork":
        return Outcome(copy_id, "refused", f"the image {row.problem}. Add another")
    if action == "approve" and not row.available:
        return Outcome(
            copy_id, "refused", f"the text {row.problem or 'has not been checked'}. Edit it instead"
        )
    return None


def _refusal(decision: Decision, action: Action, row: sa.Row[Any] | None) -> str | None:
    if action not in VERDICTS:
        return f"'{action}' is not approve, reject or edit"
    if row is None:
        return "there is no such text"
    if row.is_own:
        return "the text is the shop's own description. Change it in the shop"
    if action == "edit" and row.field == "artwork":
        return "an image cannot be edited. Reject it, and add another"
    if len(decision.note or "") > LONGEST_NOTE:
        return f"the note is longer than {LONGEST_NOTE:,} characters"
    if action == "edit" and not 0 < len(tidy(decision.text or "")) <= LONGEST_EDIT:
        return (
            f"an edit needs a new wording of at most {LONGEST_EDIT:,} characters. To drop the text, reject it"
        )
    return None


def _is_same(decision: Decision, text: str) -> bool:
    """Spreadsheets and forms respace a text and change its line ends."""
    return one_line(decision.text or "") == one_line(text)


def _differ(first: Decision, second: Decision) -> bool:
    return (first.action, tidy(first.text or "")) != (second.action, tidy(second.text or ""))


def _tidied(note: str | None) -> str | None:
    return tidy(note or "") or None


def _enter(
    connection: sa.Connection, rows: Sequence[tuple[str, str, str | None, str | None]], reviewer: str
) -> None:
    names = dict.fromkeys(("copy_id", "decision", "note", "edit_id"), pl.String)
    noted = [(copy_id, verdict, _tidied(note), edit_id) for copy_id, verdict, note, edit_id in rows]
    frame = pl.DataFrame(noted, names, orient="row").unique("copy_id", keep="first")
    review_id = open_review(connection, "person", reviewer)
    enter(connection, review_id, sa.select(stage(connection, review_decisions, frame)))
    decided = among(copy_versions.c.copy_id, frame["copy_id"])
    replace_withdrawn(connection, decided)
    settle_samples(connection, reviewer)
