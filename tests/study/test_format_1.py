"""What the first format stored opens whole, and goes on as it was saved."""

import json
import shutil
from pathlib import Path

import polars as pl
import pytest

import firsttouch as ft

SAVED = Path(__file__).parents[1] / "live" / "saved" / "format-1"


@pytest.fixture
def folder(tmp_path):
    return shutil.copytree(SAVED / "study", tmp_path / "study")


def test_its_trades_features_and_models_are_rebuilt_with_its_own_features(folder):
    study, before = ft.Study.load(folder), sorted(folder.rglob("*"))
    names = json.loads((folder / "manifest.json").read_text())["features"]["momentum"]
    assert study.features.columns[4:] == names
    assert sorted(study.importance["feature"]) == sorted(names)
    decided = study.decisions.filter(refit="weekly").drop_nulls("realized_return").row(0, named=True)
    assert isinstance(study.model(decided["time"]).estimator, ft.Network)
    assert len(study.explain(decided["symbol"], decided["time"])) == len(names)
    assert study.by_side["signals"].sum() == len(study.decisions)
    assert sorted(folder.rglob("*")) == before


def test_its_settings_file_runs_again_with_its_model_and_features(folder):
    again, stored = ft.study(config=folder / "study.toml", progress=False), ft.Study.load(folder)
    assert again.features.columns == stored.features.columns
    assert again.decisions.select("time", "symbol").equals(stored.decisions.select("time", "symbol"))
    assert isinstance(again.model(again.equity["time"].max()).estimator, ft.Network)


def test_it_can_be_copied_and_replaced(folder, tmp_path):
    study = ft.Study.load(folder)
    study.save(tmp_path / "copy")
    assert ft.Study.load(tmp_path / "copy").summary.equals(study.summary)
    ft.study(config=folder / "study.toml", out=folder, refit="none")
    assert ft.Study.load(folder).summary.filter(pl.col("refit") != "none").is_empty()


def test_its_settings_file_runs_with_settings_that_had_no_effect(folder):
    plain, file = ft.study(config=folder / "study.toml", refit="none"), folder / "study.toml"
    text = file.read_text().replace("screen_keep = 0.6", "screen_keep = 0.5")
    text = text.replace("# primary_trained_until is not set", "primary_trained_until = 2016-01-01")
    file.write_text(text)
    assert ft.study(config=file, refit="none").orders.equals(plain.orders)


def test_it_goes_on_without_the_columns_of_a_primary_that_it_did_not_use(folder):
    def rule(bars: pl.DataFrame):
        return bars.select(side=pl.col("close") > pl.col("open"))

    def with_a_price_as_stop(bars: pl.DataFrame):
        return rule(bars).with_columns(stop=0.9 * bars["close"], rank=pl.lit("high"))

    plain, other = (
        ft.study(config=folder / "study.toml", primary=one, refit="none")
        for one in (rule, with_a_price_as_stop)
    )
    assert other.orders.drop("primary").equals(plain.orders.drop("primary"))
    assert "not used: stop" in " ".join(other.notes)
