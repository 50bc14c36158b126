from datetime import date, datetime

import polars as pl
import pytest

import firsttouch as ft
from firsttouch.features import own_block
from firsttouch.frames import as_panel
from firsttouch.primaries import own_signals

PRICES = dict.fromkeys(("open", "high", "low", "close"), (1.0, 2.0, 3.0, 4.0))
AT_THE_CLOSE = pl.DataFrame({"time": [datetime(2024, 1, day, 16) for day in (2, 3, 4, 5)], **PRICES})


@pytest.mark.parametrize("zone", [None, "America/New_York", "Asia/Tokyo"])
def test_a_date_names_its_own_daily_bar_even_if_that_is_stamped_at_the_close(zone):
    bars, dated = (
        AT_THE_CLOSE.with_columns(pl.col("time").dt.replace_time_zone(zone)),
        {"time": [date(2024, 1, 3)]},
    )
    assert ft.triple_barrier(bars, dated, horizon=1).select("bar", "entry_price").row(0) == (1, 3.0)
    panel = as_panel(bars)
    assert own_signals(panel, dated | {"side": [1]}, has_barriers=True).side.tolist() == [0, 1, 0, 0]
    known = own_block(panel, panel.bar_numbers(), dated | {"x": [7.0]}).values[:, 0]
    assert (known == 7).tolist() == [False, True, True, True]
