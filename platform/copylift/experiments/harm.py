"""Harm that a test has shown, on its primary metric or on a guardrail."""

from collections.abc import Iterator

import numpy as np

from copylift.experiments.evidence import Evidence
from copylift.experiments.wording import metric_name
from copylift.stats.deciding import guard_of
from copylift.stats.moments import Flags


def harms(evidence: Evidence) -> Iterator[str]:
    plan, harmed = evidence.experiment.plan, _harmed(evidence)
    for place, arm in enumerate(plan.arm_names[1:]):
        if metrics := dict.fromkeys(metric_name(metric) for metric, arms in harmed if arms[place]):
            yield f"The arm {arm} harms {' and '.join(metrics)}."


def _harmed(evidence: Evidence) -> list[tuple[str, Flags]]:
    plan, design = evidence.experiment.plan, evidence.experiment.design
    if judgement := evidence.judgement:
        guarded = (guard.harmed for guard in judgement.guards)
        return [(plan.primary, judgement.worse), *zip(plan.guardrails, guarded, strict=True)]
    # A fixed-size test has one look, at its end. Its guardrails hold at any moment, and need not wait for it.
    closed = slice(evidence.closed_days)
    if not (visitors := float(np.sum(evidence.counts[closed]))):
        return []
    return [
        (name, guard_of(design, visitors, found.adjusted, len(plan.guardrails)).harmed)
        for name in plan.guardrails
        for found in [evidence.estimate(name, evidence.daily[name][closed].pooled(0))]
    ]
