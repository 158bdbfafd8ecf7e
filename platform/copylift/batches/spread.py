"""Where large batches run: on the Ray cluster that the settings name, or else here."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING, TypeVar

from copylift.batches.parcel import Parcel
from copylift.settings import Settings

if TYPE_CHECKING:
    import polars as pl

    from copylift.batches.ray_cluster import RayCluster

PARTS_A_WORKER = 4
"""In one wave. With fewer, workers would wait longer for the slowest."""

Items = TypeVar("Items", bound="Sequence[object] | pl.DataFrame")
Result = TypeVar("Result")


@dataclass(frozen=True)
class Spread:
    """It connects only when a batch is larger than one part, so small requests never wait for Ray."""

    settings: Settings | None = None

    def takes(self, count: int, part: int) -> bool:
        """Whether so many items go to the cluster."""
        return bool(self.settings and self.settings.ray_address) and count > part

    def wave(self, count: int, part: int, least: int, *, gpu: bool = False) -> int:
        """How many of so many items to read and store at a time."""
        if not self.takes(count, max(part, least)):
            return least
        return max(least, PARTS_A_WORKER * self._cluster.workers(gpu) * self._cluster.part(part, gpu))

    def map(
        self, work: Callable[[Items], Result], items: Items, part: int, *, gpu: bool = False
    ) -> list[Result]:
        """`work` of each part of the items, in order. A part may be run twice, so it must change nothing."""
        if not self.takes(len(items), part):
            return [work(items)]
        size = self._cluster.part(part, gpu)
        return self._cluster.map(work, [items[at : at + size] for at in range(0, len(items), size)], gpu)

    def send(self, folder: Path, *patterns: str) -> Parcel:
        """The folder's matching files, for workers that have none of this machine's disk."""
        return self._cluster.send(folder, patterns)

    @cached_property
    def _cluster(self) -> "RayCluster":
        from copylift.batches.ray_cluster import RayCluster

        assert self.settings
        return RayCluster(self.settings)


HERE = Spread()
