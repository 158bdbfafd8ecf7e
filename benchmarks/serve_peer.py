"""What a team would write itself: FastAPI on uvicorn, with GrowthBook's SDK and a table of events."""

import json
import os
import subprocess
import sys
from contextlib import contextmanager, suppress
from datetime import UTC, datetime
from decimal import Decimal
from pathlib import Path
from threading import local

import psycopg2
import requests
from fastapi import FastAPI
from growthbook import GrowthBook
from pydantic import BaseModel

from tests.api.running import free_port, until

TABLE = """
CREATE TABLE public.peer_events (
    event_id text COLLATE "C" PRIMARY KEY, occurred_at timestamptz NOT NULL, type text NOT NULL,
    visitor_id text, product_id text, copy_id text, probability float8, order_id text, amount numeric
)
"""
# Arrays, which are quicker than executemany or a list of VALUES.
INSERT = """
INSERT INTO public.peer_events SELECT * FROM unnest(
    %s::text[], %s::timestamptz[], %s::text[], %s::text[], %s::text[], %s::text[], %s::float8[], %s::text[],
    %s::numeric[]
) ON CONFLICT DO NOTHING
"""


class Event(BaseModel):
    event_id: str
    timestamp: datetime | None = None
    type: str
    visitor_id: str | None = None
    product_id: str | None = None
    copy_id: str | None = None
    probability: float | None = None
    order_id: str | None = None
    amount: Decimal | None = None


class Copy(BaseModel):
    product_id: str
    text: str
    arm: str


def create_app():
    setup = json.loads(Path(os.environ["PEER_SETUP"]).read_text())
    app, connections = FastAPI(), local()
    sdk = GrowthBook(features=setup.get("features", {}))  # one for all requests, which is its quickest use

    @app.get("/v1/copy")
    async def copy(visitor_id: str, product_id: str) -> Copy:
        sdk.set_attributes({"id": visitor_id})
        arm = sdk.get_feature_value(setup["key"], "live")
        return Copy(product_id=product_id, text=setup["texts"][arm][product_id], arm=arm)

    @app.post("/v1/events")
    def events(batch: list[Event]) -> dict[str, int]:
        if not hasattr(connections, "own"):
            connections.own = psycopg2.connect(setup["dsn"])
        columns = {name: [getattr(event, name) for event in batch] for name in Event.model_fields}
        now = datetime.now(UTC)
        columns["timestamp"] = [moment or now for moment in columns["timestamp"]]
        with connections.own, connections.own.cursor() as cursor:
            cursor.execute(INSERT, list(columns.values()))
        return {"accepted": len(batch)}

    return app


@contextmanager
def peer(folder, workers=1, **setup):
    """Yields its port."""
    (path := folder / "peer.json").write_text(json.dumps(setup))
    port = free_port()
    command = [sys.executable, "-m", "uvicorn", "--factory", f"{__name__}:create_app", "--port", str(port)]
    command += ["--workers", str(workers), "--loop", "uvloop", "--http", "httptools", "--log-level", "error"]

    def answers():
        with suppress(requests.ConnectionError):
            return requests.get(f"http://127.0.0.1:{port}/docs").ok

    with subprocess.Popen(command, env=os.environ | {"PEER_SETUP": str(path)}) as process:
        try:
            until(answers)
            yield port
        finally:
            process.terminate()
            path.unlink()
