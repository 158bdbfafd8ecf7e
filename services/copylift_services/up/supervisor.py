"""Keeping services running until told to stop."""

import logging
import signal
import subprocess
import sys
import time
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress
from dataclasses import dataclass

from copylift.errors import InputError
from copylift_services.up import reaper

FIRST_WAIT, LONGEST_WAIT = 0.5, 30.0
STEADY_SECONDS = 60
"""A service that has run so long has started well, and its next failure is a new one."""
REFUSED = 2
STOP_SIGNALS = (signal.SIGTERM, signal.SIGINT, signal.SIGHUP)

_log = logging.getLogger(__name__)


@dataclass
class _Service:
    name: str
    command: Sequence[str]
    process: subprocess.Popen[bytes] | None = None
    starts: int = 0
    started_at: float = 0.0
    due_at: float = 0.0
    wait: float = 0.0

    def tend(self) -> None:
        now = time.monotonic()
        if self.process is None and now >= self.due_at:
            # In a session of its own, so that Ctrl-C reaches only the supervisor.
            self.process = subprocess.Popen(self.command, stdin=subprocess.DEVNULL, start_new_session=True)
            self.starts, self.started_at = self.starts + 1, now
            _log.info("Started", extra={"fields": {"service": self.name, "service_pid": self.process.pid}})
        elif self.process and (status := self.process.poll()) is not None:
            reaper.kill_group(self.process.pid)  # its children may hold its port
            self.process = None
            if now - self.started_at >= STEADY_SECONDS:
                self.wait = 0.0
            elif status == REFUSED and self.starts == 1:
                raise InputError(
                    f"The {self.name} could not start, for the reason above. Nothing is running."
                )
            self.wait = min(2 * self.wait or FIRST_WAIT, LONGEST_WAIT)
            fields = {"service": self.name, "status": status, "restart_seconds": self.wait}
            _log.error("A service ended", extra={"fields": fields})
            self.due_at = now + self.wait


class _Reaper:
    def __init__(self) -> None:
        self._start()

    def _start(self) -> None:
        command = [sys.executable, "-I", "-S", reaper.__file__]
        self._process = subprocess.Popen(command, stdin=subprocess.PIPE, bufsize=0, start_new_session=True)
        self._told: list[int] = []

    def tell(self, pids: list[int]) -> None:
        if self._process.poll() is not None:
            self.close()
            self._start()
        if pids != self._told and self._process.stdin:
            with suppress(BrokenPipeError):
                self._process.stdin.write(" ".join(map(str, pids)).encode() + b"\n")
            self._told = pids

    def close(self) -> None:
        self._process.communicate()


def supervise(commands: Mapping[str, Sequence[str]]) -> None:
    """Until a signal, or until a service refuses its options or settings as it first starts."""
    services, guard = [_Service(*named) for named in commands.items()], _Reaper()

    def running() -> dict[int, subprocess.Popen[bytes]]:
        return {service.process.pid: service.process for service in services if service.process}

    with _signals() as received:
        try:
            while not received:
                for service in services:
                    service.tend()
                    guard.tell(list(running()))
                time.sleep(2 * reaper.POLL_SECONDS)
        finally:
            _log.info("Stopping")
            left = running()
            reaper.stop(
                left,
                lambda: received.count(signal.SIGINT) < 2 and any(p.poll() is None for p in left.values()),
            )
            for process in left.values():
                process.wait()
            guard.tell([])
            guard.close()


@contextmanager
def _signals() -> Iterator[list[int]]:
    received: list[int] = []
    heeded = [n for n in STOP_SIGNALS if n != signal.SIGHUP or signal.getsignal(n) != signal.SIG_IGN]  # nohup
    earlier = {n: signal.signal(n, lambda number, _: received.append(number)) for n in heeded}
    try:
        yield received
    finally:
        for number, handler in earlier.items():
            signal.signal(number, handler)
