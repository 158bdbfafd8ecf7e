"""A storefront that follows changes answers as a new one does, and alike for one visitor and for a frame."""

from datetime import UTC, datetime

import polars as pl

from copylift.catalog.copy import add_versions, create_copy_set, make_live, record_checks
from copylift.catalog.importing import import_catalog
from copylift.catalog.undo import undo_catalog_import
from copylift.experiments import lifecycle
from copylift.experiments.plan import Plan
from copylift.serving import shelves
from copylift.serving.exploration import end_exploration, open_period, start_exploration
from copylift.serving.storefront import Storefront
from copylift.serving.switch import set_original_only
from copylift.stats.allocation import evenly
from copylift.store.schema.catalog import exported_copy, exports, products
from tests.catalog.stored import approve

VISITORS = [None, " padded ", *(f"{name}{n}" for n in range(60) for name in ("v", "用户😀"))]
PRODUCTS = ["mug", "cap", "jug", " MUG-1", "CAP-2", "new", "nothing", None]
PAGES = pl.DataFrame(
    [(visitor, product, ("US", "DE")[n % 2]) for n, visitor in enumerate(VISITORS) for product in PRODUCTS],
    ["visitor_id", "product_id", "country"],
    orient="row",
)
FIELDS = ("copy_id", "text", "probability", "experiment", "arm")


def one_at_a_time(storefront):
    for visitor_id, product_id, country in PAGES.rows():
        (choice,) = storefront.answer(visitor_id or "", [product_id or ""], {"country": country})
        version = choice.version
        yield (
            version and version.copy_id,
            version and version.text,
            choice.probability,
            choice.experiment,
            choice.arm,
        )


def stock(workspace, path, *rows):
    path.write_text("\n".join(["Handle,Title,Body (HTML),Variant SKU", *rows]))
    return import_catalog(workspace, path)


def test_every_kind_of_change_is_followed(workspace, tmp_path, monkeypatch):
    monkeypatch.setattr(shelves, "PART", 2)
    stock(
        workspace, tmp_path / "a.csv", "mug,Mug,<p>A mug</p>,MUG-1", "cap,Cap,A cap,CAP-1", "jug,Jug,A jug,"
    )
    following, now, states = Storefront(workspace), datetime.now(UTC), []

    def check():
        following.refresh()
        answers = following.choose(PAGES)
        assert answers.equals(Storefront(workspace).choose(PAGES))
        assert list(one_at_a_time(following)) == answers[FIELDS].rows()
        assert not states or not answers.equals(states[-1]), "this step changed nothing"
        states.append(answers)
        return set(answers["text"].drop_nulls())

    def do(change, *arguments):
        with workspace.engine.begin() as connection:
            return change(connection, *arguments)

    def texts(*names, origin="import"):
        rows = [(product, f"{name} {product}") for name in names for product in ("mug", "cap", "jug")]
        return do(add_versions, pl.DataFrame(rows, ["product_id", "text"], orient="row"), origin)

    def start(key, **fields):
        do(lifecycle.create, Plan(key=key, visitors=1000, **fields))
        do(lifecycle.start, key)

    def withdraw(versions):
        do(record_checks, versions.with_columns(problem=pl.lit("untrue")))

    own = check()
    early, bold, tried = (do(approve, texts(*names)) for names in (["early"], ["bold"], ["one", "two"]))
    do(make_live, early)
    check()
    start("holdout", arms=["held", "shipped"], holdout=True, coverage=0.3)
    check()
    unread = texts("unread", origin="model")
    candidates = pl.concat([tried, unread, texts("A", origin="shop")])
    do(start_exploration, "spring", evenly(candidates), 0.7, now)
    assert {"one mug", "two jug"} <= check()
    do(approve, unread.head(1))
    assert check() & set(unread["text"]) == {"unread mug"}
    do(create_copy_set, "bold", bold.head(2))
    start("bold", arms=["live", {"name": "b", "copy_set": "bold"}], audience={"country": "US"}, coverage=0.5)
    assert "bold cap" in check()
    do(lifecycle.ramp, "bold", 1.0)
    check()
    withdraw(tried.head(1))
    assert "one mug" not in check()
    do(open_period, "spring", evenly(candidates), now)
    check()
    do(set_original_only, True)
    assert check() == own
    do(set_original_only, False)
    do(lifecycle.ship, "bold", "b")
    assert {"bold cap", "early cap"} <= check()
    withdraw(early.slice(1, 1))
    assert check() & {"early cap", "A cap"} == {"A cap"}
    do(lambda db: db.execute(exports.insert().values(export_id=1, format="shopify", path="out.csv")))
    do(lambda db: db.execute(exported_copy.insert().values(export_id=1, product_id="mug", copy_id="c")))
    assert "early mug" not in check()
    do(lifecycle.rollback, "bold")
    assert "bold mug" not in check()
    edit = stock(workspace, tmp_path / "b.csv", "cap,Cap,A wool cap,CAP-2", "new,New,A new thing,")
    assert {"A wool cap", "A new thing"} <= check()
    do(undo_catalog_import, edit.import_id)
    assert "A new thing" not in check()
    do(end_exploration, "spring", now)
    assert check() == {"early mug", "A cap", "early jug"}
    assert len(following._texts) <= 4


def test_a_slow_commit_is_not_missed(stocked):
    storefront = Storefront(stocked)

    def describe(connection, product_id):
        connection.execute(products.update().filter_by(product_id=product_id).values(markup="<b>New</b>"))

    def changed():
        storefront.refresh()
        return [choice.version.html == "<b>New</b>" for choice in storefront.answer("v", ["P0001", "P0002"])]

    with stocked.engine.begin() as slow:
        describe(slow, "P0001")
        with stocked.engine.begin() as quick:
            describe(quick, "P0002")
        assert changed() == [False, True]
    assert changed() == [True, True]
    assert storefront.read_update() is None
