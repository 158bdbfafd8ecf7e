"""A backup taken while the services take events, restored and compared; or its speed beside pg_dump's.

python -m benchmarks.backup_load FOLDER [--speed]

The first run fills a workspace in FOLDER with simulated events, a test and an uplift model.
"""

import argparse
import json
import os
import subprocess
import sys
import tempfile
import threading
import uuid
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from datetime import timedelta
from pathlib import Path

import polars as pl
import requests
import sqlalchemy as sa

from benchmarks import readout_speed
from benchmarks.commands import copylift
from benchmarks.readout_speed import PLAN, START, seconds
from copylift.events.loading import load_events
from copylift.experiments.assignment import Assigner
from copylift.progress import silent
from copylift.settings import SMALL_ENCODER, Settings
from copylift.store.backups import back_up
from copylift.store.binaries import find_binaries
from copylift.store.cluster import DATABASE, PORT, ROLE, Cluster
from copylift.store.restoring import restore
from copylift.store.workspace import open_workspace
from tests.api.running import free_port, until
from tests.uplift.shop_counts import counts

SENDERS, BATCH = 2, 200
DAYS = readout_speed.DAYS


def prepare(folder, events):
    home = folder / "shop"
    if not (folder / "texts.csv").exists():
        with open_workspace(Settings(home=home)) as workspace:
            readout_speed.prepare(workspace, events, DAYS)
        (home / "settings.toml").write_text(f'encoder_model = "{SMALL_ENCODER}"')
        table = counts({"sturdy": 1.3, "plain": 1.0})
        table.write_csv(folder / "counts.csv")
        copylift(home, "import", "counts", folder / "counts.csv", "--randomized")
        copylift(home, "uplift", "train")
        pl.concat([table, table.with_columns(pl.col("text") + " New.")]).write_csv(folder / "texts.csv")
    return home


def batch_of_events():
    """Late ones for the test's fourth week, so that they change its readout."""
    visitors = pl.DataFrame({"visitor_id": [uuid.uuid4().hex for _ in range(BATCH)]})
    return visitors.with_columns(
        Assigner.of(PLAN).arms(visitors),
        event_id="visitor_id",
        type=pl.lit("view"),
        product_id=pl.lit("p1"),
        experiment=pl.lit(PLAN.key),
        timestamp=pl.lit((START + timedelta(days=24)).isoformat()),
    )


@contextmanager
def under_load(home):
    """The API, the worker and the dashboard, with senders and a reader. It gives the acknowledged batches."""
    key, port = copylift(home, "keys", "create", "--scope", "secret")["key"], free_port()
    acknowledged, enough = [], threading.Event()

    def send():
        while not enough.wait(0.05):
            batch = batch_of_events()
            try:
                reply = requests.post(
                    f"http://127.0.0.1:{port}/v1/events", batch.write_json(), headers={"X-API-Key": key}
                )
            except requests.ConnectionError:
                assert not acknowledged
                continue
            assert reply.json() == {"accepted": BATCH, "rejected": []}, reply.text
            acknowledged.append(batch)

    def read():
        while not enough.is_set():
            copylift(home, "experiment", "report", PLAN.key)

    command = ["up", f"--port={port}", f"--dashboard-port={free_port()}", "--workers=1"]
    environment = os.environ | {"COPYLIFT_HOME": str(home), "COPYLIFT_SCHEDULE_BACKUP": "off"}
    with (
        subprocess.Popen([sys.executable, "-m", "copylift_services", *command], env=environment) as up,
        ThreadPoolExecutor() as threads,
    ):
        clients = [threads.submit(client) for client in (read, *[send] * SENDERS)]
        try:
            until(lambda: len(acknowledged) > 20, 180)
            yield acknowledged
        finally:
            enough.set()
            errors = [error for client in clients if (error := client.exception())]
            up.terminate()
        assert not errors, errors


def results(home, folder):
    """Rounded, since sums differ in their last digits with the order in which events came."""
    out = folder / "scores.csv"
    copylift(home, "uplift", "score", folder / "texts.csv", "--out", out)
    report = json.dumps(copylift(home, "experiment", "report", PLAN.key))
    return json.loads(report, parse_float=lambda text: f"{float(text):.9g}"), out.read_bytes()


def check(home, folder, scratch):
    file, again = scratch / "shop.zip", scratch / "restored"
    with under_load(home) as acknowledged:
        before = len(acknowledged)
        made = copylift(home, "backup", file)
        during = len(acknowledged) - before
    print(f"{made['rows']:,} rows backed up, while {during * BATCH:,} events were acknowledged")

    copylift(again, "restore", file)
    at_once = copylift(again, "experiment", "report", PLAN.key)
    with open_workspace(Settings(home=again)) as workspace:
        query = sa.text("SELECT count(*) FROM events WHERE event_id = ANY(:ids)")
        with workspace.engine.connect() as connection:
            held = [connection.scalar(query, {"ids": list(batch["event_id"])}) for batch in acknowledged]
        assert set(held[:before]) == {BATCH}, "an event from before the backup is missing"
        assert set(held) <= {0, BATCH}, "a batch was restored in part"
        later = [batch for batch, count in zip(acknowledged, held, strict=True) if not count]
        print(f"all {before * BATCH:,} from before it were restored; {len(later) * BATCH:,} came too late")
        load_events(workspace, later, "sent again")
    (report, scores), (own_report, own_scores) = results(again, folder), results(home, folder)
    differing = [key for key in report if report[key] != own_report[key]]
    assert f"{at_once['results'][0]['effect']:.9g}" != report["results"][0]["effect"]
    print(f"with those sent again, the readout's {len(report)} parts differ in: {differing or 'none'}")
    print(f"the files of scores are {'the same' if scores == own_scores else 'DIFFERENT'}")

    os.truncate(file, file.stat().st_size - 1)
    try:
        copylift(scratch / "never", "restore", file)
    except SystemExit as refusal:
        print(f"a byte short: {str(refusal).strip().splitlines()[-1]}")
    assert not (scratch / "never").exists()


def time_both(home, scratch):
    def client(program, own_home, *arguments):
        address = ["-h", Cluster(own_home).socket_folder(), "-p", str(PORT), "-U", ROLE, "-d", DATABASE]
        subprocess.run([find_binaries(None, silent) / program, *address, *arguments], check=True)

    file, dump, ours, peers = (scratch / name for name in ("shop.zip", "shop.dump", "ours", "peers"))
    with open_workspace(Settings(home=home)) as workspace:
        taken, made = seconds(lambda: back_up(workspace, file))
        peer, _ = seconds(lambda: client("pg_dump", home, "--format=custom", "--file", dump))
    sizes = f"{made.size / 1e6:.0f} MB against {dump.stat().st_size / 1e6:.0f} MB"
    print(f"backup of {made.rows:,} rows: {taken:.1f} s, pg_dump {peer:.1f} s, {peer / taken:.1f}×; {sizes}")
    taken, _ = seconds(lambda: restore(Settings(home=ours), file))
    peers.mkdir()

    def restore_dump():
        with Cluster(peers).in_use():
            client("pg_restore", peers, "--single-transaction", dump)

    peer, _ = seconds(restore_dump)
    print(f"restore: {taken:.1f} s, pg_restore {peer:.1f} s, {peer / taken:.1f}×")


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path)
    parser.add_argument("--events", type=int, default=1_000_000)
    parser.add_argument("--speed", action="store_true")
    options = parser.parse_args()
    home = prepare(options.folder, options.events)
    with tempfile.TemporaryDirectory(dir=options.folder) as scratch:
        if options.speed:
            time_both(home, Path(scratch))
        else:
            check(home, options.folder, Path(scratch))


if __name__ == "__main__":
    main()
