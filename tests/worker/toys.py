"""Kinds of job that only tests run. As a module, it is the `copylift` command with them added."""

import errno
import os
import time

from copylift.errors import InputError
from copylift.tasks.registry import KINDS, Kind


def mark(workspace, name):
    with (workspace.settings.home / "marks").open("a") as marks:
        marks.write(f"{name}\n")
    return {"name": name}


def hang(workspace):
    """Until the file `go` appears."""
    mark(workspace, f"began {os.getpid()}")
    workspace.progress("Hanging", 1, 2)
    while not (workspace.settings.home / "go").exists():
        time.sleep(0.02)
    mark(workspace, "ended")


def fail(workspace, how="disk"):
    if how == "secret":
        raise ValueError(f"cannot reach {workspace.settings.database_url.get_secret_value()}\nvisitor v1")
    raise InputError("Row 3 has no title.") if how == "input" else OSError(errno.ENOSPC, "No space left")


TOYS = {
    "mark": Kind("Mark", "data", "tests.worker.toys:mark"),
    "hang": Kind("Hang", "training", "tests.worker.toys:hang"),
    "fail": Kind("Fail", "training", "tests.worker.toys:fail"),
}

if __name__ in ("__main__", "__mp_main__"):
    KINDS.update(TOYS)
if __name__ == "__main__":
    from copylift_services.cli.main import main

    main()
