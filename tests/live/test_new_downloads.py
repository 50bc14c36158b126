from pathlib import Path

import polars as pl
import pytest
from polars.testing import assert_frame_equal
from study.markets import BARS, DAYS, QUICK, SYMBOLS, up_to

import firsttouch as ft

END, TODAY = DAYS[580], DAYS[584]
PRICES = pl.col("open", "high", "low", "close")
SETTINGS = QUICK | {"primary": "momentum", "profit": 0.3, "stop": 0.2, "horizon": 30, "keep": 0.7, "slots": 4}
ADJUSTED = BARS.with_columns(adj_close="close")
NOW = up_to(ADJUSTED, TODAY)


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    return ft.study(up_to(ADJUSTED, END), **SETTINGS, out=(path := tmp_path_factory.mktemp("study"))) and path


@pytest.fixture
def strategy(folder):
    return ft.Strategy.load(folder)


def held_throughout(strategy):
    return strategy.orders(NOW).holdings.filter(pl.col("entry_time") < END).row(0, named=True)


def for_symbol(symbol, factor):
    return pl.when(symbol=symbol).then(factor).otherwise(1.0)


@pytest.mark.parametrize("keeps_adj_close", [True, False])
@pytest.mark.parametrize("split", [4, 1.5, 0.1, 9, 1.1, 1 / 35])
def test_a_split_changes_the_quantity_and_barriers_of_what_is_held_and_no_probability(
    strategy, split, keeps_adj_close
):
    old = held_throughout(strategy)
    factor = for_symbol(old["symbol"], split)
    download = NOW.with_columns(PRICES / factor, pl.col("adj_close") / factor, pl.col("volume") * factor)
    download = download if keeps_adj_close else download.drop("adj_close")
    live = strategy.orders(download)
    new = live.holdings.filter(symbol=old["symbol"]).row(0, named=True)
    assert new["quantity"] == int(old["quantity"] * split)
    assert (new["stop"], new["profit"]) == pytest.approx((old["stop"] / split, old["profit"] / split))
    assert old["symbol"] in " ".join(live.notes)
    assert_frame_equal(strategy.evaluate(download).signals, strategy.evaluate(NOW).signals)


@pytest.mark.parametrize("keeps_adj_close", [True, False])
@pytest.mark.parametrize("left", [0.98, 0.88])
def test_a_dividend_lowers_the_barriers_and_keeps_the_quantity(strategy, left, keeps_adj_close):
    old = held_throughout(strategy)
    factor, before = for_symbol(old["symbol"], left), pl.col("time") < DAYS[583]
    download = NOW.with_columns(
        PRICES * pl.when(before).then(1.0).otherwise(factor), pl.col("adj_close") * factor
    )
    download = download if keeps_adj_close else NOW.with_columns(PRICES * factor).drop("adj_close")
    new = strategy.orders(download).holdings.filter(symbol=old["symbol"]).row(0, named=True)
    assert (new["quantity"], new["stop"]) == (old["quantity"], pytest.approx(old["stop"] * left))


@pytest.mark.parametrize("price_is_old", [True, False])
def test_a_positions_entry_price_may_be_from_before_or_after_a_split(strategy, price_is_old):
    old = held_throughout(strategy)
    factor = for_symbol(old["symbol"], 4)
    download = NOW.with_columns(PRICES / factor, pl.col("adj_close") / factor)
    position = {
        **old,
        "quantity": 4 * old["quantity"],
        "entry_price": old["entry_price"] / (1 if price_is_old else 4),
    }
    live = strategy.orders(
        download, positions=pl.DataFrame([position]).drop("profit", "stop", "trail"), cash=5e4
    )
    assert live.holdings.select("quantity", "stop").row(0) == pytest.approx(
        (position["quantity"], old["stop"] / 4)
    )
    assert ("check that it counts the new shares" in " ".join(live.notes)) == price_is_old


def test_a_position_that_has_passed_its_stop_is_sold(strategy):
    bar = NOW.filter(symbol=SYMBOLS[0], time=DAYS[582]).row(0, named=True)
    position = {
        "symbol": SYMBOLS[0],
        "quantity": 10,
        "entry_time": bar["time"],
        "entry_price": bar["open"] * 1.3,
    }
    orders = strategy.orders(NOW, positions=pl.DataFrame([position]), cash=0).orders
    assert orders.select("symbol", "quantity", "reason").row(0) == (SYMBOLS[0], -10, "stop")


@pytest.mark.parametrize(
    "download",
    [
        NOW.filter(pl.col("time") >= DAYS[575]),
        NOW.to_pandas().rename(columns={"time": "Date"}),
        pl.concat([NOW, NOW.filter(symbol=SYMBOLS[0]).with_columns(symbol=pl.lit("NEW"))]),
    ],
    ids=["starts later", "from pandas", "with another symbol"],
)
def test_another_download_of_the_same_bars_trains_the_same_model(strategy, download):
    expected = strategy.evaluate(NOW).signals
    assert len(expected)
    assert_frame_equal(pl.DataFrame(strategy.evaluate(download).signals), expected, check_exact=True)


@pytest.mark.parametrize(
    ("download", "message"),
    [
        (NOW.filter(pl.col("time") > DAYS[581]), f"Download from {END} or earlier"),
        (up_to(ft.simulate(6, 620, seed=9), TODAY), "the right file"),
        (NOW.drop("volume"), "bars with volume"),
        (NOW.with_columns(pl.col("symbol") + "X"), "share nothing"),
    ],
)
def test_a_download_that_cannot_continue_the_study_is_refused(strategy, download, message):
    with pytest.raises(ft.DataError, match=message):
        strategy.evaluate(download)


def test_barriers_need_the_entries_of_given_positions(strategy):
    with pytest.raises(ft.SettingError, match="entry_time"):
        strategy.orders(NOW, positions={"symbol": [SYMBOLS[0]], "quantity": [5]})


def test_a_signals_table_must_be_brought_up_to_date():
    signals = BARS.select("time", "symbol", side=(pl.col("close") > pl.col("open")).cast(pl.Int8))
    strategy = ft.Strategy(signals=up_to(signals, END), model="logistic", keep=1).fit(up_to(BARS, END))
    with pytest.raises(ft.DataError, match="Give newer ones"):
        strategy.evaluate(NOW)
    live = strategy.evaluate(NOW, signals=signals.filter(pl.col("time") > END))
    assert live.signals["symbol"].to_list() == signals.filter(time=TODAY, side=1)["symbol"].to_list()
    assert (
        live.sells.filter(side=1)["symbol"].to_list()
        == signals.filter(time=TODAY, side=0)["symbol"].to_list()
    )


@pytest.mark.parametrize("positions", ["symbol,quantity\n", "Symbol;Quantity\nOTHER;5\n"])
def test_the_command_names_the_date_and_stale_symbols_and_writes_the_orders(
    command, folder, tmp_path, monkeypatch, positions
):
    monkeypatch.chdir(tmp_path)
    NOW.filter((pl.col("symbol") != SYMBOLS[0]) | (pl.col("time") < TODAY)).write_csv("new.csv")
    Path("held.csv").write_text(positions)
    ran = command(
        "orders",
        folder,
        "new.csv",
        "--refit",
        "monthly",
        "--positions",
        "held.csv",
        "--cash",
        1e6,
        "--out",
        "o.csv",
    )
    assert ran.code == 0, ran.err
    assert f"The newest bar is {TODAY}" in ran.out
    assert f"stale, with no bar at that time: {SYMBOLS[0]}" in ran.out
    written = pl.read_csv("o.csv")
    assert " ".join(written.columns) == "symbol quantity reason probability profit stop trail expiry"
    assert len(written)
    assert SYMBOLS[0] not in written["symbol"]
    assert "also an input" in command("orders", folder, "ne*.csv", "--out", "new.csv").err


def test_a_position_in_something_else_is_not_taken_for_the_one_symbol():
    bars = NOW.filter(symbol=SYMBOLS[0]).drop("symbol")
    with pytest.raises(ft.DataError, match="position is in OTHER"):
        ft.Strategy("macd", "none").fit(bars).orders(bars, positions={"symbol": ["OTHER"], "quantity": [5]})


@pytest.mark.parametrize(
    ("change", "message"),
    [({"entry_price": 1.0}, "far from its price"), ({"entry_time": DAYS[-1]}, "after its newest")],
)
def test_a_position_that_cannot_be_right_is_refused(strategy, change, message):
    position = pl.DataFrame([held_throughout(strategy) | change]).drop("profit", "stop", "trail")
    with pytest.raises(ft.DataError, match=message):
        strategy.orders(NOW, positions=position)


def test_an_old_download_and_a_held_symbol_that_is_missing_are_named(strategy):
    assert "past ones" in " ".join(strategy.orders(up_to(ADJUSTED, DAYS[570])).notes)
    symbol = strategy.orders(NOW).holdings.filter(pl.col("entry_time") < END).sort("expiry")["symbol"][-1]
    assert f"without a bar: {symbol}" in " ".join(
        strategy.orders(ADJUSTED.filter(pl.col("symbol") != symbol)).notes
    )
