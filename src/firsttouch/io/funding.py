"""Funding rates from the files that freqtrade and Binance keep beside their candles."""

from pathlib import Path
from typing import Any

import polars as pl

from firsttouch.errors import DataError
from firsttouch.io.file_names import FUNDING, vendor_name
from firsttouch.io.formats import open_sheet
from firsttouch.io.numerals import read_numbers
from firsttouch.io.sources import find_files, unpack
from firsttouch.io.timestamps import read_times
from firsttouch.io.vocabulary import candidates

# freqtrade stores a rate as the open of a candle. In its JSON files, which have no header, that is column 2.
_RATE = ["fundingrate", "lastfundingrate", "open", "2"]


def vendor_funding(source: Any, timezone: str | None = None) -> pl.DataFrame | None:
    """`time, symbol, rate` of the funding files among those named; None if there is no such file."""
    named = {path: vendor_name(path) for path in find_files(source)[0]}
    tables = [
        _rates(path, name.symbol, timezone) for path, name in named.items() if name and name.holds == FUNDING
    ]
    if not tables:
        return None
    # freqtrade has kept one pair's rates in an 8h file and in a 1h file.
    return pl.concat(tables).unique(["time", "symbol"], keep="first").sort("symbol", "time")


def _rates(path: Path, symbol: str, timezone: str | None) -> pl.DataFrame:
    sheet = open_sheet(unpack(path)[0])
    if not (found := candidates(sheet.headers, _RATE)):
        raise DataError(f"{sheet.name} has no column of funding rates among {sheet.listed()}.")
    time = read_times(sheet, sheet.cells[:1], None, timezone)[0].cast(pl.Datetime("us", timezone or "UTC"))
    rate = read_numbers(sheet, [sheet.cells[found[0]]], ".")[0]
    # The exchange stamps a payment some milliseconds after its hour.
    return pl.select(
        time=time.dt.truncate("1m"), symbol=pl.lit(symbol), rate=rate.fill_nan(None)
    ).drop_nulls()
