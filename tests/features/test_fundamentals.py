import math
from datetime import date, datetime, timedelta

import numpy as np
import polars as pl
import pytest
from numpy.testing import assert_array_equal
from scipy.stats import rankdata

import firsttouch as ft
from firsttouch.bars import as_bars
from firsttouch.features import Fundamentals, fundamental_rank, screen

FIGURES = ("pe", "eps", "roe", "net_income")


@pytest.fixture(scope="module")
def bars():
    return ft.simulate(12, 40).filter(np.random.default_rng(0).random(480) < 0.9)


@pytest.fixture(scope="module")
def filings():
    random = np.random.default_rng(1)
    rows = [
        {
            "time": date(2014, 12, 20) + timedelta(int(days)),
            "symbol": f"S{symbol:02}",
            "sector": "Tech" if symbol % 3 else "Energy",
            **{name: None if random.random() < 0.15 else int(random.integers(-2, 20)) for name in FIGURES},
        }
        for symbol in range(11)
        for days in random.choice(50, 3, replace=False)
    ]
    return pl.DataFrame(rows)


def plain_screen(bars, filings, keep):
    groups, passing = {}, set()
    for time, symbol in bars.select("time", "symbol").rows():
        known = filings.filter(pl.col("time") < time, symbol=symbol).sort("time").to_dicts()
        if known:
            groups.setdefault((time, known[-1].get("sector")), []).append(known[-1])
    for (time, _), field in groups.items():
        pe = [row["pe"] if (row["pe"] or 0) > 0 else 1e9 for row in field]
        others = [[1e9 if row[name] is None else -row[name] for row in field] for name in FIGURES[1:]]
        places = rankdata(rankdata([pe, *others], axis=1).mean(axis=0), "min")
        count = math.ceil(round(keep * len(field), 6))
        passing |= {(time, row["symbol"]) for row, place in zip(field, places, strict=True) if place <= count}
    return passing


def passing_keys(bars, result):
    return set(bars.filter(result.passes).select("time", "symbol").rows())


@pytest.mark.parametrize(("keep", "dropped"), [(0.6, []), (0.3, ["sector"])])
def test_the_screen_matches_a_plain_loop(bars, filings, keep, dropped):
    result = screen(as_bars(bars), filings.drop(dropped), keep=keep)
    assert passing_keys(bars, result) == plain_screen(bars, filings.drop(dropped), keep)
    assert result.without_fundamentals == ("S11",)


def test_only_members_compete_and_only_named_sectors_pass(bars, filings):
    among = (bars["symbol"] > "S03").to_numpy()
    result = screen(as_bars(bars), filings, sector="tech", among=among)
    assert passing_keys(bars, result) == plain_screen(bars.filter(among), filings.filter(sector="Tech"), 0.6)


def test_intraday_a_symbol_that_trades_later_cannot_push_out_an_earlier_one():
    times = [datetime(2024, 1, day, hour) for day, hour in [(2, 9), (3, 9), (4, 9), (3, 15), (4, 15)]]
    bars = pl.DataFrame({"time": times, "symbol": list("AAABB"), "close": 1.0})
    table = {"time": [date(2024, 1, 1)] * 2, "symbol": ["A", "B"], "pe": [9, 5]} | dict.fromkeys(
        FIGURES[1:], (1, 2)
    )
    assert screen(as_bars(bars), table, keep=0.5).passes.tolist() == [False, True, False, False, True]


def test_a_filing_counts_from_the_next_day_for_15_months():
    days = [date(2020, 1, 15), date(2020, 1, 16), date(2021, 4, 15), date(2021, 4, 16)]
    panel = as_bars(pl.DataFrame({"time": days * 2, "symbol": list("AAAABBBB"), "close": 1.0}))
    table = {
        "Date": [days[0]],
        "Ticker": ["A"],
        "Name": ["Acme"],
        "Period": [date(2019, 12, 31)],
        "P/B": [3.0],
    }
    block = Fundamentals(table).columns(panel, np.arange(8))
    assert block.names == ("pb",)
    assert_array_equal(block.values[:, 0], [np.nan, 3, 3, *[np.nan] * 5])
    assert fundamental_rank(panel, table, "pb").tolist() == [-np.inf, 3, 3, *[-np.inf] * 5]


def test_a_loss_does_not_inherit_the_last_pe():
    panel = as_bars({"time": [date(2020, 2, 1), date(2020, 5, 1)], "close": [1, 1]})
    table = {"time": [date(2020, 1, 15), date(2020, 4, 15)], "pe": [12.0, None]}
    assert_array_equal(Fundamentals(table).columns(panel, np.arange(2)).values[:, 0], [12, np.nan])


def test_cutting_off_later_bars_and_filings_changes_nothing(bars, filings):
    early = pl.col("time") < date(2015, 1, 20)
    whole = screen(as_bars(bars), filings).passes[bars.select(early).to_series()]
    assert_array_equal(screen(as_bars(bars.filter(early)), filings.filter(early)).passes, whole)


def test_fundamentals_that_cannot_be_used_say_why(bars, filings):
    panel = as_bars(bars)
    for table, options, words in [
        (filings.drop("roe"), {}, "no roe column"),
        (filings.drop("sector"), {"sector": "Tech"}, "no sector column"),
        (filings, {"sector": ["Tek"]}, "one of energy, tech"),
        (filings, {"keep": 60}, "at most 1"),
        (filings.with_columns(pl.col("time").dt.offset_by("-3y")), {}, "matches no bar"),
        (
            filings.with_columns(pl.col("pe").cast(pl.String).fill_null("high")),
            {},
            "pe of fundamentals holds 'high'",
        ),
        (pl.concat([filings, filings.with_columns(pl.col("eps") + 1)]), {}, "two different rows for S00"),
    ]:
        with pytest.raises(ft.FirstTouchError, match=words):
            screen(panel, table, **options)
    with pytest.raises(ft.SettingError, match="rank is 'pb'"):
        fundamental_rank(panel, filings, "pb")
