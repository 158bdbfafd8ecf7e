"""The real server: what it answers, its sign-in, and the whole job done by clicking in Chromium."""

import csv
from datetime import UTC, datetime, timedelta
from shutil import which
from urllib.error import HTTPError
from urllib.request import Request

import polars as pl
import pytest
from playwright.sync_api import expect, sync_playwright
from starlette.applications import Starlette
from starlette.testclient import TestClient
from starlette.websockets import WebSocketDisconnect

from copylift.access import audit
from copylift.catalog.copy import read_copy
from copylift.errors import InputError
from copylift.jobs.claims import announce_worker, holding_locks
from copylift.jobs.queue import read_jobs
from copylift.serving.storefront import Storefront
from copylift.simulation.catalog import generate_catalog
from copylift.store.models import models_folder
from copylift.store.schema.models import models
from copylift.store.workspace import Workspace
from copylift_dashboards.guard import Guard
from copylift_dashboards.server import prepare
from tests.api.running import free_port, until
from tests.dashboards.browsing import direct, serving
from tests.dashboards.conftest import work_off
from tests.dashboards.provider import CLIENT_ID, CLIENT_SECRET, providing
from tests.shops import PRODUCTS

PATIENCE_MS = 120_000
DAYS, VISITORS = 12, 6000
PUBLIC = "https://copylift.shop.example"


@pytest.fixture(scope="module")
def browser():
    if not which("chromium"):
        pytest.skip("no chromium on the PATH")
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=which("chromium"), args=["--disable-gpu"])


@pytest.fixture
def page(browser):
    """It can reach only loopback, and `outside` lists what else it was asked to fetch."""
    page = browser.new_page(viewport={"width": 1280, "height": 1400}, reduced_motion="reduce")
    page.outside = []
    page.route(
        lambda url: not url.startswith("http://127.0.0.1:"),
        lambda route: (page.outside.append(route.request.url), route.abort()),
    )
    page.set_default_timeout(PATIENCE_MS)
    yield page
    page.close()


def see(page, words):
    expect(page.get_by_text(words).first).to_be_visible(timeout=PATIENCE_MS)
    page.locator("[data-test-script-state=notRunning]").wait_for()


def press(page, *labels):
    for label in labels:
        page.get_by_role("button", name=label, exact=True).first.click()


def go(page, name, words):
    page.get_by_test_id("stSidebarNav").get_by_role("link", name=name).click()
    see(page, words)


def shopify_export(path):
    catalog = generate_catalog(PRODUCTS).select(
        Handle=pl.col("product_id").str.to_lowercase(),
        Title="title",
        **{"Body (HTML)": pl.format("<p>{}</p>", "description"), "Product Category": "category"},
        **{"Option1 Name": pl.lit("Title"), "Option1 Value": pl.lit("Default Title")},
        Status=pl.lit("active"),
    )
    catalog.write_csv(path)
    return path


def simulated_traffic(workspace, path, since):
    """One visitor in ten buys from the live copy, and two from the new."""
    number = pl.int_range(VISITORS)
    asked = pl.select(
        visitor_id=pl.format("v{}", number),
        product_id="p" + (number % PRODUCTS + 1).cast(str).str.zfill(4),
        timestamp=since + pl.duration(seconds=number * DAYS * 86_400 // VISITORS),
    )
    views = Storefront(workspace).choose(asked).drop("text", "html").with_columns(type=pl.lit("view"))
    orders = views.filter(number % 10 <= (pl.col("arm") == "new")).select(
        "visitor_id", "product_id", "timestamp", type=pl.lit("order"), amount=30.0, currency=pl.lit("USD")
    )
    pl.concat([views, orders], how="diagonal").with_row_index("event_id").write_csv(path)
    return path


def test_from_a_shops_export_to_a_shipped_winner(page, workspace, copylift, writer_files, tmp_path):
    def read(reader, *arguments):
        with workspace.engine.connect() as connection:
            return reader(connection, *arguments)

    def work():
        until(lambda: read(read_jobs, "queued"))
        work_off(workspace)

    def upload(path, known_as):
        page.locator("input[type=file]").set_input_files(path)
        see(page, known_as)
        page.get_by_role("button", name="Import", exact=True).dblclick()
        work()
        see(page, f"Imported {path.name}")

    models_folder(workspace).mkdir()
    (models_folder(workspace) / "first").symlink_to(writer_files)
    with workspace.engine.begin() as connection:
        connection.execute(models.insert().values(kind="writer", folder="first", report={}))
    since = datetime.now(UTC).replace(hour=0, minute=0, second=0) - timedelta(days=DAYS)

    with serving(copylift) as url, holding_locks(workspace.engine) as worker:
        announce_worker(worker)
        for headers in ({"Host": "shop.example"}, {"X-Forwarded-For": "192.0.2.1"}):
            with pytest.raises(HTTPError, match="403"):
                direct.open(Request(url, headers=headers))
        page.goto(url)
        see(page, "Next: bring in your products")
        assert page.get_by_test_id("stSidebarNavLink").count() == 8
        page.get_by_role("link", name="Open").first.click()
        see(page, "First, upload your products")
        upload(shopify_export(tmp_path / "products.csv"), "This is a Shopify export")

        go(page, "Review", "There is no new copy yet")
        page.get_by_role("button", name="Write new copy").click()
        press(page, "Write")
        work()
        see(page, "descriptions wait for you")
        page.get_by_role("button", name="Approve", exact=True).first.dblclick()
        see(page, "approved by local user")
        press(page, "Approve all", "Yes, approve all")
        see(page, "Nothing waits for review")

        page.get_by_role("link", name="Test the approved copy").click()
        see(page, "What visitors will see")
        work()
        see(page, "Too little traffic so far")
        page.get_by_text("More choices").click()
        page.get_by_test_id("stDateInput").get_by_role("spinbutton").first.click()
        page.keyboard.type(f"{since:%Y%m%d}")
        page.keyboard.press("Escape")
        page.get_by_label("Name", exact=True).fill(name := ":red[first] **www.x.example** ->")
        press(page, "Start the test")
        see(page, "No visitor has entered yet")

        go(page, "Data and settings", "Now connect views and orders")
        page.get_by_role("combobox").first.click()
        page.get_by_role("option", name="Views and orders").click()
        see(page, "From GA4")
        upload(
            simulated_traffic(workspace, tmp_path / "simulated.csv", since), "a table with the columns needed"
        )

        go(page, "Result", "Yes, ship “new”")
        press(page, "Ship it")
        page.get_by_role("button", name="Yes, ship it").dblclick()
        see(page, "“new” has shipped")
        page.get_by_role("link", name="Export to your shop").click()
        press(page, "Make the export")
        work()
        with page.expect_download() as download:
            page.get_by_role("button", name="Download the export").click()
        exported = {row["Handle"]: row["Body (HTML)"] for row in csv.DictReader(download.value.path().open())}

        go(page, "Experiments", "Nothing is running")
        page.get_by_role("tab", name="New test").click()
        page.get_by_label("Name", exact=True).fill(name)
        press(page, "Save as a draft")
        see(page, "is taken")
        refusal = page.get_by_test_id("stAlertContentError")
        assert name in refusal.inner_text().replace("\N{WORD JOINER}", "")
        assert refusal.locator("a, strong").count() == 0

    shipped = read(read_copy).filter(origin="model")
    assert len(shipped) > PRODUCTS / 2
    assert exported == {key: f"<p>{text}</p>" for key, text in shipped["product_id", "text"].rows()}
    done = [entry.action for entry in reversed(read(audit.read_entries))]
    assert done == [
        "imported",
        "asked for",
        "approved",
        "approved",
        "created and started",
        "imported",
        "shipped",
        "exported",
    ]
    assert page.outside == []


def test_people_sign_in_at_a_provider_and_get_their_role(page, stocked, copylift):
    def sign_in(email):
        press(page, "Sign in")
        page.get_by_label("Account").fill(email)
        press(page, "Authorize")

    port = free_port()
    with providing() as issuer:
        settings = {
            "COPYLIFT_DASHBOARD_URL": f"http://127.0.0.1:{port}",
            "COPYLIFT_OIDC_ISSUER": issuer,
            "COPYLIFT_OIDC_CLIENT_ID": CLIENT_ID,
            "COPYLIFT_OIDC_CLIENT_SECRET": CLIENT_SECRET,
            "COPYLIFT_ADMINS": "admin@shop.example",
        }
        with serving(copylift, port, **settings) as url:
            page.goto(f"{url}/products")
            see(page, "Sign in to copylift")
            assert "P0001" not in page.content()
            sign_in("admin@shop.example")
            see(page, "Welcome to copylift")
            go(page, "Data and settings", "Your products are in")
            page.get_by_role("tab", name="People").click()
            press(page, "Add a person")
            page.get_by_label("Email address").fill("kim@shop.example")
            press(page, "Add them")
            see(page, "They can sign in now")

            press(page, "Sign out")
            see(page, "Sign in to copylift")
            sign_in("kim@shop.example")
            see(page, "As a viewer you can look")
            expect(page.get_by_role("button", name="Run the demo").first).to_be_disabled(timeout=PATIENCE_MS)


@pytest.mark.parametrize(
    ("public", "headers", "admitted"),
    [
        (None, {"Host": "localhost:8501", "Origin": "http://localhost:8501"}, True),
        (None, {"Host": "[::1]:8501"}, True),
        (None, {"Host": "localhost.shop.example"}, False),
        (None, {"Host": "[::1"}, False),
        (None, {"Host": "localhost:8501", "Origin": "http://localhost:3000"}, False),
        (None, {"Host": "localhost:8501", "Forwarded": "for=192.0.2.1"}, False),
        (PUBLIC, {"Host": "copylift.shop.example", "Origin": PUBLIC, "X-Forwarded-For": "192.0.2.1"}, True),
        (PUBLIC, {"Host": "127.0.0.1:8501", "Origin": PUBLIC}, True),
        (PUBLIC, {"Host": "shop.example"}, False),
        (PUBLIC, {"Host": "copylift.shop.example", "Origin": "https://shop.example"}, False),
    ],
)
def test_it_answers_only_its_own_names_and_pages(public, headers, admitted):
    client = TestClient(Guard(Starlette(), public), headers=headers)
    assert client.get("/media/file").status_code == (404 if admitted else 403)
    assert client.get("/healthz").status_code == 200
    with pytest.raises(WebSocketDisconnect) as closed, client.websocket_connect("/_stcore/stream"):
        pass
    assert closed.value.code == (1000 if admitted else 1008)


@pytest.mark.parametrize(
    ("host", "settings", "words"),
    [
        ("0.0.0.0", {}, "needs sign-in"),
        ("127.0.0.1", {"dashboard_url": PUBLIC}, "oidc_issuer, oidc_client_id, oidc_client_secret"),
        (
            "127.0.0.1",
            {
                "dashboard_url": PUBLIC,
                "oidc_issuer": PUBLIC,
                "oidc_client_id": "a",
                "oidc_client_secret": "b",
            },
            "Nobody could sign in",
        ),
    ],
)
def test_it_does_not_start_open_to_others(workspace, host, settings, words):
    chosen = type(workspace.settings)(home=workspace.settings.home, **settings)
    with pytest.raises(InputError, match=words):
        prepare(Workspace(chosen, workspace.engine), host, 8501)
