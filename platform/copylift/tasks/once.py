"""One pass of the worker's work, for a scheduler outside: cron, Airflow or Kubernetes."""

from collections.abc import Callable
from dataclasses import replace
from typing import TypeVar

from copylift.errors import ConflictError, CopyliftError, UnavailableError
from copylift.jobs.notices import SEND
from copylift.jobs.schedules import queue_due, start_schedules
from copylift.loop.runner import advance
from copylift.loop.standing import Standing, read_standing
from copylift.loop.watching import watch
from copylift.store.database import is_outage
from copylift.store.workspace import Workspace
from copylift.tasks.pulling import pull
from copylift.tasks.running import describe, report_failure, run_queued

T = TypeVar("T")
UPKEEP = ("backup", "prune")


def run_once(workspace: Workspace) -> Standing:
    """A part that fails does not keep the others from running. The first failure is raised at the end."""
    failures: list[Exception] = []

    def attempt(kind: str, part: Callable[[Workspace], T]) -> T | None:
        try:
            return part(workspace)
        except Exception as error:
            if is_outage(error) and not isinstance(error, CopyliftError):
                raise
            failures.append(error)
            with workspace.engine.begin() as connection:
                report_failure(workspace, connection, kind, describe(error, workspace.settings))
            return None

    def run(*kinds: str) -> None:
        failures.extend(UnavailableError(job.error) for job in run_queued(workspace, kinds) if job.error)

    attempt("pull", pull)
    run("pull_file")
    attempt("watch", watch)
    run(SEND)  # word of harm must not wait for training
    standing = attempt("advance", _advance)
    with workspace.engine.begin() as connection:
        start_schedules(connection, workspace.settings, workspace.now())
        queue_due(connection, workspace.settings, workspace.now(), only=UPKEEP)
    run(*UPKEEP, SEND)
    if standing is None or failures:
        raise failures[0]
    return standing


def _advance(workspace: Workspace) -> Standing:
    try:
        return advance(workspace)
    except ConflictError as busy:
        with workspace.engine.connect() as connection:
            return replace(read_standing(connection, workspace.now()), waiting_for=str(busy), until=None)
