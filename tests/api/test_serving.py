"""Copy, events and access, on one server. Each test has products and visitors of its own."""

import gzip
import json
import time
import uuid
from concurrent.futures import ThreadPoolExecutor
from datetime import UTC, datetime, timedelta
from decimal import Decimal

import polars as pl
import pytest
import requests
from prometheus_client.parser import text_string_to_metric_families

from copylift.access.keys import create_key
from copylift.catalog.copy import add_versions, make_live, record_checks
from copylift.events import inbox
from copylift.serving.exploration import end_exploration, open_period, start_exploration
from copylift.serving.storefront import Storefront
from copylift.stats.allocation import evenly
from copylift.store.imports import importing
from copylift_services.api.flags import OFREP
from tests.api.support import approved, do, event, refusal, send, shown, start, stored
from tests.conftest import Command


def new_key(api, **options):
    text = do(api, create_key, "public", **options)[1]
    api.until(lambda: api.get(f"/api/features/{text}").ok)
    return text


def test_a_list_is_answered_in_order_by_get_and_by_post(api):
    asked = ["P0002", "nothing", "P0001"]
    got = api.get("/v1/copy", api.public, params={"visitor_id": "123", "product_id": asked, "html": "true"})
    posted = api.post("/v1/copy", api.secret, json={"visitor_id": 123, "product_ids": asked, "html": True})
    assert got.json() == posted.json()
    assert got.headers["cache-control"] == "no-store"
    rows = pl.DataFrame({"visitor_id": "123", "product_id": asked})
    expected = Storefront(api.workspace).choose(rows).drop("visitor_id").to_dicts()
    assert [{name: copy[name] for name in expected[0]} for copy in got.json()["copy"]] == expected
    assert [copy["ticket"] is not None for copy in got.json()["copy"]] == [True, False, True]
    assert shown(api, "", "P0001")["ticket"] is None


def test_changes_and_the_switch_reach_the_server_and_unapproved_copy_does_not(api):
    own, copylift = shown(api, "v", "P0003"), Command(api.workspace.settings)
    draft = do(api, add_versions, pl.DataFrame({"product_id": ["P0003"], "text": ["Unread"]}), "model")
    do(api, make_live, pl.concat([draft, approved(api, "P0004", "Shipped")]))
    api.until(lambda: shown(api, "v", "P0004")["text"] == "Shipped")
    assert shown(api, "v", "P0003") == own
    start(api, "switched", approved(api, "P0003", "Tested"))
    api.until(lambda: shown(api, "v", "P0003")["arm"])
    assert (own["replace"], shown(api, "v", "P0004")["replace"]) == (False, True)

    assert copylift.json("original", "on")["tests"] == ["switched"]
    api.until(lambda: shown(api, "v", "P0003") == own)
    assert ", has " in shown(api, "v", "P0004")["text"]
    api.until(lambda: "rules" not in api.get(f"/api/features/{api.public}").json()["features"]["switched"])
    assert "live copy" in copylift.text("original", "off")
    api.until(lambda: shown(api, "v", "P0004")["text"] == "Shipped")


def test_a_view_records_what_was_served_whatever_has_changed_or_is_claimed(api):
    candidates, now = approved(api, "P0005", "One", "Two"), datetime.now(UTC)
    do(api, start_exploration, "spring", evenly(candidates), 1.0, now)
    served = api.until(lambda: (copy := shown(api, "ann", "P0005"))["probability"] and copy)
    do(api, open_period, "spring", candidates.with_columns(probability=pl.Series([0.9, 0.1])), now)
    api.until(lambda: shown(api, "ann", "P0005")["probability"] != 0.5)
    do(api, end_exploration, "spring", now)
    do(api, record_checks, candidates.with_columns(problem=pl.lit("untrue")))

    claims = {"product_id": "P0006", "copy_id": "forged", "probability": 0.01}
    ticket = served["ticket"]
    changed = ticket[:20] + ("A" if ticket[20] != "A" else "B") + ticket[21:]
    receipt = send(
        api,
        api.secret,
        event("ann", ticket=ticket, experiment="t", arm="b", **claims),
        event("ann", **claims),
        event("ann", ticket=changed),
        event("bob", ticket=ticket),
        event("ann", ticket="é"),
    )
    assert [rejected["index"] for rejected in receipt["rejected"]] == [2, 3, 4]
    tracked = {"event": "Product Viewed", "anonymousId": "ann", "properties": claims | {"ticket": ticket}}
    assert api.post("/v1/track", auth=(api.public, ""), json=tracked).status_code == 200
    seen = ("P0005", served["copy_id"], 0.5, None)
    assert stored(api, "ann", "product_id, copy_id, probability, arm") == [seen, seen, ("P0006", *[None] * 3)]


def test_a_repeat_counts_once_and_a_sale_is_credited_to_its_view(api):
    copy = shown(api, "cat", "P0007")
    view = event("cat", ticket=copy["ticket"], traits={"country": "DE", "member": True})
    order = event("cat", "order", product_id="P0007", order_id=1001, amount=19.99)
    for _ in range(2):
        assert send(api, api.secret, view, view)["accepted"] == 2
        assert api.post("/v1/events", api.secret, json=order).json() == {"accepted": 1, "rejected": []}
        assert stored(api, "cat", "copy_id, amount", "order_lines") == [(copy["copy_id"], Decimal("19.99"))]
    assert stored(api, "cat", "type, traits") == [
        ("order", None),
        ("view", '{"country":"DE","member":"true"}'),
    ]


BAD = {
    "event_id": [{"event_id": None}, {"event_id": "a\x01"}, {"event_id": "x" * 600}],
    "type": [{"type": " "}, {"type": 7}],
    "timestamp": [
        {"timestamp": "01/02/2025"},
        {"timestamp": "2025-03-01T10:00:00"},
        {"timestamp": "2025-13-45T00:00Z"},
        {"timestamp": 10**30},
        {"timestamp": "0001-01-01T00:00:00Z"},
        {"timestamp": "0002-03-01T00:00:00Z"},
    ],
    "amount": [{"amount": "1,234"}, {"amount": "NaN"}, {"amount": 1e300}, {"type": "order", "amount": -1}],
    "quantity": [{"quantity": 1.5}, {"quantity": "many"}, {"quantity": 10**400}],
    "traits": [{"traits": {"a\0": 1}}, {"traits": {"a": []}}, {"traits": dict.fromkeys(map(str, range(99)))}],
    "visitor_id": [{"visitor_id": ["dan"]}],
    "colour": [{"colour": "red"}],
    "NaN": [{"amount": float("nan")}, {"product_id": "\ud83d"}],
}


def test_a_bad_event_is_named_and_costs_no_other(api):
    named = [(field, event("dan") | fields) for field, cases in BAD.items() for fields in cases]
    good = event("dan", "order", amount="12345678901234.123456", timestamp="2025-03-01T10:00:00+01:00")
    body = json.dumps([*(sent for _, sent in named), good, 7]).replace(
        '"12345678901234.123456"', good["amount"]
    )
    receipt = api.post("/v1/events", api.secret, data=body).json()
    assert [rejected["index"] for rejected in receipt["rejected"]] == [*range(len(named)), len(named) + 1]
    for (field, _), rejected in zip(named, receipt["rejected"], strict=False):
        assert field in rejected["reason"]
    assert stored(api, "dan", "amount, occurred_at") == [
        (Decimal(good["amount"]), datetime(2025, 3, 1, 9, tzinfo=UTC))
    ]
    assert refusal(api.post("/v1/events", api.secret, json=event("dan", quantity=-1))) == (400, "quantity")


def test_a_single_event_is_read_as_it_is_in_a_batch(api):
    for wrapping in ("{}", "[{}]"):
        sent = json.dumps(event("dot", timestamp="NOW")).replace('"NOW"', "1700000000.500000000")
        assert api.post("/v1/events", api.secret, data=wrapping.format(sent)).json()["accepted"] == 1
    assert stored(api, "dot", "occurred_at") == [(datetime.fromtimestamp(1700000000.5, UTC),)] * 2


def test_segments_odd_figures_and_messages_cost_no_other(api):
    def order(number, revenue):
        properties = {"order_id": f"s{number}", "revenue": revenue}
        return {"event": "Order Completed", "userId": "eve", "properties": properties}

    viewed = {
        "event": "Product Viewed",
        "userId": "eve",
        "properties": {"price": float("nan"), "sku": "\ud83d"},
    }
    batch = [order(1, "1,234"), order(2, "7,5"), order(3, 1.234), viewed, dict(viewed), None, {"type": {}}]
    batch.append(viewed | {"padding": "x" * 200_000})
    body = gzip.compress(json.dumps({"batch": batch, "writeKey": api.secret}).encode())
    reply = api.post("/v1/batch", data=body, headers={"Content-Encoding": "gzip"})
    assert [rejected["index"] for rejected in reply.json()["rejected"]] == [0, 1, 5, 6, 7]
    assert stored(api, "eve", "type, amount") == [("order", Decimal("1.234")), ("view", None), ("view", None)]


def test_requests_that_share_a_commit_each_get_their_own_receipt(api):
    def post(number):
        events = [event("fay", **({"type": ""} if index == number else {})) for index in range(20)]
        return requests.post(f"{api.url}/v1/events?key={api.public}", json=events).json()

    with ThreadPoolExecutor(20) as threads:
        receipts = list(threads.map(post, range(20)))
    assert receipts == [
        {"accepted": 19, "rejected": [{"index": n, "reason": "type is blank"}]} for n in range(20)
    ]
    assert len(stored(api, "fay", "event_id")) == 380


def test_a_public_key_adds_no_revenue_and_cannot_keep_an_order_out(api):
    order = {
        "event_id": "order-7",
        "type": "order",
        "order_id": "7",
        "product_id": str(uuid.uuid4()),
        "amount": 30,
    }
    forged = [
        order | {"type": kind, "visitor_id": "gus", "amount": 9999} for kind in (" Or\0der", "impression")
    ]
    forged[0]["event_id"] = "claim"
    assert send(api, api.public, *forged, order | {"type": "refund"})["rejected"][0]["index"] == 2
    assert stored(api, "gus", "amount", "order_lines") == []
    send(api, api.secret, order)
    assert stored(api, "gus", "amount", "order_lines") == [(30,)]
    send(api, new_key(api, count_revenue=True), event("hal", "order", amount=5))
    assert stored(api, "hal", "amount", "order_lines") == [(5,)]


def test_a_browsers_clock_is_corrected_and_its_agent_is_read(api):
    now, hour = datetime.now(UTC), timedelta(hours=1)

    def post(visitor, stamped, **more):
        body = {"events": [event(visitor, timestamp=stamped.isoformat())], **more}
        return api.post("/v1/events", api.public, json=body, headers={"User-Agent": "Googlebot/2.1"})

    post("ida", now + 4 * hour, sent_at=(now + 5 * hour).isoformat())
    post("ida", now + 9 * hour)
    assert refusal(post("ida", now - timedelta(days=8))) == (400, "timestamp")
    found = stored(api, "ida", "occurred_at, bot")
    assert [(round((at - now) / hour), bot) for at, bot in found] == [(-1, "Googlebot/"), (0, "Googlebot/")]


def test_an_import_does_not_hold_up_an_order(api):
    with importing(api.workspace, "events", "a large file"):
        send(api, api.secret, event("joe", "order", amount=8))
        assert not inbox.admit(api.workspace)
    api.until(lambda: inbox.read_backlog(api.workspace) == inbox.Backlog())
    assert stored(api, "joe", "amount", "order_lines") == [(8,)]


def test_a_key_is_shown_once_and_works_from_its_origins_until_it_is_revoked(api):
    copylift = Command(api.workspace.settings)
    made = copylift.json("keys", "create", "--scope", "public", "--origin", "HTTPS://*.Shop.example:443/")

    def status(origin, key=made["key"]):
        return api.get("/v1/copy?product_id=P0001", key, headers={"Origin": origin}).status_code

    api.until(lambda: status("https://www.shop.example") == 200)
    assert [status(origin) for origin in ("http://localhost:3000", api.url)] == [200, 200]
    others = ("https://evilshop.example", "https://a.shop.example.net", "null", "http://localhost.example")
    assert {status(origin) for origin in others} == {403}
    assert status("http://localhost:3000", api.secret) == 403
    assert made["key"] not in str(do(api, lambda db: db.exec_driver_sql("TABLE api_keys").all()))
    assert copylift.json("keys", "revoke", made["key_id"])["revoked_at"]
    api.until(lambda: status("https://www.shop.example") == 401)
    assert made["key"] not in api.log_text()


@pytest.mark.parametrize(
    ("method", "path", "options", "expected"),
    [
        ("GET", "/v1/copy", {}, (400, "product_id")),
        ("GET", "/v1/copy?product_id=%FF", {}, (400, "query")),
        ("GET", "/v1/copy?product_id=a&html=maybe", {}, (400, "html")),
        ("GET", f"/v1/copy?product_id=a&visitor_id={'v' * 513}", {}, (400, "visitor_id")),
        ("GET", "/v1/copy?product_id=a&key=wrong", {}, (401, "key")),
        ("POST", "/v1/copy", {"json": {"product_ids": ["a"] * 201}}, (400, "product_ids")),
        ("POST", "/v1/copy", {"json": {"visitor_id": "v"}}, (400, "product_ids")),
        ("POST", "/v1/copy", {"data": b'{"product_ids": ["\xff"]}'}, (400, "body")),
        ("POST", "/v1/events", {"data": "[" * 100_000}, (400, "body")),
        ("POST", "/v1/events", {"json": {"events": [], "\ud800": 1}}, (400, "body")),
        ("POST", "/v1/events", {"json": {"events": 7}}, (400, "events")),
        ("POST", "/v1/events", {"json": {"events": [], "sent_at": "noon"}}, (400, "sent_at")),
        ("POST", "/v1/events", {"json": [0] * 5001}, (400, "events")),
        ("POST", "/v1/events", {"data": b"x", "headers": {"Content-Encoding": "gzip"}}, (400, "body")),
        (
            "POST",
            "/v1/events",
            {"data": b"x", "headers": {"Content-Encoding": "br"}},
            (415, "Content-Encoding"),
        ),
        ("POST", "/v1/batch", {"json": {"batch": {}}}, (400, "batch")),
        ("POST", "/v1/batch", {"data": "NaN"}, (400, "body")),
        ("POST", "/ofrep/v1/evaluate/flags", {"json": {"context": []}}, (400, "context")),
        ("POST", "/ofrep/v1/evaluate/flags", {"json": {}}, (400, "context.targetingKey")),
        ("GET", "/metrics", {}, (403, "key")),
        ("DELETE", "/v1/events", {}, (405, None)),
    ],
    ids=lambda value: value[:30] if isinstance(value, str) else "",
)
def test_a_malformed_request_is_told_which_field(api, method, path, options, expected):
    assert refusal(api.request(method, path, api.public, **options)) == expected


def test_a_body_is_limited_however_it_comes_and_a_secret_stays_out_of_urls(api):
    large = b"[" + b" " * (1 << 20) + b"]"
    zipped = {"data": gzip.compress(large * 20), "headers": {"Content-Encoding": "gzip"}}
    for options in (zipped, {"data": iter([large])}, {"data": large}):
        assert requests.post(f"{api.url}/v1/events?key={api.public}", **options).status_code == 413
    assert api.post("/v1/events", api.public, data=iter([b"[", b"]"])).status_code == 200
    assert refusal(api.get("/v1/copy", params={"key": api.secret, "product_id": "a"})) == (401, "key")


def test_a_public_key_may_be_in_the_query_of_any_endpoint(api):
    bodies = {"/v1/track": {"event": "Seen", "userId": "lou"}, OFREP: {"context": {"targetingKey": "lou"}}}
    for path, body in bodies.items():
        assert api.post(path, params={"key": api.public}, json=body).status_code == 200
        assert refusal(api.post(path, params={"key": api.secret}, json=body)) == (401, "key")


def test_a_preflight_needs_no_key(api):
    asked = {"Origin": "https://shop.example", "Access-Control-Request-Headers": "authorization"}
    headers = api.request("OPTIONS", "/v1/events", headers=asked).headers
    assert (headers["access-control-allow-origin"], headers["access-control-allow-headers"]) == (
        "*",
        "authorization",
    )


def test_an_address_is_limited_by_the_proxys_word_and_not_its_own(api):
    def get(forwarded, key=api.public):
        return api.get("/v1/copy?product_id=a", key, headers={"X-Forwarded-For": forwarded})

    def exhausted():
        flood = {"json": [0] * 5000, "headers": {"X-Forwarded-For": "2001:db8::1"}}
        api.post("/v1/events", api.public, **flood)
        replies = get("192.0.2.9, 2001:db8::2"), get("2001:db8::1, 192.0.2.9"), get("2001:db8::1", api.secret)
        return replies[0].status_code == 429 and replies

    limited, other, trusted = api.until(exhausted)
    assert 1 <= int(limited.headers["retry-after"]) <= 10
    assert (other.status_code, trusted.status_code) == (200, 200)


@pytest.mark.parametrize(("number", "path"), list(enumerate(["/v1/copy", "/v1/events", "/v1/batch", OFREP])))
def test_a_malformed_body_counts_by_its_size(api, number, path):
    sender = {"X-Forwarded-For": f"198.51.100.{number}", "Content-Encoding": "gzip"}
    body = gzip.compress(b" " * 1_000_000)
    statuses = [api.post(path, api.public, data=body, headers=sender).status_code for _ in range(6)]
    assert (statuses[0], 429 in statuses) == (400, True)


def test_metrics_count_requests_and_events(api):
    def read():
        families = text_string_to_metric_families(api.get("/metrics", api.secret).text)
        return {(s.name, *s.labels.values()): s.value for family in families for s in family.samples}

    send(api, api.secret, event("kim"))
    time.sleep(0.6)
    accepted, asked = ("copylift_events_total", "accepted"), ("copylift_requests_total", "events", "200")
    before = api.until(lambda: (found := read()).get(asked) and found)
    send(api, api.secret, event("kim"), event("kim"))
    after = api.until(lambda: (found := read())[asked] > before[asked] and found)
    assert after[accepted] - before[accepted] >= 2
    assert after["copylift_request_seconds_count", "events"] >= after[asked]
    assert (after["copylift_products",], after["copylift_database_up",]) == (24, 1)
    assert api.get("/readyz").status_code == api.get("/healthz").status_code == 200


def test_a_port_that_is_taken_is_refused(api):
    assert "already in use" in Command(api.workspace.settings).error("serve", "--port", api.port)
