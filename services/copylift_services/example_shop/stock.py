"""The example shop's products, and its tests of other descriptions and images for them."""

from dataclasses import dataclass

import polars as pl

from copylift.catalog.adding import add_copy
from copylift.catalog.approval import set_automatic_approval
from copylift.catalog.copy import add_versions, create_copy_set, record_checks
from copylift.catalog.importing import load_catalog
from copylift.events.rollups import refreshed
from copylift.experiments import lifecycle, registry
from copylift.experiments.plan import Plan
from copylift.experiments.proposing import propose_test
from copylift.store.images import put_image
from copylift.store.workspace import Workspace
from copylift_services.example_shop.pictures import picture

TEST, IMAGE_TEST = "example", "example-images"
CURRENCY = "EUR"


@dataclass(frozen=True)
class Product:
    title: str
    price: str
    markup: str
    variant: str


PRODUCTS = {
    "mug": Product(
        "Stoneware mug",
        "18.00",
        "<p>A glazed <b>stoneware</b> mug.</p><ul><li>Holds 350 ml</li><li>Dishwasher safe</li></ul>",
        "Room for a long coffee: this glazed stoneware mug holds 350 ml.\nDishwasher safe.",
    ),
    "apron": Product(
        "Linen apron",
        "42.00",
        "<p>An apron in <b>linen</b>.</p><ul><li>Two pockets</li><li>Machine washable</li></ul>",
        "Two pockets keep the spoon and the timer on you, in an apron of linen.\nMachine washable.",
    ),
    "board": Product(
        "Oak serving board",
        "35.00",
        "<p>A board of oiled <b>oak</b>.</p><ul><li>40 cm long</li><li>Wash by hand</li></ul>",
        "Bread and cheese go to the table on 40 cm of oiled oak.\nWash by hand.",
    ),
}


def stock(workspace: Workspace) -> None:
    """Load the products and start the tests, unless an earlier run did."""
    with workspace.engine.connect() as connection:
        begun = {experiment.key for experiment in registry.find(connection)}
    if TEST not in begun:
        _test_descriptions(workspace)
    if IMAGE_TEST not in begun:
        _test_images(workspace)


def _test_images(workspace: Workspace) -> None:
    with refreshed(workspace) as connection:
        hashes = [put_image(connection, picture(key, on_a_table=True)) for key in PRODUCTS]
        add_copy(
            connection, pl.DataFrame({"product_id": list(PRODUCTS), "text": hashes}), "import", "artwork"
        )
        propose_test(connection, IMAGE_TEST, "artwork", visitors=100, window_days=1)
        lifecycle.start(connection, IMAGE_TEST)


def _test_descriptions(workspace: Workspace) -> None:
    rows = [(key, one.title, one.markup, one.variant) for key, one in PRODUCTS.items()]
    catalog = pl.DataFrame(rows, ["product_id", "title", "description", "text"], orient="row")
    load_catalog(workspace, catalog.drop("text"), "example shop")
    with refreshed(workspace) as connection:
        versions = add_versions(connection, catalog.select("product_id", "text"), "import")
        set_automatic_approval(connection, True, "example shop")
        record_checks(connection, versions.with_columns(problem=pl.lit(None, pl.String)))
        create_copy_set(connection, TEST, versions)
        arms = ["own", {"name": "variant", "copy_set": TEST}]
        lifecycle.create(connection, Plan.model_validate({"key": TEST, "arms": arms, "window_days": 1}))
        lifecycle.start(connection, TEST)
