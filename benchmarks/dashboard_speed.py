"""How long each page of the dashboard takes in Chromium, from the click until it is drawn.

    python -m benchmarks.dashboard_speed FOLDER --fill    # once: 100,000 products and 20M simulated events
    python -m benchmarks.dashboard_speed FOLDER

"First" is a page's first visit after the server starts. "Warm" is the slowest of the later visits. "Changed"
is a visit straight after an action, which outdates every figure that the server holds in memory.
"""

import argparse
import os
import subprocess
import sys
import time
import uuid
from pathlib import Path
from shutil import which

import psutil
import sqlalchemy as sa
from playwright.sync_api import sync_playwright

from benchmarks.dashboard_shop import fill
from copylift.access import audit
from copylift.settings import SMALL_ENCODER, Settings
from copylift.store.workspace import open_workspace
from tests.api.running import free_port
from tests.dashboards.browsing import await_server

TARGET_SECONDS = 1.0
WATCH = """() => { window.drawn = new Promise((resolve, reject) => {
    setTimeout(reject, 20000, 'The page was not drawn.');
    const app = document.querySelector('[data-testid=stApp]');
    let began, ran = false;
    for (const name of ['pointerdown', 'keydown'])
        document.addEventListener(name, event => began ??= event.timeStamp, {capture: true, once: true});
    new MutationObserver(() => ran = true).observe(app, {attributeFilter: ['data-test-script-state']});
    const pending = '[data-testid=stSkeleton], [data-testid=stVegaLiteChart]:not(:has(svg, canvas))';
    const look = () => ran && app.dataset.testScriptState == 'notRunning' && !document.querySelector(pending)
        ? requestAnimationFrame(() => resolve((performance.now() - began) / 1000))
        : requestAnimationFrame(look);
    look();
})}"""


def tour(page, last_product):
    """Each view, and the click that leads to it from the one before."""

    def menu(name):
        return page.get_by_test_id("stSidebarNav").get_by_role("link", name=name).click

    def tab(name):
        return page.get_by_role("tab", name=name).click

    def search():
        page.get_by_placeholder("Title, id or SKU").press("Enter")

    yield "Experiments", menu("Experiments")
    yield "  the form", tab("New test")
    yield "Result", menu("Result")
    yield "Review", menu("Review")
    yield "Products", menu("Products")
    page.get_by_placeholder("Title, id or SKU").fill(last_product)
    yield "  a search", search
    yield "  one product", page.get_by_role("link", name="Open").first.click
    yield "Model", menu("Model")
    yield "Loop", menu("Loop")
    yield "Data and settings", menu("Data and settings")
    yield "  the latest events", tab("Events")
    yield "Overview", menu("Overview")


def visit(page, last_product, before=lambda: None, whole=False):
    """With `whole`, a view's time includes the wait for figures that it drew without."""
    for name, click in tour(page, last_product):
        before()
        page.evaluate(WATCH)
        click()
        seconds = page.evaluate("window.drawn")
        assert not page.get_by_test_id("stAlertContentError").count(), name
        if page.locator(".st-key-updating").count():
            drawn_at = time.perf_counter()
            page.locator(".st-key-updating").wait_for(state="detached")
            seconds += (time.perf_counter() - drawn_at) * whole
        print(f"{name.strip()} {seconds:.2f}", file=sys.stderr)
        yield name, seconds
        page.locator("[data-test-script-state=notRunning]").wait_for()


def measure(workspace, repeat):
    def act():
        with workspace.engine.begin() as connection:
            audit.record(connection, uuid.uuid4().hex, "benchmark", "timed", "the pages", {})

    with workspace.engine.connect() as connection:
        last_product = connection.scalar(sa.text("SELECT max(product_id) FROM products"))
    port = free_port()
    command = [sys.executable, "-m", "copylift_services", "dashboard", "--port", str(port)]
    server = subprocess.Popen(command, env=os.environ | {"COPYLIFT_HOME": str(workspace.settings.home)})
    try:
        with sync_playwright() as playwright:
            browser = playwright.chromium.launch(executable_path=which("chromium"), args=["--disable-gpu"])
            page = browser.new_page(viewport={"width": 1280, "height": 900})
            await_server(server, port)
            started = time.perf_counter()
            page.goto(f"http://127.0.0.1:{port}")
            page.get_by_text("say which text was shown").wait_for()
            print(f"Opening the first page, with the server's imports: {time.perf_counter() - started:.1f} s")
            first = dict(visit(page, last_product, whole=True))
            warm = [dict(visit(page, last_product)) for _ in range(repeat)]
            changed = dict(visit(page, last_product, act))
        memory = psutil.Process(server.pid).memory_info().rss
    finally:
        server.terminate()
        server.wait()
    print(f"{'':22}first   warm  changed")
    for name in first:
        print(f"{name:20} {first[name]:6.2f} {max(run[name] for run in warm):6.2f} {changed[name]:8.2f}")
    print(f"The server holds {memory >> 20} MB.")
    worst = max(seconds for run in (*warm, changed) for seconds in run.values())
    print(f"Slowest once warm: {worst:.2f} s, {worst / TARGET_SECONDS:.2f} of the target.")


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path)
    parser.add_argument("--fill", action="store_true")
    parser.add_argument("--products", type=int, default=100_000)
    parser.add_argument("--events", type=int, default=20_000_000)
    parser.add_argument("--repeat", type=int, default=2)
    options = parser.parse_args()
    with open_workspace(Settings(home=options.folder, encoder_model=SMALL_ENCODER)) as workspace:
        if options.fill:
            fill(workspace, options.products, options.events)
            with workspace.engine.connect().execution_options(isolation_level="AUTOCOMMIT") as connection:
                connection.exec_driver_sql("VACUUM ANALYZE")
                print(f"{connection.scalar(sa.text('SELECT count(*) FROM events')):,} events")
        else:
            measure(workspace, options.repeat)


if __name__ == "__main__":
    main()
