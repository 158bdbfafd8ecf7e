"""Scheduled backups, and clearing away what is no longer needed."""

import time
from datetime import timedelta

import sqlalchemy as sa

from copylift.jobs.notices import tell
from copylift.loop.pruning import prune_models
from copylift.store.backups import Backup, back_up_into
from copylift.store.models import models_folder
from copylift.store.schema.jobs import jobs
from copylift.store.workspace import Workspace

CHECKPOINTS_KEPT = timedelta(days=7)
JOBS_KEPT = timedelta(days=30)


def back_up(workspace: Workspace) -> Backup:
    settings = workspace.settings
    folder = settings.home / settings.backup_folder.expanduser()
    backup = back_up_into(workspace, folder, settings.backups_kept)
    if missing := ", ".join(map(str, backup.missing_models)):
        body = f"The files of these models were not found, and no backup since holds them: {missing}."
        with workspace.engine.begin() as connection:
            tell(connection, "failure", f"missing {missing}", "A backup lacks some models", body)
    return backup


def prune(workspace: Workspace) -> dict[str, int]:
    # A training at work writes its checkpoint anew every few minutes.
    oldest = time.time() - CHECKPOINTS_KEPT.total_seconds()
    left = [file for file in models_folder(workspace).glob("checkpoint-*") if file.stat().st_mtime < oldest]
    for file in left:
        file.unlink(missing_ok=True)
    with workspace.engine.begin() as connection:
        # A job with a key stays, since it is what keeps its request from being repeated.
        old = jobs.delete().where(jobs.c.finished_at < sa.func.now() - JOBS_KEPT, jobs.c.key.is_(None))
        cleared = connection.execute(old).rowcount
    return {"models": len(prune_models(workspace)), "checkpoints": len(left), "jobs": cleared}
