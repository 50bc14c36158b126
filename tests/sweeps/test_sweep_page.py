from pathlib import Path

import polars as pl
import pytest
from report.browser import assert_tables_are_printed_whole, chromium, drawn_charts, opened, printed
from sweeps.small import market, small_sweep

import firsttouch as ft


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


@pytest.fixture(scope="module")
def costly():
    """Every filter helps, and half of the trials lose money."""
    grid = {"fee_rate": [0.0, 0.005], "keep": [0.2, 0.4], "size": ["full", "probability"]}
    given = {"primary": "momentum", "refit": "monthly", "holdout": "20%", "workers": 1, "progress": False}
    return ft.sweep(ft.simulate(12, 1200, edge=0.3), grid=grid, **given)


def test_the_page_marks_what_passes_and_its_trials_can_be_sorted_and_filtered(costly, tmp_path):
    def shown(column=1):
        return page.locator(f"[data-filters] tbody tr:visible td:nth-child({column})").all_text_contents()

    def numbers(table):
        return table["trial"].cast(pl.String).to_list()

    losers = costly.trials.filter(pl.col("total_return") < 0, verdict="helps")
    with chromium() as browser, opened(browser, costly.report(), tmp_path) as page:
        heat = drawn_charts(page)[0]["traces"][0]
        (zero, below), (same, above) = heat["colorscale"][1:3]
        assert (heat["zmin"] + zero * (heat["zmax"] - heat["zmin"]), same) == pytest.approx((0, zero))
        assert below != above
        assert (
            page.inner_text("figcaption")
            == "Each cell is the mean of 2 trials. The framed one holds the winner."
        )
        assert page.inner_text(".marked td") == str(costly.winner["trial"])
        assert f"{costly.holdout['sharpe']:.2f}" in page.inner_text("section:has(h2:text('holdout')) tbody")
        page.click("th button:text-is('return')")
        page.click("th button:text-is('return')")
        assert shown() == numbers(costly.trials.sort("total_return"))
        page.get_by_label("passes").select_option("no: loses money")
        assert sorted(shown()) == sorted(numbers(losers)) != []
        assert page.locator("[data-filters] td.helps:visible").count() == 0
        page.get_by_label("search").fill("probab")
        assert sorted(shown()) == sorted(numbers(losers.filter(size="probability")))


@pytest.mark.parametrize(("paper", "width"), [("A4", 390), ("Letter", 1366)])
def test_print_keeps_the_columns_about_luck(costly, tmp_path, paper, width):
    with chromium() as browser, opened(browser, costly.report(), tmp_path, width) as page:
        sheets = printed(page, paper, "1in")
        assert_tables_are_printed_whole(page, sheets)
    assert "beats luck" in "".join(sheets)
    assert all(sheet.strip().startswith("Sweep of fee_rate, keep, size") for sheet in sheets)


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
