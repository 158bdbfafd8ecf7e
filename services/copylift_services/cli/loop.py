"""Commands for the loop, and for the workspace as a whole."""

import os
from dataclasses import asdict, replace
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from copylift_services.cli.console import JsonOption, emit, workspace
from copylift_services.cli.options import MapOption, OutOption
from copylift_services.cli.review_options import ByOption, Switch, transaction, whoever

if TYPE_CHECKING:
    from copylift.loop.history import RoundSummary
    from copylift.loop.standing import Standing
    from copylift.store.workspace import Workspace

loop = typer.Typer(help="Run rounds of writing, exploring, learning and testing.", no_args_is_help=True)
commands = typer.Typer()

NO_ROUND = "No round has begun. Run `copylift loop run` or, with a worker, `copylift loop start`."


@loop.command()
def run(as_json: JsonOption = False) -> None:
    """Pull events, take the tests' looks, and advance the round as far as it can go, or begin the next.

    Exits with 0 when the round has ended, 75 while it waits, and 1 or 2 if something failed.
    """
    from copylift.tasks.once import run_once

    with workspace() as opened:
        standing = run_once(opened)
        _emit_standing(opened, standing, as_json)
    if standing.waiting_for:
        raise typer.Exit(os.EX_TEMPFAIL)


@loop.command("status")
def loop_status(as_json: JsonOption = False) -> None:
    """Say where the round stands, what it waits for, and until about when."""
    with workspace() as opened:
        _emit_standing(opened, None, as_json)


@loop.command()
def start(by: ByOption = None, as_json: JsonOption = False) -> None:
    """Have the worker begin a round, or advance the open one now. Later rounds follow by themselves."""
    from copylift.jobs.claims import count_workers
    from copylift.jobs.queue import enqueue

    with transaction() as connection:
        job = enqueue(connection, "advance", {"begin": True}, requested_by=whoever(by))
        idle = "" if count_workers(connection) else " No worker is running: start `copylift worker`."
    emit(job, as_json, f"Queued as job {job.job_id}.{idle}")


@loop.command()
def pause(by: ByOption = None, as_json: JsonOption = False) -> None:
    """Take no further step until `resume`. Exploration and tests go on, and harm still stops a test."""
    from copylift.loop import control

    with workspace() as opened:
        control.pause(opened, whoever(by))
        _emit_standing(opened, None, as_json)


@loop.command()
def resume(as_json: JsonOption = False) -> None:
    """End every pause: a person's, or one after a failure, harm, or a fault in the data."""
    from copylift.loop import control

    with workspace() as opened:
        control.resume(opened)
        _emit_standing(opened, None, as_json)


@loop.command()
def approve(by: ByOption = None, as_json: JsonOption = False) -> None:
    """Ship the round's winner."""
    from copylift.loop import control

    with workspace() as opened:
        control.approve(replace(opened, engine=opened.engine.execution_options(actor=whoever(by))))
        _emit_standing(opened, None, as_json)


@loop.command()
def shipping(
    automatic: Annotated[Switch | None, typer.Option(help="Ship a round's winner without approval.")] = None,
    by: ByOption = None,
    as_json: JsonOption = False,
) -> None:
    """Show or change whether a person must approve each winner."""
    from copylift.loop.deciding import automatic_shipper, set_automatic_shipping

    with transaction() as connection:
        if automatic:
            set_automatic_shipping(connection, automatic == Switch.on, whoever(by))
        chosen_by = automatic_shipper(connection)
    text = (
        f"Winners ship by themselves, as {chosen_by} chose."
        if chosen_by
        else "A person approves each winner."
    )
    emit({"automatic": chosen_by is not None, "chosen_by": chosen_by}, as_json, text)


def _emit_standing(opened: "Workspace", standing: "Standing | None", as_json: bool) -> None:
    from copylift.loop.history import read_rounds
    from copylift.loop.standing import read_standing

    with opened.engine.connect() as connection:
        standing = standing or read_standing(connection, opened.now())
    summary = read_rounds(opened)[standing.round - 1] if standing.round else None
    lines = [_describe(summary) if summary else NO_ROUND]
    if standing.waiting_for:
        lines.append(f"Waiting. {standing.waiting_for}")
    elif standing.step:
        lines.append(f"Its step `{standing.step}` is at work, or is next.")
    emit((asdict(summary) if summary else {}) | asdict(standing), as_json, "\n".join(lines))


@loop.command()
def history(as_json: JsonOption = False) -> None:
    """List the rounds and their verdicts."""
    from copylift.loop.history import read_rounds

    with workspace() as opened:
        rounds = read_rounds(opened)
    emit(rounds, as_json, "\n".join(map(_describe, rounds)) or NO_ROUND)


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
    from copylift.loop import control

    with workspace() as opened:
        number = control.abandon(opened)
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
