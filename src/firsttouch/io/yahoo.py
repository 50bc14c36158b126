"""Bars from Yahoo Finance, through yfinance."""

import re
import warnings
from collections.abc import Iterable
from dataclasses import dataclass
from datetime import date, timedelta
from typing import Any

import polars as pl

from firsttouch.bars import to_polars
from firsttouch.bars.names import BAR_COLUMNS
from firsttouch.errors import DataError, SettingError, check_choice, missing_extra

_WITHIN_A_DAY = ("1m", "2m", "5m", "15m", "30m", "60m", "90m", "1h")
_INTERVALS = (*_WITHIN_A_DAY, "1d", "1wk", "1mo", "3mo")
_RATE_LIMITED = "Yahoo is limiting requests; try again in some minutes"


@dataclass(frozen=True)
class Downloaded:
    """The bars that came, and why each other symbol did not."""

    bars: pl.DataFrame
    missing: dict[str, str]


def download(
    symbols: str | Iterable[str],
    *,
    start: str | date | None = None,
    end: str | date | None = None,
    interval: str = "1d",
) -> pl.DataFrame:
    """Download bars from Yahoo Finance. It needs the yfinance extra.

    Args:
        symbols: Yahoo's symbols, such as `["AAPL", "SAP.DE"]`.
        start: The first date; by default, as early as Yahoo has bars.
        end: The last date, which is included; by default, today.
        interval: The bar size: 1m, 2m, 5m, 15m, 30m, 60m, 90m, 1h, 1d, 1wk, 1mo or 3mo.

    Returns:
        `time, symbol, open, high, low, close, volume, adj_close`. Yahoo adjusts all prices for splits, and
        `adj_close` for dividends too. A warning names any missing symbols; if all are, it is an error.

    >>> import firsttouch as ft
    >>> bars = ft.download(["AAPL", "MSFT"], start="2020-01-01")  # doctest: +SKIP
    """
    downloaded = fetch(symbols, start, end, interval)
    if downloaded.missing:
        warnings.warn(describe_missing(downloaded.missing), stacklevel=2)
    return downloaded.bars


def fetch(
    symbols: str | Iterable[str], start: str | date | None, end: str | date | None, interval: str
) -> Downloaded:
    """`download`, with the missing symbols as a result and not a warning."""
    given = [symbols] if isinstance(symbols, str) else symbols
    names = sorted({name.upper() for text in given for name in re.split(r"[,\s]+", text) if name})
    if not names:
        raise SettingError("There is nothing to download. Name at least one symbol, such as AAPL.")
    check_choice("interval", interval, _INTERVALS)
    first, last = _as_date("start", start), _as_date("end", end)
    if first and last and first > last:
        raise SettingError(f"start is {first}, which is after end, {last}. Swap them.")
    try:
        import yfinance
        from yfinance.exceptions import YFRateLimitError
    except ImportError:
        raise missing_extra("yfinance", "Downloading") from None
    # yfinance leaves out its `end` day, and gives only one month unless it has a start or a period.
    span = {"start": str(first)} if first else {"period": "max"}
    span |= {"end": str(last + timedelta(days=1))} if last else {}
    frames = []
    missing: dict[str, str] = {}
    # By default a failure is a line in a log and an empty table. `yfinance.download` never tells the reason.
    hidden, yfinance.config.debug.hide_exceptions = yfinance.config.debug.hide_exceptions, False
    try:
        for at, name in enumerate(names):
            try:
                reply = yfinance.Ticker(name).history(
                    interval=interval, auto_adjust=False, actions=False, **span
                )
            except YFRateLimitError:
                missing |= dict.fromkeys(names[at:], _RATE_LIMITED)
                break
            except Exception as error:  # its own errors, its HTTP library's, and those of a malformed reply
                missing[name] = " ".join(str(error).removeprefix(f"${name}: ").split())[:200] or repr(error)
                continue
            if reply["Close"].notna().any():
                frames.append(_as_bars(reply, name, interval))
            else:
                missing[name] = "no bars in that period"
    finally:
        yfinance.config.debug.hide_exceptions = hidden
    if not frames:
        raise DataError(f"Nothing was downloaded. {describe_missing(missing)}")
    return Downloaded(pl.concat(frames, how="diagonal_relaxed"), missing)


def describe_missing(missing: dict[str, str]) -> str:
    """Every missing symbol, grouped by the reason."""
    reasons: dict[str, list[str]] = {}
    for symbol, reason in missing.items():
        reasons.setdefault(reason, []).append(symbol)
    listed = [f"{', '.join(names)} ({reason})" for reason, names in reasons.items()]
    return f"Missing: {'; '.join(listed)}."


def _as_date(name: str, value: str | date | None) -> date | None:
    try:
        return None if value is None else date.fromisoformat(str(value)[:10])
    except ValueError:
        raise SettingError(f"{name} is {value!r}. Write a date like 2020-01-31.") from None


def _as_bars(reply: Any, symbol: str, interval: str) -> pl.DataFrame:
    """yfinance stamps a bar in its exchange's zone, and a daily one at midnight there."""
    bars = to_polars(reply, symbol, BAR_COLUMNS)[0].fill_nan(None).drop_nulls("close")
    time = (
        pl.col("time").dt.convert_time_zone("UTC") if interval in _WITHIN_A_DAY else pl.col("time").dt.date()
    )
    bars = bars.with_columns(time, symbol=pl.lit(symbol)).unique("time", keep="last", maintain_order=True)
    return bars.select(name for name in BAR_COLUMNS if name in bars.columns)
