"""One server with two workers and a private Postgres of its own, in the order of the harm done to it."""

import os
import signal
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager

import psutil
import pytest
import requests

from copylift.catalog.importing import load_catalog
from copylift.events import inbox
from copylift.settings import Settings
from copylift.simulation.catalog import generate_catalog
from copylift.store import keeper
from copylift.store.workspace import open_workspace
from tests.api.killing import kill_postgres, survive
from tests.api.running import serving
from tests.api.support import event, send, shown, stored


@pytest.fixture(scope="module")
def api(tmp_path_factory):
    with open_workspace(Settings(home=tmp_path_factory.mktemp("faults"))) as workspace:
        load_catalog(workspace, generate_catalog(3), "test")
        with serving(workspace, workers=2) as running:
            yield running


@contextmanager
def inbox_locked(api):
    """Yields a test of whether a commit is waiting."""
    with api.workspace.engine.begin() as connection:
        connection.exec_driver_sql("LOCK event_inbox IN SHARE MODE")
        query = "SELECT count(*) FROM pg_locks WHERE relation = 'event_inbox'::regclass AND NOT granted"
        yield lambda: connection.exec_driver_sql(query).scalar()


@pytest.mark.slow
def test_kills_lose_no_acknowledged_event_and_count_none_twice(api):
    found = survive(api, kills=4, senders=3)
    assert found.pop("acknowledged") > 1000
    assert set(found.pop("statuses")) <= {200, 503, "broken"}
    assert found == {"lost": 0, "stored_twice": 0, "views_miscounted": 0, "revenue_miscounted": 0}
    api.wait_for(2)


def test_without_postgres_copy_is_served_and_events_are_to_be_retried(api):
    before, view = shown(api, "ann", "P0001"), event("ann")
    with keeper.lock(api.workspace.settings.home / "postgres", "gate"):  # so that nobody restarts it
        kill_postgres(api.workspace, whole=True)
        reply = api.post("/v1/events", api.public, json=view)
        assert (reply.status_code, reply.headers["retry-after"]) == (503, "1")
        api.until(lambda: api.get("/readyz").status_code == 503)
        assert shown(api, "ann", "P0001") == before
        assert api.get("/healthz").ok
        assert api.get(f"/api/features/{api.public}").ok
    api.until(lambda: api.get("/readyz").ok)
    api.until(lambda: api.post("/v1/events", api.public, json=view).ok)
    assert stored(api, "ann", "event_id") == [(view["event_id"],)]


def test_under_overload_events_are_refused_early_and_copy_is_served(api):
    body = [event("bob")] * 5000

    def post(_):
        return requests.post(f"{api.url}/v1/events?key={api.public}", json=body).json().get("code")

    with ThreadPoolExecutor(22) as threads, inbox_locked(api):
        replies = [threads.submit(post, number) for number in range(22)]
        api.until(lambda: any(reply.done() and reply.result() == "overloaded" for reply in replies))
        assert shown(api, "bob", "P0001")["text"]
    assert {reply.result() for reply in replies} <= {None, "overloaded", "unavailable"}
    api.until(lambda: api.post("/v1/events", api.public, json=body[:1]).ok)
    assert len(stored(api, "bob", "event_id")) == 1


def test_sigterm_answers_the_requests_in_flight(api):
    api.until(lambda: inbox.admit(api.workspace))
    workers = [psutil.Process(pid) for pid in api.workers()]
    with ThreadPoolExecutor(1) as thread:
        with inbox_locked(api) as waiting:
            receipt = thread.submit(send, api, api.secret, event("cat"))
            api.until(waiting)
            os.kill(api.process.pid, signal.SIGTERM)
            api.until(lambda: "Stopping worker" in api.log_text())
        assert receipt.result()["accepted"] == 1
    assert api.process.wait() == 0
    assert not any(worker.is_running() for worker in workers)
    assert len(stored(api, "cat", "event_id")) == 1
