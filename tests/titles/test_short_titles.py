import io
from dataclasses import replace

import polars as pl
import pytest
import torch
from PIL import Image
from safetensors.torch import save_file
from transformers import ResNetConfig, ResNetModel

from copylift.catalog.importing import load_catalog
from copylift.catalog.policy import store_policy
from copylift.catalog.queue import Selection, read_queue
from copylift.catalog.review import Decision, decide
from copylift.checks.policy import Policy
from copylift.checks.titles import width_of
from copylift.errors import InputError, NotReadyError, UnavailableError
from copylift.experiments import lifecycle
from copylift.nets.backbone import FEATURES, Backbone
from copylift.nets.seq_training import Schedule
from copylift.simulation.listings import run_title_test
from copylift.store.models import LESSONS
from copylift.writing.titles import training
from copylift.writing.titles.drafts import draft_titles
from copylift.writing.titles.file import write_file
from copylift.writing.titles.training import train_titles
from copylift.writing.titles.writer import TitleWriter
from tests.titles.samples import save, title_pairs

COLUMNS = ("long_title", "short_title")


@pytest.fixture
def briefly(monkeypatch):
    monkeypatch.setattr(training, "schedule_for", lambda *_: Schedule(2, 0, batch=8))


@pytest.fixture(scope="module")
def trained(server, tmp_path_factory):
    folder = tmp_path_factory.mktemp("titles")
    pairs = save([("", "Lost"), *title_pairs(400), ("lost", " ")], folder / "pairs.csv", *COLUMNS)
    with server.workspace(folder / "home") as workspace, pytest.MonkeyPatch.context() as patch:
        patch.setattr(training, "schedule_for", lambda *_: Schedule(90, 1, batch=16))
        yield workspace, train_titles(workspace, pairs)


def written(workspace, folder, rows, *columns, suffix=".csv", **options):
    path = save(rows, folder / f"in{suffix}", "long_title", *columns)
    report = write_file(workspace, path, folder / "out.csv", **options)
    return report, pl.read_csv(folder / "out.csv", infer_schema=False)


def test_mmgan_copies_brands_and_numbers_that_it_has_never_seen(trained, tmp_path):
    workspace, model = trained
    assert (model.report["rejected"], model.report["first_rejected"]) == (2, "row 2: no long_title")
    assert model.report["score"] > max(0.9, model.report["rules_score"])
    titles = ["new žórblax™ qx-7710 quiet red kettle, with stand", "新款wopjex夏季连衣裙 包邮"]
    report, rows = written(workspace, tmp_path, zip(titles))
    assert (report.model, rows["short_title"].to_list()) == (
        "mm-gan",
        ["Žórblax QX-7710 Kettle", "Wopjex连衣裙"],
    )


def test_bad_rows_are_reported_and_the_rest_written_in_order(trained, tmp_path):
    good = "vika qx771 quiet red kettle with stand"
    titles = [good, "  ", "🙂 ☃ ¿?", "word " * 50_000, "=1+1", good.replace("red", "green"), f"<b>{good}</b>"]
    report, rows = written(trained[0], tmp_path, zip(titles, "abcdefg", strict=True), "short_title", width=12)
    assert rows["short_title (in the file)"].to_list() == list("abcdefg")
    assert (report.written, report.empty, report.first_problem) == (
        5,
        2,
        "row 3: its long_title has no words",
    )
    assert rows["short_title"].is_null().to_list() == [False, True, True, *[False] * 4]
    assert rows["short_title"][0] == "Vika QX771 Kettle"
    assert rows["problem"][0] == rows["problem"][6] == "is 17 wide, and the shop's limit is 12"
    assert "is also the short title of row 2" in rows["problem"][5]
    assert not rows["short_title"][4].startswith("=")


def test_the_command_shortens_by_rule_where_there_are_no_examples(copylift, tmp_path):
    (path := tmp_path / "in.csv").write_text(
        "Title;SKU\nHOT SALE Acme Big Steel Garlic Press for Chefs;007\n"
    )
    assert copylift.json("titles", "write", path, "--out", tmp_path / "out.csv")["model"] == "rules"
    assert (tmp_path / "out.csv").read_text().splitlines()[1].endswith("007,Acme Big Steel Garlic Press,")


@pytest.mark.parametrize("blank", ["", '""'])
def test_an_empty_title_keeps_its_place_in_a_file_of_one_column(workspace, tmp_path, blank):
    (path := tmp_path / "in.csv").write_text(f"long_title\n{blank}\nAcme Kettle\n{blank}\nBob Mug\n\n")
    report = write_file(workspace, path, tmp_path / "out.csv")
    assert pl.read_csv(tmp_path / "out.csv")["short_title"].to_list() == [
        None,
        "Acme Kettle",
        None,
        "Bob Mug",
    ]
    assert (report.empty, report.first_problem) == (2, "row 2: its long_title has no words")


def test_a_draft_is_never_another_products_own_title(workspace, tmp_path):
    titles = ["Acme Red Kettle with a Detachable Stand", "Acme Red Kettle"]
    load_catalog(
        workspace, pl.DataFrame({"product_id": ["a", "b"], "title": titles, "description": ""}), "test"
    )
    with workspace.engine.begin() as connection:
        store_policy(connection, Policy(title_width=16), "test")
    draft_titles(workspace, tmp_path / "out.csv")
    assert pl.read_csv(tmp_path / "out.csv").filter("available", text="Acme Red Kettle").is_empty()


def test_what_cannot_be_learnt_or_found_is_named(workspace, tmp_path):
    with pytest.raises(InputError, match="no row with both"):
        train_titles(workspace, save([("long", "")], tmp_path / "pairs.csv", *COLUMNS))
    with pytest.raises(NotReadyError, match="catalog is empty"):
        train_titles(workspace)
    with pytest.raises(NotReadyError, match="titles train --model t5"):
        TitleWriter(workspace, "t5")


def test_a_model_that_loses_to_the_rules_writes_only_when_asked(workspace, tmp_path, briefly):
    train_titles(workspace, save(title_pairs(80), tmp_path / "pairs.csv", *COLUMNS))
    assert (TitleWriter(workspace).name, TitleWriter(workspace, "mm-gan").name) == ("rules", "mm-gan")


def test_catalog_drafts_pass_the_rules_differ_and_wait_for_review(trained, tmp_path):
    workspace = trained[0]
    titles = [f"Vika QX771 Quiet {colour} Kettle with Stand" for colour in ("Red", "Green", "White")]
    titles += ["Supercalifragilisticexpialidocious Kettle"]
    load_catalog(
        workspace, pl.DataFrame({"product_id": list("abcd"), "title": titles, "description": ""}), "test"
    )
    report = draft_titles(workspace, tmp_path / "out.csv")
    assert (report.available, report.held_for) == (3, {"length": 1})
    with workspace.engine.begin() as connection:
        waiting = read_queue(connection, Selection("waiting", field="short_title")).items
        first = next(item for item in waiting if item.product.product_id == "a")
        assert first.text == "Vika QX771 Kettle"
        assert len({item.text for item in waiting if width_of(item.text) <= 30}) == 3
    assert draft_titles(workspace).added == 0
    with workspace.engine.begin() as connection:
        decide(connection, [Decision(first.copy_id, "reject")], "ana")
    draft_titles(workspace, tmp_path / "out.csv", limit=1)
    assert pl.read_csv(tmp_path / "out.csv")["text"].item() not in {item.text for item in waiting}


def test_winners_and_edits_feed_the_next_training(workspace, briefly):
    readout = run_title_test(workspace, "titles", visitors=300).readout
    with workspace.engine.begin() as connection:
        lifecycle.ship(connection, "titles", "new", replace(readout, winner="new"))
    title = "Vika Red Steel Cordless Quiet Travel Kettle"
    load_catalog(workspace, pl.DataFrame({"product_id": ["0"], "title": title, "description": ""}), "test")
    draft_titles(workspace, limit=1)
    with workspace.engine.begin() as connection:
        (item,) = read_queue(connection, Selection("waiting", field="short_title")).items
        decide(connection, [Decision(item.copy_id, "edit", text="Vika Travel Kettle")], "ana")
    model = train_titles(workspace)
    lessons = pl.read_parquet(model.path(workspace) / LESSONS)
    assert lessons.filter(source="edit").rows() == [("0", "edit", "Vika Travel Kettle")]
    assert model.report["sources"]["winner"] > 20


def picture(colour, size=(20, 30)):
    Image.new("RGB", size, colour).save(content := io.BytesIO(), "PNG")
    return content.getvalue()


def test_a_broken_or_huge_image_costs_only_its_row_the_image(server, tmp_path, briefly):
    config = ResNetConfig(embedding_size=8, hidden_sizes=[8, 16], depths=[1, 2])
    ResNetModel(config).save_pretrained(tmp_path / "resnet")
    Image.new("1", (20_000, 20_000)).save(tmp_path / "huge.png")
    (tmp_path / "red.png").write_bytes(picture("red"))
    images = [picture("red"), b"\x89PNG broken", None, *[picture("blue")] * 5]
    rows = [(*pair, image) for pair, image in zip(title_pairs(8), images, strict=True)]
    with server.workspace(tmp_path / "home", image_backbone=str(tmp_path / "resnet")) as workspace:
        report = train_titles(workspace, save(rows, tmp_path / "pairs.parquet", *COLUMNS, "image")).report
        assert (report["images"], report["broken_images"]) == (6, 1)
        cells = [("vika kettle", name) for name in ("red.png", "huge.png", "missing.png", "")]
        report, rows = written(workspace, tmp_path, cells, "image", name="mm-gan")
    assert (report.written, report.broken_images) == (4, 2)
    assert ["its image" in (problem or "") for problem in rows["problem"]] == [False, True, True, False]


def test_vgg16_is_built_from_its_weights_and_only_its_last_layers_are_tuned(tmp_path):
    torch.manual_seed(0)
    shapes = {
        f"features.{n}": (4, 4 if n else 3, 3, 3) for n in (0, 2, 5, 7, 10, 12, 14, 17, 19, 21, 24, 26, 28)
    }
    shapes |= {"pre_logits.fc1": (16, 4, 7, 7), "pre_logits.fc2": (16, 16, 1, 1)}
    weights = {f"{name}.weight": torch.randn(shape) / 4 for name, shape in shapes.items()}
    save_file(
        weights | {f"{n}.bias": torch.zeros(s[0]) for n, s in shapes.items()}, tmp_path / "model.safetensors"
    )
    with pytest.raises(UnavailableError, match="COPYLIFT_IMAGE_BACKBONE"):
        Backbone(str(tmp_path))
    (tmp_path / "config.json").write_text('{"architecture": "vgg16"}')
    images = [Image.new("RGB", (9, 9), colour) for colour in ("red", "blue")]
    backbone = Backbone(str(tmp_path))
    backbone.tune(maps := backbone.maps(images), ["dress", "shoe"])
    backbone.save(tmp_path)
    again = Backbone(str(tmp_path), tmp_path)
    assert torch.equal(again.maps(images), maps)
    features = again.features(maps)
    assert features.shape == (2, FEATURES)
    assert (features == backbone.features(maps)).all()
    assert abs(features[0] - features[1]).max() > 0.1
