"""Reviewing a random sample in place of a whole batch."""

from dataclasses import dataclass, replace
from datetime import datetime
from typing import Literal

import sqlalchemy as sa
from sqlalchemy.dialects.postgresql import insert

from copylift.catalog.choices import choose, person, read_choice
from copylift.catalog.copy import PASSED_UNDECIDED
from copylift.catalog.ledger import IS_DRAWN, enter_for_all
from copylift.catalog.products import among
from copylift.catalog.queue import LARGEST_ID, Selection
from copylift.errors import InputError, NotReadyError
from copylift.store.database import take_turn
from copylift.store.schema.catalog import (
    copy_versions,
    review_decisions,
    review_samples,
    reviews,
    sampled_copy,
)

THRESHOLD = 0.95
TOLERATED_FAULTS = 3
"""A sample of the default size can hold this many and still clear the threshold."""


@dataclass(frozen=True)
class Sample:
    sample_id: int
    drawn_by: str
    drawn_at: datetime
    threshold: float
    batch: int
    drawn: int
    unread: int
    faults: int
    """Drawn texts that were edited or rejected, or withdrawn before anybody read them."""
    bound: float
    """On the batch's share of good texts, at 95% confidence, if no unread text proves faulty."""
    outcome: Literal["approved", "failed"] | None


def read_threshold(connection: sa.Connection) -> float:
    choice = read_choice(connection, "threshold")
    return float(choice.value) if choice else THRESHOLD


def set_threshold(connection: sa.Connection, threshold: float, chosen_by: str) -> None:
    """For samples drawn from now on."""
    if not 0.5 <= threshold < 1:
        raise InputError(f"The threshold {threshold:g} must be a fraction from 0.5 to below 1, such as 0.95.")
    choose(connection, "threshold", threshold, chosen_by)


def draw_sample(
    connection: sa.Connection, drawn_by: str, selection: Selection | None = None, size: int | None = None
) -> Sample:
    """The batch is the selected texts that wait now, and that no earlier sample stood for.

    It holds no drawn image, since a person must see each.
    """
    from copylift.stats.sampling import smallest_sample  # scipy is slow to load

    take_turn(connection, "review")
    threshold = read_threshold(connection)
    entry = review_samples.insert().values(drawn_by=person(drawn_by), threshold=threshold)
    with connection.begin_nested():
        sample_id = connection.execute(entry.returning(review_samples.c.sample_id)).scalar_one()
        members = sa.select(copy_versions.c.copy_id, sa.literal(sample_id), sa.false()).where(
            replace(selection or Selection(), state=None).condition(connection),
            PASSED_UNDECIDED,
            ~IS_DRAWN,
        )
        added = (
            insert(sampled_copy)
            .from_select(["copy_id", "sample_id", "drawn"], members)
            .on_conflict_do_nothing()
        )
        batch = connection.execute(added, execution_options={"preserve_rowcount": True}).rowcount
        if not batch:
            raise NotReadyError(
                "No waiting text is left to sample. Those of an earlier sample's batch cannot be drawn again."
            )
        if size is not None and size < (fewest := smallest_sample(batch, threshold, 0)):
            raise InputError(
                f"A sample of {size:,} cannot show that {threshold:.1%} of {batch:,} texts are good, even if "
                f"it has no fault. Draw at least {fewest:,}."
            )
    connection.exec_driver_sql("ANALYZE sampled_copy")  # or the planner takes the batch for a handful
    size = min(size or smallest_sample(batch, threshold, TOLERATED_FAULTS), batch)
    drawn = (
        sa.select(sampled_copy.c.copy_id)
        .filter_by(sample_id=sample_id)
        .order_by(sa.func.random())
        .limit(size)
    )
    connection.execute(
        sampled_copy.update()
        .where(among(sampled_copy.c.copy_id, connection.scalars(drawn)))
        .values(drawn=True)
    )
    return read_sample(connection, sample_id)


def read_samples(connection: sa.Connection, limit: int = 20) -> list[Sample]:
    """The newest first."""
    newest = sa.select(review_samples.c.sample_id).order_by(review_samples.c.sample_id.desc()).limit(limit)
    return [read_sample(connection, sample_id) for sample_id in connection.scalars(newest).all()]


def read_sample(connection: sa.Connection, sample_id: int) -> Sample:
    from copylift.stats.sampling import least_good_share

    known = review_samples.select().filter_by(sample_id=sample_id if 0 < sample_id <= LARGEST_ID else 0)
    if (row := connection.execute(known).first()) is None:
        raise InputError(f"There is no sample {sample_id}. `copylift review status` lists them.")
    drawn, unread, faults = _tally(connection, sample_id)
    if row.outcome:
        unread, faults = 0, row.faults
    members = sa.select(sa.func.count()).where(sampled_copy.c.sample_id == sample_id)
    batch = connection.execute(members).scalar_one()
    bound = least_good_share(batch, drawn, faults)
    return Sample(
        sample_id,
        row.drawn_by,
        row.created_at,
        row.threshold,
        batch,
        drawn,
        unread,
        faults,
        bound,
        row.outcome,
    )


def open_samples(connection: sa.Connection) -> list[int]:
    return list(connection.scalars(sa.select(review_samples.c.sample_id).filter_by(outcome=None)))


def settle_samples(connection: sa.Connection, reviewer: str) -> None:
    """Close the samples that are read through, or past saving. A batch that clears is approved."""
    for sample_id in open_samples(connection):
        _, unread, faults = _tally(connection, sample_id)
        if unread and not faults:
            continue
        sample = read_sample(connection, sample_id)
        clears = sample.bound >= sample.threshold
        if clears and sample.unread:
            continue
        closing = review_samples.update().filter_by(sample_id=sample_id)
        connection.execute(closing.values(outcome="approved" if clears else "failed", faults=sample.faults))
        if clears:
            batch = copy_versions.c.copy_id.in_(
                sa.select(sampled_copy.c.copy_id).filter_by(sample_id=sample_id)
            )
            enter_for_all(
                connection, batch & PASSED_UNDECIDED, "approved", "sample", reviewer, f"sample {sample_id}"
            )


def _tally(connection: sa.Connection, sample_id: int) -> tuple[int, int, int]:
    """Drawn, unread and faulty. An approval in bulk is no reading, and a change of mind mends no fault."""
    own = copy_versions.c
    read = sa.exists().where(
        review_decisions.c.copy_id == own.copy_id,
        reviews.c.review_id == review_decisions.c.review_id,
        reviews.c.method == "person",
    )
    faulted = sa.exists().where(
        review_decisions.c.copy_id == own.copy_id, review_decisions.c.decision != "approved"
    )
    is_fault = faulted | (own.available.is_not(True) & ~read)
    query = (
        sa.select(sa.func.count(), sa.func.count().filter(~read, ~is_fault), sa.func.count().filter(is_fault))
        .outerjoin_from(sampled_copy, copy_versions, own.copy_id == sampled_copy.c.copy_id)
        .where(sampled_copy.c.sample_id == sample_id, sampled_copy.c.drawn)
    )
    drawn, unread, faults = connection.execute(query).one()
    return drawn, unread, faults
