"""Loop: where is the round, and what is it waiting for?"""

from functools import partial

import streamlit as st
from markupsafe import Markup

from copylift.desk import loop, work
from copylift.desk.session import Desk
from copylift.loop.history import read_rounds
from copylift.loop.round import round_key
from copylift.loop.standing import Standing
from copylift.simulation.demo_record import read_demo
from copylift_dashboards.parts import actions, figures, progress, spans, state, tables
from copylift_dashboards.parts.blocks import answer, draw, joined, quiet
from copylift_dashboards.screens import loop_work

STAGES = {
    "Write": (("write", "check"), "is writing drafts"),
    "Review": (("review",), "waits for review"),
    "Explore": (("explore", "gather"), "is showing its drafts at random"),
    "Learn": (("learn", "select"), "is learning what sells"),
    "Rewrite": (("tune", "challenge", "confirm"), "is putting a challenger together"),
    "Test": (("test", "decide"), "is testing its challenger"),
}
OUTCOMES = {
    "shipped": "shipped its challenger",
    "kept": "kept the live copy",
    "rolled back": "was rolled back",
    "nothing to test": "found nothing to test",
    "abandoned": "was abandoned",
}
NEWEST_ROUNDS = 12


def show(desk: Desk) -> None:
    st.title("Where is the round?", anchor=False)
    standing = loop.read_where(desk)
    _answer(standing)
    draw(_stages(standing))
    job = work.latest(desk, "advance")
    with st.container():
        progress.finished(job)
    with st.container(horizontal=True, vertical_alignment="center"):
        _buttons(standing, busy=bool(job and job.pending))
    views = {
        "Rounds": _rounds,
        "Jobs": loop_work.jobs,
        "Notices": loop_work.notices,
        "Schedules": loop_work.schedules,
        "Models": loop_work.models,
        "Earlier copy": loop_work.copy_sets,
    }
    view, tab = state.tabs(list(views))
    with tab:
        views[view](desk)


def _answer(standing: Standing) -> None:
    more = figures.in_page_terms(standing.waiting_for or "")
    if standing.until:
        more += f" That should last until about {figures.day(standing.until)}."
    if standing.needs_approval:
        draw(answer(f"Round {standing.round} has a winner, which waits for you", more, "good"))
    elif standing.pauses and standing.waiting_for:
        draw(answer("The loop is paused", more, "bad"))
    elif standing.step:
        doing = next(words for steps, words in STAGES.values() if standing.step in steps)
        draw(answer(f"Round {standing.round} {doing}", more, "good"))
    elif standing.outcome:
        following = "The worker begins the next one by itself."
        draw(answer(f"Round {standing.round} {OUTCOMES[standing.outcome]}", following))
    else:
        more = (
            "A round writes copy, shows it at random, learns what sells, writes better copy, and tests that. "
            "Begin one when your products are in and views are arriving. Later ones follow by themselves."
        )
        draw(answer("No round has begun", more))


def _stages(standing: Standing) -> Markup:
    now = next((place for place, (steps, _) in enumerate(STAGES.values()) if standing.step in steps), -1)
    if standing.outcome in ("shipped", "kept", "rolled back"):
        now = len(STAGES)
    cells = []
    for place, name in enumerate(STAGES):
        kind, words = ("done", "✓ done") if place < now else ("now", "now") if place == now else ("", "")
        cells.append(Markup('<div class="{}"><b>{}</b><small>{}</small></div>').format(kind, name, words))
    return Markup('<div class="stages">{}</div>').format(joined(cells))


def _buttons(standing: Standing, busy: bool) -> None:
    if standing.pauses:
        actions.button(
            "Resume", partial(loop.resume, seen=standing), done="The loop goes on.", type="primary"
        )
    elif standing.step:
        actions.button("Run now", loop.run, disabled=busy)
    else:
        question = "It writes for your whole catalog, and shows approved drafts to a share of your visitors."
        actions.confirm("Begin a round", question, loop.run, type="primary")
    if standing.round and not any(not pause.only_learning for pause in standing.pauses):
        actions.button("Pause", loop.pause, done="The loop is paused. Tests go on.")
    if standing.step:
        question = "Its exploration and its test end, and the live copy stays as it is."
        actions.confirm("Abandon the round", question, partial(loop.abandon, seen=standing))
    if standing.step in ("review", "confirm"):
        state.link("Review its texts", "review")
    if standing.step == "decide":
        state.link("See its test", "result", test=round_key(standing.round))


def _rounds(desk: Desk) -> None:
    rounds = desk.recent(read_demo).rounds if desk.is_demo else desk.recent(read_rounds)
    if not rounds:
        draw(quiet("Each round's result will be listed here."))
        return
    rows = []
    for past in rounds[::-1][:NEWEST_ROUNDS]:
        notes = [OUTCOMES[past.outcome] if past.outcome else "open"]
        notes += [f"{figures.share(past.available_rate)} of drafts passed"] if past.available_rate else []
        notes += (
            ["its selection was refused, so this is an estimate"] if past.failed_checks and past.lift else []
        )
        if (truth := getattr(past, "true_lift", None)) is not None:
            notes.append(f"true lift {figures.change(truth)} (simulated)")
        rows.append(
            spans.Span(
                f"Round {past.round}",
                " · ".join(notes),
                past.lift,
                past.interval,
                spans.tone_of(past.interval),
            )
        )
    draw(spans.plot(rows))
    spans.download("rounds", rows)
    changes = next((past.examples for past in rounds[::-1] if past.examples), [])
    tables.table(
        "changes", [{"Product": one.title, "Before": one.before, "Challenger": one.after} for one in changes]
    )


if __name__ == "__main__":
    show(state.current())
