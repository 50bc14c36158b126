"""Downloading, with the real yfinance reading replies that are written here. Nothing goes to the network."""

import json
import sys
from datetime import date, datetime, timedelta
from types import SimpleNamespace
from zoneinfo import ZoneInfo

import pytest

import firsttouch as ft
from firsttouch.io import yahoo

yfinance = pytest.importorskip("yfinance")
ZONES = {"AAPL": "America/New_York", "7203.T": "Asia/Tokyo", "ZM": "America/New_York"}

NEW_YORK = ZoneInfo("America/New_York")


def chart(symbol):
    if symbol not in ZONES:
        return {"result": None, "error": {"code": "Not Found", "description": "No data found"}}
    stamps = [
        int(datetime(2024, 1, day, 9, 30, tzinfo=ZoneInfo(ZONES[symbol])).timestamp()) for day in (4, 5)
    ]
    meta = {"currency": "USD", "instrumentType": "EQUITY", "exchangeTimezoneName": ZONES[symbol]}
    quote = {"open": [10, 11], "high": [12, 13], "low": [9, 10], "close": [11.0, 12.0], "volume": [5, 6]}
    indicators = {"quote": [quote], "adjclose": [{"adjclose": [5.5, 12.0]}]}
    meta |= {"validRanges": ["1d", "max"], "priceHint": 2}
    return {"result": [{"meta": meta, "timestamp": stamps, "indicators": indicators}], "error": None}


@pytest.fixture(autouse=True)
def requests(monkeypatch):
    """Stands in for the one class through which yfinance reaches Yahoo, and for its cache on disk."""
    asked = []

    def get(self, url, params=None, timeout=None):
        symbol = url.rpartition("/")[2]
        asked.append((symbol, dict(params)))
        if symbol == "BUSY":
            raise yfinance.exceptions.YFRateLimitError
        reply = {"chart": chart(symbol)}
        return SimpleNamespace(text=json.dumps(reply), json=lambda: reply, raise_for_status=lambda: None)

    def unexpected(*arguments, **keywords):
        pytest.fail("yfinance tried to reach the network")

    for method in ("get", "cache_get"):
        monkeypatch.setattr(yfinance.data.YfData, method, get)
    monkeypatch.setattr(yfinance.data.YfData, "_make_request", unexpected)
    no_cache = SimpleNamespace(lookup=lambda key: None, store=lambda key, value: None)
    monkeypatch.setattr(yfinance.cache, "get_tz_cache", lambda: no_cache)
    return asked


def test_bars_keep_their_exchanges_date_and_both_closes(requests):
    bars = ft.download(["aapl", "7203.T"], start="2024-01-04", end=date(2024, 1, 5))
    assert bars.columns == ["time", "symbol", "open", "high", "low", "close", "volume", "adj_close"]
    assert bars.row(0) == (date(2024, 1, 4), "7203.T", 10, 12, 9, 11, 5, 5.5)
    assert bars["time"].to_list() == [date(2024, 1, 4), date(2024, 1, 5)] * 2
    assert requests[-1][1]["period2"] == datetime(2024, 1, 6, tzinfo=ZoneInfo(ZONES["AAPL"])).timestamp()
    assert yfinance.config.debug.hide_exceptions


@pytest.mark.parametrize("end", [None, "2024-01-05"])
def test_with_no_start_all_the_history_is_asked_for(requests, end):
    ft.download("AAPL", end=end)
    assert requests[-1][1]["period1"] < 0


def test_a_partial_download_warns_of_the_missing_symbols():
    with pytest.warns(UserWarning, match=r"Missing: NOPE \(possibly delisted"):
        assert set(ft.download("AAPL NOPE ZM", start="2024-01-01")["symbol"]) == {"AAPL", "ZM"}


def test_a_rate_limit_stops_the_requests(requests):
    with pytest.raises(ft.DataError, match=r"Nothing was downloaded.*BUSY, ZM \(Yahoo is limiting"):
        ft.download(["BUSY", "ZM"], start="2024-01-01")
    assert {symbol for symbol, _ in requests} == {"BUSY"}


def test_the_command_writes_a_file_that_a_partial_download_never_replaces(command, tmp_path):
    out = tmp_path / "bars.csv"
    assert command("download", "AAPL", "ZM", "--start", "2024-01-01", "--out", out).code == 0
    ran = command("download", "AAPL", "NOPE", "--start", "2024-01-01", "--out", out)
    assert ran.code == 1
    assert "Missing: NOPE" in ran.err
    assert ft.read_bars(out)["close"].to_list() == [5.5, 12, 5.5, 12]
    assert len(ft.read_bars(tmp_path / "bars.partial.csv")) == 2


@pytest.mark.parametrize("flags", [("--start", "1/2/24"), ("--interval", "2d"), ("--out", "bars.json")])
def test_a_bad_setting_is_refused_before_any_request(command, requests, flags):
    assert command("download", "AAPL", *flags).code == 1
    assert not requests


def test_the_missing_extra_is_named(monkeypatch):
    monkeypatch.setitem(sys.modules, "yfinance", None)
    with pytest.raises(ft.FirstTouchError, match="yfinance extra"):
        ft.download("AAPL")


def moment(text):
    return datetime.fromisoformat(text).replace(tzinfo=NEW_YORK)


@pytest.fixture
def market(monkeypatch):
    """Sets the clock, and the starts of the bars that Yahoo sends, with the session that it calls current."""

    def set_up(now, starts, session=None, kind="EQUITY"):
        day = session or now[:10]
        hours = {"start": f"{day} 09:30", "end": f"{day} 16:00"}
        period = {name: int(moment(time).timestamp()) for name, time in hours.items()}
        period |= {"timezone": "EST", "gmtoffset": -18000}
        first = chart("AAPL")["result"][0]
        quote = {name: values[:1] * len(starts) for name, values in first["indicators"]["quote"][0].items()}

        def written(symbol):
            meta = {"instrumentType": kind, "currentTradingPeriod": {"regular": dict(period)}}
            stamps = [int(moment(start).timestamp()) for start in starts]
            result = {"meta": first["meta"] | meta, "timestamp": stamps, "indicators": {"quote": [quote]}}
            return {"result": [result], "error": None}

        monkeypatch.setitem(globals(), "chart", written)
        monkeypatch.setattr(yahoo, "_now", lambda: moment(now).astimezone(ZoneInfo("UTC")))

    return set_up


@pytest.mark.parametrize(
    ("now", "session", "days"),
    [
        ("2024-01-05 09:31", None, [4]),
        ("2024-01-05 15:59", None, [4]),
        ("2024-01-05 16:01", None, [4, 5]),
        ("2024-01-05 23:00", "2024-01-08", [4, 5]),
        ("2024-01-06 12:00", "2024-01-05", [4, 5]),
    ],
)
def test_todays_bar_is_left_out_until_the_session_ends(market, now, session, days):
    market(now, ["2024-01-04 09:30", "2024-01-05 09:30"], session)
    assert ft.download("AAPL", start="2024-01-01")["time"].dt.day().to_list() == days


@pytest.mark.parametrize(("now", "count"), [("15:29", 1), ("15:45", 2), ("16:01", 3)])
def test_an_hour_that_has_not_ended_is_left_out(market, now, count):
    market(f"2024-01-05 {now}", [f"2024-01-05 {hour}:30" for hour in (13, 14, 15)])
    assert len(ft.download("AAPL", interval="1h")) == count


@pytest.mark.parametrize(
    ("interval", "kind", "starts", "ends"),
    [
        ("1wk", "EQUITY", ["2024-03-18", "2024-03-25", "2024-04-01"], ["2024-03-22", "2024-03-29"]),
        ("1wk", "CRYPTOCURRENCY", ["2024-03-18", "2024-03-25", "2024-04-01"], ["2024-03-24", "2024-03-31"]),
        ("1mo", "EQUITY", ["2024-02-01", "2024-03-01", "2024-04-01"], ["2024-02-29", "2024-03-29"]),
        ("3mo", "EQUITY", ["2023-10-01", "2024-01-01", "2024-04-01"], ["2023-12-29", "2024-03-29"]),
    ],
)
def test_longer_bars_are_dated_at_their_end_once_it_has_come(market, interval, kind, starts, ends):
    market("2024-04-03 17:00", starts, kind=kind)
    assert ft.download("AAPL", interval=interval)["time"].cast(str).to_list() == ends


@pytest.mark.parametrize(("interval", "kept", "at_once"), [("1m", 30, 8), ("5m", 60, 60), ("1h", 730, 730)])
def test_requests_stay_within_yahoos_limits(market, requests, interval, kept, at_once):
    market("2024-01-05 17:00", ["2024-01-03 10:00"])
    with pytest.warns(UserWarning, match=f"last {kept} days only"):
        ft.download("AAPL", start="2020-01-01", end="2024-01-04", interval=interval)
    spans = [(asked["period1"], asked["period2"]) for _, asked in requests if "period1" in asked]
    oldest = moment("2024-01-05 17:00") - timedelta(days=kept)
    assert 0 < spans[0][0] - oldest.timestamp() < 3 * 86_400
    assert [start for start, _ in spans[1:]] == [end for _, end in spans[:-1]]
    assert spans[-1][1] == moment("2024-01-05").timestamp()
    assert max(end - start for start, end in spans) <= at_once * 86_400
    with pytest.raises(ft.SettingError, match=f"last {kept} days only"):
        ft.download("AAPL", end="2020-01-01", interval=interval)
