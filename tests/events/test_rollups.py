from collections import Counter, defaultdict
from datetime import timedelta

import sqlalchemy as sa
from hypothesis import given, settings
from hypothesis import strategies as st

from copylift.events import activity, changes, rollups
from copylift.events.configuring import configure_shop
from copylift.store.schema import events as tables
from tests.events.support import (
    START,
    copy_totals,
    derived,
    event,
    load,
    order,
    refund,
    select,
    undo,
    view,
)

hours = st.sampled_from([0, 1, 2, 30, 167, 169, 200, 400])
people = st.sampled_from(["ann", "bob", "phone"])
goods = st.sampled_from(["mug", "cap"])
order_ids = st.sampled_from(["o1", "o2", "o3"])
any_event = st.one_of(
    st.builds(
        view,
        hours,
        visitor=people,
        user_id=st.none() | people,
        product=goods,
        copy_id=st.sampled_from([None, "c1", "c2"]),
    ),
    st.builds(
        order, hours, order_ids, st.sampled_from(["9.99", "20"]), visitor=people | st.none(), product=goods
    ),
    st.builds(
        refund, hours, order_ids, product=goods | st.none(), amount=st.sampled_from([None, "3.33", "50"])
    ),
    st.builds(event, st.just("identify"), hours, people, user_id=people),
)


@st.composite
def histories(draw):
    """Overlapping loads, each with what follows it."""
    events = draw(st.lists(any_event, min_size=6, max_size=16))
    loads = st.lists(st.sampled_from(events), min_size=3, max_size=10)
    return draw(
        st.lists(
            st.tuples(loads, st.sampled_from(["refresh", "refresh", "wait", "undo"])), min_size=2, max_size=4
        )
    )


def clear(workspace):
    with workspace.engine.begin() as connection:
        for table in vars(tables).values():
            if isinstance(table, sa.Table) and table is not tables.shop:
                connection.execute(table.delete())


def by_visitor(workspace):
    seen = defaultdict(list)
    for rows in (activity.everything(), activity.order_lines()):
        for visitor, *rest in select(
            workspace, rows, "visitor_id", "occurred_at", "product_id", "copy_id", "amount"
        ):
            seen[visitor].append(tuple(rest))
    seen.pop(None, None)
    return seen


def check_change_log(workspace, before, cursor):
    """Whoever's activity differs is named as touched, and none of it is older than the bound."""
    after = by_visitor(workspace)
    with rollups.refreshed(workspace) as connection:
        if (touched := changes.touched_since(connection, cursor)) is not None:
            named, bound = set(connection.scalars(touched)), changes.earliest_since(connection, cursor)
            for visitor in {*before, *after}:
                for moment, *_ in Counter(before[visitor]).items() ^ Counter(after[visitor]).items():
                    assert visitor in named
                    assert bound is None or bound <= moment[0]
        return after, changes.latest_change(connection)


@settings(max_examples=15)
@given(histories())
def test_refreshed_rollups_equal_rebuilt_ones_and_those_of_one_load(workspace, history):
    clear(workspace)
    kept, known = [], (defaultdict(list), 0)
    for events, then in history:
        kept.append((load(workspace, *events), events))
        if then == "undo":
            undo(workspace, kept.pop(0)[0])
        if then != "wait":
            known = check_change_log(workspace, *known)
    refreshed = derived(workspace)
    rollups.rebuild(workspace)
    assert derived(workspace) == refreshed

    clear(workspace)
    if kept:
        load(workspace, *(event for _, events in reversed(kept) for event in events))
    assert derived(workspace) == refreshed


def test_a_refresh_neither_waits_for_a_slow_import_nor_misses_it(workspace):
    load(workspace, view())

    def progress(*_):
        assert copy_totals(workspace, "views") == [(1,)]

    load(type(workspace)(workspace.settings, workspace.engine, progress), view(-500))
    assert copy_totals(workspace, "views") == [(1,), (1,)]


def test_only_what_a_load_touched_is_reported_as_changed(workspace):
    load(workspace, view(), order(), view(visitor="bob"))
    with rollups.refreshed(workspace) as connection:
        cursor = changes.latest_change(connection)
    load(workspace, refund(900), view(901, visitor="cem"))
    with rollups.refreshed(workspace) as connection:
        assert set(connection.scalars(changes.touched_since(connection, cursor))) == {"ann", "cem"}
        assert changes.earliest_since(connection, cursor) == START + timedelta(hours=1)
        assert activity.latest_view(connection) == START + timedelta(hours=901)
        assert activity.latest_event(connection, ["order"]) == START + timedelta(hours=1)
    configure_shop(workspace, currency="EUR")
    with rollups.refreshed(workspace) as connection:
        assert changes.touched_since(connection, cursor) is None


def test_refunds_in_the_usual_currency_do_not_hide_that_another_has_overtaken_it(workspace):
    def usual():
        return select(workspace, tables.shop, "usual_currency")

    load(workspace, *(order(order_id=name, currency="USD") for name in "abc"))
    load(workspace, *(order(order_id=name, currency="EUR") for name in "de"))
    assert usual() == ["USD"]
    refunds = [refund(order_id=name, amount="1") for name in "abc"]
    load(workspace, *refunds, *(order(order_id=name, currency="EUR") for name in "fg"))
    assert usual() == ["EUR"]


def test_traffic_is_told_apart_by_its_source(workspace):
    load(workspace, view(arm="of no test"), view(probability=0.5), view(experiment="k", arm="a"))
    assert sorted(copy_totals(workspace, "source")) == [("exploration",), ("live",), ("test",)]
    assert select(workspace, activity.exposures(), "experiment", "arm") == [("k", "a")]
