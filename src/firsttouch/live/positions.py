"""The trade behind each of a user's positions."""

from typing import Any

import numpy as np
import polars as pl

from firsttouch.bars import Bars
from firsttouch.bars.times import timestamps_like
from firsttouch.compiled import Array
from firsttouch.errors import DataError, SettingError, some
from firsttouch.io.trade_lists import fill_rows, read_positions, spelled_as_bars
from firsttouch.io.trade_lists.fill_bars import lacks_a_zone, on_the_bars_clock
from firsttouch.labels import barrier_level
from firsttouch.live.latest import LatestRun
from firsttouch.live.splicing import later_splits, names_of
from firsttouch.live.splits import nearest_split
from firsttouch.research.inputs import Inputs
from firsttouch.research.runs import trades_of

_FAR = np.log(1.4)
_LARGEST_SPLIT = 50
_LEEWAY = 0.02


def positions_table(latest: LatestRun, source: Any) -> pl.DataFrame:
    """A user's positions as they were given; none if there is no source."""
    if source is None:
        return pl.DataFrame(schema={"quantity": pl.Float64})
    table, notes = read_positions(source, **latest.plan.settings.reading)
    latest.notes.extend(notes)
    return table


def held_trades(latest: LatestRun, positions: pl.DataFrame) -> pl.DataFrame:
    """One trade for each symbol that is held, with its signed `quantity`, and barriers from its `basis`.

    That is the price that was really paid.
    `booked` is the broker's shares for each share of the bars, where the entry price shows a split that they lack.
    `priced` and `dated` say whether an entry price and an entry time were given.
    """
    plan, bars = latest.plan, latest.bars
    positions = _one_a_symbol(_among_the_bars(plan.inputs, positions, latest.notes), bars)
    if positions.is_empty():
        numbers = dict.fromkeys(("quantity", "basis", "booked"), pl.lit(0.0))
        return trades_of(plan).clear().with_columns(**numbers, priced=True, dated=True)
    exits, at_open = plan.exits, plan.settings.entry == "next"
    codes, side = bars.codes_of(positions, "positions"), np.sign(positions["quantity"].to_numpy())
    entered, signalled, entry_time = _entries(latest, positions, codes)
    rows = np.clip(entered - at_open, bars.starts[codes], bars.starts[codes + 1] - 1)
    is_seen = (entered < bars.starts[codes + 1]) & positions["entry_time"].is_not_null().to_numpy()
    entered = np.minimum(entered, bars.starts[codes + 1] - 1)
    modelled = np.where(is_seen & at_open, bars.ohlc[0][entered], bars.close[entered])
    basis, booked = _paid(latest, positions["entry_price"].to_numpy(), entered, modelled, is_seen)
    widths = exits.widths(rows)
    for name in widths.keys() & {"profit", "stop"}:
        level = barrier_level(basis, side, widths[name], name, exits.unit)
        gap = (level - modelled) * side * (1 if name == "profit" else -1)
        widths[name] = np.maximum(gap if exits.unit == "price" else gap / modelled, 1e-12)
    trades = exits.trades_at(rows, side, widths)
    return trades.with_columns(
        pl.col("entry_time").fill_null(entry_time),
        quantity=positions["quantity"] / booked,
        basis=basis,
        booked=booked,
        dated=positions["entry_time"].is_not_null(),
        priced=positions["entry_price"].fill_nan(None).is_not_null(),
        signalled=np.maximum(signalled, bars.timestamps[rows]),
    )


def _among_the_bars(inputs: Inputs, positions: pl.DataFrame, notes: list[str]) -> pl.DataFrame:
    if (positions := positions.filter(pl.col("quantity") != 0)).is_empty():
        return positions
    if "symbol" not in positions.columns:
        return positions.filter(inputs.bars.codes_of(positions, "positions") >= 0)
    if inputs.bars.symbols is None:
        names = positions["symbol"].cast(pl.String)
        known = (names.str.to_lowercase() == inputs.lone_symbol.lower()).to_numpy()
        if names.n_unique() == 1 and not known[0]:
            raise DataError(
                f"The position is in {names[0]}, but the study's bars had no symbol, and go by {inputs.lone_symbol}. "
                "If it is the same thing, write that name or drop the symbol column."
            )
    else:
        positions = positions.with_columns(spelled_as_bars(positions["symbol"], inputs.bars))
        known = positions["symbol"].is_in(names_of(inputs.bars)).to_numpy()
    if not known.all():
        notes.append(
            f"Held but not among the bars, so neither valued nor sold: {some(positions['symbol'].filter(~known))}."
        )
    return positions.filter(known)


def _one_a_symbol(positions: pl.DataFrame, bars: Bars) -> pl.DataFrame:
    """A symbol's lots as one position, from the first entry and at their mean price."""
    if positions.is_empty():
        return positions
    quantity, price = pl.col("quantity"), pl.col("entry_price").cast(pl.Float64)
    lots = positions.group_by(
        pl.Series("code", bars.codes_of(positions, "positions")), maintain_order=True
    ).agg(
        pl.col("^symbol$").first(),
        quantity.sum(),
        pl.col("entry_time").sort().first(),
        entry_price=pl.when(pl.len() == 1)
        .then(price.first())
        .otherwise((price * quantity).sum() / quantity.filter(price.is_not_null()).sum()),
        hedged=quantity.sign().n_unique() > 1,
    )
    if lots["hedged"].any():
        who, _ = bars.describe(bars.starts[lots.filter("hedged")["code"][0]])
        raise DataError(f"{who} is held both long and short. Give its net position as one row.")
    return lots


def _entries(latest: LatestRun, positions: pl.DataFrame, codes: Array) -> tuple[Array, Array, pl.Series]:
    """Each entry's row, which is one past its symbol's last if it came later; its signal's time then; and its own."""
    bars, plan, times = latest.bars, latest.plan, positions["entry_time"]
    firsts, stops = bars.starts[codes], bars.starts[codes + 1]
    if times.has_nulls() and (barriers := plan.exits.barriers):
        raise SettingError(
            f"The strategy has a {barriers[0]}, so every position needs an entry_time and an entry_price."
        )
    rows, signalled = stops - 1 - (plan.settings.entry == "close"), bars.timestamps[firsts].copy()
    given = pl.repeat(None, len(times), dtype=pl.Int64, eager=True)
    if not len(timed := np.flatnonzero(times.is_not_null())):
        return rows, signalled, given.cast(bars.time.dtype)
    times = on_the_bars_clock(times[timed], bars) if lacks_a_zone(times[timed], bars) else times[timed]
    found = fill_rows(bars, codes[timed], times, "positions")
    moments = timestamps_like(times, bars.time, "positions")
    is_later = (found < 0) & (moments > signalled[timed])
    rows[timed] = np.where(is_later, stops[timed], np.maximum(found, firsts[timed]))
    if not latest.cut_short and len(early := timed[is_later & latest.fresh[codes[timed]]]):
        who, when = bars.describe(stops[early[0]] - 1)
        raise DataError(
            f"The entry_time of {who} is after its newest bar, {when}. Check it, or give newer bars."
        )
    steps = np.searchsorted(bars.calendar, moments, "right") - 1
    steps -= (plan.settings.entry == "next") & ~latest.fresh[codes[timed]]
    signalled[timed[is_later]] = bars.calendar[steps[is_later]]
    return rows, signalled, given.scatter(timed, moments).cast(bars.time.dtype)


def _paid(
    latest: LatestRun, paid: Array, entered: Array, modelled: Array, is_seen: Array
) -> tuple[Array, Array]:
    """Entry prices in the bars' terms, after any later split and dividends; and the splits that the bars lack."""
    bars, notes, booked = latest.bars, latest.notes, np.ones(len(paid))
    is_seen = is_seen & (modelled > 0) & (paid > 0)
    paid = np.where(np.isnan(paid) | ((paid <= 0) & (bars.close.min() > 0)), modelled, paid)
    for place, row in zip(np.flatnonzero(is_seen), entered[is_seen], strict=True):
        who, when = bars.describe(row)
        split = later_splits(bars, row)
        as_traded = 1.0 if bars.raw_close is None else bars.close[row] / bars.raw_close[row] * split
        # A price that is in the bars' terms already, as the study's own are, is left alone.
        scales = np.array([1.0, as_traded, 1 / split, as_traded / split])
        best = int(np.abs(np.log(paid[place] * scales / modelled[place])).argmin())
        price = paid[place] * scales[best]
        if split != 1 and abs(np.log(scales[best] * split)) < abs(np.log(scales[best])):
            notes.append(
                f"{who}'s entry_price looks to be from before a {split:.4g}-for-1 split, and is rescaled. Its "
                "quantity is taken as given: check that it counts the new shares."
            )
        if abs(np.log(price / modelled[place])) > _FAR:
            booked[place] = _booked_split(bars, row, paid[place] * as_traded)
            if booked[place] == 1:
                raise DataError(
                    f"The entry_price of {who} is far from its price {when}, {modelled[place]:.6g}. Check it and the "
                    "entry_time. After a split, give the price and the quantity in the new shares."
                )
            price = paid[place] * as_traded * booked[place]
            notes.append(
                f"{who}'s entry_price shows a {booked[place]:.4g}-for-1 split that the bars do not have yet. Its "
                "quantities and prices are given in the new shares. If there was no split, correct the entry_price."
            )
        paid[place] = price
    return paid, booked


def _booked_split(bars: Bars, row: int, price: float) -> float:
    """The split that puts a price within a bar; 1 if none does."""
    _, high, low, _ = (prices[row] for prices in bars.ohlc)
    split = nearest_split(bars.close[row] / price)
    fits = low * (1 - _LEEWAY) <= price * split <= high * (1 + _LEEWAY)
    return split if fits and max(split, 1 / split) <= _LARGEST_SPLIT else 1.0
