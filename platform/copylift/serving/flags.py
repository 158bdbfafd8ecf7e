"""Experiments as feature flags, for GrowthBook's and OpenFeature's clients. No draft is among them."""

import json
from collections.abc import Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass
from typing import Any, Literal

import sqlalchemy as sa

from copylift.experiments import registry
from copylift.experiments.assignment import Assigner
from copylift.experiments.enrolment import assigner_among
from copylift.experiments.plan import Plan
from copylift.files.values import trait_text

Reason = Literal["SPLIT", "STATIC"]


@dataclass(frozen=True)
class Flag:
    plan: Plan
    default_arm: str
    """For whomever the test does not take: the control, or the arm that was shipped."""
    assigner: Assigner | None
    """None unless the test is running."""
    phase: int

    def value(self, name: str) -> Any:
        arm = next(arm for arm in self.plan.arms if arm.name == name)
        return name if arm.value is None else arm.value

    def evaluate(self, traits: Mapping[str, Any]) -> tuple[str, Reason]:
        """The arm for traits that include the hashed attribute. Only `SPLIT` enrols the visitor."""
        visitor_id = (trait_text(traits.get(self.plan.hash_attribute)) or "").strip()
        arm = self.assigner.arm(visitor_id, traits) if self.assigner else None
        return (self.default_arm, "STATIC") if arm is None else (arm, "SPLIT")

    def as_growthbook(self) -> dict[str, Any]:
        feature = {"defaultValue": self.value(self.default_arm)}
        if self.assigner is None:
            return feature
        plan, attribute = self.plan, self.plan.hash_attribute
        rule = {
            "key": plan.key,
            "variations": [self.value(name) for name in plan.arm_names],
            "meta": [{"key": name, "name": name} for name in plan.arm_names],
            "weights": plan.shares,
            "coverage": plan.coverage,
            "ranges": self.assigner.split.ranges,
            "seed": self.assigner.split.seed,
            "hashAttribute": attribute,
            "hashVersion": 2,
            "phase": str(self.phase),
            "condition": {trait: {"$in": _spellings(allowed)} for trait, allowed in plan.audience.items()},
            "filters": [
                {"seed": other.seed, "ranges": other.ranges, "attribute": attribute, "hashVersion": 2}
                for other in self.assigner.filters
            ],
        }
        return feature | {"rules": [{name: part for name, part in rule.items() if part}]}


def read_flags(connection: sa.Connection, original_only: bool) -> dict[str, Flag]:
    """While everybody gets the original copy, tests of copy and the holdout take nobody."""
    started = [experiment for experiment in registry.find(connection) if experiment.phases]
    flags = {}
    for experiment in started:
        plan = experiment.plan
        paused = original_only and (plan.tests_copy or plan.holdout)
        shipped = experiment.shipped_arm if experiment.status == "shipped" and not paused else None
        assigns = experiment.status == "running" and not paused
        if not plan.assigned_elsewhere:
            assigner = assigner_among(experiment, started) if assigns else None
            flags[plan.key] = Flag(plan, shipped or plan.arm_names[0], assigner, len(experiment.phases) - 1)
    return flags


def _spellings(allowed: Sequence[str]) -> list[Any]:
    """We compare traits as text, and the SDKs by type, so 7 and true are listed beside "7" and "true"."""
    values: list[Any] = list(allowed)
    for text in allowed:
        with suppress(ValueError):
            value = json.loads(text, parse_constant=str)
            if isinstance(value, int | float) and trait_text(value) == text:
                values.append(value)
    return values
