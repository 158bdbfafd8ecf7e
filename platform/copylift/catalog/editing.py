"""Storing a person's edits as new copy versions, checked like any other."""

from collections.abc import Sequence
from dataclasses import asdict, dataclass, field

import polars as pl
import sqlalchemy as sa

from copylift.catalog.checking import find_for_field, with_verdicts
from copylift.catalog.clashes import with_clashes
from copylift.catalog.copy import IS_OWN, copy_id_of, store_checks
from copylift.catalog.policy import read_policy
from copylift.catalog.products import among, read_products
from copylift.checks.findings import Finding
from copylift.store.bulk import insert_new, stage
from copylift.store.schema.catalog import copy_set_members, copy_versions
from copylift.store.schema.experiments import experiments


@dataclass(frozen=True)
class Edit:
    copy_id: str
    product_id: str
    field: str
    origin: str
    """The original's: a generated text stays marked as generated."""
    text: str


@dataclass(frozen=True)
class StoredEdit:
    edit_id: str | None
    findings: list[Finding] = field(default_factory=list)
    refusal: str | None = None


def store_edits(connection: sa.Connection, edits: Sequence[Edit]) -> list[StoredEdit]:
    """Each takes its original's place in the copy sets that no test has begun to show."""
    if not edits:
        return []
    policy = read_policy(connection)
    facts = {p.product_id: p.facts() for p in read_products(connection, {edit.product_id for edit in edits})}
    edit_ids = [copy_id_of(edit.product_id, edit.text, edit.field) for edit in edits]
    refusals = _refusals(connection, edit_ids, {edit.copy_id for edit in edits})
    titles = pl.DataFrame([asdict(edit) for edit in edits]).with_columns(edit_id=pl.Series(edit_ids))
    titles = titles.filter(field="short_title")
    clashes = dict(zip(titles["edit_id"], with_clashes(connection, titles, [[]] * len(titles)), strict=True))
    results = []
    for edit, edit_id in zip(edits, edit_ids, strict=True):
        (findings,) = find_for_field([edit.text], facts[edit.product_id], policy, edit.field)
        findings = findings or clashes.get(edit_id, [])
        refusal = refusals.get(edit_id)
        if findings and findings[0].kind == "damage":  # the work of a program, and not of the reviewer
            refusal = f"the new wording {findings[0].reason}. In a spreadsheet, work in .xlsx"
        results.append(StoredEdit(None, findings, refusal) if refusal else StoredEdit(edit_id, findings))
    versions = (
        with_verdicts(pl.DataFrame([asdict(edit) for edit in edits]), [result.findings for result in results])
        .with_columns(
            edit_of="copy_id", copy_id=pl.Series([result.edit_id for result in results], dtype=pl.String)
        )
        .drop_nulls("copy_id")
    )
    insert_new(connection, copy_versions, versions)
    store_checks(connection, versions.unique("copy_id"))
    _follow_in_copy_sets(connection, versions)
    return results


def _refusals(connection: sa.Connection, edit_ids: list[str], originals: set[str]) -> dict[str, str]:
    """An edit may come out as a text that is known already, whose own standing it must not change unseen."""
    known = sa.select(copy_versions.c.copy_id, copy_versions.c.decision, IS_OWN).where(
        among(copy_versions.c.copy_id, edit_ids)
    )
    refusals = {}
    for copy_id, decision, is_own in connection.execute(known):
        if is_own:
            refusals[copy_id] = "the new wording is the shop's own description. Reject the text instead"
        elif decision == "rejected" or copy_id in originals:
            standing = "rejected" if decision == "rejected" else "being edited too"
            refusals[copy_id] = f"the new wording is that of {copy_id}, which is {standing}. Decide on that"
    return refusals


def _follow_in_copy_sets(connection: sa.Connection, versions: pl.DataFrame) -> None:
    staged = stage(connection, copy_versions, versions.select("copy_id", "product_id", "edit_of"))
    arm = sa.func.jsonb_build_array(sa.func.jsonb_build_object("copy_set", copy_set_members.c.copy_set))
    tested = sa.exists().where(
        experiments.c.started_at.is_not(None), experiments.c.plan["arms"].contains(arm)
    )
    connection.execute(
        copy_set_members.update()
        .where(
            copy_set_members.c.product_id == staged.c.product_id,
            copy_set_members.c.copy_id == staged.c.edit_of,
        )
        .where(~tested)
        .values(copy_id=staged.c.copy_id)
    )
