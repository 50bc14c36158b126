"""The rule that follows the recent return, long and short."""

from dataclasses import dataclass

import numpy as np

from firsttouch.bars import Bars
from firsttouch.errors import DataError, check_number
from firsttouch.indicators.by_symbol import check_period
from firsttouch.primaries.signals import ROUNDING, Signals


@dataclass(frozen=True)
class Momentum:
    """On the side of the log return over some bars, where that is beyond a level. Barriers end its trades."""

    momentum_bars: int = 20
    momentum_level: float = 0.01

    def signals(self, bars: Bars) -> Signals:
        span = check_period("momentum_bars", self.momentum_bars)
        level = check_number("momentum_level", self.momentum_level, 0, 1) + ROUNDING
        if bars.close.min() <= 0:
            raise DataError("momentum follows returns, which need positive prices. Choose another primary.")
        move = np.full(len(bars), np.nan)
        move[span:] = np.log(bars.close[span:] / bars.close[:-span])
        move[bars.bar_numbers() < span] = np.nan
        return Signals(
            side=(move > level).view(np.int8) - (move < -level).view(np.int8),
            features={"confidence": np.minimum(1, 20 * np.abs(move))},
            barriers={"profit": 0.02, "stop": 0.01, "horizon": 5},
        )
