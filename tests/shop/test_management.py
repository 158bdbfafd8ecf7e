import json
import re
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from urllib.parse import quote

import polars as pl
import psutil
import pytest
import schemathesis
from hypothesis import Phase, given, settings
from pydantic_core import to_jsonable_python
from schemathesis import GenerationMode
from schemathesis.checks import not_a_server_error
from schemathesis.specs.openapi.checks import response_schema_conformance, status_code_conformance

from copylift.catalog.approval import set_automatic_approval
from copylift.catalog.copy import add_versions, record_checks
from copylift.events.rollups import refreshed
from copylift.experiments.readout import read_out
from copylift_services.api.forwarding import MOST_WAITING
from copylift_services.example_shop.stock import IMAGE_TEST, TEST, stock
from tests.api.running import serving


@pytest.fixture(scope="module")
def api(server, tmp_path_factory):
    with server.workspace(tmp_path_factory.mktemp("management")) as workspace:
        stock(workspace)
        with serving(workspace) as running:
            assert not managers(running)
            yield running
            started = managers(running)
        assert not any(process.is_running() for process in started)


def managers(api):
    children = psutil.Process(api.process.pid).children()
    return [
        child
        for child in children
        if child.status() != psutil.STATUS_ZOMBIE and "copylift_services.management" in child.cmdline()
    ]


def call(api, method, path, body=None, status=200):
    reply = api.request(method, path, api.secret, data=None if body is None else json.dumps(body))
    assert reply.status_code == status, reply.text
    return reply.json()


def test_a_test_goes_from_plan_to_readout_to_rollback(api):
    plan = {"key": "größe/2 ?", "arms": ["a", "b"], "visitors": 500}
    path = "/v1/experiments/" + quote(plan["key"], safe="")
    assert call(api, "POST", "/v1/experiments", plan, 201)["status"] == "draft"
    assert call(api, "PUT", path, plan | {"coverage": 0.5})["plan"]["coverage"] == 0.5
    assert call(api, "POST", f"{path}/start")["planned_visitors"] == 500
    assert call(api, "POST", f"{path}/ramp", {"coverage": 1})["phases"][0]["coverage"] == 1
    running = call(api, "GET", "/v1/experiments?status=running")
    assert [one["key"] for one in running] == [TEST, IMAGE_TEST, plan["key"]]
    exposure = {"event_id": "x", "type": "exposure", "visitor_id": "v", "experiment": plan["key"]}
    call(api, "POST", "/v1/events", exposure)
    readout = call(api, "GET", f"{path}/readout")
    assert readout["enrolled"] == 1
    assert readout == to_jsonable_python(read_out(api.workspace, plan["key"]))
    assert call(api, "GET", f"{path}/power", status=409)["code"] == "not_ready"
    assert call(api, "POST", f"{path}/stop")["status"] == "stopped"
    assert "does not ship" in call(api, "POST", f"{path}/ship", status=400)["message"]
    assert call(api, "POST", f"{path}/ship", {"arm": "b", "force": True})["shipped_arm"] == "b"
    assert (
        call(api, "POST", f"{path}/rollback")["status"] == call(api, "GET", path)["status"] == "rolled_back"
    )
    log = call(api, "GET", f"{path}/log")
    assert [entry["action"] for entry in log] == [
        "create",
        "update",
        "start",
        "update",
        "stop",
        "ship",
        "rollback",
    ]
    assert {entry["actor"] for entry in log} == {api.secret[:16]}


def test_review_decides_what_may_be_served(api):
    drafts = pl.DataFrame(
        {"product_id": "mug", "text": [f"A {word} mug." for word in ("glazed", "good", "fine")]}
    )
    with api.workspace.engine.begin() as connection:
        set_automatic_approval(connection, False, "test")
        record_checks(
            connection,
            add_versions(connection, drafts, "model").with_columns(problem=pl.lit(None, pl.String)),
        )
    first = call(api, "GET", "/v1/review/queue?limit=2&product_ids=mug")
    rest = call(api, "GET", f"/v1/review/queue?after={first['after']}")
    items = first["items"] + rest["items"]
    assert (sorted(item["text"] for item in items), rest["after"]) == (sorted(drafts["text"]), None)

    decisions = [
        {"copy_id": items[0]["copy_id"], "action": "approve", "seen": items[0]["seen"]},
        {"copy_id": items[1]["copy_id"], "action": "edit", "text": "A waterproof leather mug."},
        {"copy_id": "absent", "action": "reject"},
    ]
    outcomes = call(api, "POST", "/v1/review/decisions", {"decisions": decisions, "reviewer": "editor"})
    assert [outcome["result"] for outcome in outcomes] == ["approved", "held", "refused"]
    [past] = call(api, "GET", f"/v1/review/decisions?copy_id={items[0]['copy_id']}")
    assert past["reviewer"] == f"editor ({api.secret[:16]})"
    [held] = call(api, "GET", "/v1/review/queue?state=held")["items"]
    assert held["findings"] == outcomes[1]["findings"] != []
    assert call(api, "POST", "/v1/review/samples", {}, 201)["drawn"] == 1
    assert call(api, "GET", "/v1/review/samples")[0]["unread"] == 1
    assert call(api, "GET", "/v1/review/rates?origin=model")["rate_by_people"] == 0.5

    def served():
        asked = (f"/v1/copy?product_id=apron&visitor_id={visitor}" for visitor in range(8))
        return {api.get(path, api.public).json()["copy"][0]["replace"] for path in asked}

    assert served() == {True, False}
    withdrawal = {"action": "reject", "state": "approved", "texts": {"product_ids": ["apron"]}}
    assert call(api, "POST", "/v1/review/bulk", withdrawal) == {"texts": 2}  # its description and its image
    api.until(lambda: served() == {False})


@pytest.mark.parametrize("path", ["/v1/experiments", f"/v1/experiments/{TEST}/readout", "/v1/review/queue"])
def test_only_a_secret_key_reads_results_or_drafts(api, path):
    forged = {"X-Copylift-Actor": "somebody"}
    assert api.get(path, headers=forged).status_code == 401
    assert api.get(path, api.public, headers=forged).status_code == 403
    assert api.get(f"/docs/%2e%2e{path}", headers=forged).status_code == 404


@pytest.mark.parametrize(
    ("path", "body", "status", "words"),
    [
        ("/v1/experiments", '{"key": "k", "arms": ["a", "b"], "wieghts": 1}', 400, "Did you mean 'weights'"),
        (
            "/v1/experiments",
            '{"key": "k", "arms": [{"name": "a", "value": "\\ud800"}, "b"]}',
            400,
            "not JSON",
        ),
        ("/v1/experiments", "[" * 100_000, 400, "not JSON"),
        (f"/v1/experiments/{TEST}/ramp", '{"coverage": 2}', 400, "coverage"),
        (f"/v1/experiments/{TEST}/stop", '{"at": "0001-01-01T00:00:00+09:00"}', 400, "between 2000"),
        ("/v1/experiments/exampel/start", "", 404, "Did you mean 'example'"),
        ("/v1/scores", '{"texts": [{"text": "a\\u0000"}]}', 400, "texts.0.text"),
        ("/v1/scores", '{"texts": [{"text": "a"}]}', 409, "copylift uplift train"),
    ],
    ids=range(8),
)
def test_a_bad_request_is_refused_by_name(api, path, body, status, words):
    reply = api.post(path, api.secret, data=body)
    assert (reply.status_code, words in reply.json()["message"]) == (status, True), reply.text


def test_waiting_readouts_hold_up_no_copy_and_are_bounded(api):
    def read():
        return api.get(f"/v1/experiments/{TEST}/readout", api.secret).status_code

    with ThreadPoolExecutor(MOST_WAITING + 1) as clients:
        with refreshed(api.workspace):  # for which every readout must wait
            readouts = [clients.submit(read) for _ in range(MOST_WAITING + 1)]
            assert api.until(lambda: [one.result() for one in readouts if one.done()]) == [503]
            assert api.get("/v1/copy?product_id=mug", api.public).json()["copy"][0]["text"]
            event = {"event_id": "y", "type": "view", "visitor_id": "v"}
            assert api.post("/v1/events", api.public, json=event).status_code == 200
        assert sorted(one.result() for one in readouts) == [200] * MOST_WAITING + [503]


def test_the_page_needs_nothing_from_elsewhere(api):
    page = api.get("/docs").text
    needed = re.findall(r"""(?:src=|href=|url: )["']([^"']+)""", page)
    assert {Path(path).suffix for path in needed} >= {".js", ".css", ".json"}
    assert all(re.match(r"/\w", path) and api.get(path).ok for path in needed)
    assert '"validatorUrl": null' in page


@pytest.mark.slow
def test_schemathesis_finds_no_500(api):
    description = api.get("/openapi.json").json()
    schema = schemathesis.openapi.from_dict(description)
    schema.validate()
    checks = [not_a_server_error, status_code_conformance, response_schema_conformance]
    answered = set()
    for operation in (found.ok() for found in schema.get_all_operations()):

        @settings(max_examples=4, phases=[Phase.generate])
        @given(operation.as_strategy(GenerationMode.POSITIVE))
        def ask(case):
            headers = {"Authorization": f"Bearer {api.secret}"}
            if case.query:
                case.query.pop("key", None)
            reply = case.call(base_url=api.url, session=api.session, headers=headers)
            case.validate_response(reply, checks=checks)
            answered.add((case.operation.label, reply.status_code))

        ask()
    assert {("POST /v1/copy", 200), ("GET /v1/experiments", 200)} <= answered
    assert len({label for label, _ in answered}) == sum(map(len, description["paths"].values()))


def test_a_killed_management_process_comes_back(api):
    call(api, "GET", "/v1/experiments")
    [manager] = managers(api)
    assert manager.nice() > psutil.Process(api.workers()[0]).nice()
    manager.kill()
    api.until(lambda: not managers(api))
    assert call(api, "GET", f"/v1/experiments/{TEST}")["key"] == TEST
