import json

import pytest
from typer.testing import CliRunner

from copylift.errors import InputError
from copylift_services.cli.main import app
from tests.conftest import Command
from tests.review.conftest import FALSE, FIRST, SECOND


def test_the_commands_of_a_review(desk):
    settings = Command(desk.workspace.settings).environment | {"COPYLIFT_REVIEWER": "ana"}

    def run(*arguments):
        return CliRunner().invoke(app, list(map(str, arguments)), env=settings, catch_exceptions=False).stdout

    texts, sheet, words = (desk.folder / name for name in ("texts.csv", "sheet.csv", "words.csv"))
    texts.write_text(f"product_id,text\np0,{FIRST}\np0,{SECOND}\np0,{FALSE}\np1,{FIRST}\n")
    assert "3 of 4 (75.0%)" in run("check", texts)
    assert "Waiting for review: 3" in run("import", "candidates", texts, "--copy-set", "agency")
    page = json.loads(run("review", "list", "--product", "p0", "--json"))
    first, second = (item["copy_id"] for item in sorted(page["items"], key=lambda item: item["text"]))
    assert "material: says 'silk'" in run("review", "list", "--state", "held")

    assert "has 2 left to read" in run("review", "sample", "--product", "p0")
    with pytest.raises(InputError, match="no such text"):
        run("review", "approve", first, "c0")
    with pytest.raises(InputError, match="--all"):
        run("review", "reject")
    assert "cannot show 95.0%" in run(
        "review", "edit", first, "--text", "A fine red tee.", "--note", "shorter"
    )
    assert "edited by ana (person)" in run("review", "show", first)
    run("review", "export", "--out", sheet, "--product", "p0")
    sheet.write_text(sheet.read_text().replace(f"{SECOND},", f"{SECOND},yes"))
    assert "Rows: 1 approved." in run("review", "import", sheet)
    assert "Texts rejected: 1" in run("review", "reject", "--all", "--copy-set", "agency")
    assert "by people: 1 of 2 read (50.0%)" in run("review", "status")
    assert "on, as owner chose" in run("review", "settings", "--automatic", "on", "--by", "owner")

    words.write_text("Word\nhandy\n")
    assert "Texts withdrawn: 1" in run("rules", "--ban-file", words)
    assert json.loads(run("review", "show", second, "--json"))["state"] == "held"
    assert "withdrawn: 0" in run("check", "--stored")
