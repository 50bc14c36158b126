"""Going on from an account that holds positions, up to the orders for the next bar."""

from dataclasses import dataclass, replace

import numpy as np
import polars as pl

from firsttouch.bars.names import ENTRY_PRICES
from firsttouch.compiled import Array
from firsttouch.labels import barrier_level
from firsttouch.portfolio import AccountState
from firsttouch.research.steps.trades import Exits


@dataclass(frozen=True, eq=False)
class Account:
    """An account's state, and the trades that its positions follow."""

    state: AccountState
    trades: pl.DataFrame
    """One for each position, in their order. Its `basis` is the price that its barriers start from."""
    still_listed: Array
    """For each symbol, whether its bars only seem to have ended."""


def with_holdings(trades: pl.DataFrame, others: pl.DataFrame, account: Account, exits: Exits) -> pl.DataFrame:
    """The held trades, and then the decided ones. Those `others` come along that show which of these are fresh."""
    before = others.filter(pl.col("row").is_in(np.setdiff1d(trades["row"] - 1, trades["row"])))
    earlier = pl.concat([account.trades, before], how="diagonal_relaxed").with_columns(size=0.0)
    trades = pl.concat([earlier, trades], how="diagonal_relaxed")
    listed = pl.Series(account.still_listed[exits.bars.codes[trades["row"].to_numpy()]])
    goes_on = listed & (trades["barrier"] == "delisted")
    trades = trades.with_columns(
        pl.when(~goes_on).then(pl.col("exit_time", "exit_price", "exit_at")),
        barrier=trades["barrier"].clone().scatter(goes_on.arg_true(), "open"),
    )
    return add_barrier_prices(trades, exits)


def as_held(trades: pl.DataFrame, account: Account) -> tuple[pl.DataFrame, AccountState]:
    """Such a table as the portfolio is to read it, and the state whose positions point into it."""
    held = np.arange(len(account.trades))
    positions = pl.DataFrame(account.state.positions).with_columns(
        trade=held, trade_time=account.trades["time"]
    )
    # A held trade is no signal of this run: it must not make the next bar's look old.
    barrier = trades["barrier"].clone().scatter(held, "skipped")
    return trades.with_columns(barrier), replace(account.state, positions=positions)


def numbered_sales(exits: Exits) -> dict[str, tuple[float, float]]:
    """The gain and the share of each `scale_out`, by the ending of its columns' names."""
    sales = enumerate(sorted(exits.settings.scale_out or ()), 1)
    return {f"_{number}" * (number > 1): sale for number, sale in sales}


def add_barrier_prices(trades: pl.DataFrame, exits: Exits) -> pl.DataFrame:
    """The `profit_price`, `stop_price`, `trail_price` and `expiry` for the bar after the newest.

    A trade that has not filled yet has them measured from its entry order's price, or else its signal's close.
    `break_even_price`, `scale_price`, `scale_price_2` and so on are NaN once the price has reached them.
    """
    bars, rows, side = exits.bars, trades["row"].to_numpy(), trades["side"].to_numpy()
    known = (name for name in ("basis", "entry_price", *ENTRY_PRICES) if name in trades.columns)
    basis = trades.select(pl.coalesce(*known, pl.Series(bars.close[rows]))).to_series().to_numpy()
    entry, favorable = (trades[name].to_numpy() for name in ("entry_price", "max_favorable"))
    best = side * np.fmax(side * entry + np.abs(entry) * favorable, side * basis)
    widths = {name: np.where(np.isinf(width), np.nan, width) for name, width in exits.widths(rows).items()}
    levels = {
        f"{name}_price": barrier_level(start, side, widths.get(name, np.nan), name, exits.unit)
        for name, start in {"profit": basis, "stop": basis, "trail": best}.items()
    }
    gains = {f"scale_price{suffix}": gain for suffix, (gain, _) in numbered_sales(exits).items()}
    if arming := exits.settings.gains.get("break_even"):
        gains["break_even_price"] = arming
    for name, gain in gains.items():
        level = barrier_level(basis, side, exits.distance(gain, rows), "profit", exits.unit)
        reached = np.isclose(best, level, 1e-9, 0) | (side * best > side * level)
        levels[name] = np.where(reached, np.nan, level)
    if arming:
        levels["stop_price"] = np.where(np.isnan(levels["break_even_price"]), basis, levels["stop_price"])
    return trades.with_columns(
        **levels, basis=basis, expiry=exits.expiry(rows, trades["signalled"].to_numpy())
    )
