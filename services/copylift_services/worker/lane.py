"""The process that runs one lane's jobs. It ends when there are none, which gives its memory back."""

import logging.config
import multiprocessing
import multiprocessing.connection
import os
import signal
import threading
import time
from collections.abc import Callable
from dataclasses import replace
from datetime import datetime

from copylift.errors import CopyliftError
from copylift.settings import Settings
from copylift.store.workspace import open_workspace
from copylift.tasks.registry import Lane, kinds_in
from copylift.tasks.running import Runner
from copylift_services import logs

POLL_SECONDS = 0.1
PATROL_SECONDS = 1
LINGER_SECONDS: dict[Lane, float] = {"scoring": 120}
"""A person who scores one text will score another, and the model takes seconds to load."""
USUAL_LINGER_SECONDS = 10
LONGEST_LIFE_SECONDS = 600
NICENESS: dict[Lane, int] = {"training": 10, "upkeep": 10}


def serve(lane: Lane, settings: Settings, now: Callable[[], datetime]) -> None:
    os.setpgid(0, 0)  # so that the processes which a job starts end with it
    os.nice(NICENESS.get(lane, 0))
    logging.config.dictConfig(logs.configuration())
    try:
        with open_workspace(settings) as opened, Runner.open(replace(opened, now=now)) as runner:
            threading.Thread(target=_patrol, args=(runner,), daemon=True).start()
            _work(runner, lane)
    except Exception as error:
        why = f": {error}" if isinstance(error, CopyliftError) else ""
        logging.getLogger(__name__).error("The %s lane stopped%s", lane, why, exc_info=error)
        raise SystemExit(1) from None


def _work(runner: Runner, lane: Lane) -> None:
    born = busy_at = time.monotonic()
    linger = LINGER_SECONDS.get(lane, USUAL_LINGER_SECONDS)
    while time.monotonic() < min(busy_at + linger, born + LONGEST_LIFE_SECONDS):
        if runner.run_next(kinds_in(lane)):
            busy_at = time.monotonic()
        else:
            time.sleep(POLL_SECONDS)


def _patrol(runner: Runner) -> None:
    """Work without a claim could be done twice, so it ends as if killed: its transactions roll back."""
    parent = multiprocessing.parent_process()
    assert parent is not None
    while not multiprocessing.connection.wait([parent.sentinel], PATROL_SECONDS):
        if runner.must_end():
            break
    os.killpg(0, signal.SIGKILL)
