"""Review in a spreadsheet: texts go out, and decisions and edits come back."""

import re
from collections import Counter
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path

import polars as pl
import sqlalchemy as sa

from copylift.catalog.checking import hold_facts_and_rules
from copylift.catalog.fields import as_field
from copylift.catalog.products import among
from copylift.catalog.queue import Item, Selection, pages
from copylift.catalog.review import Action, Decision, decide
from copylift.catalog.text import one_line
from copylift.errors import InputError
from copylift.files.output import CELL_CHARACTERS, write_table
from copylift.files.rejects import Rejects
from copylift.files.tables import ROW, open_table
from copylift.files.values import as_id, as_text
from copylift.store.database import take_turn
from copylift.store.schema.catalog import copy_versions
from copylift.store.workspace import Workspace

COLUMNS = (
    "product_id",
    "title",
    "shop_description",
    "text",
    "decision",
    "note",
    "state",
    "problem",
    "copy_id",
    "seen",
    "field",
)
ANSWERS: dict[str, Action] = {
    **dict.fromkeys(
        ("approve", "approved", "accept", "accepted", "yes", "y", "ok", "true", "1", "✓", "✔"), "approve"
    ),
    **dict.fromkeys(("reject", "rejected", "no", "n", "false", "0", "✗", "✘"), "reject"),
    **dict.fromkeys(("edit", "edited"), "edit"),
}
ROWS_AT_ONCE = 5000


@dataclass(frozen=True)
class SheetReport:
    approved: int
    rejected: int
    edited: int
    held: int
    """Edits that are stored, and fail a check."""
    unchanged: int
    undecided: int
    refused: int
    """Rows that changed nothing, conflicts among them. With the held ones, they are in `problems_file`."""
    first_problem: str | None
    problems_file: Path | None
    dry_run: bool


def write_sheet(workspace: Workspace, out: Path, selection: Selection | None = None) -> int:
    """Images are left out, since a sheet cannot show them."""
    selection = selection or Selection()
    if selection.field and as_field(selection.field) == "artwork":
        raise InputError("A sheet cannot show images. Use the dashboard, or `copylift review show ID --out`.")
    with workspace.engine.connect() as connection:
        return write_table(map(_rows, pages(connection, selection)), out)


def _rows(items: list[Item]) -> pl.DataFrame:
    rows = [
        (
            *(item.product.product_id, item.product.title, item.product.description[: CELL_CHARACTERS // 2]),
            *(item.text, None, None, item.state, item.problem, item.copy_id, str(item.seen), item.field),
        )
        for item in items
        if item.field != "artwork"
    ]
    return pl.DataFrame(rows, dict.fromkeys(COLUMNS, pl.String), orient="row")


def read_sheet(
    workspace: Workspace,
    path: Path,
    reviewer: str,
    *,
    column_map: Mapping[str, str] | None = None,
    problems_path: Path | None = None,
    dry_run: bool = False,
) -> SheetReport:
    """In one transaction. A row whose `text` was changed is an edit, unless its `decision` rejects it."""
    table = open_table(
        path,
        required=("copy_id", "decision", "text"),  # or a renamed column would lose its edits unseen
        known=("note", "seen"),
        aliases={"note": ("notes", "comment", "comments"), "decision": ("verdict", "approved", "approve")},
        column_map=column_map,
    )
    results: Counter[str] = Counter()
    with (
        workspace.engine.connect() as connection,
        Rejects(path, problems_path, write=not dry_run) as problems,
    ):
        # All of a text's rows are decided together, so that two which disagree are both refused.
        rows = table.read()
        take_turn(connection, "review")
        hold_facts_and_rules(connection)  # before any row is locked, which an import may need
        keys = as_id(rows["copy_id"]).str.to_lowercase().fill_null("")
        groups = keys.hash() % (rows.height // ROWS_AT_ONCE + 1)
        for _, part in rows.with_columns(_group=groups).group_by("_group"):
            workspace.progress("Entering the decisions", results.total(), rows.height)
            _enter(connection, part.drop("_group"), reviewer, results, problems)
        if not dry_run:
            connection.commit()
    return SheetReport(
        **{
            name: results[name]
            for name in ("approved", "rejected", "edited", "held", "unchanged", "undecided")
        },
        refused=results["refused"] + results["conflict"],
        first_problem=problems.first,
        problems_file=problems.path,
        dry_run=dry_run,
    )


def _enter(
    connection: sa.Connection, rows: pl.DataFrame, reviewer: str, results: Counter[str], problems: Rejects
) -> None:
    blank = pl.Series([None] * rows.height, dtype=pl.String)
    cells = [
        as_text(rows[name]) if name in rows.columns else blank
        for name in ("decision", "text", "note", "seen")
    ]
    ids = as_id(rows["copy_id"]).str.to_lowercase().fill_null("")
    query = sa.select(*copy_versions.c["copy_id", "text"]).where(among(copy_versions.c.copy_id, ids))
    stored = {copy_id: one_line(text) for copy_id, text in connection.execute(query)}
    decisions: dict[int, Decision] = {}
    reasons: dict[int, str] = {}
    for row, copy_id, answer, text, note, seen in zip(rows[ROW], ids, *cells, strict=True):
        answer, wording = one_line(answer or "").lower().rstrip(".!"), one_line(text or "")
        is_rewritten = wording not in ("", stored.get(copy_id))
        action = ANSWERS.get(answer)
        if not answer and not (is_rewritten and copy_id):
            results["undecided"] += 1
        elif answer and action is None:
            reasons[row] = f"the decision '{answer[:40]}' is not approve, reject or edit"
        elif action == "edit" and not is_rewritten:
            reasons[row] = "the decision is edit, but the text is as it was. Change the text, or approve it"
        elif action == "approve" and not wording:
            reasons[row] = "the text was erased. To drop it, reject it"
        else:
            action = "edit" if is_rewritten and action != "reject" else action or "edit"
            decisions[row] = Decision(
                copy_id, action, text if action == "edit" else None, note, _number(seen)
            )
    results["refused"] += len(reasons)
    for row, outcome in zip(decisions, decide(connection, list(decisions.values()), reviewer), strict=True):
        results[outcome.result] += 1
        if outcome.result == "held":
            reasons[row] = f"the edit is stored as {outcome.edit_id}, but {outcome.reason}"
        elif outcome.reason:
            reasons[row] = outcome.reason
    if reasons:
        problems.add(rows.filter(pl.col(ROW).is_in(list(reasons))), pl.col(ROW).replace_strict(reasons))


def _number(seen: str | None) -> int:
    """Without it, the reviewer is taken to have seen no decision."""
    digits = re.sub(r"[.,]0{1,2}$|\D", "", (seen or "").strip())
    return int(digits) if 0 < len(digits) < 10 else 0
