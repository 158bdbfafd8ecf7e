"""Batched ingest against FastAPI with ON CONFLICT: `python -m benchmarks.serve_events FOLDER`.

Both have two workers and one Postgres, on the cores that also make the load. Our time runs until the last
event is in the events table, not only acknowledged. Events are simulated: views with tickets, and 2% orders.
"""

import argparse
import http.client
import random
import tempfile
import time
import uuid
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from statistics import median

import msgspec

from benchmarks.serve_peer import TABLE, peer
from copylift.access.tickets import Tickets
from copylift.events import inbox
from copylift.settings import Settings
from copylift.store.workspace import open_workspace
from tests.api.running import serving


def batches(tickets, events, size):
    """Our bodies, and the peer's, which name the copy version themselves."""
    ours, theirs = [], []
    for _ in range(events // size):
        signed, claimed = [], []
        for _ in range(size):
            visitor, product = str(uuid.UUID(int=random.getrandbits(128))), f"P{random.randrange(10_000)}"
            event = {
                "event_id": str(uuid.uuid4()),
                "type": "view",
                "visitor_id": visitor,
                "product_id": product,
            }
            if random.random() < 0.02:
                event |= {"type": "order", "order_id": event["event_id"], "amount": 19.99}
                signed.append(event)
                claimed.append(event)
            else:
                copy_id = f"c{product:0>20}"
                signed.append(event | {"ticket": tickets.issue(visitor, product, copy_id, 0.25)})
                claimed.append(event | {"copy_id": copy_id, "probability": 0.25})
        ours.append(msgspec.json.encode(signed))
        theirs.append(msgspec.json.encode(claimed))
    return ours, theirs


def send(port, key, bodies, connections):
    waiting = iter(bodies)

    def sender(_):
        connection = http.client.HTTPConnection("127.0.0.1", port)
        for body in waiting:
            connection.request(
                "POST", "/v1/events", body, {"X-API-Key": key, "Content-Type": "application/json"}
            )
            reply = connection.getresponse()
            content = reply.read()
            assert reply.status == 200, content

    with ThreadPoolExecutor(connections) as threads:
        list(threads.map(sender, range(connections)))


def measure(api, peer_port, events, size, connections):
    with api.workspace.engine.connect() as connection:
        ours, theirs = batches(Tickets.load(connection), events, size)
    began = time.perf_counter()
    send(api.port, api.secret, ours, connections)
    acknowledged = time.perf_counter()
    assert inbox.admit(api.workspace)
    loaded = time.perf_counter()
    send(peer_port, "", theirs, connections)
    return events / (acknowledged - began), events / (loaded - began), events / (time.perf_counter() - loaded)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path)
    parser.add_argument("--events", type=int, default=200_000, help="In each round.")
    parser.add_argument("--batch", type=int, nargs="+", default=[100, 1000])
    parser.add_argument("--connections", type=int, default=32)
    parser.add_argument("--rounds", type=int, default=3)
    options = parser.parse_args()
    with (
        tempfile.TemporaryDirectory(dir=options.folder) as home,
        open_workspace(Settings(home=Path(home))) as workspace,
    ):
        with workspace.engine.begin() as connection:
            connection.exec_driver_sql(TABLE)
            dsn = connection.connection.dsn
        with serving(workspace, workers=2) as api, peer(Path(home), workers=2, dsn=dsn) as peer_port:
            measure(api, peer_port, 5_000, 10, options.connections)  # so that every worker is warm
            for size in options.batch:
                rounds = [
                    measure(api, peer_port, options.events, size, options.connections)
                    for _ in range(options.rounds)
                ]
                acknowledged, loaded, theirs = map(median, zip(*rounds, strict=True))
                print(
                    f"batches of {size}, events/s: acknowledged {acknowledged:,.0f}, "
                    f"in the table {loaded:,.0f}, the peer {theirs:,.0f}, ratio {loaded / theirs:.2f}"
                )
        with workspace.engine.connect() as connection:
            counts = "SELECT (SELECT count(*) FROM events), (SELECT count(*) FROM public.peer_events)"
            print("stored: ours {:,}, the peer {:,}".format(*connection.exec_driver_sql(counts).one()))


if __name__ == "__main__":
    main()
