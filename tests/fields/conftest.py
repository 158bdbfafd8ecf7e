import polars as pl
import pytest
from PIL import Image

from copylift.catalog.adding import add_copy
from copylift.catalog.copy import read_copy
from copylift.catalog.importing import load_catalog
from copylift.catalog.queue import Selection, read_queue
from copylift.catalog.review import Decision, decide
from copylift.events.rollups import refreshed
from copylift.experiments import lifecycle
from copylift.experiments.enrolment import assigner_for
from copylift.experiments.proposing import propose_test
from copylift.files.images import encode_image
from copylift.serving.storefront import Storefront
from copylift.store.images import put_image

OWN = "A cotton shirt with long sleeves."
TITLES = {
    "red": "Harbor Red Cotton Shirt With Long Sleeves",
    "navy": "Harbor Navy Cotton Shirt With Long Sleeves",
}
SHORT, OTHER = "Harbor Red Shirt", "Harbor Red Cotton Shirt"


class Shop:
    """Two shirts, and a storefront that follows every change."""

    def __init__(self, workspace):
        self.workspace = workspace
        self.stock()
        self._storefront = Storefront(workspace)

    def stock(self, titles=TITLES, description=OWN, **columns):
        rows = pl.DataFrame({"product_id": list(titles), "title": list(titles.values())} | columns)
        return load_catalog(self.workspace, rows.with_columns(description=pl.lit(description)), "test")

    def do(self, function, *arguments, **options):
        with refreshed(self.workspace) as connection:
            return function(connection, *arguments, **options)

    def add(self, field, *texts, product="red", origin="import", approved=False, **columns):
        added = self.do(
            add_copy, pl.DataFrame({"product_id": product, "text": texts} | columns), origin, field
        )
        if approved:
            self.decide("approve", *added["copy_id"])
        return added

    def image(self, colour, drawn=False):
        return self.do(put_image, encode_image(Image.new("RGB", (8, 8), colour), generated=drawn))

    def decide(self, action, *copy_ids, **options):
        return self.do(decide, [Decision(copy_id, action, **options) for copy_id in copy_ids], "ana")

    def states(self, field):
        return {item.text: item.state for item in self.do(read_queue, Selection(None, field=field)).items}

    def start(self, key, field, **options):
        self.do(propose_test, key, field, visitors=1000, **options)
        return self.do(lifecycle.start, key)

    def ship(self, key, field, *texts, **options):
        self.add(field, *texts, approved=True, **options)
        self.start(key, field)
        self.do(lifecycle.ship, key, "new")

    def live(self, field):
        return dict(self.do(read_copy, field=field)["product_id", "text"].rows())

    def visitor(self, key, arm):
        assigner = self.do(assigner_for, key)
        return next(one for one in map("v{}".format, range(999)) if assigner.arm(one) == arm)

    def shown(self, field, visitor="v", product="red", **options):
        """The text and the arm, on which a storefront kept up to date and a new one's frames agree."""
        self._storefront.refresh()
        (choice,) = self._storefront.answer(visitor, [product], None, field, **options)
        asked = pl.DataFrame({"visitor_id": [visitor], "product_id": [product]})
        answer = choice.version and choice.version.text, choice.arm
        assert Storefront(self.workspace).choose(asked, field, **options)["text", "arm"].row(0) == answer
        return answer


@pytest.fixture
def shop(workspace):
    return Shop(workspace)
