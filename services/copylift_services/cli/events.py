"""Commands for events, the shop's settings and the ledger of imports."""

import gc
import os
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import asdict
from datetime import UTC, datetime, timedelta
from decimal import Decimal, InvalidOperation
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Literal
from zoneinfo import ZoneInfo

import typer

from copylift.errors import InputError
from copylift_services.cli.console import JsonOption, emit, workspace

if TYPE_CHECKING:
    from copylift.events.report import ImportReport
    from copylift.events.summary import Summary

imports = typer.Typer()
commands = typer.Typer()
events = typer.Typer(help="Sum up, erase and expire events.", no_args_is_help=True)
shop = typer.Typer(help="The shop's time zone, currency and exchange rates.", no_args_is_help=True)
commands.add_typer(events, name="events")
commands.add_typer(shop, name="shop")

Map = Annotated[list[str] | None, typer.Option("--map", help="name=column, where a column has another name.")]
Zone = Annotated[str | None, typer.Option(help="The zone of timestamps that name none, if not the shop's.")]
Dates = Annotated[Literal["dmy", "mdy"] | None, typer.Option(help="How to read a date such as 01/02/2025.")]
DryRun = Annotated[bool, typer.Option("--dry-run", help="Report, and write nothing.")]
RejectsFile = Annotated[Path | None, typer.Option(help="Where to write rejected rows.")]
DAY = ["%Y-%m-%d"]


@imports.command("events")
def import_events(
    file: Path,
    column_map: Map = None,
    time_zone: Zone = None,
    dates: Dates = None,
    dry_run: DryRun = False,
    rejects: RejectsFile = None,
    as_json: JsonOption = False,
) -> None:
    """Load views and orders: the plain table, or an export from GA4, Segment or Shopify."""
    # Polars reads this as it loads. By default its allocator returns each batch's memory to the system.
    os.environ.setdefault("_RJEM_MALLOC_CONF", "dirty_decay_ms:10000,oversize_threshold:0")
    with _loading_modules():
        from copylift.events import importing
        from copylift.files.tables import parse_column_map

    options = importing.Options(time_zone, dates, dry_run, rejects)
    with workspace() as opened:
        report = importing.import_events(opened, file, options, parse_column_map(column_map))
    emit(report, as_json, _import_wording(report))


@imports.command("query")
def import_query(
    sql: Annotated[str, typer.Argument(help="A SELECT that gives the plain table's columns.")],
    url: Annotated[
        str, typer.Option(envvar="COPYLIFT_SOURCE_URL", help="The other database's SQLAlchemy URL.")
    ],
    cursor: Annotated[
        str | None, typer.Option(help="A column that grows as rows arrive [default: timestamp].")
    ] = None,
    reread: Annotated[bool, typer.Option("--all", help="Read every row, not only the new ones.")] = False,
    column_map: Map = None,
    time_zone: Zone = None,
    dates: Dates = None,
    dry_run: DryRun = False,
    rejects: RejectsFile = None,
    as_json: JsonOption = False,
) -> None:
    """Load the events that are new in another database."""
    from copylift.events import importing
    from copylift.events.formats.query import Query
    from copylift.files.tables import parse_column_map

    query = Query(url, sql, cursor, parse_column_map(column_map))
    options = importing.Options(time_zone, dates, dry_run, rejects)
    with workspace() as opened:
        report = importing.import_query(opened, query, options, reread=reread)
    emit(report, as_json, _import_wording(report))


@imports.command("list")
def list_imports(
    live: Annotated[bool, typer.Option("--live", help="List the stretches of live events instead.")] = False,
    as_json: JsonOption = False,
) -> None:
    """List past imports, with the numbers that undo them."""
    from copylift.events.inbox import SOURCE
    from copylift.store.imports import read_imports

    with workspace() as opened:
        entries = [entry for entry in read_imports(opened) if (entry.source == SOURCE) == live]
    lines = [
        f"{entry.import_id:>4}  {entry.created_at:%Y-%m-%d %H:%M} UTC  {entry.kind:<8} "
        f"{(entry.report or {}).get('added', 0):>11,} added  {entry.source}"
        + (" (undone)" if entry.undone_at else "")
        for entry in entries
    ]
    emit(entries, as_json, "\n".join(lines) or "Nothing has been imported.")


@imports.command("undo")
def undo_import(
    import_id: Annotated[int, typer.Argument(metavar="NUMBER")], as_json: JsonOption = False
) -> None:
    """Take back an import of events, of a catalog or of counts."""
    from copylift.tasks import shop_files

    with workspace() as opened:
        kind, counts = shop_files.undo_import(opened, import_id)
    details = ", ".join(f"{count:,} {name.replace('_', ' ')}" for name, count in counts.items())
    emit(
        {"import_id": import_id, "kind": kind, **counts},
        as_json,
        f"Undid import {import_id} ({kind}): {details}.",
    )


@events.command()
def summary(as_json: JsonOption = False) -> None:
    """Show sales by currency, those that no view is credited with, and what is set aside."""
    from copylift.events.summary import summarize

    with workspace() as opened:
        result = summarize(opened)
    emit(result, as_json, _summary_wording(result))


@events.command()
def erase(visitor_id: str, as_json: JsonOption = False) -> None:
    """Remove one visitor's events and orders for good, under all their ids."""
    from copylift.events.removal import erase_visitor
    from copylift.experiments.rollup import refresh_all

    with workspace() as opened:
        erased = erase_visitor(opened, visitor_id)
        refresh_all(opened)
    done = f"Erased {erased.events:,} events under {erased.ids:,} ids."
    emit(erased, as_json, done if erased.ids else "No events are stored under that id.")


@events.command()
def expire(
    before: Annotated[
        datetime | None, typer.Option(formats=DAY, help="Expire the weeks before this day.")
    ] = None,
    keep_days: Annotated[
        int | None, typer.Option(min=0, max=36_500, help="Or keep at least this many days.")
    ] = None,
    as_json: JsonOption = False,
) -> None:
    """Remove old raw events for good. Totals, orders and decided experiments stay."""
    from copylift.events.removal import expire_events

    if (before is None) == (keep_days is None):
        raise InputError("Give either --before or --keep-days.")
    day = (before or datetime.now(UTC) - timedelta(days=keep_days or 0)).date()
    with workspace() as opened:
        expired = expire_events(opened, day)
    emit(expired, as_json, f"Expired {expired.events:,} events from before Monday {expired.before} (UTC).")


@events.command()
def rebuild() -> None:
    """Recompute the rollups from the raw events."""
    from copylift.events import rollups

    with workspace() as opened:
        rollups.rebuild(opened)
    typer.echo("Rebuilt the rollups.")


@shop.command()
def show(as_json: JsonOption = False) -> None:
    """Show the settings and the rates."""
    from copylift.events.configuring import show_shop

    with workspace() as opened:
        current, rates = show_shop(opened)
    lines = [
        f"Time zone: {current.time_zone or 'not set (days are shown in UTC)'}",
        f"Currency: {current.currency or 'not set'}",
        f"Attribution window: {current.attribution_days} days",
        *(
            f"1 {rate.currency} = {rate.rate:f} {current.currency}"
            + (f" from {rate.since}" if rate.since else "")
            for rate in rates
        ),
    ]
    emit(asdict(current) | {"rates": rates}, as_json, "\n".join(lines))


@shop.command("set")
def set_shop(
    time_zone: Annotated[str | None, typer.Option(help="Such as Europe/Berlin.")] = None,
    currency: Annotated[str | None, typer.Option(help="The currency that revenue is counted in.")] = None,
    attribution_days: Annotated[
        int | None, typer.Option(help="How long after a view a sale is credited to it.")
    ] = None,
    as_json: JsonOption = False,
) -> None:
    """Change the settings that are given."""
    from copylift.events.configuring import configure_shop

    with workspace() as opened:
        configure_shop(opened, time_zone=time_zone, currency=currency, attribution_days=attribution_days)
        show(as_json)


@shop.command()
def rate(
    currency: str,
    worth: Annotated[str, typer.Argument(help="One unit's worth in the shop's currency.")],
    since: Annotated[datetime | None, typer.Option(formats=DAY, help="The first day that it holds.")] = None,
    as_json: JsonOption = False,
) -> None:
    """Give one exchange rate."""
    from copylift.events.configuring import Rate, set_rates

    try:
        given = Rate(currency, Decimal(worth), since.date() if since else None)
    except InvalidOperation:
        raise InputError(f"The rate {worth} is not a number. Write it like 0.0067.") from None
    with workspace() as opened:
        set_rates(opened, [given])
        show(as_json)


@shop.command()
def rates(file: Path, dates: Dates = None, as_json: JsonOption = False) -> None:
    """Load exchange rates from a table of currency, rate and optionally since."""
    from copylift.events.configuring import read_rates, set_rates

    given = read_rates(file, dates)
    with workspace() as opened:
        set_rates(opened, given)
    emit({"rates": len(given)}, as_json, f"Stored {len(given):,} rates.")


@contextmanager
def _loading_modules() -> Iterator[None]:
    """Modules are never garbage, so the collector need not walk them as they load, or at exit."""
    gc.disable()
    try:
        yield
    finally:
        gc.freeze()
        gc.enable()


def _import_wording(report: "ImportReport") -> str:
    counts = f"{report.added:,} added, {report.duplicates:,} duplicates, {report.rejected:,} rejected"
    title = "Dry run, nothing written" if report.dry_run else f"Import {report.import_id}"
    lines = [f"{title}: {counts} ({report.format} format)."]
    if report.first and report.last:
        first, last = (
            f"{moment.astimezone(ZoneInfo(report.time_zone)):%Y-%m-%d %H:%M}"
            for moment in (report.first, report.last)
        )
        lines.append(f"Covers {first} to {last} ({report.time_zone}).")
        lines.append(
            "Its rows by type, duplicates included: "
            + ", ".join(f"{name} {count:,}" for name, count in report.types.items())
            + "."
        )
    if report.order_amounts:
        amounts = "; ".join(_money(amount, code) for code, amount in report.order_amounts.items())
        lines.append(f"Its order lines, duplicates included and before refunds, come to {amounts}.")
    if report.unattributed_lines:
        lines.append(
            f"{report.unattributed_lines:,} order lines follow no view, and are kept as unattributed."
        )
    elif report.unattributed_lines is None and report.order_amounts:
        lines.append("`copylift events summary` shows the sales that no view is credited with.")
    lines += [f"Rejected {count:,}: {reason}." for reason, count in report.reasons.items()]
    if report.rejected:
        listed = f" All are in {report.rejects_file}." if report.rejects_file else ""
        lines.append(f"The first is {report.first_rejected}.{listed}")
    return "\n".join(lines + [f"Note: {note}" for note in report.notes])


def _summary_wording(summary: "Summary") -> str:
    lines = [f"{summary.views:,} views and {summary.orders:,} orders."]
    for sales in summary.sales:
        code = sales.currency
        lines.append(
            f"{_money(sales.amount, code)} for {sales.units:,} units in {sales.orders:,} orders, "
            f"after refunds of "
            f"{_money(sales.refunded, code)}. Unattributed: {sales.unattributed_units:,} units, "
            f"{_money(sales.unattributed_amount, code)}."
        )
        if code != summary.currency and sales.revenue:
            lines.append(f"  Counted as {_money(sales.revenue, summary.currency)}.")
        if sales.unconverted:
            lines.append(
                f"  {_money(sales.unconverted, code)} is kept apart until `copylift shop rate` converts it."
            )
    asides = {
        "refunds wait for their order": summary.waiting_refunds,
        "anonymous ids are joined to signed-in ones": summary.joined_ids,
        "events of known bots are set aside": summary.bot_events,
        "product ids are not in the catalog": summary.unknown_products,
    }
    return "\n".join(lines + [f"{count:,} {words}." for words, count in asides.items() if count])


def _money(amount: Decimal, currency: str | None) -> str:
    return f"{amount:,.2f} {currency or ''}".strip()
