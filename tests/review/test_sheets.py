import polars as pl
import pytest

from copylift.catalog.candidates import check_file
from copylift.catalog.sheets import read_sheet, write_sheet
from copylift.files.output import write_table
from copylift.files.tables import read_table
from tests.review.conftest import FALSE, FIRST, SECOND

LISTED = "- A red tee\n- Short sleeves"


@pytest.mark.parametrize("name", ["sheet.xlsx", "sheet.csv"])
def test_a_sheet_comes_back_with_decisions_and_edits(desk, name):
    path = desk.folder / name
    desk.offer(LISTED, SECOND, products=["p0", "p1", "p2"])
    desk.offer(FIRST)
    assert write_sheet(desk.workspace, path) == 7
    rows = read_table(path).sort("product_id", "text")
    assert rows["text"][0] == LISTED
    desk.decide(rows["copy_id"][5], "reject", by="ben")
    rows = rows.with_columns(
        decision=pl.Series([" Yes ", None, "REJECT", None, "maybe", "ok", None]),
        text=pl.Series(
            [LISTED.replace("\n", " \r\n"), "A fine red tee.", SECOND, FALSE, SECOND, LISTED, SECOND]
        ),
    )
    write_table(rows.reverse(), path)

    assert read_sheet(desk.workspace, path, "ana", dry_run=True).approved == 1
    report = read_sheet(desk.workspace, path, "ana")
    counts = (report.approved, report.edited, report.rejected, report.held, report.refused, report.undecided)
    assert counts == (1, 1, 1, 1, 2, 1)
    assert desk.states() == {
        LISTED: "approved",
        FIRST: "edited",
        "A fine red tee.": "approved",
        SECOND: "rejected",
    }
    reasons = pl.read_csv(report.problems_file)["reason"]
    assert all(
        word in reason for word, reason in zip(["ben rejected", "'maybe'", "stored as"], reasons, strict=True)
    )
    assert read_sheet(desk.workspace, path, "ana").unchanged == 4


def test_rows_that_disagree_or_are_garbled_change_nothing(desk):
    first, second = desk.offer(FIRST, SECOND)
    path = desk.folder / "sheet.csv"
    path.write_text(
        f"Copy ID;Decision;Text\n{first};yes;{FIRST}\n{first};no;\n{second};yes;Itâ€™s a red tee.\nc1;no;\n"
    )
    assert read_sheet(desk.workspace, path, "ana").refused == 4
    assert set(desk.states().values()) == {"waiting"}


def test_checking_a_file_keeps_its_rows_and_stores_nothing(desk):
    path, out = desk.folder / "texts.csv", desk.folder / "out.csv"
    path.write_text(f"SKU,Copy,Writer\nsp0,{FIRST},x\np1,{FALSE},y\np9,{FIRST},z\n,,w\n")
    assert check_file(desk.workspace, path, out).available_rate == 1 / 4
    checked = pl.read_csv(out)
    assert checked["Writer", "problem_kind"].rows() == [
        ("x", None),
        ("y", "number"),
        ("z", "product"),
        ("w", "product"),
    ]
    assert "material: says 'silk'" in checked["findings"][1]
    assert desk.items() == []
