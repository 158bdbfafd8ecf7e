"""Trained models: a row in Postgres, and a folder of weights in the workspace."""

import fcntl
import os
import shutil
import uuid
from collections.abc import Iterator, Mapping
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Literal

import sqlalchemy as sa

from copylift.errors import NotReadyError
from copylift.store.schema.models import models
from copylift.store.workspace import Workspace

Kind = Literal["writer", "uplift", "artwork"]
DRAFT = ".draft"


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

    def path(self, workspace: Workspace) -> Path:
        path = models_folder(workspace) / self.folder
        if not path.is_dir():
            raise NotReadyError(
                f"The files of {self.kind} model {self.model_id} are not in {path.parent}. Set COPYLIFT_HOME "
                "to the workspace that trained it, or train a new one."
            )
        return path


def models_folder(workspace: Workspace) -> Path:
    return workspace.settings.home / "models"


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
    """The newest model of a kind that matches. One asked for by its id need not be promoted."""
    query = _models_of(kind)
    if model_id is not None:
        query = query.filter_by(model_id=model_id)
    elif promoted_only:
        query = query.filter_by(promoted=True)
    if made_for is not None:
        query = query.filter_by(made_for=made_for)
    row = connection.execute(query.order_by(models.c.model_id.desc()).limit(1)).first()
    return Model(*row) if row else None


def _models_of(kind: Kind) -> sa.Select[*tuple[Any, ...]]:
    columns = models.c["model_id", "kind", "folder", "parent_id", "report", "promoted", "made_for"]
    return sa.select(*columns).filter_by(kind=kind)


@contextmanager
def drafting(workspace: Workspace) -> Iterator[Path]:
    """A folder to train into. It is removed unless `keep_model` takes it."""
    parent = models_folder(workspace)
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
            try:
                yield draft
            finally:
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
    for file in draft.rglob("*"):  # the row must not outlive its files in a power cut
        with _locked(file, fcntl.LOCK_SH) as descriptor:
            os.fsync(descriptor)
    model_id = connection.execute(entry.returning(models.c.model_id)).scalar_one()
    draft.rename(draft.with_suffix(""))
    return Model(model_id, kind, draft.stem, parent_id, report, promoted, made_for)


@contextmanager
def _locked(path: Path, mode: int) -> Iterator[int]:
    descriptor = os.open(path, os.O_RDONLY)
    try:
        fcntl.flock(descriptor, mode)
        yield descriptor
    finally:
        os.close(descriptor)
