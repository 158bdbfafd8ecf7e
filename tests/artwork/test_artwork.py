import json
import shutil

import numpy as np
import polars as pl
import pytest
import sqlalchemy as sa
import torch
from PIL import Image, ImageDraw, ImageFilter, ImageOps
from scipy.linalg import sqrtm
from transformers import ResNetConfig, ResNetForImageClassification
from typer.testing import CliRunner

from copylift.artwork import screening
from copylift.artwork.drafting import draw_for_products, draw_for_texts
from copylift.artwork.drawing import Studio, draw_to_file
from copylift.artwork.examples import list_file, read_examples
from copylift.artwork.training import train_artwork
from copylift.artwork.uploads import add_images
from copylift.catalog.approval import set_automatic_approval
from copylift.catalog.copy import read_copy
from copylift.catalog.importing import import_catalog
from copylift.catalog.photographs import read_photographs
from copylift.catalog.queue import Selection, read_queue
from copylift.errors import InputError, NotReadyError
from copylift.files.images import decode_image, encode_image, re_encode
from copylift.nets import sfgan_training
from copylift.nets.image_judge import Judge
from copylift.store.images import get_image
from copylift.store.models import models_folder
from copylift.store.schema.images import images
from copylift.store.schema.models import models
from copylift.store.workspace import Workspace
from copylift_services.cli.main import app
from tests.artwork.pictures import captioned, photograph, redness, saved


@pytest.fixture(scope="module")
def examples(tmp_path_factory):
    path = tmp_path_factory.mktemp("examples") / "examples.parquet"
    pl.DataFrame(captioned(), ["text", "image"], orient="row").write_parquet(path)
    return path


@pytest.fixture(scope="module")
def trained(server, examples, tmp_path_factory):
    with server.workspace(tmp_path_factory.mktemp("artwork")) as workspace:
        model = train_artwork(workspace, examples, size=32, width=4, steps=60)
        return model, model.path(workspace)


@pytest.fixture
def shop(workspace, tmp_path):
    """Its catalog names photographs by paths from its own folder."""
    folder = tmp_path / "export"
    folder.mkdir()
    for colour in ("red", "blue"):
        photograph(colour).save(folder / f"{colour}.jpg")
    (folder / "catalog.csv").write_text(
        "product_id,title,description,colour,image\n"
        "r,Alto ball,It bounces well and lasts for years in any garden.,Red,red.jpg\n"
        "b,Alto blue ball,,Blue,blue.jpg\n"
        "x,Alto box,,,gone.jpg\n"
    )
    import_catalog(workspace, folder / "catalog.csv")
    return workspace


@pytest.fixture
def with_model(shop, trained):
    model, folder = trained
    shutil.copytree(folder, models_folder(shop) / model.folder)
    with shop.engine.begin() as connection:
        connection.execute(models.insert().values(kind="artwork", folder=model.folder, report=model.report))
    return shop


@pytest.fixture
def artwork(copylift):
    """The command, without the seconds that a new process takes to import torch."""

    def run(*arguments):
        given = ["artwork", *map(str, arguments), "--json"]
        result = CliRunner().invoke(app, given, env=copylift.environment, catch_exceptions=False)
        return json.loads(result.stdout)

    return run


def stored(workspace, version):
    with workspace.engine.connect() as connection:
        return get_image(connection, version.image)


def waiting(workspace):
    with workspace.engine.connect() as connection:
        return {item.copy_id for item in read_queue(connection, Selection("waiting", field="artwork")).items}


def test_red_draws_redder_than_blue_from_unseen_texts(with_model):
    long = "You will love this {} ball, which is made to last and comes with free delivery."
    texts = [form.format(colour) for form in ("{}", "a {} box", long) for colour in ("red", "blue")]
    drawn = [redness(drawing.image) for drawing in Studio(with_model).draw(texts, [0] * 6)]
    assert min(drawn[::2]) > max(drawn[1::2]) + 20


def test_a_seed_gives_one_marked_image(with_model, artwork, tmp_path):
    for name, seed in (("a.png", 1), ("b.png", 1), ("c.png", 2)):
        assert artwork("draw", "red ball", "--out", tmp_path / name, "--seed", seed)["size"] == 32
    first, again, other = ((tmp_path / name).read_bytes() for name in ("a.png", "b.png", "c.png"))
    assert first == again != other
    assert re_encode(first).generated


def test_drawing_names_what_is_wrong(workspace, tmp_path):
    for text, name, fault in (
        (" ", "a.png", "empty"),
        ("red", "a.csv", "end in"),
        ("red", "no/a.png", "write"),
    ):
        with pytest.raises(InputError, match=fault):
            draw_to_file(workspace, text, tmp_path / name)
    with pytest.raises(NotReadyError, match="artwork train"):
        draw_to_file(workspace, "red", tmp_path / "a.png")


def test_drawn_images_wait_for_a_person_even_under_automatic_approval(with_model, artwork):
    with with_model.engine.begin() as connection:
        set_automatic_approval(connection, True, "test")
    first, rest = draw_for_products(with_model, limit=2, count=2), artwork("draft")
    assert [version.product_id for version in first.versions] == ["b", "b", "r", "r"]
    assert [version["product_id"] for version in rest["versions"]] == ["x"]
    assert len(waiting(with_model)) == 5
    blue, _, red, _ = (stored(with_model, version) for version in first.versions)
    assert red.generated
    assert redness(decode_image(red.content)) > redness(decode_image(blue.content)) + 20
    with with_model.engine.connect() as connection:
        assert read_copy(connection, field="artwork").is_empty()


def test_a_writers_drafts_are_drawn_and_near_copies_held_back(with_model, tmp_path, monkeypatch):
    (tmp_path / "drafts.csv").write_text("product_id,text\nx,Now in red.\nnone,Blue.\n")
    with pytest.raises(InputError, match=r"drafts\.csv, row 3: There is no product none"):
        draw_for_texts(with_model, tmp_path / "drafts.csv")
    monkeypatch.setattr(screening, "NEAR", 10)
    assert draw_for_texts(with_model, tmp_path / "drafts.csv", limit=1).held_back == {
        screening.NEAR_COPY.reason: 1
    }
    assert waiting(with_model) == set()


def test_copies_and_blanks_are_told_from_other_images():
    own, other = (photograph(thing=thing).resize((64, 64)) for thing in ("ball", "box"))
    own.paste("black", (0, 0, 20, 20))
    copies = [
        own.filter(ImageFilter.GaussianBlur(1)),
        ImageOps.mirror(own),
        own.point(lambda value: value - 15),
    ]
    faint, chain = Image.new("RGB", (64, 64), "white"), Image.new("RGB", (64, 64), "white")
    faint.paste((235, 235, 235), (16, 16, 48, 48))
    ImageDraw.Draw(chain).line((32, 10, 32, 50), "grey")
    grainy = np.random.default_rng(0).integers(120, 130, (64, 64, 3), np.uint8)
    found = screening.screen(
        np.stack([*copies, other, faint, chain, grainy]), screening.thumbnails(np.stack([own]))
    )
    assert found == [screening.NEAR_COPY] * 3 + [None] * 3 + [screening.BLANK]


def test_the_catalog_teaches_and_a_stopped_run_goes_on(shop, artwork, tmp_path, monkeypatch):
    monkeypatch.setattr(sfgan_training, "CHECKPOINT_STEPS", 1)

    def stop(task, done, total):
        if (task, done) == ("Training SF-GAN", 1):
            with pytest.raises(NotReadyError, match="being trained"):
                train_artwork(shop, size=32, steps=1)
            raise KeyboardInterrupt

    with pytest.raises(KeyboardInterrupt):
        train_artwork(Workspace(shop.settings, shop.engine, stop), size=32, width=4, steps=5)
    assert re_encode((shop.settings.home / "artwork" / "samples.png").read_bytes()).generated
    taken, step = [], sfgan_training.Rivals.step
    monkeypatch.setattr(sfgan_training.Rivals, "step", lambda *given: taken.append(step(*given)))
    report = artwork("train", "--size", 32, "--width", 4, "--steps", 2)
    assert (len(taken), report["images"], report["texts"], report["skipped"]) == (1, 2, 3, 1)
    assert "is not in" in report["first_skipped"]
    assert [model["model"] for model in artwork("list")] == [report["model"]]
    assert not list(shop.settings.home.glob("artwork/run-*"))


def test_a_file_of_paths_skips_what_it_cannot_read(workspace, tmp_path):
    photograph().save(tmp_path / "a.png")
    photograph("blue").save(tmp_path / "b.png")
    (tmp_path / "cut.png").write_bytes(saved(photograph())[:80])
    path = tmp_path / "list.csv"
    path.write_text("Caption;Image URL\nred;a.png\n;a.png\nblue;b.png\ncut;cut.png\nscarlet;a.png\nnone;\n")
    read = read_examples(workspace, list_file(path), 32)
    assert (read.texts, read.image_of) == (["red", "blue", "scarlet"], [0, 1, 0])
    assert read.images.shape == (2, 32, 32, 3)
    assert (read.images[:, :, 0] == 255).all()
    reasons = pl.read_csv(read.skipped_file).select("row", pl.col("reason").str.head(20)).rows()
    assert reasons == [(3, "no text"), (5, "the image is damaged"), (7, "the image is missing")]
    path.write_text("text,image\nred,a.png\ncut,cut.png\n")
    with pytest.raises(InputError, match=r"fewer than 2 .*row 3: the image is damaged"):
        train_artwork(workspace, path, size=32, steps=1)
    with pytest.raises(InputError, match="32, 64, 128, 256"):
        train_artwork(workspace, path, size=48, steps=1)


def test_an_upload_is_stored_once_and_goes_to_review(shop):
    content, blank = saved(photograph()), saved(Image.new("RGB", (50, 50), "white"))
    added = add_images(shop, [("r", content), ("b", content), ("r", content), ("r", blank)])
    assert (added.added, added.known, added.held_back) == (3, 1, {"is blank": 1})
    assert waiting(shop) == {version.copy_id for version in added.versions[:2]}
    assert not stored(shop, added.versions[0]).generated
    for pair, fault in ((("r", b"junk"), "not a JPEG"), (("none", content), "no product none")):
        with pytest.raises(InputError, match=fault):
            add_images(shop, [("r", saved(photograph("blue"))), pair])
    with shop.engine.connect() as connection:
        assert connection.scalar(sa.select(sa.func.count()).select_from(images)) == 2


def test_a_drawn_file_that_is_uploaded_still_needs_a_person(shop, artwork, tmp_path):
    with shop.engine.begin() as connection:
        set_automatic_approval(connection, True, "test")
    (tmp_path / "drawn.png").write_bytes(encode_image(photograph(), generated=True).content)
    (tmp_path / "many.csv").write_text(
        "SKU,Photo\nr,drawn.png\nnone,drawn.png\nb,export/blue.jpg\nb,gone.jpg\n"
    )
    report = artwork("add", "--file", tmp_path / "many.csv")
    drawn, real = report["versions"]
    assert (drawn["generated"], real["generated"], real["product_id"]) == (True, False, "b")
    assert drawn["copy_id"] in waiting(shop)
    assert pl.read_csv(report["rejects_file"])["row"].to_list() == [3, 5]
    assert artwork("add", "r", tmp_path / "drawn.png")["known"] == 1


def test_calling_an_upload_generated_withdraws_its_unmarked_twin(shop):
    content = saved(photograph())
    (plain,) = add_images(shop, [("r", content)]).versions
    assert waiting(shop) == {plain.copy_id}
    (marked,) = add_images(shop, [("r", content)], generated=True).versions
    (later,) = add_images(shop, [("b", content)]).versions
    assert later.generated
    assert waiting(shop) == {marked.copy_id, later.copy_id}


def test_photographs_are_still_found_after_an_update_from_another_folder(shop, tmp_path):
    (tmp_path / "titles.csv").write_text("product_id,title,description\nr,Alto red ball,New.\n")
    import_catalog(shop, tmp_path / "titles.csv")
    with shop.engine.connect() as connection:
        assert read_photographs(connection, shop.settings, ["r"]) == {
            "r": [str(tmp_path / "export" / "red.jpg")]
        }


def test_judging_gives_the_standard_figures_under_a_resnets_name(with_model, artwork, examples, tmp_path):
    torch.manual_seed(0)
    config = ResNetConfig(embedding_size=8, hidden_sizes=[8], depths=[1], layer_type="basic", num_labels=4)
    ResNetForImageClassification(config).save_pretrained(tmp_path / "resnet")
    found = artwork("judge", examples, "--resnet", tmp_path / "resnet")
    real, drawn, untrained = (
        found[name]["resnet_frechet_distance"] for name in ("real", "drawn", "untrained")
    )
    assert max(real, drawn) < untrained
    assert found["seen"] == 2 * found["images"]
    judge, (one, two) = Judge(tmp_path / "resnet"), torch.randn(2, 50, 8)
    first, second = np.cov(one.T), np.cov(two.T)
    apart = float((one.mean(0) - two.mean(0)).square().sum())
    assert judge.distance(one, two) == pytest.approx(
        apart + np.trace(first + second - 2 * sqrtm(first @ second)), 1e-4
    )
    assert judge.score(one[:1].expand(9, 8)) == pytest.approx(1)
    assert judge.score(1000 * one) > 3
