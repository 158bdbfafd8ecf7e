"""What a readout says. A decided test stores its last one, so a new field needs a default."""

from dataclasses import dataclass, field
from datetime import date, datetime
from typing import Literal

from copylift.experiments.results import Interval, Result
from copylift.stats.design import Method

Verdict = Literal["ship", "keep", "wait", "withheld"]

MOST_WRONG = 0.05  # of visitors, in the wrong arm, before the verdict is withheld


@dataclass(frozen=True)
class Finding:
    """A fault in a test's health, with what to look at."""

    check: str
    withholds: bool
    message: str


@dataclass(frozen=True)
class Guardrail:
    state: Literal["harmed", "safe", "undecided"]
    result: Result


@dataclass(frozen=True)
class Slice:
    """The primary metric within one segment, product category or day of first exposure."""

    dimension: str
    value: str
    visitors: int
    results: list[Result]

    @classmethod
    def each(
        cls, dimension: str, values: list[str], visitors: list[int], results: list[Result]
    ) -> list["Slice"]:
        """From the results of all the values, arm by arm within each."""
        arms = len(results) // len(values)
        return [
            cls(dimension, value, visitors[place], results[place * arms : (place + 1) * arms])
            for place, value in enumerate(values)
        ]


@dataclass(frozen=True)
class Look:
    """The primary metric at one look, for the visitors first exposed up to `day`."""

    day: date
    visitors: int
    boundary: float
    lifts: dict[str, float | None]
    lift_intervals: dict[str, Interval | None]


@dataclass(frozen=True)
class Money:
    """The change in revenue from giving an arm to 30 days' visitors."""

    arm: str
    amount: float
    interval: Interval
    currency: str | None


@dataclass(frozen=True)
class Readout:
    key: str
    status: str
    method: Method
    false_ship_rate: float
    time_zone: str
    window_days: int
    planned_visitors: int | None
    verdict: Verdict = "wait"
    sentence: str = ""
    winner: str | None = None
    wait_until: date | None = None
    corrected_lift: float | None = None
    """The winner's lift, less what stopping on a high added to it."""
    money: Money | None = None
    data_until: datetime | None = None
    provisional: bool = True
    """No look has taken place, so the figures include open windows and decide nothing."""
    visitors: int = 0
    """Those that the latest look counted."""
    enrolled: int = 0
    arms: dict[str, int] = field(default_factory=dict)
    srm_p: float | None = None
    mixed_units: int = 0
    wrong_arm: int = 0
    early_orders: int = 0
    not_fresh: int = 0
    results: list[Result] = field(default_factory=list)
    guardrails: list[Guardrail] = field(default_factory=list)
    harms: list[str] = field(default_factory=list)
    """A sentence for each arm and metric where harm has been shown."""
    health: list[Finding] = field(default_factory=list)
    segments: list[Slice] = field(default_factory=list)
    categories: list[Slice] = field(default_factory=list)
    days: list[Slice] = field(default_factory=list)
    looks: list[Look] = field(default_factory=list)
    caps: dict[str, list[float]] = field(default_factory=dict)
