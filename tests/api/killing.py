"""Senders who retry as clients do, while workers and the workspace's private Postgres are killed."""

import os
import random
import signal
import threading
import time
import uuid
from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress

import psutil
import requests

from copylift.events import activity, rollups
from copylift.store import keeper
from copylift.store.database import is_outage
from tests.api.running import until


class Senders:
    def __init__(self, api, batch_size):
        self.api, self.batch_size = api, batch_size
        self.acknowledged, self.statuses = [], Counter()
        self.stopping = threading.Event()

    def send(self, seed):
        chance, session = random.Random(seed), requests.Session()
        session.trust_env = False
        while not self.stopping.is_set():
            batch = [{"type": "view"} for _ in range(self.batch_size - 1)] + [{"type": "order", "amount": 5}]
            for event in batch:
                event |= {"event_id": str(uuid.uuid4()), "visitor_id": f"v{seed}", "product_id": "P0001"}
            self._deliver(session, batch)
            self.acknowledged += [event["event_id"] for event in batch]
            if chance.random() < 0.1:  # as if the reply had been lost
                self._deliver(session, batch)

    def _deliver(self, session, batch):
        for _ in range(2400):
            try:
                headers = {"X-API-Key": self.api.secret}
                status = session.post(f"{self.api.url}/v1/events", json=batch, headers=headers).status_code
            except requests.RequestException:
                status = "broken"
            self.statuses[status] += 1
            if status == 200:
                return
            time.sleep(0.05)
        raise AssertionError(f"never acknowledged: {self.statuses}")

    def refresh(self):
        """A reader counts events meanwhile, as dashboards do."""
        while not self.stopping.wait(2):
            try:
                rollups.refresh(self.api.workspace)
            except Exception as error:
                if not is_outage(error):
                    raise


def kill_postgres(workspace, whole):
    folder = workspace.settings.home / "postgres"
    postmaster = psutil.Process(until(lambda: keeper.server_state(folder)).pid)
    for process in [postmaster, *(postmaster.children() if whole else [])]:
        with suppress(psutil.NoSuchProcess):
            process.kill()


def survive(api, kills, senders=4, batch_size=50):
    """Kill a worker and Postgres in turn, each time that events flow again. Then count."""
    load, chance = Senders(api, batch_size), random.Random(0)
    with ThreadPoolExecutor(senders + 1) as threads:
        running = [threads.submit(load.refresh), *(threads.submit(load.send, n) for n in range(senders))]
        try:
            for number in range(kills + 1):
                goal = load.statuses[200] + 3 * senders
                until(lambda goal=goal: load.statuses[200] >= goal)
                if number == kills:
                    break
                time.sleep(chance.uniform(0, 0.6))
                if number % 2:
                    kill_postgres(api.workspace, whole=number % 4 == 1)
                    time.sleep(0.1)  # for the replies that were already on their way
                else:
                    os.kill(chance.choice(until(api.workers)), signal.SIGKILL)
        finally:
            load.stopping.set()
        for thread in running:
            thread.result()
    with rollups.refreshed(api.workspace) as connection:
        stored = Counter(connection.exec_driver_sql("SELECT left(event_id, 36) FROM events").scalars())
        totals = activity.totals(connection)
        revenue = connection.exec_driver_sql("SELECT sum(amount) FROM order_lines").scalar()
    orders = len(load.acknowledged) // batch_size
    return {
        "acknowledged": len(load.acknowledged),
        "lost": len(set(load.acknowledged) - set(stored)),
        "stored_twice": stored.total() - len(stored),
        "views_miscounted": totals.views - (len(load.acknowledged) - orders),
        "revenue_miscounted": int(revenue - 5 * orders),
        "statuses": dict(load.statuses),
    }
