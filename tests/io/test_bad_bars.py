"""What is refused, what is mended, and the limits on size."""

import gzip
import io
import random
import zipfile
from datetime import date, datetime

import numpy as np
import pandas as pd
import polars as pl
import pytest
import xlsxwriter

import firsttouch as ft
from firsttouch.io import load_bars, sources

GOOD = (
    "Title\n\ndate,symbol,open,high,low,close,volume\n"
    "2024-01-02,AAA,10,12,9,11,100\n\n2024-01-03,AAA,11,12,9,10,100\n"
)
LAST = "2024-01-05,AAA,10,12,9,11,100\n"


@pytest.mark.parametrize(
    ("row", "message"),
    [
        ("2024-01-04,AAA,10,12,9,soon,100", "close is 'soon', which is not a number"),
        ("2024-01-04,AAA,10,12,9,#REF!,100", "not a number"),
        ("2024-01-04,AAA,10,9,12,11,100", "AAA has a high of 9 below its low of 12 on 2024-01-04"),
        ("2024-01-04,AAA,10,inf,9,11,100", "AAA has a high of inf"),
        ("2024-01-04,AAA,10,12,9,-1,100", "AAA has a close of -1"),
        ("2024-01-04,AAA,10,12,9,110,100", "close 110"),
        ("2024-01-04,AAA,10,12,9,11,-5", "volume of -5"),
        ("2024-01-04,,10,12,9,11,100", "no symbol"),
        (",MAX,10,12,9,11,100", "no time"),
        ("2024-01-04,aaa,10,12,9,11,100", "spelled two ways"),
        ("2024-01-02,AAA,10,12,9,11.5,100", "two different bars on 2024-01-02; the other is at .*line 4"),
        ("2024-01-04,AAA,10,12,9,11,1,000", "has 8 fields"),
        ("2024-01-04,AAA,12,9,11,100", "only 6 of 7 fields"),
        ('2024-01-04,"AAA,10,12,9,11,100', "quote opens and never closes"),
    ],
)
def test_a_bad_row_is_refused_by_file_and_line(write, row, message):
    with pytest.raises(ft.DataError, match=rf"bars\.csv, line 7\b.*{message}"):
        ft.read_bars(write(f"{GOOD}{row}\n{LAST}"))


def test_lines_are_counted_across_files_and_quoted_line_breaks(write, tmp_path):
    write("date,close\n2024-01-02,1\n", "A.csv")
    write('date,note,close\n2024-01-04,"one\ntwo",1\n2024-01-03,x,-1\n2024-01-02,x,1\n', "B.csv")
    with pytest.warns(UserWarning, match=r"B\.csv, line 4: B has a close of -1"):
        ft.read_bars(tmp_path)
    assert ft.read_bars(tmp_path, positive=False)["close"].to_list() == [1, 1, -1, 1]


@pytest.mark.parametrize("kept", range(1, len(LAST) - 4))
def test_a_file_that_is_cut_off_in_a_row_is_refused(write, kept):
    with pytest.raises(ft.DataError, match=r"line 7.*cut off"):
        ft.read_bars(write(GOOD + LAST[:kept]))


def test_a_file_that_is_cut_off_in_its_last_close_is_refused(write):
    with pytest.raises(ft.DataError, match=r"line 3.*cut off"):
        ft.read_bars(write("date,close\n2024-01-02,115.25\n2024-01-03,11"))


@pytest.mark.parametrize("writer", ["write_parquet", "write_ipc", "write_excel", "gzip"])
def test_a_binary_file_that_is_cut_off_is_refused(write, writer):
    whole = io.BytesIO()
    if writer == "gzip":
        whole.write(gzip.compress(GOOD.encode()))
    else:
        getattr(pl.DataFrame({"close": [1.0, 2.0]}), writer)(whole)
    with pytest.raises(ft.DataError, match="cut off"):
        ft.read_bars(write(whole.getvalue()[:-30]))


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ("", "is empty"),
        ("\n \n\n\n", "is empty"),
        ("date,close\n", "no rows"),
        ("date,close\n2024-01-02,null\n", "no row has a close"),
        ("<!DOCTYPE html><html>Too many requests", "not a CSV.*Too many"),
        ('{"Note": "Call limit reached"}', "not a CSV.*Call limit"),
        ("date,side\n2024-01-02,1\n", "no close column"),
        ("date,close,Close\n2024-01-02,1,2\n", "two close columns"),
    ],
)
def test_a_file_with_no_usable_bars_says_why(write, content, message):
    with pytest.raises(ft.DataError, match=message):
        ft.read_bars(write(content))


def test_a_mistyped_path_suggests_the_file(write, tmp_path):
    write(GOOD)
    with pytest.raises(ft.DataError, match=r'Did you mean "bars\.csv"'):
        ft.read_bars(tmp_path / "bar.csv")


def test_swapped_columns_with_no_header_are_refused(write):
    rows = "".join(
        f"2024-01-{day:02},99,101,98,100,5\n".replace("99,101,98", "98,99,97") for day in range(1, 20)
    )
    with pytest.raises(ft.DataError, match="swapped"):
        ft.read_bars(write(rows))


def test_harmless_flaws_are_mended_and_counted_in_one_line(write):
    flawed = "2024-01-03,AAA,11,12,9,10,100\n2024-01-04,AAA,,12,9,12.01,0\n2024-01-05,AAA,,,,,\n"
    loaded = load_bars(write(GOOD + flawed))
    assert loaded.panel.to_frame().rows()[2:] == [(date(2024, 1, 4), "AAA", None, 12.01, 9, 12.01, 0)]
    assert list(loaded.findings.harmless.values()) == [1] * 5
    assert (len(loaded.remarks), loaded.changes) == (1, [])
    assert load_bars(write(GOOD)).notes == []


def test_a_second_bar_later_on_the_same_day_is_refused(write):
    rows = "".join(f"2024-01-{day:02} 16:00,10\n" for day in range(2, 9))
    with pytest.raises(ft.DataError, match="two different bars on 2024-01-08"):
        ft.read_bars(write(f"time,close\n{rows}2024-01-08 16:05,11\n"))


@pytest.mark.parametrize("kind", [pl.DataFrame, pd.DataFrame, lambda d: pl.DataFrame(d).to_arrow(), dict])
def test_tables_in_memory_get_the_same_treatment(kind):
    days = [datetime(2024, 1, day) for day in (3, 2, 2, 2)]
    table = {"Date": days, "symbol": ["B", "B", "A", "B"], "Px": [2.0, 1.0, 5.0, 1.0]}
    loaded = load_bars(kind(table), columns={"close": "Px"})
    assert loaded.panel.to_frame().rows() == [(days[1], "A", 5), (days[1], "B", 1), (days[0], "B", 2)]
    assert "1 duplicate row" in loaded.notes[0]
    clashing = load_bars(kind(table | {"Px": [2.0, 1.0, 5.0, 1.5]}), columns={"close": "Px"})
    assert "row 3: B " in clashing.notes[0]
    assert clashing.panel.close.tolist() == [5, 2]


def test_an_array_a_series_and_a_panel_are_bars_too():
    closes = np.array([1.0, 1.0, 2.0])
    for source in (closes, closes.tolist(), pd.Series(closes), load_bars(closes).panel):
        assert load_bars(source).panel.to_frame().rows() == [(0, 1), (1, 1), (2, 2)]


def test_damaged_text_gives_bars_or_a_clear_error_and_never_a_crash(write):
    chance, refused = random.Random(0), 0
    for _ in range(150):
        text = list(GOOD + LAST)
        for _ in range(3):
            text[chance.randrange(len(text))] = chance.choice([*',;"\n\r\t .-e0:K%(\0é', ""])
        try:
            assert 1 <= len(ft.read_bars(write("".join(text)))) <= 3
        except ft.DataError:
            refused += 1
    assert 20 < refused < 150


def test_an_archive_that_unpacks_too_far_is_refused(write, tmp_path):
    bomb = b"date,close\n" + b"\n" * 40 * 2**20
    with zipfile.ZipFile(tmp_path / "bomb.zip", "w", zipfile.ZIP_DEFLATED, compresslevel=1) as archive:
        archive.writestr("bars.csv", bomb)
    for path in (tmp_path / "bomb.zip", write(gzip.compress(bomb, 1), "bomb.gz")):
        with pytest.raises(ft.DataError, match="unpacks to more than 32 MiB"):
            ft.read_bars(path)


def test_a_stray_cell_far_out_in_a_workbook_is_refused(tmp_path):
    with xlsxwriter.Workbook(tmp_path / "far.xlsx") as book:
        sheet = book.add_worksheet()
        sheet.write_column("A1", ["close", 1])
        sheet.write("ZZ100000", 1)
    with pytest.raises(ft.DataError, match="70,200,000 cells"):
        ft.read_bars(tmp_path / "far.xlsx")


@pytest.mark.parametrize("limit", ["MAX_BYTES", "MAX_CELLS", "MAX_COLUMNS", "MAX_FILES"])
@pytest.mark.parametrize("ending", ["csv", "parquet"])
def test_each_limit_is_held(tmp_path, monkeypatch, limit, ending):
    for name in "AB":
        getattr(pl.DataFrame({"time": [0, 1], "close": [1, 2]}), f"write_{ending}")(
            tmp_path / f"{name}.{ending}"
        )
    assert len(ft.read_bars(tmp_path)) == 4
    monkeypatch.setattr(sources, limit, 1)
    with pytest.raises(ft.DataError, match="limit"):
        ft.read_bars(tmp_path)


def test_a_bad_high_in_bars_with_no_low_is_refused_by_its_line(write):
    with pytest.raises(ft.DataError, match="line 3"):
        ft.read_bars(write("date,high,close\n2024-01-02,12,11\n2024-01-03,inf,11\n"))


def test_an_adjusted_close_of_another_sign_than_the_close_costs_only_its_bar():
    bars = ft.simulate(symbols=2, bars=30).with_columns(adj_close="close")
    bars[3, "adj_close"] = -1.0
    assert len(load_bars(bars, positive=False).panel) == 59


def test_stray_quotes_swallow_no_rows(write):
    rows = [
        "2024-01-02,a,1",
        '2024-01-03,5" disk,2',
        "2024-01-04,b,3",
        '2024-01-05,6" disk,4',
        "2024-01-08,c,5",
    ]
    with pytest.raises(ft.DataError, match=r"line 3\b.*quote"):
        ft.read_bars(write("\n".join(["date,note,close", *rows, ""])))


def test_where_prices_may_be_zero_only_zeros_that_cannot_be_prices_are_missing():
    rows = [(0, 12, 9, 11, 5), (0, 0, 0, 0, 0), (0, 1, -1, 0, 5)]
    bars = pl.DataFrame(rows, ["open", "high", "low", "close", "volume"], orient="row")
    assert load_bars(bars, positive=False).panel.to_frame().drop("time").rows() == [
        (None, 12, 9, 11, 5),
        rows[2],
    ]
