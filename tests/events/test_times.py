from datetime import UTC, date, datetime, timedelta, timezone

import polars as pl
import pytest
from hypothesis import given
from hypothesis import strategies as st

from copylift.errors import InputError
from copylift.events.configuring import configure_shop
from copylift.events.importing import import_events
from copylift.events.times import Clock
from tests.events.support import totals, write

MOMENT = datetime(2025, 3, 14, 13, 30, tzinfo=UTC)


def read(*cells, zone="Europe/Berlin", **options):
    return Clock("events.csv", zone, **options).read(pl.Series(cells)).to_list()


@pytest.mark.parametrize(
    "cell",
    [
        *("2025-03-14T13:30:00Z", "2025-03-14T13:30:00.000Z", "2025-03-14 13:30:00 UTC", "2025-03-14t13:30z"),
        *(
            "2025-03-14 09:30:00 -0400",
            "2025-03-14T19:00:00+05:30",
            "2025-03-14 14:30:00+01",
            "20250314T133000Z",
        ),
        *(
            "2025-03-14 14:30:00",
            "2025/3/14 14:30",
            "14.03.2025 14:30",
            "3/14/2025 2:30 PM",
            "14/3/25, 14:30",
        ),
        *("14-Mar-2025 14:30", "March 14, 2025 2:30pm", "Fri, 14 Mar 2025 13:30:00 GMT", "20250314143000"),
        *(
            1741959000,
            1741959000.0,
            "1741959000.000",
            "1741959000000",
            1741959000000000,
            "1741959000000000000",
        ),
        *(MOMENT, MOMENT.replace(hour=14, tzinfo=None)),
    ],
)
def test_one_moment_in_many_spellings(cell):
    assert read(cell) == [MOMENT]


@given(st.lists(st.tuples(st.integers(0, 10**15), st.integers(-48, 56), st.sampled_from("T ")), min_size=1))
def test_iso_times_of_mixed_widths_and_offsets(parts):
    zoned = [
        (MOMENT + timedelta(microseconds=late)).astimezone(timezone(timedelta(minutes=15 * east)))
        for late, east, _ in parts
    ]
    assert (
        read(*(moment.isoformat(part[2]) for moment, part in zip(zoned, parts, strict=True)), zone=None)
        == zoned
    )


def test_what_is_no_time_is_null():
    cells = ["2025-02-30 10:00:00", "2025-03-14 25:00", "soon", "45730.5", "", None, "2025-03-14 10:00 EST"]
    assert read(*cells, "2025-03-30 02:30:00", "14 Maybe 2025") == [None] * 9


def test_only_a_year_of_two_digits_is_of_this_century():
    moments = read("0001-01-01T00:00:00Z", "0002-03-01T00:00:00Z", "14 Mar 0025", "14 Mar 25", zone="UTC")
    assert [moment.year for moment in moments] == [1, 2, 25, 2025]


def test_a_day_starts_at_the_shops_midnight():
    assert read("2025-03-14") == read(date(2025, 3, 14)) == [datetime(2025, 3, 13, 23, tzinfo=UTC)]


def test_the_repeated_hour_is_read_as_the_earlier_and_counted():
    clock = Clock("events.csv", "Europe/Berlin")
    assert clock.read(pl.Series(["2025-10-26 02:30:00"]))[0] == datetime(2025, 10, 26, 0, 30, tzinfo=UTC)
    assert clock.repeated_hour == 1


def test_day_and_month_are_never_guessed():
    with pytest.raises(InputError, match=r"01/02/2025 is ambiguous.*--dates"):
        read("01/02/2025")
    with pytest.raises(InputError, match="mixes dates"):
        read("13/02/2025", "02/13/2025")
    assert read("01/02/2025", zone="UTC", order="mdy")[0].month == 1
    assert read("01/02/2025", "13/02/2025", zone="UTC")[0].month == 2
    assert read("01/02/2025", zone="UTC", column=lambda: [pl.Series(["01/13/2025"])])[0].month == 1


def test_a_time_without_a_zone_needs_the_shops(workspace, tmp_path):
    path = write(
        tmp_path, "1,2025-03-14T13:30:00Z,ann,view,mug,,,,", "2,2025-03-14 06:30:00,ann,view,mug,,,,"
    )
    with pytest.raises(InputError, match="has no time zone"):
        import_events(workspace, path)
    assert totals(workspace) == (0, 0)
    configure_shop(workspace, time_zone="america/los_angeles")
    report = import_events(workspace, path)
    assert (report.first, report.last, report.time_zone) == (MOMENT, MOMENT, "America/Los_Angeles")
