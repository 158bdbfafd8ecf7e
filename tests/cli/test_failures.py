"""Each failure gives one message, exits with 2 and changes nothing."""

import socket

import pytest

from copylift.settings import Settings
from tests.conftest import Command


def message(errors):
    (line,) = [line for line in errors.splitlines() if not line.endswith("...")]
    return line


@pytest.fixture
def closed_port():
    with socket.socket() as unused:
        unused.bind(("127.0.0.1", 0))
        yield unused.getsockname()[1]


@pytest.mark.parametrize(
    ("command", "column"),
    [
        ("import counts", "product_id"),
        ("uplift score --out out.csv", "text"),
        ("demo --catalog", "product_id"),
    ],
)
@pytest.mark.slow
def test_a_missing_file_or_column(tmp_path, monkeypatch, command, column):
    monkeypatch.chdir(tmp_path)
    copylift = Command(Settings(home=tmp_path / "home"))
    assert "file.csv" in message(copylift.error(*command.split(), "file.csv"))
    (tmp_path / "file.csv").write_text("views,other\n1,2\n")
    assert column in message(copylift.error(*command.split(), "file.csv"))
    assert [path.name for path in tmp_path.iterdir()] == ["file.csv"]


def test_an_unreachable_database(tmp_path, closed_port):
    url = f"postgresql://shop:secret@127.0.0.1:{closed_port}/shop"
    said = message(Command(Settings(home=tmp_path / "home", database_url=url)).error("status"))
    assert f"127.0.0.1:{closed_port}" in said
    assert "secret" not in said
    assert not (tmp_path / "home").exists()


@pytest.mark.parametrize("command", ["writer train", "loop run", "demo"])
@pytest.mark.slow
def test_a_model_that_cannot_be_downloaded(stocked, copylift, tmp_path, closed_port, command):
    before = copylift.json("status")
    hub = {
        "HF_ENDPOINT": f"http://127.0.0.1:{closed_port}",
        "HF_HUB_CACHE": str(tmp_path / "cache"),
        "no_proxy": "*",
    }
    assert "google-t5/t5-small" in message(copylift.error(*command.split(), **hub))
    assert copylift.json("status") == before
    assert list(stocked.settings.home.iterdir()) == []


@pytest.mark.parametrize(
    ("command", "remedy"),
    [("write --out out.csv", "writer train"), ("loop run", "import catalog"), ("loop abandon", "No round")],
)
def test_a_step_taken_too_early(copylift, tmp_path, monkeypatch, command, remedy):
    monkeypatch.chdir(tmp_path)
    assert remedy in message(copylift.error(*command.split()))
    assert not (tmp_path / "out.csv").exists()


def test_a_wrong_setting(copylift):
    assert "COPYLIFT_EXPLORE_SHARE" in message(copylift.error("status", COPYLIFT_EXPLORE_SHARE="2"))
