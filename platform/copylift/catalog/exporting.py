"""Writing copy back to the shop, in a file that changes nothing else."""

from collections import Counter
from collections.abc import Collection, Iterator
from contextlib import closing
from dataclasses import dataclass, field
from datetime import timedelta
from pathlib import Path
from typing import Any

import polars as pl
import sqlalchemy as sa

from copylift.catalog.export_files import ExportFiles, FilePair
from copylift.catalog.exports import pending_changes
from copylift.catalog.formats.base import Change, UnfitError, Writer
from copylift.catalog.formats.magento import MagentoWriter
from copylift.catalog.formats.merchant import MerchantWriter
from copylift.catalog.formats.plain import PlainWriter
from copylift.catalog.formats.shopify import ShopifyWriter
from copylift.catalog.formats.woocommerce import WooCommerceWriter
from copylift.catalog.ledger import WRITTEN_ELSEWHERE
from copylift.catalog.products import among
from copylift.catalog.undo import UNDO_PERIOD
from copylift.errors import InputError, NotReadyError
from copylift.files.formulas import is_formula
from copylift.files.output import check_writable, explaining_write_errors
from copylift.files.streams import path_text
from copylift.store.bulk import copy_in
from copylift.store.database import take_turn
from copylift.store.schema.catalog import copy_sets, exported_copy, exports, products
from copylift.store.workspace import Workspace

WRITERS: dict[str, type[Writer]] = {
    "shopify": ShopifyWriter,
    "woocommerce": WooCommerceWriter,
    "magento": MagentoWriter,
    "merchant": MerchantWriter,
    "table": PlainWriter,
}
MAX_AGE_HOURS = 24.0
PAGE_PRODUCTS = 5000


@dataclass(frozen=True)
class ExportReport:
    format: str
    products: int
    files: list[FilePair]
    trial: FilePair | None
    left_out: int
    holdout_ended: int  # products exported for the first time
    settings: list[str]
    notes: list[str]
    dry_run: bool


@dataclass
class _Tally:
    """How many products each remark applies to, and the first of them."""

    counts: Counter[str] = field(default_factory=Counter)
    examples: dict[str, str] = field(default_factory=dict)

    def add(self, remark: str | None, product_id: str) -> None:
        if remark:
            self.counts[remark] += 1
            self.examples.setdefault(remark, product_id)

    def lines(self, opening: str) -> Iterator[str]:
        for remark, number in self.counts.items():
            others = f" and {number - 1:,} more" if number > 1 else ""
            yield f"{opening} {self.examples[remark]}{others}: {remark}."


def export_copy(
    workspace: Workspace,
    out: Path | str,
    *,
    format_name: str | None = None,
    copy_set: str | None = None,
    product_ids: Collection[str] | None = None,
    max_age_hours: float = MAX_AGE_HOURS,
    dry_run: bool = False,
) -> ExportReport:
    """Write the live copy, or a copy set, for the products whose text in the shop is another."""
    out = Path(out)
    check_writable(out)
    most_hours = UNDO_PERIOD // timedelta(hours=1)
    if not 0 < max_age_hours <= most_hours:
        raise InputError(f"--max-age must be above 0 and at most {most_hours:,} hours.")
    max_age = timedelta(hours=max_age_hours)
    with workspace.engine.connect() as connection, explaining_write_errors(out):
        take_turn(connection, "import catalog")
        writer = choose_writer(connection, format_name, out)
        check_request(connection, copy_set, product_ids, "description")
        record = exports.insert().values(format=writer.format, copy_set=copy_set, path=path_text(out))
        export_id = connection.execute(record.returning(exports.c.export_id)).scalar_one()
        replacing = writer.format if writer.replaces_last_file else None
        query = pending_changes(copy_set, product_ids, max_age, replacing=replacing)
        with closing(ExportFiles(out, writer)) as files:
            run = _Run(writer, files, max_age)
            for page in connection.execute(
                query, execution_options={"yield_per": PAGE_PRODUCTS}
            ).partitions():
                copy_in(connection, exported_copy, run.write(page).with_columns(export_id=export_id))
                workspace.progress("Writing the export", run.written, None)
            pairs, trial = files.finish()
            notes = [*run.left_out.lines("Left out"), *run.warnings.lines("Take care with")]
            if run.left_out.counts and not pairs:
                raise NotReadyError(f"Nothing can be exported. {' '.join(notes)}")
            if pairs and not dry_run:
                if shelf := files.publish():
                    notes.append(f"Earlier files of these names were moved to {shelf}.")
                connection.commit()
    return ExportReport(
        format=writer.format,
        products=run.written,
        files=pairs,
        trial=trial,
        left_out=run.left_out.counts.total(),
        holdout_ended=run.first_time,
        settings=list(writer.settings) if pairs else [],
        notes=[*notes, *_holdout_note(run.written, dry_run)],
        dry_run=dry_run,
    )


class _Run:
    def __init__(self, writer: Writer, files: ExportFiles, max_age: timedelta) -> None:
        self.written = self.first_time = 0
        self.left_out, self.warnings = _Tally(), _Tally()
        self._writer = writer
        self._files = files
        self._max_age = max_age

    def write(self, page: Collection[sa.Row[Any]]) -> pl.DataFrame:
        """Returns `product_id, copy_id` of the products that went into the files."""
        written = []
        for row in page:
            try:
                self._write_product(row)
            except UnfitError as fault:
                self.left_out.add(str(fault), row.product_id)
            else:
                written.append((row.product_id, row.copy_id))
                self.first_time += row.exported_at is None
        self.written += len(written)
        return pl.DataFrame(written, {"product_id": pl.String, "copy_id": pl.String}, orient="row")

    def _write_product(self, row: sa.Row[Any]) -> None:
        self._check(row)
        change = Change(
            product_id=row.product_id,
            title=row.title,
            text=row.text,
            generated=row.origin not in WRITTEN_ELSEWHERE,
            own_markup=row.own_markup if row.is_own else None,
            shown_markup=row.own_markup if row.shown_markup is None else row.shown_markup,
            format=row.format,
            shop_fields=row.shop_fields,
            translations=row.translations,
        )
        new, earlier = self._writer.new_rows(change), self._writer.restoring_rows(change)
        self._files.add(new, earlier)
        self.warnings.add(self._writer.warning(change), row.product_id)
        if row.exported_at and row.exported_at > row.listed_at and row.exported_id != row.copy_id:
            remark = "the restoring file has the text of the last import, not that of the export made since"
            self.warnings.add(remark, row.product_id)
        texts = (text for cells in (*new, *earlier) for text in cells.values() if text)
        if not self._writer.guards_formulas and any(map(is_formula, texts)):
            remark = "a cell that is carried unchanged begins like a formula, so keep the files out of Excel"
            self.warnings.add(remark, row.product_id)

    def _check(self, row: sa.Row[Any]) -> None:
        if row.waits:
            raise UnfitError("the text is not approved yet. See `copylift review list`")
        if not row.may_show:
            raise UnfitError("the text is rejected, held back or withdrawn")
        if row.origin == "shop" and not row.is_own:
            raise UnfitError("the text is a description that the shop has since rewritten")
        if self._writer.needs_own_export and row.format != self._writer.format:
            raise UnfitError(f"not imported from {self._writer.label}'s product export. Import that first")
        if row.listed_at is None:
            raise UnfitError(
                f"in no catalog import of the last {self._max_age / timedelta(hours=1):g} hours, so a file "
                "could undo the shop's edits or bring a deleted product back. Import a new export, or raise "
                "--max-age"
            )


def choose_writer(connection: sa.Connection, format_name: str | None, out: Path) -> Writer:
    stored = sorted(connection.scalars(sa.select(products.c.format).distinct()))
    if not stored:
        raise NotReadyError("There is no catalog yet. Run `copylift import catalog FILE` first.")
    if format_name is None and len(stored) > 1:
        raise InputError(
            f"The catalog came from several formats ({', '.join(stored)}). Choose one with --format."
        )
    if (writer := WRITERS.get(format_name or stored[0])) is None:
        raise InputError(f"--format {format_name} is not known. Choose one of {', '.join(WRITERS)}.")
    if out.suffix.lower() not in writer.suffixes:
        raise InputError(
            f"A file for {writer.label} must end in {' or '.join(writer.suffixes)}. Rename {out}."
        )
    return writer(out.suffix.lower())


def check_request(
    connection: sa.Connection, copy_set: str | None, product_ids: Collection[str] | None, field: str
) -> None:
    names = connection.scalars(sa.select(copy_sets.c.name).order_by(copy_sets.c.created_at.desc())).all()
    if copy_set is not None and copy_set not in names:
        known = (
            f"The newest are: {', '.join(names[:10])}" if names else "Leave out --copy-set for the live copy"
        )
        raise InputError(f"There is no copy set {copy_set}. {known}.")
    held = connection.scalar(sa.select(copy_sets.c.field).filter_by(name=copy_set))
    if held not in (None, field):
        raise InputError(f"The copy set {copy_set} is of the field {held}. Add --field {held}.")
    if product_ids:
        found = connection.scalars(
            sa.select(products.c.product_id).where(among(products.c.product_id, product_ids))
        )
        if unknown := sorted(set(product_ids) - set(found)):
            raise InputError(f"--product {unknown[0]} is not in the catalog. Give a product's own id.")


def _holdout_note(written: int, dry_run: bool) -> Iterator[str]:
    if written:
        yield (
            f"This export {'would end' if dry_run else 'ends'} the holdout for its products ({written:,}): "
            "once the shop has the file, every visitor sees the new copy."
        )
