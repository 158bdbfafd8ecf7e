"""Review: is this text fit to show?"""

from dataclasses import replace
from functools import partial
from typing import Any, Literal

import streamlit as st

from copylift.catalog.fields import FIELDS, LABELS
from copylift.catalog.image_facts import ImageFact
from copylift.catalog.queue import Selection, State
from copylift.desk import overview, review, work
from copylift.desk.review import Tally
from copylift.desk.session import Desk
from copylift_dashboards.parts import actions, figures, pictures, progress, state
from copylift_dashboards.parts.actions import Done, typed
from copylift_dashboards.parts.blocks import answer, draw, head, meter, quiet, tag
from copylift_dashboards.screens import review_cards

STATES: dict[str, State] = {
    "Waiting": "waiting",
    "Held back": "held",
    "Approved": "approved",
    "Rejected": "rejected",
}
FIRST_BATCH = 100


def show(desk: Desk) -> None:
    with st.container(horizontal=True, vertical_alignment="center", horizontal_alignment="distribute"):
        st.title("Is it fit to show?", anchor=False, width="content")
        if has_products := desk.recent(overview.read_first_steps).products:
            _offer_writing()
    if not has_products:
        draw(
            answer(
                "There is nothing to review yet", "Copy is written from your products, so upload those first."
            )
        )
        state.link("Upload your products", "data", view="Upload")
        return
    tally = desk.recent(review.read_tally)
    _answer(tally)
    with st.container():
        _writing(desk)
    facts = state.here()["facts"] = state.here().get("facts") or review.read_facts(desk)
    view, tab = state.tabs(["One by one", "By sample", *(["Facts from images"] if facts else [])])
    with tab:
        if view == "One by one":
            _queue(desk, tally)
        elif view == "By sample":
            _sample(desk, tally)
        else:
            _facts(facts)


def _answer(tally: Tally) -> None:
    kinds = [
        figures.counted(count, LABELS[name]) for name in FIELDS if (count := tally.count("waiting", name))
    ]
    counts = f"Approved: {tally.count('approved'):,}. Held back by the checks: {tally.count('held'):,}."
    if kinds:
        verb = "waits" if tally.count("waiting") == 1 else "wait"
        more = f"Each has passed the checks. None reaches a shopper until somebody approves it. {counts}"
        draw(answer(f"{' and '.join(kinds)} {verb} for you", more, "good"))
    elif tally.states:
        draw(answer("Nothing waits for review", counts))
    else:
        draw(answer("There is no new copy yet", "Have copylift write some, or upload texts of your own."))
    if not tally.states:
        state.link("Upload your own texts", "data", view="Upload")
    elif not kinds and tally.count("approved"):
        state.link("Test the approved copy", "experiments", view="New test")


def _offer_writing() -> None:
    with (
        actions.opening("Write new copy", "Write ", icon=":material/edit_note:"),
        st.form("write", border=False),
    ):
        st.number_input("For how many products?", 1, None, FIRST_BATCH, key="write limit", placeholder="All")
        draw(quiet("The first time, it learns to write from your catalog, which takes a few minutes."))
        actions.submit("Write", lambda desk: review.write_copy(desk, typed("write limit")), type="primary")


def _writing(desk: Desk) -> None:
    job = work.latest(desk, "write")
    if job and job.pending:
        state.here()["writing"] = job.job_id
    if (
        job
        and (job.state == "failed" or state.here().get("writing") == job.job_id)
        and progress.finished(job)
    ):
        report = job.result
        draw(
            quiet(
                f"The writer has {report['texts']:,} drafts for {report['products'] - report['skipped']:,} "
                f"products, and {report['available']:,} pass the checks. Products with too few facts: "
                f"{report['skipped']:,}. Products that kept their drafts: {report['unchanged']:,}."
            )
        )


def _field(tally: Tally) -> str:
    present = [name for name in FIELDS if any(key[0] == name for key in tally.states)] or [FIELDS[0]]
    if len(present) == 1:
        return present[0]
    asked = st.query_params.get("field") or next(
        (name for name in present if tally.count("waiting", name)), None
    )
    first = state.here().setdefault("field", asked if asked in present else present[0])
    return st.selectbox(
        "Kind", present, present.index(first), lambda name: f"{LABELS[name].capitalize()}s", width=160
    )


def _queue(desk: Desk, tally: Tally) -> None:
    with st.container(horizontal=True, vertical_alignment="bottom"):
        field = _field(tally)
        chosen = st.selectbox("Show", list(STATES), width=140)
        words = st.text_input("With the words", placeholder="Any", width=200)
        selection = Selection(STATES[chosen], field=field, containing=words.strip() or None)
        count, counted_at = tally.count(STATES[chosen], field), tally.counted_at
        if selection.containing:
            count, counted_at = desk.recent(review.count_selected, selection)
        if count and selection.state == "waiting":
            _in_bulk(replace(selection, written_before=counted_at), count)
    review_cards.show(desk, selection)


def _in_bulk(selection: Selection, count: int) -> None:
    def decide(desk: Desk, action: Literal["approve", "reject"]) -> Done:
        return Done(f"{review.PAST[action].capitalize()}: {review.decide_all(desk, selection, action):,}.")

    what = figures.counted(count, LABELS[selection.field or "description"])
    drawn = " Generated images stay, since each needs a look." if selection.field == "artwork" else ""
    actions.confirm("Approve all", f"This approves {what} unread.{drawn}", partial(decide, action="approve"))
    actions.confirm("Reject all", f"This rejects {what} unread.", partial(decide, action="reject"))


def _sample(desk: Desk, tally: Tally) -> None:
    sample = review.read_last_sample(desk.workspace)
    if sample and sample.outcome is None:
        read = sample.drawn - sample.unread
        draw(
            head(f"{read:,} of {sample.drawn:,} read, with {figures.counted(sample.faults, 'fault')}"),
            meter(read, sample.drawn),
            quiet(
                f"If they show that {figures.share(sample.threshold)} of the batch is good, all "
                f"{sample.batch:,} are approved. An edit or a rejection counts as a fault."
            ),
        )
        review_cards.show(desk, Selection(sample_id=sample.sample_id))
        return
    if sample:
        passed = (
            f"showed at least {figures.share(sample.bound)} good, so its {sample.batch:,} texts were approved"
        )
        failed = "had too many faults, so the rest of its batch still waits"
        draw(head(f"The last sample {passed if sample.outcome == 'approved' else failed}."))
    draw(
        quiet(
            "Read a random few of the waiting texts. If enough of them are good, the whole batch is approved."
        )
    )
    selection = Selection(field=_field(tally))
    actions.button("Draw a sample", partial(review.draw_sample, selection=selection), type="primary")


def _facts(facts: list[ImageFact]) -> None:
    """As with texts, a decided card keeps its place."""
    here = state.here()
    decided = here.setdefault("decided facts", {})

    def decide(desk: Desk, fact: ImageFact, verdict: Any) -> None:
        review.decide_fact(desk, fact, verdict, typed(f"fact {fact.fact_id}"))
        decided[fact.fact_id] = verdict

    draw(quiet("Words that were read from product images. Once you confirm them, copy may state them."))
    for fact in facts:
        key, verdict = f"fact {fact.fact_id}", decided.get(fact.fact_id)
        with st.container(border=True, horizontal=True, key=f"card {key}"):
            pictures.own(fact.product_id, source=fact.source)
            with st.container():
                draw(head(fact.title, tag(verdict or "waits for review")))
                st.text_input("It says", fact.text, key=key, disabled=bool(verdict))
                with st.container(horizontal=True):
                    for label, made in (("Confirm", "confirmed"), ("Reject", "rejected")):
                        action = partial(decide, fact=fact, verdict=made)
                        actions.button(label, action, key=key, disabled=bool(verdict))
    st.button("Show the next ones", on_click=here.pop, args=("facts", None))


if __name__ == "__main__":
    show(state.current())
