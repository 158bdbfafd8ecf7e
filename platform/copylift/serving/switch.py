"""The emergency switch, under which every visitor gets the shop's own description."""

from datetime import datetime

import sqlalchemy as sa

from copylift.experiments import registry
from copylift.experiments.enrolment import copy_tests
from copylift.store.schema.serving import serving


def original_since(connection: sa.Connection) -> datetime | None:
    since: datetime | None = connection.scalar(sa.select(serving.c.original_since))
    return since


def set_original_only(connection: sa.Connection, on: bool) -> list[str]:
    """Names the running tests that this interrupts or resumes, whose logs record it."""
    otherwise = serving.c.original_since.is_(None) == on
    turned = serving.update().where(otherwise).values(original_since=sa.func.now() if on else None)
    if not connection.execute(turned).rowcount:
        return []
    tests = [test.experiment for test in copy_tests(connection)]
    for test in tests:
        registry.record(connection, test.experiment_id, "original copy on" if on else "original copy off")
    return [test.key for test in tests]
