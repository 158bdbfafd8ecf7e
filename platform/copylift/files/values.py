"""Cells as text, ids and numbers. Blank or unreadable cells become null."""

import json
from typing import TYPE_CHECKING, Any

import polars as pl

from copylift.errors import InputError

if TYPE_CHECKING:
    from copylift.files.tables import Table

_EXPONENT = r"(?:[eE][+-]?[0-9]{1,3})?"
_PLAIN = rf"^[+-]?(?:[0-9]+\.?[0-9]*|\.[0-9]+){_EXPONENT}$"
_EITHER = r"^[+-]?[1-9][0-9]{0,2}[.,][0-9]{3}$"  # 1,234: a thousand or one?
_SYMBOL = r"^([+-]?)\p{Sc} ?| ?\p{Sc}$"


def as_text(cells: pl.Series) -> pl.Series:
    """A whole number reads the same from any type: 123, 123.0 and "123". Nested values become JSON."""
    if cells.dtype == pl.String:
        return cells
    if cells.dtype.is_float():
        return cells.fill_nan(None).cast(pl.String).str.strip_suffix(".0")
    if cells.dtype.is_nested():
        texts = [
            None if value is None else json.dumps(value, ensure_ascii=False, default=str)
            for value in cells.to_list()
        ]
        return pl.Series(cells.name, texts, pl.String)
    if cells.dtype == pl.Binary:
        return pl.Series(
            cells.name, [(cell and cell.decode(errors="replace")) or None for cell in cells], pl.String
        )
    return cells.dt.to_string() if cells.dtype == pl.Duration else cells.cast(pl.String)


def trait_text(value: Any) -> str | None:
    """One JSON value as `as_text` gives it."""
    if isinstance(value, bool):
        return str(value).lower()
    if isinstance(value, float):
        return str(value).removesuffix(".0")
    return None if value is None else str(value)


def as_id(cells: pl.Series) -> pl.Series:
    trimmed = as_text(cells).str.strip_chars()
    return trimmed.replace("", None) if (trimmed == "").any() else trimmed


def as_number(cells: pl.Series, table: "Table | None" = None, *, whole: bool = False) -> pl.Series:
    """In a column of `whole` numbers, such as counts, both 2,551 and 2.551 can only mean 2551."""
    if whole and cells.dtype == pl.String:
        cells = as_id(cells)
        # 12.000 is twelve where a program printed three decimals, which it then does on every row.
        printed = cells.str.contains(r"^[0-9]+\.000$").all() and not (table and table.separator == ";")
        grouped = cells.str.contains(_EITHER).fill_null(False) & (not printed)
        cells = cells.str.replace("[.,]", "").zip_with(grouped, cells)
    numbers = (cells if cells.dtype.is_numeric() else _digits(cells, table)).cast(pl.Float64, strict=False)
    return numbers.set(~numbers.is_finite().fill_null(True), None)


def as_decimal(cells: pl.Series, table: "Table | None" = None, scale: int = 6) -> pl.Series:
    """Exact, since the digits never pass through a float."""
    digits = cells.cast(pl.String) if cells.dtype.is_numeric() else _digits(cells, table)
    return digits.cast(pl.Decimal(38, scale), strict=False)


def _digits(cells: pl.Series, table: "Table | None") -> pl.Series:
    """Numbers as people write them, respelled with a decimal point and nothing between the digits."""
    text = as_id(cells)
    if not (plain := text.str.contains(_PLAIN).all()):
        text = text.str.normalize("NFKC").str.replace("−", "-", literal=True).str.replace(_SYMBOL, "${1}")
    if plain and not text.str.contains(".", literal=True).any():
        return text
    mark = _decimal_mark(text, table)
    if plain and mark == ".":
        return text
    group = "[., '’]".replace(mark, "")
    respelled = text.str.replace_all(group, "").str.replace(",", ".", literal=True)
    return respelled.set(~text.str.contains(_written_with(mark)).fill_null(True), None)


def _written_with(mark: str) -> str:
    group = "[., '’]".replace(mark, "")
    whole = rf"(?:[0-9]+|[1-9][0-9]{{0,2}}(?:{group}[0-9]{{2,3}})*{group}[0-9]{{3}})"
    return rf"^[+-]?(?:{whole}(?:[{mark}][0-9]*)?|[{mark}][0-9]+){_EXPONENT}$"


def _decimal_mark(text: pl.Series, table: "Table | None") -> str:
    with_point, with_comma = text.str.contains(_written_with(".")), text.str.contains(_written_with(","))
    shown = {".": text.filter(with_point & ~with_comma), ",": text.filter(with_comma & ~with_point)}
    where = f"{table.path}, column {text.name}" if table else f"Column {text.name}"
    marks = [mark for mark, examples in shown.items() if len(examples)]
    if len(marks) == 2:
        raise InputError(
            f"{where} mixes decimal points ({shown['.'][0]}) with decimal commas ({shown[','][0]}). Use one."
        )
    if marks:
        if table:
            table.decimal_mark = marks[0]
        return marks[0]
    if table and table.decimal_mark:
        return table.decimal_mark
    # Where commas part the fields, or numbers are typed, a point is a decimal point.
    local = table is not None and table.separator == ";"
    unclear = text.filter(text.str.contains(_EITHER) & (text.str.contains(",", literal=True) | local))
    if len(unclear):
        whole = unclear[0].replace(",", "").replace(".", "")
        raise InputError(
            f"{where}: {unclear[0]} is ambiguous, since its mark may part thousands or decimals. "
            f"Write it as {whole} or as {unclear[0]}0."
        )
    return "."
