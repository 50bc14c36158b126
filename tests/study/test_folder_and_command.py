import tomllib
from pathlib import Path

import polars as pl
import pytest
from polars.testing import assert_frame_equal
from sklearn.linear_model import LogisticRegression
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from study.markets import BARS, QUICK, START, fundamentals

import firsttouch as ft

FLAGS = ("--primary", "macd", "--model", "logistic", "--refit", "monthly", "--start", START)
RULE = "def rule(bars):\n    return bars['close'].{} > 0\n"


@pytest.fixture
def prices(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    BARS.write_parquet("prices.parquet")
    return "prices.parquet"


def contents(folder):
    return {path: path.read_bytes() for path in Path(folder).rglob("*") if path.is_file()}


def test_the_command_prints_the_table_ends_with_the_answer_and_writes_the_files(command, prices):
    ran = command("study", prices, *FLAGS)
    study = ft.Study.load("study-1")
    assert ran.code == 0
    assert "benchmark" in ran.out
    assert " ".join(ran.out.split()).endswith(" - ".join((f"{study.answer} What now?", *study.advice)))
    assert_frame_equal(study.summary, ft.study(BARS, **QUICK).summary)
    assert command("study", prices, *FLAGS, "--refit", "none").code == 0
    assert Path("study-2", "report.html").exists()


def test_study_toml_has_every_setting_and_repeats_the_run_from_anywhere(command, prices, monkeypatch):
    command("study", prices, *FLAGS[:-2], "--top", "30%", "--out", "first")
    text = Path("first/study.toml").read_text()
    assert all(name in text for name in ft.Settings.model_fields)
    assert tomllib.loads(text)["start"] == BARS["time"][310]
    monkeypatch.chdir("first")
    assert command("study", "--config", "study.toml", "--out", "../second").code == 0
    assert Path("../second/summary.csv").read_text() == Path("summary.csv").read_text()


def test_a_study_of_objects_in_memory_repeats_from_its_folder_and_into_it(tmp_path):
    model = make_pipeline(StandardScaler(), LogisticRegression(C=0.01, class_weight={0: 1, 1: 2}))
    first = ft.study(BARS, **QUICK | {"model": model, "fundamentals": fundamentals(), "out": tmp_path})
    for _ in range(2):
        again = ft.study(config=tmp_path / "study.toml", out=tmp_path, progress=False)
        assert_frame_equal(again.decisions, first.decisions)


def test_a_flag_overrides_the_config_file(command, prices):
    Path("my.toml").write_text(f'bars = "{prices}"\nthreshold = 0.99\nout = "there"')
    assert command("study", "--config", "my.toml", *FLAGS, "--keep", "0.3").code == 0
    assert tomllib.loads(Path("there/study.toml").read_text())["keep"] == 0.3


def test_a_new_result_replaces_only_what_a_study_wrote(tmp_path):
    ft.study(BARS, **QUICK, out=tmp_path)
    mine = [tmp_path / "notes.txt", tmp_path / "inputs" / "bars-0123456789abcdef.parquet"]
    for path in mine:
        path.write_text("mine")
    ft.study(BARS.head(3000), **QUICK, out=tmp_path)
    assert [path.read_text() for path in mine] == ["mine", "mine"]
    assert len(list((tmp_path / "inputs").iterdir())) == 2


def test_a_users_own_file_in_the_way_is_refused_before_any_work(command, prices):
    Path("summary.csv").write_text("mine")
    ran = command("study", prices, "--out", ".")
    assert (ran.code, Path("summary.csv").read_text()) == (1, "mine")
    assert "summary.csv" in ran.err


def test_a_saved_study_opens_whole_and_can_be_saved_elsewhere(tmp_path):
    def formula(bars):
        return bars["close"] > bars["open"]

    formula.__name__ = "=1+1"
    first = ft.study(BARS, **QUICK | {"primary": formula, "out": tmp_path / "a"})
    assert "\n'=1+1," in (tmp_path / "a" / "summary.csv").read_text()
    ft.Study.load(tmp_path / "a").save(tmp_path / "b")
    again = ft.Study.load(tmp_path / "b")
    for table in ("summary", "decisions", "orders", "equity"):
        assert_frame_equal(getattr(again, table), getattr(first, table))
    assert (repr(again), again.report()) == (repr(first), first.report())


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["missing.csv"], "missing.csv"),
        (["prices.parquet", "--refit", "montly"], 'Did you mean "monthly"'),
        (["prices.parquet", "--treshold", "0.5"], "--threshold"),
        (["prices.parquet", "--keep", "0.2", "--threshold", "0.5"], "not both"),
        (["prices.parquet", "--config", "missing.toml"], "no settings file"),
        (["prices.parquet", "--out", "prices.parquet"], "a file is in the way"),
        (["prices.parquet", "--primary", "missing.py:rule"], "no file missing.py"),
    ],
)
def test_bad_input_gets_one_message(command, prices, arguments, message):
    ran = command("study", *arguments)
    assert ran.code != 0
    assert message in ran.err


def test_the_command_takes_a_function_and_a_model_from_a_file(command, prices):
    Path("mine.py").write_text(
        "import polars as pl\nfrom sklearn.tree import DecisionTreeClassifier\n"
        "tree = DecisionTreeClassifier(max_depth=3)\n"
        "def rule(bars):\n    return pl.col('close').pct_change(5).over('symbol') > 0\n"
    )
    ran = command("study", prices, "--primary", "mine.py:rule", "--model", "mine.py:tree", *FLAGS[4:])
    assert ran.code == 0
    assert pl.read_csv("study-1/summary.csv")["primary"].to_list() == ["rule", "rule"]


@pytest.mark.parametrize(
    ("change", "code", "words"), [("diff(1)", 0, "same earlier answers"), ("diff(-1)", 1, "looks ahead")]
)
def test_the_audit_command_fails_for_a_rule_that_looks_ahead(command, prices, change, code, words):
    Path("mine.py").write_text(RULE.format(change))
    ran = command("audit", prices, "--primary", "mine.py:rule", "--per-symbol")
    assert ran.code == code
    assert words in ran.out


def test_a_study_and_a_strategy_never_replace_each_other(tmp_path):
    study, strategy = ft.study(BARS, **QUICK), ft.Strategy(model="logistic").fit(BARS)
    study.save(tmp_path / "study")
    strategy.save(tmp_path / "strategy")
    before = contents(tmp_path)
    for result, other in ((study, "strategy"), (strategy, "study")):
        with pytest.raises(ft.SettingError, match=r"already has manifest\.json"):
            result.save(tmp_path / other)
    assert contents(tmp_path) == before


def test_a_study_of_one_float32_series_repeats_exactly(tmp_path):
    bars = (
        BARS.filter(symbol="S00")
        .drop("symbol")
        .with_columns(pl.col(pl.Float64).exclude("volume").cast(pl.Float32))
    )
    first = ft.study(bars, **QUICK | {"primary": "momentum", "out": tmp_path})
    assert_frame_equal(ft.study(config=tmp_path / "study.toml").decisions, first.decisions, check_exact=True)
