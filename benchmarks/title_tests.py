"""Short-title tests in the simulated shop, against the known truth and with no effect.

Usage: python -m benchmarks.title_tests [--runs N] [--visitors N]
"""

import argparse
import tempfile
from collections import Counter
from pathlib import Path
from statistics import fmean, stdev

from copylift.settings import Settings
from copylift.simulation.listings import run_title_test
from copylift.store.cluster import Cluster
from copylift.store.workspace import open_workspace
from tests.conftest import Server


def measure(server: Server, home: Path, runs: int, visitors: int, no_effect: bool) -> None:
    trials = []
    for seed in range(runs):
        with server.workspace(home / "shop") as workspace:
            trials.append(run_title_test(workspace, visitors=visitors, seed=seed, no_effect=no_effect))
    results = [(trial.readout.results[0], trial.true_lift) for trial in trials]
    covered = sum(result.lift_interval[0] <= truth <= result.lift_interval[1] for result, truth in results)
    errors = [result.lift - truth for result, truth in results]
    verdicts = dict(Counter(trial.readout.verdict for trial in trials))
    print(
        f"{'no effect' if no_effect else 'with effect'}: "
        f"true lift {fmean(truth for _, truth in results):+.1%}; "
        f"error {fmean(errors):+.1%} ± {1.96 * stdev(errors) / runs**0.5:.1%}; "
        f"the interval held the truth in {covered} of {runs}; verdicts {verdicts}",
        flush=True,
    )


def main() -> None:
    parser = argparse.ArgumentParser()
    parser.add_argument("--runs", type=int, default=15)
    parser.add_argument("--visitors", type=int, default=8000)
    options = parser.parse_args()
    with tempfile.TemporaryDirectory() as folder, (cluster := Cluster(Path(folder))).in_use():
        with open_workspace(Settings(home=Path(folder))):
            pass  # migrates the database that the others are copied from
        for no_effect in (False, True):
            measure(Server(cluster.socket_folder()), Path(folder), options.runs, options.visitors, no_effect)


if __name__ == "__main__":
    main()
