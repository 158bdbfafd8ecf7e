"""Training an artwork model. A run that is stopped goes on from its checkpoint when it is asked for again."""

import fcntl
import hashlib
import json
import shutil
import time
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from dataclasses import asdict
from functools import partial
from pathlib import Path
from random import Random
from typing import Any

import torch
from safetensors.torch import load_file, save_file

from copylift.artwork import screening
from copylift.artwork.examples import Listing, list_catalog, list_file, read_examples
from copylift.artwork.sheets import ROWS, save_sheet
from copylift.errors import InputError, NotReadyError
from copylift.files.output import check_writable, replacing, sync
from copylift.nets.encoder import Encoder
from copylift.nets.pretrained import fetch, pinned
from copylift.nets.sfgan_artist import GENERATOR, Reader, as_tensor
from copylift.nets.sfgan_sentences import looks_of
from copylift.nets.sfgan_shape import WIDTHS, Shape
from copylift.nets.sfgan_training import Job, train_generator
from copylift.store.models import Model, drafting, keep_model
from copylift.store.workspace import Workspace

ENCODER_SETTING = "COPYLIFT_ARTWORK_ENCODER"
KEPT, LESSONS, NOTES, CHECKPOINT, SHEET = (
    "model",
    "lessons.safetensors",
    "notes.json",
    "step.pt",
    "samples.png",
)
ABANDONED_SECONDS = 7 * 86_400


def train_artwork(
    workspace: Workspace,
    path: Path | None = None,
    *,
    size: int,
    steps: int,
    version: int = 2,
    width: int | None = None,
    seed: int | None = None,
    sheet: Path | None = None,
    column_map: Mapping[str, str] | None = None,
) -> Model:
    """From a file of `text, image`, or else from the catalog. `sheet` is drawn afresh at each checkpoint."""
    if size not in WIDTHS:
        raise InputError(f"--size must be one of {', '.join(map(str, WIDTHS))}, not {size}.")
    if sheet and sheet.suffix.lower() != ".png":
        raise InputError(f"Cannot write {sheet}: the name of --sheet must end in .png.")
    shape = Shape(size, width or WIDTHS[size], version)
    seed = workspace.settings.seed if seed is None else seed
    listing = list_catalog(workspace) if path is None else list_file(path, column_map)
    with _run_folder(
        workspace, repr((listing.digest(), shape, seed, workspace.settings.artwork_encoder))
    ) as run:
        check_writable(sheet := sheet or default_sheet(workspace))
        if not (run / NOTES).exists():
            _prepare(workspace, listing, shape, run)
        notes, lessons = json.loads((run / NOTES).read_text()), load_file(run / LESSONS)
        images = lessons["images"].permute(0, 3, 1, 2)
        job = Job(shape, images, lessons["sentences"], lessons["image_of"], steps, seed)
        show = partial(save_sheet, sheet, notes.pop("shown"), lessons["shown"])
        processes = workspace.settings.training_processes
        train_generator(job, run / KEPT / GENERATOR, run / CHECKPOINT, show, workspace.progress, processes)
        report = {**asdict(shape), "steps": steps, "seed": seed, **notes}
        with drafting(workspace) as draft, workspace.engine.begin() as connection:
            shutil.copytree(run / KEPT, draft, dirs_exist_ok=True)
            shutil.copy(sheet, draft / SHEET)
            model = keep_model(connection, "artwork", draft, report)
        shutil.rmtree(run)
    return model


def default_sheet(workspace: Workspace) -> Path:
    return workspace.settings.home / "artwork" / SHEET


def _prepare(workspace: Workspace, listing: Listing, shape: Shape, run: Path) -> None:
    """Kept with the checkpoint, so that a resumed run has the very same lessons and fetches nothing."""
    name = workspace.settings.artwork_encoder
    encoder = Encoder(fetch(name, setting=ENCODER_SETTING))
    examples = read_examples(workspace, listing, shape.size)
    image_of = torch.tensor(examples.image_of)
    looks = looks_of(as_tensor(examples.images))[image_of]
    reader, sentences = Reader.fit(encoder, examples.texts, looks, workspace.progress)
    (run / KEPT).mkdir(exist_ok=True)
    reader.save(run / KEPT, shape)
    screening.remember(examples.images, run / KEPT)
    shown = Random(0).sample(range(len(sentences)), min(ROWS, len(sentences)))
    lessons = {"images": torch.from_numpy(examples.images), "sentences": sentences, "image_of": image_of}
    save_file(lessons | {"shown": sentences[shown]}, run / LESSONS)
    notes: dict[str, Any] = {
        "source": listing.name,
        "images": len(examples.images),
        "texts": len(examples.texts),
        "skipped": examples.skipped,
        "first_skipped": examples.first_skipped,
        "skipped_file": examples.skipped_file and str(examples.skipped_file),
        "shown": [examples.texts[place] for place in shown],
        **pinned(name, encoder.folder),
    }
    for written in run.rglob("*"):
        sync(written)
    with replacing(run / NOTES) as file:  # last, since it says that the rest is there
        file.write(json.dumps(notes).encode())


@contextmanager
def _run_folder(workspace: Workspace, job: str) -> Iterator[Path]:
    """Named for its job, so that only the same job takes it up."""
    parent = default_sheet(workspace).parent
    parent.mkdir(exist_ok=True)
    with (parent / "training.lock").open("w") as lock:
        try:
            fcntl.flock(lock, fcntl.LOCK_EX | fcntl.LOCK_NB)
        except BlockingIOError:
            raise NotReadyError("An artwork model is being trained here already. Wait, or stop it.") from None
        run = parent / f"run-{hashlib.sha256(job.encode()).hexdigest()[:16]}"
        for other in parent.glob("run-*"):
            if other != run and other.stat().st_mtime < time.time() - ABANDONED_SECONDS:
                shutil.rmtree(other)
        run.mkdir(exist_ok=True)
        yield run
