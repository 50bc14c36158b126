"""`ft.backtest` against vectorbt's `from_signals` with shared cash, and the cost of the stages that repeat.

Run: python benchmarks/backtest.py
"""

from dataclasses import replace
from functools import partial

import numpy as np
import vectorbt as vbt
from timing import best_time, print_machine, print_table, seconds

import firsttouch as ft
from firsttouch.portfolio import open_market, prepare_trades, run_portfolio
from firsttouch.verdict import Filtered, judge, max_t_test, random_filter_equity

CASH, FEE = 100_000, 0.0001


def macd_market(symbols, length):
    bars = ft.simulate(symbols, length, seed=1)
    signals = ft.primary_signals(bars, "macd")
    return bars, signals["side"] == 1, signals["exit"]


def against_vectorbt(symbols, length):
    """Rows for two portfolios. Each call ends with the equity at every close.

    With a half-filled slot for every symbol, cash limits neither library and the answers must agree. With ten
    slots they cannot: vectorbt has no slots or ranks, so it buys a tenth of the cash until that runs out.
    """
    bars, enter, leave = macd_market(symbols, length)
    opens, close, entries, exits = (
        np.ascontiguousarray(column.to_numpy().reshape(symbols, length).T)
        for column in (bars["open"], bars["close"], enter, leave)
    )
    # vectorbt fills on the row of a signal, so the signals move down to the open that they fill at.
    entries, exits = (np.vstack([np.zeros(symbols, bool), signal[:-1]]) for signal in (entries, exits))
    shared = {"init_cash": CASH, "fees": FEE, "cash_sharing": True, "group_by": True, "call_seq": "auto"}

    def theirs(**size):
        return vbt.Portfolio.from_signals(close, entries, exits, price=opens, **shared, **size).value()

    def label(bars):
        return ft.triple_barrier(bars, enter, exits=leave)

    def ours(bars, trades, **slots):
        return ft.backtest(bars, trades, fractional=True, fee_rate=FEE, max_volume=np.inf, **slots).equity

    def row(name, peer, **slots):
        calls = (
            partial(ours, bars, trades, **slots),
            partial(ours, in_pandas, label(in_pandas), **slots),
            lambda: ours(bars, label(bars), **slots),
        )
        peer, *times = (best_time(call) for call in (peer, *calls))
        cells = [f"{seconds(time)} ({peer / time:.1f}×)" for time in times]
        return [f"{symbols:,} × {length:,}", name, seconds(peer), *cells]

    trades, in_pandas = label(bars), bars.to_pandas()
    # vectorbt estimates no spread, so the answers are compared without ours. The times include it.
    equity = ours(bars, trades, size=0.5, slots=symbols, spread=0)["equity"].to_numpy()
    # from_signals cannot size by equity, so it is handed the quantities, worked out from the last close.
    quantities = np.roll(0.5 * equity[:, None] / symbols / close, 1, axis=0)
    np.testing.assert_allclose(theirs(size=quantities), equity, rtol=1e-9)
    yield row("one a symbol, same answer", partial(theirs, size=quantities), size=0.5, slots=symbols)
    if symbols > 10:
        yield row("10, own rules", partial(theirs, size=CASH / 10, size_type="value"), slots=10)


def stages():
    bars, enter, leave = macd_market(129, 940)
    trades = ft.triple_barrier(bars, enter, exits=leave)
    prepared, random = prepare_trades(open_market(bars), trades), np.random.default_rng(0)
    sizes, trials = random.random((6, len(trades))) < 0.5, random.normal(0, 0.01, (940, 2000))
    unfiltered = run_portfolio(prepared)
    primary, rules = unfiltered.returns, unfiltered.rules
    scenarios = [
        Filtered("", prepared, size, run_portfolio(prepared, size).returns, primary) for size in sizes
    ]
    by_parity, account = replace(rules, allocation="hrp"), replace(rules, leverage=2, impact=1, max_net=0.5)
    calls = {
        "one more backtest of prepared trades": lambda: (
            run_portfolio(prepared, sizes[0], rules=rules).returns
        ),
        "the same, with its summary": lambda: run_portfolio(prepared, sizes[0], rules=rules).summary,
        'the same, with allocation="hrp"': partial(run_portfolio, prepared, sizes[0], rules=by_parity),
        "the same, with leverage, impact and max_net": partial(
            run_portfolio, prepared, sizes[0], rules=account
        ),
        "the verdict on six scenarios": lambda: judge(scenarios),
        "100 random filters": lambda: random_filter_equity(prepared, sizes[0]),
        "the largest t of 2,000 trials": lambda: max_t_test(trials),
        "probability of overfitting, 2,000 trials": lambda: ft.stats.probability_of_overfitting(trials),
    }
    return [[name, seconds(best_time(call))] for name, call in calls.items()]


if __name__ == "__main__":
    print_machine("vectorbt")
    print_table(
        ["Symbols × bars", "Slots", "vectorbt", "ft.backtest", "from pandas", "with ft.triple_barrier"],
        [row for shape in ((1, 2_500), (30, 2_500), (500, 5_000)) for row in against_vectorbt(*shape)],
    )
    print_table(["129 symbols × 940 bars", "Time"], stages())
