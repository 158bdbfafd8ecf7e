"""Trained models: a row in Postgres, and a folder of weights in the workspace or the model store."""

import fcntl
import os
import shutil
import uuid
from collections.abc import Collection, Iterator, Mapping
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from datetime import datetime
from pathlib import Path
from typing import Any, Literal

import sqlalchemy as sa

from copylift.errors import NotReadyError
from copylift.files.output import sync
from copylift.store.database import lock_key, try_turn
from copylift.store.model_store import ModelStore, stays_inside
from copylift.store.schema.models import models
from copylift.store.workspace import Workspace

Kind = Literal[
    "writer", "uplift", "artwork", "titles mm-gan", "titles t5", "keywords t5", "keywords cross-gru"
]
DRAFT = ".draft"
LESSONS = "lessons.parquet"
"""In a writer's folder: at least `product_id, source, text` of what it learnt from."""
FILES_TURN = "model files"

_stores_of_drafts: dict[Path, ModelStore | None] = {}


@dataclass(frozen=True)
class Model:
    model_id: int
    kind: Kind
    folder: str
    parent_id: int | None
    report: Mapping[str, Any]
    promoted: bool = True
    made_for: str | None = None
    """The step of a round that trained it."""
    pruned_at: datetime | None = None

    def path(self, workspace: Workspace) -> Path:
        """A folder on this machine, fetched from the model store if need be."""
        if self.pruned_at:
            raise NotReadyError(
                f"The files of {self.kind} model {self.model_id} were pruned on {self.pruned_at:%Y-%m-%d}. "
                "Use a later one, or a backup from before that day."
            )
        if workspace.settings.model_store and not (models_folder(workspace) / self.folder).is_dir():
            delete_pruned_files(workspace, only_cached=True)
        if path := find_files(workspace, self.folder):
            return path
        remedy = "Set COPYLIFT_HOME to the workspace that trained it"
        if workspace.settings.model_store:
            remedy = "The model store lacks them too. Run `copylift upload-models` where it was trained"
        raise NotReadyError(
            f"The files of {self.kind} model {self.model_id} are not in {models_folder(workspace)}. "
            f"{remedy}, or train a new one."
        )


def models_folder(workspace: Workspace) -> Path:
    return workspace.settings.home / "models"


def find_files(workspace: Workspace, folder: str) -> Path | None:
    if not _is_name(folder):
        return None
    path = models_folder(workspace) / folder
    if not path.is_dir() and (store := ModelStore.of(workspace.settings)):
        with drafting(workspace) as draft:
            if store.download(folder, draft):
                with suppress(OSError):  # another process has fetched it meanwhile
                    settle(draft, folder)
    return path if path.is_dir() else None


def read_models(connection: sa.Connection, kind: Kind) -> list[Model]:
    """Oldest first."""
    return [Model(*row) for row in connection.execute(_models_of(kind).order_by(models.c.model_id))]


def find_model(
    connection: sa.Connection,
    kind: Kind,
    *,
    model_id: int | None = None,
    made_for: str | None = None,
    promoted_only: bool = True,
) -> Model | None:
    """The latest trained or restored model that matches. One asked for by its id need not be promoted."""
    query = _models_of(kind)
    if model_id is not None:
        query = query.filter_by(model_id=model_id)
    elif promoted_only:
        query = query.filter_by(promoted=True, pruned_at=None)
    if made_for is not None:
        query = query.filter_by(made_for=made_for)
    in_use_since = sa.func.coalesce(models.c.restored_at, models.c.created_at)
    row = connection.execute(query.order_by(in_use_since.desc(), models.c.model_id.desc()).limit(1)).first()
    return Model(*row) if row else None


def _models_of(kind: Kind) -> sa.Select[*tuple[Any, ...]]:
    columns = models.c[
        "model_id", "kind", "folder", "parent_id", "report", "promoted", "made_for", "pruned_at"
    ]
    return sa.select(*columns).filter_by(kind=kind)


@contextmanager
def drafting(workspace: Workspace) -> Iterator[Path]:
    """A folder to train into. It is removed unless `keep_model` takes it."""
    parent, store = models_folder(workspace), ModelStore.of(workspace.settings)
    parent.mkdir(exist_ok=True)
    with _locked(parent, fcntl.LOCK_EX) as turn:
        for abandoned in parent.glob(f"*{DRAFT}"):
            with (
                suppress(BlockingIOError, FileNotFoundError),
                _locked(abandoned, fcntl.LOCK_EX | fcntl.LOCK_NB),
            ):
                shutil.rmtree(abandoned)
        draft = parent / f"{uuid.uuid4().hex}{DRAFT}"
        draft.mkdir()
        with _locked(draft, fcntl.LOCK_EX):
            fcntl.flock(turn, fcntl.LOCK_UN)
            _stores_of_drafts[draft] = store
            try:
                yield draft
            finally:
                del _stores_of_drafts[draft]
                shutil.rmtree(draft, ignore_errors=True)


def keep_model(
    connection: sa.Connection,
    kind: Kind,
    draft: Path,
    report: Mapping[str, Any],
    *,
    parent_id: int | None = None,
    made_for: str | None = None,
    promoted: bool = True,
) -> Model:
    entry = models.insert().values(
        kind=kind, folder=draft.stem, parent_id=parent_id, made_for=made_for, report=report, promoted=promoted
    )
    if store := _stores_of_drafts[draft]:
        store.upload(draft, draft.stem)
    model_id = connection.execute(entry.returning(models.c.model_id)).scalar_one()
    settle(draft, draft.stem)
    return Model(model_id, kind, draft.stem, parent_id, report, promoted, made_for)


def settle(draft: Path, folder: str) -> None:
    """Give a draft its name. A model's row must not outlive its files in a power cut."""
    for file in (*draft.rglob("*"), draft):
        sync(file)
    draft.rename(draft.with_name(folder))
    sync(draft.parent)


def upload_models(workspace: Workspace) -> int:
    """Give the model store the models that only this machine has, and count them."""
    if (store := ModelStore.of(workspace.settings)) is None:
        raise NotReadyError("There is no model store. Set COPYLIFT_MODEL_STORE.")
    with holding_files(workspace), workspace.engine.connect() as connection:
        own = _folders(connection, models.c.pruned_at.is_(None)) & _local_folders(workspace)
        lacking = [folder for folder in sorted(own) if not store.holds(folder)]
        for done, folder in enumerate(lacking):
            workspace.progress("Uploading models", done, len(lacking))
            store.upload(models_folder(workspace) / folder, folder)
    return len(lacking)


def mark_pruned(connection: sa.Connection, model_ids: Collection[int]) -> None:
    """After the commit, `delete_pruned_files` frees the space."""
    chosen = models.update().where(models.c.model_id.in_(model_ids), models.c.pruned_at.is_(None))
    connection.execute(chosen.values(pruned_at=sa.func.now()))


def delete_pruned_files(workspace: Workspace, *, only_cached: bool = False) -> int:
    """Count the models whose files it deleted. While a backup runs it deletes none.

    A folder that no row names stays: it may be another database's.
    """
    store = None if only_cached else ModelStore.of(workspace.settings)
    with workspace.engine.begin() as connection:
        if not try_turn(connection, FILES_TURN):
            return 0
        pruned = _folders(connection, models.c.pruned_at.is_not(None))
    deleted = pruned & _local_folders(workspace)
    for folder in deleted:
        shutil.rmtree(models_folder(workspace) / folder, ignore_errors=True)
    if store:
        for folder in pruned & store.names():
            store.delete(folder)
            deleted.add(folder)
    return len(deleted)


@contextmanager
def holding_files(workspace: Workspace) -> Iterator[None]:
    """A model that is not pruned as the block begins keeps its files until it ends."""
    with workspace.engine.begin() as connection:
        connection.exec_driver_sql("SET LOCAL idle_in_transaction_session_timeout = 0")
        connection.execute(sa.select(sa.func.pg_advisory_xact_lock_shared(lock_key(FILES_TURN))))
        yield


def _folders(connection: sa.Connection, condition: sa.ColumnElement[bool]) -> set[str]:
    return set(connection.scalars(sa.select(models.c.folder).where(condition)))


def _local_folders(workspace: Workspace) -> set[str]:
    return {path.name for path in models_folder(workspace).glob("*/")}


def _is_name(folder: str) -> bool:
    return "/" not in folder and stays_inside(folder)


@contextmanager
def _locked(path: Path, mode: int) -> Iterator[int]:
    descriptor = os.open(path, os.O_RDONLY)
    try:
        fcntl.flock(descriptor, mode)
        yield descriptor
    finally:
        os.close(descriptor)
