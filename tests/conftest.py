import json
import os
import subprocess
import sys
import uuid
from contextlib import contextmanager
from pathlib import Path
from urllib.parse import quote

import psycopg2
import pytest
from hypothesis import HealthCheck
from hypothesis import settings as hypothesis_settings

from copylift.settings import SMALL_ENCODER, Settings
from copylift.store.cluster import ROLE, Cluster
from copylift.store.workspace import open_workspace

pytest_plugins = ["tests.shops"]

hypothesis_settings.register_profile(
    "quick",
    derandomize=True,
    deadline=None,
    max_examples=50,
    database=None,
    suppress_health_check=list(HealthCheck),
)
hypothesis_settings.load_profile("quick")

for name in [name for name in os.environ if name.startswith("COPYLIFT_")]:
    del os.environ[name]
os.environ["HF_HUB_DISABLE_TELEMETRY"] = "1"
os.environ["COPYLIFT_ENCODER_MODEL"] = SMALL_ENCODER


class Server:
    """One private cluster for the whole run, which hands out throw-away databases."""

    def __init__(self, socket_folder):
        self.socket_folder = socket_folder

    def url(self, database):
        return f"postgresql://{ROLE}@/{database}?host={quote(self.socket_folder)}&port=5432"

    def execute(self, statement):
        connection = psycopg2.connect(self.url("postgres"))
        connection.autocommit = True
        connection.cursor().execute(statement)
        connection.close()

    @contextmanager
    def database(self, template="copylift"):
        name = f"test_{uuid.uuid4().hex}"
        self.execute(f"CREATE DATABASE {name} TEMPLATE {template}")
        try:
            yield self.url(name)
        finally:
            # Not WITH (FORCE), which fails if autovacuum happens to be at work.
            self.execute(
                "SELECT pg_terminate_backend(pid) FROM pg_stat_activity "
                f"WHERE datname = '{name}' AND usename = current_user"
            )
            self.execute(f"DROP DATABASE {name}")

    @contextmanager
    def workspace(self, home, **settings):
        with (
            self.database() as url,
            open_workspace(Settings(home=home, database_url=url, **settings)) as opened,
        ):
            yield opened


@pytest.fixture(scope="session")
def server(tmp_path_factory):
    home = tmp_path_factory.mktemp("server")
    cluster = Cluster(home)
    with cluster.in_use():
        with open_workspace(Settings(home=home)):
            pass  # migrates the database that the others are copied from
        yield Server(cluster.socket_folder())


@pytest.fixture
def workspace(server, tmp_path):
    with server.workspace(tmp_path / "home") as opened:
        yield opened


class Command:
    """The real `copylift` command, in a process of its own."""

    def __init__(self, settings):
        self.environment = os.environ | {"COPYLIFT_HOME": str(settings.home)}
        if settings.database_url:
            self.environment["COPYLIFT_DATABASE_URL"] = settings.database_url.get_secret_value()

    def start(self, *arguments, **environment):
        return subprocess.Popen(
            [sys.executable, "-m", "copylift_services", *map(str, arguments)],
            env=self.environment | environment,
            stdout=subprocess.PIPE,
            stderr=subprocess.PIPE,
            text=True,
        )

    def _finish(self, exit_code, arguments, environment):
        process = self.start(*arguments, **environment)
        output, errors = process.communicate()
        assert process.returncode == exit_code, output + errors
        assert "Traceback" not in errors, errors
        return output, errors

    def text(self, *arguments, exit_code=0, **environment):
        return self._finish(exit_code, arguments, environment)[0]

    def json(self, *arguments, **environment):
        return json.loads(self.text(*arguments, "--json", **environment))

    def error(self, *arguments, **environment):
        output, errors = self._finish(2, arguments, environment)
        assert output == ""
        return errors


@pytest.fixture
def copylift(workspace):
    return Command(workspace.settings)


@pytest.fixture(scope="session")
def data():
    """The folder of public evaluation data, which is not part of the project."""
    folder = Path(os.environ.get("EVALUATION_DATA", Path(__file__).parents[2] / "shared" / "data"))
    if not folder.is_dir():
        pytest.skip("no evaluation data: set EVALUATION_DATA to its folder")
    return folder
