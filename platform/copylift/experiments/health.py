"""Checks that a test's data can be believed. Each finding says what to look at."""

from collections import Counter
from collections.abc import Iterator

import numpy as np

from copylift.experiments.evidence import Evidence
from copylift.experiments.registry import Experiment
from copylift.experiments.report import MOST_WRONG, Finding
from copylift.experiments.summaries import CATEGORY, MOST_VALUES, UNKNOWN
from copylift.experiments.wording import shares_text
from copylift.stats.boundaries import level_of
from copylift.stats.effects import compare
from copylift.stats.mismatch import ALARM, sequential_mismatch_p
from copylift.stats.moments import Floats


def mismatch(evidence: Evidence) -> tuple[float, list[Finding]]:
    """The p-value of the whole test, and any mismatch in it, in a phase or in a segment."""
    counts, weights = evidence.counts, evidence.weights
    whole = float(sequential_mismatch_p(counts, weights))
    phases = [
        (f" in phase {phase + 1}", counts[:, [phase]], weights[[phase]])
        for phase in range(len(weights) if len(weights) > 1 else 0)
    ]
    suspects = [(float(sequential_mismatch_p(*phase[1:])), *phase) for phase in phases]
    for dimension in set(evidence.summary.dimensions()) - {CATEGORY}:
        values, daily = evidence.summary.by_value(dimension)
        for place, p in enumerate(sequential_mismatch_p(daily.count, weights).tolist()):
            suspects.append((p, f" where {dimension} is {values[place]}", daily.count[:, place], weights))
    worst = sorted((one for one in suspects if one[0] * len(suspects) < ALARM), key=lambda one: one[:2])[:3]
    if whole < ALARM:
        worst.insert(0, (whole, "", counts, weights))
    return whole, [_mismatch(evidence, *one[1:]) for one in worst]


def _mismatch(evidence: Evidence, place: str, counts: Floats, weights: Floats) -> Finding:
    shares = shares_text(evidence.experiment.plan.arm_names, counts.sum((0, 1)), counts.sum((0, 2)) @ weights)
    return Finding(
        "sample_ratio",
        True,
        f"Sample-ratio mismatch{place}: {shares}. Look for exposures that one arm loses or repeats "
        "(a redirect, an error, a cache, a bot filter), and check that the shop uses the plan's weights."
        + (" If the arm itself sets that trait, leave it out of `segments`." if "where" in place else ""),
    )


def logging_faults(tallies: Counter[str], enrolled: int) -> Iterator[Finding]:
    exposed = enrolled + tallies["unknown_arm"]
    if wrong := tallies["wrong"]:
        unknown = f" ({tallies['unknown_arm']:,} name no arm of the plan)" if tallies["unknown_arm"] else ""
        yield Finding(
            "wrong_arm",
            wrong > MOST_WRONG * exposed,
            f"Integration fault: {wrong:,} of {exposed:,} visitors ({wrong / exposed:.1%}) were logged in "
            f"another arm than the hash gives{unknown}. Check the seed, hash version 2, the arms' names and "
            "the id that the shop hashes. If another tool assigns visitors, set assigned_elsewhere = true.",
        )
    if mixed := tallies["mixed"]:
        yield Finding(
            "mixed_arms",
            False,
            f"{mixed:,} of {exposed:,} visitors ({mixed / exposed:.1%}) saw two arms. They count in the "
            "first, which understates the lift. Look at sign-ins, and at ids that change during a visit.",
        )
    if early := tallies["early_orders"]:
        yield Finding(
            "early_orders",
            False,
            f"Orders that came before their visitor's first exposure do not count: {early:,} did, by less "
            "than a day. If that is many, check the clocks and that exposures are sent when the page shows.",
        )
    if unconverted := tallies["unconverted_orders"]:
        yield Finding(
            "currency",
            False,
            f"Revenue leaves out orders whose currency has no rate ({unconverted:,}). Add the rate.",
        )


def imbalance(evidence: Evidence) -> Iterator[Finding]:
    plan = evidence.experiment.plan
    before = compare(evidence.daily[plan.primary].pooled(0).select([2, 3]))
    level = level_of(evidence.experiment.design.sequence(evidence.counts.sum(), ALARM))
    for arm in np.flatnonzero(before.steady & (before.p < level)):
        yield Finding(
            "imbalance",
            False,
            f"Before the test, {plan.primary} was {before.treatment[arm]:.4g} among the visitors of "
            f"{plan.arm_names[arm + 1]} and {before.control[arm]:.4g} among those of {plan.arm_names[0]}. "
            "Check that the test did not really start earlier, and that no earlier test used its seed.",
        )


def missing_segments(evidence: Evidence) -> Iterator[Finding]:
    found = evidence.summary.dimensions()
    named = evidence.experiment.plan.segments if evidence.counts.any() else None
    for name in named or ():
        if name not in found or evidence.summary.by_value(name)[0] == [UNKNOWN]:
            yield Finding(
                "segment",
                False,
                f"There is no breakdown by {name}. It must be a column of the exposure events, "
                f"with at most {MOST_VALUES} values, that the arm does not set.",
            )


def shared_seed(experiment: Experiment, running: list[Experiment]) -> Iterator[Finding]:
    plan = experiment.plan
    for other in running:
        apart = plan.layer is not None and plan.layer == other.plan.layer
        if other.key != plan.key and other.plan.hash_seed == plan.hash_seed and not apart:
            yield Finding(
                "shared_seed",
                False,
                f"{other.key!r} has the same seed, so it splits visitors the same way and the lift of either "
                "may belong to the other. Give each test its own seed, or none.",
            )
