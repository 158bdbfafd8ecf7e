"""The script in Chromium, against a stand-in for the service that can be made slow or broken."""

import gzip
import json
import threading
import time
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import pytest
from playwright.sync_api import expect

from copylift_services.api.script import SOURCE
from copylift_services.example_shop.pictures import picture

OWN = '<div id="d" data-copylift="mug"><b>Own</b> words</div>'
BELOW = '<div style="height:2000px"></div>'
PAUSE = "<!--pause-->"
TWO_GLANCES = 650

# Notes each text that a frame is about to show.
WATCH = """window.shown = new Set();
(function frame() {
  const element = document.getElementById("d");
  if (element?.textContent && getComputedStyle(element).opacity !== "0") shown.add(element.textContent);
  requestAnimationFrame(frame);
})();"""


class Site(ThreadingHTTPServer):
    """The shop's pages at one origin, and the service at another."""

    def __init__(self, page):
        super().__init__(("127.0.0.1", 0), Handler)
        self.page, self.calls, self.events, self.statuses = page, [], [], {}
        self.texts = {"mug": "New mug\nSecond line", "cap": "New cap"}
        self.answering, self.streaming, self.loading = (threading.Event() for _ in range(3))
        for gate in (self.answering, self.streaming, self.loading):
            gate.set()

    def open(self, body, tag='data-consent="granted"', head="", wait="load"):
        timeout = "" if "data-timeout" in tag else 'data-timeout="60000"'
        source = f"http://localhost:{self.server_port}/copylift.js"
        self.html = (
            f'<!doctype html>{head}<script src="{source}" data-key="k" {timeout} {tag}></script>{body}'
        )
        self.page.goto(f"http://127.0.0.1:{self.server_port}/", wait_until=wait)

    def until(self, condition):
        give_up = time.monotonic() + 20
        while not condition():
            assert time.monotonic() < give_up
            self.page.wait_for_timeout(20)

    def seen(self, count):
        self.until(lambda: len(self.events) >= count)
        return [(event["type"], event.get("product_id"), event.get("ticket")) for event in self.events]

    def shown(self):
        return self.page.evaluate("new Promise(done => requestAnimationFrame(() => done([...shown])))")

    def copy(self, product_id, field):
        text = self.texts.get(product_id)
        image = {"image": f"/v1/images/{product_id}"} if field == "artwork" else {}
        return {
            "text": text or "The shop's own",
            "replace": bool(text),
            "ticket": f"for {product_id}",
        } | image


class Handler(BaseHTTPRequestHandler):
    def do_GET(self):
        if self.path == "/copylift.js":
            self.server.loading.wait()
            return self.answer(SOURCE, "text/javascript")
        if self.path.endswith(("own.png", "/v1/images/mug?size=160")):
            return self.answer(picture("mug", "own" not in self.path).content, "image/png")
        if self.path.startswith("/v1/images/"):
            return self.answer(b"", status=404)
        first, _, rest = self.server.html.partition(PAUSE)
        self.answer(first.encode(), "text/html; charset=utf-8")
        self.server.streaming.wait()
        return self.wfile.write(rest.encode())

    def do_POST(self):
        site, path = self.server, self.path.partition("?")[0]
        body = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
        site.calls.append((path, body))
        if site.statuses.get(path):
            return self.answer(b'{"message": "no"}', status=site.statuses[path].pop(0))
        if path == "/v1/copy":
            site.answering.wait()
            copy = [site.copy(one, body.get("field")) for one in body["product_ids"]]
            return self.answer(json.dumps({"copy": copy}).encode())
        if path == "/v1/events":
            site.events += body
        return self.answer(b"{}")

    def answer(self, body, kind="application/json", status=200):
        self.send_response(status)
        self.send_header("Content-Type", kind)
        self.send_header("Access-Control-Allow-Origin", "*")
        self.end_headers()
        self.wfile.write(body)

    def log_message(self, *_):
        pass


@pytest.fixture(scope="module")
def tab(tab):
    tab.add_init_script(WATCH)
    return tab


@pytest.fixture
def site(page):
    with Site(page) as running:
        threading.Thread(target=running.serve_forever, args=(0.02,), daemon=True).start()
        yield running
        for gate in (running.answering, running.streaming, running.loading):
            gate.set()
        running.shutdown()


def test_it_is_under_5_kb_gzipped():
    assert len(gzip.compress(SOURCE)) < 5000


def test_no_frame_shows_the_shops_text_while_the_answer_and_the_page_are_slow(site, page):
    site.answering.clear()
    site.streaming.clear()
    site.open(f'<h1>Mug</h1><div id="d" data-copylift="mug">Own {PAUSE}words</div>', wait="commit")
    site.until(lambda: site.calls and page.evaluate("performance.getEntriesByType('paint').length"))
    site.answering.set()
    page.wait_for_timeout(100)
    site.streaming.set()
    assert site.seen(1) == [("view", "mug", "for mug")]
    assert site.shown() == ["New mugSecond line"]
    assert page.inner_html("#d") == "<p>New mug</p><p>Second line</p>"
    [cookie] = page.context.cookies()
    assert site.calls[0][1]["visitor_id"] == site.events[0]["visitor_id"] == cookie["value"]


def test_a_listing_gets_its_titles_and_images_and_reports_impressions(site, page):
    site.texts = {"mug": "<b>Mug</b>", "cap": "New cap"}
    image = (
        '<img id="{}" width=50 height=50 src="/own.png" data-copylift="{}" data-copylift-field="artwork" {}>'
    )
    title = '<div id="{}" data-copylift="{}" data-copylift-field="short_title"><i>Own</i></div>'
    listing = [
        '<picture><source srcset="/own.png">'
        + image.format("a", "mug", 'srcset="/own.png 2x" data-copylift-drawn="false"')
        + "</picture>",
        image.format("lost", "cap", "data-copylift-drawn"),
        title.format("d", "mug"),
        title.format("kept", "pen"),
    ]
    site.open("".join(listing))
    assert sorted(site.seen(4)) == [("impression", one, f"for {one}") for one in ("cap", "mug", "mug", "pen")]
    asked = [
        (body["field"], body["drawn"], body["product_ids"]) for path, body in site.calls if path == "/v1/copy"
    ]
    assert sorted(asked) == [
        ("artwork", False, ["mug"]),
        ("artwork", True, ["cap"]),
        ("short_title", False, ["mug", "pen"]),
    ]
    assert (site.shown(), page.inner_html("#kept")) == (["<b>Mug</b>"], "<i>Own</i>")
    page.wait_for_function("a.currentSrc.endsWith('/v1/images/mug?size=160') && !a.getAnimations().length")
    expect(page.locator("#lost")).to_have_attribute("src", "/own.png")

    page.evaluate("a.src = '/lazy/own.png'")  # as a script that loads images late does
    page.wait_for_function("a.src.includes('/v1/images/mug')")
    page.evaluate("a.previousSibling.srcset = '/own.png'")
    page.wait_for_function("!a.previousSibling.srcset")
    page.evaluate("copylift.consent(false)")
    assert [
        page.get_attribute(*place) for place in (("#a", "src"), ("#a", "srcset"), ("source", "srcset"))
    ] == ["/lazy/own.png", "/own.png 2x", "/own.png"]


def test_text_stays_text_and_the_shops_own_markup_is_left_alone(site, page):
    site.texts = {"cap": '<img src=x onerror="throw 1">\n&amp;'}
    strict = """<meta http-equiv="Content-Security-Policy"
        content="style-src 'none'; require-trusted-types-for 'script'">"""
    cap = '<p id="c" data-copylift="cap" data-copylift-event="impression">Own</p>'
    rendered = '<p id="s" data-copylift="pen" data-copylift-ticket="from the server">Rendered</p>'
    site.open(OWN + cap + rendered + '<p data-copylift="mug">Again</p>', head=strict)
    assert sorted(site.seen(3)) == [
        ("impression", "cap", "for cap"),
        ("view", "mug", "for mug"),
        ("view", "pen", "from the server"),
    ]
    assert page.inner_html("#d") == "<b>Own</b> words"
    assert (page.inner_text("#c"), page.inner_text("#s")) == (site.texts["cap"], "Rendered")
    assert not page.locator("img").count()


@pytest.mark.parametrize("fault", ["slow", 500, 403])
def test_on_a_fault_the_shops_text_stays_and_no_version_is_credited(site, page, fault):
    if fault == "slow":
        site.answering.clear()
    else:
        site.statuses["/v1/copy"] = [fault]
    site.open(OWN, 'data-consent="granted"' + (' data-timeout="100"' if fault == "slow" else ""))
    site.until(site.shown)
    site.answering.set()
    assert site.seen(1) == [("view", "mug", None)]
    page.evaluate("d.outerHTML = d.outerHTML")
    assert site.shown() == ["Own words"]


def test_a_view_waits_until_the_text_can_really_be_seen(site, page):
    site.open(
        '<div id="faded" style="opacity:0"><p data-copylift="faded">Own</p></div>'
        '<div id="folded" style="height:0;overflow:hidden"><p data-copylift="folded">Own</p></div>'
        '<details><summary>More</summary><p data-copylift="closed">Own</p></details>'
        f'<div data-copylift="empty"></div>{BELOW}{OWN}'
    )
    site.seen(1)
    page.wait_for_timeout(TWO_GLANCES)
    assert [event["product_id"] for event in site.events] == ["empty"]
    page.evaluate("faded.style = folded.style = ''; document.querySelector('details').open = true")
    assert {product for _, product, _ in site.seen(4)} == {"empty", "faded", "folded", "closed"}
    page.evaluate(
        "Object.defineProperty(document, 'hidden', {value: true, configurable: true}); d.scrollIntoView()"
    )
    page.wait_for_timeout(TWO_GLANCES)
    assert len(site.events) == 4
    page.evaluate("delete document.hidden")
    assert site.seen(5)[4] == ("view", "mug", "for mug")


def test_without_consent_nothing_is_stored_or_sent(site, page):
    body = (
        OWN + '<input type="hidden" data-copylift-visitor>' + BELOW + '<p id="c" data-copylift="cap">Own</p>'
    )
    site.open(body, 'data-cart="/cart/update.js"')
    page.evaluate("copylift.track('add_to_cart'); copylift.consent(false)")
    page.wait_for_timeout(TWO_GLANCES)
    assert (site.calls, page.context.cookies()) == ([], [])
    assert page.evaluate("localStorage.length + sessionStorage.length") == 0

    page.evaluate("copylift.consent(true)")
    expect(page.locator("#c")).to_have_text("New cap")
    assert site.seen(1) == [("view", "mug", None)]
    assert site.shown() == ["Own words"]  # it was being read
    visitor = page.evaluate("copylift.visitor()")
    assert page.input_value("input") == visitor
    assert ("/cart/update.js", {"attributes": {"__copylift_visitor": visitor}}) in site.calls

    page.reload()
    assert site.seen(2)[1] == ("view", "mug", "for mug")
    assert site.events[1]["visitor_id"] == visitor
    page.evaluate("copylift.consent(false)")
    site.until(lambda: site.calls[-1] == ("/cart/update.js", {"attributes": {"__copylift_visitor": ""}}))
    assert (page.inner_html("#d"), page.input_value("input")) == ("<b>Own</b> words", "")
    assert page.context.cookies() == []


def test_pending_consent_holds_the_text_and_sends_nothing_meanwhile(site, page):
    site.open("<h1>Mug</h1>" + OWN, """data-consent="pending" data-traits='{"country": "DE"}'""")
    assert (site.shown(), site.calls, page.context.cookies()) == ([], [], [])
    page.evaluate("copylift.consent(true)")
    site.seen(1)
    assert site.shown() == ["New mugSecond line"]
    assert site.calls[0][1]["traits"] == site.events[0]["traits"] == {"country": "DE"}


def test_a_script_that_comes_late_holds_up_nothing_and_changes_no_text_on_screen(site, page):
    site.loading.clear()
    early = "<script>(window.copylift ||= []).push(copylift => copylift.consent(true))</script>"
    site.open(OWN + BELOW + '<p id="c" data-copylift="cap">Own</p>', "async", early, wait="domcontentloaded")
    site.until(lambda: page.evaluate("performance.getEntriesByType('paint').length"))
    site.loading.set()
    expect(page.locator("#c")).to_have_text("New cap")
    assert site.shown() == ["Own words"]


def test_pages_that_change_without_a_reload(site, page):
    site.open(OWN)
    site.seen(1)
    page.evaluate("d.innerHTML = 'Own words'")  # rendered again
    page.evaluate("d.outerHTML = '<div id=d data-copylift=mug>Own words</div>'")  # a variant was picked
    page.evaluate("history.pushState(null, '', '/cap'); document.body.append('Loading')")
    page.evaluate("d.dataset.copylift = 'cap'; d.textContent = 'Own cap'")
    site.seen(2)
    page.evaluate(
        "history.pushState(null, '', '/pen'); d.innerHTML = '<i>Own pen</i>'; d.dataset.copylift = 'pen'"
    )
    site.seen(3)
    assert page.inner_html("#d") == "<i>Own pen</i>"
    page.evaluate("history.pushState(null, '', '/'); d.dataset.copylift = 'mug'; d.textContent = 'Own words'")
    assert [product for _, product, _ in site.seen(4)] == ["mug", "cap", "pen", "mug"]
    assert site.shown() == ["New mugSecond line", "New cap", "Own pen"]


def test_it_gives_way_to_a_script_that_keeps_putting_the_text_back(site, page):
    reset = "() => d.textContent == 'Own' || (d.textContent = 'Own')"
    rival = f"new MutationObserver({reset}).observe(d, {{childList: true}})"
    site.open(f"{OWN}<script>{rival}</script>")
    assert site.seen(1) == [("view", "mug", None)]


def test_an_event_is_sent_again_under_its_id_until_it_is_taken(site, page):
    site.statuses["/v1/events"] = [503]
    site.open("")
    page.evaluate("copylift.track('add_to_cart', {product_id: 'mug'})")
    assert site.seen(1) == [("add_to_cart", "mug", None)]
    assert site.calls == [("/v1/events", site.events)] * 2
