"""Restoring a backup into an empty workspace, in one transaction that also upgrades it."""

import shutil
import time
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path
from typing import Any
from zipfile import ZipFile

import psycopg2
from psycopg2.sql import SQL, Identifier

from copylift.errors import InputError, NotReadyError
from copylift.files.output import explaining_write_errors
from copylift.progress import Progress, silent
from copylift.settings import Settings
from copylift.store.backup_file import CHUNK_BYTES, Manifest, model_member, open_backup, table_member
from copylift.store.backups import PASSING, TABLES, WITHOUT_TIME_LIMITS, Backup, listed, rows_of
from copylift.store.database import APPLICATION, is_outage, take_turn
from copylift.store.migration import migrate, readable_revision
from copylift.store.model_store import ModelStore
from copylift.store.models import drafting, models_folder, settle
from copylift.store.workspace import Workspace, connect_workspace, create_home

SELF_FILLING = (*PASSING, "shop", "serving", "jobs", "schedules", "notices", "pauses", "daily_traffic")
"""Tables that hold rows in a workspace that nobody has used."""
LEAVING_SECONDS = 2

_OTHERS = f"""
    SELECT pid FROM pg_stat_activity
    WHERE datname = current_database() AND application_name = '{APPLICATION}' AND pid <> pg_backend_pid()
"""
_LEFTOVERS = """
    SELECT format('DROP SEQUENCE %s', oid::regclass) FROM pg_class
    WHERE relnamespace = to_regnamespace('copylift') AND relkind = 'S'
    UNION ALL
    SELECT format('DROP FUNCTION %s', oid::regprocedure) FROM pg_proc
    WHERE pronamespace = to_regnamespace('copylift')
"""
# How to take away and put back what would slow a load, order it or add to it. Foreign keys come back last.
_FITTINGS = """
    SELECT (contype = 'f')::int, format('ALTER TABLE %s DROP CONSTRAINT %I', conrelid::regclass, conname),
        format('ALTER TABLE %s ADD CONSTRAINT %I %s', conrelid::regclass, conname, pg_get_constraintdef(oid))
    FROM pg_constraint WHERE connamespace = to_regnamespace('copylift') AND contype IN ('p', 'u', 'f')
    UNION ALL
    SELECT 0, format('DROP INDEX %s', oid::regclass), pg_get_indexdef(oid) FROM pg_class
    WHERE relnamespace = to_regnamespace('copylift') AND relkind = 'i'
        AND oid NOT IN (SELECT conindid FROM pg_constraint WHERE contype <> 'f')
    UNION ALL
    SELECT 0, format('ALTER TABLE %s DISABLE TRIGGER USER', oid::regclass),
        format('ALTER TABLE %s ENABLE TRIGGER USER', oid::regclass)
    FROM pg_class WHERE relnamespace = to_regnamespace('copylift') AND relkind = 'r'
    ORDER BY 1
"""


def restore(settings: Settings, file: Path, progress: Progress = silent) -> Backup:
    progress("Checking the backup", 0, None)
    with (
        open_backup(file) as (archive, manifest),
        connect_workspace(settings, progress) as workspace,
        workspace.engine.begin() as connection,
    ):
        cursor = connection.connection.cursor()
        cursor.execute(f"{WITHOUT_TIME_LIMITS}; SET LOCAL maintenance_work_mem = '256MB'")
        take_turn(connection, "migration")
        if readable_revision(connection):
            _clear(cursor)
        migrate(connection, manifest.revision)
        with _fitting(file), _unfitted(cursor):
            _load_tables(cursor, archive, manifest, progress)
            progress("Building indexes", 0, None)
        migrate(connection)
        cursor.execute(SQL("ANALYZE {}").format(listed(dict(rows_of(cursor, TABLES)))))
        _place_models(workspace, archive, manifest)
    return Backup.of(file, manifest)


def _clear(cursor: Any) -> None:
    """Drop the tables of a workspace that was opened and never used. The role may not own their schema."""
    tables = list(dict(rows_of(cursor, TABLES)))
    _need_empty(cursor, tables)
    deadline = time.monotonic() + LEAVING_SECONDS
    while rows_of(cursor, f"SELECT pg_stat_clear_snapshot(); {_OTHERS}"):
        if time.monotonic() > deadline:
            raise NotReadyError("copylift is running on this workspace. Stop its services, then restore.")
        time.sleep(0.05)
    cursor.execute(SQL("LOCK {}").format(listed([*tables, "alembic_version"])))
    _need_empty(cursor, tables)
    cursor.execute(SQL("DROP TABLE {} CASCADE").format(listed([*tables, "alembic_version"])))
    for (statement,) in rows_of(cursor, _LEFTOVERS):
        cursor.execute(statement)


def _need_empty(cursor: Any, tables: list[str]) -> None:
    any_row = SQL("SELECT FROM {} LIMIT 1")
    if used := [
        t for t in tables if t not in SELF_FILLING and rows_of(cursor, any_row.format(Identifier(t)))
    ]:
        raise InputError(
            f"A restore needs an empty workspace, and this one has rows in {', '.join(used[:3])}. Set "
            "COPYLIFT_HOME to a new folder, and COPYLIFT_DATABASE_URL, if you use it, to a new database."
        )


@contextmanager
def _unfitted(cursor: Any) -> Iterator[None]:
    fittings = rows_of(cursor, _FITTINGS)
    for _, take_away, _ in reversed(fittings):
        cursor.execute(take_away)
    yield
    for _, _, put_back in fittings:
        cursor.execute(put_back)


def _load_tables(cursor: Any, archive: ZipFile, manifest: Manifest, progress: Progress) -> None:
    built = dict(rows_of(cursor, TABLES))
    cursor.execute(SQL("TRUNCATE {}").format(listed(built)))  # of the rows that migrations put in
    for done, (name, table) in enumerate(manifest.tables.items()):
        progress("Restoring the database", done, len(manifest.tables))
        if name not in built:
            continue  # the shop's own, which no migration makes
        statement = SQL("COPY {} ({}) FROM STDIN (FREEZE)").format(Identifier(name), listed(table.columns))
        with archive.open(table_member(name)) as rows:
            cursor.copy_expert(statement, rows, CHUNK_BYTES)
    for name, value in manifest.sequences.items():
        cursor.execute("SELECT setval(to_regclass(quote_ident(%s)), %s)", (name, value))


@contextmanager
def _fitting(file: Path) -> Iterator[None]:
    try:
        yield
    except psycopg2.Error as error:
        if is_outage(error):
            raise
        raise InputError(
            f"The rows of {file} do not fit copylift's tables: {error.diag.message_primary}. Nothing was "
            "changed. Restore another backup."
        ) from None


def _place_models(workspace: Workspace, archive: ZipFile, manifest: Manifest) -> None:
    create_home(workspace.settings)
    store = ModelStore.of(workspace.settings)
    with explaining_write_errors(models_folder(workspace)), ExitStack() as stack:
        drafts: dict[str, Path] = {}
        for folder, files in manifest.models.items():
            workspace.progress("Restoring the models", len(drafts), len(manifest.models))
            draft = drafts[folder] = stack.enter_context(drafting(workspace))
            for file in files:
                (draft / file).parent.mkdir(parents=True, exist_ok=True)
                with archive.open(model_member(folder, file)) as member, (draft / file).open("wb") as out:
                    shutil.copyfileobj(member, out, CHUNK_BYTES)
            if store:
                store.upload(draft, folder)
        for folder, draft in drafts.items():
            shutil.rmtree(draft.with_name(folder), ignore_errors=True)
            settle(draft, folder)
