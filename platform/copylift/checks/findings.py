"""What a check has against a text."""

from dataclasses import dataclass
from typing import Literal

FactKind = Literal["number", "unit", "material", "colour", "brand", "size", "feature", "pairing", "denial"]
ClaimKind = Literal[
    "medical", "eco", "protection", "quality", "guarantee", "superlative", "price", "delivery"
]
FormKind = Literal["length", "language", "repetition", "cut-off", "broken", "damage", "markup", "near-copy"]
Kind = FactKind | ClaimKind | FormKind | Literal["banned", "required", "dropped", "indistinct", "product"]


@dataclass(frozen=True, slots=True)
class Finding:
    kind: Kind
    reason: str
    """Completes "The text ..."."""
    start: int = 0
    end: int = 0
    """`text[start:end]` is at fault. It is empty where something is missing, or the whole text is meant."""
