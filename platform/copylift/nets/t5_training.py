"""Fine-tuning T5 under Accelerate: on a CPU, one GPU or several."""

import math
import os
import time
from dataclasses import dataclass, field
from functools import partial
from pathlib import Path
from random import Random
from statistics import fmean
from typing import Any

import msgspec
import torch
from transformers import AutoModelForSeq2SeqLM

from copylift.nets.pretrained import loading
from copylift.nets.processes import one_for_each_gpu, run_together, start_accelerator
from copylift.nets.t5_alphabet import Alphabet
from copylift.nets.t5_examples import Job, Tuned
from copylift.nets.t5_loss import Likelihood, Row, by_length, loss_of, loss_per_token, to_rows, with_margins
from copylift.nets.t5_saving import save_for_decoding
from copylift.progress import Progress, silent

LOOKS, FEWEST_STEPS_A_LOOK = 8, 50
"""How often the held-out loss is measured."""
PATIENCE, LEAST_GAIN = 2, 0.002
CHECKPOINT_SECONDS = 60.0
RESULT = "tuned.json"


def fine_tune(
    job: Job,
    out: Path,
    checkpoint: Path | None = None,
    progress: Progress = silent,
    processes: int | None = None,
) -> Tuned:
    """Save the tuned model in `out`. The same job goes on from its `checkpoint` file, if that exists."""
    processes = processes or one_for_each_gpu()
    if processes == 1:
        _train(job, out, checkpoint, progress)
    else:
        progress(f"Fine-tuning T5 in {processes} processes", 0, None)
        run_together(partial(_train, job, out, checkpoint, silent), processes)
    if checkpoint:
        checkpoint.unlink(missing_ok=True)
    return msgspec.json.decode((out / RESULT).read_bytes(), type=Tuned)


@dataclass
class _Standing:
    step: int = 0
    best_loss: float = math.inf
    best_weights: list[torch.Tensor] = field(default_factory=list)
    stale_looks: int = 0

    def note(self, loss: float, weights: list[torch.nn.Parameter]) -> None:
        self.stale_looks = 0 if loss < self.best_loss - LEAST_GAIN else self.stale_looks + 1
        if loss < self.best_loss:
            self.best_loss = loss
            self.best_weights = [weight.detach().to("cpu", copy=True) for weight in weights]


def _train(job: Job, out: Path, checkpoint: Path | None, progress: Progress) -> None:
    accelerator = start_accelerator()
    alphabet = Alphabet(job.parent)
    with loading(job.parent):
        t5 = AutoModelForSeq2SeqLM.from_pretrained(job.parent, dropout_rate=0.0, dtype=torch.float32)
    rows = to_rows(job.examples, alphabet)
    model = Likelihood(t5, rows).train()
    if accelerator.mixed_precision == "bf16":  # or the frozen layers would be converted again at every step
        for layer in t5.get_encoder().modules():
            if isinstance(layer, torch.nn.Linear):
                layer.bfloat16()
    model = accelerator.prepare(model)
    weights = [weight for weight in model.parameters() if weight.requires_grad]
    # T5's matrices differ in scale a hundredfold, so each takes steps in proportion to its own.
    groups = [{"params": [w], "scale": max(1e-3, float(w.detach().square().mean().sqrt()))} for w in weights]
    optimizer = torch.optim.AdamW(groups, betas=(0.8, 0.98), weight_decay=0.0, fused=True)

    rows = with_margins(model, rows, 2 * job.batch)
    held_out = to_rows(job.held_out, alphabet)
    batches = _share_of_batches(rows, job, accelerator)
    mean_length = fmean(len(row.target or row.loser or ()) for row in rows)
    between_looks = max(FEWEST_STEPS_A_LOOK, len(batches) // LOOKS)
    standing, saved_at = _resume(checkpoint, weights, optimizer), time.monotonic()

    while standing.step < len(batches) and standing.stale_looks < PATIENCE:
        progress("Fine-tuning T5", standing.step, len(batches))
        for group in optimizer.param_groups:
            group["lr"] = job.learning_rate * group["scale"] * _schedule(standing.step, len(batches))
        accelerator.backward(loss_of(model, batches[standing.step], mean_length))
        optimizer.step()
        optimizer.zero_grad()
        standing.step += 1
        if held_out and (len(batches) - standing.step) % between_looks == 0:
            loss = torch.tensor(loss_per_token(model, held_out, 2 * job.batch), device=accelerator.device)
            standing.note(float(accelerator.reduce(loss, "mean")), weights)  # so that all stop together
        if checkpoint and accelerator.is_main_process and time.monotonic() > saved_at + CHECKPOINT_SECONDS:
            _save(checkpoint, standing, weights, optimizer)
            saved_at = time.monotonic()

    if accelerator.is_main_process:
        _set(weights, standing.best_weights or weights)
        tuned = Tuned(standing.step, standing.best_loss if held_out else None, standing.step < len(batches))
        del optimizer, standing
        progress("Saving the writer", 0, None)
        save_for_decoding(t5.cpu().float(), job, out)
        (out / RESULT).write_bytes(msgspec.json.encode(tuned))
    accelerator.free_memory()


def _share_of_batches(rows: list[Row], job: Job, accelerator: Any) -> list[list[Row]]:
    """This process's part of each batch, so that any number of processes take the same steps."""
    chance, processes = Random(job.seed), accelerator.num_processes
    size = max(job.batch, processes)
    batches = [batch for _ in range(job.passes) for batch in by_length(rows, size, chance)]
    return [batch[accelerator.process_index :: processes] or batch[:1] for batch in batches]


def _schedule(step: int, steps: int) -> float:
    warm_up = 1 + steps // 20
    return min((step + 1) / warm_up, (steps - step) / (steps - warm_up + 1))


def _save(path: Path, standing: _Standing, weights: list[Any], optimizer: torch.optim.Optimizer) -> None:
    unfinished = path.with_suffix(f".{os.getpid()}.partial")
    torch.save(
        {"standing": vars(standing), "weights": weights, "optimizer": optimizer.state_dict()}, unfinished
    )
    unfinished.replace(path)


def _resume(path: Path | None, weights: list[Any], optimizer: torch.optim.Optimizer) -> _Standing:
    if path is None or not path.exists():
        return _Standing()
    saved = torch.load(path, map_location="cpu")
    _set(weights, saved["weights"])
    optimizer.load_state_dict(saved["optimizer"])
    return _Standing(**saved["standing"])


@torch.no_grad()
def _set(weights: list[Any], values: list[Any]) -> None:
    for weight, value in zip(weights, values, strict=True):
        weight.copy_(value)
