"""Fills, gathered into round trips: each runs from no position to no position."""

from dataclasses import dataclass, field

import polars as pl

OPENS, CLOSES_OR_REVERSES, CLOSES = range(3)
"""What a list says of a fill. One that `OPENS` may close a position too, since most lists do not say."""

# Fractional quantities, such as 0.1 + 0.2 - 0.3, leave a rounding error that is no position.
_ROUNDING = 1e-9


@dataclass(slots=True)
class _RoundTrip:
    side: int
    opened: float = 0.0
    closed: float = 0.0
    cost: float = 0.0
    fee: float = 0.0
    profit: float | None = 0.0
    fills: list[tuple[int, float]] = field(default_factory=list)
    """Each one's position in the list, and the quantity that it adds, which is negative if it closes."""


@dataclass
class _Book:
    """The fills of one symbol in one account."""

    dust: float
    trips: list[_RoundTrip] = field(default_factory=list)
    held: _RoundTrip | None = None
    left_behind: float = 0.0
    """The dust of earlier trips, which a later sale may sweep up."""
    unexplained: bool = False
    """Whether shares came or went without a fill in the list."""

    def lose_track(self) -> None:
        self.held, self.unexplained = None, True

    def add(
        self, row: int, signed: float, price: float, fee: float, profit: float | None, closes: int
    ) -> None:
        side, size = (1 if signed > 0 else -1), abs(signed)
        if self.held is not None and self.held.closed and self.held.side == side:
            self._write_off_dust()
        left, trip = size, self.held
        if trip is not None and trip.side != side:
            part = min(size, trip.opened - trip.closed)
            spare = self.left_behind + (self.dust if closes == CLOSES else _ROUNDING) * size
            left = 0.0 if size - part <= spare else size - part
            if left and closes == CLOSES:
                return self.lose_track()
            self.left_behind = max(self.left_behind - (size - part), 0.0)
            trip.closed += part
            trip.fee += fee * (size - left) / size
            trip.profit = None if profit is None or trip.profit is None else trip.profit + profit
            trip.fills.append((row, -part))
            if trip.opened - trip.closed <= _ROUNDING * trip.opened:
                self.trips.append(trip)
                self.held = None
        elif closes != OPENS:
            return self.lose_track()
        if left:
            trip = self.held = self.held or _RoundTrip(side)
            trip.opened += left
            trip.cost += left * price
            trip.fee += fee * left / size
            trip.fills.append((row, left))
            if left == size and profit and trip.profit is not None:  # an entry's fee, given as a loss
                trip.profit += profit
        return None

    def finish(self) -> list[_RoundTrip]:
        self._write_off_dust()
        if self.held is None or self.unexplained:
            return self.trips
        return [*self.trips, self.held]

    def _write_off_dust(self) -> None:
        """Close a long of which next to nothing is left. Unless its fees are listed, the rest was its fee."""
        trip = self.held
        if trip is None or trip.side < 0 or (rest := trip.opened - trip.closed) > self.dust * trip.opened:
            return
        trip.opened, trip.fee = trip.closed, trip.fee or rest * trip.cost / trip.opened
        self.trips.append(trip)
        self.held, self.left_behind = None, self.left_behind + rest


def round_trips(fills: pl.DataFrame, dust: float) -> tuple[pl.DataFrame, list[str]]:
    """One row a trip, in order of entry, at average prices; and the symbols that could not be followed.

    The fills are in order of time. One with no `side` stands for shares that came or went in another way,
    such as a split. A reversal ends one trip and starts the next. `held` is what is left of an open trip.
    `entry` and `exit` are the positions of its first and last fills, `fills` those of all, and `parts` their
    quantities, which are negative where they close.
    """
    keys = [name for name in ("symbol", "account", "book") if name in fills.columns]
    says_what_closes = (fills["closes"] != OPENS).any()
    numbers = fills.with_row_index("at").with_columns(signed=pl.col("side") * pl.col("quantity"))
    trips: list[_RoundTrip] = []
    lost = []
    for part in numbers.partition_by(keys) if keys else [numbers]:
        book = _Book(dust)
        for fill in part["at", "signed", "price", "fee", "profit", "closes"].iter_rows():
            if fill[1] is not None:
                book.add(*fill)
                continue
            book.lose_track()
            # A later sale of those shares would look like a short.
            if not says_what_closes:
                break
        trips += book.finish()
        if book.unexplained:
            lost.append(str(part["symbol"][0]) if "symbol" in keys else "the symbol")
    return _as_table(trips, fills), sorted(set(lost))


def _as_table(trips: list[_RoundTrip], fills: pl.DataFrame) -> pl.DataFrame:
    table = pl.DataFrame(
        [(one.side, one.opened, one.opened - one.closed, one.fee, one.profit) for one in trips],
        {"side": pl.Int8} | dict.fromkeys(("quantity", "held", "fee", "profit"), pl.Float64),
        orient="row",
    )
    parts = pl.DataFrame(
        [(number, *fill) for number, trip in enumerate(trips) for fill in trip.fills],
        {"trip": pl.Int64, "fills": pl.Int64, "parts": pl.Float64},
        orient="row",
    )
    means = {}
    for end, size in (("entry", pl.col("parts").clip(0)), ("exit", -pl.col("parts").clip(None, 0))):
        value = size * pl.col("price")
        means[f"{end}_price"] = value.sum() / size.sum()
        # Each fill may have its own exchange rate.
        multiplier = ((value * pl.col("multiplier")).sum() / value.sum()).fill_nan(pl.first("multiplier"))
        means["multiplier" if end == "entry" else "exit_multiplier"] = multiplier
    each = parts.hstack(fills["price", "multiplier"][parts["fills"]]).group_by("trip", maintain_order=True)
    table = table.hstack(each.agg("fills", "parts", **means, entry=pl.first("fills"), exit=pl.last("fills")))
    is_closed = pl.col("held") <= _ROUNDING * pl.col("quantity")
    table = table.with_columns(pl.when(is_closed).then(pl.col("exit", "exit_price", "profit"))).sort("entry")
    return table.drop("trip").with_columns(
        *fills.select(pl.col("^(symbol|has_fees|place|stop)$"), entry_time="time")[table["entry"]],
        exit_time=fills["time"].gather(table["exit"]),
    )
