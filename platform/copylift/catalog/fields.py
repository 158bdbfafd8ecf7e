"""The parts of a product that have copy versions."""

from typing import Literal, get_args

from copylift.errors import InputError

FieldName = Literal["description", "short_title", "artwork"]
FIELDS: tuple[FieldName, ...] = get_args(FieldName)
IN_LISTINGS: tuple[FieldName, ...] = ("short_title", "artwork")
"""These change which pages are opened. Where none of their versions is live, the shop's own stands."""
LABELS: dict[str, str] = {"description": "description", "short_title": "short title", "artwork": "image"}


def as_field(name: str) -> FieldName:
    if (spelled := name.strip().lower().replace("-", "_")) not in FIELDS:
        raise InputError(f"There is no field {name[:40]!r}. Choose from {', '.join(FIELDS)}.")
    return spelled
