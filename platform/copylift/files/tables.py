"""The one reader of tables: CSV, TSV, xlsx, Parquet and JSON Lines, gzipped or not."""

import copy
from collections.abc import Collection, Iterator, Mapping, Sequence
from dataclasses import replace
from pathlib import Path

import polars as pl

from copylift.errors import InputError
from copylift.files import formulas, limits
from copylift.files.columns import Wanted, column_key, parse_column_map
from copylift.files.delimited import DelimitedSource
from copylift.files.grid import ROW, FrameSource, Header, Kind, Source, place
from copylift.files.streams import field_too_long, first_bytes

__all__ = [
    "ROW",
    "Table",
    "column_key",
    "frame_table",
    "is_xml",
    "open_table",
    "parse_column_map",
    "read_table",
]

OLD_EXCEL_MAGIC = b"\xd0\xcf\x11\xe0"


class Table:
    """A file whose columns are known. Its cells are text, except that Parquet keeps its types."""

    def __init__(self, source: Source, wanted: Wanted) -> None:
        self._source = source
        self.path = source.path
        self.kind: Kind = source.kind
        self._header = _choose_header(source, wanted)
        self._names = wanted.rename(self.path, self._header.names)
        self.columns = list(self._names.values())
        self.spellings = {name: self._header.names[at].strip() for at, name in self._names.items()}
        self.separator = self._header.separator
        self.first_row = self._header.row + 1
        self.decimal_mark: str | None = None  # set by the first numbers that show it

    def has(self, *names: str, aliases: Mapping[str, Sequence[str]] | None = None) -> bool:
        wanted = Wanted(names, aliases=aliases or {})
        return any(wanted.find(header.names).keys() >= set(names) for header in self._source.headers)

    def expect(
        self,
        *,
        required: Collection[str] = (),
        known: Collection[str] = (),
        aliases: Mapping[str, Sequence[str]] | None = None,
        column_map: Mapping[str, str] | None = None,
    ) -> "Table":
        """The same file, with its columns matched to these names."""
        return Table(self._source, Wanted(required, known, aliases or {}, column_map or {}))

    def with_backslash_quotes(self) -> "Table":
        """The same file, read as PHP writes CSV by default."""
        table = copy.copy(self)
        table._header = replace(self._header, backslash_quotes=True)
        return table

    def where(self, row: int) -> str:
        return place(self.path, row)

    def batches(
        self, columns: Collection[str] | None = None, *, as_written: bool = False
    ) -> Iterator[pl.DataFrame]:
        """`ROW` and the columns, without blank rows. An empty cell is null. No rows give one empty frame.

        In CSV, an apostrophe that guards a formula comes off, unless the cells are wanted `as_written`.
        """
        kept = [pl.col(str(at)).alias(name) for at, name in self._names.items()]
        found = False
        for frame in self._source.batches(self._header):
            frame = _without_blank_rows(self._clean(frame.select(ROW, *kept)))
            if self.kind == "csv" and not as_written:
                guarded = [cells.name for cells in frame.drop(ROW) if formulas.is_guarded(cells)]
                frame = frame.with_columns(formulas.restore(pl.col(name)) for name in guarded)
            if frame.height:
                found = True
                yield frame if columns is None else frame.select(ROW, *columns)
        if not found:
            names = self.columns if columns is None else columns
            yield pl.DataFrame(schema={ROW: pl.Int64, **dict.fromkeys(names, pl.String)})

    def read(self) -> pl.DataFrame:
        return pl.concat(self.batches(), rechunk=True)

    def _clean(self, frame: pl.DataFrame) -> pl.DataFrame:
        for cells in frame.select(pl.col(pl.String)):
            sizes = cells.str.len_bytes()
            if (too_long := sizes > limits.FIELD_BYTES).any():
                raise field_too_long(f"{self.where(frame.filter(too_long)[ROW][0])}, column {cells.name}")
            if self.kind != "csv" and cells.str.contains("\0", literal=True).any():
                cells = cells.str.replace_all("\0", "", literal=True)  # Postgres cannot store it
                frame = frame.with_columns(cells.replace("", None))
            elif sizes.min() == 0:
                frame = frame.with_columns(cells.replace("", None))
        return frame


def open_table(
    path: Path | str,
    *,
    required: Collection[str] = (),
    known: Collection[str] = (),
    aliases: Mapping[str, Sequence[str]] | None = None,
    column_map: Mapping[str, str] | None = None,
) -> Table:
    """Required and known columns are found in any spelling or by an alias, and take the name given here."""
    return Table(_open_source(Path(path)), Wanted(required, known, aliases or {}, column_map or {}))


def read_table(
    path: Path | str,
    *,
    required: Collection[str] = (),
    known: Collection[str] = (),
    aliases: Mapping[str, Sequence[str]] | None = None,
    column_map: Mapping[str, str] | None = None,
) -> pl.DataFrame:
    return open_table(path, required=required, known=known, aliases=aliases, column_map=column_map).read()


def frame_table(frame: pl.DataFrame, name: str) -> Table:
    """Rows that are already in memory, to be read like a file's."""
    return Table(FrameSource(frame.drop(ROW, strict=False), name), Wanted())


def is_xml(path: Path) -> bool:
    return _opening(path).startswith((b"<?xml", b"<rss", b"<feed", b"<rdf:", b"<!"))


def _opening(path: Path) -> bytes:
    return first_bytes(path, 4096).lstrip()


def _open_source(path: Path) -> Source:
    """Content tells the kind, since names lie. Readers are imported on use: some take long to load."""
    opening = _opening(path)
    if opening.startswith(b"PAR1"):
        from copylift.files.parquet import ParquetSource

        return ParquetSource(path)
    if opening.startswith(b"PK\x03\x04"):
        from copylift.files.workbooks import WorkbookSource

        return WorkbookSource(path)
    if opening.startswith(b"{") or (opening.startswith(b"[") and opening[1:].lstrip()[:1] in (b"{", b"]")):
        from copylift.files.json_rows import JsonSource

        return JsonSource(path)
    if opening.startswith(OLD_EXCEL_MAGIC):
        raise InputError(f"{path} is an .xls or password-protected workbook. Save it as plain .xlsx or CSV.")
    if is_xml(path):
        raise InputError(f"{path} is XML or HTML, not a table. Give CSV, TSV, xlsx, Parquet or JSON Lines.")
    return DelimitedSource(path)


def _choose_header(source: Source, wanted: Wanted) -> Header:
    if not source.headers:
        raise InputError(f"{source.path} is empty. Export it again.")
    matches = {header: len(wanted.find(header.names)) for header in source.headers}
    best = max(matches, key=matches.__getitem__)
    if len(best.names) > limits.COLUMNS:
        raise InputError(f"{source.path} has more than {limits.COLUMNS:,} columns, which is the limit.")
    for header, count in matches.items():
        if header.sheet != best.sheet and count == matches[best] > 0:
            raise InputError(
                f"{source.path}: the sheets {best.sheet} and {header.sheet} both have the columns needed. "
                "Save each as a file of its own, or hide the one that is not meant."
            )
    return best


def _without_blank_rows(frame: pl.DataFrame) -> pl.DataFrame:
    blank = frame
    for name, kind in frame.drop(ROW).schema.items():
        cells = pl.col(name)
        blank = blank.filter(
            cells.is_null() | (cells.str.strip_chars() == "" if kind == pl.String else False)
        )
        if blank.is_empty():
            return frame
    return frame.join(blank.select(ROW), on=ROW, how="anti", maintain_order="left")
