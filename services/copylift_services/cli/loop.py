"""Commands for the loop, and for the workspace as a whole."""

from dataclasses import asdict
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from copylift_services.cli.console import JsonOption, emit, workspace
from copylift_services.cli.options import MapOption, OutOption

if TYPE_CHECKING:
    from copylift.loop.history import RoundSummary

loop = typer.Typer(help="Run rounds of writing, exploring, learning and testing.", no_args_is_help=True)
commands = typer.Typer()


@loop.command()
def run(as_json: JsonOption = False) -> None:
    """Advance the round as far as it can go, then exit. After a round has ended, begin the next."""
    from copylift.loop.history import read_rounds
    from copylift.loop.runner import advance

    with workspace() as opened:
        standing = advance(opened)
        summary = read_rounds(opened)[standing.round - 1]
    waiting = f"\nWaiting. {standing.waiting_for}" if standing.waiting_for else ""
    emit(asdict(summary) | {"waiting_for": standing.waiting_for}, as_json, _describe(summary) + waiting)


@loop.command()
def history(as_json: JsonOption = False) -> None:
    """List the rounds and their verdicts."""
    from copylift.loop.history import read_rounds

    with workspace() as opened:
        rounds = read_rounds(opened)
    emit(rounds, as_json, "\n".join(map(_describe, rounds)) or "No round has begun. Run `copylift loop run`.")


def _describe(summary: "RoundSummary") -> str:
    parts = [f"Round {summary.round}: {summary.outcome or 'open'}."]
    if summary.available_rate is not None:
        parts.append(f"{summary.available_rate:.1%} of its drafts were fit to show.")
    if summary.undrafted:
        parts.append(f"{summary.undrafted:,} products have no fit draft; `copylift write` says why.")
    if summary.failed_checks:
        parts += ["Its selection was refused.", *summary.failed_checks]
    return " ".join([*parts, summary.verdict or ""]).strip()


@loop.command()
def exploration(
    number: Annotated[int | None, typer.Option("--round", min=1, help="Not the latest.")] = None,
    as_json: JsonOption = False,
) -> None:
    """Say where exploration stands, and what it has cost or earned."""
    from copylift.loop.exploration_report import report_exploration

    with workspace() as opened:
        report = report_exploration(opened, number)
    lines = [
        f"Round {report.round} {'is exploring' if report.running else 'explored'} {report.texts:,} texts, "
        f"and has retired {report.retired:,}. Periods: {report.periods}; views: {report.views:,}; "
        f"units sold: {report.sales:,}."
    ]
    if earned := report.earnings:
        (low, high), verb = earned.units_interval, "earned" if earned.units >= 0 else "cost"
        lines.append(
            f"Against the live copy, exploring {verb} about {abs(earned.units):,.0f} units "
            f"(95% interval {low:+,.0f} to {high:+,.0f}), or {earned.lift:+.1%}."
        )
    else:
        lines.append("There are too few sales to say what it has cost or earned.")
    emit(report, as_json, "\n".join(lines))


@loop.command()
def abandon(as_json: JsonOption = False) -> None:
    """End the open round, with its exploration and its test. The live copy stays."""
    from copylift.loop import runner

    with workspace() as opened:
        number = runner.abandon(opened)
    emit({"round": number}, as_json, f"Round {number} was abandoned.")


@commands.command()
def choose(file: Path, out: OutOption, columns: MapOption = None, as_json: JsonOption = False) -> None:
    """Add the copy to show, and what to log with the view, to rows of visitor_id and product_id."""
    from copylift.files.output import check_writable
    from copylift.files.tables import parse_column_map
    from copylift.serving.answers_file import open_requests, write_answers

    requests = open_requests(file, parse_column_map(columns or []))
    check_writable(out)
    with workspace() as opened:
        tally = write_answers(opened, requests, out)
    unknown = f" {tally['unknown']:,} name a product that is not in the catalog." if tally["unknown"] else ""
    emit(tally, as_json, f"Chose copy for {tally['rows']:,} rows, into {out}.{unknown}")


@commands.command()
def status(as_json: JsonOption = False) -> None:
    """Say what the workspace holds."""
    from copylift.loop.history import read_status

    with workspace() as opened:
        held = read_status(opened)
    lines = [f"{'workspace':<16}{opened.settings.home}"]
    for name, value in asdict(held).items():
        shown = f"{value:,}" if isinstance(value, int) else value or "none"
        lines.append(f"{name.replace('_', ' '):<16}{shown}")
    emit(held, as_json, "\n".join(lines))


@commands.command()
def down(as_json: JsonOption = False) -> None:
    """Stop the private Postgres now. It also stops by itself when nothing uses it."""
    from copylift.settings import read_settings
    from copylift.simulation.demo_record import demo_settings
    from copylift.store.cluster import Cluster

    settings = read_settings()
    stopped = [Cluster(owner.home).stop() for owner in (settings, demo_settings(settings))]
    text = "Stopped the private Postgres." if any(stopped) else "The private Postgres was not running."
    emit({"stopped": any(stopped)}, as_json, text)
