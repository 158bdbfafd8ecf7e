"""Tracing a text, going back to earlier copy or models, and pruning."""

import dataclasses

import polars as pl
import pytest

from copylift.catalog.copy import add_versions, create_copy_set, read_copy
from copylift.catalog.review import Decision, decide
from copylift.errors import InputError
from copylift.experiments import lifecycle
from copylift.experiments.readout import read_out
from copylift.loop.control import alone
from copylift.loop.pruning import prune_models
from copylift.loop.restoring import restore_before, restore_copy_set, restore_model
from copylift.loop.round import Round
from copylift.loop.tracing import trace
from copylift.serving.storefront import Storefront
from copylift.store.models import LESSONS, drafting, find_model, keep_model, models_folder
from copylift.store.schema.loop import rounds
from tests.catalog.stored import approve
from tests.experiments.conftest import Shop


@pytest.fixture
def shop(workspace):
    settings = workspace.settings.model_copy(update={"models_kept": 1})
    made = Shop(dataclasses.replace(workspace, settings=settings))
    made.stock({"p1": "hats", "p2": "hats"}, first=["p1"], second=["p1", "p2"], untested=["p2"])
    return made


def ship(shop, name):
    shop.start(key=name, arms=["a", {"name": "b", "copy_set": name}])
    shop.do(lambda connection: lifecycle.ship(connection.execution_options(actor="ana"), name, "b"))


def live(shop):
    return shop.do(read_copy)["text"].to_list()


def train(shop, taught="a lesson", **options):
    with drafting(shop.workspace) as folder:
        pl.DataFrame({"product_id": "p1", "source": "selected", "text": taught}).write_parquet(
            folder / LESSONS
        )
        return shop.do(keep_model, "writer", folder, {"sources": {"selected": 1}}, **options).model_id


def test_any_copy_set_can_come_back_and_go_again(shop):
    ship(shop, "first")
    ship(shop, "second")
    assert (shop.do(restore_copy_set, "first"), live(shop)) == ("restore-1", ["first p1", "second p2"])
    assert "without a test" in read_out(shop.workspace, "restore-1").sentence
    assert (shop.do(restore_before, "second"), live(shop)) == (
        ["restore-1", "second"],
        ["first p1", "old p2"],
    )
    assert (shop.do(restore_copy_set, "second"), live(shop)) == ("restore-2", ["second p1", "second p2"])
    with pytest.raises(InputError, match="Did you mean 'second'"):
        shop.do(restore_copy_set, "secnd")


def test_a_restore_spares_the_holdout_and_a_running_test(shop):
    shop.start(holdout=True, coverage=0.5)
    shop.do(restore_copy_set, "untested")
    asked = pl.DataFrame({"visitor_id": shop.in_arm("a") + shop.in_arm("b"), "product_id": "p2"})
    assert Storefront(shop.workspace).choose(asked)["text"].to_list() == ["old p2", "untested p2"]
    shop.start(key="running", arms=["a", {"name": "b", "copy_set": "second"}])
    with pytest.raises(InputError, match="'running' is already testing"):
        shop.do(restore_copy_set, "first")


def test_a_live_text_is_traced_even_after_its_models_are_pruned(shop, copylift, tmp_path):
    writer = train(shop, "what sold", parent_id=train(shop, "the catalog"))
    written = pl.DataFrame({"product_id": ["p1"], "text": ["A hat for you."]})
    written = shop.do(approve, shop.do(add_versions, written, "model", writer))
    shop.do(decide, [Decision(written["copy_id"][0], "approve", note="fine")], "ben")
    shop.do(create_copy_set, "written", written)
    ship(shop, "written")
    train(shop)
    assert prune_models(shop.workspace) == [1, 2]

    (found,) = shop.do(trace, "p1")
    assert (found.live, [one.model_id for one in found.writers]) == (True, [2, 1])
    assert found.decisions[-1].decision == "approved"
    assert [(one.experiment, one.by) for one in found.ships] == [("written", "ana")]
    assert "shipped by ana" in copylift.text("trace", found.copy_id, "--texts", tmp_path / "texts.csv")
    assert pl.read_csv(tmp_path / "texts.csv")["text"].to_list() == ["the catalog", "what sold"]
    with pytest.raises(InputError, match="No product"):
        shop.do(trace, "p\0")


def test_pruning_spares_every_model_in_use(shop):
    restored, unused, of_round, trained_for_round, *_ = (
        train(shop, made_for=name) for name in (None, None, None, "round-1 tune", None)
    )
    shop.do(restore_model, restored)
    assert shop.do(find_model, "writer").model_id == restored
    with shop.workspace.engine.begin() as connection:
        connection.execute(rounds.insert().values(round=1))
        Round(shop.workspace, 1, shop.workspace.now()).finish(connection, "write", writer_model=of_round)
    with alone(shop.workspace):
        assert prune_models(shop.workspace) == []
    assert prune_models(shop.workspace) == [unused]
    assert len(list(models_folder(shop.workspace).iterdir())) == 4
    assert shop.do(find_model, "writer", model_id=trained_for_round).path(shop.workspace)
    with pytest.raises(InputError, match="were pruned"):
        shop.do(restore_model, unused)
    assert train(shop) == shop.do(find_model, "writer").model_id
