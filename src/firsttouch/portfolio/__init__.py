"""A portfolio that picks rows from a table of trades.

`backtest` does it all in one call. To run many, keep its stages: `open_market` once for the bars,
`prepare_trades` once for each table of trades, and `run_portfolio` for each set of sizes or rules.
"""

import lazy_loader

# The names in __init__.pyi load on first use, so that the settings can read the rules without loading Numba.
__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)
