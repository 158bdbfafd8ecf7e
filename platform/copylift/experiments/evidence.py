"""A test's moments, cut at its latest look."""

from dataclasses import dataclass
from datetime import date, datetime, timedelta
from functools import cached_property

import numpy as np

from copylift.experiments.registry import Experiment
from copylift.experiments.results import Estimate
from copylift.experiments.summaries import Summary
from copylift.experiments.totals import Course
from copylift.stats.boundaries import level_of
from copylift.stats.deciding import Judgement, judge
from copylift.stats.design import Looks
from copylift.stats.moments import Floats, Moments

PACE_DAYS = 7


@dataclass(frozen=True)
class Evidence:
    experiment: Experiment
    course: Course
    summary: Summary
    horizon: datetime
    """How far the data reach. A window has closed when they have passed it, whatever the clock says."""
    coverages: list[tuple[datetime, float]]

    @cached_property
    def daily(self) -> dict[str, Moments]:
        return {name: self.summary.daily(name) for name in self.experiment.plan.measured}

    @property
    def counts(self) -> Floats:
        """New visitors by (day, phase, arm)."""
        return self.daily[self.experiment.plan.primary].count

    @property
    def weights(self) -> Floats:
        return np.array([phase.weights for phase in self.experiment.phases])

    @cached_property
    def closed_days(self) -> int:
        return sum(self.course.closes_at(day) <= self.horizon for day in self.summary.days)

    @cached_property
    def look_days(self) -> list[int]:
        return self.experiment.design.look_days(self.counts[: self.closed_days].sum((1, 2)).cumsum())

    @cached_property
    def looks(self) -> Looks:
        visitors = self.counts.sum((1, 2)).cumsum()[self.look_days]
        return Looks.at(visitors, np.nan_to_num(self.at_looks.adjusted.information).mean(-1))

    @property
    def complete(self) -> bool:
        return bool(self.look_days) and self.experiment.design.is_last(self.looks.visitors[-1])

    def counted(self, daily: Moments) -> Moments:
        """The days of the latest look together or, before the first look, all days."""
        return daily[: self.look_days[-1] + 1 if self.look_days else None].pooled(0)

    def estimate(self, metric: str, moments: Moments) -> Estimate:
        plan = self.experiment.plan
        return Estimate.of(moments, plan.measured[metric].direction, plan.cuped)

    @cached_property
    def estimates(self) -> dict[str, Estimate]:
        return {name: self.estimate(name, self.counted(daily)) for name, daily in self.daily.items()}

    @cached_property
    def at_looks(self) -> Estimate:
        """The primary metric by (look, arm)."""
        primary = self.experiment.plan.primary
        return self.estimate(primary, self.daily[primary].running()[self.look_days])

    @cached_property
    def judgement(self) -> Judgement | None:
        if not self.look_days:
            return None
        plan = self.experiment.plan
        guardrails = [self.estimates[name].adjusted for name in plan.guardrails]
        return judge(self.experiment.design, self.looks, self.estimates[plan.primary].adjusted, guardrails)

    @cached_property
    def level(self) -> float:
        """The level of the latest look, for one question."""
        design = self.experiment.design
        boundary = design.boundaries(self.looks)[-1] if self.look_days else design.sequence(self.counts.sum())
        return float(level_of(boundary))

    @property
    def mean_pace(self) -> float:
        """New visitors a day while there were any, had the coverage always been what it is now."""
        end = self.course.dawn(self.summary.days[-1] + timedelta(days=1))
        return self._pace(self.course.start, min(end, self.horizon))

    @property
    def recent_pace(self) -> float:
        week_ago = self.course.dawn(self.course.day_of(self.horizon) - timedelta(days=PACE_DAYS))
        return self._pace(week_ago, self.horizon)

    def _pace(self, since: datetime, until: datetime) -> float:
        since = max(since, self.course.start, self.course.dawn(self.summary.days[0]))
        within = [day >= self.course.day_of(since) for day in self.summary.days]
        until = max(until, since + timedelta(hours=1))
        starts, coverages = zip(*self.coverages, strict=True)
        edges = [(min(max(edge, since), until) - since) / timedelta(days=1) for edge in (*starts, until)]
        return float(self.counts[within].sum() * coverages[-1] / (np.diff(edges) @ coverages))

    def expected_end(self) -> date | None:
        """When the plan's last look should be in or, without a plan, a look worth coming back for."""
        today, planned = self.course.day_of(self.horizon), self.experiment.planned_visitors
        enrolled = self.counts.sum((1, 2)).cumsum()
        if not enrolled[-1]:
            return None
        if planned is None or self.experiment.design.method == "sequence":
            first_day = self.summary.days[int(np.argmax(enrolled > 0))]
            return today + timedelta(days=7) if self.look_days else self._closing_day(first_day)
        if enrolled[-1] >= planned:
            return self._closing_day(self.summary.days[int(np.argmax(enrolled >= planned))])
        days = (planned - enrolled[-1]) / (self.recent_pace or np.nan)
        return self._closing_day(today + timedelta(days=int(np.ceil(days)))) if days < 3650 else None

    def _closing_day(self, day: date) -> date:
        return day + self.course.window + timedelta(days=1)
