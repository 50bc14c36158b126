"""The same strategies in backtesting.py and vectorbt give the same trades and the same equity."""

import numpy as np
import pandas as pd
import polars as pl
import pytest

import firsttouch as ft

pytestmark = pytest.mark.filterwarnings("ignore")

BARS = ft.simulate(symbols=4, bars=600, seed=3).drop("volume")
ONE = BARS.filter(symbol="S00")
FEE, PART = 0.001, 0.5
NEVER = pl.lit(False)

close = pl.col("close")
above = close.rolling_mean(10) > close.rolling_mean(20)
up, down = above & ~above.shift(), ~above & above.shift()
dip, rally = close <= close.rolling_min(10), close >= close.rolling_max(10)

# Long entries, long exits, short entries, short exits, and the barriers.
STRATEGIES = {
    "long only": (up, down, NEVER, NEVER, {}),
    "stop and reverse": (up, down, down, up, {}),
    "repeated entries": (dip, rally, NEVER, NEVER, {}),
    "short only": (NEVER, NEVER, rally, dip, {}),
    "bracket": (rally, NEVER, NEVER, NEVER, {"profit": 0.06, "stop": 0.04}),
    "reversal with brackets": (up, NEVER, down, NEVER, {"profit": 0.1, "stop": 0.06}),
}


def signals_of(bars, name):
    *rules, barriers = STRATEGIES[name]
    columns = bars.with_columns(
        rule.over("symbol").fill_null(False).alias(str(at)) for at, rule in enumerate(rules)
    )
    return [columns[str(at)].to_numpy() for at in range(4)], barriers


def labelled(bars, name):
    (buy, sell, short, cover), barriers = signals_of(bars, name)
    # Both peers let the stop win a bar that holds both barriers.
    return ft.triple_barrier(bars, buy * 1 - short, exits=(sell, cover), ties="stop", **barriers)


def in_backtesting_py(name, leverage=1, **costs):
    import backtesting

    (buy, sell, short, cover), barriers = signals_of(ONE, name)
    opens = np.append(ONE["open"], ONE["close"][-1])

    class Rule(backtesting.Strategy):
        def init(self):
            pass

        def next(self):
            bar, held = len(self.data) - 1, np.sign(self.position.size)
            side = int(buy[bar]) - int(short[bar])
            if held and (side == -held or (sell if held > 0 else cover)[bar]):
                self.position.close()
                held = 0
            if side and not held:
                levels = {}
                if barriers:  # ours are measured from the entry
                    levels["tp"] = opens[bar + 1] * (1 + side * barriers["profit"])
                    levels["sl"] = opens[bar + 1] * (1 - side * barriers["stop"])
                size = int(self.equity * leverage * PART / self.data.Close[-1])
                (self.buy if side > 0 else self.sell)(size=size, **levels)

    frame = ONE.drop("symbol").to_pandas().set_index("time").rename(columns=str.title)
    return backtesting.Backtest(frame, Rule, cash=100_000, margin=1 / leverage, **costs).run()


def in_vectorbt(bars, name, quantities):
    vbt = pytest.importorskip("vectorbt")
    symbols = bars["symbol"].unique(maintain_order=True)

    def wide(values):
        return pd.DataFrame(
            np.reshape(np.asarray(values), (len(symbols), -1)).T, ONE["time"].to_pandas(), symbols
        )

    signals, _ = signals_of(bars, name)
    # vectorbt fills on the row of a signal, so the signals move down to the open that they fill at.
    moved = [wide(signal).shift(fill_value=False) for signal in signals]
    sizes = wide(
        bars.join(quantities, on=["time", "symbol"], how="left", maintain_order="left")["quantity"]
        .abs()
        .fill_null(1)
    )
    shared = {"init_cash": 100_000, "cash_sharing": True, "group_by": True, "call_seq": "auto"}
    return vbt.Portfolio.from_signals(
        wide(bars["close"]), *moved, price=wide(bars["open"]), size=sizes, fees=FEE, **shared
    )


def assert_same_trades(result, theirs, names):
    """`names` are the peer's columns for the quantity, the entry's time and price, and the exit's."""
    ours = result.positions.drop_nulls("exit_time").with_columns(pl.col("quantity").abs())
    assert len(ours) == len(theirs) > 8
    ours, theirs = ours.sort("entry_time", "entry_price").to_pandas(), theirs.sort_values(names[1:3])
    for own, other in zip(
        ["quantity", "entry_time", "entry_price", "exit_time", "exit_price"], names, strict=True
    ):
        if "time" in own:
            assert list(ours[own]) == list(theirs[other])
        else:
            np.testing.assert_allclose(ours[own], theirs[other].abs())


@pytest.mark.parametrize("given_as", ["signals", "trade list"])
@pytest.mark.parametrize("name", STRATEGIES)
def test_a_strategy_of_backtesting_py_has_the_same_trades_and_equity(name, given_as):
    theirs = in_backtesting_py(name, commission=FEE)
    fills, equity = theirs["_trades"], theirs["_equity_curve"]["Equity"]
    trades = (
        labelled(ONE, name)
        if given_as == "signals"
        else pl.from_pandas(ft.from_ledger(fills, ONE.to_pandas()))
    )
    # Its list lacks a trade that is still open at the end.
    end = len(ONE) if given_as == "signals" else fills["ExitBar"].max()
    result = ft.backtest(ONE, trades, size=PART, fee_rate=FEE, fractional=False)
    assert_same_trades(result, fills, ["Size", "EntryTime", "EntryPrice", "ExitTime", "ExitPrice"])
    np.testing.assert_allclose(result.values[:end], equity[:end])


@pytest.mark.parametrize("given_as", ["signals", "trade list"])
@pytest.mark.parametrize("bars", [ONE, BARS], ids=["one symbol", "several symbols"])
@pytest.mark.parametrize("name", [name for name, (*_, barriers) in STRATEGIES.items() if not barriers])
def test_a_strategy_of_vectorbt_has_the_same_trades_and_equity(name, bars, given_as):
    account = {"size": PART, "fee_rate": FEE, "fractional": False}
    result = ft.backtest(bars, labelled(bars, name), **account)
    # vectorbt cannot size by equity, so it is handed the quantities. It finds the trades itself.
    theirs = in_vectorbt(bars, name, result.positions.select("symbol", "quantity", time="entry_time"))
    fills = theirs.trades.records_readable
    if given_as == "trade list":
        result = ft.backtest(bars, ft.from_ledger(fills, bars), **account)
    names = ["Size", "Entry Timestamp", "Avg Entry Price", "Exit Timestamp", "Avg Exit Price"]
    assert_same_trades(result, fills[fills["Status"] == "Closed"], names)
    np.testing.assert_allclose(result.values, theirs.value())


@pytest.mark.parametrize("name", ["long only", "stop and reverse"])
def test_leverage_is_the_margin_of_backtesting_py(name):
    theirs = in_backtesting_py(name, leverage=4, commission=FEE)
    result = ft.backtest(ONE, labelled(ONE, name), size=PART, leverage=4, fee_rate=FEE, fractional=False)
    assert result.exposure["exposure"].max() > 1.9
    np.testing.assert_allclose(result.values, theirs["_equity_curve"]["Equity"])


def test_two_halves_of_the_spread_are_the_spread_of_backtesting_py():
    """It charges the whole spread on the entry, as a share of that price."""
    theirs, free = (in_backtesting_py("stop and reverse", spread=spread)["_trades"] for spread in (0.002, 0))
    bars = ONE.with_columns(spread=0.002 * pl.col("open"))
    result = ft.backtest(bars, labelled(bars, "stop and reverse"), size=PART, fee_rate=0)
    ours = result.positions["realized_return"].drop_nulls().to_numpy()
    np.testing.assert_allclose(free["ReturnPct"] - ours, free["ReturnPct"] - theirs["ReturnPct"], rtol=0.15)
    assert ours.sum() == pytest.approx(theirs["ReturnPct"].sum(), abs=0.001)
