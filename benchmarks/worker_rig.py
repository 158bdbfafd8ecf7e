"""Real workers on a simulated clock, fed through their folder of events."""

import os
import subprocess
import sys
import time
from dataclasses import replace
from datetime import timedelta

import psutil
import sqlalchemy as sa

from copylift.jobs.claims import count_workers, due_kinds
from copylift.jobs.schedules import read_schedules
from copylift.settings import variable
from copylift.simulation.shop import OPENING
from copylift_services.worker.clock import FileClock

# Just after midnight, so that a simulated day is traded under what the worker has decided for it.
NIGHTLY = {
    "source_folder": "events",
    "schedule_pull": "1 0 * * *",
    "schedule_refresh": "1 0 * * *",
    "schedule_watch": "2 0 * * *",
    "schedule_advance": "2 0 * * *",
    "schedule_backup": "3 0 1 * *",
    "schedule_prune": "3 0 * * 0",
}


def wait_for(condition, seconds=600, what="a condition"):
    deadline = time.monotonic() + seconds
    while not (found := condition()):
        assert time.monotonic() < deadline, f"waited {seconds} s for {what}"
        time.sleep(0.1)
    return found


class Rig:
    def __init__(self, workspace):
        home = workspace.settings.home
        self.clock, self.folder, self.log = FileClock(home / "clock"), home / "events", home / "worker.log"
        self.workspace = replace(workspace, now=self.clock)
        self.workers = []
        self.folder.mkdir(exist_ok=True)
        self.set_clock(0)

    def __enter__(self):
        return self

    def __exit__(self, *_):
        for worker in self.workers:
            worker.terminate()
        for worker in self.workers:
            worker.wait()

    def read(self, function, *arguments, **options):
        with self.workspace.engine.begin() as connection:
            return function(connection, *arguments, **options)

    def rows(self, sql):
        return self.read(lambda connection: connection.execute(sa.text(sql)).all())

    def start_worker(self, *options, command=("-m", "copylift_services")):
        settings, environment = self.workspace.settings, dict(os.environ)
        for name in settings.model_fields_set:
            values = value if isinstance(value := getattr(settings, name), list) else [value]
            words = (getattr(one, "get_secret_value", one.__str__)() for one in values if one is not None)
            environment[variable(name)] = " ".join(words)
        with self.log.open("a") as log:
            arguments = [sys.executable, *command, "worker", "--clock", self.clock.path, *options]
            self.workers.append(worker := subprocess.Popen(arguments, env=environment, stderr=log))
        wait_for(lambda: self.read(count_workers) >= len(self.workers) or worker.poll() is not None)
        assert worker.poll() is None, self.log.read_text()
        return worker

    def kill(self, worker):
        """SIGKILL, as from the kernel. Its lanes must end by themselves."""
        lanes = psutil.Process(worker.pid).children(recursive=True)
        worker.kill()
        worker.wait()
        self.workers.remove(worker)
        wait_for(lambda: not any(map(_lives, lanes)), what="the lanes of a killed worker to end")

    def set_clock(self, day, minutes=0):
        draft = self.clock.path.with_suffix(".new")
        draft.write_text((OPENING + timedelta(days=day, minutes=minutes)).isoformat())
        draft.replace(self.clock.path)

    def is_idle(self):
        now = self.clock()
        schedules = self.read(read_schedules, self.workspace.settings, now)
        return not any(schedule.is_due(now) for schedule in schedules) and not self.read(due_kinds, now)

    def night(self, day, is_idle=None):
        for minutes in (1, 2, 3):
            self.set_clock(day, minutes)
            wait_for(is_idle or self.is_idle, 3600, "the worker to finish")

    def deliver(self, events, name):
        draft = self.folder / f".{name}"
        events.write_parquet(draft)
        os.utime(draft, (0, 0))  # as if it had been written a while ago
        draft.rename(self.folder / f"{name}.parquet")


def _lives(process):
    try:
        return process.status() != psutil.STATUS_ZOMBIE
    except psutil.NoSuchProcess:
        return False


def megabytes(worker):
    """Resident in the worker and in all its processes, shared pages counted in each."""
    own = psutil.Process(worker.pid)
    return sum(process.memory_info().rss for process in (own, *own.children(recursive=True))) / 1e6
