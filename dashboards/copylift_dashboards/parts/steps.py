"""The buttons that move a test on."""

from functools import partial

import streamlit as st

from copylift.desk import experiments, work
from copylift.desk.experiments import Seen
from copylift_dashboards.parts import actions, progress, state
from copylift_dashboards.parts.actions import typed
from copylift_dashboards.parts.blocks import draw, quiet


def starting(test: Seen) -> bool:
    """Shows the progress of a start that the worker has, or its failure."""
    job = (
        work.latest(state.current(), "start_test", key=test.key)
        if test.experiment.status == "draft"
        else None
    )
    progress.finished(job)
    return bool(job and job.pending)


def running_buttons(test: Seen) -> None:
    plan, status = test.experiment.plan, test.experiment.status
    if status == "draft":
        actions.confirm(
            "Start",
            f"{plan.coverage:.0%} of visitors will enter “{test.key}” from now on.",
            partial(experiments.start, test=test),
            key=test.key,
            type="primary",
        )
    if status == "running" and not plan.holdout:
        _ramp(test)
    if status == "running":
        actions.confirm(
            "Stop",
            "Everybody sees the live copy again, and it cannot go on later."
            + ("" if plan.holdout else " If it has no winner yet, nothing of it can ship."),
            partial(experiments.stop, test=test),
            key=test.key,
            done="The test is stopped.",
        )
    if not plan.holdout:
        state.link("Clone", "experiments", "content_copy", view="New test", like=test.key)


def discard_button(test: Seen, **look: str) -> None:
    question = "The test ends for good, and the live copy stays as it is."
    action = partial(experiments.discard, test=test)
    actions.confirm(
        "Discard", question, action, key=test.key, needed="editor", done="The test is discarded.", **look
    )


def _ramp(test: Seen) -> None:
    field = f"coverage {test.key} {test.revision}"
    with actions.opening("Ramp", f"Set the share {test.key}"), st.form(f"ramp {test.key}", border=False):
        now = max(1, round(100 * test.experiment.plan.coverage))
        st.number_input("Share of visitors in the test, in %", 1, 100, now, step=5, key=field)
        draw(
            quiet("Raising it moves nobody. Lowering it ends the counting of those who have entered so far.")
        )
        actions.submit(
            "Set the share",
            lambda desk: experiments.ramp(desk, test, typed(field) / 100),
            key=test.key,
            done="The share is set.",
            type="primary",
        )
