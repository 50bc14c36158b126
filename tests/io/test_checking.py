"""`check_bars` and `firsttouch check`."""

from datetime import date, datetime, timedelta

import numpy as np
import polars as pl

import firsttouch as ft


def daily(symbol="AAA", seed=0):
    days = pl.date_range(date(2024, 1, 1), date(2024, 4, 30), eager=True)
    days = days.filter(days.dt.weekday() < 6)
    close = 100 * np.exp(np.cumsum(np.random.default_rng(seed).normal(0, 0.01, len(days))))
    bars = {"time": days, "symbol": symbol, "open": np.append(100, close[:-1]), "close": close, "volume": 1e4}
    return pl.DataFrame(bars)


def scaled(bars, rows, price):
    inside = pl.int_range(pl.len()).is_in(list(rows))
    return bars.with_columns(pl.col("open", "close") * pl.when(inside).then(price).otherwise(1.0))


def test_gaps_and_stale_prices_are_found_but_not_weekends_or_shared_holidays():
    bars = pl.concat(daily(symbol, seed) for seed, symbol in enumerate("ABC"))
    bars = bars.filter(
        pl.col("time") != date(2024, 3, 29), (pl.col("symbol") != "B") | (pl.col("time") != date(2024, 2, 7))
    )
    stale = (pl.col("symbol") == "C") & pl.col("time").is_between(date(2024, 1, 8), date(2024, 1, 15))
    checked = ft.check_bars(bars.with_columns(close=pl.when(stale).then(100.0).otherwise("close")))
    assert checked.gaps.rows() == [(date(2024, 2, 6), "B", date(2024, 2, 8))]
    assert checked.stale.rows() == [(date(2024, 1, 8), "C", 100, 6)]
    assert (checked.symbols, checked.bar_size) == (["A", "B", "C"], "1 day")


def test_nights_and_lunch_breaks_are_no_gaps():
    minutes = [*range(0, 120, 5), *range(210, 360, 5)]
    times = [datetime(2024, 1, day, 9) + timedelta(minutes=m) for day in range(8, 13) for m in minutes]
    del times[3:16]
    checked = ft.check_bars({"time": times, "close": 1.0 + np.arange(len(times))})
    assert checked.bar_size == "5 minutes"
    assert checked.gaps.rows() == [(datetime(2024, 1, 8, 9, 10), datetime(2024, 1, 8, 10, 20))]


def test_the_command_prints_what_it_understood_and_found(command, write):
    bars = scaled(daily("[red]A\x1b[2J"), range(40, 99), 0.5).rename({"close": "Px"})
    ran = command("check", write(bars.write_csv()), "--columns", "close=Px")
    assert ran.code == 0
    for part in ("close (Px)", "[red]A", "2024-01-01 to 2024-04-30", "1 day", "2024-02-26"):
        assert part in ran.out
    assert "\x1b" not in ran.out


def test_the_command_takes_the_settings_that_its_errors_name(command, write):
    path = write("Tag;Kurs\n01/02/2024;1,234\n")
    assert "--decimal" in command("check", path).err
    assert "--dayfirst" in command("check", path, "--decimal", ",").err
    assert "2024-02-01" in command("check", path, "--decimal", ",", "--dayfirst").out
    assert "close=Px" in command("check", path, "--columns", "Px").err
