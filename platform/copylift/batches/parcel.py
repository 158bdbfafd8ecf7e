"""A model's files on their way to Ray's workers."""

import tempfile
import uuid
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any


@dataclass(frozen=True)
class Parcel:
    """Copies are equal, so a worker can keep what it has loaded from one."""

    files: Mapping[str, Any] = field(compare=False)
    """For each name, its content in Ray's object store, which a node fetches once."""
    key: uuid.UUID = field(default_factory=uuid.uuid4)

    @contextmanager
    def unpacked(self) -> Iterator[Path]:
        """Only for as long as it takes to load them: Ray ends its workers without a chance to clear up."""
        import ray

        with tempfile.TemporaryDirectory(prefix="copylift-") as folder:
            for name, content in self.files.items():
                Path(folder, name).parent.mkdir(parents=True, exist_ok=True)
                Path(folder, name).write_bytes(ray.get(content))
            yield Path(folder)
