"""Rows as a file to download."""

from collections.abc import Mapping, Sequence
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import polars as pl

from copylift.files.output import write_table


def as_csv(rows: Sequence[Mapping[str, Any]]) -> bytes:
    """No cell of it runs as a formula."""
    with TemporaryDirectory(prefix="copylift-") as folder:
        write_table(pl.DataFrame(list(rows), infer_schema_length=None), Path(folder, "rows.csv"))
        return Path(folder, "rows.csv").read_bytes()
