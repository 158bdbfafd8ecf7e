"""What people do to the loop: pause, resume, abandon, and approve a winner."""

import time
from collections.abc import Iterator
from contextlib import contextmanager

import sqlalchemy as sa

from copylift.catalog.choices import person
from copylift.errors import ConflictError, NotReadyError
from copylift.experiments import decisions, lifecycle, registry
from copylift.jobs.claims import holding_locks
from copylift.jobs.queue import cancel, read_jobs
from copylift.loop.deciding import decide
from copylift.loop.pauses import begin_pause, lift_pauses
from copylift.loop.round import Round, open_round
from copylift.serving.exploration import end_exploration
from copylift.store.database import lock_key
from copylift.store.workspace import Workspace

PATIENCE_SECONDS = 15


def pause(workspace: Workspace, by: str) -> None:
    """A step that is at work finishes first."""
    with workspace.engine.begin() as connection:
        begin_pause(connection, "person", f"{person(by)} paused the loop.", workspace.now())


def resume(workspace: Workspace) -> None:
    with workspace.engine.begin() as connection:
        lift_pauses(connection, workspace.now())


def abandon(workspace: Workspace) -> int:
    """End the open round, with its exploration and its test, and leave the live copy as it is."""
    _open(workspace)
    with workspace.engine.begin() as connection:
        stopped = [cancel(connection, job.job_id) for job in read_jobs(connection, "running", kind="advance")]
    with alone(workspace, PATIENCE_SECONDS if stopped else 0), workspace.engine.begin() as connection:
        this = _open(workspace)
        if "test" in this.records() and registry.get(connection, this.key).status in ("running", "stopped"):
            lifecycle.discard(connection, this.key)
        end_exploration(connection, this.key, this.now)
        this.end(connection, "abandoned")
    return this.number


def approve(workspace: Workspace) -> int:
    """Ship the open round's winner. The log names the engine's `actor`."""
    with alone(workspace, PATIENCE_SECONDS):
        if "test" not in (this := _open(workspace)).records():
            raise NotReadyError(f"Round {this.number} has not begun its test, so it has nothing to ship.")
        decisions.ship(workspace, this.key)
        decide(this)
    return this.number


def _open(workspace: Workspace) -> Round:
    with workspace.engine.connect() as connection:
        if (number := open_round(connection)) is None:
            raise NotReadyError("No round is open.")
    return Round(workspace, number, workspace.now())


@contextmanager
def alone(workspace: Workspace, patience: float = 0) -> Iterator[None]:
    deadline = time.monotonic() + patience
    with holding_locks(workspace.engine) as connection:
        while not connection.scalar(sa.select(sa.func.pg_try_advisory_lock(lock_key("loop")))):
            if time.monotonic() >= deadline:
                raise ConflictError("Another run is advancing this loop. Try again when it has finished.")
            time.sleep(0.1)
        yield
