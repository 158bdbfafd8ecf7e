"""A whole shop on the real server: its pages in Chromium, its webhooks, and the doctor."""

import json
import os
import re
import threading
from contextlib import contextmanager
from dataclasses import replace
from datetime import UTC, datetime, timedelta
from pathlib import Path

import polars as pl
import pytest
import requests
from playwright.sync_api import expect
from pydantic import SecretStr

from copylift.access.keys import create_key, read_keys
from copylift.events import activity
from copylift.events.formats.webhook import signature
from copylift.events.loading import load_events
from copylift.experiments import lifecycle
from copylift.experiments.enrolment import assigner_for
from copylift.experiments.readout import read_out
from copylift.files.images import decode_image
from copylift.serving import probe
from copylift.serving.linkage import read_linkage
from copylift.serving.switch import set_original_only
from copylift.store.schema.events import events
from copylift_services.doctor.examining import examine
from copylift_services.example_shop.pictures import picture
from copylift_services.example_shop.shop import Shop
from copylift_services.example_shop.stock import IMAGE_TEST, PRODUCTS, TEST, stock
from tests.api.running import serving
from tests.api.support import event, refusal, send, shown
from tests.conftest import Command
from tests.events.deliveries import SHOPIFY_ID, shopify_order, woo_order
from tests.events.support import copy_totals, derived, lines, load, order, view

SECRETS = {"shopify": "hush", "woocommerce": "s&cret é"}
HEADERS = {
    "shopify": ("X-Shopify-Hmac-Sha256", "X-Shopify-Topic"),
    "woocommerce": ("X-WC-Webhook-Signature", "X-WC-Webhook-Topic"),
}


@pytest.fixture(scope="module")
def api(server, tmp_path_factory):
    secrets = {f"COPYLIFT_{name.upper()}_WEBHOOK_SECRET": secret for name, secret in SECRETS.items()}
    with server.workspace(tmp_path_factory.mktemp("shop")) as workspace:
        stock(workspace)
        with serving(workspace, **secrets) as running:
            yield running


@contextmanager
def open_shop(service, public, secret=""):
    with Shop(0, service, public, secret) as shop:
        threading.Thread(target=shop.serve_forever, args=(0.02,), daemon=True).start()
        yield shop
        shop.shutdown()


def be_patient(page):
    """A busy machine may take longer than a shopper would wait."""
    page.add_init_script(
        "new MutationObserver(() => document.scripts[0]?.setAttribute('data-timeout', 60000))"
        ".observe(document, {childList: true, subtree: true})"
    )


def become(page, shop, workspace, arm, number=0):
    with workspace.engine.connect() as connection:
        assigner = assigner_for(connection, TEST)
    visitor = [one for one in map("shopper-{}".format, range(99)) if assigner.arm(one) == arm][number]
    page.context.add_cookies([{"name": "copylift_visitor", "value": visitor, "url": shop.url}])


def deliver(api, sender, topic, payload, secret=None, address=None):
    body = json.dumps(payload).encode()
    signed = signature(body, secret or SECRETS[sender])
    headers = dict(zip(HEADERS[sender], (signed, topic), strict=True)) | {"X-Forwarded-For": address}
    headers["Connection"] = "close"
    return api.post(f"/webhooks/{sender}", data=body, headers=headers)


def recipe(language):
    manual = (Path(__file__).parents[2] / "docs" / "storefront.md").read_text()
    return re.search(f"```{language}\n(.*?)```", manual, re.DOTALL)[1]


def states(diagnosis):
    return {link.name: link.state for link in diagnosis.links}


def test_a_visitor_sees_a_variant_buys_and_appears_in_the_readout(api, page):
    description = page.locator("[data-copylift]")
    be_patient(page)
    with open_shop(api.url, api.public, api.secret) as shop:
        texts = {"own": PRODUCTS["mug"].markup, "variant": "<p>Room for a long coffee"}
        for number, (arm, start) in enumerate([*texts.items()] * 2):  # an estimate takes two in each arm
            become(page, shop, api.workspace, arm, number)
            with page.expect_response(re.compile("/v1/events")):
                page.goto(f"{shop.url}/products/mug")
            assert description.inner_html().startswith(start)
        page.get_by_role("button", name="Buy").click()
        expect(page.get_by_role("heading")).to_have_text("Thank you")
        api.until(lambda: lines(api.workspace, "amount") == [18])

    readout = read_out(api.workspace, TEST)
    assert readout.arms == {"own": 2, "variant": 2}
    revenue = next(result for result in readout.results if result.metric == "revenue_per_visitor")
    assert (revenue.control, revenue.treatment) == (0, 9)
    assert lines(api.workspace, "arm") == ["variant"]


def test_the_script_is_served_packed_and_cached(api):
    first = api.get("/copylift.js")
    assert int(first.headers["content-length"]) < 5000
    assert "data-copylift" in first.text
    assert api.get("/copylift.js", headers={"If-None-Match": first.headers["etag"]}).status_code == 304


def test_only_signed_deliveries_are_stored_and_the_pixel_recipe_names_the_buyer(api, page):
    now = datetime.now(UTC).isoformat()
    bought_now, through_cart = shopify_order(visitor=None, created_at=now), woo_order(number="W-7")
    for sender, topic, payload in (
        ("shopify", "orders/create", bought_now),
        ("woocommerce", "order.updated", through_cart),
    ):
        forged = payload | {"id": 9, "name": "forged", "number": "forged"}
        assert deliver(api, sender, topic, forged, "wrong").status_code == 401
        assert api.post(f"/webhooks/{sender}", api.secret, json=forged).status_code == 401
        assert [deliver(api, sender, topic, payload).json()["accepted"] for _ in range(2)] == [1, 1]
        assert "currency" in deliver(api, sender, topic, forged | {"currency": "euros"}).json()["message"]
    assert api.post("/webhooks/woocommerce", data="webhook_id=3").status_code == 200
    assert deliver(api, "shopify", "products/update", {}).json()["ignored"]

    with api.workspace.engine.begin() as connection:
        key = create_key(connection, "public", origins=["null"])[1]
    api.until(lambda: api.get("/v1/copy?product_id=mug", key).ok)
    completed = {"data": {"checkout": {"order": {"id": f"gid://shopify/OrderIdentity/{SHOPIFY_ID}"}}}}
    sandbox = f"""const browser = {{cookie: {{get: async () => "cy"}}}};
        const analytics = {{subscribe: (name, listener) => listener({json.dumps(completed)})}};"""
    pixel = recipe("js").replace("https://copy.shop.example", api.url).replace("cl_public_...", key)
    page.goto(f"{api.url}/healthz")
    page.set_content('<iframe sandbox="allow-scripts" srcdoc="<p>Thank you</p>"></iframe>')
    frame = page.frame_locator("iframe").get_by_text("Thank you")
    # Only once Playwright has attached to the frame, or it can lose the frame's first request.
    with page.expect_response(re.compile("/v1/events")) as sent:
        frame.evaluate(f"() => {{{sandbox}{pixel}}}")
    assert (sent.value.status, sent.value.request.all_headers()["origin"]) == (200, "null")
    sold = [line for line in lines(api.workspace, "order_id", "visitor_id", "amount") if line[2] != 18]
    assert sold == [("1001", "cy", 9), ("1001", "cy", 36), ("W-7", "ann", 9), ("W-7", "ann", 36)]


def test_an_address_over_its_limit_loses_no_signed_delivery(api):
    address, large = "192.0.2.1", {"note": " " * 900_000}
    sender = {"X-Forwarded-For": address, "Connection": "close"}

    def status(send):
        """An early refusal leaves the body unread, and may close the connection before it is all sent."""
        try:
            return send().status_code
        except requests.ConnectionError:
            return 429

    def while_limited():
        status(lambda: api.post("/v1/events", api.public, json=large, headers=sender))
        signed = deliver(api, "woocommerce", "product.updated", large, address=address)
        assert signed.status_code == 200
        return api.get("/v1/copy?product_id=mug", api.public, headers=sender).status_code == 429

    api.until(while_limited)
    forged = [
        status(lambda: deliver(api, "shopify", "orders/create", large, "wrong", address)) for _ in range(8)
    ]
    assert set(forged) == {401, 429}


def test_the_recipe_for_rendering_on_the_server(api):
    names = {}
    exec(recipe("python").replace("timeout=0.3", "timeout=60"), names)

    def rendered(visitor, key=api.secret):
        html = names["description"](api.url, key, visitor, "mug", "<b>Own</b>")
        return re.fullmatch(r'<div data-copylift="mug"( data-copylift-ticket=".+")?>(.{10}).*', html).groups()

    pages = [rendered(f"v{number}") for number in range(8)]
    assert {text for ticket, text in pages if ticket} == {"<b>Own</b>", "<p>Room fo"}
    assert rendered(None) == rendered("v1", "revoked") == (None, "<b>Own</b>")


@pytest.mark.parametrize("way", [None, "shopify", "woocommerce"])
def test_the_doctor_follows_a_visitor_whom_nothing_counts(api, way, monkeypatch):
    workspace = api.workspace
    if way:
        settings = workspace.settings.model_copy(update={f"{way}_webhook_secret": SecretStr(SECRETS[way])})
        workspace = replace(workspace, settings=settings)

    def counted():
        readout = read_out(workspace, TEST)
        with workspace.engine.connect() as connection:
            stored = activity.totals(connection), read_keys(connection)
        return readout, stored, derived(workspace), copy_totals(workspace)

    before = counted()
    if way == "shopify":  # as if it were killed before it could tidy up
        monkeypatch.setattr(probe, "forget", lambda *_: None)
    with open_shop(api.url, api.public) as shop:
        diagnosis = examine(workspace, api.url, f"{shop.url}/products/apron")
    assert states(diagnosis) == dict.fromkeys(["page", "server", "copy", "view", "order", "readout"], "ok")
    assert (way or "secret key") in diagnosis.links[4].detail.lower()
    assert f"{TEST} would count" in diagnosis.links[5].detail
    assert counted() == before
    with workspace.engine.begin() as connection:
        assert connection.execute(events.delete().filter_by(bot="copylift doctor")).rowcount == 2 * (
            way == "shopify"
        )


def test_the_doctor_names_the_broken_link(api, server, tmp_path, monkeypatch):
    def broken(workspace=api.workspace, url=api.url, page=None):
        diagnosis = examine(workspace, url, page)
        return diagnosis.broken, next(link.detail for link in diagnosis.links if link.state == "broken")

    def expect_broken(link, words, **options):
        name, detail = broken(**options)
        assert (name, words in detail) == (link, True), detail

    with open_shop(api.url, "cl_public_revoked") as shop:
        expect_broken("page", "No element", page=shop.url)
        expect_broken("copy", "unknown or revoked", page=f"{shop.url}/products/mug")
        expect_broken("server", "not copylift's", url=shop.url)
        shop.public_key = api.secret
        expect_broken("page", "secret key", page=f"{shop.url}/products/mug")
    other_secret = api.workspace.settings.model_copy(update={"shopify_webhook_secret": SecretStr("old")})
    expect_broken("order", "signature", workspace=replace(api.workspace, settings=other_secret))

    def switch(on):
        with api.workspace.engine.begin() as connection:
            set_original_only(connection, on)
        asked = "/v1/copy?product_id=mug&visitor_id=v"
        api.until(lambda: (api.get(asked, api.public).json()["copy"][0]["arm"] is None) == on)

    switch(True)
    expect_broken("copy", "copylift original off")
    switch(False)
    monkeypatch.setattr("copylift_services.doctor.calls.CATCH_UP_SECONDS", 0)
    with server.workspace(tmp_path) as elsewhere:
        expect_broken("server", "another workspace", workspace=elsewhere)


def test_the_doctor_reports_orders_without_a_visitor(workspace):
    stock(workspace)
    load(workspace, view(), *(order(order_id=f"o{number}", visitor=None) for number in range(6)))
    assert "No order names a visitor" in read_linkage(workspace).fault()[1]
    load(
        workspace,
        order(order_id="a"),
        order(order_id="a", product="apron"),
        order(order_id="b", visitor="bob", product="pen"),
    )
    traffic = read_linkage(workspace)
    assert (traffic.orders_without_view, traffic.orders_of_unknown_products, traffic.fault()) == (1, 1, None)
    assert traffic.share_without_visitor == 6 / 8
    load(workspace, view(24 * 5))
    assert "last order was on 2025-03-03" in read_linkage(workspace).fault()[1]


def test_images_are_served_for_good_and_safely(api):
    image = picture("mug", on_a_table=True)
    reply = api.get(f"/v1/images/{image.digest}")
    assert (reply.content, reply.headers["content-type"]) == (image.content, "image/png")
    assert ("immutable" in reply.headers["cache-control"], reply.headers["x-content-type-options"]) == (
        True,
        "nosniff",
    )
    assert (
        api.get(f"/v1/images/{image.digest}", headers={"If-None-Match": reply.headers["etag"]}).status_code
        == 304
    )
    assert decode_image(api.get(f"/v1/images/{image.digest}?size=160").content).size == (160, 160)
    assert refusal(api.get(f"/v1/images/{image.digest}?size=7")) == (400, "size")
    assert api.request("HEAD", f"/v1/images/{image.digest}").headers["etag"] == reply.headers["etag"]
    assert [api.get(f"/v1/images/{name}").status_code for name in ("0" * 64, "%00", "")] == [404] * 3
    assert refusal(api.get("/v1/copy?product_id=mug&field=title", api.public)) == (400, "field")
    own, unknown = (shown(api, "v", product, field="short_title") for product in ("mug", "pen"))
    assert (own["text"], own["replace"], bool(own["ticket"]), unknown["ticket"]) == (None, False, True, None)


def test_two_images_are_tested_from_exposure_to_verdict(api, page):
    """Most who see the table buy, and few of the others. All but IN_BROWSER just make the script's calls."""
    be_patient(page)
    workspace, table = api.workspace, f"/v1/images/{picture('mug', on_a_table=True).digest}"
    with workspace.engine.connect() as connection:
        assigner = assigner_for(connection, IMAGE_TEST)
    impressions, before = [], len(lines(workspace, "amount"))
    with open_shop(api.url, api.public, api.secret) as shop:

        def browse(visitor, buys):
            page.context.add_cookies([{"name": "copylift_visitor", "value": visitor, "url": shop.url}])
            with page.expect_response(re.compile("/v1/events")):
                page.goto(shop.url)
            image = page.wait_for_function(
                "(mug = document.images[0]).naturalWidth && mug.complete && mug.currentSrc"
            )
            assert image.json_value() == (
                f"{api.url}{table}?size=160" if assigner.arm(visitor) == "new" else f"{shop.url}/images/mug"
            )
            if buys:
                page.get_by_role("link", name="Stoneware mug").click()
                page.get_by_role("button", name="Buy").click()
                expect(page.get_by_role("heading")).to_have_text("Thank you")

        visitors = [f"looker-{number}" for number in range(100)]
        buyers = [
            one for number, one in enumerate(visitors) if (number % 5 == 4) != (assigner.arm(one) == "new")
        ]
        in_browser = visitors[: int(os.environ.get("IN_BROWSER", 4))]
        assert {assigner.arm(one) for one in in_browser} == {"live", "new"}
        for visitor in visitors:
            if visitor in in_browser:
                browse(visitor, visitor in buyers)
            else:
                ticket = shown(api, visitor, "mug", field="artwork")["ticket"]
                impressions.append(event(visitor, "impression", ticket=ticket))
        orders = [
            event(one, "order", product_id="mug", order_id=one, amount=18)
            for one in buyers
            if one not in in_browser
        ]
        for batch in filter(None, (impressions, orders)):
            send(api, api.secret, *batch)
        api.until(lambda: len(lines(workspace, "amount")) == before + len(buyers))

    later = datetime.now(UTC) + timedelta(days=2, hours=1)  # when every window has closed
    passer_by = event("passer-by", timestamp=later, product_id="mug")
    load_events(workspace, [pl.DataFrame([passer_by])], "test")
    readout = read_out(workspace, IMAGE_TEST, later)
    assert (readout.verdict, readout.winner, readout.visitors) == ("ship", "new", 100), readout.sentence
    result = readout.results[0]
    assert round(result.control * readout.arms["live"] + result.treatment * readout.arms["new"]) == len(
        buyers
    )
    with workspace.engine.begin() as connection:
        lifecycle.ship(connection, IMAGE_TEST, readout.winner, readout)
    api.until(lambda: shown(api, "", "mug", field="artwork")["image"] == table)


def test_with_the_service_stopped_the_page_shows_its_own_copy_and_still_sells(api, page):
    """Last, since it stops the module's server."""
    with open_shop(api.url, api.public, api.secret) as shop:
        become(page, shop, api.workspace, "variant")
        api.stop()
        page.goto(f"{shop.url}/products/mug")
        description = page.locator("[data-copylift]")
        expect(description).to_have_css("opacity", "1")
        assert description.inner_html() == PRODUCTS["mug"].markup
        page.get_by_role("button", name="Buy").click()
        expect(page.get_by_role("heading")).to_have_text("Thank you")

    doctor = Command(api.workspace.settings).start("doctor", "--url", api.url, "--json")
    diagnosis = json.loads(doctor.communicate()[0])
    assert (doctor.returncode, diagnosis["broken"]) == (1, "server")
