"""Importing events from a file in any known format, or from a query."""

from collections.abc import Iterable, Mapping
from dataclasses import asdict, dataclass
from pathlib import Path

import polars as pl
import sqlalchemy as sa

from copylift.events.formats import ga4, plain, segment, shopify
from copylift.events.formats.query import Query
from copylift.events.loading import load, numbered
from copylift.events.report import ImportReport
from copylift.events.rows import Screen
from copylift.events.shop import check_time_zone, read_shop
from copylift.events.summary import count_unattributed
from copylift.events.times import Clock, DateOrder
from copylift.events.turns import KIND
from copylift.files.rejects import Rejects
from copylift.files.streams import path_text
from copylift.files.tables import Table, open_table
from copylift.store.imports import OpenImport, importing
from copylift.store.schema.events import event_queries
from copylift.store.workspace import Workspace

FORMATS = {"plain": plain, "ga4": ga4, "shopify": shopify, "segment": segment}

# A larger import leaves its refresh to whoever next needs the rollups.
REFRESHED_ROWS = 100_000


@dataclass(frozen=True)
class Options:
    time_zone: str | None = None  # of timestamps that name none; by default the shop's
    dates: DateOrder | None = None
    dry_run: bool = False
    rejects_path: Path | None = None


def open_events(path: Path, column_map: Mapping[str, str] | None = None) -> tuple[str, Table]:
    """The file's format, and its columns as that format names them."""
    table = open_table(path)
    origin = next((name for name, reader in FORMATS.items() if reader.recognizes(table)), "plain")
    if {"event_id", "product_id"} & set(column_map or ()):  # only the plain table has these
        origin = "plain"
    return origin, FORMATS[origin].expect(table, column_map)


def import_events(
    workspace: Workspace,
    path: Path,
    options: Options = Options(),
    column_map: Mapping[str, str] | None = None,
) -> ImportReport:
    origin, table = open_events(path, column_map)
    reader = FORMATS[origin]
    with importing(workspace, KIND, path_text(path), dry_run=options.dry_run) as opened:
        clock = _clock(opened, path_text(path), options, "UTC" if origin == "segment" else None)
        if reader.TIMESTAMP in table.columns:
            clock.column = lambda: (batch[reader.TIMESTAMP] for batch in table.batches())
        screen = Screen(clock, Rejects(path, options.rejects_path, write=not options.dry_run), origin)
        screen.table = table if origin == "plain" else None
        report = _run(workspace, opened, reader.read(table), screen, options)
    return _with_attribution(workspace, report)


def import_query(
    workspace: Workspace, query: Query, options: Options = Options(), *, reread: bool = False
) -> ImportReport:
    """Read the rows that are new since this query was last imported or, with `reread`, all."""
    with importing(workspace, KIND, query.source, dry_run=options.dry_run) as opened:
        last = sa.select(event_queries.c.position).where(event_queries.c.fingerprint == query.fingerprint)
        last = last.order_by(event_queries.c.import_id.desc()).limit(1)
        query.position = None if reread else opened.connection.scalar(last)
        rejects = Rejects(f"query-{opened.import_id}", options.rejects_path, write=not options.dry_run)
        screen = Screen(_clock(opened, query.source, options), rejects)
        report = _run(workspace, opened, numbered(query.read()), screen, options, keep_repeats=False)
        if query.position:
            reached = {
                "import_id": opened.import_id,
                "fingerprint": query.fingerprint,
                "position": query.position,
            }
            opened.connection.execute(event_queries.insert().values(reached))
    return _with_attribution(workspace, report)


def _clock(opened: OpenImport, source: str, options: Options, specified_zone: str | None = None) -> Clock:
    given = options.time_zone and check_time_zone(options.time_zone)
    return Clock(source, given or specified_zone or read_shop(opened.connection).time_zone, options.dates)


def _run(
    workspace: Workspace,
    opened: OpenImport,
    batches: Iterable[pl.DataFrame],
    screen: Screen,
    options: Options,
    keep_repeats: bool = True,
) -> ImportReport:
    with screen.rejects as rejects:
        report = load(workspace, opened, batches, screen, keep_repeats)
    report.rejects_file = path_text(rejects.path) if rejects.path else None
    if options.dry_run:
        report.dry_run, report.import_id = True, None
    opened.record(asdict(report))
    return report


def _with_attribution(workspace: Workspace, report: ImportReport) -> ImportReport:
    if report.import_id and report.types.get("order") and report.added <= REFRESHED_ROWS:
        report.unattributed_lines = count_unattributed(workspace, report.import_id)
    return report
