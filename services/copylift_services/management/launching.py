"""Starting the management process when a request waits for it, and again after it has ended."""

import selectors
import socket
import subprocess
import sys
import tempfile
import threading
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

DRAIN_SECONDS = 10
_CHECK_SECONDS = 0.2


@contextmanager
def on_demand() -> Iterator[str]:
    """The path of a socket that only this user can reach. Connections wait there while the process starts."""
    with (
        tempfile.TemporaryDirectory(
            prefix="copylift-", dir="/tmp"
        ) as folder,  # a socket's path must be short
        socket.socket(socket.AF_UNIX) as listener,
    ):
        path = str(Path(folder) / "management")
        listener.bind(path)
        listener.listen()
        listener.setblocking(False)
        ending = threading.Event()
        watcher = threading.Thread(target=_watch, args=(listener, ending), daemon=True)
        watcher.start()
        try:
            yield path
        finally:
            ending.set()
            watcher.join()


def _watch(listener: socket.socket, ending: threading.Event) -> None:
    with selectors.DefaultSelector() as selector:
        selector.register(listener, selectors.EVENT_READ)
        while not ending.is_set():
            # A request that the process cannot even start for must fail, or it would be started forever.
            if selector.select(_CHECK_SECONDS) and _run(listener, ending) > 0:
                with suppress(BlockingIOError):
                    listener.accept()[0].close()


def _run(listener: socket.socket, ending: threading.Event) -> int:
    command = [sys.executable, "-P", "-m", __package__, str(listener.fileno())]
    # In a session of its own, Ctrl-C does not end it before the workers have drained.
    process = subprocess.Popen(
        command, pass_fds=[listener.fileno()], stdin=subprocess.DEVNULL, start_new_session=True
    )
    while process.poll() is None and not ending.wait(_CHECK_SECONDS):
        pass
    process.terminate()
    with suppress(subprocess.TimeoutExpired):
        process.wait(DRAIN_SECONDS)
    process.kill()
    return process.wait()
