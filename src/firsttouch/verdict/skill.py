"""What a filter earns that its primary does not explain."""

from typing import Any

import numpy as np

from firsttouch.compiled import Array
from firsttouch.portfolio import PreparedTrades, Rules, run_portfolio


def skill_returns(trades: PreparedTrades, size: Any) -> Array:
    """The accepted signals' returns less the part that all signals' returns explain. Their mean is the skill."""
    rules = Rules(slots=trades.market.panel.symbol_count, fractional=True, fee_rate=0.0)
    every, accepted = (run_portfolio(trades, s, trades.full_size, rules).returns for s in (None, size))
    if len(every) < 60 or not every.std():
        return np.zeros(len(every))
    return np.asarray(accepted - ((every - every.mean()) * accepted).mean() / every.var() * every)
