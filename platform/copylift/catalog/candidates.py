"""Files of texts written elsewhere: checking them, and taking them in as candidates."""

from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path

import polars as pl
import sqlalchemy as sa

from copylift.catalog.adding import add_copy, as_stored
from copylift.catalog.approval import with_edits
from copylift.catalog.checking import find_all, hold_facts_and_rules, with_verdicts
from copylift.catalog.clashes import with_clashes
from copylift.catalog.copy import (
    MAY_SHOW,
    WAITS,
    check_set_name,
    create_copy_set,
)
from copylift.catalog.fields import as_field
from copylift.catalog.policy import read_policy
from copylift.catalog.products import among, own_ids, read_products
from copylift.catalog.queue import MOST_ON_A_PAGE, Item, Selection, check_printable, count_queue, read_queue
from copylift.catalog.text import MOST_TAGS, any_to_text, tidy
from copylift.checks.findings import Finding
from copylift.checks.kept import with_kept
from copylift.errors import InputError, NotReadyError
from copylift.files.output import check_writable, write_table
from copylift.files.rejects import Rejects
from copylift.files.tables import ROW, Table, open_table
from copylift.files.values import as_id, as_text
from copylift.store.bulk import read_frame
from copylift.store.schema.catalog import copy_versions, products
from copylift.store.workspace import Workspace

ID_SPELLINGS = ("id", "sku", "handle", "product", "variant id", "item id")
TEXT_SPELLINGS = {
    "description": ("new text", "new description", "candidate", "copy", "description", "body html"),
    "short_title": ("short title", "new title", "new text", "candidate", "copy"),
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
    workspace: Workspace,
    path: Path,
    out: Path | None = None,
    column_map: Mapping[str, str] | None = None,
    field: str = "description",
) -> CheckReport:
    """Store nothing. `out` gets the file's rows, with `available, problem, problem_kind, findings`."""
    field = as_field(field)
    table = open_candidates(path, column_map, field)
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
                    "text": as_text(rows["text"])
                    .fill_null("")
                    .map_elements(lambda text: as_stored(text, field), pl.String),
                }
            )
            known = read_products(connection, texts["product_id"].drop_nulls().unique().to_list())
            findings = find_all(texts, known, policy, field=field, spread=workspace.spread)
            if field == "short_title":
                findings = with_clashes(connection, texts, findings)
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
    field: str = "description",
    copy_set: str | None = None,
    generated: bool = False,
    complete: bool = False,
    rejects_path: Path | None = None,
    dry_run: bool = False,
) -> CandidateReport:
    """In one transaction. `complete` appends the statements that a text must keep and lacks."""
    field = as_field(field)
    if complete and field != "description":
        raise InputError("--complete is for descriptions, since no other field must keep statements.")
    table = open_candidates(path, column_map, field)
    tally, counts = _Tally(), Counter[str]()
    firsts = [pl.DataFrame(schema={"product_id": pl.String, "copy_id": pl.String, "available": pl.Boolean})]
    with workspace.engine.connect() as connection, Rejects(path, rejects_path, write=not dry_run) as rejects:
        hold_facts_and_rules(connection)
        _need_catalog(connection)
        if copy_set is not None:
            check_set_name(connection, copy_set)
        for rows in _parts(workspace, table):
            texts = _screened(connection, rows, rejects)
            texts = _completed(connection, texts) if complete else texts
            stored = add_copy(
                connection, texts, "generated" if generated else "import", field, spread=workspace.spread
            )
            checked = stored.filter(~pl.col("own")).unique("copy_id", keep="first", maintain_order=True)
            waiting = count_queue(connection, Selection(copy_ids=checked["copy_id"].to_list()))
            added = int(stored["added"].sum())
            counts.update(added=added, known=stored.height - added, waiting=waiting)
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


def add_typed(
    connection: sa.Connection, product: str, texts: Sequence[str], field: str = "description"
) -> list[Item]:
    """A person's texts for one product, as the review queue then has them. The caller commits."""
    if (field := as_field(field)) not in TEXT_SPELLINGS:
        raise InputError("This takes texts. `copylift artwork add PRODUCT IMAGE` takes an image.")
    check_printable(product, *texts)
    ids = own_ids(connection, pl.Series([product.strip()]))
    if not read_products(connection, ids.to_list()):
        raise InputError(f"There is no product {product[:80]!r} in the catalog.")
    if not all(0 < len(tidy(text)) <= LONGEST_TEXT for text in texts):
        raise InputError(f"A text has 1 to {LONGEST_TEXT:,} characters.")
    added = add_copy(connection, pl.DataFrame({"product_id": ids[0], "text": texts}), "import", field)
    if added["own"].any():
        raise InputError("That is the shop's own description, which needs no adding.")
    return read_queue(
        connection, Selection(None, copy_ids=added["copy_id"].to_list()), limit=MOST_ON_A_PAGE
    ).items


def _screened(connection: sa.Connection, rows: pl.DataFrame, rejects: Rejects) -> pl.DataFrame:
    """The row, `product_id` and `text` of those that can be stored."""
    ids = own_ids(connection, as_id(rows["product_id"]))
    listed = sa.select(products.c.product_id).where(among(products.c.product_id, ids.drop_nulls().unique()))
    known = ids.is_in(read_frame(connection, listed)["product_id"].implode())
    cells = as_text(rows["text"]).fill_null("")
    plain = pl.Series([any_to_text(cell[:LONGEST_TEXT]) for cell in cells], dtype=pl.String)
    faults = [
        (ids.is_null(), "no product id"),
        (~known, "the product is not in the catalog"),
        (plain == "", "no text"),
        (cells.str.len_chars() > LONGEST_TEXT, f"the text is longer than {LONGEST_TEXT:,} characters"),
    ]
    return pl.DataFrame({ROW: rows[ROW], "product_id": ids, "text": plain}).join(
        rejects.screen(rows, faults), on=ROW, how="semi", maintain_order="left"
    )


def _completed(connection: sa.Connection, texts: pl.DataFrame) -> pl.DataFrame:
    facts = {p.product_id: p.facts() for p in read_products(connection, texts["product_id"].to_list())}
    whole = [with_kept(text, facts[key]) for key, text in texts["product_id", "text"].iter_rows()]
    return texts.with_columns(text=pl.Series(whole, dtype=pl.String))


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


def open_candidates(path: Path, column_map: Mapping[str, str] | None, field: str) -> Table:
    if field not in TEXT_SPELLINGS:
        raise InputError("This takes texts. `copylift artwork add --file FILE` takes a table of images.")
    spellings = {"product_id": ID_SPELLINGS, "text": TEXT_SPELLINGS[field]}
    return open_table(path, required=("product_id", "text"), aliases=spellings, column_map=column_map)


def _parts(workspace: Workspace, table: Table) -> Iterator[pl.DataFrame]:
    done = 0
    for batch in table.batches():
        size = workspace.spread.wave(batch.height, ROWS_AT_ONCE, ROWS_AT_ONCE)
        for part in batch.iter_slices(size) if batch.height else [batch]:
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
