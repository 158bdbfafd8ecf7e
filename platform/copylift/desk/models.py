"""The uplift model, and what it found."""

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
