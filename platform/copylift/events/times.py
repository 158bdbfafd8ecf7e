"""Timestamps as exports and people write them, read as moments in UTC."""

from collections.abc import Callable, Iterable
from dataclasses import dataclass
from typing import Literal

import polars as pl

from copylift.errors import InputError
from copylift.files.values import as_id

DateOrder = Literal["dmy", "mdy"]
UTC = pl.Datetime("us", "UTC")

_MONTHS = ["jan", "feb", "mar", "apr", "may", "jun", "jul", "aug", "sep", "oct", "nov", "dec"]
_MONTH = f"(?:{'|'.join(_MONTHS)})(?:r?uary|ch|il|e|y|ust|t|(?:t?em|o)?ber)?"
_WRITTEN = (
    r"^(?:(?:mon|tue|wed|thu|fri|sat|sun)[a-z]*,? )?"
    rf"(?<first>[0-9]{{1,4}}|{_MONTH})[-/. ]+(?<second>[0-9]{{1,2}}|{_MONTH})"
    r"[-/., ]+(?<third>[0-9]{4}|[0-9]{1,2})"
    r"(?:(?:t|,? +)(?<hour>[0-9]{1,2}):(?<minute>[0-9]{2})"
    r"(?::(?<seconds>[0-9]{2})(?:[.,](?<fraction>[0-9]+))?)?"
    r" ?(?<half>am|pm)?)?"
    r" ?(?<utc>z|utc|gmt)? ?(?:(?<sign>[+-])(?<zone_hours>[01]?[0-9])(?::?(?<zone_minutes>[0-5][0-9]))?)?$"
)
_COMPACT = r"^([0-9]{4})([0-9]{2})([0-9]{2})(?:(t?)([0-9]{2})([0-9]{2})([0-9]{2}))?(z|[+-][0-9:]+)?$"
_ISO_START = r"^[12][0-9]{3}-[0-9]{2}-[0-9]{2}[T ][0-9]{2}:[0-9]{2}:[0-9]{2}"


@dataclass
class Clock:
    """Reads one source's timestamps, and remembers what it learns of their form."""

    source: str
    zone: str | None = None
    order: DateOrder | None = None
    # The whole column, for when one batch does not show whether the day or the month comes first.
    column: Callable[[], Iterable[pl.Series]] = tuple
    repeated_hour: int = 0

    def __post_init__(self) -> None:
        self._order_given = self.order is not None

    def read(self, cells: pl.Series) -> pl.Series:
        """Null where a cell is blank or is no time."""
        if isinstance(cells.dtype, pl.Datetime) and cells.dtype.time_zone:
            return cells.dt.convert_time_zone("UTC").dt.cast_time_unit("us")
        if cells.dtype in (pl.Datetime, pl.Date):
            return self._localize(cells.cast(pl.Datetime("us")))
        text = as_id(cells)
        moments = self._read_like_first(text)
        # Programs drop a fraction's last zeros, and offsets change with the season.
        for read in (self._read_like_first, self._read_like_first, self._read_any):
            if moments.null_count() > text.null_count():
                unread = (moments.is_null() & text.is_not_null()).arg_true()
                moments = moments.scatter(unread, read(text.gather(unread)))
        return moments

    def _read_like_first(self, text: pl.Series) -> pl.Series:
        """The quick way, for the forms that programs write."""
        first = text.drop_nulls().head(1)
        if not first.str.contains(_ISO_START).any():
            return _from_epoch(text)
        form = f"%Y-%m-%d{first[0][10]}%H:%M:%S"
        rest = first[0][19:]
        if rest.startswith("."):
            zone = rest.lstrip(".0123456789")
            places = len(rest) - len(zone) - 1
            # A fixed width is parsed several times faster.
            form, rest = form + (f".%{places}f" if places in (3, 6, 9) else "%.f"), zone
        if rest in ("", "Z", " UTC", "+00:00", "+00"):
            local = text.str.to_datetime(form + rest, time_unit="us", strict=False, cache=False)
            return local.dt.replace_time_zone("UTC") if rest else self._localize(local)
        return text.str.to_datetime(form + "%#z", time_unit="us", time_zone="UTC", strict=False, cache=False)

    def _read_any(self, text: pl.Series) -> pl.Series:
        parts = _split(text)
        local = self._local_times(parts)
        minutes = pl.col("zone_hours").cast(pl.Int64) * 60 + pl.col("zone_minutes").cast(pl.Int64).fill_null(
            0
        )
        east = pl.when(pl.col("sign") == "-").then(-minutes).otherwise(minutes)
        offset = parts.select(pl.coalesce(east, pl.when(pl.col("utc").is_not_null()).then(0))).to_series()
        zoned = (local - (offset * 60_000_000).cast(pl.Duration("us"))).dt.replace_time_zone("UTC")
        return zoned.fill_null(self._localize(local.set(offset.is_not_null(), None))).fill_null(
            _from_epoch(text)
        )

    def _local_times(self, parts: pl.DataFrame) -> pl.Series:
        first, second, third = pl.col("first"), pl.col("second"), pl.col("third")
        year_first = first.str.contains("^[0-9]{4}$")
        month_first = _is_name(first) | (~_is_name(second) & (self._order(parts) == "mdy"))
        written_year = pl.when(year_first).then(first).otherwise(third)
        year = written_year.cast(pl.Int32, strict=False)
        month = pl.when(~year_first & month_first).then(first).otherwise(second)
        day = pl.when(year_first).then(third).when(month_first).then(second).otherwise(first)
        hour = pl.col("hour").cast(pl.Int32).fill_null(0)
        hour = (
            pl.when(pl.col("half").is_null())
            .then(hour)
            .when(hour <= 12)
            .then(hour % 12 + (pl.col("half") == "pm") * 12)
        )
        iso = pl.format(
            "{}-{}-{} {}:{}:{}.{}",
            # Not 0001, which is how Go and .NET write a time that was never set.
            pl.when(written_year.str.len_bytes() <= 2).then(year + 2000).otherwise(year),
            month.str.head(3).replace({name: str(number) for number, name in enumerate(_MONTHS, 1)}),
            day,
            hour,
            pl.col("minute").fill_null("0"),
            pl.col("seconds").fill_null("0"),
            pl.col("fraction").fill_null("0").str.head(6),
        )
        return parts.select(
            iso.str.to_datetime("%Y-%m-%d %H:%M:%S%.f", time_unit="us", strict=False)
        ).to_series()

    def _order(self, parts: pl.DataFrame) -> DateOrder | None:
        if self._order_given:
            return self.order
        unclear = self._learn_order(parts)
        if self.order is None and unclear:
            for cells in self.column():
                self._learn_order(_split(as_id(cells)))
                if self.order:
                    return self.order
            raise InputError(
                f"{self.source}: the date in {unclear} is ambiguous, and no other shows whether the day "
                "or the month comes first. Pass --dates dmy or --dates mdy."
            )
        return self.order

    def _learn_order(self, parts: pl.DataFrame) -> str | None:
        """Returns a date that could be read either way."""
        first, second = (pl.col(name).cast(pl.Int32, strict=False) for name in ("first", "second"))
        dates = parts.filter(
            pl.col("first").str.len_bytes() <= 2, first.is_between(1, 31), second.is_between(1, 31)
        )
        signs: dict[DateOrder, pl.Expr] = {
            "dmy": (first > 12) & (second <= 12),
            "mdy": (second > 12) & (first <= 12),
        }
        for order, sign in signs.items():
            for example in dates.filter(sign)["text"].head(1):
                if self.order not in (None, order):
                    raise InputError(
                        f"{self.source} mixes dates with the day first and with the month first, such as "
                        f"{example}. Write them all as year-month-day."
                    )
                self.order = order
        return next(iter(dates.filter(first <= 12, second <= 12, first != second)["text"]), None)

    def _localize(self, local: pl.Series) -> pl.Series:
        if local.null_count() == len(local):
            return local.dt.replace_time_zone("UTC")
        if self.zone is None:
            raise InputError(
                f"{self.source}: the timestamp {local.drop_nulls()[0]} has no time zone, and the shop has "
                "none set. Run `copylift shop set --time-zone Europe/Berlin` with your zone, or pass "
                "--time-zone."
            )
        earliest = local.dt.replace_time_zone(self.zone, ambiguous="earliest", non_existent="null")
        if self.zone != "UTC":
            latest = local.dt.replace_time_zone(self.zone, ambiguous="latest", non_existent="null")
            self.repeated_hour += int((earliest != latest).sum())
        return earliest.dt.convert_time_zone("UTC")


def _split(text: pl.Series) -> pl.DataFrame:
    words = text.str.normalize("NFKC").str.to_lowercase()
    words = words.str.replace(_COMPACT, "${1}-${2}-${3} ${5}:${6}:${7}${8}").str.replace(
        " ::", "", literal=True
    )
    return words.str.extract_groups(_WRITTEN).struct.unnest().with_columns(text=text)


def _is_name(part: pl.Expr) -> pl.Expr:
    return part.str.contains("^[a-z]")


def _from_epoch(text: pl.Series) -> pl.Series:
    """Unix time. For the years from 2001 to 2286, the number of digits tells its unit."""
    number = pl.col("text").cast(pl.Int64, strict=False)
    exact = pl.col("text").cast(pl.Decimal(38, 6), strict=False)
    digits = pl.col("text").str.extract("^([0-9]+)(?:[.][0-9]+)?$").str.len_bytes()
    microseconds = (
        pl.when(digits == 10)
        .then((exact * 1_000_000).cast(pl.Int64, strict=False))
        .when(digits == 13)
        .then((exact * 1000).cast(pl.Int64, strict=False))
        .when(digits == 16)
        .then(number)
        .when(digits == 19)
        .then(number // 1000)
    )
    return text.to_frame("text").select(microseconds.cast(UTC)).to_series()
