"""Where the demo lives, and what it found."""

from dataclasses import dataclass, replace

import sqlalchemy as sa

from copylift.loop.history import RoundSummary, read_rounds
from copylift.settings import Settings
from copylift.store.schema.loop import demo
from copylift.store.workspace import Workspace

FOLDER = "simulated-shop"
MARKER = "made-by-copylift-demo"


@dataclass(frozen=True)
class DemoRound(RoundSummary):
    """Where the selection was refused, and so never tested, `lift` and `interval` are its estimate."""

    true_lift: float | None
    """Of the challenger or the refused selection over the live copy, whether or not it shipped."""
    traffic: int
    """Visits in the whole round."""


@dataclass(frozen=True)
class DemoResult:
    rounds: list[DemoRound]
    true_lift: float
    """Of the live copy now over the first."""
    traffic: int
    simulated: bool = True


def demo_settings(settings: Settings) -> Settings:
    """A folder and a private Postgres of its own, whatever database or teacher the settings name."""
    return settings.apart(FOLDER, teacher_model=None)


def has_demo(settings: Settings) -> bool:
    return (demo_settings(settings).home / MARKER).exists()


def read_demo(workspace: Workspace) -> DemoResult:
    """The rounds that have ended."""
    with workspace.engine.connect() as connection:
        truth = connection.scalar(sa.select(demo.c.truth)) or []
    rounds = [
        DemoRound(**vars(_with_lift(summary)), true_lift=known["true_lift"], traffic=known["traffic"])
        for summary, known in zip(read_rounds(workspace), truth, strict=False)
    ]
    return DemoResult(rounds, truth[-1]["live_lift"] if truth else 0.0, sum(r.traffic for r in rounds))


def _with_lift(summary: RoundSummary) -> RoundSummary:
    if summary.failed_checks and summary.estimate:
        return replace(summary, lift=summary.estimate.lift, interval=summary.estimate.interval)
    return summary
