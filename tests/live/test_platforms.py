import json
import runpy
import subprocess
import sys
from datetime import UTC, datetime, timedelta
from pathlib import Path
from types import SimpleNamespace

import polars as pl
import pytest

import firsttouch as ft

EXAMPLES = Path(__file__).parents[2] / "examples"
PAIRS = {"S00": "AAA/USDT", "S01": "BBB/USDT"}
FIRST, START = datetime(2024, 1, 1, tzinfo=UTC), datetime(2024, 2, 20, tzinfo=UTC)


@pytest.fixture(autouse=True)
def in_a_new_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def test_backtesting_py_takes_the_trades_that_the_study_accepted():
    pytest.importorskip("backtesting")
    made = runpy.run_path(str(EXAMPLES / "filtered_backtesting.py"))
    decisions = made["study"].decisions.query("refit == 'monthly'")
    signalled = made["GOOG"].index[made["filtered"]["_trades"]["EntryBar"] - 1]
    assert 0.2 < decisions["accepted"].mean() < 0.8
    assert sorted(signalled) == sorted(decisions.query("accepted")["time"])


@pytest.fixture
def candles():
    """Hourly ones, in the folder where freqtrade keeps its own."""
    pytest.importorskip("freqtrade")
    hours = pl.int_range(pl.len()).over("symbol") * timedelta(hours=1)
    bars = ft.simulate(2, 2000, edge=0.1, volatility=0.005).with_columns(time=FIRST + hours)
    bars = (
        bars.with_columns(pl.col(pl.Float64).round(4))
        .rename({"time": "date"})
        .with_columns(pl.col("symbol").replace(PAIRS))
    )
    Path("data").mkdir()
    for (pair,), own in bars.group_by("symbol"):
        own.drop("symbol").write_ipc(f"data/{pair.replace('/', '_')}-1h.feather")
    return bars


def backtest(name, *arguments, **more):
    """The file of trades that freqtrade exports."""
    pricing = {"price_side": "same", "use_order_book": False}
    config = {
        "stake_currency": "USDT",
        "stake_amount": 100,
        "max_open_trades": 2,
        "dry_run": True,
        "fee": 0.001,
    }
    config |= {"exchange": {"name": "binance", "pair_whitelist": list(PAIRS.values())}}
    config |= {"pairlists": [{"method": "StaticPairList"}], "entry_pricing": pricing, "exit_pricing": pricing}
    Path(name).mkdir()
    Path(name, "config.json").write_text(json.dumps(config | more))
    places = [
        "--userdir",
        name,
        "--datadir",
        "data",
        "--config",
        f"{name}/config.json",
        "--strategy-path",
        EXAMPLES,
    ]
    command = [
        sys.executable,
        Path(__file__).with_name("offline_freqtrade.py"),
        "backtesting",
        "--strategy",
        "FilteredDip",
    ]
    ran = subprocess.run([*command, *places, *arguments], capture_output=True, text=True)
    assert ran.returncode == 0, ran.stderr
    assert "ERROR" not in ran.stderr
    return next(Path(name).glob("backtest_results/*.zip"))


def test_freqtrade_enters_only_where_the_studys_filter_accepts(candles):
    study = ft.study("data", ledger=backtest("plain"), start=START, refit="monthly", out="dip-study")
    taken = ft.from_ledger(
        backtest("filtered", "--timerange", "20240221-", firsttouch_study="dip-study"), "data"
    )
    decisions = study.decisions.filter(pl.col("time") >= taken["time"].min(), refit="monthly")
    answers = decisions.join(taken.select("time", "symbol", taken=True), on=["time", "symbol"], how="left")
    assert not answers.filter(~pl.col("accepted"))["taken"].any()
    # An accepted signal is missed only where an earlier one, which the plain run could not take, is still held.
    missed = answers.filter("accepted", pl.col("taken").is_null()).join(taken, on="symbol")
    is_held = pl.col("time").is_between("time_right", "exit_time")
    assert missed.group_by("time", "symbol").agg(is_held.any().alias("held"))["held"].all()
    assert min(answers["taken"].count(), (~answers["accepted"]).sum()) >= 10


def test_a_live_freqtrade_bot_refits_in_its_loop_and_keeps_a_journal(candles, monkeypatch):
    monkeypatch.syspath_prepend(EXAMPLES)
    from filtered_freqtrade import FilteredDip

    def known(pair, timeframe=None):
        return candles.filter(pl.col("date") <= now, symbol=pair).drop("symbol").to_pandas()

    ft.Strategy("momentum", horizon=6).fit(candles.filter(pl.col("date") <= START)).save("saved")
    bot, now = FilteredDip({"firsttouch_study": "saved", "candle_type_def": "spot"}), START + timedelta(12)
    bot.dp = SimpleNamespace(
        runmode=SimpleNamespace(value="dry_run"),
        current_whitelist=PAIRS.values,
        get_pair_dataframe=known,
        get_analyzed_dataframe=lambda pair, timeframe: (known(pair), now),
    )
    bot.bot_start()
    bot.bot_loop_start(now)
    assert len(list(Path("saved/live").glob("filter-*"))) == 2
    entered = bot.confirm_trade_entry(pair="AAA/USDT", side="long")
    assert bot.filter.monitor().decisions.select("time", "accepted").rows() == [(now, entered)]
    assert bot.confirm_trade_entry(pair="CCC/USDT", side="long") is False
