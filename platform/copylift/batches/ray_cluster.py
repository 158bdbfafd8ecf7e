"""A Ray cluster, joined with its token, and maps on Ray Data."""

import logging
import os
import pickle
import socket
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from functools import partial
from importlib.metadata import version
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow as pa

from copylift.batches.parcel import Parcel
from copylift.errors import CopyliftError, UnavailableError
from copylift.settings import Settings

CONNECT_SECONDS = 5
PARTS_A_GPU = 32
"""Joined into one, because Ray starts a new process for each part that has a GPU."""
LOCALLY = "or unset COPYLIFT_RAY_ADDRESS to work on this machine"


class RayCluster:
    def __init__(self, settings: Settings) -> None:
        # Ray reads these as it is imported.
        os.environ.update(RAY_AUTH_MODE="token", RAY_USAGE_STATS_ENABLED="0")
        if settings.ray_token:
            os.environ["RAY_AUTH_TOKEN"] = settings.ray_token.get_secret_value().strip()
        try:
            import ray
        except ImportError:
            raise UnavailableError(
                f"Ray is not installed. Install copylift's extra `ray`, {LOCALLY}."
            ) from None
        self._address = settings.ray_address or ""
        with self._explained("Check COPYLIFT_RAY_TOKEN, and that it runs with this machine as a node"):
            if not ray.is_initialized():
                host, _, port = self._address.rpartition(":")
                # Ray itself would go on trying for minutes.
                socket.create_connection((host.strip("[]"), int(port)), CONNECT_SECONDS).close()
                # Ray has no option for this, and would tell of a dead worker amid a command's JSON.
                ray._private.worker._worker_logs_enabled = False
                ray.init(self._address, logging_level=logging.ERROR, log_to_driver=False)

    def workers(self, gpu: bool) -> int:
        return (self._count("GPU") if gpu else 0) or self._count("CPU") or 1

    def part(self, size: int, gpu: bool) -> int:
        return size * PARTS_A_GPU if gpu and self._count("GPU") else size

    def send(self, folder: Path, patterns: Sequence[str]) -> Parcel:
        import ray

        files = {file for pattern in patterns for file in folder.glob(pattern) if file.is_file()}
        with self._explained("Check the room in its object store"):
            # As arrays, which a node's workers read without a copy each.
            return Parcel({str(f.relative_to(folder)): ray.put(np.fromfile(f, np.uint8)) for f in files})

    def map(self, work: Callable[[Any], Any], parts: Sequence[Any], gpu: bool) -> list[Any]:
        """As tasks, not actors: Ray keeps their processes, and so their models, from one wave to the next."""
        import ray.data

        context = ray.data.DataContext.get_current()
        context.enable_progress_bars = context.print_on_execution_start = False
        logging.getLogger("ray.data").setLevel(logging.CRITICAL)
        rows = [{"place": place, "content": pickle.dumps(part)} for place, part in enumerate(parts)]
        with self._explained("See its logs"):
            done = (
                ray.data.from_items(rows, override_num_blocks=len(rows))
                .map_batches(
                    partial(_run_part, work, version("copylift")),
                    batch_size=1,
                    batch_format="pyarrow",
                    num_gpus=1 if gpu and self._count("GPU") else None,
                )
                .take_all()
            )
        results = [pickle.loads(row["content"]) for row in sorted(done, key=lambda row: row["place"])]
        for result in results:
            if isinstance(result, CopyliftError):
                raise result
        return results

    def _count(self, resource: str) -> int:
        import ray

        return int(ray.cluster_resources().get(resource, 0))

    @contextmanager
    def _explained(self, remedy: str) -> Iterator[None]:
        from ray.exceptions import RayError

        try:
            yield
        except (RayError, OSError, RuntimeError) as error:
            words = str(getattr(error, "cause", None) or error).strip() or type(error).__name__
            cause = words.splitlines()[0].split(". ")[0].rstrip(".")
            raise UnavailableError(
                f"The Ray cluster at {self._address} failed: {cause}. {remedy}, {LOCALLY}."
            ) from None


def _run_part(work: Callable[[Any], Any], sender_version: str, batch: Any) -> Any:
    try:
        if (own := version("copylift")) != sender_version:
            raise UnavailableError(f"A Ray node has copylift {own}. Install {sender_version} on all of them.")
        result = work(pickle.loads(batch["content"][0].as_py()))
    except CopyliftError as error:
        result = error
    return pa.table({"place": batch["place"], "content": [pickle.dumps(result)]})
