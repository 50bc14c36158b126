"""Numbers, dates and zones."""

from datetime import UTC, date, datetime, timedelta

import numpy as np
import polars as pl
import pytest

import firsttouch as ft

DAY, MOMENT = date(2024, 1, 31), datetime(2024, 1, 31, 14, 30)
INSTANT = MOMENT.replace(tzinfo=UTC)


@pytest.fixture
def times(write):
    def read(*cells, header="date", **settings):
        rows = "".join(f"{cell}\t{number}.5\n" for number, cell in enumerate(cells))
        return ft.read_bars(write(f"{header}\tclose\n{rows}"), **settings).sort("close")["time"].to_list()

    return read


@pytest.fixture
def numbers(write):
    def read(*cells, separator="\t", **settings):
        rows = "".join(f"2024-01-02{separator}{cell}\n" for cell in cells)
        return ft.read_table(write(f"time{separator}price\n{rows}"), **settings)["price"].to_list()

    return read


@pytest.mark.parametrize(
    ("cell", "expected"),
    [
        *(
            (cell, DAY)
            for cell in ("2024-1-31", "2024/01/31", "2024.01.31", "20240131", "31/01/2024", "45322")
        ),
        *(
            (cell, DAY)
            for cell in ("1/31/24", "31-Jan-24", "31JAN2024", "Jan 31, 2024", "January 31st, 2024")
        ),
        *((cell, DAY) for cell in ("Wed, 31 Jan 2024", "31. Januar 2024", "31 ene 2024", " 2024-01-31 ")),
        ("1 août 2024", date(2024, 8, 1)),
        ("5. März 2024", date(2024, 3, 5)),
        ("02-Jan-62", date(1962, 1, 2)),
        ("2024-01", date(2024, 1, 1)),
        ("202401", date(2024, 1, 1)),
        ("Jan 2024", date(2024, 1, 1)),
        *(
            (cell, MOMENT)
            for cell in ("2024-01-31T14:30", "20240131 143000", "202401311430", "20240131143000")
        ),
        *(
            (cell, MOMENT)
            for cell in ("1/31/2024 2:30 PM", "31.01.2024 14:30:00,000", "2024-01-31, 14:30:00")
        ),
        *((cell, MOMENT) for cell in ("20240131  14:30:00", "20240131 143000000", "45322.604166667")),
        *((cell, INSTANT) for cell in ("2024-01-31T14:30:00Z", "2024-01-31 09:30:00-05:00", "1706711400.0")),
        *((cell, INSTANT) for cell in ("2024-01-31 20:00+0530", "2024-01-31 14:30:00 UTC", "1.7067114e12")),
        *((cell, INSTANT) for cell in ("31.01.2024 16:30:00.000 GMT+0200", "2024-01-31 09:30 EST")),
        ("20240131 09:30:00 America/New_York", INSTANT),
        *((f"1706711400{'0' * zeros}", INSTANT) for zeros in (0, 3, 6, 9)),
    ],
)
def test_a_time_is_read_however_it_is_written(times, cell, expected):
    assert times(cell) == [expected]


@pytest.mark.parametrize("cell", ["2024-01-31 14:30:00.123456789Z", "1706711400123456789"])
def test_nanoseconds_are_kept(write, cell):
    assert ft.read_bars(write(f"time,close\n{cell},1\n"))["time"].cast(pl.Int64)[0] == 1706711400123456789


def test_formats_and_epoch_units_may_change_within_a_column(times):
    cells = ("2024-01-31", "2024-01-31 14:30", "2024-01-31 14:30:00.5", "31 Jan 2024 14:31")
    assert [time - MOMENT for time in times(*cells)] == [timedelta(seconds=s) for s in (-52200, 0, 0.5, 60)]
    assert times("1706711400", "1706711460000") == [INSTANT, INSTANT + timedelta(minutes=1)]


def test_bar_numbers_stay_numbers(times):
    assert times(0, 1, 2, header="time") == [0, 1, 2]
    assert times(*range(34200, 34210), header="time")[0] == 34200


@pytest.mark.parametrize("clock", ["14:30", "143000", "1430", "2:30:00 PM"])
def test_the_time_of_day_may_have_its_own_column(write, clock):
    assert ft.read_bars(write(f"Time,Date,Close\n{clock},01/31/2024,1\n"))["time"].to_list() == [MOMENT]


def test_one_late_date_settles_the_order_for_the_whole_column(times):
    early = [f"{day:02}/01/{year}" for year in range(1850, 2024) for day in range(1, 13)]
    assert times(*early, "13/01/2024")[1] == date(1850, 1, 2)
    assert times(*early, "01/13/2024")[1] == date(1850, 2, 1)


def test_years_of_another_calendar_are_named_as_the_cause(times):
    with pytest.raises(ft.DataError, match=r"line 2: date is '99/12/30'.*calendar"):
        times("99/12/30", "99/12/31", "100/01/03")


def test_an_open_order_of_day_and_month_needs_the_setting(times):
    with pytest.raises(ft.DataError, match=r"line 3: date is '01/02/2024'.*dayfirst"):
        times("01/01/2024", "01/02/2024")
    assert times("01/02/2024", dayfirst=True) == [date(2024, 2, 1)]
    assert times("01/02/2024", dayfirst=False) == [date(2024, 1, 2)]
    assert times("2024-01-02", dayfirst=True) == [date(2024, 1, 2)]


@pytest.mark.parametrize(
    ("cells", "message"),
    [
        (("13/01/2024", "14/01/2024", "01/15/2024"), "line 4.*the day comes first"),
        (("2024-01-02", "2024-02-30"), "line 3.*not a date"),
        (("20240102", "20240103", "20240230"), "line 4.*not a date"),
        (("2024-01-02", "soon", "2024-01-04"), "line 3.*not a date"),
        (("01312024", "02012024"), "line 2.*not a date"),
        (("2024-01-02", "", "2024-01-04"), "line 3.*no time"),
        (("2024-01-02 10:00Z", "2024-01-02 11:00"), "line 3.*no offset"),
        (tuple(f"24-01-{day}" for day in range(14, 20)), "year could be first or last"),
    ],
)
def test_a_doubtful_time_is_refused_by_its_line(times, cells, message):
    with pytest.raises(ft.DataError, match=message):
        times(*cells)


def test_offsets_that_change_with_summer_time_become_utc(times):
    read = times("2024-03-08 09:30:00-05:00", "2024-03-11 09:30:00-04:00")
    assert [str(time) for time in read] == ["2024-03-08 14:30:00+00:00", "2024-03-11 13:30:00+00:00"]


def test_timezone_converts_zoned_times_and_places_naive_ones(times):
    for cell in ("2024-01-31 09:30", "2024-01-31 14:30Z", "1706711400"):
        assert str(times(cell, timezone="America/New_York")[0]) == "2024-01-31 09:30:00-05:00"
    assert times("2024-01-31", timezone="Asia/Tokyo") == [DAY]
    with pytest.raises(ft.DataError, match="skipped or showed twice"):
        times("2024-03-10 02:30", timezone="America/New_York")
    with pytest.raises(ft.SettingError, match="timezone"):
        times("2024-01-31", timezone="New York")


@pytest.mark.parametrize("zone", ["Asia/Kolkata", "Europe/Berlin", "America/New_York", "Australia/Sydney"])
@pytest.mark.parametrize("written", ["%Y-%m-%d %H:%M:%S%:z", "%s"])
def test_daily_bars_at_a_local_midnight_keep_their_trading_date(write, zone, written):
    days = pl.date_range(date(2024, 3, 1), date(2024, 4, 30), eager=True)
    days = days.filter(days.dt.weekday() < 6)
    midnights = days.cast(pl.Datetime("us")).dt.replace_time_zone(zone)
    table = pl.DataFrame({"Date": midnights.dt.strftime(written), "Close": np.arange(1.0, len(days) + 1)})
    bars = ft.read_bars(write(table.write_csv()))
    assert bars["time"].to_list() == midnights.to_list()
    assert ft.triple_barrier(bars, days, horizon=1)["bar"].to_list() == list(range(len(days)))


def test_a_close_at_nine_in_the_evening_is_no_midnight_in_moscow(times):
    assert [time.day for time in times(*(f"2024-01-{day} 21:00Z" for day in range(22, 27)))] == [
        *range(22, 27)
    ]


def test_daily_files_from_several_zones_share_their_dates(write, tmp_path):
    for name, cell in (
        ("A", "2024-01-31 00:00:00+09:00"),
        ("B", "2024-01-31 00:00:00-05:00"),
        ("C", "2024-01-31"),
    ):
        write(f"Date,Close\n{cell},1\n", f"{name}.csv")
    assert ft.read_bars(tmp_path)["time"].to_list() == [DAY] * 3


def test_files_with_and_without_a_zone_need_the_setting(write, tmp_path):
    write("Date,Close\n2024-01-31 14:30Z,1\n", "A.csv")
    write("Date,Close\n2024-01-31 09:30,1\n", "B.csv")
    with pytest.raises(ft.DataError, match=r"A\.csv has times with a zone, but .*B\.csv.*timezone"):
        ft.read_bars(tmp_path)
    assert ft.read_bars(tmp_path, timezone="America/New_York")["time"].to_list() == [INSTANT] * 2


@pytest.mark.parametrize(
    ("cell", "expected"),
    [
        *(
            (cell, -1234.5)
            for cell in ("(1,234.50)", "1.234,5-", "−1 234,5", "-$1,234.5", "$-1234.5", "($1,234.5)")
        ),
        *((cell, 1234.5) for cell in ("1,2345E3", "1234,5 EUR", "US$ 1,234.5", "\uff11234.5", "1.2345K")),
        ("1,2 Mio.", 1.2e6),
        ("39.77B", 39.77e9),
        ("1.5%", 0.015),
        ("0,123", 0.123),
        ("1.234", 1.234),
        ("1,23,45,678", 12345678),
        *((cell, None) for cell in ("", "-", "N/A", "#N/A", "NaN", "null", "#DIV/0!")),
    ],
)
def test_a_number_is_read_however_it_is_written(numbers, cell, expected):
    assert numbers("7", cell) == [7, expected]


@pytest.mark.parametrize(
    "cell", ["1,2,3", "12 34", "1.2.3", "12abc", "1/2", "--5", "(-5)", "-5-", "1e3K", "\u0663"]
)
def test_text_that_only_resembles_a_number_is_refused(numbers, cell):
    with pytest.raises(ft.DataError, match=r"line 3: price is .* not a number"):
        numbers("7", cell)


@pytest.mark.parametrize(("cell", "separator"), [("1,234", "\t"), ("1.234", ";")])
def test_a_number_that_could_be_either_needs_the_setting(numbers, cell, separator):
    with pytest.raises(ft.DataError, match=f"line 2: price is '{cell}'.*decimal"):
        numbers(cell, separator=separator)
    assert {numbers(cell, separator=separator, decimal=mark)[0] for mark in ".,"} == {1234, 1.234}
    assert numbers(cell, decimal=cell[1]) == [1.234]


def test_two_decimal_marks_in_one_column_are_refused(numbers):
    with pytest.raises(ft.DataError, match=r"line 3: price is '2,5'.*decimal mark"):
        numbers("1.5", "2,5", "3.5")


def test_the_decimal_setting_spares_a_plain_file_of_the_same_study(write):
    assert ft.read_bars(write("date,open,close\n2024-01-02,1.234,1.25\n"), decimal=",").row(0)[1] == 1.234


@pytest.mark.parametrize(("group", "mark"), [(",", "."), (".", ","), (" ", ","), ("'", "."), ("", ",")])
def test_random_numbers_come_back_exactly(numbers, group, mark):
    random = np.random.default_rng(0)
    cells = [f"{random.normal() * 10 ** random.integers(10):,.{random.integers(6)}f}" for _ in range(500)]
    written = [cell.translate({ord(","): group, ord("."): mark}) for cell in cells]
    assert numbers(*written) == [float(cell.replace(",", "")) for cell in cells]


def test_a_column_of_hours_holds_no_minutes(write):
    bars = ft.read_bars(write("Date,Hour,Close\n2024-01-31,9,1\n2024-01-31,14,2\n"))
    assert bars["time"].to_list() == [datetime(2024, 1, 31, 9), datetime(2024, 1, 31, 14)]


@pytest.mark.parametrize("content", ["Year,Month,Day,Close\n2024,1,31,1\n", "Period,Close\n2024-W05,1\n"])
def test_dates_that_are_not_understood_are_not_passed_over(write, content):
    with pytest.raises(ft.DataError, match="no column of dates"):
        ft.read_bars(write(content))


def test_the_t_of_usdt_is_no_trillion(write):
    bars = ft.read_bars(write("date,close\n2024-01-02,42000.5 USDT\n2024-01-03,42100 USDC\n"))
    assert bars["close"].to_list() == [42000.5, 42100]
