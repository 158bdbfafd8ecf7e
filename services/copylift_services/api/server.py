"""The supervisor: it opens the workspace, then keeps Granian's workers running until it is told to stop."""

import os
import socket
import tempfile
import time
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Any

from granian.constants import HTTPModes, Interfaces
from granian.http import HTTP1Settings
from granian.server import MPServer

from copylift.errors import InputError
from copylift.settings import Settings
from copylift.store.workspace import Workspace
from copylift_services import logs
from copylift_services.management.launching import on_demand

MOST_REQUESTS = 4_096  # a worker holds no more; the next wait a moment, and are then refused
REFUSAL_MILLISECONDS = 100
DRAIN_SECONDS = 15
HEAD_BYTES = 1 << 16
RESPAWN_SECONDS = 0.2


@dataclass(frozen=True)
class Launch:
    """What each worker is told."""

    settings: Settings
    supervisor: int
    folder: Path
    site: Any
    access_log: bool


class _Server(MPServer):
    def _respawn_workers(self, *arguments: Any, **options: Any) -> None:
        """Granian would stop the healthy workers too, if one died twice within seconds."""
        super()._respawn_workers(*arguments, **options)
        self.respawned_wrks.clear()
        time.sleep(RESPAWN_SECONDS)


def serve(workspace: Workspace, host: str, port: int, workers: int, access_log: bool = False) -> None:
    server = _Server(
        "copylift",
        address=_free_address(host, port),
        port=port,
        interface=Interfaces.RSGI,
        workers=workers,
        http=HTTPModes.http1,
        http1_settings=HTTP1Settings(max_buffer_size=HEAD_BYTES),
        websockets=False,
        backlog=MOST_REQUESTS,
        backpressure=MOST_REQUESTS,
        backpressure_timeout=REFUSAL_MILLISECONDS,
        respawn_failed_workers=True,
        workers_kill_timeout=DRAIN_SECONDS,
        log_dictconfig=logs.configuration(),
    )
    workspace.engine.dispose()
    with tempfile.TemporaryDirectory(prefix="copylift-") as folder, on_demand() as mounted:
        launch = Launch(workspace.settings, os.getpid(), Path(folder), mounted, access_log)
        server.serve(target_loader=partial(_worker, launch), wrap_loader=False)


def _worker(launch: Launch) -> Any:
    os.environ.setdefault("POLARS_MAX_THREADS", "1")  # the cores have a worker each
    from copylift_services.api.app import Worker

    return Worker(launch)


def _free_address(host: str, port: int) -> str:
    """Granian shares its port, so a second server would silently take half of the first one's requests."""
    try:
        family, _, _, _, address = min(socket.getaddrinfo(host, port, type=socket.SOCK_STREAM))
        socket.create_server((str(address[0]), port), family=family).close()
    except (OSError, UnicodeError) as error:
        cause = str(getattr(error, "strerror", error)).partition(" (while")[0]
        raise InputError(
            f"Cannot listen on {host}, port {port}: {cause}. Give another --host or --port."
        ) from None
    return str(address[0])
