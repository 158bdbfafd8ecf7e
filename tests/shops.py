"""Fixtures for a small simulated shop, and a tiny T5 that has learnt to write for it."""

import pytest

from copylift.catalog.approval import set_automatic_approval
from copylift.catalog.importing import load_catalog
from copylift.loop.deciding import set_automatic_shipping
from copylift.simulation.catalog import generate_catalog
from copylift.store.models import models_folder
from copylift.store.schema.models import models
from copylift.writing import training

PRODUCTS = 24
EXAMPLES = 1600


@pytest.fixture(scope="session")
def tiny_t5(tmp_path_factory):
    from benchmarks.writer_models import built_from_config

    return built_from_config(tmp_path_factory.mktemp("t5"), "tiny")


@pytest.fixture(scope="session")
def writer_files(server, tiny_t5, tmp_path_factory):
    settings = {"writer_model": str(tiny_t5), "writer_examples": EXAMPLES}
    with (
        server.workspace(tmp_path_factory.mktemp("writer"), **settings) as workspace,
        pytest.MonkeyPatch.context() as patch,
    ):
        patch.setattr(training, "FIRST_RATE", 0.1)  # random weights have further to go
        load_catalog(workspace, generate_catalog(PRODUCTS), "test")
        return training.train_first_writer(workspace).path(workspace)


@pytest.fixture
def stocked(workspace):
    load_catalog(workspace, generate_catalog(PRODUCTS), "test")
    with workspace.engine.begin() as connection:
        set_automatic_approval(connection, True, "test")
        set_automatic_shipping(connection, True, "test")
    return workspace


@pytest.fixture
def with_writer(stocked, writer_files):
    models_folder(stocked).mkdir()
    (models_folder(stocked) / "first").symlink_to(writer_files)
    with stocked.engine.begin() as connection:
        connection.execute(models.insert().values(kind="writer", folder="first", report={}))
    return stocked
