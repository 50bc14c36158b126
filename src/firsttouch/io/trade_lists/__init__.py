"""Trade lists and positions, as brokers and backtesters export them."""

from firsttouch.io.trade_lists.describing import describe_trade_list
from firsttouch.io.trade_lists.fill_bars import fill_rows, spelled_as_bars
from firsttouch.io.trade_lists.reading import TradeList, read_positions, read_trade_list

__all__ = [
    "TradeList",
    "describe_trade_list",
    "fill_rows",
    "read_positions",
    "read_trade_list",
    "spelled_as_bars",
]
