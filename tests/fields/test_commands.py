import json

from typer.testing import CliRunner

from copylift_services.cli.main import app
from tests.fields.conftest import SHORT


def test_from_a_typed_title_to_a_running_test(shop, copylift, tmp_path):
    def run(*arguments):
        done = CliRunner().invoke(
            app, list(map(str, arguments)), env=copylift.environment, catch_exceptions=False
        )
        assert done.exit_code == 0, done.output
        return done.stdout

    assert f"short: {SHORT}" in run("copy", "add", "red", SHORT, "--field", "short_title")
    (drawn,) = shop.add("artwork", shop.image("blue", True), origin="model")["copy_id"]
    assert json.loads(run("review", "list", "--field", "artwork", "--json"))["total"] == 1
    assert "approved: 1. Drawn images wait" in run("review", "approve", "--all")
    run("review", "show", drawn, "--out", tmp_path / "drawn.png")
    assert (tmp_path / "drawn.png").read_bytes().startswith(b"\x89PNG")
    run("review", "approve", drawn)
    assert "data-copylift-drawn" in run("copy", "test", "i", "--field", "artwork")
    assert "running, on sales_per_visitor" in run("copy", "test", "t", "--field", "short_title", "--start")
    run("experiment", "ship", "t", "--arm", "new", "--force")
    assert SHORT in run("copy", "live", "--field", "short_title")
    assert "0 of 0" in run("copy", "winners", "--field", "short_title")
    assert "(table): 1." in run("export", "--field", "short_title", "--out", tmp_path / "titles.csv")
    assert "Texts withdrawn: 1" in run("rules", "--title-width", 10)
    assert "The true lift is +0.0%" in run("copy", "simulate", "--no-effect")
    assert shop.live("description").keys() == {"red", "navy"}
    assert "None is waiting" in run("facts", "list")
