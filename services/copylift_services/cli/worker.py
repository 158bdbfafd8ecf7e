"""Commands for the worker, its jobs and its notices."""

from dataclasses import asdict, replace
from enum import StrEnum
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, cast, get_args

import typer

from copylift.errors import InputError
from copylift.tasks.registry import KINDS, Lane
from copylift_services.cli.console import JsonOption, emit, workspace
from copylift_services.cli.review_options import transaction

if TYPE_CHECKING:
    from copylift.jobs.queue import Job

commands = typer.Typer()
jobs = typer.Typer(help="See, cancel and retry the worker's jobs.", no_args_is_help=True)
notices = typer.Typer(help="See what people were told, and try the addresses.", no_args_is_help=True)

LaneName = StrEnum("LaneName", get_args(Lane))  # type: ignore[misc]
LimitOption = Annotated[int, typer.Option(min=1, max=10_000, help="The newest so many.")]


@commands.command()
def worker(
    lane: Annotated[
        list[LaneName] | None, typer.Option(help="Only this lane's jobs; may be repeated.")
    ] = None,
    clock: Annotated[Path | None, typer.Option(help="For simulations: a file that holds the time.")] = None,
) -> None:
    """Run the schedules and the queued jobs, until stopped."""
    import logging.config

    from copylift_services import logs
    from copylift_services.worker.clock import FileClock
    from copylift_services.worker.supervisor import Supervisor

    logging.config.dictConfig(logs.configuration())
    lanes = [cast(Lane, str(name)) for name in lane or LaneName]
    with workspace() as opened:
        Supervisor(replace(opened, now=FileClock(clock.resolve())) if clock else opened, lanes).run()


@jobs.command("list")
def list_jobs(
    failed: Annotated[bool, typer.Option("--failed", help="Only those that failed for good.")] = False,
    limit: LimitOption = 20,
    as_json: JsonOption = False,
) -> None:
    """List the newest jobs, with their progress and errors."""
    from copylift.jobs.queue import read_jobs

    with transaction() as connection:
        found = read_jobs(connection, "failed", limit=limit) if failed else read_jobs(connection, limit=limit)
    emit(found, as_json, "\n".join(map(_describe, found)) or "There is no such job.")


@jobs.command()
def schedules(as_json: JsonOption = False) -> None:
    """Say when each schedule is next due, and whether a worker runs."""
    from zoneinfo import ZoneInfo

    from copylift.jobs.claims import count_workers
    from copylift.jobs.schedules import read_schedules

    with workspace() as opened, opened.engine.connect() as connection:
        found, workers = read_schedules(connection, opened.settings, opened.now()), count_workers(connection)
    lines = [f"Workers running: {workers}." if workers else "No worker is running. Start `copylift worker`."]
    for one in found:
        due = (
            f", next {one.due_at.astimezone(ZoneInfo(one.time_zone)):%Y-%m-%d %H:%M %Z}" if one.due_at else ""
        )
        last = f"; its last job is {one.last_job.state}" if one.last_job else ""
        lines.append(f"{one.name:<8} {one.wording}{due}{last}")
    emit({"workers": workers, "schedules": list(map(asdict, found))}, as_json, "\n".join(lines))


@jobs.command()
def cancel(job: int, as_json: JsonOption = False) -> None:
    """Stop a job, or take it off the queue. What it has finished stays."""
    from copylift.jobs import queue

    with transaction() as connection:
        changed = queue.cancel(connection, job)
    emit(changed, as_json, _describe(changed))


@jobs.command()
def retry(job: int, as_json: JsonOption = False) -> None:
    """Queue a failed or cancelled job again, or end its back-off."""
    from copylift.jobs import queue

    with transaction() as connection:
        changed = queue.retry(connection, job)
    emit(changed, as_json, _describe(changed))


def _describe(job: "Job") -> str:
    label = KINDS[job.kind].label if job.kind in KINDS else job.kind
    parts = [f"{job.job_id:>6}  {job.created_at:%Y-%m-%d %H:%M} UTC  {job.state:<9}  {label}."]
    if job.state == "running" and job.task:
        parts.append(f"{job.task}: {job.done:,} of {job.total:,}." if job.total else f"{job.task}.")
    if job.error:
        parts.append(job.error)
    if job.retry_at and job.pending:
        parts.append(f"It is tried again at {job.retry_at:%H:%M} UTC.")
    return " ".join(parts)


@notices.command("list")
def list_notices(limit: LimitOption = 20, as_json: JsonOption = False) -> None:
    """List the newest notices, whether or not they were sent anywhere."""
    from copylift.jobs.notices import read_notices

    with transaction() as connection:
        found = read_notices(connection, limit)
    lines = (f"{one.created_at:%Y-%m-%d %H:%M} UTC  {one.title}. {one.body}" for one in found)
    emit(found, as_json, "\n".join(lines) or "There has been nothing to tell.")


@notices.command("test")
def try_addresses(as_json: JsonOption = False) -> None:
    """Send a trial notice to each of the notify_urls."""
    from copylift.settings import read_settings
    from copylift.tasks.sending import send_to

    settings = read_settings()
    if not (count := len(settings.notify_urls)):
        raise InputError(
            "Notices go nowhere yet. Set notify_urls in the settings file, or COPYLIFT_NOTIFY_URLS."
        )
    for place in range(count):
        send_to(settings, place, "review", "A trial notice", "Notices reach this address.")
    emit({"sent": count}, as_json, f"Addresses reached: {count}.")
