"""`ft.backtest` against vectorbt's `from_signals` with shared cash, and the cost of the stages that repeat.

Run: python benchmarks/backtest.py
"""

from functools import partial

import numpy as np
import vectorbt as vbt
from timing import best_time, print_machine, print_table, seconds

import firsttouch as ft
from firsttouch.portfolio import open_market, prepare_trades, run_portfolio
from firsttouch.verdict import Scenario, judge, max_t_test, random_filter_equity

CASH, FEE = 100_000, 0.0001


def macd_market(symbols, length):
    bars = ft.simulate(symbols, length, seed=1)
    signals = ft.primary_signals(bars, "macd")
    return bars, signals["side"] == 1, signals["exit"]


def against_vectorbt(symbols, length):
    """Both run a slot for every symbol, half filled so that cash never limits either, and give the equity."""
    bars, enter, leave = macd_market(symbols, length)
    opens, close, entries, exits = (
        np.ascontiguousarray(column.to_numpy().reshape(symbols, length).T)
        for column in (bars["open"], bars["close"], enter, leave)
    )
    # vectorbt fills on the row of a signal, so the signals move down to the open that they fill at.
    entries, exits = (np.vstack([np.zeros(symbols, bool), signal[:-1]]) for signal in (entries, exits))

    def theirs(**size):
        settings = {
            "init_cash": CASH,
            "fees": FEE,
            "cash_sharing": True,
            "group_by": True,
            "call_seq": "auto",
        }
        return vbt.Portfolio.from_signals(close, entries, exits, price=opens, **settings, **size).value()

    def label(bars=bars):
        return ft.triple_barrier(bars, enter, exits=leave)

    def ours(bars, trades):
        return ft.backtest(bars, trades, size=0.5, slots=symbols, fractional=True, fee_rate=FEE).equity

    trades = label()
    equity = ours(bars, trades)["equity"].to_numpy()
    # from_signals cannot size by equity, so it is handed the quantities, worked out from the last close.
    quantities = np.roll(0.5 * equity[:, None] / symbols / close, 1, axis=0)
    np.testing.assert_allclose(theirs(size=quantities), equity, rtol=1e-9)
    peer = best_time(partial(theirs, size=quantities))
    in_pandas = bars.to_pandas()
    calls = (
        partial(ours, bars, trades),
        partial(ours, in_pandas, label(in_pandas)),
        lambda: ours(bars, label()),
    )
    times = [best_time(call) for call in calls]
    return [f"{symbols:,} × {length:,}", seconds(peer), *(f"{seconds(t)} ({peer / t:.1f}×)" for t in times)]


def stages():
    bars, enter, leave = macd_market(129, 940)
    trades = ft.triple_barrier(bars, enter, exits=leave)
    prepared, random = prepare_trades(open_market(bars), trades), np.random.default_rng(0)
    sizes, trials = random.random((6, len(trades))) < 0.5, random.normal(0, 0.01, (940, 2000))
    primary = run_portfolio(prepared).returns
    scenarios = [
        Scenario("", prepared, size, run_portfolio(prepared, size).returns, primary) for size in sizes
    ]
    calls = {
        "one more backtest of prepared trades": lambda: run_portfolio(prepared, sizes[0]).returns,
        "the same, with its summary": lambda: run_portfolio(prepared, sizes[0]).summary,
        "the verdict on six scenarios": lambda: judge(scenarios),
        "100 random filters": lambda: random_filter_equity(prepared, sizes[0]),
        "the largest t of 2,000 trials": lambda: max_t_test(trials),
        "probability of overfitting, 2,000 trials": lambda: ft.stats.probability_of_overfitting(trials),
    }
    return [[name, seconds(best_time(call))] for name, call in calls.items()]


if __name__ == "__main__":
    print_machine("vectorbt")
    print_table(
        ["Symbols × bars", "vectorbt", "ft.backtest", "from pandas", "with ft.triple_barrier"],
        [against_vectorbt(*shape) for shape in ((1, 2_500), (30, 2_500), (500, 5_000))],
    )
    print_table(["129 symbols × 940 bars", "Time"], stages())
