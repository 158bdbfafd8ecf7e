"""Running one training function in several processes, which Accelerate then finds joined."""

import os
import sys
import tempfile
from collections.abc import Callable
from pathlib import Path

import torch
from accelerate import Accelerator
from torch.multiprocessing.spawn import ProcessException, start_processes

from copylift.errors import InputError, UnavailableError
from copylift.nets.precision import has_fast_bfloat16


def one_for_each_gpu() -> int:
    return max(1, torch.cuda.device_count())


def start_accelerator() -> Accelerator:
    """Accelerate keeps one state for a process, so every trainer must ask for the same."""
    precision = "bf16" if has_fast_bfloat16() else "no"
    return Accelerator(mixed_precision=precision, cpu=not torch.cuda.is_available())


def run_together(train: Callable[[], None], processes: int) -> None:
    """`train` must be picklable."""
    if 0 < (gpus := torch.cuda.device_count()) < processes:
        raise InputError(f"Each process needs a GPU of its own. Set COPYLIFT_TRAINING_PROCESSES to {gpus}.")
    with tempfile.TemporaryDirectory() as meeting:
        try:
            start_processes(_join, (processes, Path(meeting, "meeting"), train), processes)
        except ProcessException as error:
            cause = str(error).strip().splitlines()[-1].removeprefix("copylift.errors.").rstrip(".")
            raise UnavailableError(
                f"A training process failed: {cause}. Run it again to go on from its checkpoint, with "
                "fewer COPYLIFT_TRAINING_PROCESSES if memory ran out."
            ) from None


def _join(rank: int, processes: int, meeting: Path, train: Callable[[], None]) -> None:
    os.environ.update(
        RANK=str(rank), LOCAL_RANK=str(rank), WORLD_SIZE=str(processes), LOCAL_WORLD_SIZE=str(processes)
    )
    os.environ.setdefault("MASTER_ADDR", "127.0.0.1")  # Accelerate asks for one; the file is what is used
    if sys.platform == "linux":  # they share a machine, and would otherwise listen on its public address
        os.environ.setdefault("GLOO_SOCKET_IFNAME", "lo")
        os.environ.setdefault("NCCL_SOCKET_IFNAME", "lo")
    backend = "nccl" if torch.cuda.is_available() else "gloo"
    torch.distributed.init_process_group(backend, meeting.as_uri(), rank=rank, world_size=processes)
    train()
    torch.distributed.destroy_process_group()
