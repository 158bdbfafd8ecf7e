"""Files of texts written elsewhere: checking them, and taking them in as candidates."""

from collections import Counter, defaultdict
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from pathlib import Path

import polars as pl
import sqlalchemy as sa

from copylift.catalog.approval import with_edits
from copylift.catalog.checking import find_all, hold_facts_and_rules, with_verdicts
from copylift.catalog.copy import (
    IS_OWN,
    MAY_SHOW,
    WAITS,
    add_versions,
    create_copy_set,
    record_checks,
    with_copy_ids,
)
from copylift.catalog.policy import read_policy
from copylift.catalog.products import among, own_ids, read_products
from copylift.catalog.queue import Selection, count_queue
from copylift.catalog.text import MOST_TAGS, any_to_text, one_line, tidy
from copylift.checks.findings import Finding
from copylift.checks.kept import with_kept
from copylift.errors import InputError, NotReadyError
from copylift.files.output import check_writable, write_table
from copylift.files.rejects import Rejects
from copylift.files.tables import ROW, Table, open_table
from copylift.files.values import as_id, as_text
from copylift.store.bulk import read_frame
from copylift.store.schema.catalog import copy_sets, copy_versions, products
from copylift.store.workspace import Workspace

SPELLINGS = {
    "product_id": ("id", "sku", "handle", "product", "variant id", "item id"),
    "text": ("new text", "new description", "candidate", "copy", "description", "body html"),
}
ROWS_AT_ONCE = 5000
LONGEST_TEXT = MOST_TAGS
"""Four times what the checks allow, to leave room for markup."""


@dataclass(frozen=True)
class CheckReport:
    texts: int
    available: int
    available_rate: float | None
    held_for: dict[str, int]
    examples: list[str]


@dataclass(frozen=True)
class CandidateReport(CheckReport):
    added: int
    known: int
    """Stored before, repeated in the file, or the shop's own description."""
    waiting: int
    rejected: int
    first_rejected: str | None
    rejects_file: Path | None
    copy_set_products: int | None
    dry_run: bool


class _Tally:
    def __init__(self) -> None:
        self._texts = 0
        self._held_for: Counter[str] = Counter()
        self._examples: list[str] = []

    def add(self, checked: pl.DataFrame) -> None:
        held = checked.filter(~pl.col("available"))
        self._texts += checked.height
        self._held_for.update(held["problem_kind"])
        for row, problem in held.sort(ROW).head(5 - len(self._examples)).select(ROW, "problem").iter_rows():
            self._examples.append(f"row {row} {problem}")

    def report(self) -> CheckReport:
        available = self._texts - self._held_for.total()
        rate = available / self._texts if self._texts else None
        return CheckReport(self._texts, available, rate, dict(self._held_for.most_common()), self._examples)


def check_file(
    workspace: Workspace, path: Path, out: Path | None = None, column_map: Mapping[str, str] | None = None
) -> CheckReport:
    """Store nothing. `out` gets the file's rows, with `available, problem, problem_kind, findings`."""
    table = _open(path, column_map)
    tally = _Tally()
    if out:
        check_writable(out)
    with workspace.engine.connect() as connection:
        _need_catalog(connection)
        policy = read_policy(connection)

        def check(rows: pl.DataFrame) -> pl.DataFrame:
            texts = pl.DataFrame(
                {
                    "product_id": own_ids(connection, as_id(rows["product_id"])),
                    "text": as_text(rows["text"]).fill_null("").map_elements(tidy, pl.String),
                }
            )
            known = read_products(connection, texts["product_id"].drop_nulls().unique().to_list())
            findings = find_all(texts, known, policy)
            checked = with_verdicts(rows, findings).with_columns(
                findings=pl.Series(map(_listed, findings), dtype=pl.String)
            )
            tally.add(checked)
            return checked

        parts = map(check, _parts(workspace, table))
        if out:
            write_table(parts, out)
        else:
            for _ in parts:
                pass
    return tally.report()


def import_candidates(
    workspace: Workspace,
    path: Path,
    *,
    column_map: Mapping[str, str] | None = None,
    copy_set: str | None = None,
    generated: bool = False,
    complete: bool = False,
    rejects_path: Path | None = None,
    dry_run: bool = False,
) -> CandidateReport:
    """In one transaction. `complete` appends the statements that a text must keep and lacks."""
    table = _open(path, column_map)
    tally, counts = _Tally(), Counter[str]()
    firsts = [pl.DataFrame(schema={"product_id": pl.String, "copy_id": pl.String, "available": pl.Boolean})]
    with workspace.engine.connect() as connection, Rejects(path, rejects_path, write=not dry_run) as rejects:
        hold_facts_and_rules(connection)
        _need_catalog(connection)
        if copy_set is not None:
            _check_name(connection, copy_set)
        for rows in _parts(workspace, table):
            checked = _take_in(connection, rows, rejects, counts, generated=generated, complete=complete)
            tally.add(checked)
            if copy_set:
                firsts.append(_as_reviewed(connection, checked.sort(ROW)))
        # A product without a fit text keeps an unfit one in the set, so that an edit of it takes the place.
        members = (
            pl.concat(firsts)
            .sort("available", descending=True, maintain_order=True)
            .unique("product_id", keep="first")
        )
        if copy_set and members.height:
            create_copy_set(connection, copy_set, members)
        if not dry_run:
            connection.commit()
    return CandidateReport(
        **vars(tally.report()),
        added=counts["added"],
        known=counts["known"],
        waiting=counts["waiting"],
        rejected=rejects.count,
        first_rejected=rejects.first,
        rejects_file=rejects.path,
        copy_set_products=members.height if copy_set else None,
        dry_run=dry_run,
    )


def _take_in(
    connection: sa.Connection,
    rows: pl.DataFrame,
    rejects: Rejects,
    counts: Counter[str],
    *,
    generated: bool,
    complete: bool,
) -> pl.DataFrame:
    ids = own_ids(connection, as_id(rows["product_id"]))
    known = {p.product_id: p for p in read_products(connection, ids.drop_nulls().unique().to_list())}
    cells = as_text(rows["text"]).fill_null("")
    too_long = cells.str.len_chars() > LONGEST_TEXT
    plain = pl.Series([any_to_text(cell[:LONGEST_TEXT]) for cell in cells], dtype=pl.String)
    faults = [
        (ids.is_null(), "no product id"),
        (~ids.is_in(pl.Series(list(known), dtype=pl.String).implode()), "the product is not in the catalog"),
        (plain == "", "no text"),
        (too_long, f"the text is longer than {LONGEST_TEXT:,} characters"),
    ]
    fit = rejects.screen(rows, faults)
    texts = pl.DataFrame({ROW: rows[ROW], "product_id": ids, "text": plain}).join(
        fit, on=ROW, how="semi", maintain_order="left"
    )
    if complete:
        whole = [with_kept(text, known[key].facts()) for key, text in texts["product_id", "text"].iter_rows()]
        texts = texts.with_columns(text=pl.Series(whole, dtype=pl.String))
    texts = with_copy_ids(texts).unique("copy_id", keep="first", maintain_order=True)
    stored = read_frame(
        connection,
        sa.select(
            *copy_versions.c["product_id", "copy_id", "text"],
            IS_OWN.label("own"),
            (MAY_SHOW | WAITS).label("rival"),
        ).where(among(copy_versions.c.product_id, known), copy_versions.c.field == "description"),
    )
    new = texts.join(stored, on="copy_id", how="anti", maintain_order="left")
    rivals: dict[str, list[str]] = defaultdict(list)
    for key, text in (
        stored.filter("rival", ~pl.col("own"))
        .join(texts, on="copy_id", how="anti")["product_id", "text"]
        .iter_rows()
    ):
        rivals[key].append(text)
    # Stored texts go first, since a new one that is like them is the near-copy.
    texts = pl.concat(
        [texts.join(stored.filter(~pl.col("own")), on="copy_id", how="semi", maintain_order="left"), new]
    )
    checked = with_verdicts(texts, find_all(texts, known.values(), read_policy(connection), rivals))
    add_versions(connection, new, "generated" if generated else "import")
    record_checks(connection, checked)
    waiting = count_queue(connection, Selection(copy_ids=checked["copy_id"].to_list()))
    counts.update(added=new.height, known=fit.height - new.height, waiting=waiting)
    return checked


def _as_reviewed(connection: sa.Connection, checked: pl.DataFrame) -> pl.DataFrame:
    """`product_id, copy_id, available`. An edited text gives way to its edit; a rejected one is unfit."""
    edits = with_edits(among(copy_versions.c.copy_id, checked["copy_id"]))
    query = (
        sa.select(edits.c.first_id, copy_versions.c.copy_id, (MAY_SHOW | WAITS).label("available"))
        .join_from(edits, copy_versions, copy_versions.c.copy_id == edits.c.later_id)
        .where(copy_versions.c.decision.is_distinct_from("edited"))
    )
    return (
        checked.select("product_id", first_id="copy_id")
        .join(read_frame(connection, query), on="first_id", maintain_order="left")
        .drop("first_id")
    )


def _open(path: Path, column_map: Mapping[str, str] | None) -> Table:
    return open_table(path, required=("product_id", "text"), aliases=SPELLINGS, column_map=column_map)


def _parts(workspace: Workspace, table: Table) -> Iterator[pl.DataFrame]:
    done = 0
    for batch in table.batches():
        for part in batch.iter_slices(ROWS_AT_ONCE) if batch.height else [batch]:
            workspace.progress("Checking the texts", done, None)
            done += part.height
            yield part


def _listed(findings: list[Finding]) -> str | None:
    return "\n".join(f"{finding.kind}: {finding.reason}" for finding in findings) or None


def _need_catalog(connection: sa.Connection) -> None:
    if connection.scalar(sa.select(products.c.product_id).limit(1)) is None:
        raise NotReadyError(
            "Texts are checked against their products. Run `copylift import catalog FILE` first."
        )


def _check_name(connection: sa.Connection, name: str) -> None:
    if not 0 < len(name) <= 100 or name != one_line(name) or name.startswith("round-"):
        raise InputError(
            "--copy-set takes a name of up to 100 characters. Those that begin `round-` are the loop's."
        )
    if connection.scalar(sa.select(copy_sets.c.name).filter_by(name=name)):
        raise InputError(f"There is a copy set {name} already. Choose another name.")
