import pytest

from copylift.catalog.importing import load_catalog
from copylift.simulation.catalog import generate_catalog
from tests.api.running import serving

PRODUCTS = 24


@pytest.fixture(scope="module")
def api(server, tmp_path_factory):
    with server.workspace(tmp_path_factory.mktemp("api")) as workspace:
        load_catalog(workspace, generate_catalog(PRODUCTS), "test")
        with serving(workspace) as running:
            yield running
