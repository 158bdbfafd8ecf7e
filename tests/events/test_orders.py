from datetime import date
from decimal import Decimal

import polars as pl
import pytest
from hypothesis import given
from hypothesis import strategies as st

from copylift.catalog.importing import import_catalog, load_catalog
from copylift.errors import InputError
from copylift.events import activity
from copylift.events.configuring import Rate, configure_shop, read_rates, set_rates
from copylift.events.refunds import Line, Refund, net
from copylift.events.summary import summarize
from tests.events.support import (
    copy_totals,
    counts,
    event,
    lines,
    load,
    order,
    refund,
    select,
    totals,
    view,
    write,
)

BOT = "Mozilla/5.0 (compatible; Googlebot/2.1; +http://www.google.com/bot.html)"
PHONE = "Mozilla/5.0 (Linux; Android 10; CUBOT X30) AppleWebKit/537.36 Chrome/120.0 Mobile Safari/537.36"


def test_a_sale_goes_to_the_last_view_of_its_product_though_that_arrives_later(workspace):
    load(workspace, order(10, quantity=2), view(1, copy_id="early"))
    assert lines(workspace, "copy_id") == ["early"]
    load(
        workspace,
        view(9, copy_id="last", probability=0.25),
        view(9.5, product="cap", copy_id="other product"),
        view(9.5, visitor="bob", copy_id="other visitor"),
        view(11, copy_id="too late"),
    )
    sold = [row for row in copy_totals(workspace) if row[-2]]
    assert sold == [("mug", "last", date(2025, 3, 3), 0, "exploration", None, None, 0.25, 1, 2, 20.0)]


def test_a_sale_past_the_window_is_kept_and_reported(workspace):
    load(workspace, view(0), order(7 * 24 + 1), order(7 * 24, "o2", "5"))
    [sales] = summarize(workspace).sales
    assert (sales.amount, sales.unattributed_units, sales.unattributed_amount) == (25, 1, 20)
    configure_shop(workspace, attribution_days=8)
    assert copy_totals(workspace, "period", "sales") == [(date(2025, 3, 3), 2)]


def test_of_views_at_the_moment_of_the_order_the_greatest_id_is_credited(workspace):
    load(workspace, view(1, event_id="b", copy_id="b"), view(1, event_id="a", copy_id="a"), order(1))
    assert lines(workspace, "copy_id") == ["b"]


def test_one_order_under_two_event_ids_counts_once(workspace):
    assert counts(load(workspace, order(1), order(1), order(1.1))) == (1, 2, 0)
    assert counts(load(workspace, order(0.5), order(1, product="cap"))) == (1, 1, 0)
    assert lines(workspace, "product_id", "amount") == [("cap", 20), ("mug", 20)]
    assert totals(workspace) == (0, 1)


def test_lines_may_share_an_event_id_or_a_product_and_orders_may_lack_an_id(workspace):
    shared = [order(event_id="one"), order(event_id="one", product="cap"), order(amount="22")]
    assert counts(load(workspace, *shared, order(order_id=None), order(order_id=None))) == (5, 0, 0)
    assert sum(lines(workspace, "amount")) == 102
    assert totals(workspace) == (0, 3)


def test_a_refund_may_come_first_and_never_takes_an_order_below_zero(workspace):
    load(workspace, refund(amount="5"), refund(order_id="o2", amount="99"))
    assert summarize(workspace).waiting_refunds == 2
    load(workspace, order(), order(order_id="o2"))
    assert lines(workspace, "order_id", "quantity", "amount") == [("o1", 1, 15), ("o2", 0, 0)]


@pytest.mark.parametrize(
    ("refunds", "left"),
    [
        ([(None, None, None)], [(0, 0), (0, 0)]),
        ([("mug", None, None)], [(0, 0), (1, 10)]),
        ([("mug", 1, None)], [(2, 20), (1, 10)]),
        ([("mug", None, 25)], [(1, 5), (1, 10)]),
        ([("mug", 9, 99)], [(0, 0), (1, 10)]),
        ([(None, None, 4)], [(3, 27), (1, 9)]),
        ([("mug", 3, 30), (None, None, 10)], [(0, 0), (0, 0)]),
        ([("not ordered", None, 4)], [(3, 27), (1, 9)]),
    ],
)
def test_refunds_net_out(refunds, left):
    sold = [Line("mug", 3, Decimal(30)), Line("cap", 1, Decimal(10))]
    net(sold, [Refund(*parts) for parts in refunds])
    assert [
        (line.quantity - line.refunded_quantity, line.amount - line.refunded_amount) for line in sold
    ] == left


cents = st.decimals(0, 1000, places=2)


@given(st.lists(cents, min_size=1), st.lists(cents))
def test_refunded_money_is_exact(amounts, repaid):
    sold = [Line("mug", 1, amount) for amount in amounts]
    net(sold, [Refund(None, None, amount) for amount in repaid])
    assert sum(line.refunded_amount for line in sold) == min(sum(amounts), sum(repaid))
    assert all(0 <= line.refunded_amount <= line.amount for line in sold)


def test_currencies_stay_apart_until_a_rate_is_given(workspace, tmp_path):
    dollars = [
        order(order_id="a", amount="0.1", currency="usd"),
        order(order_id="b", amount="0.2", currency="USD"),
    ]
    yen = [order(order_id="c", amount="3000", currency="JPY"), order(48, "d", "1000", currency="JPY")]
    load(workspace, view(), *dollars, *yen, order(order_id="e", amount="0", currency="USD"))
    sales = [(each.currency, each.amount, each.revenue) for each in summarize(workspace).sales]
    assert sales == [("JPY", 4000, 0), ("USD", Decimal("0.3"), Decimal("0.3"))]
    assert copy_totals(workspace, "sales", "revenue") == [(5, 0.3)]

    with pytest.raises(InputError, match="Set it first"):
        set_rates(workspace, [Rate("JPY", Decimal("0.007"))])
    configure_shop(workspace, currency="usd")
    rates = write(tmp_path, "jpy;0,007;", "JPY;0,006;2025-03-05", header="Currency;Rate;Date")
    set_rates(workspace, read_rates(rates))
    assert lines(workspace, "order_id", "revenue")[2:4] == [("c", 21), ("d", 6)]


@pytest.mark.parametrize(
    ("setting", "cause"),
    [
        ({"time_zone": "Mars/Olympus"}, "not a time zone"),
        ({"currency": "$"}, "three-letter"),
        ({"attribution_days": 0}, "from 1 to"),
    ],
)
def test_bad_settings_are_refused(workspace, setting, cause):
    with pytest.raises(InputError, match=cause):
        configure_shop(workspace, **setting)


def test_signing_in_joins_a_view_on_one_device_to_an_order_on_another(workspace):
    load(workspace, view(visitor="phone", copy_id="c1"), order(5, visitor="laptop", user_id="ann"))
    assert lines(workspace, "visitor_id", "copy_id") == [("ann", None)]
    load(workspace, event("identify", 30, "phone", None, user_id="ann"))
    assert lines(workspace, "visitor_id", "copy_id") == [("ann", "c1")]
    assert select(workspace, activity.views(), "visitor_id", "logged_id") == [("ann", "phone")]


def test_a_shared_computer_does_not_merge_two_accounts(workspace):
    load(workspace, view(2, visitor="kiosk", user_id="bob"), view(3, visitor="kiosk"))
    load(workspace, view(1, visitor="kiosk", user_id="ann"))
    assert select(workspace, activity.views(), "occurred_at", "visitor_id")[1][1] == "bob"
    assert select(workspace, activity.views(), "visitor_id") == ["ann", "ann", "bob"]


def test_known_bots_are_set_aside_but_a_shops_server_is_not(workspace):
    seen = [view(user_agent=BOT), view(user_agent=PHONE), order(user_agent="python-requests/2.32")]
    assert load(workspace, *seen).bots == 1
    assert totals(workspace) == (1, 1)
    assert copy_totals(workspace, "views", "sales") == [(1, 1)]


@pytest.mark.parametrize(
    ("agent", "orders"),
    [
        ("Shopify-Captain-Hook", 1),
        ("WooCommerce/8.5.2 Hookshot (WordPress/6.4.3)", 1),
        ("Stripe/1.0 (+https://stripe.com/docs/webhooks)", 1),
        (BOT, 0),
        ("Googlebot/2.1", 0),
    ],
)
def test_an_order_from_a_webhook_is_no_bots(workspace, agent, orders):
    load(workspace, view(user_agent=agent), order(user_agent=agent))
    assert totals(workspace) == (0, orders)


def test_events_of_an_unknown_product_join_it_when_it_arrives(workspace, tmp_path):
    report = load(
        workspace, view(product="mug"), view(product="MUG-L", visitor="bob"), order(product="MUG-L")
    )
    assert report.unknown_products == 2
    assert copy_totals(workspace, "product_id", "views", "sales") == [("MUG-L", 1, 0), ("mug", 1, 0)]
    header = "Handle,Title,Body (HTML),Option1 Name,Option1 Value,Variant SKU"
    import_catalog(workspace, write(tmp_path, "mug,Mug,A mug.,Size,S,MUG-S", "mug,,,,L,MUG-L", header=header))
    assert copy_totals(workspace, "product_id", "views", "sales") == [("mug", 2, 1)]


def test_a_title_finds_a_product_only_if_no_other_has_it(workspace):
    titles = {"product_id": ["1", "2", "3"], "title": ["Mug", "Cap", "Cap"], "description": "Fine."}
    load_catalog(workspace, pl.DataFrame(titles), "test")
    load(workspace, view(product="Mug"), view(product="Cap"))
    assert select(workspace, activity.views(), "product_id") == ["1", "Cap"]
