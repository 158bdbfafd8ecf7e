"""What a selection must pass before it may train the writer or start a test."""

from collections.abc import Mapping
from math import log1p
from typing import Any

import polars as pl

from copylift.stats.off_policy import PolicyValue, evaluate
from copylift.uplift.causal import Check

FEWEST_EFFECTIVE_VISITORS = 200
WEIGHTS_LEVEL = 0.001


def value_of(
    selected: pl.DataFrame, live: pl.DataFrame, slots: pl.DataFrame, held_out: pl.DataFrame
) -> PolicyValue | None:
    """Of showing the selected texts in place of the live ones, by visitors whom the model never saw.

    `slots` has `exploration_period, product_id, copy_id, probability`, and `rpm` as the model expects it.
    """
    policy = slots.with_columns(
        chosen=pl.col("copy_id").is_in(selected["copy_id"].implode()).cast(pl.Float64),
        live=pl.col("copy_id").is_in(live["copy_id"].implode()).cast(pl.Float64),
    )
    return evaluate(held_out, policy)


def check_selection(report: Mapping[str, Any], value: PolicyValue | None) -> list[Check]:
    """`report` is that of the training run which made the selection."""
    randomised, skilled = not report["observational"], report["better_than_chance"]
    return [
        Check(
            "randomised",
            randomised,
            "The texts were shown at random."
            if randomised
            else "The texts were not shown at random, so the estimates are observational. They can only "
            "propose a test.",
        ),
        Check(
            "better than chance",
            skilled,
            f"The model ranks texts that it has not seen {'better' if skilled else 'no better'} than chance.",
        ),
        *(Check(**check) for check in report["causal_check"]["checks"]),
        *_held_out(value),
    ]


def _held_out(value: PolicyValue | None) -> list[Check]:
    if value is None:
        return [
            Check("sample size", False, "The held-out visitors bought too little to value the selection.")
        ]
    low, high = value.interval
    true_to_log = value.weights_p >= WEIGHTS_LEVEL
    return [
        Check(
            "sample size",
            value.effective_visitors >= FEWEST_EFFECTIVE_VISITORS,
            f"The {value.visitors:,} held-out visitors are worth {value.effective_visitors:,.0f} after "
            f"weighting, and {FEWEST_EFFECTIVE_VISITORS} are needed.",
        ),
        Check(
            "probabilities",
            true_to_log,
            "Texts were seen as often as their logged probabilities say."
            if true_to_log
            else "Texts were not seen as often as their logged probabilities say. Look for a cache in front "
            "of the page, and for views that are lost.",
        ),
        # The test gives the proof. This only keeps weeks of traffic from a selection that is probably worse.
        Check(
            "off-policy value",
            log1p(value.lift) >= -value.error,
            f"Held-out visitors put the selection at {value.lift:+.1%} against the live copy "
            f"(95% interval {low:+.1%} to {high:+.1%}).",
        ),
    ]
