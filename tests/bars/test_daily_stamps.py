from datetime import date, datetime

import polars as pl
import pytest

import firsttouch as ft
from firsttouch.bars import as_bars
from firsttouch.features import OwnFeatures
from firsttouch.primaries import OwnPrimary

PRICES = dict.fromkeys(("open", "high", "low", "close"), (1.0, 2.0, 3.0, 4.0))
AT_THE_CLOSE = pl.DataFrame({"time": [datetime(2024, 1, day, 16) for day in (2, 3, 4, 5)], **PRICES})


@pytest.mark.parametrize("zone", [None, "America/New_York", "Asia/Tokyo"])
def test_a_date_names_its_own_daily_bar_even_if_that_is_stamped_at_the_close(zone):
    bars, dated = (
        AT_THE_CLOSE.with_columns(pl.col("time").dt.replace_time_zone(zone)),
        {"time": [date(2024, 1, 3)]},
    )
    assert ft.triple_barrier(bars, dated, horizon=1).select("bar", "entry_price").row(0) == (1, 3.0)
    panel = as_bars(bars)
    assert OwnPrimary(dated | {"side": [1]}, barriers=["horizon"]).signals(panel).side.tolist() == [
        0,
        1,
        0,
        0,
    ]
    known = OwnFeatures(dated | {"x": [7.0]}).columns(panel, panel.bar_numbers()).values[:, 0]
    assert (known == 7).tolist() == [False, True, True, True]


HOURS = pl.datetime_range(
    datetime(2024, 1, 1), datetime(2024, 1, 4, 23), "1h", time_zone="America/New_York", eager=True
)


@pytest.mark.parametrize("symbol", [{}, {"symbol": "A"}])
@pytest.mark.parametrize("zone", ["America/New_York", "UTC"])
@pytest.mark.parametrize("later_rows", [[], [90]])
def test_on_intraday_bars_a_date_is_known_the_next_day_whatever_rows_follow(later_rows, zone, symbol):
    panel = as_bars(pl.DataFrame({"time": HOURS, "close": 1.0, **symbol}))
    rows = [0, 24, *later_rows]
    table = pl.DataFrame({"time": HOURS[rows].dt.convert_time_zone(zone), "x": rows, **symbol})
    seen = OwnFeatures(table).columns(panel, panel.bar_numbers()).values[:, 0]
    assert [(seen == row).argmax() for row in rows] == [24, 48, *later_rows]


@pytest.mark.parametrize("symbol", [{}, {"symbol": "A"}])
def test_a_midnight_among_timed_rows_is_a_time(symbol):
    bars = pl.DataFrame({"time": HOURS, "close": 1.0, **symbol})
    seen = OwnFeatures(bars.drop("close").with_row_index("x")).columns(
        as_bars(bars), as_bars(bars).bar_numbers()
    )
    assert seen.values[1:, 0].tolist() == list(range(1, len(HOURS)))


def test_a_ledger_of_dates_is_refused_beside_intraday_bars():
    ledger = {
        "entry_time": [date(2024, 1, 2)],
        "exit_time": [date(2024, 1, 3)],
        "entry_price": [1],
        "exit_price": [2],
    }
    with pytest.raises(ft.DataError, match="dates alone"):
        ft.from_ledger(ledger, pl.DataFrame({"time": HOURS, "close": 1.0}))
