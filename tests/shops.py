"""Fixtures for a small simulated shop and a real T5 that has learnt to write for it."""

import pytest

from copylift.catalog.approval import set_automatic_approval
from copylift.catalog.importing import load_catalog
from copylift.simulation.catalog import generate_catalog
from copylift.store.models import models_folder
from copylift.store.schema.models import models
from copylift.writing.training import train_first_writer

PRODUCTS = 24
EXAMPLES = 400


@pytest.fixture(scope="session")
def writer_files(server, tmp_path_factory):
    with server.workspace(tmp_path_factory.mktemp("writer"), writer_examples=EXAMPLES) as workspace:
        load_catalog(workspace, generate_catalog(PRODUCTS), "test")
        return train_first_writer(workspace).path(workspace)


@pytest.fixture
def stocked(workspace):
    load_catalog(workspace, generate_catalog(PRODUCTS), "test")
    with workspace.engine.begin() as connection:
        set_automatic_approval(connection, True, "test")
    return workspace


@pytest.fixture
def with_writer(stocked, writer_files):
    models_folder(stocked).mkdir()
    (models_folder(stocked) / "first").symlink_to(writer_files)
    with stocked.engine.begin() as connection:
        connection.execute(models.insert().values(kind="writer", folder="first", report={}))
    return stocked
