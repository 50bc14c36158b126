import runpy
from pathlib import Path

import numpy as np
import polars as pl
import pytest
from polars.testing import assert_frame_equal

import firsttouch as ft

EXAMPLE = Path(__file__).parents[2] / "examples" / "dollar_bars.py"


@pytest.fixture
def tape():
    """Many of its rows are the same as the row before, as on a real tape."""
    random = np.random.default_rng(0)
    return pl.DataFrame(
        {
            "time": np.datetime64("2024-03-04T14:30", "us") + random.integers(0, 2, 20_000).cumsum() * 10**6,
            "price": (100 + random.integers(-1, 2, 20_000).cumsum() / 100).round(2),
            "size": random.integers(1, 3, 20_000) * 100,
        }
    )


@pytest.fixture
def file(tape, tmp_path):
    tape.write_csv(tmp_path / "tape.csv")
    return tmp_path / "tape.csv"


@pytest.mark.parametrize(("by", "size"), [("time", "5m"), ("dollar", 2e6), ("imbalance", 30)])
def test_the_command_writes_the_bars_that_the_function_gives(command, tape, file, by, size):
    out = file.with_name("bars.parquet")
    ran = command("resample", file, "--by", by, "--size", size, "--out", out)
    expected = ft.resample(tape, by, size)
    assert ran.code == 0
    assert f"Wrote {len(expected)} {by} bars" in ran.out
    assert_frame_equal(pl.read_parquet(out), expected)
    assert_frame_equal(ft.read_bars(out), expected.drop("vwap", "ticks"))


@pytest.mark.parametrize("words", [("Buy", "SELL", "n/a"), ("1.0", "-1.0", "")])
@pytest.mark.parametrize("layout", ["plain", "newest first", "two symbols", "two files"])
def test_imbalance_bars_follow_the_files_own_sides(command, tape, tmp_path, words, layout):
    random = np.random.default_rng(1)
    sided = tape.with_columns(side=random.choice([1, -1, 0], len(tape)))
    if layout.startswith("two"):
        sided = sided.with_columns(symbol=random.choice(["B", "A"], len(tape)))
    written = sided.with_columns(pl.col("side").replace_strict([1, -1, 0], words))
    (folder := tmp_path / "tapes").mkdir()
    if layout == "two files":
        written.filter(symbol="A").drop("symbol").write_csv(folder / "A.csv")
        sided.filter(symbol="B").drop("symbol").write_parquet(folder / "B.parquet")
    else:
        (written.reverse() if layout == "newest first" else written).write_csv(folder / "tape.csv")
    source, out = folder if layout == "two files" else folder / "tape.csv", tmp_path / "bars.parquet"
    assert command("resample", source, "--by", "imbalance", "--size", 9, "--out", out).code == 0
    if layout.startswith("two"):
        sided = sided.sort("symbol", maintain_order=True)
    expected = ft.resample(sided, "imbalance", 9)
    assert_frame_equal(pl.read_parquet(out), expected)
    assert not expected.equals(ft.resample(sided.drop("side"), "imbalance", 9))
    if layout == "plain":
        assert_frame_equal(ft.resample(ft.read_table(source), "imbalance", 9), expected)


def test_a_signal_beside_closes_and_sides_in_only_some_files_leave_it_to_the_tick_rule(command, tape, file):
    def resampled(source):
        out = file.parent / "out" / "bars.parquet"
        assert command("resample", source, "--by", "imbalance", "--size", 9, "--out", out).code == 0
        return pl.read_parquet(out).select("time", "close")

    by_ticks = resampled(file)
    tape.with_columns(side=1).write_csv(file.with_name("sided.csv"))
    assert_frame_equal(resampled(file.parent), pl.concat([by_ticks] * 2))
    tape.rename({"price": "close"}).with_columns(side=1).write_csv(file)
    assert_frame_equal(resampled(file), by_ticks)


@pytest.mark.parametrize(
    ("by", "size", "words"),
    [("dolar", "5", 'Did you mean "dollar"'), ("volume", "1e12", "Lower --size"), ("time", "5", "duration")],
)
def test_a_fault_is_one_message_and_writes_nothing(command, file, by, size, words):
    ran = command("resample", file, "--by", by, "--size", size, "--out", file.with_name("bars.csv"))
    assert ran.code == 1
    assert words in ran.err
    assert not file.with_name("bars.csv").exists()


def test_an_input_is_not_overwritten_even_when_a_folder_names_it(command, file):
    before = file.read_bytes()
    ran = command("resample", file.parent, "--by", "tick", "--size", 10, "--out", file)
    assert (ran.code, file.read_bytes()) == (1, before)


def test_the_example_goes_from_trades_to_weighted_labels(file, monkeypatch, capsys):
    monkeypatch.setattr("sys.argv", [str(EXAMPLE), str(file)])
    labelled = runpy.run_path(str(EXAMPLE), run_name="__main__")["labelled"]
    assert "CUSUM events" in capsys.readouterr().out
    assert len(labelled) > 100
    assert set(labelled["label"]) == {-1, 0, 1}
    assert labelled["weight"].mean() == pytest.approx(1)
    assert 0 < labelled["uniqueness"].mean() < 1
