"""Training SF-GAN under Accelerate, on a CPU, one GPU or several."""

import os
import time
from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from pathlib import Path

import numpy as np
import torch
from safetensors.torch import save_file
from torch import Tensor, nn

from copylift.errors import InputError
from copylift.nets.processes import one_for_each_gpu, run_together, start_accelerator
from copylift.nets.sfgan_generator import Generator
from copylift.nets.sfgan_shape import NOISE, Shape
from copylift.nets.sfgan_step import Rivals
from copylift.progress import Progress, silent

BATCH = 32
CHECKPOINT_STEPS, CHECKPOINT_SECONDS = 250, 120.0
SETTLING_BATCHES = 16


@dataclass(frozen=True)
class Job:
    shape: Shape
    images: Tensor
    """Bytes, channels first."""
    sentences: Tensor
    image_of: Tensor
    """For each sentence, its image's place."""
    steps: int
    seed: int = 0
    batch: int = BATCH
    """For each process."""


Show = Callable[[Generator], None]
"""Given the averaged generator at each checkpoint. For several processes, it must be picklable."""


def train_generator(
    job: Job,
    out: Path,
    checkpoint: Path | None = None,
    show: Show | None = None,
    progress: Progress = silent,
    processes: int | None = None,
) -> None:
    """Save the averaged generator as `out`. A run goes on from its `checkpoint` as if never stopped."""
    if checkpoint and checkpoint.exists():
        reached = torch.load(checkpoint, map_location="cpu", mmap=True)["_extra_state"]["steps"]
        if reached > job.steps:
            raise InputError(
                f"This run had reached step {reached:,} when it stopped. Give --steps {reached} to keep it "
                "as it is, or another --seed to start afresh."
            )
    processes = processes or one_for_each_gpu()
    if processes == 1:
        _train(job, out, checkpoint, show, progress)
    else:
        progress(f"Training SF-GAN in {processes} processes", 0, None)
        run_together(partial(_train, job, out, checkpoint, show, silent), processes)


def _train(job: Job, out: Path, checkpoint: Path | None, show: Show | None, progress: Progress) -> None:
    accelerator = start_accelerator()
    rivals = Rivals(job.shape, accelerator, job.seed)
    if checkpoint and checkpoint.exists():
        rivals.load_state_dict(torch.load(checkpoint, map_location="cpu"))
    saved_at, task = time.monotonic(), "Training SF-GAN"
    if rivals.steps:
        task = f"{task} from step {rivals.steps:,}"
    while rivals.steps < job.steps:
        progress(task, rivals.steps, job.steps)
        chance = _chance(job.seed, rivals.steps, accelerator.process_index)
        chosen = torch.randint(len(job.sentences), (job.batch,), generator=chance)
        rivals.step(job.images[job.image_of[chosen]], job.sentences[chosen], chance)
        due = rivals.steps % CHECKPOINT_STEPS == 0 or time.monotonic() > saved_at + CHECKPOINT_SECONDS
        if due and rivals.steps < job.steps and accelerator.is_main_process:
            _take_stock(rivals, job, checkpoint, show)
            saved_at = time.monotonic()
    if accelerator.is_main_process:
        _take_stock(rivals, job, checkpoint, show)
        save_file(
            {name: value.cpu().contiguous() for name, value in rivals.averaged.state_dict().items()}, out
        )


def _take_stock(rivals: Rivals, job: Job, checkpoint: Path | None, show: Show | None) -> None:
    if not all(weight.isfinite().all() for weight in rivals.averaged.parameters()):
        raise InputError(f"Training diverged before step {rivals.steps:,}. Try another --seed or --width.")
    if checkpoint:
        unfinished = checkpoint.with_suffix(".partial")
        with unfinished.open("wb") as file:
            torch.save(rivals.state_dict(), file)
            file.flush()
            os.fsync(file.fileno())
        unfinished.replace(checkpoint)
    settle(rivals.averaged, job.sentences, job.batch)
    if show:
        show(rivals.averaged)


@torch.no_grad()
def settle(generator: Generator, sentences: Tensor, batch: int = BATCH) -> None:
    """Averaged weights give other activations than any one step's, so their statistics are taken afresh."""
    for layer in generator.modules():
        if isinstance(layer, nn.BatchNorm2d):
            layer.reset_running_stats()
            layer.momentum = None
    chance, device = _chance(0), generator.start.weight.device
    generator.train()
    for _ in range(min(SETTLING_BATCHES, len(sentences) // batch + 2)):
        some = sentences[torch.randint(len(sentences), (batch,), generator=chance)]
        generator(torch.randn(batch, NOISE, generator=chance).to(device), some.to(device))
    generator.eval()


def _chance(*numbers: int) -> torch.Generator:
    return torch.Generator().manual_seed(int(np.random.SeedSequence(numbers).generate_state(1)[0]))
