"""Signals, features and brokers' lists."""

from datetime import date, datetime

import polars as pl
import pytest

import firsttouch as ft
from firsttouch.io.writing import write_table


def test_symbols_stay_as_written_while_missing_numbers_are_null(write):
    table = ft.read_table(write("ticker,sector,pe\nNA,45,NA\nTRUE,10,1.5\n0700,,n/a\nnull,45,\nnan,45,2\n"))
    assert table.to_dict(as_series=False) == {
        "symbol": ["NA", "TRUE", "0700", "null", "nan"],
        "sector": ["45", "10", None, "45", "45"],
        "pe": [None, 1.5, None, None, 2],
    }


@pytest.mark.parametrize(
    ("sides", "exits"),
    [
        ("1 -1 0", "true false FALSE"),
        ("+1.0 −1 0.0", "1 0 0.0"),
        ("Buy SELL hold", "Yes no N"),
        ("long short flat", "WAHR FALSCH falsch"),
    ],
)
def test_sides_and_exits_may_be_words(write, sides, exits):
    rows = "".join(
        f"2024-01-02,{side},{out}\n" for side, out in zip(sides.split(), exits.split(), strict=True)
    )
    table = ft.read_table(write(f"Date,Side,Exit\n{rows}"))
    assert table.drop("time").rows() == [(1, True), (-1, False), (0, False)]


@pytest.mark.parametrize(
    ("row", "message"),
    [
        ("2024-01-09,A,maybe,no,1", "side is 'maybe'"),
        ("2024-01-09,A,2,no,1", "side is '2'"),
        ("2024-01-09,A,short cover,no,1", "side is .short cover"),
        ("2024-01-09,A,1,later,1", "exit is 'later'"),
        ("2024-01-09,A,1,no,about 1", "score is 'about 1'"),
        (",A,1,no,1", "no time"),
        ("2024-01-09,,1,no,1", "no symbol"),
        ("2024-01-09,a,1,no,1", "spelled two ways"),
        ("2024-01-09,A,-", "cut off"),
    ],
)
def test_a_bad_row_is_refused_by_its_line(write, row, message):
    with pytest.raises(ft.DataError, match=rf"line 6\b.*{message}"):
        ft.read_table(write("time,symbol,side,exit,score\n" + "2024-01-02,A,1,no,0.5\n" * 4 + row))


def test_features_keep_their_names(write):
    names = [
        "value",
        "last",
        "vol",
        "size",
        "signal",
        "type",
        "Shares",
        "RSI (14)",
        "Volume (20)",
        "start",
        "max",
    ]
    table = ft.read_table(write(f"Date,{','.join(names)}\n2024-01-02{',1' * len(names)}\n"))
    assert table.columns == ["time", *names]
    assert table.row(0)[1:] == (1,) * len(names)


def test_a_brokers_fills_get_the_standard_names(write):
    table = ft.read_table(
        write(
            "Account statement\n\nTrade Date,Time,Action,Instrument,Shares,T. Price,Comm/Fee,Note\n"
            '01/31/2024,09:30:05,BOT,AAPL,"1,000",$185.50,(1.25),first\n'
            "02/01/2024,15:59:00,Sell Short,MSFT,20,$400.00,(1.00),\nTotal,,,,1020,,(2.25),\n"
        )
    )
    assert table.columns == ["time", "symbol", "side", "quantity", "price", "fee", "Note"]
    assert table.rows() == [
        (datetime(2024, 1, 31, 9, 30, 5), "AAPL", 1, 1000, 185.5, -1.25, "first"),
        (datetime(2024, 2, 1, 15, 59), "MSFT", -1, 20, 400, -1, None),
    ]


def test_closed_trades_share_one_order_of_day_and_month(write):
    header = "Open Time;Type;Size;Item;Open Price;Close Time;Close Price"
    table = ft.read_table(write(f"{header}\n02/01/2024;buy;0,5;EURUSD;1,095;15/01/2024;1,1\n"))
    assert table.row(0, named=True) == {
        "symbol": "EURUSD",
        "entry_time": date(2024, 1, 2),
        "side": 1,
        "quantity": 0.5,
        "entry_price": 1.095,
        "exit_time": date(2024, 1, 15),
        "exit_price": 1.1,
    }


def test_positions_and_a_universe_may_lack_dates(write):
    held = ft.read_table(write("Symbol,Qty,Entry Date,Avg Cost\nLOW,10,2024-01-02,9.5\nSUM,-5\nTotal,5,,\n"))
    assert held.rows() == [("LOW", 10, date(2024, 1, 2), 9.5), ("SUM", -5, None, None)]
    assert held.columns == ["symbol", "quantity", "entry_time", "entry_price"]
    members = ft.read_table(write("symbol,start,end\nA,2020-01-02,\nB,,\n"))
    assert members.schema == {"symbol": pl.String, "start": pl.Date, "end": pl.Date}


def test_columns_maps_other_names_and_catches_a_slip(write):
    path = write("When,Call,side\n2024-01-02,1,left\n")
    table = ft.read_table(path, columns={"side": "Call", "close": "Px"})
    assert table.row(0, named=True) == {"time": date(2024, 1, 2), "side": 1, "side (own)": "left"}
    with pytest.raises(ft.SettingError, match="Did you mean 'Call'"):
        ft.read_table(path, columns={"side": "Calll"})


@pytest.mark.parametrize("ending", ["csv", "parquet"])
def test_what_is_written_reads_back_the_same(tmp_path, ending):
    table = pl.DataFrame(
        {"symbol": ["=1+1", "@ES", "'-x", "'a"], "=name": [-1.5, 2, None, 4], "up": [True] * 4}
    )
    write_table(table, tmp_path / f"table.{ending}")
    assert ft.read_table(tmp_path / f"table.{ending}").equals(table)


def test_a_list_of_positions_may_be_empty_but_signals_may_not(write):
    held = ft.read_table(write("symbol,quantity,entry_time,entry_price\n"))
    assert held.shape == (0, 4)
    with pytest.raises(ft.DataError, match="no rows"):
        ft.read_table(write("time,symbol,side\n"))


@pytest.mark.parametrize("cells", ["1,0,-1,1", "buy,flat,sell,buy"])
def test_a_wide_table_keeps_tickers_that_look_like_our_names(write, cells):
    table = ft.read_table(write(f"Date,AAPL,LOW,OPEN,SYM\n2024-01-02,{cells}\n"))
    assert table.columns == ["time", "AAPL", "LOW", "OPEN", "SYM"]
    assert ft.read_table(write("DATE,SYM,LOW\n2024-01-02,AAPL,9\n")).columns == ["time", "symbol", "low"]


def test_positions_may_have_a_spreadsheets_serial_dates(write):
    held = ft.read_table(write("symbol,quantity,entry_time\nA,1,44999\n"))
    assert held["entry_time"][0] == date(2023, 3, 14)


def test_a_trades_number_is_never_taken_for_its_time(write):
    table = ft.read_table(
        write("agg_trade_id,price,quantity,transact_time\n2500000001,9.5,1,1704153600500\n")
    )
    assert str(table["time"][0]) == "2024-01-02 00:00:00.500000+00:00"
    assert table["agg_trade_id"][0] == 2500000001
    assert "time" not in ft.read_table(write("tradeId,price,quantity\n2500000001,9.5,1\n")).columns
