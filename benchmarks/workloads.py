"""The inputs and calls of everything.py: each public function and command, on bars of many shapes."""

from dataclasses import dataclass
from functools import cached_property, lru_cache
from pathlib import Path
from uuid import uuid4

import numpy as np
import polars as pl

import firsttouch as ft

BOX = {"profit": 0.02, "stop": 0.01, "horizon": 20}
STUDY = {"primary": "macd", "model": "logistic", "refit": "monthly"}
STUDY_FLAGS = [f"--{name}={value}" for name, value in STUDY.items()]
MINUTE = 60_000


@lru_cache(maxsize=8)
def panel(rows, length=1_000):
    return ft.simulate(max(rows // length, 2), length)


def one_symbol(rows, gaps=None):
    bars = ft.simulate(1, rows, drift=0, volatility=0.002).drop("symbol")
    times = np.cumsum(np.full(rows, MINUTE) if gaps is None else gaps)
    return bars.with_columns(time=pl.Series(times).cast(pl.Datetime("ms")))


def ragged(rows):
    """Symbols that list late, are delisted early, and miss days."""
    bars, random = panel(rows * 3 // 2, 1_500), np.random.default_rng(0)
    day, edges = np.arange(1_500), random.integers(0, 450, (2, len(bars) // 1_500, 1))
    return bars.filter(
        ((day >= edges[0]) & (day < 1_500 - edges[1])).ravel() & (random.random(len(bars)) > 0.05)
    )


def ticks(rows):
    """Trades that come in bursts, some at the same instant."""
    gaps = (np.random.default_rng(0).pareto(1.5, rows) * 100).astype(np.int64)
    return one_symbol(rows, gaps).select("time", "close", "volume")


SHAPES = {
    "Polars": panel,
    "pandas": lambda rows: panel(rows).to_pandas(),
    "NumPy": lambda rows: one_symbol(rows)["close"].to_numpy(),
    "one symbol": one_symbol,
    "short symbols": lambda rows: panel(rows, 200),
    "by date": lambda rows: panel(rows).sort("time", maintain_order=True),
    "categorical": lambda rows: panel(rows).cast({"symbol": pl.Categorical}),
    "pandas by date": lambda rows: SHAPES["by date"](rows).to_pandas().set_index(["time", "symbol"]),
    "ragged": ragged,
    "ticks": ticks,
}


@dataclass
class Inputs:
    """What the calls read. Each part is made when it is first asked for, in a call that is not timed."""

    shape: str
    rows: int
    folder: Path

    def new_path(self, suffix=""):
        return self.folder / f"{uuid4().hex}{suffix}"

    @cached_property
    def bars(self):
        return SHAPES[self.shape](self.rows)

    @cached_property
    def trades(self):
        return ft.triple_barrier(self.bars, **BOX)

    @cached_property
    def features(self):
        return ft.standard_features(self.bars)

    @cached_property
    def labels(self):
        return ft.meta_labels(self.trades)

    @cached_property
    def examples(self):
        features = np.random.default_rng(0).normal(size=(self.rows, 32))
        return features, features[:, 0] + features[::-1, 1] > 0

    @cached_property
    def chances(self):
        return self.as_kind(np.random.default_rng(0).random(self.rows))

    @cached_property
    def returns(self):
        return (self.chances - 0.49) / 1_000

    @cached_property
    def wins(self):
        return self.as_kind(np.random.default_rng(1).random(self.rows) < 0.5)

    @cached_property
    def times(self):
        return self.as_kind((np.arange(self.rows) * MINUTE).astype("M8[ms]"))

    @cached_property
    def trials(self):
        return np.random.default_rng(0).normal(0, 0.01, (500, max(self.rows // 500, 2)))

    @cached_property
    def fills(self):
        bars = panel(self.rows)[::10]
        quantity = np.where(np.arange(len(bars)) % 2, -10, 10)
        return bars.select("time", "symbol", price="close", quantity=quantity)

    @cached_property
    def file(self):
        self.bars.write_csv(path := self.new_path(".csv"))
        return path

    @cached_property
    def grid_file(self):
        (path := self.new_path(".toml")).write_text(
            'primary = "macd"\nmodel = "logistic"\nrefit = "monthly"\n[grid]\nkeep = [0.3, 0.5, 0.7]\n'
        )
        return path

    @cached_property
    def study_folder(self):
        ft.study(self.bars, out=(path := self.new_path()), progress=False, **STUDY)
        return path

    def as_kind(self, values):
        if self.shape == "NumPy":
            return values
        return pl.Series(values) if self.shape == "Polars" else pl.Series(values).to_pandas()


def folds(splitter):
    return sum(len(train) for train, _ in splitter.split())


OF_BARS = {
    "triple_barrier": lambda x: ft.triple_barrier(x.bars, **BOX),
    "fixed_horizon": lambda x: ft.fixed_horizon(x.bars, horizon=5),
    "trend_scanning": lambda x: ft.trend_scanning(x.bars),
    "meta_labels": lambda x: ft.meta_labels(x.trades, top=0.3),
    "cusum": lambda x: ft.cusum(x.bars),
    "volatility": lambda x: ft.volatility(x.bars),
    **{
        f"indicators.{name}": lambda x, name=name: getattr(ft.indicators, name)(x.bars)
        for name in ("sma", "ema", "rsi", "stochastic_rsi", "macd", "awesome", "atr", "traded_value")
    },
    "primary_signals": lambda x: ft.primary_signals(x.bars, "macd-rsi"),
    "standard_features": lambda x: ft.standard_features(x.bars),
    "scaled_features": lambda x: ft.scaled_features(x.bars),
    "market_features": lambda x: ft.market_features(x.bars),
    "fracdiff": lambda x: ft.fracdiff(x.bars, 0.4, window=100),
    "vpin": lambda x: ft.vpin(x.bars),
    "resample": lambda x: ft.resample(x.bars, "tick", 10),
    "uniqueness": lambda x: ft.uniqueness(x.trades),
    "sample_weights": lambda x: ft.sample_weights(x.trades, "return", decay=0.5, bars=x.bars),
    "sequential_bootstrap": lambda x: ft.sequential_bootstrap(x.trades, x.rows // 10, seed=0),
    "PurgedKFold": lambda x: folds(ft.PurgedKFold(x.trades)),
    "WalkForward": lambda x: folds(ft.WalkForward(x.trades)),
    "CombinatorialPurgedCV": lambda x: folds(ft.CombinatorialPurgedCV(x.trades)),
    "backtest": lambda x: ft.backtest(x.bars, x.trades).summary,
}
UNFIT = {("vpin", "NumPy"): "no volume", ("backtest", "ticks"): "repeated times"}

OF_COLUMNS = {
    "bet_size": lambda x: ft.bet_size(x.chances, "kelly"),
    "stats.sharpe_ratio": lambda x: ft.stats.sharpe_ratio(x.returns),
    "stats.max_drawdown": lambda x: ft.stats.max_drawdown(x.chances),
    "stats.alpha_beta": lambda x: ft.stats.alpha_beta(x.returns, x.chances),
    "stats.skew_kurtosis": lambda x: ft.stats.skew_kurtosis(x.returns),
    "stats.periods_per_year": lambda x: ft.stats.periods_per_year(x.times),
    "stats.auc": lambda x: ft.stats.auc(x.wins, x.chances),
    **{
        f"stats.{name}": lambda x, name=name: getattr(ft.stats, name)(x.wins, x.wins)
        for name in ("precision", "recall", "f1")
    },
}

OF_NUMBERS = {
    "fracdiff_weights": lambda x: ft.fracdiff_weights(0.4),
    "stats.probabilistic_sharpe": lambda x: ft.stats.probabilistic_sharpe(0.1, 500),
    "stats.deflated_sharpe": lambda x: ft.stats.deflated_sharpe(0.1, 500, trials=100, variance=0.001),
    "stats.min_track_record": lambda x: ft.stats.min_track_record(0.1),
    "Settings": lambda x: ft.Settings(**STUDY),
}

OF_FILES_AND_TABLES = {
    "simulate": lambda x: ft.simulate(max(x.rows // 1_000, 2), 1_000),
    "read_bars": lambda x: ft.read_bars(x.file),
    "read_table": lambda x: ft.read_table(x.file),
    "check_bars": lambda x: ft.check_bars(x.file),
    "from_ledger": lambda x: ft.from_ledger(x.fills, x.bars),
    "feature_table": lambda x: ft.feature_table(x.bars, every="1w"),
    "hrp": lambda x: ft.hrp(x.bars),
    "stats.probability_of_overfitting": lambda x: ft.stats.probability_of_overfitting(x.trials),
    "plot.trade": lambda x: ft.plot.trade(x.bars, x.trades, 100, **BOX),
    "plot.labels": lambda x: ft.plot.labels(x.bars, x.trades, symbol=x.bars["symbol"][0]),
    "plot.folds": lambda x: ft.plot.folds(ft.PurgedKFold(x.trades), x.trades),
}

OF_MODELS = {
    "smallest_stationary_d": lambda x: ft.smallest_stationary_d(x.bars),
    "Network": lambda x: ft.Network(random_state=0).fit(*x.examples).predict_proba(x.examples[0]),
    "MetaLabeler": lambda x: ft.MetaLabeler("logistic").fit(
        x.features, x.labels, trades=x.trades, bars=x.bars
    ),
    "Strategy": lambda x: ft.Strategy(**STUDY).fit(x.bars).evaluate(x.bars),
    "study": lambda x: ft.study(x.bars, progress=False, **STUDY).summary,
    "audit": lambda x: ft.audit(x.bars, lambda bars: bars["close"] / bars["open"]),
    "sweep": lambda x: ft.sweep(x.bars, {"keep": [0.3, 0.5, 0.7]}, workers=1, progress=False, **STUDY),
}

CALLS = OF_BARS | OF_COLUMNS | OF_NUMBERS | OF_FILES_AND_TABLES | OF_MODELS

FILE_COMMANDS = {
    "label": lambda x: [x.file, "--profit=2%", "--stop=1%", "--horizon=20", "--out", x.new_path(".parquet")],
    "check": lambda x: [x.file],
    "resample": lambda x: [x.file, "--by=tick", "--size=10", "--out", x.new_path(".parquet")],
}
MODEL_COMMANDS = {
    "study": lambda x: [x.file, *STUDY_FLAGS, "--out", x.new_path()],
    "orders": lambda x: [x.study_folder, x.file, "--force"],
    "score": lambda x: [x.study_folder, x.file],
    "update": lambda x: [x.study_folder, x.file],
    "monitor": lambda x: [x.study_folder, x.file],
    "audit": lambda x: [x.file, *STUDY_FLAGS],
    "sweep": lambda x: [x.grid_file, x.file, "--workers=1", "--out", x.new_path()],
}

NOT_TIMED = {
    **dict.fromkeys(("download", "firsttouch download"), "its time is the network's"),
    **dict.fromkeys(("DataError", "FirstTouchError", "LookAheadError", "SettingError"), "an error"),
    **dict.fromkeys(("Audit", "Backtest", "Evaluation", "Orders", "Study", "Sweep"), "a call's result"),
    **dict.fromkeys(("FittedFilter", "Monitor", "Score", "Scores"), "a call's result"),
    **dict.fromkeys(("indicators.volatility", "sizing.bet_size"), "timed under its shorter name"),
    **dict.fromkeys(("sizing.SIZE_RULES", "__version__"), "a constant"),
}
