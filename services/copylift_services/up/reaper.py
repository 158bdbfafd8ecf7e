"""Stopping services, and the process that does so if the supervisor is killed.

As a script it reads lines of process ids, and stops those of the last line when its input ends. So it imports
the standard library only.
"""

import os
import signal
import sys
import time
from collections.abc import Callable, Collection
from contextlib import suppress

GRACE_SECONDS = 30
POLL_SECONDS = 0.05


def stop(pids: Collection[int], keep_waiting: Callable[[], bool]) -> None:
    """Each leads a process group, and is asked to stop its own children first."""
    for pid in pids:
        with suppress(ProcessLookupError):
            os.kill(pid, signal.SIGTERM)
    deadline = time.monotonic() + GRACE_SECONDS
    while keep_waiting() and time.monotonic() < deadline:
        time.sleep(POLL_SECONDS)
    for pid in pids:
        kill_group(pid)


def kill_group(leader: int) -> None:
    with suppress(ProcessLookupError, PermissionError):
        os.killpg(leader, signal.SIGKILL)


def _lives(pid: int) -> bool:
    try:
        os.kill(pid, 0)
    except ProcessLookupError:
        return False
    return True


def _reap() -> None:
    pids: list[int] = []
    for line in sys.stdin:
        pids = [int(word) for word in line.split()]
    stop(pids, lambda: any(map(_lives, pids)))


if __name__ == "__main__":
    _reap()
