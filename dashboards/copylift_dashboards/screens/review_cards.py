"""A few texts or images, each beside the shop's own, with the buttons that decide it."""

from functools import partial

import streamlit as st

from copylift.catalog.fields import LABELS
from copylift.catalog.products import Product
from copylift.catalog.queue import Item, Selection
from copylift.desk import review
from copylift.desk.session import Desk
from copylift_dashboards.parts import actions, marking, pictures, state, tables
from copylift_dashboards.parts.actions import Done, typed
from copylift_dashboards.parts.blocks import Tone, checks, draw, head, quiet, side_by_side, tag

MOST_FACTS, LONGEST_FACT = 12, 80
ORIGINS = {
    "shop": "the shop's own",
    "import": "written by a person",
    "model": "written by copylift",
    "teacher": "written by the teacher",
    "generated": "generated",
}
STANDINGS: dict[str, tuple[str, Tone]] = {
    "approved": ("✓ approved", "good"),
    "rejected": ("✕ rejected", "bad"),
    "held": ("! held back", "bad"),
    "edited": ("edited", "plain"),
    "waiting": ("waits for review", "plain"),
}


def show(desk: Desk, selection: Selection) -> None:
    """A decided card stays where it is until the next batch, so a second click lands on nothing new."""
    shown = state.here().setdefault(f"batch {selection!r}", {"after": None, "ids": []})
    items = review.read_again(desk, shown["ids"]) if shown["ids"] else []
    if not items:
        page = review.read_page(desk, selection, shown["after"])
        if not page.items and shown["after"]:
            page = review.read_page(desk, selection, None)
        items = page.items
        shown["ids"] = [item.copy_id for item in items]
    if not items:
        draw(quiet("There are none."))
        return
    for place, item in enumerate(items):
        with st.container(border=True, key=f"card {place}"):
            _card(item)
    with st.container(horizontal=True, vertical_alignment="center"):
        st.button("Show the next ones", on_click=shown.update, args=({"after": shown["ids"][-1], "ids": []},))
        rows = [{"product_id": one.product.product_id, "text": one.text, "state": one.state} for one in items]
        tables.download("review", rows, paged=True)


def facts_line(product: Product) -> str:
    facts = [f"{name}: {value}" if name else value for name, value in product.facts().pairs]
    facts += [f"on the image: {words}" for words in product.pictured]
    shown = [fact if len(fact) <= LONGEST_FACT else f"{fact[:LONGEST_FACT]}…" for fact in facts[:MOST_FACTS]]
    return " · ".join(shown + [f"and {len(facts) - MOST_FACTS} more"] * (len(facts) > MOST_FACTS))


def _card(item: Item) -> None:
    standing, tone = STANDINGS[item.state]
    by = f" by {item.decided_by}" if item.decided_by and item.state in ("approved", "rejected") else ""
    draw(head(item.product.title, tag(standing + by, tone)), quiet(facts_line(item.product)))
    with st.container(horizontal=True):
        if item.field == "artwork":
            pictures.own(item.product.product_id, "The shop's")
            pictures.stored(item.text, "New", drawn=item.drawn)
        else:
            pictures.own(item.product.product_id)
            own, new = marking.compared(item.own, item.text, item.findings)
            origin = "edited by a person" if item.edit_of else ORIGINS.get(item.origin, item.origin)
            with st.container():
                draw(
                    side_by_side(
                        ("The shop's", own or "(none)"), (f"New {LABELS[item.field]}, {origin}", new)
                    )
                )
    if item.findings:
        noun = "image" if item.field == "artwork" else "text"
        draw(checks(("bad", f"The {noun} {finding.reason}.") for finding in item.findings))
    with st.container(horizontal=True):
        _buttons(item)


def _buttons(item: Item) -> None:
    key, field = f"{item.copy_id} {item.seen}", f"wording {item.copy_id}"

    def edit(desk: Desk) -> Done:
        outcome = review.decide(desk, item, "edit", typed(field))
        return Done("Saved, but it fails a check." if outcome.result == "held" else "Saved and approved.")

    approve, reject = (partial(review.decide, item=item, action=action) for action in ("approve", "reject"))
    closed = item.state in ("held", "edited") or (item.state == "approved" and item.method == "person")
    actions.button("Approve", approve, key=key, type="primary", disabled=closed)
    if item.field != "artwork":
        with (
            actions.opening("Edit", f"Save and approve {key}"),
            st.form(f"edit {item.copy_id}", border=False),
        ):
            st.text_area("Your wording", item.text, height=180, key=field, width=560)
            actions.submit("Save and approve", edit, key=key, type="primary")
    actions.button("Reject", reject, key=key, disabled=item.state in ("rejected", "edited"))
