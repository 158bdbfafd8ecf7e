import json
import socket
import time
from shutil import which

import psutil
import pytest
from playwright.sync_api import expect, sync_playwright

from copylift.settings import Settings
from tests.conftest import Command
from tests.shops import EXAMPLES

SMALL = ("demo", "--products", 80, "--rounds", 1)


def processes_of(home):
    return [p for p in psutil.process_iter(["cmdline"]) if str(home) in " ".join(p.info["cmdline"] or [])]


@pytest.fixture(scope="module")
def demo(server, tmp_path_factory):
    """A demo that was killed while it learnt and then run again, beside a user's own database."""
    home = tmp_path_factory.mktemp("a home")
    with server.database() as url:
        copylift = Command(Settings(home=home, database_url=url))
        copylift.environment["COPYLIFT_WRITER_EXAMPLES"] = str(EXAMPLES)
        with copylift.start(*SMALL) as first:
            before = []
            for line in first.stderr:
                before.append(line)
                if line.startswith("Learning"):
                    first.kill()
        with copylift.start(*SMALL, "--json") as second:
            output, after = second.communicate()
        assert second.returncode == 0, after
        yield copylift, home, json.loads(output), "".join(before), after


def test_a_killed_demo_goes_on_where_it_stopped(demo):
    _, _, result, before, after = demo
    assert "Writing candidates" in before
    assert "Writing candidates" not in after
    (first,) = result["rounds"]
    assert first["interval"][0] < first["lift"] < first["interval"][1]
    assert first["true_lift"] > 0
    assert first["shipped"] == (first["interval"][0] > 0 and not first["failed_checks"])
    assert result["true_lift"] == pytest.approx(first["true_lift"] if first["shipped"] else 0)


def test_it_leaves_no_process_and_nothing_in_the_users_database(demo):
    copylift, home, *_ = demo
    assert processes_of(home) == []
    status = copylift.json("status")
    assert (status["products"], status["views"], status["writer_model"]) == (0, 0, None)


@pytest.mark.skipif(not which("chromium"), reason="no chromium on the PATH")
def test_the_dashboard_shows_the_same_in_a_browser(demo):
    copylift, _, result, *_ = demo
    with socket.create_server(("127.0.0.1", 0)) as probe:
        port = probe.getsockname()[1]
    with copylift.start("dashboard", "--port", port) as server, sync_playwright() as playwright:
        try:
            while not (listening := psutil.Process(server.pid).net_connections("tcp")):
                assert server.poll() is None, server.stderr.read()
                time.sleep(0.1)
            assert [connection.laddr.ip for connection in listening] == ["127.0.0.1"]
            page = playwright.chromium.launch(executable_path=which("chromium")).new_page()
            page.goto(f"http://127.0.0.1:{port}/loop?shop=demo")
            first = result["rounds"][0]
            for shown in (
                f"{first['lift']:+.1%}",
                f"true lift {first['true_lift']:+.1%}",
                *(change["after"] for change in first["examples"]),
            ):
                expect(page.get_by_text(shown).first).to_be_visible(timeout=60_000)
            expect(page.get_by_text("This is the demo")).to_be_visible()
            expect(page.get_by_test_id("stException")).to_have_count(0)
        finally:
            server.terminate()


@pytest.mark.slow
def test_bad_options_leave_the_last_demo_alone_and_good_ones_start_afresh(demo, tmp_path):
    copylift, home, *_ = demo
    models = set((home / "simulated-shop" / "models").iterdir())
    assert "absent.csv" in copylift.error("demo", "--catalog", tmp_path / "absent.csv")
    assert set((home / "simulated-shop" / "models").iterdir()) == models

    with copylift.start(*SMALL) as again:
        assert any(line.startswith("Fine-tuning") for line in again.stderr)
        assert "Another demo is running" in copylift.error(*SMALL)
        again.kill()
    assert not models & set((home / "simulated-shop" / "models").iterdir())


def test_it_never_empties_a_folder_that_it_did_not_make(tmp_path):
    (tmp_path / "simulated-shop" / "models").mkdir(parents=True)
    assert "did not make" in Command(Settings(home=tmp_path)).error(*SMALL)
    assert (tmp_path / "simulated-shop" / "models").exists()
