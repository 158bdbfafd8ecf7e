"""What fine-tuning is given and gives back, as plain data."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path


@dataclass(frozen=True)
class Example:
    prompt: str
    target: str
    """Empty where there is only a loser."""
    weight: float = 1.0
    loser: str | None = None
    """A text for the same prompt, to be made less likely than the target."""


@dataclass(frozen=True)
class Job:
    parent: Path
    examples: Sequence[Example]
    held_out: Sequence[Example]
    """Of other products. Training stops once their loss no longer falls."""
    learning_rate: float
    """Relative to the size of each weight matrix."""
    seed: int = 0
    passes: int = 1
    batch: int = 8


@dataclass(frozen=True)
class Tuned:
    steps: int
    held_out_loss: float | None
    """For each token."""
    stopped_early: bool
