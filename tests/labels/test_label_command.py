import pytest

import firsttouch as ft

BARS = "date,close\n2024-01-02,100\n2024-01-03,101\n2024-01-04,99\n"


@pytest.fixture
def label(command, tmp_path):
    def run(name, *symbols):
        bars, events = tmp_path / name, tmp_path / "events.csv"
        bars.write_text(BARS)
        events.write_text("date,symbol\n" + "".join(f"2024-01-0{2 + n},{s}\n" for n, s in enumerate(symbols)))
        return command("label", bars, "--events", events, "--horizon", 1, "--out", tmp_path / "trades.csv")

    return run


@pytest.mark.parametrize(("name", "symbol"), [("AAPL.csv", "MSFT"), ("AAPL.csv", "A"), ("BRK-B.csv", "BRK")])
def test_the_events_of_another_symbol_are_refused(label, name, symbol):
    ran = label(name, symbol)
    assert ran.code
    assert {symbol, name} <= {word.strip(",.") for word in ran.err.split()}


@pytest.mark.parametrize(
    ("name", "symbol"),
    [("AAPL.csv", "AAPL"), ("aapl.us.txt", "AAPL"), ("BRK-B.csv", "BRK.B"), ("BTC_USDT-1d.csv", "BTC/USDT")],
)
def test_a_lone_file_takes_its_own_events_and_counts_the_others(label, tmp_path, name, symbol):
    assert "1 event" in label(name, "MSFT", symbol).err
    assert ft.read_table(tmp_path / "trades.csv")["bar"].to_list() == [1]


def test_the_command_takes_widths_in_average_true_ranges(command, tmp_path):
    bars, file, out = ft.simulate(1, 200), tmp_path / "bars.parquet", tmp_path / "trades.parquet"
    bars.write_parquet(file)
    flags = ("--unit", "atr", "--unit-period", 5, "--profit", 1, "--stop", 0.3, "--ties", "stop")
    command("label", file, *flags, "--out", out)
    expected = ft.triple_barrier(bars, unit="atr", unit_period=5, profit=1, stop=0.3, ties="stop")
    assert ft.read_table(out)["exit_price"].equals(expected["exit_price"])


@pytest.mark.parametrize("entry", ["next", "close"])
def test_copied_opens_are_told_where_orders_would_fill_at_them(command, tmp_path, entry):
    bars = ft.simulate(1, 50)
    bars.with_columns(open=bars["close"].shift(fill_value=bars["open"][0])).write_csv(
        file := tmp_path / "bars.csv"
    )
    told = command("label", file, "--horizon", 1, "--entry", entry).err
    assert ("49 bars" in told) == (entry == "next")
