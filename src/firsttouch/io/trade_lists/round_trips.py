"""Fills, gathered into round trips: each runs from no position to no position."""

import math
from dataclasses import dataclass, field, fields

import polars as pl

OPENS, CLOSES_OR_REVERSES, CLOSES = range(3)
"""What a list says of a fill. One that `OPENS` may close a position too, since most lists do not say."""

# Fractional quantities, such as 0.1 + 0.2 - 0.3, leave a rounding error that is no position.
_ROUNDING = 1e-9


@dataclass(slots=True)
class _RoundTrip:
    side: int
    entry: int
    exit: float = math.nan
    opened: float = 0.0
    closed: float = 0.0
    cost: float = 0.0
    proceeds: float = 0.0
    fee: float = 0.0
    profit: float = 0.0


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

    def add(self, row: int, signed: float, price: float, fee: float, profit: float, closes: int) -> None:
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
            trip.proceeds += part * price
            trip.fee += fee * (size - left) / size
            trip.profit += profit
            trip.exit = row
            if trip.opened - trip.closed <= _ROUNDING * trip.opened:
                self.trips.append(trip)
                self.held = None
        elif closes != OPENS:
            return self.lose_track()
        if left:
            trip = self.held = self.held or _RoundTrip(side, row)
            trip.opened += left
            trip.cost += left * price
            trip.fee += fee * left / size
        return None

    def finish(self) -> list[_RoundTrip]:
        self._write_off_dust()
        if self.held is None or self.unexplained:
            return self.trips
        self.held.exit = math.nan
        return [*self.trips, self.held]

    def _write_off_dust(self) -> None:
        """Close a long of which next to nothing is left. Unless its fees are listed, the rest was its fee."""
        trip = self.held
        if trip is None or trip.side < 0 or (rest := trip.opened - trip.closed) > self.dust * trip.opened:
            return
        price = trip.cost / trip.opened
        trip.opened, trip.cost, trip.fee = trip.closed, trip.closed * price, trip.fee or rest * price
        self.trips.append(trip)
        self.held, self.left_behind = None, self.left_behind + rest


def round_trips(fills: pl.DataFrame, dust: float) -> tuple[pl.DataFrame, list[str]]:
    """One row a trip, in order of entry, at average prices; and the symbols that could not be followed.

    The fills are in order of time. One with no `side` stands for shares that came or went in another way,
    such as a split. A reversal ends one trip and starts the next. `held` is what is left of an open trip, and
    `entry` and `exit` are the positions of its first and last fills.
    """
    keys = [name for name in ("symbol", "account", "book") if name in fills.columns]
    says_what_closes = (fills["closes"] != OPENS).any()
    numbers = fills.with_row_index("at").with_columns(
        pl.col("profit").fill_null(math.nan), signed=pl.col("side") * pl.col("quantity")
    )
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


def split_notes(trips: pl.DataFrame) -> list[str]:
    """A note if a long ends in a sale of many more shares at a price as many times lower, as after a split."""
    after = trips.select(exit="entry", more="quantity", place="place")
    ratio = 1 + pl.col("more") / pl.col("quantity")
    value = ratio * pl.col("exit_price") / pl.col("entry_price")
    like_a_split = (pl.col("side") > 0) & (ratio > 1.9) & value.is_between(0.75, 1.3)
    found = trips.drop("place").join(after, on="exit", maintain_order="left").filter(like_a_split)
    return [
        f"{place}: this sale is read as a loss and a new short, but it looks like the sale of shares after a "
        "split. If so, give bars that are adjusted for the split."
        for place in found["place"].head(3)
    ]


def _as_table(trips: list[_RoundTrip], fills: pl.DataFrame) -> pl.DataFrame:
    columns = {one.name: [getattr(trip, one.name) for trip in trips] for one in fields(_RoundTrip)}
    table = pl.DataFrame(columns, dict.fromkeys(columns, pl.Float64), strict=False).fill_nan(None)
    table = table.cast({"entry": pl.Int64, "exit": pl.Int64}).sort("entry")
    is_closed = pl.col("exit").is_not_null()
    return table.select(
        *fills.select(pl.col("^(symbol|multiplier|place)$"), entry_time="time")[table["entry"]],
        pl.col("side").cast(pl.Int8),
        "fee",
        "entry",
        "exit",
        quantity="opened",
        held=pl.col("opened") - pl.col("closed"),
        entry_price=pl.col("cost") / pl.col("opened"),
        exit_time=fills["time"].gather(table["exit"]),
        exit_price=pl.when(is_closed).then(pl.col("proceeds") / pl.col("closed")),
        profit=pl.when(is_closed).then("profit"),
    )
