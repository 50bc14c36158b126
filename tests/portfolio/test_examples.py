import runpy
import sys
from datetime import UTC, datetime, timedelta
from pathlib import Path

import polars as pl

import firsttouch as ft

EXAMPLES = Path(__file__).parents[2] / "examples"


def run_example(name, monkeypatch, tmp_path, **tables):
    for stem, table in tables.items():
        table.write_parquet(tmp_path / f"{stem}.parquet")
    monkeypatch.setattr(sys, "argv", [name, *(str(tmp_path / f"{stem}.parquet") for stem in tables)])
    assert len((EXAMPLES / name).read_text().splitlines()) < 25
    return runpy.run_path(str(EXAMPLES / name), run_name="__main__")


def test_the_momentum_book_holds_exactly_the_deciles(monkeypatch, tmp_path):
    bars = ft.simulate(symbols=40, bars=1000)
    made = run_example("long_short_momentum.py", monkeypatch, tmp_path, bars=bars)
    orders, equity = (table.filter(refit="none") for table in (made["result"].orders, made["result"].equity))
    named = made["deciles"](bars).filter(
        pl.col("side") != 0, pl.col("time").is_between(equity["time"][0], equity["time"][-1], "left")
    )
    assert named["time"].n_unique() > 20
    for (time,), wanted in named.group_by("time"):
        held = orders.filter(pl.col("time") < time + timedelta(7)).group_by("symbol").agg(pl.sum("quantity"))
        held = held.filter(pl.col("quantity").abs() > 1e-9).select("symbol", pl.col("quantity").sign())
        assert set(held.rows()) == set(wanted.select("symbol", "side").rows())


def test_the_futures_study_trades_both_sides_and_pays_funding(monkeypatch, tmp_path):
    hours = pl.lit(datetime(2024, 1, 1, tzinfo=UTC)) + pl.duration(
        hours=pl.int_range(pl.len()).over("symbol")
    )
    bars = ft.simulate(symbols=2, bars=4000).with_columns(time=hours)
    funding = bars.select("time", "symbol", rate=0.0001).gather_every(8)
    result = run_example("crypto_futures.py", monkeypatch, tmp_path, bars=bars, funding=funding)["result"]
    assert set(result.decisions["side"]) == {-1, 1}
    unfunded = funding.with_columns(rate=0.0)
    free = run_example("crypto_futures.py", monkeypatch, tmp_path, bars=bars, funding=unfunded)["result"]
    assert result.summary["total_return"][0] != free.summary["total_return"][0]
    first = result.orders.row(0, named=True)
    assert first["fee"] == 0.0005 * (abs(first["quantity"]) * first["price"])
