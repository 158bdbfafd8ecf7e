"""Putting a served shop into some state, and reading what it stored."""

import uuid

import polars as pl

from copylift.catalog.copy import add_versions, create_copy_set
from copylift.events import rollups
from copylift.experiments import lifecycle
from copylift.experiments.plan import Plan
from tests.catalog.stored import approve


def do(api, change, *arguments, **options):
    with api.workspace.engine.begin() as connection:
        return change(connection, *arguments, **options)


def approved(api, product_id, *texts):
    rows = pl.DataFrame({"product_id": product_id, "text": texts})
    return do(api, approve, do(api, add_versions, rows, "import"))


def start(api, key, copy=None, **fields):
    """Returns once the server knows of the test."""
    if copy is not None:
        do(api, create_copy_set, key, copy)
        fields["arms"] = ["live", {"name": "new", "copy_set": key}]
    do(api, lifecycle.create, Plan(**{"key": key, "arms": ["a", "b"], "visitors": 10**6} | fields))
    do(api, lifecycle.start, key)
    api.until(lambda: key in api.get(f"/api/features/{api.public}").json()["features"])


def shown(api, visitor_id, product_id, **more):
    query = {"key": api.public, "visitor_id": visitor_id, "product_id": product_id} | more
    reply = api.get("/v1/copy", params=query)
    assert reply.status_code == 200, reply.text
    return reply.json()["copy"][0]


def event(visitor_id, kind="view", **more):
    return {"event_id": str(uuid.uuid4()), "type": kind, "visitor_id": visitor_id} | more


def send(api, key, *events, **options):
    reply = api.post("/v1/events", key, json=events, **options)
    assert reply.status_code == 200, reply.text
    return reply.json()


def stored(api, visitor_id, columns, table="events"):
    query = f"SELECT {columns} FROM {table} WHERE visitor_id = %s ORDER BY {columns}"
    with rollups.refreshed(api.workspace) as connection:
        return [tuple(row) for row in connection.exec_driver_sql(query, (visitor_id,))]


def refusal(reply):
    problem = reply.json()
    assert problem["code"]
    assert problem["message"]
    return reply.status_code, problem["field"]
