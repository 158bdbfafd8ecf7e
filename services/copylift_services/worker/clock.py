"""A simulated clock, which another process moves by replacing a file."""

from dataclasses import dataclass
from datetime import datetime
from pathlib import Path

from copylift.errors import InputError


@dataclass(frozen=True)
class FileClock:
    path: Path

    def __call__(self) -> datetime:
        try:
            now = datetime.fromisoformat(self.path.read_text().strip())
        except (OSError, ValueError):
            now = None
        if now is None or now.tzinfo is None:
            raise InputError(f"{self.path} must hold a time with its zone, such as 2024-01-01T00:00Z.")
        return now
