from pathlib import Path

import polars as pl
import pytest
from report.browser import chromium, drawn_charts, opened
from sweeps.small import market, small_sweep


def test_the_heat_map_shows_the_trials_and_names_stay_text(tmp_path):
    def rule(bars):
        return bars["close"] > bars["open"]

    rule.__name__ = "=<img src=x onerror=alert(1)>x"
    result = small_sweep(
        {"primary": ["macd", rule], "keep": [0.6, 0.3, 0.9]}, horizon=5, out=tmp_path / "out"
    )
    with (
        chromium() as browser,
        opened(browser, (tmp_path / "out/report.html").read_text("utf-8"), tmp_path) as page,
    ):
        heat, dots = drawn_charts(page)
        assert page.inner_text(".answer") == result.answer
        assert page.locator("img").count() == 0
        assert rule.__name__ in page.text_content(".chart")
    assert heat["marks"] > 0 < dots["marks"]
    assert heat["traces"][0]["z"][0] == pytest.approx(
        result.trials.filter(primary="macd").sort("keep")["sharpe"]
    )
    assert f"'{rule.__name__}" in pl.read_csv(tmp_path / "out/trials.csv")["primary"]


def test_the_example_runs_on_other_bars(command, tmp_path):
    market().write_csv(tmp_path / "bars.csv")
    example = Path(__file__).parents[2] / "examples/sweep.toml"
    (tmp_path / "late.toml").write_text("start = 2016-05-01\n" + example.read_text("utf-8"), "utf-8")
    ran = command("sweep", tmp_path / "late.toml", tmp_path / "bars.csv", "--out", tmp_path / "out")
    assert (ran.code, ran.out.split(",")[0]) == (0, "30 trials on 6 symbols")
    assert pl.read_csv(tmp_path / "out/trials.csv")["error"].null_count() == 30


def test_the_command_explains_a_mistyped_name_and_writes_nothing(command, tmp_path):
    (tmp_path / "a.toml").write_text("[grid]\nstpo = [0.01]\n")
    ran = command("sweep", tmp_path / "a.toml")
    assert (ran.code, ran.err) == (1, 'Error: There is no setting named "stpo". Did you mean "stop"?\n')
    assert [file.name for file in tmp_path.iterdir()] == ["a.toml"]
