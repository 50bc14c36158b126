"""A freqtrade strategy that asks a firsttouch filter before each entry.

Name the study's folder in freqtrade's configuration, as "firsttouch_study": "dip-study". Without that key the
rule runs unfiltered, which gives the trade list to study.
"""

import logging

import pandas as pd
from freqtrade.strategy import IStrategy, timeframe_to_minutes

import firsttouch as ft

CANDLES, COLUMNS = 500, ["date", "open", "high", "low", "close", "volume"]


class FilteredDip(IStrategy):
    """Buy at the lowest close of 12 candles, and sell 6 candles later."""

    timeframe = "1h"
    startup_candle_count = 12
    stoploss = -0.1

    def bot_start(self, **kwargs):
        folder, self.is_live = (
            self.config.get("firsttouch_study"),
            self.dp.runmode.value in ("live", "dry_run"),
        )
        self.filter = ft.Strategy.load(folder, journal=self.is_live) if folder else None

    def bot_loop_start(self, current_time, **kwargs):
        """Show the filter every pair, so that a refit happens here and not while an order waits."""
        if self.filter and self.is_live:
            pairs = self.dp.current_whitelist()
            candles = [self.dp.get_pair_dataframe(pair).tail(CANDLES).assign(symbol=pair) for pair in pairs]
            self.filter.update(pd.concat(candles), finished=True)

    def populate_indicators(self, dataframe, metadata):
        return dataframe

    def populate_entry_trend(self, dataframe, metadata):
        return dataframe.assign(
            enter_long=(dataframe["close"] == dataframe["close"].rolling(12).min()).astype(int)
        )

    def populate_exit_trend(self, dataframe, metadata):
        return dataframe.assign(exit_long=0)

    def custom_exit(self, pair, trade, current_time, **kwargs):
        held = pd.Timedelta(minutes=6 * timeframe_to_minutes(self.timeframe))
        return "time" if current_time - trade.open_date_utc >= held else None

    def confirm_trade_entry(self, pair, side, **kwargs):
        if self.filter is None:
            return True
        candles, _ = self.dp.get_analyzed_dataframe(pair, self.timeframe)
        try:
            return self.filter.score(candles.tail(CANDLES)[COLUMNS], pair, side, finished=True).accept
        except Exception:  # freqtrade would log the error and enter the trade
            logging.getLogger(__name__).exception("The filter gave no answer, so %s is not entered.", pair)
            return False
