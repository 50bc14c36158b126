"""What a vendor's list needs beyond the names of its columns.

The `tidy_` steps see the cells as they were written, and the others see numbers and times.
"""

import polars as pl

from firsttouch.errors import DataError, counted, some
from firsttouch.io.trade_lists.round_trips import CLOSES, CLOSES_OR_REVERSES, OPENS
from firsttouch.io.trade_lists.rows import Rows

# The money that one point is worth, from CME Group's contract specifications.
_POINT_VALUES = {
    **{"ES": 50, "MES": 5, "NQ": 20, "MNQ": 2, "YM": 5, "MYM": 0.5, "RTY": 50, "M2K": 5},
    **{"CL": 1000, "MCL": 100, "NG": 10_000, "GC": 100, "MGC": 10, "SI": 5000, "HG": 25_000},
    **{"ZB": 1000, "ZN": 1000, "ZF": 1000, "6E": 125_000, "M6E": 12_500},
}


def _text(name: str) -> pl.Expr:
    return pl.col(name).cast(pl.String).str.strip_chars()


# A futures contract is written as ES 12-24, ES DEC24 or ESZ4.
_CONTRACT = _text("symbol").str.extract(r"^(\w+?)(?: \d\d-\d\d| [A-Z]{3}\d\d|[FGHJKMNQUVXZ]\d\d?)$")
_POINT_VALUE = _CONTRACT.replace_strict(
    {name: float(one) for name, one in _POINT_VALUES.items()}, default=None
)


def _closes(condition: pl.Expr, how: int = CLOSES) -> pl.Expr:
    return pl.when(condition).then(how).otherwise(OPENS)


def tidy_tradingview(rows: Rows) -> None:
    """A trade is two rows, such as "Entry long" and "Exit long". An open one has an exit called "Open"."""
    rows.refuse(
        ~rows.says("side", "((entry|exit) (long|short))?"),
        "side",
        "but must be Entry or Exit, and long or short. Export the list in English.",
    )
    is_exit = rows.says("side", "exit.*")
    rows.pass_over(is_exit & rows.says("time", "open|"), None)
    rows.set(is_exit=is_exit, side=rows.word("side").str.extract(" (.*)"))


def pair_tradingview_rows(rows: Rows) -> None:
    """Some versions value an open trade at the last bar. Before that bar, "Open" is the name of an order."""
    is_last = pl.col("time") == pl.col("time").max()
    rows.pass_over(pl.col("is_exit") & rows.says("signal", "open") & is_last, None)
    _pair_entries_with_exits(rows)


def tidy_metatrader(rows: Rows) -> None:
    """A pending order that was filled is listed as a plain buy or sell."""
    rows.pass_over(rows.says("side", "(buy|sell) .+"), "orders that were not filled")
    # Totals and the summary stand under the trades, in any columns.
    rows.pass_over(~rows.says("side", "[a-z ]+") & ~rows.says("entry_time", r"\d+[-./]\d+[-./]\d.*"), None)


def tidy_metatrader_deals(rows: Rows) -> None:
    """A hedging account holds longs and shorts at once. Only a netting account has "in/out" deals."""
    leaves = rows.says("effect", "out.*")
    if not rows.where(rows.says("effect", "in.?out")).any():
        rows.set(book=rows.says("side", "buy") != leaves)
    rows.set(closes=_closes(leaves))


def tidy_metatrader_tester(rows: Rows) -> None:
    """MetaTrader 4's tester lists each event of each order. Some brokers close and reopen it every night."""
    is_exit, rolls = rows.says("side", "close.*|s/l|t/p"), rows.says("side", "swap (open|close)")
    rows.pass_over(~is_exit & ~rolls & ~rows.says("side", "buy|sell|"), "orders and changes to them")
    rows.set(trade=_first_orders(rows, rows.says("side", "swap open")), is_exit=is_exit, rolls=rolls)
    rows.set(side=pl.when(~is_exit & ~rolls).then("side"))
    rows.set(side=pl.col("side").forward_fill().over("trade"))


def pair_metatrader_orders(rows: Rows) -> None:
    """What is left of an order that was closed in part gets a new number, but it was entered with the first."""
    if rows.has("profit"):
        rows.set(profit=pl.col("profit").sum().over("trade"))
    rows.pass_over(pl.col("rolls"), "nightly rollovers")
    is_rest = (pl.col("quantity") < pl.col("quantity").first().over("trade")).shift() & ~pl.col("is_exit")
    rows.set(first=_first_orders(rows, is_rest & (pl.col("time") == pl.col("time").shift())))
    rows.set(time=pl.when("is_exit").then("time").otherwise(pl.col("time").min().over("first")))
    _pair_entries_with_exits(rows)


def _first_orders(rows: Rows, continues: pl.Expr) -> pl.Series:
    """The order that each row's order began as. A row that `continues` takes over the order above it."""
    orders, first = rows.table["trade"], dict[object, object]()
    steps = pl.DataFrame({"new": orders, "old": orders.shift()}).filter(rows.where(continues))
    for new, old in steps.rows():
        first[new] = first.get(old, old)
    return orders.replace(first)


def _pair_entries_with_exits(rows: Rows) -> None:
    """One row a trade, from a row for its entry and one for its exit, which share a number."""
    for name in ("trade", "time", "price"):
        rows.require(name)
    rows.refuse(
        ~pl.struct("trade", "is_exit").is_first_distinct(),
        "trade",
        "and an earlier trade has that number too. Give each backtest as a file of its own.",
    )
    rows.refuse(
        pl.col("is_exit").all().over("trade"), "trade", "which has an exit but no entry. Add the entry."
    )
    exits = rows.table.filter("is_exit").select(
        "trade", pl.col("^(profit|quantity|fee)$"), exit_time="time", exit_price="price"
    )
    entries = rows.table.filter(~pl.col("is_exit")).rename({"time": "entry_time", "price": "entry_price"})
    both = entries.join(exits, on="trade", how="left", suffix=" at exit", maintain_order="left")
    # Totals stand on the exit's row, and in some versions on both.
    totals = [name for name in ("profit", "quantity", "fee") if rows.has(name)]
    rows.table = both.with_columns(pl.coalesce(f"{name} at exit", name).alias(name) for name in totals)
    rows.table = rows.table.sort("entry_time", maintain_order=True)


def add_point_values(rows: Rows) -> None:
    """NinjaTrader shows profits in a unit of the user's choice. Those in points, ticks or percent are not used."""
    if rows.has("profit") and rows.has("quantity"):
        moved = (pl.col("exit_price") - pl.col("entry_price")) * pl.col("quantity") * _POINT_VALUE
        ratio = ((pl.col("profit") + pl.col("fee")) / moved).abs()
        # An account in another currency, such as the euro, is worth about as much.
        if rows.where(~ratio.filter(ratio.is_finite()).median().is_between(0.6, 1.9)).any():
            rows.drop_profits("is not in dollars")
    if not rows.has("profit"):
        rows.set(multiplier=_point_values(rows))


def tidy_ninjatrader_fills(rows: Rows) -> None:
    """Executions do not say what a point is worth."""
    is_exit, is_flat = rows.says("effect", "exit"), rows.is_empty("position") & rows.has("position")
    closes = pl.when(is_exit & is_flat).then(CLOSES).otherwise(_closes(is_exit, CLOSES_OR_REVERSES))
    rows.set(closes=closes, multiplier=_point_values(rows))


def _point_values(rows: Rows) -> pl.Series:
    unknown = rows.table.filter(_POINT_VALUE.is_null() & _CONTRACT.is_not_null())["symbol"].unique().sort()
    if len(unknown):
        rows.notes.append(
            f"The list does not say what a point of {some(unknown)} is worth, so its profit is in points. "
            "Add a Multiplier column, or export the Trades grid in currency."
        )
    return rows.table["multiplier"] if rows.has("multiplier") else rows.table.select(_POINT_VALUE).to_series()


def tidy_interactive_brokers(rows: Rows) -> None:
    """A statement repeats each fill as an order, as closed lots and in totals, and lists currency conversions."""
    rows.pass_over(~rows.says("header", "data|"), None)
    for level in ("execution", "order", "trade", "summary", "lot"):
        if rows.where(rows.says("detail", level)).any():
            rows.pass_over(~rows.says("detail", level), None)
            break
    unnamed = rows.is_empty("symbol") & ~rows.is_empty("quantity")
    is_currency = rows.says("asset_class", "cash|forex") if rows.has("asset_class") else unnamed
    # Someone who trades nothing but currencies is not converting cash.
    if not rows.where(is_currency).all():
        rows.pass_over(is_currency, "currency conversions")
    codes = ";" + rows.word("effect") + ";"
    opens, closes = (codes.str.contains(f";{code};") for code in "oc")
    rows.set(
        closes=pl.when(closes & opens).then(CLOSES_OR_REVERSES).otherwise(_closes(closes)),
        cancels=codes.str.contains(";ca;"),
    )


def take_multiplier_from_value(rows: Rows) -> None:
    """A fill's value is its quantity times its price times the contract's multiplier."""
    if rows.has("value") and not rows.has("multiplier"):
        ratio = (pl.col("value") / pl.col("quantity") / pl.col("price")).abs()
        usual = ratio.filter(ratio.is_finite() & (ratio > 0)).median().round_sig_figs(3)
        rows.set(multiplier=usual.over("symbol") if rows.has("symbol") else usual)


def tidy_schwab(rows: Rows) -> None:
    """A plain "Sell" never opens a short. An option is for 100 shares."""
    rows.set(side=pl.when(rows.says("side", "reinvest shares")).then(pl.lit("Buy")).otherwise(_text("side")))
    is_option = rows.says("symbol", r"\S+ \d\d/\d\d/\d{4} [\d.]+ [cp]")
    rows.set(
        closes=_closes(rows.says("side", "sell|.* to (close|cover)")),
        multiplier=pl.when(is_option).then(100.0),
    )


def tidy_schwab_positions(rows: Rows) -> None:
    """Cash stands among the positions, and the cost of shares that were moved in may be unknown."""
    rows.set(value=pl.when(~rows.says("value", "incomplete")).then("value"))


def tidy_spot(rows: Rows) -> None:
    """A spot account can sell only what it holds."""
    rows.set(closes=_closes(rows.says("side", ".*sell")))


def tidy_coinbase(rows: Rows) -> None:
    """Newer lists say "Advanced Trade Buy". Any other kind of row, of which there are many, moves coins."""
    rows.set(side=_text("side").str.replace(r"(?i)^advanced? trade ", ""), moves=pl.lit(True))
    tidy_spot(rows)


def tidy_binance(rows: Rows) -> None:
    """Amounts end in their coin, as in 0.5ETH or 12.51INCH, and a year may have two digits."""
    if rows.table["time"].dtype == pl.String:
        rows.set(time=_text("time").str.replace(r"^(\d\d-\d\d-\d\d )", "20${1}"))
    digits = _text("symbol").str.extract(r"^(\d*)")
    pair = _text("symbol").str.strip_prefix(digits)
    for name in filter(rows.is_text, ("quantity", "fee 0", "profit")):
        coin = _text(name).str.extract(r"([A-Z][A-Z0-9]*)$")
        in_base = pair.str.starts_with(coin).fill_null(False)
        number = _text(name).str.strip_suffix(coin.fill_null(""))
        if name == "fee 0" and not rows.has("fee_coin"):
            rows.set(fee_coin=pl.when(in_base).then(digits + coin).otherwise(coin))
        rows.set(**{name: pl.when(in_base).then(number.str.strip_suffix(digits)).otherwise(number)})
    if not rows.has("profit"):
        tidy_spot(rows)


def value_binance_fees(rows: Rows) -> None:
    """A fee is paid in either coin of the pair, or in a third whose price the list does not give."""
    if rows.has("profit"):
        rows.set(closes=_closes(pl.col("profit") != 0, CLOSES_OR_REVERSES))
    if not rows.has("fee_coin"):
        return
    coin, pair, fee = _text("fee_coin").fill_null(""), _text("symbol"), pl.col("fee")
    in_quote, in_base = pair.str.ends_with(coin), pair.str.starts_with(coin)
    if len(others := rows.table.filter(~in_quote & ~in_base & (fee != 0))):
        coins = some(others["fee_coin"].unique(maintain_order=True))
        rows.notes.append(
            f"The profits leave out the fees of {counted(len(others), 'fill')}, paid in {coins}."
        )
    rows.set(fee=pl.when(in_quote | in_base).then(fee).otherwise(0.0))
    value_fees_in_coin(rows)


def value_fees_in_coin(rows: Rows) -> None:
    """A fee in the coin that was traded, such as BTC for BTCUSDT, is worth the fill's price."""
    if rows.has("fee_coin") and rows.has("symbol"):
        coin, pair = _text("fee_coin"), _text("symbol")
        in_base = pair.str.starts_with(coin) & (coin != "") & ((pair == coin) | ~pair.str.ends_with(coin))
        rows.set(fee=pl.col("fee") * pl.when(in_base).then("price").otherwise(1.0))


def tidy_webull(rows: Rows) -> None:
    """Prices may be written as @10.50."""
    rows.set(price=_text("price").str.strip_prefix("@"))


def tidy_vectorbt(rows: Rows) -> None:
    """A column is a symbol, or a tuple of an indicator's parameters and a symbol, such as (10, 50, 'AAPL')."""
    if not rows.has("symbol"):
        return
    if rows.table["symbol"].n_unique() == 1 and rows.where(rows.says("symbol", r"0|close|\([^']*\)")).all():
        rows.table = rows.table.drop("symbol")
    elif rows.where(rows.says("symbol", r"\(.*\)")).any():
        symbol = _text("symbol").str.extract(r"'([^']*)'[^']*$")
        if rows.where(pl.col("symbol").n_unique().over(symbol) > 1).any():
            raise DataError(
                f"{rows.sheet.name} holds the trades of several backtests: "
                f"{some(rows.table['symbol'].unique(maintain_order=True), 3)}. Select one set of parameters."
            )
        rows.set(symbol=symbol)


def value_freqtrade_fees(rows: Rows) -> None:
    """Fees are given as rates. A trade that was left in parts has only its last exit's price."""
    quantity, entry, left = pl.col("quantity").abs(), pl.col("entry_price"), pl.col("exit_price")
    if rows.has("entry_rate") and rows.has("exit_rate"):
        rate = entry * pl.col("entry_rate") + (left * pl.col("exit_rate")).fill_null(0)
        rows.set(fee=pl.col("fee") + quantity * rate.fill_null(0))
    if rows.has("profit"):
        in_parts = rows.word("orders").str.count_matches("ft_is_entry\\W+false") > 1
        average = entry + pl.col("side") * (pl.col("profit") + pl.col("fee")) / quantity
        rows.set(exit_price=pl.when(in_parts).then(average).otherwise(left))
