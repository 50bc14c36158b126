import runpy
import sys
from pathlib import Path

import polars as pl
import pytest
from study.markets import BARS, DAYS, SYMBOLS, fundamentals

import firsttouch as ft

EXAMPLES = Path(__file__).parents[2] / "examples"


@pytest.fixture(autouse=True)
def prices(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    BARS.write_parquet("prices.parquet")


def run_script(name, monkeypatch):
    monkeypatch.setattr(sys, "argv", [name, "prices.parquet"])
    return runpy.run_path(str(EXAMPLES / name), run_name="__main__")


@pytest.mark.parametrize(
    "follow_up", [[], ["--fundamental-features"], ["--threshold", "0.6"], ["--top", "20%"]]
)
def test_the_technology_study_and_its_follow_ups_run(command, follow_up):
    fundamentals().write_csv("fundamentals.csv")
    BARS.filter(symbol=SYMBOLS[0]).write_csv("index.csv")
    files = ("prices.parquet", "--fundamentals", "fundamentals.csv", "--benchmark", "index.csv")
    period = ("--start", DAYS[570], "--end", DAYS[-1])
    ran = command("study", *files, "--config", EXAMPLES / "technology.toml", *period, *follow_up)
    assert ran.code == 0, ran.err
    assert len(pl.read_csv("study-1/summary.csv")) == 8
    assert ('"roe"' in Path("study-1/manifest.json").read_text()) == ("--fundamental-features" in follow_up)


def test_the_momentum_study_sizes_by_the_probability(command):
    ran = command(
        "study",
        "prices.parquet",
        "--config",
        EXAMPLES / "momentum.toml",
        "--start",
        DAYS[-10],
        "--threshold",
        0.3,
    )
    assert ran.code == 0, ran.err
    taken = ft.Study.load("study-1").decisions.filter(pl.col("size") > 0, refit="monthly")
    assert len(taken)
    assert taken["size"].equals(taken["probability"])


def test_the_pandas_strategy_is_short_and_gets_a_verdict(monkeypatch):
    result = run_script("own_strategy.py", monkeypatch)["result"]
    assert result.summary["verdict"].count() == 1
    assert Path("breakout-study/report.html").exists()
    assert len((EXAMPLES / "own_strategy.py").read_text().splitlines()) < 30


def test_the_three_class_model_is_scored_on_five_purged_folds(monkeypatch):
    made = run_script("three_classes.py", monkeypatch)
    assert set(made["trades"]["label"]) == {-1, 0, 1}
    assert len(made["scores"]) == 5
    assert all(0.2 < score < 0.6 for score in made["scores"])
