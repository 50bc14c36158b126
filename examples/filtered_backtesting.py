"""Filter a backtesting.py strategy: study its trades, then ask the filter in `next()`."""

import pandas as pd
from backtesting import Backtest, Strategy
from backtesting.test import GOOG

import firsttouch as ft

START = pd.Timestamp("2009-01-01")


class Dip(Strategy):
    """Buy at the lowest close of 5 bars, and sell 3 bars later."""

    filter = None

    def init(self):
        pass

    def next(self):
        for trade in self.trades:
            if len(self.data) - trade.entry_bar >= 3:
                trade.close()
        if self.data.Close[-1] == self.data.Close[-5:].min() and self.is_accepted():
            self.buy(size=10)

    def is_accepted(self):
        if self.filter is None:
            return True
        return self.data.index[-1] >= START and self.filter.score(self.data.df, side="long").accept


backtest = Backtest(GOOG, Dip, cash=100_000, finalize_trades=True)
study = ft.study(GOOG, ledger=backtest.run()["_trades"], start=START, refit="monthly", out="dip-study")
print(study)

filtered = backtest.run(filter=ft.Strategy.load("dip-study", journal=False))
print(filtered[["# Trades", "Win Rate [%]", "Avg. Trade [%]"]])
