import dataclasses

import pytest

from benchmarks.worker_rig import Rig
from copylift.settings import Settings
from copylift.tasks.registry import KINDS
from tests.worker.toys import TOYS


@pytest.fixture
def rig(workspace, monkeypatch):
    for name, kind in TOYS.items():
        monkeypatch.setitem(KINDS, name, kind)
    with Rig(workspace) as made:
        yield made


def configure(rig, **changes):
    old = rig.workspace.settings
    settings = Settings(**{name: getattr(old, name) for name in old.model_fields_set} | changes)
    rig.workspace = dataclasses.replace(rig.workspace, settings=settings)


def marks(rig):
    file = rig.workspace.settings.home / "marks"
    return file.read_text().splitlines() if file.exists() else []
