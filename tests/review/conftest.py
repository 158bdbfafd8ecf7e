import polars as pl
import pytest

from copylift.catalog.candidates import import_candidates
from copylift.catalog.copy import copy_id_of
from copylift.catalog.importing import load_catalog
from copylift.catalog.queue import Selection, read_queue
from copylift.catalog.review import Decision, decide

OWN = "Red linen tee, has short sleeves and 2 pockets."
FIRST, SECOND = "A red tee with short sleeves.", "Two pockets make this linen tee handy."
FALSE = "A red tee in pure silk."


class Desk:
    """A shop of tees, numbered from 0, and a reviewer's desk in it."""

    def __init__(self, workspace, folder):
        self.workspace, self.folder = workspace, folder
        self.stock(3)

    def stock(self, count, description=OWN):
        ids = pl.DataFrame({"product_id": [f"p{number}" for number in range(count)]})
        rows = ids.with_columns(
            title=pl.lit("Tee"), description=pl.lit(description), sku="s" + pl.col("product_id")
        )
        return load_catalog(self.workspace, rows, "test")

    def do(self, function, *arguments, **options):
        with self.workspace.engine.begin() as connection:
            return function(connection, *arguments, **options)

    def offer(self, *texts, products=("p0",), **options):
        rows = [(key, text) for key in products for text in texts]
        pl.DataFrame(rows, ["product_id", "text"], orient="row").write_csv(self.folder / "texts.csv")
        self.report = import_candidates(self.workspace, self.folder / "texts.csv", **options)
        return [copy_id_of(*row) for row in rows]

    def decide(self, copy_id, action, by="ana", **options):
        return self.do(decide, [Decision(copy_id, action, **options)], by)[0]

    def items(self, state=None, **selection):
        return self.do(read_queue, Selection(state, **selection), limit=5000).items

    def states(self):
        return {item.text: item.state for item in self.items(product_ids=["p0"])}


@pytest.fixture
def desk(workspace, tmp_path):
    return Desk(workspace, tmp_path)
