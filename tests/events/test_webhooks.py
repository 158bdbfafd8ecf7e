import json
import random
from decimal import Decimal

import polars as pl
import pytest

from copylift.catalog.importing import load_catalog
from copylift.errors import InputError
from copylift.events import rollups
from copylift.events.arrivals import Format, Submission, receive
from copylift.events.formats import shopify_webhook, webhook, woocommerce
from copylift.events.importing import import_events
from copylift.events.removal import erase_visitor
from copylift.events.summary import summarize
from copylift.experiments import lifecycle
from copylift.experiments.plan import Plan
from copylift.experiments.readout import read_out
from tests.events.deliveries import (
    CAP,
    MUG,
    SHOPIFY_ID,
    shopify_line,
    shopify_order,
    shopify_refund,
    woo_order,
)
from tests.events.support import START, derived, event, lines, load, order, refund, totals, view, write

SOLD = [("cap", 1, 9), ("mug", 2, 36)]
EXPORT = "Name,Id,Created at,Currency,Subtotal,Total,Refunded Amount,"
EXPORT += "Lineitem quantity,Lineitem price,Lineitem name"


@pytest.fixture
def shop(workspace):
    products = {"product_id": ["mug", "cap"], "title": ["Mug", "Cap"], "description": ["A mug.", "A cap."]}
    load_catalog(workspace, pl.DataFrame(products), "test")
    return workspace


def deliver(workspace, *deliveries):
    submissions = []
    for topic, payload in deliveries:
        origin, reader = (
            ("woocommerce", woocommerce) if "." in topic else ("shopify_webhook", shopify_webhook)
        )
        records = reader.read(topic, json.dumps(payload).encode()).records
        submissions.append(Submission(Format(origin, webhook.read_records), records))
    assert not any(receipt.rejected for receipt in receive(workspace, submissions))


def woo(*arguments, **fields):
    return "order.updated", woo_order(*arguments, **fields)


def sales(workspace):
    return lines(workspace, "product_id", "quantity", "amount")


def import_export(workspace, folder, refunded="0"):
    head = f"#1001,{SHOPIFY_ID},2025-03-03 02:00:00 +0100,EUR,45.00,45.00,{refunded}"
    path = write(folder, f"{head},2,20.00,Mug", "#1001,,,,,,,1,10.00,Cap", header=EXPORT)
    return import_events(workspace, path)


def test_a_signature_is_the_base64_of_the_raw_bodys_hmac():
    body, signed = b"what do ya want for nothing?", "W9zBRr9gdU5qBCQmCJV1x1oAPwidJzmDnexYuWTsOEM="  # RFC 4231
    assert webhook.is_signed(body, signed, "Jefe")
    for wrong in (
        (body + b" ", signed, "Jefe"),
        (body, signed, "jefe"),
        (body, "", "Jefe"),
        (body, "é", "Jefe"),
    ):
        assert not webhook.is_signed(*wrong)


@pytest.mark.parametrize("delivery", [("orders/create", shopify_order()), woo()], ids=["shopify", "woo"])
def test_an_order_is_its_goods_after_discounts_credited_to_its_visitors_view(shop, delivery):
    load(shop, view(0.5, copy_id="c1"))
    deliver(shop, delivery)
    deliver(shop, delivery)
    assert sales(shop) == SOLD
    assert lines(shop, "order_id", "visitor_id", "currency", "copy_id") == [
        ("1001", "ann", "EUR", "c1"),
        ("1001", "ann", "EUR", None),
    ]
    assert {moment.hour for moment in lines(shop, "occurred_at")} == {1}


@pytest.mark.parametrize("seed", range(3))
def test_shopifys_deliveries_give_one_result_in_any_order_however_often(shop, seed):
    returned, goodwill = shopify_refund(1, (MUG, 1, 18.0)), shopify_refund(2, refund_discrepancy="-3.00")
    edited = shopify_order(updated_at="2025-03-03T02:30:00+01:00")
    # A second variant at the price of the first, added after the checkout.
    edited["line_items"].append(shopify_line(3, CAP | {"variant_id": 722}, 1, "10.00", "1.00"))
    deliveries = [
        ("orders/create", shopify_order()),
        ("orders/updated", edited),
        ("orders/updated", edited | {"updated_at": "2025-03-05T10:00:00+01:00", "refunds": [returned]}),
        ("refunds/create", returned),
        ("refunds/create", goodwill),
        ("refunds/create", shopify_refund(3, shipping_refund="-5.00")),
    ] * 2
    random.Random(seed).shuffle(deliveries)
    for start in range(0, len(deliveries), 4):
        deliver(shop, *deliveries[start : start + 4])
        rollups.refresh(shop)
    assert sales(shop) == [
        ("cap", 1, Decimal("8.25")),
        ("cap", 1, Decimal("8.25")),
        ("mug", 1, Decimal("16.5")),
    ]
    refreshed = derived(shop)
    rollups.rebuild(shop)
    assert derived(shop) == refreshed
    assert totals(shop) == (0, 1)


def test_a_cancelled_shopify_order_nets_to_nothing_even_if_that_arrives_first(shop):
    deliver(shop, ("orders/cancelled", shopify_order(cancelled_at="2025-03-04T00:00:00Z")))
    deliver(shop, ("orders/create", shopify_order()))
    assert sales(shop) == [("cap", 0, 0), ("mug", 0, 0)]


def test_a_shopify_order_whose_payment_expired_counts_once_it_is_paid(shop):
    expired = shopify_order(financial_status="expired", updated_at="2025-03-10T00:00:00Z")
    deliver(shop, ("orders/updated", expired))
    assert sales(shop) == [("cap", 0, 0), ("mug", 0, 0)]
    paid = shopify_order(financial_status="paid", updated_at="2025-03-11T00:00:00Z")
    deliver(shop, ("orders/paid", paid), ("orders/updated", expired))
    assert sales(shop) == SOLD


@pytest.mark.parametrize(
    ("states", "expected"),
    [
        ([woo("pending", paid=False), woo("cancelled", 1, paid=False), woo("processing", 2)], SOLD),
        ([woo("failed", paid=False), woo("processing")], SOLD),
        ([woo("on-hold", paid=False), woo("cancelled", 1, paid=False)], []),
        ([woo(), woo("refunded", 1, ["-60.00"])], [("cap", 0, 0), ("mug", 0, 0)]),
        ([woo(), woo(refunds=["-21.60"])], [("cap", 1, 9), ("mug", 1, 18)]),
        ([woo(), woo("completed", 1, ["-4.00"])], [("cap", 1, Decimal("8.4")), ("mug", 2, Decimal("33.6"))]),
        ([woo(refunds=["-21.60"]), woo("processing", 1)], SOLD),
    ],
    ids=[
        "paid late",
        "paid at the second try",
        "never paid",
        "refunded",
        "one returned",
        "goodwill",
        "deleted",
    ],
)
def test_a_woocommerce_orders_latest_state_stands(shop, states, expected):
    backwards = [(topic, state | {"id": 481, "number": "1002"}) for topic, state in reversed(states)]
    for pair in zip(states, backwards, strict=True):
        deliver(shop, *pair)
        rollups.refresh(shop)
    assert sales(shop) == sorted(expected * 2)
    summary = summarize(shop)
    assert (summary.orders, summary.waiting_refunds) == (2 if expected else 0, 0)


@pytest.mark.parametrize("export_first", [True, False])
def test_shopifys_export_fills_gaps_and_counts_nothing_twice(shop, tmp_path, export_first):
    if export_first:
        import_export(shop, tmp_path)
    deliver(shop, ("orders/create", shopify_order()), ("refunds/create", shopify_refund(1, (CAP, 1, 9))))
    import_export(shop, tmp_path, "4.00")  # from before the webhook's refund was complete
    assert sales(shop) == [("cap", 0, 0), ("mug", 2, 36)]
    assert set(lines(shop, "visitor_id")) == {"ann"}
    import_export(shop, tmp_path, "27.00")  # with a refund whose delivery was lost
    assert sum(lines(shop, "amount")) == 18
    assert totals(shop) == (0, 1)


def test_an_order_file_fills_what_woocommerce_never_sent(shop):
    deliver(shop, woo())
    rollups.refresh(shop)
    report = load(
        shop,
        order(order_id="1001", visitor=None, quantity=2, amount="36"),
        order(order_id="1002", visitor="bob", amount="20"),
        refund(order_id="1001", product="cap", quantity=1),
    )
    assert report.repeated_orders == 1
    assert sales(shop) == [("cap", 0, 0), ("mug", 1, 20), ("mug", 2, 36)]


@pytest.mark.parametrize("pixel_first", [True, False])
def test_a_pixel_gives_an_order_without_a_cart_its_visitor_in_the_readout(shop, pixel_first):
    with rollups.refreshed(shop) as connection:
        lifecycle.create(
            connection, Plan(key="t", arms=["a", "b"], assigned_elsewhere=True, primary="conversion")
        )
        lifecycle.start(connection, "t", START)
    arms = {"ann": "a", "al": "a", "bob": "b", "bea": "b"}
    load(shop, *(view(0.5, visitor=visitor, experiment="t", arm=arm) for visitor, arm in arms.items()))
    steps = [
        lambda: load(shop, event("checkout", 1.01, product=None, order_id=str(SHOPIFY_ID))),
        lambda: deliver(shop, ("orders/create", shopify_order(visitor=None))),
    ]
    for step in steps if pixel_first else steps[::-1]:
        step()
        readout = read_out(shop, "t", now="data")
    assert (readout.results[0].control, readout.results[0].treatment) == (0.5, 0)
    assert sales(shop) == SOLD
    assert totals(shop) == (4, 1)


def test_a_claim_takes_no_order_that_has_a_visitor_or_is_far_in_time(shop):
    load(
        shop,
        order(order_id="own"),
        order(order_id="old", visitor=None),
        order(order_id="near", visitor=None),
        event("checkout", 1, visitor="bob", order_id="own"),
        event("checkout", 3, visitor="bob", order_id="old"),
        event("checkout", 0.5, visitor="bob", order_id="near"),
        event("checkout", 1.1, visitor="cy", order_id="near"),
        event("checkout", 1, visitor="bob", order_id="never placed"),
    )
    assert lines(shop, "order_id", "visitor_id") == [("near", "cy"), ("old", None), ("own", "ann")]


def test_an_erased_visitors_order_does_not_come_back_with_its_next_update(shop):
    other = shopify_order("bob", id=7, name="#1002")
    deliver(shop, ("orders/create", shopify_order()), ("orders/create", other))
    deliver(shop, ("refunds/create", shopify_refund(1, (CAP, 1, 9)) | {"order_id": 7}))
    erase_visitor(shop, "ann")
    deliver(shop, ("orders/updated", shopify_order(updated_at="2025-04-01T00:00:00Z")))
    assert lines(shop, "visitor_id", "amount") == [("bob", 0), ("bob", 36)]


@pytest.mark.parametrize("visitor", ["x" * 600, "a\x00b", "", None, {"a": 1}, True])
def test_a_shoppers_odd_attribute_does_not_cost_the_order(visitor):
    [record] = woocommerce.read("order.created", json.dumps(woo_order(visitor=visitor)).encode()).records
    assert [(row["type"], row["visitor_id"]) for row in record] == [("order", None)] * 2


def test_what_is_no_sale_is_ignored_and_a_bad_field_is_named():
    def read(topic, payload):
        return shopify_webhook.read(topic, json.dumps(payload).encode())

    assert "test" in read("orders/create", shopify_order(test=True)).ignored
    assert "topic" in read("products/update", {"id": 1}).ignored
    with pytest.raises(InputError, match=r"price is not a number.*line_items\[0\]"):
        read("orders/create", shopify_order(line_items=[shopify_line(1, MUG, 1, "NaN")]))
    with pytest.raises(InputError, match="format to JSON"):
        shopify_webhook.read("orders/create", b"<order/>")


ODD = [
    None,
    "",
    "0",
    -1,
    1e300,
    "1e-999999",
    "1e999999999",
    "9" * 14,
    "0001-01-01T00:00:00+09:00",
    0.25,
    [],
    {},
]


@pytest.mark.parametrize("odd", ODD, ids=repr)
def test_an_odd_value_in_any_field_gives_rows_or_a_clear_error(odd):
    def places(value):
        for key, item in value.items() if isinstance(value, dict) else enumerate(value):
            yield value, key
            if isinstance(item, dict | list):
                yield from places(item)

    refunded = shopify_order(refunds=[shopify_refund(1, (dict(MUG), 1, 18), refund_discrepancy="-1")])
    for reader, topic, payload in (
        (shopify_webhook, "orders/updated", refunded),
        (woocommerce, "order.updated", woo_order(refunds=["-4"])),
    ):
        for holder, key in list(places(payload)):
            usual, holder[key] = holder[key], odd
            try:
                records = reader.read(topic, json.dumps(payload).encode()).records
            except InputError:
                records = []
            assert not webhook.read_records(enumerate(records))["event_id"].has_nulls()
            holder[key] = usual
