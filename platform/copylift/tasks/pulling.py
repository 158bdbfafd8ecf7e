"""Fetching events from where the settings say: a folder that files appear in, or another database."""

import time
from collections.abc import Iterator
from datetime import timedelta
from os import fsdecode
from pathlib import Path
from urllib.parse import unquote_to_bytes, urlsplit

from copylift.errors import InputError
from copylift.events.formats.query import Query
from copylift.events.importing import Options, import_events, import_query
from copylift.events.report import ImportReport
from copylift.jobs.notices import tell
from copylift.jobs.queue import enqueue, find_job, retry
from copylift.store.workspace import Workspace

SETTLED_SECONDS = 60
"""A file that changed since then may still be being written."""
AGAIN_AFTER = timedelta(days=1)
"""The fault may not have been the file's, and its events are missing until it loads."""
UNFINISHED = (".part", ".partial", ".filepart", ".tmp", ".crdownload", ".rejected.csv")


def pull(workspace: Workspace) -> dict[str, int]:
    settings, pulled = workspace.settings, {"files": 0, "added": 0}
    if settings.source_folder:
        pulled["files"] = _queue_files(workspace, settings.home / settings.source_folder.expanduser())
    if settings.source_query:
        if settings.source_url is None:
            raise InputError("The setting source_query needs source_url, the database to run it on.")
        query = Query(settings.source_url.get_secret_value(), settings.source_query, settings.source_cursor)
        options = Options(rejects_path=settings.home / "query.rejected.csv")
        pulled["added"] = _told(workspace, import_query(workspace, query, options)).added
    return pulled


def _queue_files(workspace: Workspace, folder: Path) -> int:
    """Each as a job of its own, so that a broken file holds up no other. A changed file is read again."""
    if not folder.is_dir():
        raise InputError(f"The setting source_folder names {folder}, which is no folder.")
    queued = 0
    with workspace.engine.begin() as connection:
        for path in _finished_files(folder):
            facts = path.stat()
            key = f"pull {path.relative_to(folder).as_posix()!a} {facts.st_size} {facts.st_mtime_ns}"
            if (job := find_job(connection, key)) is None:
                enqueue(connection, "pull_file", {"uri": path.as_uri()}, key=key)
                queued += 1
            elif (
                job.state == "failed" and job.finished_at and job.finished_at < workspace.now() - AGAIN_AFTER
            ):
                retry(connection, job.job_id)
                queued += 1
    return queued


def _finished_files(folder: Path) -> Iterator[Path]:
    for path in sorted(folder.rglob("*")):
        is_hidden = any(part.startswith((".", "_", "~$")) for part in path.relative_to(folder).parts)
        if is_hidden or path.name.lower().endswith(UNFINISHED) or not path.is_file():
            continue
        if abs(time.time() - path.stat().st_mtime) >= SETTLED_SECONDS:
            yield path


def pull_file(workspace: Workspace, uri: str) -> dict[str, int]:
    """A URI, since a file's name may hold bytes that JSON cannot."""
    path = Path(fsdecode(unquote_to_bytes(urlsplit(uri).path)))
    report = _told(workspace, import_events(workspace, path))
    return {"added": report.added, "duplicates": report.duplicates, "rejected": report.rejected}


def _told(workspace: Workspace, report: ImportReport) -> ImportReport:
    """Nobody reads the report of a scheduled import, so rows that it set aside would go unseen."""
    if report.rejected:
        body = f"{report.rejected:,} rows of {report.source} were not loaded. See {report.rejects_file}."
        body += " `copylift import list` shows any others of today."
        with workspace.engine.begin() as connection:
            key = f"rejected {workspace.now().date()}"
            tell(connection, "data", key, "Some events were rejected", body)
    return report
