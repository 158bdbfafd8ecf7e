"""The copy endpoint against FastAPI around GrowthBook's SDK: `python -m benchmarks.serve_copy FOLDER`.

Each server has one worker. For the top rate it gets one core, and the load comes from another. A test of copy
runs on a simulated catalog, which stays in the folder for the next run. It needs wrk, and Linux.
"""

import argparse
import os
import random
import time
import uuid
from contextlib import suppress
from pathlib import Path
from statistics import median

import numpy as np
import polars as pl
import psutil

from benchmarks.serve_load import idle_server, latencies, top_rate
from benchmarks.serve_peer import peer
from copylift.catalog.copy import add_versions, create_copy_set, make_live, read_copy, with_copy_ids
from copylift.catalog.importing import load_catalog
from copylift.experiments import lifecycle, registry
from copylift.experiments.plan import Plan
from copylift.serving.switch import set_original_only
from copylift.settings import Settings
from copylift.simulation.catalog import generate_catalog
from copylift.store.bulk import copy_in
from copylift.store.schema import catalog as tables
from copylift.store.workspace import open_workspace
from tests.api.running import serving, until
from tests.catalog.stored import approve

MOST_TESTED = 100_000
ROUNDS, SECONDS = 3, 3


def stock(workspace, products):
    """Descriptions of about 400 bytes, and a second text for each tested product."""
    kinds = generate_catalog(1000).with_columns(pl.col("description").repeat_by(5).list.join(" "))

    def catalog(start, end):
        return kinds[np.arange(start, end) % 1000].with_columns(
            product_id=pl.format("P{}", pl.int_range(start, end))
        )

    with workspace.engine.connect() as connection:
        held = connection.exec_driver_sql("SELECT count(*) FROM products").scalar()
    if not held:
        held = min(products, MOST_TESTED)
        load_catalog(workspace, catalog(0, held), "simulated")
        with workspace.engine.begin() as connection:
            texts = catalog(0, held).select("product_id", text="New. " + pl.col("description"))
            create_copy_set(connection, "new", approve(connection, add_versions(connection, texts, "import")))
            connection.exec_driver_sql("ANALYZE products, copy_versions, live_copy, copy_set_members")
    with (
        workspace.engine.begin() as connection
    ):  # the rest go straight into the two tables that a server reads
        for start in range(held, products, MOST_TESTED):
            rows = catalog(start, min(start + MOST_TESTED, products)).drop("category")
            copy_in(connection, tables.products, rows.with_columns(attributes=pl.lit("{}")))
            own = with_copy_ids(rows.select("product_id", text="description"))
            copy_in(connection, tables.live_copy, own.drop("text"))


def start_test(connection):
    key = f"test-{uuid.uuid4().hex[:6]}"
    lifecycle.create(
        connection, Plan(key=key, arms=["live", {"name": "new", "copy_set": "new"}], visitors=10**6)
    )
    return lifecycle.start(connection, key).key


def pages(key, products):
    """As they come through a proxy: a public key, an origin, and an address to limit."""
    chance = random.Random(0)
    return [
        f"GET /v1/copy?key={key}&visitor_id={uuid.UUID(int=chance.getrandbits(128))}"
        f"&product_id=P{chance.randrange(products)} HTTP/1.1\r\nHost: 127.0.0.1\r\n"
        "Origin: https://shop.example\r\n"
        f"X-Forwarded-For: 198.18.{number % 250}.{number // 250}\r\n\r\n".encode()
        for number in range(50_000)
    ]


def pin(api, cores):
    """The worker, and this process with whatever it starts next."""
    for thread in [0, *(thread.id for thread in psutil.Process(api.workers()[0]).threads())]:
        with suppress(ProcessLookupError):
            os.sched_setaffinity(thread, cores)


def compare(api, folder, products, key, cores):
    with api.workspace.engine.connect() as connection:
        live, new = (dict(read_copy(connection, name)["product_id", "text"].rows()) for name in (None, "new"))
    features = api.get(f"/api/features/{api.public}").json()["features"]
    requests = pages(api.public, products)
    pin(api, cores[:1])
    with peer(folder, key=key, features=features, texts={"live": live, "new": live | new}) as peer_port:
        os.sched_setaffinity(0, cores[1:2])
        rates = [
            [top_rate(folder, port, requests, SECONDS) for port in (api.port, peer_port)]
            for _ in range(ROUNDS)
        ]
    ours, theirs = map(median, zip(*rates, strict=True))
    print(f"requests/s: ours {ours:,.0f}, the peer {theirs:,.0f}, ratio {ours / theirs:.2f}; rounds {rates}")
    pin(api, cores)
    return ours


def time_answers(api, products, rate):
    """Beside a server that does nothing, which shows the machine's own pauses."""
    requests = pages(api.public, products)
    with idle_server() as idle_port:
        for name, port in (("ours", api.port), ("an idle server", idle_port)):
            taken = np.percentile(latencies(port, requests, rate, 6), [50, 90, 99]) * 1000
            print("{} at {:,.0f}/s: p50 {:.1f} ms, p90 {:.1f} ms, p99 {:.1f} ms".format(name, rate, *taken))


def time_changes(api, key):
    def shown():
        query = {"key": api.public, "visitor_id": "v", "product_id": "P7"}
        return api.get("/v1/copy", params=query).json()["copy"][0]

    def timed(name, change, seen):
        assert not seen(shown())
        with api.workspace.engine.begin() as connection:
            result = change(connection)
        began = time.perf_counter()
        until(lambda: seen(shown()))
        print(f"{name:<34}{time.perf_counter() - began:.2f} s after its commit")
        return result

    def edit(connection):
        text = pl.DataFrame({"product_id": ["P7"], "text": [f"Edited {key}"]})
        make_live(connection, approve(connection, add_versions(connection, text, "import")))

    timed("the switch on", lambda db: set_original_only(db, True), lambda copy: not copy["arm"])
    timed("the switch off", lambda db: set_original_only(db, False), lambda copy: copy["arm"])
    timed("a test stopped", lambda db: lifecycle.stop(db, key), lambda copy: not copy["arm"])
    timed("one product's text", edit, lambda copy: key in copy["text"])
    again = timed("a test of all tested products", start_test, lambda copy: copy["arm"])
    timed("that test shipped", lambda db: lifecycle.ship(db, again, "new"), lambda copy: not copy["arm"])
    timed("and rolled back", lambda db: lifecycle.rollback(db, again), lambda copy: key in copy["text"])


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path)
    parser.add_argument("--products", type=int, default=100_000)
    parser.add_argument("--measure", nargs="*", choices=["rate", "changes"], default=["rate", "changes"])
    parser.add_argument("--rate", type=float, help="For latency, where the top rate is not measured.")
    options = parser.parse_args()
    cores = sorted(os.sched_getaffinity(0))
    with open_workspace(Settings(home=options.folder / f"catalog-{options.products}")) as workspace:
        stock(workspace, options.products)
        with workspace.engine.begin() as connection:
            running = registry.find(connection, "running")
            key = running[0].key if running else start_test(connection)
        began = time.perf_counter()
        with serving(workspace) as api:
            took = time.perf_counter() - began
            memory = psutil.Process(api.workers()[0]).memory_info().rss
            print(f"{options.products:,} products: ready in {took:.1f} s, {memory >> 20} MB")
            if "rate" in options.measure:
                options.rate = compare(api, options.folder, options.products, key, cores) / 2
            if options.rate:
                time_answers(api, options.products, options.rate)
            if "changes" in options.measure:
                time_changes(api, key)


if __name__ == "__main__":
    main()
