"""A study of quoted prices, with their splits declared."""

import polars as pl
import pytest
from polars.testing import assert_frame_equal
from study.markets import BARS, DAYS, QUICK, SYMBOLS

import firsttouch as ft

UNFILTERED = QUICK | {"refit": "none", "model": None, "fractional": True, "fee_rate": 0.001, "spread": 0}
SPLIT = pl.DataFrame({"time": [DAYS[560]], "symbol": [SYMBOLS[1]], "split": [4.0]})


def quoted(bars=BARS, day=DAYS[560], symbol=SYMBOLS[1], split=4.0):
    before = (pl.col("symbol") == symbol) & (pl.col("time") < day)
    scale = pl.when(before).then(split).otherwise(1)
    return bars.with_columns(pl.col("open", "high", "low", "close") * scale, pl.col("volume") / scale)


@pytest.mark.parametrize("from_files", [False, True])
def test_a_declared_split_is_taken_out_once_however_the_study_is_repeated(tmp_path, command, from_files):
    quoted().write_parquet(bars := tmp_path / "bars.parquet")
    SPLIT.write_csv(actions := tmp_path / "splits.csv")
    given = {"bars": bars, "actions": actions} if from_files else {"bars": quoted(), "actions": SPLIT}
    clean, result = ft.study(BARS, **UNFILTERED), ft.study(**given, **UNFILTERED, out=tmp_path / "one")
    assert_frame_equal(result.equity, clean.equity)
    assert command("study", "--config", tmp_path / "one" / "study.toml", "--out", tmp_path / "two").code == 0
    bars.unlink(), actions.unlink()
    for folder in ("one", "two"):
        saved = ft.Study.load(tmp_path / folder)
        assert_frame_equal(saved.equity, clean.equity)
        assert_frame_equal(saved.trades, result.trades)


@pytest.mark.parametrize("bars", [BARS, BARS.filter(symbol=SYMBOLS[1]).drop("symbol")])
def test_a_benchmark_takes_the_actions_that_name_it_and_no_others(tmp_path, bars):
    index = BARS.filter(symbol=SYMBOLS[0])
    quoted(index, DAYS[570], SYMBOLS[0], 2.0).drop("symbol").write_csv(benchmark := tmp_path / "QQQ.csv")
    actions = pl.concat([SPLIT, SPLIT.with_columns(time=DAYS[570], symbol=pl.lit("QQQ"), split=2.0)])
    raw = quoted() if "symbol" in bars.columns else quoted().filter(symbol=SYMBOLS[1]).drop("symbol")
    result = ft.study(raw, benchmark=benchmark, actions=actions, **UNFILTERED)
    clean = ft.study(bars, benchmark=index, **UNFILTERED)
    assert result.benchmark == pytest.approx(clean.benchmark)
    assert_frame_equal(result.equity, clean.equity)


def test_a_sweep_and_an_audit_take_actions(tmp_path, command):
    quoted().write_parquet(tmp_path / "bars.parquet")
    SPLIT.write_csv(actions := tmp_path / "splits.csv")
    (grid := tmp_path / "grid.toml").write_text('bars = "bars.parquet"\nrefit = "none"\nslots = [2, 3]\n')
    assert command("sweep", str(grid), "--actions", actions, "--workers", "1").code == 0
    clean = ft.sweep(BARS, {"slots": [2, 3]}, refit="none", workers=1, progress=False)
    swept = pl.read_csv(tmp_path / "grid-results" / "trials.csv")
    assert swept["sharpe"].to_list() == pytest.approx(clean.trials["sharpe"].to_list(), abs=0.02)
    assert ft.audit(quoted(), actions=SPLIT, primary="macd", refit="none", start=DAYS[540])
