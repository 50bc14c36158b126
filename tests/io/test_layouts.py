"""The same two bars, as many vendors and spreadsheets would write them."""

import gzip
import zipfile
from datetime import date, datetime, time

import polars as pl
import pytest
import xlsxwriter

import firsttouch as ft
from firsttouch.io.writing import write_table

HEADER = "Date,Open,High,Low,Close,Volume"
FIRST, SECOND = "2024-01-30,1200.5,1210,1190.25,1205.75,1500000", "2024-01-31,1206,1230.5,1201,1228.25,2500"
CLEAN = f"{HEADER}\n{FIRST}\n{SECOND}\n"
BARS = pl.DataFrame(
    {
        "time": [date(2024, 1, 30), date(2024, 1, 31)],
        "open": [1200.5, 1206],
        "high": [1210.0, 1230.5],
        "low": [1190.25, 1201],
        "close": [1205.75, 1228.25],
        "volume": [1.5e6, 2500],
    }
)


def under(header):
    return CLEAN.replace(HEADER, header)


SAME = {
    "clean": CLEAN,
    "tabs": CLEAN.replace(",", "\t"),
    "pipes": CLEAN.replace(",", "|"),
    "semicolons": CLEAN.replace(",", ";"),
    "aligned with spaces": CLEAN.replace(",", "   "),
    "padded": CLEAN.replace(",", " , "),
    "windows": CLEAN.replace("\n", "\r\n"),
    "old mac": CLEAN.replace("\n", "\r"),
    "doubled returns": CLEAN.replace("\n", "\r\r\n"),
    "no last line break": CLEAN.strip(),
    "newest first": f"{HEADER}\n{SECOND}\n{FIRST}\n",
    "no header": f"{FIRST}\n{SECOND}\n",
    "title and no header": f"Prices of today\n{FIRST}\n{SECOND}\n",
    "title": f"My prices\n\n{CLEAN}",
    "details": f"Symbol,AAA\nDate,2024-02-01\nName,Some company\n\n{CLEAN}",
    "separator line": "sep=;\n" + CLEAN.replace(",", ";"),
    "blank lines": f"\n\n{HEADER}\n\n{FIRST}\n  \n,,,,,\n{SECOND}\n\n",
    "units": f"{HEADER}\n,USD,USD,USD,USD,shares\n{FIRST}\n{SECOND}\n",
    "total": CLEAN + "Total,,,,,1502500\n",
    "footer": CLEAN + '"Downloaded from a site, as of 02-01-2024"\n2 rows\n',
    "long footer": CLEAN + "Prices, as shown, may be late, wrong, odd, old, new, or missing\n",
    "two files joined": f"{HEADER}\n{FIRST}\n{HEADER}\n{SECOND}\n",
    "null row": CLEAN + "2024-02-01,null,null,null,null,null\n",
    "date alone": CLEAN + "2024-02-01\n",
    "trailing separators": f"{HEADER}\n{FIRST},\n{SECOND},\n",
    "trailing separator in the header": f"{HEADER},\n{FIRST}\n{SECOND}\n",
    "lines in quotes": "".join(f'"{line}"\n' for line in CLEAN.splitlines()),
    "spaces before quotes": "".join('"' + line.replace(",", '", "') + '"\n' for line in CLEAN.splitlines()),
    "row numbers": f",{HEADER}\n0,{FIRST}\n1,{SECOND}\n",
    "unnamed dates": under(",Open,High,Low,Close,Volume"),
    "unknown name for dates": under("When,Open,High,Low,Close,Volume"),
    "numbered": under("date,1. open,2. high,3. low,4. close,5. volume"),
    "bracketed": under("<DATE>,<OPEN>,<HIGH>,<LOW>,<CLOSE>,<VOL>"),
    "with currency": under("Date,Open (USD),High (USD),Low (USD),Close (USD),Volume BTC"),
    "letters": under("t,o,h,l,c,v"),
    "terminal": under("Dates,PX_OPEN,PX_HIGH,PX_LOW,PX_LAST,PX_VOLUME"),
    "german": (
        "Datum;Eröffnung;Hoch;Tief;Schlusskurs;Stücke\n"
        "30.01.2024;1.200,5;1.210;1.190,25;1.205,75 €;1.500.000\n"
        "31.01.2024;1.206;1.230,5;1.201;1.228,25 €;2.500\n"
    ),
    "french": (
        "Date;Ouverture;Plus haut;Plus bas;Clôture;Volume\n"
        "30 janv. 2024;1\u00a0200,5;1 210;1 190,25;1 205,75;1,5M\n"
        "31 janv. 2024;1 206;1 230,5;1 201;1 228,25;2,5K\n"
    ),
    "spanish": (
        '"Fecha","Último","Apertura","Máximo","Mínimo","Vol.","% var."\n'
        '"31 de enero de 2024","1.228,25","1.206,00","1.230,50","1.201,00","2,50K","1,87%"\n'
        '"30 de enero de 2024","1.205,75","1.200,50","1.210,00","1.190,25","1,50M","-0,10%"\n'
    ),
    "dollars and lakhs": (
        "Date,Prev Close,Close/Last,Volume,Open,High,Low\n"
        '01/30/2024,$1,"$1,205.75","15,00,000","$1,200.50","$1,210","$1,190.25"\n'
        '01/31/2024,$1,"$1,228.25","2,500","$1,206.00","$1,230.50","$1,201"\n'
    ),
    "swiss": CLEAN.replace(",12", ",CHF 1'2"),
    "midnight in a second column": (
        under("Date,Time,Open,High,Low,Close,Volume").replace("-30,", "-30,000000,").replace("-31,", "-31,0,")
    ),
    "a note of two lines": f'{HEADER},Note\n{FIRST},"one,\ntwo"\n{SECOND},\n',
}


@pytest.mark.parametrize("name", SAME)
def test_every_layout_gives_the_same_bars(write, name):
    assert ft.read_bars(write(SAME[name])).equals(BARS)


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16", "cp1252"])
@pytest.mark.parametrize("name", ["german", "french", "spanish"])
def test_the_encoding_does_not_matter(write, name, encoding):
    assert ft.read_bars(write(SAME[name], encoding=encoding)).equals(BARS)


@pytest.mark.parametrize("writer", ["write_parquet", "write_ipc", "write_ipc_stream", "write_excel"])
def test_the_content_tells_the_format(tmp_path, writer):
    getattr(BARS, writer)(tmp_path / "bars.xlsx")
    assert ft.read_bars(tmp_path / "bars.xlsx").equals(BARS)


def test_a_workbook_may_have_a_cover_a_title_a_total_and_times_of_day(tmp_path):
    with xlsxwriter.Workbook(tmp_path / "book.xlsx") as book:
        book.add_worksheet("Cover").write_column(0, 0, ["About", 2024])
        sheet = book.add_worksheet("Prices")
        sheet.write(1, 1, "Prices")
        sheet.write_row(3, 1, ["Date", "Time", "Symbol", "Close"])
        for row, close in ((4, 0.0000123456789), (5, 0.0000123456781)):
            sheet.write_datetime(row, 1, date(2024, 1, 2), book.add_format({"num_format": "dd/mm/yyyy"}))
            sheet.write_datetime(row, 2, time(9, 26 + row), book.add_format({"num_format": "hh:mm"}))
            sheet.write_row(row, 3, [7203, close])
        sheet.write_row(6, 1, ["Total", None, None, 1])
    assert ft.read_bars(tmp_path / "book.xlsx").rows() == [
        (datetime(2024, 1, 2, 9, 30), "7203", 0.0000123456789),
        (datetime(2024, 1, 2, 9, 31), "7203", 0.0000123456781),
    ]


def test_an_error_in_a_workbook_names_the_row_that_excel_shows(tmp_path):
    with xlsxwriter.Workbook(tmp_path / "book.xlsx") as book:
        sheet = book.add_worksheet()
        for row, cells in enumerate([["Date", "Close"], ["2024-01-02", 1.5], ["2024-01-03", "soon"]], 2):
            sheet.write_row(row, 0, cells)
    with pytest.raises(ft.DataError, match="row 5: Close is 'soon'"):
        ft.read_bars(tmp_path / "book.xlsx")


def test_archives_are_unpacked(write, tmp_path):
    assert ft.read_bars(write(gzip.compress(CLEAN.encode()), "bars.csv.gz")).equals(BARS)
    with zipfile.ZipFile(tmp_path / "one.zip", "w", zipfile.ZIP_DEFLATED) as archive:
        archive.writestr("prices/AAA.csv", CLEAN)
        archive.writestr("prices/AAA.txt", "A status report")
        archive.writestr("__MACOSX/prices/._AAA.csv", b"\0\5")
    assert ft.read_bars(tmp_path / "one.zip").equals(BARS)
    with zipfile.ZipFile(tmp_path / "one.zip", "a") as archive:
        archive.writestr("prices/BBB.csv", CLEAN)
    assert ft.read_bars(tmp_path / "one.zip")["symbol"].to_list() == ["AAA", "AAA", "BBB", "BBB"]


def test_among_several_files_the_name_is_the_symbol(write, tmp_path):
    files = [
        write(SAME["german"], "in [1]/NA.CSV"),
        write(gzip.compress(CLEAN.encode()), "in [1]/BRK.B.csv.gz"),
    ]
    write("Notes", "in [1]/README.txt")
    expected = pl.concat(
        BARS.select("time", pl.lit(s).alias("symbol"), pl.exclude("time")) for s in ("BRK.B", "NA")
    )
    for source in (tmp_path / "in [1]", files, str(tmp_path / "in*" / "*")):
        assert ft.read_bars(source).equals(expected)
    assert ft.read_bars(files[:1]).equals(BARS)
    assert ft.read_bars(tmp_path / "*" / "N*")["symbol"].to_list() == ["NA", "NA"]


@pytest.mark.parametrize(
    "header",
    [
        "Price,Close,Close,Volume,Volume\nTicker,C,0700.HK,C,0700.HK\nDate,,,,",
        ",Close,Close,Volume,Volume\n,C,0700.HK,C,0700.HK\nDate,,,,",
        "Price,Close,,Volume,\nTicker,C,0700.HK,C,0700.HK",
        "Ticker,C,0700.HK,C,0700.HK\nPrice,Close,Close,Volume,Volume\nDate,,,,",
        "Date,C.Close,0700.HK.Close,C.Volume,0700.HK.Volume",
        "Date,Close_C,Close_0700.HK,Volume_C,Volume_0700.HK",
    ],
)
def test_symbols_may_stand_side_by_side(write, header):
    bars = ft.read_bars(write(f"{header}\n2024-01-02,50.5,300.5,10,20\n2024-01-03,51.5,,11,\n"))
    assert bars.drop("time").rows() == [("0700.HK", 300.5, 20), ("C", 50.5, 10), ("C", 51.5, 11)]


@pytest.mark.parametrize(
    ("day", "end"), [("45297", ""), ("2024-01-06", ",")], ids=["serial", "trailing comma"]
)
def test_two_header_rows_survive_a_spreadsheet(write, day, end):
    lines = ["Price,Close,Close", "Ticker,BTC,ETH", "Date,,", f"{day},50.5,3.5"]
    bars = ft.read_bars(write("".join(f"{line}{end}\n" for line in lines)))
    assert bars.rows() == [(date(2024, 1, 6), "BTC", 50.5), (date(2024, 1, 6), "ETH", 3.5)]


def test_a_row_of_units_does_not_pass_for_metatraders_volume(write):
    bars = ft.read_bars(write("<DATE>,<CLOSE>,<TICKVOL>,<VOL>\n,-,-,-\n2024.01.02,1.5,167,0\n"))
    assert bars["volume"].to_list() == [167]


def test_a_wide_table_of_closes_may_hold_tickers_that_are_words(write):
    bars = ft.read_bars(write("Date,C,LOW,NA,0700\n2024-01-02,1.5,2,3,4\n"))
    assert bars.drop("time").rows() == [("0700", 4), ("C", 1.5), ("LOW", 2), ("NA", 3)]


def test_unknown_names_are_not_taken_for_tickers(write):
    path = write("Day,Px,Turnover\n2024-01-02,1.5,200\n")
    with pytest.raises(ft.DataError, match=r"no close column among 'Day', 'Px', 'Turnover'.*--columns"):
        ft.read_bars(path)
    assert ft.read_bars(path, columns={"close": "px"}).rows() == [(date(2024, 1, 2), 1.5)]
    assert ft.read_bars(path, columns={"Px": "close", "Turnover": "volume"}).row(0)[1:] == (1.5, 200)
    assert ft.read_bars(path, columns={"close": "*"})["symbol"].to_list() == ["Px", "Turnover"]


@pytest.mark.parametrize("columns", [{"close": "Px"}, {"clsoe": "Px"}, "close=Px"])
def test_a_mapping_that_matches_nothing_is_refused(write, columns):
    with pytest.raises(ft.SettingError, match="columns"):
        ft.read_bars(write(CLEAN), columns=columns)


def test_columns_with_no_header_can_be_numbered(write):
    path = write("1,7.5,3,22.5,1704189600000\n2,7.6,1,7.6,1704189600001\n")
    with pytest.raises(ft.DataError, match="no header"):
        ft.read_bars(path)
    assert ft.read_bars(path, columns={"time": "5", "close": "2"})["close"].to_list() == [7.5, 7.6]


def test_a_symbol_and_a_packed_time_may_lead_a_file_with_no_header(write):
    bars = ft.read_bars(write("TRUE,20240102,093000,10,12,9,11,5\nTRUE,20240102,100000,11,12,9,10,6\n"))
    assert bars.row(1) == (datetime(2024, 1, 2, 10), "TRUE", 11, 12, 9, 10, 6)


@pytest.mark.parametrize("ending", ["csv", "parquet"])
def test_adjusted_bars_survive_being_written_and_read(write, tmp_path, ending):
    path = write("Date,Ticker,Open,Close,Adj Close\n2024-01-03,=A,22,20,20\n2024-01-02,=A,8,10,5\n")
    assert ft.read_bars(path, adjust=False).select("close", "adj_close").rows() == [(10, 5), (20, 20)]
    bars = ft.read_bars(path)
    assert bars.select("symbol", "open", "close", "raw_close").rows() == [
        ("=A", 4, 5, 10),
        ("=A", 22, 20, 20),
    ]
    write_table(bars, tmp_path / f"again.{ending}")
    assert ft.read_bars(tmp_path / f"again.{ending}").equals(bars)


def test_trades_lose_no_row_and_a_newest_first_file_is_reversed(write):
    rows = ["2024-01-02 09:30:00,10,5", "2024-01-02 09:30:00,10,5", "2024-01-02 09:30:00,11,1"]
    rows.append("2024-01-02 09:30:01,12,1")
    for ordered in (rows, rows[::-1]):
        bars = ft.read_bars(write("\n".join(["time,price,size", *ordered])))
        assert bars.select("close", "volume").rows() == [(10, 5), (10, 5), (11, 1), (12, 1)]


def test_an_adjusted_close_with_no_header_is_no_volume(write):
    bars = ft.read_bars(write("2024-01-02,10,12,9,10,5,1000\n2024-01-03,10,12,9,12,6,900\n"))
    assert bars.select("close", "volume").rows() == [(5, 1000), (6, 900)]
    bars = ft.read_bars(write("1704189600,10,12,9,10,5,3\n1704189660,10,12,9,12,1.5,2\n"))
    assert bars.select("close", "volume").rows() == [(10, 5), (12, 1.5)]


def test_an_epoch_under_an_unknown_name_is_found(write):
    bars = ft.read_bars(write("market_cap_id,close,window_start\n7,2,1704189660\n7,1,1704189600\n"))
    assert bars["close"].to_list() == [1, 2]


@pytest.mark.parametrize(
    "rows",
    [
        "2024-01-30,1190.25,1210,1200.5,1205.75,1500000\n2024-01-31,1201,1230.5,1206,1228.25,2500",
        "2024-01-30,1200.5,1205.75,1210,1190.25,1500000\n2024-01-31,1206,1228.25,1230.5,1201,2500",
        CLEAN.partition("\n")[2].replace(",1500000", ",1203,1500000,7").replace(",2500", ",1220,2500,9"),
        "日期,开盘,收盘,最高,最低,成交量,成交额\n"
        "2024-01-30,1200.5,1205.75,1210,1190.25,1500000,7\n2024-01-31,1206,1228.25,1230.5,1201,2500,9",
    ],
    ids=["coinbase", "kucoin", "kraken", "akshare"],
)
def test_prices_may_come_in_another_vendors_order(write, rows):
    assert ft.read_bars(write(rows)).equals(BARS)


def test_names_in_an_unknown_script_are_no_tickers(write):
    with pytest.raises(ft.DataError, match="--columns"):
        ft.read_bars(write("날짜,시가,종가\n2024-01-02,1,2\n"))


def test_crsps_factor_undoes_a_split_and_its_minus_marks_a_quote(write):
    rows = "date,BIDLO,ASKHI,PRC,OPENPRC,CFACPR\n20240513,99,101,100,99.5,2\n20240514,49,51,-50,,1\n"
    assert ft.read_bars(write(rows)).drop("time", "split").rows() == [
        (49.75, 50.5, 49.5, 50, 100),
        (None, 51, 49, 50, 50),
    ]


def test_a_ticker_is_preferred_to_crsps_number(write):
    assert ft.read_bars(write("PERMNO,date,TICKER,PRC\n10001,20240513,AAA,100\n"))["symbol"].to_list() == [
        "AAA"
    ]


def test_metatraders_spread_in_points_becomes_a_price(write):
    rows = "2024-01-02,1.10432,7,15\n2024-01-03,1.1035,9,8\n"
    in_points = ft.read_bars(write(f"<DATE>,<CLOSE>,<TICKVOL>,<SPREAD>\n{rows}"))
    assert in_points["spread"].to_list() == pytest.approx([0.00015, 0.00008])
    assert ft.read_bars(write("date,close,spread\n2024-01-02,50,0.02\n"))["spread"].to_list() == [0.02]


@pytest.mark.parametrize("offset", ["+09:00", "-05:00", ""])
@pytest.mark.parametrize("live_day", [16, 17])
def test_a_live_row_after_daily_bars_is_left_out(write, offset, live_day):
    rows = [f"2024-05-{day} 00:00:00{offset},10" for day in range(13, 17)]
    bars = ft.read_bars(write("\n".join(["Date,Close", *rows, f"2024-05-{live_day} 15:00:01{offset},11\n"])))
    assert bars.select(pl.col("time").dt.day(), "close").rows() == [(day, 10) for day in range(13, 17)]


@pytest.mark.parametrize("step", [1, -1])
@pytest.mark.parametrize("clocks", ["00:30 01:00 01:30 01:00 01:30 02:00", "00:00 01:00 01:00 02:00"])
def test_the_order_of_the_rows_settles_the_hour_that_comes_twice(write, clocks, step):
    rows = [f"2023-11-05 {clock},{100 + at}" for at, clock in enumerate(clocks.split())]
    path = write("\n".join(["time,close", *rows[::step], ""]))
    bars = ft.read_bars(path, timezone="America/New_York")
    assert bars["close"].to_list() == list(range(100, 100 + len(rows)))
    assert bars["time"].diff().drop_nulls().n_unique() == 1
    if "01:30" in clocks:
        with pytest.raises(ft.DataError, match=r"summer time.*timezone"):
            ft.read_bars(path)
