"""Loading events: one transaction, in which each event is stored once and its rollups are marked stale."""

from collections.abc import Iterable, Iterator
from contextlib import closing
from dataclasses import asdict
from itertools import chain, islice

import polars as pl

from copylift.events import orders
from copylift.events.appending import Appender, Prepared
from copylift.events.erased import Erased
from copylift.events.findings import Findings, Survey, survey_rows
from copylift.events.report import ImportReport, describe
from copylift.events.rows import Screen
from copylift.events.shop import read_shop
from copylift.events.times import Clock
from copylift.events.turns import KIND
from copylift.files.ahead import read_ahead
from copylift.files.rejects import Rejects
from copylift.files.tables import ROW
from copylift.store.imports import OpenImport, importing
from copylift.store.schema.events import events
from copylift.store.workspace import Workspace

BULK_ROWS = 20_000  # a first batch of this size promises a large import

# Small at first, so that the server starts early; then large, since each batch walks the whole index.
SLICE_ROWS = 100_000
MOST_BATCH_ROWS = 500_000
MOST_BATCH_BYTES = 128 << 20


def load_events(workspace: Workspace, batches: Iterable[pl.DataFrame], source: str) -> ImportReport:
    """Load frames that have the plain table's columns."""
    with importing(workspace, KIND, source) as opened, Rejects(source, write=False) as rejects:
        screen = Screen(Clock(source, read_shop(opened.connection).time_zone), rejects)
        report = load(workspace, opened, numbered(batches), screen)
        opened.record(asdict(report))
    return report


def numbered(batches: Iterable[pl.DataFrame]) -> Iterator[pl.DataFrame]:
    row = 1
    for batch in batches:
        for part in batch.iter_slices(SLICE_ROWS):
            yield part.with_columns(pl.int_range(row, row + part.height).alias(ROW))
            row += part.height


def load(
    workspace: Workspace,
    opened: OpenImport,
    batches: Iterable[pl.DataFrame],
    screen: Screen,
    keep_repeats: bool = True,
) -> ImportReport:
    """Load numbered rows of the plain table into an open import."""
    shop = read_shop(opened.connection)
    screen.expired_before = shop.expired_before
    report = ImportReport(screen.clock.source, screen.origin, opened.import_id, time_zone=shop.zone)
    appender = Appender(opened.connection, opened.import_id, keep_repeats)
    findings, erased = Findings(opened), Erased(opened.connection)

    source = read_ahead(batches)  # in one thread throughout, as some drivers need
    first = list(islice(source, 1))
    if first and first[0].height >= BULK_ROWS:
        appender.drop_key()
    batches = chain(iter(first), source)
    del first
    records = 0
    frames = map(erased.leave_out, map(screen, batches))
    with closing(source), closing(read_ahead(_prepared(frames, appender))) as prepared:
        for rows, surveys in prepared:
            report.added += appender.append(rows)
            for survey in surveys:
                findings.add(survey)
                records += survey.records
            workspace.progress("Loading events", records, None)
    report.added += appender.finish()
    report.duplicates = records - report.added
    report.erased = erased.records

    findings.store()
    if findings.types["order"]:
        suspects = findings.recurring_orders if appender.began_empty else None
        report.repeated_orders = orders.count_restatements(opened.connection, opened.import_id, suspects)
        report.added -= report.repeated_orders
        report.duplicates += report.repeated_orders
    describe(report, findings, screen)
    return report


def _prepared(frames: Iterable[pl.DataFrame], appender: Appender) -> Iterator[tuple[Prepared, list[Survey]]]:
    waiting: list[pl.DataFrame] = []
    surveys: list[Survey] = []
    wanted = 0

    def take() -> tuple[Prepared, list[Survey]]:
        rows, taken = pl.concat(waiting, how="diagonal"), surveys.copy()
        waiting.clear()
        surveys.clear()
        rows = rows.rechunk()
        return appender.prepare(rows), taken

    for frame in frames:
        if frame.is_empty():
            continue
        surveys.append(survey_rows(frame))
        filled = [cells.name for cells in frame if cells.name in events.c and cells.null_count() < len(cells)]
        waiting.append(frame.select(ROW, *filled))
        count = sum(rows.height for rows in waiting)
        if (
            count >= wanted
            or not appender.keyed
            or sum(rows.estimated_size() for rows in waiting) >= MOST_BATCH_BYTES
        ):
            wanted = min(count + 1, MOST_BATCH_ROWS)
            yield take()
    if waiting:
        yield take()
