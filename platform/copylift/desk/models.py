"""The uplift model, and what it found."""

from collections.abc import Mapping
from typing import Any

import sqlalchemy as sa

from copylift.desk import work
from copylift.desk.session import Desk
from copylift.store.models import Model, find_model
from copylift.store.schema.uplift import property_scores


def read_uplift_model(desk: Desk) -> Model | None:
    """The one in use, unless it is from an earlier release and cannot score."""
    with desk.workspace.engine.connect() as connection:
        model = find_model(connection, "uplift")
    return model if model and "better_than_chance" in model.report else None


def failed_checks(report: Mapping[str, Any]) -> list[str]:
    return [
        check["name"] for check in (report.get("causal_check") or {}).get("checks", []) if not check["passed"]
    ]


def is_trusted(report: Mapping[str, Any]) -> bool:
    return report["better_than_chance"] and not report["observational"] and not failed_checks(report)


def read_properties(desk: Desk, model: Model) -> dict[str, list[sa.RowMapping]]:
    """By category, the whole shop's under "". Each has `property, products, uplift, low, high`."""
    own = property_scores.c
    query = (
        property_scores.select().filter_by(model_id=model.model_id).order_by(own.category, own.uplift.desc())
    )
    found: dict[str, list[sa.RowMapping]] = {}
    with desk.workspace.engine.connect() as connection:
        for row in connection.execute(query).mappings():
            found.setdefault(row["category"], []).append(row)
    return found


def train(desk: Desk) -> None:
    work.request(desk, "asked to train", "the uplift model", "train_uplift")
