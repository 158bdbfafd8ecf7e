"""Writing tables. A file appears whole or not at all, and its text cannot run as a formula."""

import gzip
import io
import os
import uuid
from collections.abc import Iterable, Iterator
from contextlib import ExitStack, contextmanager
from itertools import chain
from pathlib import Path
from typing import IO, cast

import polars as pl

from copylift.errors import InputError
from copylift.files import formulas
from copylift.files.grid import ROW
from copylift.files.values import as_text

SHEET_ROWS = 1_048_575
CELL_CHARACTERS = 32_767


def check_writable(path: Path | str) -> None:
    """Fail now, not after long work."""
    path = Path(path)
    if path.exists() and not path.is_file():
        raise InputError(f"Cannot write {path}: it is a folder or a device. Name a file.")
    with explaining_write_errors(path):
        probe = _beside(path)
        probe.touch(exist_ok=False)
        probe.unlink()


@contextmanager
def replacing(path: Path, *, private: bool = False) -> Iterator[IO[bytes]]:
    """A file that takes the path's place once the block ends without an error."""
    check_writable(path)
    partial = _beside(path)
    try:
        with explaining_write_errors(path):
            partial.touch(0o600 if private else 0o666, exist_ok=False)
            with partial.open("wb") as file:
                if path.exists() and not private:
                    partial.chmod(path.stat().st_mode)
                yield file
                file.flush()
                os.fsync(file.fileno())
            partial.replace(path.resolve())
    finally:
        partial.unlink(missing_ok=True)


def sync(path: Path) -> None:
    """Make a file's content, or a folder's names, outlast a power cut."""
    descriptor = os.open(path, os.O_RDONLY)
    try:
        os.fsync(descriptor)
    finally:
        os.close(descriptor)


def write_table(rows: pl.DataFrame | Iterable[pl.DataFrame], path: Path | str) -> int:
    """Write in the format that the name's ending says, or else as CSV, and count the rows."""
    path = Path(path)
    name = path.name.lower()
    count = 0

    def frames() -> Iterator[pl.DataFrame]:
        nonlocal count
        for frame in [rows] if isinstance(rows, pl.DataFrame) else rows:
            count += frame.height
            yield frame.drop(ROW, strict=False)

    with replacing(path) as file, ExitStack() as stack:
        if name.endswith(".gz"):
            file = cast(IO[bytes], stack.enter_context(gzip.GzipFile("", "wb", 6, file, mtime=0)))
        match Path(name.removesuffix(".gz")).suffix:
            case ".parquet":
                _write_parquet(frames(), file)
            case ".xlsx":
                _write_workbook(frames(), file, path)
            case ".jsonl" | ".ndjson":
                for frame in frames():
                    file.write(frame.write_ndjson().encode())
            case suffix:
                for index, frame in enumerate(frames()):
                    file.write(
                        _csv_bytes(frame, header=index == 0, separator="\t" if suffix == ".tsv" else ",")
                    )
    return count


def _csv_bytes(frame: pl.DataFrame, *, header: bool, separator: str = ",") -> bytes:
    frame = _flat(frame).with_columns(formulas.defuse(pl.col(pl.String)).name.keep())
    frame.columns = pl.select(formulas.defuse(pl.lit(pl.Series(frame.columns)))).to_series().to_list()
    # A spreadsheet that splits on another mark would find a formula in the middle of an unquoted text.
    hidden = frame.select(pl.col(pl.String).str.contains(r"[;,\t]\s*[=+\-@]").any())
    quoting = any(cells.any() for cells in hidden)
    return frame.write_csv(
        include_header=header, separator=separator, quote_style="non_numeric" if quoting else "necessary"
    ).encode()


def _flat(frame: pl.DataFrame) -> pl.DataFrame:
    opaque = (pl.Binary, pl.Categorical, pl.Enum, pl.Duration)
    return frame.with_columns(
        as_text(cells) for cells in frame if cells.dtype.is_nested() or cells.dtype in opaque
    )


def _write_parquet(frames: Iterator[pl.DataFrame], file: IO[bytes]) -> None:
    import pyarrow.parquet as pq

    first = next(frames, pl.DataFrame())
    with pq.ParquetWriter(file, first.to_arrow().schema) as writer:
        for frame in chain([first], frames):
            writer.write_table(frame.to_arrow())


def _write_workbook(frames: Iterator[pl.DataFrame], file: IO[bytes], path: Path) -> None:
    import xlsxwriter

    options = {"strings_to_formulas": False, "strings_to_urls": False, "nan_inf_to_errors": True}
    content = io.BytesIO()  # the writer seeks, which a gzip stream cannot
    with xlsxwriter.Workbook(content, options | {"constant_memory": True}) as workbook:
        sheet = workbook.add_worksheet()
        sheet.add_write_handler(
            str, lambda sheet, row, column, text, *_: sheet.write_string(row, column, text)
        )
        row = 0
        for frame in frames:
            if not row:
                sheet.write_row(0, 0, frame.columns)
            for cells in _flat(frame).with_columns(pl.selectors.temporal().dt.to_string()).iter_rows():
                row += 1
                if sheet.write_row(row, 0, cells):
                    raise InputError(
                        f"Cannot write {path}: a sheet holds {SHEET_ROWS:,} rows, and a cell "
                        f"{CELL_CHARACTERS:,} characters. Write a .csv file."
                    )
    file.write(content.getbuffer())


def _beside(path: Path) -> Path:
    return path.resolve().with_name(f".{uuid.uuid4().hex}.partial")


@contextmanager
def explaining_write_errors(path: Path) -> Iterator[None]:
    try:
        yield
    except OSError as error:
        raise InputError(f"Cannot write {path}: {error.strerror}. Choose another path.") from None
