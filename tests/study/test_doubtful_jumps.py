"""Jumps that nobody declared: the worse reading, and the question where the answer depends on them."""

import json
import shlex
from datetime import timedelta
from pathlib import Path

import numpy as np
import polars as pl
import pytest
from polars.testing import assert_frame_equal
from study.markets import BARS, DAYS, QUICK, SYMBOLS, up_to
from study.test_actions import quoted

import firsttouch as ft
from firsttouch.research.findings import run_scenarios
from firsttouch.research.inputs import load_inputs
from firsttouch.research.plans import open_plans
from firsttouch.research.result import Study
from firsttouch.research.settings import make_settings

TERMS = {"start": DAYS[540], "fractional": True, "fee_rate": 0.001, "spread": 0, "refit": "none"}
FALL, RISE = (DAYS[560], SYMBOLS[1], 2.0), (DAYS[580], SYMBOLS[2], 0.25)
JUMPY = quoted(quoted(BARS, *FALL), *RISE)


def unasked(bars, **settings):
    """The findings of a study that does not stop."""
    settings = make_settings(TERMS | settings | {"bars": bars})
    return run_scenarios(open_plans(settings, load_inputs(settings)))


def declared(*actions):
    return pl.DataFrame(actions, ["time", "symbol", "split"], orient="row")


def always(side, bars=BARS):
    return bars.select("time", "symbol", side=side)


@pytest.mark.parametrize("sides", [(1, 1), (-1, -1), (1, -1), (-1, 1)])
@pytest.mark.parametrize(
    "exits",
    [
        {"horizon": 15, "entry": "close"},
        {"stop": 0.1, "profit": 0.1, "risk": 0.01},
        {"unit": "atr", "trail": 6},
        {"horizon": 40, "scale_out": [(0.02, 0.3), (0.06, 0.3)]},
    ],
)
def test_each_position_takes_the_reading_that_is_worse_for_it(sides, exits):
    signals = always(pl.when(pl.col("symbol") == FALL[1]).then(sides[0]).otherwise(sides[1]))
    last = pl.when(pl.col("symbol") == FALL[1]).then(DAYS[558]).otherwise(DAYS[578])
    signals = signals.filter((pl.col("time") == DAYS[545]) | (pl.col("time") == last))
    worse = declared((*FALL[:2], 1.0 if sides[0] > 0 else 2.0), (*RISE[:2], 0.25 if sides[1] > 0 else 1.0))
    bars, settings = JUMPY.drop("volume"), {"signals": signals, "slots": 12, **exits}
    doubted, known = (Study.of(unasked(bars, **settings, actions=one)) for one in (None, worse))
    columns = "time", "symbol", "exit_time", "barrier", "realized_return"
    assert_frame_equal(doubted.trades.select(columns), known.trades.select(columns))
    assert_frame_equal(doubted.equity, known.equity, rel_tol=1e-9)
    assert doubted.summary["unrealized"][0] == pytest.approx(known.summary["unrealized"][0])


@pytest.mark.parametrize("seed", range(4))
@pytest.mark.parametrize(("left", "volume"), [(0.005, 1.0), (0.5, 4.0)])
def test_a_real_loss_is_never_erased(seed, left, volume, tmp_path):
    """A bank that reopens 99.5% lower, and a halving on four times the volume."""
    bars = ft.simulate(3, 620, seed=seed)
    day, own = DAYS[550 + 10 * seed], pl.col("symbol") == SYMBOLS[0]
    bars = bars.with_columns(
        pl.col("open", "high", "low", "close") * pl.when(own, pl.col("time") >= day).then(left).otherwise(1),
        pl.col("volume") * pl.when(own, pl.col("time") == day).then(volume).otherwise(1),
    )
    signals = always(1, bars).filter(own, time=DAYS[545])
    result = Study.of(unasked(bars, signals=signals, horizon=60, slots=1))
    assert result.trades["realized_return"][0] < 1.5 * left - 1
    assert result.summary["total_return"][0] < 1.5 * left - 0.98


def test_no_filter_learns_from_a_trade_across_a_jump_and_no_later_bar_changes_a_decision():
    bars = quoted(JUMPY, DAYS[300], SYMBOLS[0], 3.0)
    settings = {"signals": always(1), "horizon": 5, "model": "logistic", "refit": "monthly"}
    findings = unasked(bars, **settings)
    result = Study.of(findings)
    learned = findings.runs["signals"].decided["monthly"].filter(pl.col("time") < DAYS[600])
    unlearned = learned.filter(pl.col("won").is_null())
    assert unlearned["time"].to_list() == [*DAYS[555:560], *DAYS[575:580]]
    assert any("3 doubtful jumps" in note and "15 trades (10 tested)" in note for note in result.notes)
    for day in DAYS[[559, 579, 580]]:
        shorter = Study.of(unasked(up_to(bars, day), **settings | {"signals": up_to(always(1), day)}))
        assert_frame_equal(shorter.equity, up_to(result.equity, day))
        assert_frame_equal(shorter.decisions[["score"]], up_to(result.decisions, day)[["score"]])


def test_the_verdict_gives_no_credit_for_a_doubtful_jump():
    market = unasked(JUMPY, primary="macd").scenarios[0].prepared.market
    assert np.abs(market.moves.own[market.doubts != 1, 0]).max() < 1


@pytest.mark.parametrize("out", [[], ["--out", "my study"]])
def test_the_study_stops_and_its_command_goes_on(out, tmp_path, command, monkeypatch):
    monkeypatch.chdir(tmp_path)
    names = {SYMBOLS[1]: "005930", SYMBOLS[2]: "=1+1"}
    JUMPY.with_columns(pl.col("symbol").cast(str).replace(names)).write_parquet("bars.parquet")
    Path("actions.csv").write_text(mine := f"Date;Ticker;Split\n{FALL[0]:%d.%m.%Y};005930;2,0\n")
    flags = "--primary", "macd", "--refit", "none", "--start", DAYS[540], "--decimal", ",", "--dayfirst"
    stopped = command("study", "bars.parquet", "--actions", "actions.csv", *flags, *out)
    assert (stopped.code, Path("actions.csv").read_text()) == (1, mine)
    went_on = command(*shlex.split(stopped.err.splitlines()[-1])[1:])
    assert went_on.code == 0
    result, clean = ft.Study.load(out[1] if out else "study-1"), ft.study(BARS, **QUICK | {"refit": "none"})
    assert result.benchmark == pytest.approx(clean.benchmark)


@pytest.mark.parametrize("hourly", [False, True])
def test_the_keyword_goes_on_with_one_series_and_what_was_declared(hourly, tmp_path):
    bars = quoted(JUMPY, RISE[0], FALL[1], 3.0).filter(symbol=FALL[1]).drop("symbol")
    if hourly:
        time = pl.col("time").cast(pl.Datetime) + timedelta(hours=10)
        bars = pl.concat([bars.with_columns(time + timedelta(hours=hour)) for hour in (0, 1)]).sort("time")
        bars = bars.with_columns(pl.col("time").dt.replace_time_zone("Australia/Sydney"))
    settings = TERMS | {"primary": "macd", "out": tmp_path}
    with pytest.raises(ft.DoubtfulJumpsError) as asked:
        ft.study(bars, actions=declared(FALL), **settings)
    assert pl.read_csv(asked.value.actions)["split"].sort().to_list() == [2, 3]
    assert ft.study(bars, actions=asked.value.actions, **settings).benchmark["max_drawdown"] < 0.3


def test_a_jump_that_changes_little_asks_nothing_and_reopens_alike(tmp_path):
    result = ft.study(quoted(BARS, DAYS[200], SYMBOLS[0], 0.25), **QUICK, out=tmp_path)
    assert_frame_equal(ft.Study.load(tmp_path).trades, result.trades)
    assert result.trades.filter(symbol=SYMBOLS[0])["realized_return"].max() < 2
    assert not (tmp_path / "actions.csv").exists()


def test_a_saved_study_keeps_what_was_declared_real_and_an_older_one_counts_every_move(tmp_path):
    settings = {"signals": always(1), "horizon": 5}
    for name, actions in {"real": declared((*RISE[:2], 1.0)), "doubted": None}.items():
        (result := Study.of(unasked(JUMPY, actions=actions, **settings))).save(tmp_path / name)
        assert_frame_equal(ft.Study.load(tmp_path / name).trades, result.trades)
        assert (result.trades["realized_return"].max() > 2) == (name == "real")
    manifest = json.loads((file := tmp_path / "doubted" / "manifest.json").read_text())
    file.write_text(
        json.dumps({name: manifest[name] for name in manifest.keys() - {"doubts_jumps", "checksum"}})
    )
    assert_frame_equal(*(ft.Study.load(tmp_path / name).trades for name in ("real", "doubted")))


def test_a_sweep_asks_once_and_for_its_holdout_too(tmp_path, command):
    JUMPY.write_parquet(tmp_path / "bars.parquet")
    lines = 'bars = "bars.parquet"', 'model = "logistic"', "keep = [0.3, 0.5]", f"start = {DAYS[500]}"
    (grid := tmp_path / "grid.toml").write_text("\n".join(lines))
    stopped = command("sweep", grid, "--holdout", DAYS[575], "--workers", 1)
    assert stopped.code == 1
    assert [path.name for path in (tmp_path / "grid-results").iterdir()] == ["actions.csv"]
    assert len(pl.read_csv(tmp_path / "grid-results" / "actions.csv")) == 2
    assert command(*shlex.split(stopped.err.splitlines()[-1])[1:]).code == 0


def test_a_live_refit_learns_as_the_study_does(tmp_path):
    settings = {"primary": "macd", "model": "logistic", "refit": "monthly", "threshold": 0.01}
    Study.of(unasked(up_to(JUMPY, DAYS[550]), **settings)).save(tmp_path)
    tested = Study.of(unasked(JUMPY, **settings)).decisions.filter(
        refit="monthly", time=DAYS[-1], accepted=True
    )
    live = ft.Strategy.load(tmp_path).evaluate(JUMPY).signals
    assert len(tested)
    assert live["probability"].sort().to_list() == pytest.approx(tested["probability"].sort().to_list())
