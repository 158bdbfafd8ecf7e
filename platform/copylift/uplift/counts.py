"""Importing totals of views and sales that were counted elsewhere."""

from dataclasses import asdict, dataclass
from pathlib import Path

import polars as pl
import sqlalchemy as sa

from copylift.catalog.copy import with_copy_ids
from copylift.catalog.text import any_to_text
from copylift.errors import InputError
from copylift.events.times import Clock, DateOrder
from copylift.files.rejects import Rejects
from copylift.files.streams import path_text
from copylift.files.tables import ROW, Table, open_table
from copylift.files.values import as_id, as_number
from copylift.store.bulk import copy_in, read_frame
from copylift.store.imports import importing
from copylift.store.schema.uplift import counts
from copylift.store.workspace import Workspace

LARGEST_COUNT = 10**12
KEY = ["copy_id", "period"]
OF_PRODUCT = ["title", "tags", "category", "price"]
VALUES = ["views", "sales", "revenue", "randomized", *OF_PRODUCT]


@dataclass(frozen=True)
class CountsReport:
    added: int
    replaced: int
    """Rows that gave new totals for a text and period already known."""
    duplicates: int
    rejected: int
    rejects_file: str | None


def open_counts(path: Path, column_map: dict[str, str] | None = None) -> Table:
    return open_table(
        path,
        required=("product_id", "text", "views", "sales"),
        known=(*OF_PRODUCT, "period", "revenue"),
        column_map=column_map,
    )


def import_counts(
    workspace: Workspace,
    table: Table,
    *,
    randomized: bool,
    dates: DateOrder | None = None,
    dry_run: bool = False,
) -> CountsReport:
    """Rows of one text and period are summed, and replace the totals of an earlier import."""
    with Rejects(table.path, write=not dry_run) as rejects:
        rows = _screened(table, rejects, dates)
        if rows.is_empty():
            raise InputError(f"{table.path} has no usable row ({rejects.first or 'it is empty'}).")
        totals = (
            with_copy_ids(rows)
            .group_by(*KEY, "product_id", "text", maintain_order=True)
            .agg(
                pl.col("views", "sales").sum(),
                pl.col(OF_PRODUCT).drop_nulls().first(),
                revenue=pl.when(~pl.col("revenue").has_nulls()).then(pl.col("revenue").sum()),
                rows=pl.len(),
            )
            .with_columns(randomized=randomized)
        )
        with importing(workspace, "counts", path_text(table.path), dry_run=dry_run) as entry:
            known = read_counts(entry.connection)
            changed = totals.join(known, on=KEY + VALUES, how="anti", nulls_equal=True)
            added = int(changed.join(known, on=KEY, how="anti")["rows"].sum())
            replaced = int(changed["rows"].sum()) - added
            copy_in(entry.connection, counts, changed.drop("rows").with_columns(import_id=entry.import_id))
            tally = added, replaced, rows.height - added - replaced, rejects.count
            entry.record(asdict(CountsReport(*tally, None)))
    return CountsReport(*tally, path_text(rejects.path) if rejects.path else None)


def _screened(table: Table, rejects: Rejects, dates: DateOrder | None) -> pl.DataFrame:
    raw = table.read()
    texts = {
        name: as_id(raw[name]) if name in raw.columns else pl.Series(name, [None] * raw.height, pl.String)
        for name in ("product_id", "text", "title", "tags", "category", "period")
    }
    texts["text"] = as_copy(texts["text"])
    texts["period"] = _periods(texts["period"], table, dates)
    views, sales = (as_number(raw[name], table, whole=True) for name in ("views", "sales"))
    faults = [
        (texts["product_id"].is_null(), "product_id is blank"),
        (texts["text"].is_null(), "text is blank"),
        (~_is_count(views), "views is not a whole number from 0 up"),
        (~_is_count(sales), "sales is not a whole number from 0 up"),
        ((views == 0) & (sales > 0), "there are sales but no views"),
    ]
    money = {name: as_money(raw, name, table) for name in ("price", "revenue")}
    rows = raw.select(ROW, **texts, **money, views=views, sales=sales)
    return rows.join(rejects.screen(raw, faults), on=ROW, how="semi", maintain_order="left").with_columns(
        pl.col("views", "sales").cast(pl.Int64), pl.col("period").fill_null("")
    )


def as_copy(cells: pl.Series) -> pl.Series:
    """Texts as the catalog stores them, so that markup and spacing do not make another text."""
    return pl.Series(cells.name, [(cell and any_to_text(cell)) or None for cell in as_id(cells)], pl.String)


def as_money(rows: pl.DataFrame, name: str, table: Table | None = None) -> pl.Series:
    """An optional column of amounts. One that is unreadable or negative is unknown."""
    if name not in rows.columns:
        return pl.Series(name, [None] * rows.height, pl.Float64)
    amounts = as_number(rows[name], table)
    return amounts.set(~amounts.is_between(0, LARGEST_COUNT).fill_null(True), None)


def _periods(cells: pl.Series, table: Table, dates: DateOrder | None) -> pl.Series:
    """A date is one period however it is spelt; any other label stands as it is."""
    moments = Clock(str(table.path), "UTC", dates).read(cells)
    return moments.dt.to_string("%F %T").str.strip_suffix(" 00:00:00").fill_null(cells)


def _is_count(numbers: pl.Series) -> pl.Series:
    return (numbers.is_between(0, LARGEST_COUNT) & (numbers == numbers.floor())).fill_null(False)


def read_counts(connection: sa.Connection) -> pl.DataFrame:
    newest = sa.func.row_number().over(
        partition_by=counts.c["copy_id", "period"], order_by=counts.c.import_id.desc()
    )
    ranked = sa.select(counts, newest.label("age")).subquery()
    columns = [ranked.c[name] for name in (*KEY, "product_id", "text", *VALUES)]
    return read_frame(connection, sa.select(*columns).where(ranked.c.age == 1))


def undo_counts_import(connection: sa.Connection, import_id: int) -> dict[str, int]:
    return {"counts": connection.execute(counts.delete().where(counts.c.import_id == import_id)).rowcount}
