"""Fills, gathered into round trips: each runs from no position to no position."""

from dataclasses import dataclass
from typing import Any

import numpy as np
import polars as pl

from firsttouch.compiled import Array

# Fractional quantities, such as 0.1 + 0.2 - 0.3, leave dust that is no position.
_DUST = 1e-9


@dataclass
class _Trip:
    side: int
    entry_row: int
    exit_row: int | None = None
    opened: float = 0.0
    closed: float = 0.0
    cost: float = 0.0
    proceeds: float = 0.0
    fee: float = 0.0


def round_trips(fills: pl.DataFrame, quantity: Array, price: Array, fee: Array) -> pl.DataFrame:
    """One row a trip, in order of entry, at average prices. A reversal ends one trip and starts the next."""
    symbols = fills["symbol"].to_list() if "symbol" in fills.columns else [None] * len(fills)
    order = np.argsort(fills["time"].to_physical().to_numpy(), kind="stable")
    trips: list[_Trip] = []
    held: dict[Any, _Trip] = {}
    ordered = (values[order].tolist() for values in (quantity, price, fee))
    for row, signed, paid, charge in zip(order.tolist(), *ordered, strict=True):
        side, size = (1 if signed > 0 else -1), abs(signed)
        left, trip = size, held.get(symbols[row])
        if size and trip is not None and trip.side != side:
            part = min(size, trip.opened - trip.closed)
            trip.closed += part
            trip.proceeds += part * paid
            trip.fee += charge * part / size
            left -= part
            if trip.opened - trip.closed <= _DUST * trip.opened:
                trip.exit_row, trip = row, None
                del held[symbols[row]]
        if left > _DUST * size:
            if trip is None:
                trip = held[symbols[row]] = _Trip(side, row)
                trips.append(trip)
            trip.opened += left
            trip.cost += left * paid
            trip.fee += charge * left / size
    entries = pl.Series([trip.entry_row for trip in trips], dtype=pl.Int64)
    exits = pl.Series([trip.exit_row for trip in trips], dtype=pl.Int64)
    numbers: dict[str, list[Any]] = {
        "side": [trip.side for trip in trips],
        "quantity": [trip.opened for trip in trips],
        "entry_price": [trip.cost / trip.opened for trip in trips],
        "exit_price": [None if trip.exit_row is None else trip.proceeds / trip.closed for trip in trips],
        "fee": [trip.fee for trip in trips],
    }
    columns = [pl.Series(name, values, pl.Float64, strict=False) for name, values in numbers.items()]
    columns += [
        fills["time"].gather(entries).alias("entry_time"),
        fills["time"].gather(exits).alias("exit_time"),
    ]
    if "symbol" in fills.columns:
        columns.append(fills["symbol"].gather(entries))
    return pl.DataFrame(columns)
