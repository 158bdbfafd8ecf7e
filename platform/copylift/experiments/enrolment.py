"""The running tests of copy, and whom they take."""

from collections.abc import Sequence
from dataclasses import dataclass

import sqlalchemy as sa

from copylift.experiments import registry
from copylift.experiments.assignment import Assigner
from copylift.experiments.registry import Experiment


@dataclass(frozen=True)
class CopyTest:
    experiment: Experiment
    assigner: Assigner


def copy_tests(connection: sa.Connection) -> list[CopyTest]:
    """The holdout, if one runs, and then the tests of copy, oldest first."""
    running = registry.find(connection, "running")
    chosen = [one for one in running if one.plan.holdout] + [one for one in running if one.plan.tests_copy]
    return [CopyTest(experiment, assigner_among(experiment, running)) for experiment in chosen]


def assigner_for(connection: sa.Connection, key: str) -> Assigner:
    """For any test, of copy or of plain values, and whatever its status."""
    return assigner_among(registry.get(connection, key), registry.find(connection, "running"))


def assigner_among(experiment: Experiment, others: Sequence[Experiment]) -> Assigner:
    holdout = next((one.plan for one in others if one.plan.holdout and one.status == "running"), None)
    return Assigner.of(experiment.plan, holdout)
