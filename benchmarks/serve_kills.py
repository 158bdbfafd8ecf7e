"""SIGKILLs of workers and of Postgres under load: `python -m benchmarks.serve_kills FOLDER`."""

import argparse
import tempfile
from pathlib import Path

from copylift.settings import Settings
from copylift.store.workspace import open_workspace
from tests.api.killing import survive
from tests.api.running import serving


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path)
    parser.add_argument("--kills", type=int, default=20, help="Half of them of workers, half of Postgres.")
    options = parser.parse_args()
    with (
        tempfile.TemporaryDirectory(dir=options.folder) as home,
        open_workspace(Settings(home=Path(home))) as workspace,
        serving(workspace, workers=2) as api,
    ):
        for name, value in survive(api, options.kills, senders=8, batch_size=100).items():
            print(f"{name:<20}{value}")


if __name__ == "__main__":
    main()
