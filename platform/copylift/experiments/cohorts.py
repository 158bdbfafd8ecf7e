"""The stored cohorts: the visitors first exposed on one day, as Parquet in Postgres."""

import io
from collections import Counter
from datetime import date, timedelta
from typing import Literal

import polars as pl
import sqlalchemy as sa

from copylift.experiments.registry import Experiment
from copylift.experiments.summaries import SCHEMA, Caps, Summary, sizes, summarise, tallies
from copylift.store.bulk import by_index, copy_encoded, encode, stage, temporary
from copylift.store.schema.experiments import cohort_members as members
from copylift.store.schema.experiments import experiment_cohorts as cohorts
from copylift.store.schema.experiments import experiment_rollups as rollups


class Cohorts:
    def __init__(self, connection: sa.Connection, experiment: Experiment) -> None:
        self._connection, self._experiment = connection, experiment
        self._own = cohorts.c.experiment_id == experiment.experiment_id

    def days(self) -> list[date]:
        return list(
            self._connection.scalars(sa.select(cohorts.c.day).where(self._own).order_by(cohorts.c.day))
        )

    def read(self, day: date, part: Literal["visitors", "categories"]) -> pl.DataFrame:
        stored = self._connection.execute(sa.select(cohorts.c[part]).where(self._own, cohorts.c.day == day))
        return pl.read_parquet(stored.scalar_one())

    def sizes(self) -> list[dict[str, list[dict[str, int]]]]:
        return list(self._connection.scalars(sa.select(cohorts.c.sizes).where(self._own)))

    def unsettled(self, visitors: sa.SelectBase, first_day: date) -> sa.SelectBase:
        """Those of the visitors who are in no cohort before that day."""
        asked = temporary(self._connection, "touched_visitors", visitors)
        # As a value, it is one look-up for each visitor. A join would be planned as a scan of all members.
        entered = sa.select(members.c.day).filter_by(experiment_id=self._experiment.experiment_id)
        entered = entered.where(members.c.visitor_id == asked.c.visitor_id.collate("C")).limit(1)
        kept = sa.select(asked).where(sa.func.coalesce(entered.scalar_subquery(), first_day) >= first_day)
        with by_index(self._connection):
            return sa.select(temporary(self._connection, "unsettled_visitors", kept))

    def change_members(self, before: pl.DataFrame, after: pl.DataFrame) -> None:
        """Both have `visitor_id, day`."""
        key = ["visitor_id", "day"]
        before, after = (
            rows.select(*key, experiment_id=pl.lit(self._experiment.experiment_id, pl.Int32))
            for rows in (before, after)
        )
        if len(left := before.join(after, on=key, how="anti")):
            staged = stage(self._connection, members, left)
            with by_index(self._connection):
                self._connection.execute(members.delete().where(*(c == staged.c[c.name] for c in members.c)))
        if len(joined := after.join(before, on=key, how="anti")):
            copy_encoded(self._connection, members, encode([joined.sort("visitor_id")]))

    def write(self, day: date, visitors: pl.DataFrame, by_category: pl.DataFrame, caps: Caps) -> None:
        self._connection.execute(cohorts.delete().where(self._own, cohorts.c.day == day))
        if visitors.is_empty():
            return
        self._connection.execute(
            cohorts.insert().values(
                experiment_id=self._experiment.experiment_id,
                day=day,
                visitors=_parquet(visitors),
                categories=_parquet(by_category),
                moments=_parquet(summarise(visitors, by_category, self._experiment.plan, caps)),
                tallies=tallies(visitors),
                sizes=sizes(visitors, self._experiment.plan),
            )
        )

    def clear(self) -> None:
        for table in (cohorts, members, rollups):
            self._connection.execute(table.delete().filter_by(experiment_id=self._experiment.experiment_id))

    def summary(self, last: date) -> tuple[Summary, Counter[str]]:
        """The moments and the tallies of the cohorts up to that day. Without any, there is one empty day."""
        query = sa.select(*cohorts.c["day", "moments", "tallies"]).where(self._own, cohorts.c.day <= last)
        stored = self._connection.execute(query).all()
        rows = pl.read_parquet([bytes(row.moments) for row in stored]) if stored else SCHEMA.to_frame()
        first = min((row.day for row in stored), default=last)
        span = (max((row.day for row in stored), default=last) - first).days + 1
        days = [first + timedelta(days=day) for day in range(span)]
        summary = Summary(rows, days, len(self._experiment.phases), len(self._experiment.plan.arms))
        return summary, sum((Counter(row.tallies) for row in stored), Counter[str]())


def _parquet(frame: pl.DataFrame) -> bytes:
    buffer = io.BytesIO()
    frame.write_parquet(buffer, compression_level=1, statistics=False)
    return buffer.getvalue()
