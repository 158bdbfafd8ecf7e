import polars as pl

from copylift.catalog.importing import load_catalog
from copylift.events import activity, inbox, rollups
from copylift.events.arrivals import Format, Submission, receive
from copylift.events.formats.live import Event, read_events
from copylift.events.removal import erase_visitor
from copylift.store.imports import read_imports
from copylift.store.schema.events import events
from copylift.store.schema.serving import event_inbox
from copylift_services.api.events import SEGMENT
from tests.events.support import START, load, select, totals, undo, view

OWN = Format("plain", read_events)


def arrive(workspace, *ids, visitor="ann"):
    sent = [Event(event_id, "view", visitor, "mug", timestamp=START.isoformat()) for event_id in ids]
    assert receive(workspace, [Submission(OWN, sent)])[0].accepted == len(ids)


def test_live_events_share_an_entry_of_the_ledger_until_they_are_counted(workspace):
    for ids in (["a", "b"], ["b", "c"]):
        arrive(workspace, *ids)
        inbox.admit(workspace)
    rollups.refresh(workspace)
    arrive(workspace, "c", "d")
    rollups.refresh(workspace)
    assert [entry.report["added"] for entry in read_imports(workspace)] == [3, 1]
    assert totals(workspace) == (4, 0)


def test_an_event_that_came_live_too_outlasts_the_undoing_of_its_file(workspace):
    report = load(workspace, view(event_id="both"), view(event_id="file"))
    arrive(workspace, "both")
    inbox.admit(workspace)
    undo(workspace, report)
    assert select(workspace, events, "event_id") == ["both"]


def test_erasing_reaches_the_inbox_and_keeps_a_retry_out(workspace):
    arrive(workspace, "hers")
    arrive(workspace, "his", visitor="bob")
    assert erase_visitor(workspace, "ann").events == 1
    arrive(workspace, "hers")
    assert select(workspace, events, "event_id") == ["his"]


def test_a_batch_that_cannot_be_loaded_is_kept_and_holds_up_no_other(workspace):
    arrive(workspace, "before")
    with workspace.engine.begin() as connection:
        connection.execute(
            event_inbox.insert().values(events=7, content=b"\xff\xff\xff\xff\x08\0\0\0damaged!")
        )
    arrive(workspace, "after")
    assert select(workspace, events, "event_id") == ["after", "before"]
    assert inbox.read_backlog(workspace) == inbox.Backlog(waiting=0, set_aside=7)


def test_a_public_senders_sku_finds_only_its_own_events_product(workspace):
    catalog = {
        "product_id": ["mug", "cap"],
        "title": ["Mug", "Cap"],
        "description": "",
        "sku": ["M-1", "C-1"],
    }
    load_catalog(workspace, pl.DataFrame(catalog), "test")

    def viewed(visitor, public, **properties):
        message = {"type": "track", "event": "Product Viewed", "messageId": visitor, "anonymousId": visitor}
        sent = Submission(SEGMENT, [message | {"properties": properties}], public=public)
        assert receive(workspace, [sent])[0].accepted == 1

    viewed("browser", True, product_id="77", sku="C-1")
    viewed("known", True, product_id="mug", sku="C-1")
    viewed("named", True, product_id="88", name="Cap")
    viewed("server", False, product_id="77", sku="M-1")
    viewed("till", False, product_id="88")
    assert select(workspace, activity.views(), "product_id") == ["88", "88", "cap", "mug", "mug"]
