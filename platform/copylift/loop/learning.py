"""Stages 4 and 5: learn what sells, and select each product's best text if the checks allow."""

from dataclasses import asdict

import polars as pl

from copylift.events.explored import Sample
from copylift.events.rollups import refreshed
from copylift.loop.estimates import Estimates
from copylift.loop.exploring import read_candidates
from copylift.loop.gathered import explored_since, read_seen, sample_of
from copylift.loop.round import Round
from copylift.serving.exploration import read_slots
from copylift.uplift.gate import check_selection, value_of
from copylift.uplift.selection import top_texts


def learn(this: Round) -> None:
    from copylift.uplift.training import train_uplift  # a run that only waits should not load torch

    held_out = None if this.workspace.settings.recipe == "paper" else _held_out(this)
    model = this.trained_for("learn", "uplift") or train_uplift(
        this.workspace, made_for=this.name_of("learn"), held_out=held_out
    )
    with this.workspace.engine.begin() as connection:
        this.finish(connection, "learn", uplift_model=model.model_id, **model.report)


def select(this: Round) -> None:
    model = this.model_of("learn", "uplift")
    with this.workspace.engine.connect() as connection:
        candidates = read_candidates(connection, this.number)
    estimates = Estimates(this.workspace, model).of(candidates)
    selected = top_texts(estimates)

    this.workspace.progress("Valuing the selection on held-out visitors", 0, None)
    with refreshed(this.workspace) as connection:
        value, checks = None, []
        if model.report["recipe"] != "paper":  # as published, it selects unchecked
            expected = estimates.select("copy_id", rpm="score_a")
            slots = read_slots(connection, this.key).join(expected, on="copy_id", how="left")
            held_out = read_seen(connection, slots, _held_out(this))
            if model.report["target"] == "revenue":  # as its scores are
                held_out = held_out.with_columns(sales="revenue")
            value = value_of(selected, candidates.filter("is_live"), slots, held_out)
            checks = check_selection(model.report, value)
        passed = all(check.passed for check in checks)
        this.add_texts(connection, "selected" if passed else "refused", selected)
        this.finish(
            connection,
            "select",
            uplift_model=model.model_id,
            texts=selected.filter(pl.lit(passed)).height,
            value=asdict(value) | {"interval": value.interval} if value else None,
            checks=[asdict(check) for check in checks],
        )
        if not passed:
            this.end(connection, "nothing to test")


def _held_out(this: Round) -> Sample:
    """Visitors whom this round's models leave out. Later rounds learn from them too."""
    records = this.records()
    return sample_of(records, explored_since(records), records["gather"]["held_out"])
