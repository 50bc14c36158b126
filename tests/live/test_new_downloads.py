import shutil
from pathlib import Path

import polars as pl
import pytest
from polars.testing import assert_frame_equal
from study.markets import BARS, DAYS, QUICK, SYMBOLS, up_to

import firsttouch as ft

END, TODAY = DAYS[580], DAYS[584]
PRICES = pl.col("open", "high", "low", "close")
SETTINGS = QUICK | {"primary": "momentum", "profit": 0.3, "stop": 0.2, "horizon": 30, "keep": 0.7, "slots": 4}
POSITION = ["symbol", "quantity", "entry_time", "entry_price"]
ADJUSTED = BARS.with_columns(adj_close="close")
NOW = up_to(ADJUSTED, TODAY)


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    return ft.study(up_to(ADJUSTED, END), **SETTINGS, out=(path := tmp_path_factory.mktemp("study"))) and path


@pytest.fixture
def strategy(folder):
    return ft.Strategy.load(folder, refit="monthly", journal=False)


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


def test_a_position_that_has_passed_its_stop_is_closed():
    strategy = ft.Strategy("macd", "none", stop=0.2).fit(NOW)
    bar = NOW.filter(symbol=SYMBOLS[0], time=DAYS[582]).row(0, named=True)
    position = {
        "symbol": SYMBOLS[0],
        "quantity": -10,
        "entry_time": bar["time"],
        "entry_price": bar["open"] / 1.3,
    }
    orders = strategy.orders(NOW, positions=pl.DataFrame([position]), cash=1e4).orders
    assert orders.select("symbol", "quantity", "reason").row(0) == (SYMBOLS[0], 10, "stop")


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
        (NOW.filter(pl.col("time") > DAYS[581]), str(END)),
        (up_to(ft.simulate(6, 620, seed=9), TODAY), SYMBOLS[0]),
        (NOW.drop("volume"), "volume"),
        (NOW.with_columns(pl.col("symbol") + "X"), f"{SYMBOLS[0]}X"),
    ],
)
def test_a_download_that_cannot_continue_the_study_is_refused(strategy, download, message):
    with pytest.raises(ft.DataError, match=message):
        strategy.evaluate(download)


def test_barriers_need_the_entries_of_given_positions(strategy):
    with pytest.raises(ft.SettingError, match="entry_time"):
        strategy.orders(NOW, positions={"symbol": [SYMBOLS[0]], "quantity": [5]})


@pytest.mark.parametrize("positions", ["symbol,quantity\n", "Symbol;Quantity\nOTHER;5\n"])
def test_the_command_names_the_date_and_stale_symbols_and_writes_the_orders(
    command, folder, tmp_path, monkeypatch, positions
):
    monkeypatch.chdir(tmp_path)
    folder = shutil.copytree(folder, "copy")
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
        "--force",
        "--out",
        "o.csv",
    )
    assert ran.code == 0, ran.err
    assert all(str(part) in ran.out for part in (TODAY, SYMBOLS[0], DAYS[583]))
    written = pl.read_csv("o.csv")
    assert (
        " ".join(written.columns)
        == "symbol quantity reason probability profit stop trail expiry position when time"
    )
    assert set(written["time"]) == {str(TODAY)}
    assert len(written)
    assert SYMBOLS[0] not in written["symbol"]
    download = Path("new.csv").read_bytes()
    assert command("orders", folder, "ne*.csv", "--out", "new.csv").code != 0
    assert Path("new.csv").read_bytes() == download


def test_a_position_in_something_else_is_not_taken_for_the_one_symbol():
    bars = NOW.filter(symbol=SYMBOLS[0]).drop("symbol")
    with pytest.raises(ft.DataError, match="OTHER"):
        ft.Strategy("macd", "none").fit(bars).orders(bars, positions={"symbol": ["OTHER"], "quantity": [5]})


@pytest.mark.parametrize(
    ("change", "message"),
    [({"entry_price": 0.1}, "entry_price"), ({"entry_time": DAYS[-1]}, "entry_time")],
)
def test_a_position_that_cannot_be_right_is_refused(strategy, change, message):
    position = pl.DataFrame([held_throughout(strategy) | change]).drop("profit", "stop", "trail")
    with pytest.raises(ft.DataError, match=message):
        strategy.orders(NOW, positions=position)


def test_an_old_download_is_named(strategy):
    live = strategy.orders(up_to(ADJUSTED, DAYS[570]))
    assert live.time == DAYS[570]
    assert str(END) in " ".join(live.notes)


def test_a_split_that_the_vendor_has_not_adjusted_is_taken_out(strategy):
    old = held_throughout(strategy)
    factor = pl.when(pl.col("time") >= DAYS[582]).then(for_symbol(old["symbol"], 4)).otherwise(1.0)
    download = NOW.drop("adj_close").with_columns(PRICES / factor, pl.col("volume") * factor)
    new = strategy.orders(download).holdings.filter(symbol=old["symbol"]).row(0, named=True)
    assert (new["quantity"], new["stop"]) == (4 * old["quantity"], pytest.approx(old["stop"] / 4))


def test_short_downloads_go_on_from_each_other_in_a_new_process(folder, strategy, tmp_path):
    copy = shutil.copytree(folder, tmp_path / "copy")
    for last in (584, 592, 600, 608):
        window = ADJUSTED.filter(pl.col("time").is_between(DAYS[last - 10], DAYS[last]))
        orders = ft.Strategy.load(copy, refit="monthly").orders(window)
    assert_frame_equal(orders.table, strategy.orders(up_to(ADJUSTED, DAYS[608])).table)


@pytest.mark.parametrize("given", [True, False], ids=["own positions", "the study's"])
def test_a_held_symbol_that_is_missing_keeps_its_slot_and_its_expiry(folder, given):
    def fresh():
        return ft.Strategy.load(folder, refit="monthly", journal=False)

    later = up_to(ADJUSTED, DAYS[593])
    holdings = fresh().orders(later).holdings.drop_nulls("entry_time")
    lost = holdings.filter(pl.col("entry_time") < END).row(0, named=True)
    account = {"positions": holdings.select(POSITION), "cash": 1e4} if given else {}
    live = fresh().orders(later.filter(pl.col("symbol") != lost["symbol"]), **account)
    assert live.holdings.filter(symbol=lost["symbol"])["expiry"].to_list() == [lost["expiry"]]
    assert len(live.table.filter(pl.col("position") != 0)) <= SETTINGS["slots"]
    assert live.stale == (lost["symbol"],)


def test_the_expiry_runs_from_an_entry_that_came_after_the_symbols_last_bar(strategy):
    position = {"symbol": [SYMBOLS[0]], "quantity": [10], "entry_time": [DAYS[582]], "entry_price": [50.0]}
    live = strategy.orders(NOW.filter(pl.col("symbol") != SYMBOLS[0]), positions=position, cash=1e4)
    assert live.holdings.select("entry_time", "expiry").row(0) == (DAYS[582], 30 - 3)


def test_orders_say_that_the_verdict_was_not_helps(folder, strategy, tmp_path):
    verdict = ft.Study.load(folder).summary["verdict"][-1]
    assert verdict != "helps"
    strategy.save(tmp_path)
    for opened in (ft.Strategy.load(tmp_path), strategy):
        assert verdict in opened.orders(NOW).notes[0]


def test_a_symbols_lots_are_one_position_and_may_be_spelt_as_the_broker_does(strategy):
    old = held_throughout(strategy)
    lots = pl.DataFrame([old, old]).select(POSITION).with_columns(symbol="NYSE:" + pl.col("symbol"))
    held = strategy.orders(NOW, positions=lots, cash=1e6).holdings.row(0, named=True)
    assert held == pytest.approx(old | {"quantity": 2 * old["quantity"]})


def test_plain_quotes_continue_bars_that_were_stored_with_several_falls_in_a_row_taken_out():
    """Version 0.2.0 stored days that were locked at a limit in this way."""
    falls = sum((pl.col("time") >= day).cast(int) for day in DAYS[500:503])
    quoted = up_to(BARS, TODAY).with_columns(PRICES * for_symbol(SYMBOLS[0], pl.lit(0.8) ** falls))
    scale = for_symbol(SYMBOLS[0], 0.8**3)
    stored = up_to(BARS, TODAY).with_columns(PRICES * scale, raw_close=quoted["close"])
    strategy = ft.Strategy("momentum", "monthly").fit(up_to(stored, END))
    assert strategy.score(quoted, SYMBOLS[0], side=1).score == pytest.approx(
        strategy.score(stored, SYMBOLS[0], side=1).score
    )
