"""Calling the real `copylift` command from a benchmark."""

import json
import os
import subprocess
import sys
from pathlib import Path


def copylift(home: Path, *arguments, **variables):
    """The command's JSON result, in a workspace with its own private Postgres."""
    environment = {name: value for name, value in os.environ.items() if not name.startswith("COPYLIFT_")}
    done = subprocess.run(
        [sys.executable, "-m", "copylift_services", *map(str, arguments), "--json"],
        env=environment | {"COPYLIFT_HOME": str(home)} | variables,
        capture_output=True,
        text=True,
    )
    if done.returncode:
        sys.exit(done.stderr)
    return json.loads(done.stdout)
