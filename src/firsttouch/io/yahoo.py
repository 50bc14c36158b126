"""Bars from Yahoo Finance, through yfinance."""

import re
import warnings
from collections.abc import Iterable
from dataclasses import dataclass
from datetime import UTC, date, datetime, timedelta
from typing import Any
from zoneinfo import ZoneInfo

import polars as pl

from firsttouch.bars import to_polars
from firsttouch.bars.names import BAR_COLUMNS
from firsttouch.bars.times import nanoseconds, zone_of
from firsttouch.errors import DataError, SettingError, check_choice, missing_extra

# For bars within a day, how many days back Yahoo has them.
_DAYS_KEPT = {"1m": 30, **dict.fromkeys(("2m", "5m", "15m", "30m", "90m"), 60), "60m": 730, "1h": 730}
_DAYS_A_REQUEST = {"1m": 7}
_PERIODS = {"1wk": "1w", "1mo": "1mo", "3mo": "3mo"}
_INTERVALS = (*_DAYS_KEPT, "1d", *_PERIODS)
_OPEN_ON_SUNDAYS = "Asia/(Riyadh|Jerusalem|Qatar|Kuwait|Dubai)|Africa/Cairo"
_RATE_LIMITED = "Yahoo is limiting requests; try again in some minutes"


@dataclass(frozen=True)
class Downloaded:
    """The bars that came, and why each other symbol did not."""

    bars: pl.DataFrame
    missing: dict[str, str]
    notes: list[str]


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
        start: The first date; by default, as early as Yahoo has bars. It has those of 1m for 30 days, those
            of 1h for 730, and the others within a day for 60.
        end: The last date, which is included; by default, today.
        interval: The bar size: 1m, 2m, 5m, 15m, 30m, 60m, 90m, 1h, 1d, 1wk, 1mo or 3mo.

    Returns:
        `time, symbol, open, high, low, close, volume, adj_close`. Yahoo adjusts all prices for splits, and
        `adj_close` for dividends too. A bar that has not closed is left out, and a bar of a week or more
        has its last day as its date. A warning names any missing symbols; if all are, it is an error.

    Examples:
        >>> import firsttouch as ft
        >>> bars = ft.download(["AAPL", "MSFT"], start="2020-01-01")  # doctest: +SKIP
    """
    downloaded = fetch(symbols, start, end, interval)
    for note in downloaded.notes:
        warnings.warn(note, stacklevel=2)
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
    now = _now()
    spans, notes = _spans(first, last, interval, now.date())
    try:
        import yfinance
        from yfinance.exceptions import YFRateLimitError
    except ImportError:
        raise missing_extra("yfinance", "Downloading") from None
    frames = []
    missing: dict[str, str] = {}
    # By default a failure is a line in a log and an empty table. `yfinance.download` never tells the reason.
    hidden, yfinance.config.debug.hide_exceptions = yfinance.config.debug.hide_exceptions, False
    try:
        for at, name in enumerate(names):
            try:
                bars = _history(yfinance.Ticker(name), interval, spans, now)
            except YFRateLimitError:
                missing |= dict.fromkeys(names[at:], _RATE_LIMITED)
                break
            except Exception as error:  # its own errors, its HTTP library's, and those of a malformed reply
                missing[name] = " ".join(str(error).removeprefix(f"${name}: ").split())[:200] or repr(error)
                continue
            if last and interval in _PERIODS:
                bars = bars.filter(pl.col("time") <= last)
            if len(bars):
                frames.append(bars)
            else:
                missing[name] = "no finished bar in that period"
    finally:
        yfinance.config.debug.hide_exceptions = hidden
    if not frames:
        raise DataError(f"Nothing was downloaded. {_describe_missing(missing)}")
    notes += [_describe_missing(missing)] * bool(missing)
    return Downloaded(pl.concat(frames, how="diagonal_relaxed"), missing, notes)


def _describe_missing(missing: dict[str, str]) -> str:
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


def _now() -> datetime:
    return datetime.now(UTC)


def _spans(
    first: date | None, last: date | None, interval: str, today: date
) -> tuple[list[dict[str, str]], list[str]]:
    """The period of each request, within Yahoo's limits; and a note if that moves the start."""
    # yfinance leaves out its `end` day, and gives only one month unless it has a start or a period.
    end = {"end": str(last + timedelta(days=1))} if last else {}
    if interval not in _DAYS_KEPT:
        return [({"start": str(first)} if first else {"period": "max"}) | end], []
    # A date starts at its exchange's midnight, which can lie a day and a half before this hour.
    earliest = today - timedelta(days=_DAYS_KEPT[interval] - 2)
    limit = f"Yahoo has {interval} bars of the last {_DAYS_KEPT[interval]} days only"
    if last and last < earliest:
        raise SettingError(f"{limit}, and end is {last}. Ask for {earliest} or later, or for longer bars.")
    notes = [f"{limit}, so these start on {earliest}."] if first and first < earliest else []
    start, spans = max(first or earliest, earliest), []
    most = timedelta(days=_DAYS_A_REQUEST.get(interval, _DAYS_KEPT[interval] + 1))
    while start + most <= min(last or date.max, today + timedelta(days=1)):
        spans.append({"start": str(start), "end": str(start + most)})
        start += most
    end = end if last and last <= today else {}
    return [*spans, {"start": str(start)} | end], notes


def _history(ticker: Any, interval: str, spans: list[dict[str, str]], now: datetime) -> pl.DataFrame:
    """One symbol's finished bars. A request may fall on a weekend, so only all of them must not be empty."""
    from yfinance.exceptions import YFPricesMissingError

    replies: list[pl.DataFrame] = []
    for span in spans:
        try:
            reply = ticker.history(interval=interval, auto_adjust=False, actions=False, **span)
        except YFPricesMissingError:
            if not replies and span is spans[-1]:
                raise
            continue
        if reply["Close"].notna().any():
            replies.append(to_polars(reply, ticker.ticker, BAR_COLUMNS)[0])
            market = ticker.get_history_metadata()
            market = {name: market.get(name) for name in ("currentTradingPeriod", "instrumentType")}
    if not replies:
        return pl.DataFrame({"time": []}, {"time": pl.Date})
    bars = pl.concat(replies, how="diagonal_relaxed").fill_nan(None).drop_nulls("close")
    bars = _finished(bars, interval, market, now).with_columns(symbol=pl.lit(ticker.ticker))
    bars = bars.unique("time", keep="last", maintain_order=True)
    return bars.select(name for name in BAR_COLUMNS if name in bars.columns)


def _finished(bars: pl.DataFrame, interval: str, market: dict[str, Any], now: datetime) -> pl.DataFrame:
    """The bars that have closed, under their final times. yfinance stamps each start in the exchange's zone."""
    zone = zone_of(bars["time"]) or "UTC"
    today = now.astimezone(ZoneInfo(zone)).date()
    bell = (market["currentTradingPeriod"] or {}).get("regular", {}).get("end")
    if interval in _DAYS_KEPT:
        time = pl.col("time").dt.convert_time_zone("UTC")
        closed = time + timedelta(microseconds=nanoseconds(interval, "interval") // 1000) <= now
        # The last bar of a session may be a short one.
        closed |= time <= bell.astimezone(UTC) if bell and bell <= now else False
        return bars.filter(closed).with_columns(time)
    day = pl.col("time").dt.date()
    if interval in _PERIODS:
        following = (day if interval == "1wk" else day.dt.month_start()).dt.offset_by(_PERIODS[interval])
        day = pl.min_horizontal(following, day.shift(-1)) - timedelta(days=1)
        if market["instrumentType"] != "CRYPTOCURRENCY" and not re.fullmatch(_OPEN_ON_SUNDAYS, zone):
            day = day.dt.add_business_days(0, roll="backward")
    if bell is None:
        open_from = today
    elif now < bell:
        open_from = (bell - timedelta(seconds=1)).date()
    else:
        open_from = max(bell.date() + timedelta(days=1), today)
    return bars.with_columns(day).filter(pl.col("time") < open_from)
