import json
import os
import resource
import zipfile
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from dataclasses import replace
from random import Random

import pytest
import sqlalchemy as sa

from copylift.catalog.importing import load_catalog
from copylift.errors import InputError, NotReadyError, UnavailableError
from copylift.settings import Settings
from copylift.simulation.catalog import generate_catalog
from copylift.store.backup_file import MANIFEST, open_backup
from copylift.store.backups import PASSING, back_up, back_up_into
from copylift.store.migration import migrate, readable_revision, revisions
from copylift.store.models import delete_pruned_files, find_model, mark_pruned, models_folder
from copylift.store.restoring import restore
from copylift.store.schema import metadata
from copylift.store.workspace import connect_workspace, open_workspace
from tests.conftest import Command
from tests.store.test_models import keep, machine

AWKWARD = "tab\t line\n\\.\n\\N 100% ½ 😀"
SHAPE = """
    SELECT pg_get_indexdef(indexrelid) FROM pg_index JOIN pg_class ON oid = indrelid
    WHERE relnamespace = 'copylift'::regnamespace
    UNION ALL SELECT conname || pg_get_constraintdef(oid) FROM pg_constraint
    WHERE connamespace = 'copylift'::regnamespace
    UNION ALL SELECT pg_get_triggerdef(oid) || tgenabled::text FROM pg_trigger WHERE NOT tgisinternal
"""
OLD_IMPORT = sa.text("INSERT INTO imports (kind, source) VALUES ('events', 'old.csv')")


def contents(workspace):
    queries = [f"SELECT t::text FROM {name} t" for name in metadata.tables if name not in PASSING]
    with workspace.engine.connect() as connection:
        return [sorted(connection.scalars(sa.text(query))) for query in [*queries, SHAPE]]


def rewritten(backup, path, **changes):
    with zipfile.ZipFile(backup) as source, zipfile.ZipFile(path, "w") as target:
        for name in source.namelist():
            content = source.read(name)
            target.writestr(name, json.dumps(json.loads(content) | changes) if name == MANIFEST else content)
    return path


@pytest.fixture(scope="module")
def shop(server, tmp_path_factory):
    with server.workspace(tmp_path_factory.mktemp("shop")) as workspace:
        load_catalog(workspace, generate_catalog(12), AWKWARD)
        keep(workspace)
        yield workspace


@pytest.fixture(scope="module")
def backup(shop, tmp_path_factory):
    return back_up(shop, tmp_path_factory.mktemp("backup") / "shop.zip").file


@pytest.fixture
def empty(server, tmp_path):
    with server.database(template="template0") as url:
        yield Settings(home=tmp_path / "empty", database_url=url)


@pytest.fixture
def behind(empty):
    with connect_workspace(empty) as workspace, workspace.engine.begin() as connection:
        migrate(connection, "0009")
        connection.execute(OLD_IMPORT)
    return empty


def test_the_commands_move_a_workspace_to_a_private_postgres(shop, tmp_path):
    (shop.settings.home / "settings.toml").write_text('teacher_key = "hush-hush"')
    file, private = tmp_path / "shop.zip", Settings(home=tmp_path / "new home")
    made = Command(shop.settings).json("backup", file)
    assert Command(private).json("restore", file) == made
    assert file.stat().st_mode & 0o777 == 0o600
    with zipfile.ZipFile(file) as archive:
        assert not any(b"hush-hush" in archive.read(name) for name in archive.namelist())
    with open_workspace(private) as restored:
        assert contents(restored) == contents(shop)
        with restored.engine.connect() as connection:
            model = find_model(connection, "writer")
        assert (model.path(restored) / "decoder" / "weights").read_text() == "1"
        assert keep(restored).model_id == 2


def test_only_an_unused_workspace_that_nothing_runs_on_takes_a_backup(shop, backup, server, tmp_path):
    with server.workspace(tmp_path) as opened:
        with pytest.raises(NotReadyError, match="Stop its services"):
            restore(opened.settings, backup)
        with opened.engine.begin() as connection:  # a role that owns only the schema will do
            connection.execute(
                sa.text(f"REVOKE CREATE ON DATABASE {opened.engine.url.database} FROM copylift")
            )
        opened.engine.dispose()
        restore(opened.settings, backup)
        with pytest.raises(InputError, match="needs an empty workspace"):
            restore(opened.settings, backup)
        assert contents(opened) == contents(shop)


def test_a_backup_is_of_one_moment_whatever_is_written_or_pruned_meanwhile(workspace, empty, tmp_path):
    load_catalog(workspace, generate_catalog(3), "first")
    model, before, deleted = keep(workspace), contents(workspace), []

    def meddle(task, done, total):
        if (task, done) == ("Backing up the database", 0):
            load_catalog(workspace, generate_catalog(9), "second")
            keep(workspace)
            with workspace.engine.begin() as connection:
                mark_pruned(connection, [model.model_id])
            deleted.append(delete_pruned_files(workspace))

    made = back_up(replace(workspace, progress=meddle), tmp_path / "shop.zip")
    assert [*deleted, delete_pruned_files(workspace)] == [0, 1]
    restore(empty, made.file)
    with open_workspace(empty) as restored:
        assert contents(restored) == before
        assert list(models_folder(restored).iterdir()) == [model.path(restored)]


@pytest.mark.parametrize("store", [None, "s4://unreachable"])
def test_a_model_out_of_reach_is_named_and_the_last_whole_backup_stays(workspace, tmp_path, store):
    lost, _, folder = keep(workspace), keep(workspace), tmp_path / "backups"
    whole = back_up_into(workspace, folder, keep=1).file.rename(folder / "copylift-20200101T000000Z.zip")
    (folder / "copylift-20200102T000000Z.zip").write_text("damaged")
    lost.path(workspace).rename(tmp_path / "elsewhere")
    made = back_up_into(machine(workspace, "home", store), folder, keep=1)
    assert (made.models, made.missing_models) == (1, [lost.model_id])
    assert set(folder.iterdir()) == {whole, made.file}


def test_a_truncated_backup_is_refused_before_anything_is_made(backup, tmp_path):
    whole, cut = backup.read_bytes(), tmp_path / "cut.zip"
    for size in (0, 1, len(whole) - 1, *Random(0).sample(range(len(whole)), 100)):
        cut.write_bytes(whole[:size])
        with pytest.raises(InputError, match="truncated or damaged"):
            restore(Settings(home=tmp_path / "home"), cut)
    assert not (tmp_path / "home").exists()


def test_a_changed_bit_is_refused_or_changes_nothing(backup, tmp_path):
    def read(path):
        with open_backup(path) as (archive, _):
            return [archive.read(name) for name in archive.namelist()]

    whole, expected, chance, refused = backup.read_bytes(), read(backup), Random(0), 0
    for place in chance.sample(range(len(whole)), 150):
        damaged = bytearray(whole)
        damaged[place] ^= 1 << chance.randrange(8)
        (tmp_path / "damaged.zip").write_bytes(damaged)
        try:
            assert read(tmp_path / "damaged.zip") == expected
        except InputError:
            refused += 1
    assert refused > 50


@pytest.mark.parametrize(
    ("changes", "words"),
    [
        ({"revision": "9999"}, "newer copylift"),
        ({"format": 2, "tables": None}, "newer copylift"),
        ({"models": {"a": ["../../settings.toml"]}}, "outside"),
        ({"models": {"a": ["/weights"]}}, "outside"),
        ({"models": {"..": ["weights"]}}, "outside"),
        ({"models": {"a": ["absent"]}}, "damaged"),
    ],
)
def test_a_newer_or_unsafe_backup_is_refused(backup, tmp_path, changes, words):
    with pytest.raises(InputError, match=words):
        restore(Settings(home=tmp_path / "home"), rewritten(backup, tmp_path / "odd.zip", **changes))
    assert not (tmp_path / "home").exists()


def test_a_restore_that_fails_midway_leaves_the_database_empty(backup, empty, tmp_path):
    with open_backup(backup) as (_, manifest):
        tables = {name: {"columns": t.columns, "rows": t.rows} for name, t in manifest.tables.items()}
    tables["shop"]["columns"].reverse()
    with pytest.raises(InputError, match="do not fit"):
        restore(empty, rewritten(backup, tmp_path / "odd.zip", tables=tables))
    with connect_workspace(empty) as workspace, workspace.engine.connect() as connection:
        assert readable_revision(connection) is None


def test_a_server_that_dies_during_a_restore_is_named(backup, empty, server):
    def end_it(task, done, total):
        if (task, done) == ("Restoring the database", 3):
            name = sa.make_url(empty.database_url.get_secret_value()).database
            server.execute(
                "SELECT pg_terminate_backend(pid, 60000) FROM pg_stat_activity "
                f"WHERE datname = '{name}' AND usename = current_user"
            )

    with pytest.raises(UnavailableError, match="rolled back"):
        restore(empty, backup, end_it)


@contextmanager
def full_disk(size):
    limits = resource.getrlimit(resource.RLIMIT_FSIZE)
    resource.setrlimit(resource.RLIMIT_FSIZE, (size, limits[1]))
    try:
        yield
    finally:
        resource.setrlimit(resource.RLIMIT_FSIZE, limits)


def test_a_full_disk_leaves_no_partial_file_and_keeps_the_older_backups(workspace, tmp_path):
    with workspace.engine.begin() as connection:
        rows = "SELECT 'events', md5(n::text) FROM generate_series(1, 40000) n"
        connection.execute(sa.text(f"INSERT INTO imports (kind, source) {rows}"))
    folder = tmp_path / "backups"
    folder.mkdir()
    names = [f"copylift-2020010{day}T000000Z.zip" for day in (1, 2, 3)]
    for name in [*names, "copylift-mine.zip"]:
        (folder / name).write_text("earlier")
    with pytest.raises(InputError, match="Cannot write"), full_disk(200_000):
        back_up_into(workspace, folder, keep=2)
    assert sorted(file.name for file in folder.iterdir()) == [*names, "copylift-mine.zip"]

    (folder / ".killed.partial").touch()
    os.utime(folder / ".killed.partial", (0, 0))
    made = back_up_into(workspace, folder, keep=2)
    assert {file.name for file in folder.iterdir()} == {names[2], made.file.name, "copylift-mine.zip"}


def test_an_upgrade_backs_up_once_and_that_older_backup_restores(behind, server, tmp_path):
    steps = []

    def open_it(_):
        with open_workspace(behind, lambda *step: steps.append(step[:2])):
            pass

    with ThreadPoolExecutor(2) as threads:
        list(threads.map(open_it, range(2)))
    assert steps.count(("Backing up the database", 0)) == 1
    (file,) = (behind.home / "backups").iterdir()
    with server.database() as url:
        settings = Settings(home=tmp_path / "again", database_url=url)
        assert restore(settings, file).revision == "0009"
        with connect_workspace(settings) as workspace, workspace.engine.connect() as connection:
            assert readable_revision(connection) == revisions()[-1]
            assert connection.scalar(sa.text("SELECT source FROM imports")) == "old.csv"


def test_an_upgrade_waits_for_its_backup_unless_told_not_to(behind):
    behind.home.mkdir()
    (behind.home / "backups").write_text("in the way")
    with pytest.raises(UnavailableError, match="backup that comes first failed"), open_workspace(behind):
        pass
    with connect_workspace(behind) as workspace, workspace.engine.connect() as connection:
        assert readable_revision(connection) == "0009"
    with open_workspace(behind.model_copy(update={"backup_before_upgrade": False})) as workspace:
        assert keep(workspace).model_id == 1


def test_a_restore_knows_every_kind_of_object_that_the_migrations_make(shop):
    kinds = """
        SELECT relkind::text FROM pg_class WHERE relnamespace = 'copylift'::regnamespace
        UNION SELECT 'type' FROM pg_type WHERE typnamespace = 'copylift'::regnamespace
        AND typtype IN ('e', 'd')
    """
    with shop.engine.connect() as connection:
        assert set(connection.scalars(sa.text(kinds))) == {"r", "i", "S"}
