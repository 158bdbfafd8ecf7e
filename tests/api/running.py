"""The real server, in processes of its own, on a free loopback port."""

import json
import socket
import subprocess
import sys
import tempfile
import time
from contextlib import contextmanager

import psutil
import requests

from copylift.access.keys import create_key
from tests.conftest import Command

PATIENCE = 60


def free_port():
    with socket.create_server(("127.0.0.1", 0)) as listener:
        return listener.getsockname()[1]


def until(predicate, seconds=PATIENCE):
    """The predicate's first true value."""
    for _ in range(seconds * 50):
        if value := predicate():
            return value
        time.sleep(0.02)
    raise AssertionError("it never happened")


class Api:
    until = staticmethod(until)

    def __init__(self, workspace, workers, environment, log):
        self.workspace, self.port, self._log = workspace, free_port(), log
        self.url = f"http://127.0.0.1:{self.port}"
        with workspace.engine.begin() as connection:
            self.public = create_key(connection, "public", origins=["https://shop.example"])[1]
            self.secret = create_key(connection, "secret")[1]
        self.session = requests.Session()
        self.session.trust_env = False
        options = ["--port", str(self.port), "--workers", str(workers)]
        self.process = subprocess.Popen(
            [sys.executable, "-m", "copylift_services", "serve", *options],
            env=Command(workspace.settings).environment | environment,
            stdout=log,
            stderr=log,
        )

    def wait_for(self, workers):
        def ready():
            assert self.process.poll() is None, self.log_text()
            return len(self.workers()) == workers and self._listens()

        until(ready)

    def _listens(self):
        with socket.socket() as probe:
            return probe.connect_ex(("127.0.0.1", self.port)) == 0

    def log_text(self):
        with open(self._log.name) as log:  # noqa: PTH123
            return log.read()

    def log(self):
        return [json.loads(line) for line in self.log_text().split("\n")[:-1] if line.startswith("{")]

    def workers(self):
        """The ids of those that have loaded the copy and are alive."""
        ready = (entry["pid"] for entry in self.log() if entry["message"] == "Ready")
        return list(filter(psutil.pid_exists, ready))

    def request(self, method, path, key=None, headers=None, **options):
        headers = ({"Authorization": f"Bearer {key}"} if key else {}) | (headers or {})
        return self.session.request(method, self.url + path, headers=headers, timeout=PATIENCE, **options)

    def get(self, path, key=None, **options):
        return self.request("GET", path, key, **options)

    def post(self, path, key=None, **options):
        return self.request("POST", path, key, **options)

    def stop(self):
        self.process.terminate()
        return self.process.wait(PATIENCE)


@contextmanager
def serving(workspace, workers=1, **environment):
    with tempfile.NamedTemporaryFile("ab") as log:
        api = Api(workspace, workers, environment, log)
        try:
            api.wait_for(workers)
            yield api
        finally:
            api.stop()
            api.session.close()
        assert "Unexpected failure" not in api.log_text(), api.log_text()
