"""What readouts and scoring through the API cost the copy endpoint: its latency, and a worker's memory.

python -m benchmarks.management_load FOLDER
"""

import argparse
import threading
import time
from itertools import count
from pathlib import Path

import numpy as np
import polars as pl
import psutil

from benchmarks.serve_load import latencies
from copylift.events.loading import load_events
from copylift.experiments.enrolment import assigner_for
from copylift.settings import Settings
from copylift.store.models import find_model
from copylift.store.workspace import open_workspace
from copylift_services.example_shop.stock import TEST, stock
from tests.api.running import serving
from tests.uplift.test_training import counts, trained

RATE, SECONDS, VISITORS = 2000, 8, 100_000


def prepare(workspace, folder):
    with workspace.engine.connect() as connection:
        if find_model(connection, "uplift"):
            return
    stock(workspace)
    with workspace.engine.connect() as connection:
        assigner = assigner_for(connection, TEST)
    visitors = pl.select(visitor_id=pl.format("v{}", pl.int_range(VISITORS)))
    views = visitors.with_columns(
        assigner.arms(visitors),
        event_id="visitor_id",
        timestamp=int(time.time()) + 1,
        type=pl.lit("view"),
        product_id=pl.lit("mug"),
        experiment=pl.lit(TEST),
    )
    load_events(workspace, [views], "benchmark")
    trained(workspace, folder, counts({"sturdy": 1.3, "plain": 1.0}, products=16))


def measure(api, name, work):
    """Copy at a fixed rate, while one client repeats the work."""
    head = "GET /v1/copy?product_id=mug&visitor_id=v{}&key={} HTTP/1.1\r\nHost: shop\r\n\r\n"
    requests = [head.format(number, api.public).encode() for number in range(1000)]
    done, taken = threading.Event(), []

    def repeat():
        while work and not done.is_set():
            began = time.perf_counter()
            work().raise_for_status()
            taken.append(time.perf_counter() - began)

    client = threading.Thread(target=repeat)
    client.start()
    median, tail = np.quantile(latencies(api.port, requests, RATE, SECONDS), [0.5, 0.99]) * 1000
    done.set()
    client.join()
    worker = psutil.Process(api.workers()[0])
    others = [child for child in psutil.Process(api.process.pid).children() if child != worker]
    memory = worker.memory_info().rss >> 20, max((one.memory_info().rss >> 20 for one in others), default=0)
    times = f"; {len(taken)} calls, the first {taken[0]:.1f} s, the last {taken[-1]:.2f} s" if taken else ""
    print(f"{name}: copy p50 {median:.2f} ms, p99 {tail:.2f} ms; worker, management: {memory} MB{times}")


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path)
    parser.add_argument("--prepare", action="store_true", help="Only fill the folder.")
    options = parser.parse_args()
    with open_workspace(Settings(home=options.folder / "management", database_url=None)) as workspace:
        prepare(workspace, options.folder)
        if options.prepare:
            return
        numbers = count()

        def score():
            texts = [{"text": f"A sturdy mug, number {next(numbers)}.", "title": "mug"} for _ in range(100)]
            return api.post("/v1/scores", api.secret, json={"texts": texts})

        with serving(workspace) as api:
            measure(api, "alone", None)
            measure(api, "readouts", lambda: api.get(f"/v1/experiments/{TEST}/readout", api.secret))
            measure(api, "loading torch and scoring", score)
            measure(api, "scoring 100 texts", score)


if __name__ == "__main__":
    main()
