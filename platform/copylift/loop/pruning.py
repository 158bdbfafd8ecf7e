"""Removing the files of old models. Their rows, reports and training texts stay."""

from contextlib import suppress
from typing import get_args

import sqlalchemy as sa

from copylift.errors import ConflictError, NotReadyError
from copylift.loop.control import alone
from copylift.loop.round import open_round, read_records, round_key
from copylift.store.models import (
    LESSONS,
    Kind,
    Model,
    delete_pruned_files,
    find_model,
    mark_pruned,
    read_models,
)
from copylift.store.schema.models import models
from copylift.store.schema.uplift import text_scores
from copylift.store.workspace import Workspace


def prune_models(workspace: Workspace) -> list[int]:
    """Nothing is pruned while a step is at work, since it may have any model open."""
    pruned = []
    with suppress(ConflictError), alone(workspace), workspace.engine.begin() as connection:
        connection.execute(sa.select(models.c.model_id).with_for_update(key_share=True))  # against a restore
        for kind in get_args(Kind):
            for model in _unused(connection, kind, workspace.settings.models_kept):
                _keep_lessons(workspace, connection, model)
                pruned.append(model.model_id)
        mark_pruned(connection, pruned)
        connection.execute(text_scores.delete().where(text_scores.c.model_id.in_(pruned)))
    delete_pruned_files(workspace)
    return pruned


def _unused(connection: sa.Connection, kind: Kind, kept: int) -> list[Model]:
    whole = [model for model in read_models(connection, kind) if not model.pruned_at]
    # A model that only shared out an exploration's traffic must not push out those worth going back to.
    lasting = [model for model in whole if model.promoted and " after period " not in (model.made_for or "")]
    in_use = {
        model.model_id for model in (*lasting[-kept:], *whole[-1:], find_model(connection, kind)) if model
    }
    of_round = None
    if number := open_round(connection):
        of_round = f"{round_key(number)} "
        in_use.update(record.get(f"{kind}_model", 0) for record in read_records(connection, number).values())
    return [
        model
        for model in whole
        if model.model_id not in in_use and not (of_round and (model.made_for or "").startswith(of_round))
    ]


def _keep_lessons(workspace: Workspace, connection: sa.Connection, model: Model) -> None:
    with suppress(NotReadyError, FileNotFoundError):  # its files are lost already, or it is no writer
        lessons = (model.path(workspace) / LESSONS).read_bytes()
        connection.execute(models.update().filter_by(model_id=model.model_id).values(lessons=lessons))
