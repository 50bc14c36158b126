"""A study's trades, features, models and explanations, in memory and from its folder."""

import shutil
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import polars as pl
import pytest
from numpy.testing import assert_allclose
from polars.testing import assert_frame_equal
from sklearn.ensemble import RandomForestClassifier
from sklearn.linear_model import LogisticRegression
from study.markets import BARS, DAYS, QUICK, START, SYMBOLS

import firsttouch as ft

KEYS = ["primary", "time", "symbol", "side"]
TABLES = ("trades", "features", "decisions", "importance", "by_year", "by_side", "by_regime")


def swing(bars: pl.DataFrame):
    return pl.col("close").pct_change(10).over("symbol").sign().fill_null(0)


def gap(bars: pl.DataFrame):
    return bars.select(gap=pl.col("open") / pl.col("close").shift().over("symbol") - 1)


@pytest.fixture(scope="module")
def study():
    chosen = {"primary": ["macd", swing], "features": gap, "horizon": 5, "refit": ["monthly", "weekly"]}
    return ft.study(BARS, **QUICK | chosen | {"model": "network"})


@pytest.fixture(scope="module")
def loaded(study, tmp_path_factory):
    study.save(folder := tmp_path_factory.mktemp("study"))
    return ft.Study.load(folder)


def test_trades_and_features_have_the_same_rows_and_the_training_ones_too(study):
    assert_frame_equal(study.trades.select(KEYS), study.features.select(KEYS))
    assert study.trades["time"].min() < START
    tested = study.trades.filter(pl.col("time") >= START).select(*KEYS, "realized_return")
    assert_frame_equal(tested, study.decisions.filter(refit="none").select(tested.columns))


def test_features_are_as_they_were_before_preparation(study):
    expected = pl.concat([BARS.select("time", "symbol"), gap(BARS)], how="horizontal")
    both = study.features.join(expected, on=["time", "symbol"])
    assert_allclose(both["gap"], both["gap_right"], rtol=1e-6)


@pytest.mark.parametrize("name", TABLES)
def test_a_folder_gives_the_same_tables_without_the_users_code(study, loaded, name):
    assert len(getattr(study, name))
    assert_frame_equal(getattr(loaded, name), getattr(study, name))


@pytest.mark.parametrize("primary", ["macd", "swing"])
@pytest.mark.parametrize("refit", ["monthly", "weekly"])
def test_the_model_of_a_date_gives_that_dates_scores_and_cutoff(study, loaded, primary, refit):
    decided = study.decisions.filter(primary=primary, refit=refit, time=DAYS[590])
    rows = study.features.filter(primary=primary, time=DAYS[590])
    for result in (study, loaded):
        model = result.model(DAYS[590], primary=primary, refit=refit)
        assert_allclose(model.score(rows), decided["score"])
        assert (model.cutoff, model.trained_until) == decided.select("cutoff", "trained_until").row(0)
        assert model.prepare(rows).columns == model.feature_names
        assert model.estimator.n_features_in_ == len(model.feature_names)


@pytest.mark.parametrize("cutoff", [{"keep": 0.3}, {"keep": 1}, {"threshold": 0.5}])
def test_a_signal_is_accepted_where_its_score_is_above_its_cutoff(cutoff):
    decided = ft.study(BARS, **QUICK | cutoff).decisions.filter(refit="monthly")
    assert decided["accepted"].any()
    assert decided["accepted"].equals(decided["score"] > decided["cutoff"])


def test_contributions_add_up_to_the_score_less_a_usual_signals(study, loaded):
    scenario, gaps = {"primary": "swing", "refit": "monthly"}, []
    for row in study.decisions.filter(time=DAYS[590], side=1, **scenario).iter_rows(named=True):
        reasons = study.explain(row["symbol"], row["time"], **scenario)
        assert_frame_equal(reasons, loaded.explain(row["symbol"], str(row["time"]), **scenario))
        gaps.append(row["score"] - reasons["contribution"].sum())
    assert len(gaps) > 1
    assert_allclose(gaps, gaps[0])


@pytest.mark.parametrize(
    ("ask", "message"),
    [
        (lambda study: study.model(DAYS[590]), "primary= as one of macd, swing"),
        (lambda study: study.model(DAYS[5], "macd", "monthly"), "the test starts on"),
        (lambda study: study.model("soon", "macd", "monthly"), "time is 'soon', but must be a date"),
        (lambda study: study.model(None, "macd", "monthly"), "time is None, but must be a date"),
        (lambda study: study.explain("AAPL", DAYS[590], "swing", "monthly"), "It has signals for S0"),
        (lambda study: study.explain("S0", DAYS[590], "swing", "monthly"), "Did you mean"),
        (
            lambda study: study.explain("S00", "2017-04-09", "swing", "monthly"),
            "no signal for S00.*such as 2017",
        ),
    ],
)
def test_a_question_that_has_no_answer_says_what_to_ask(study, ask, message):
    with pytest.raises(ft.FirstTouchError, match=message):
        ask(study)


def test_importance_finds_a_planted_feature_its_direction_and_its_twin():
    bars = ft.simulate(10, 900, edge=0.3, truth=True)
    noise = np.random.default_rng(0).normal(size=(2, len(bars)))
    truth = bars["expected_return"] / bars["expected_return"].std()
    own = bars.select("time", "symbol").with_columns(good=truth, twin=0.3 * noise[0] - truth, noise=noise[1])
    always = {"primary": lambda bars: np.ones(len(bars)), "horizon": 3, "standard_features": False}
    table = ft.study(
        bars.drop("expected_return"), features=own, refit="monthly", progress=False, **always
    ).importance
    good, twin, noise = (
        table.row(by_predicate=pl.col("feature") == name, named=True) for name in own.columns[2:]
    )
    assert (good["direction"], good["group"], noise["group"]) == (1, twin["group"], "noise")
    assert good["group_low"] > noise["high"]
    assert good["group_importance"] > max(good["importance"], twin["importance"])


def test_the_breakdowns_add_up_to_the_whole(study):
    scenario = {"primary": "swing", "refit": "monthly"}
    decided, whole = study.decisions.filter(**scenario), study.summary.filter(**scenario)["total_return"][0]
    for table in (study.by_year, study.by_regime):
        assert (table.filter(**scenario)["total_return"] + 1).product() - 1 == pytest.approx(whole)
        assert table.filter(**scenario)["signals"].sum() == len(decided)
    shorts = study.by_side.filter(side=-1, **scenario)["rejected_return"][0]
    assert shorts == pytest.approx(decided.filter(side=-1, accepted=False)["realized_return"].mean())


@pytest.mark.parametrize("as_pandas", [False, True])
def test_a_meta_labeler_on_the_studys_tables_is_the_studys_fit(as_pandas):
    study = ft.study(BARS, **QUICK | {"primary": "momentum"})
    past = (study.trades["time"] < START).to_numpy()
    trades, kind = study.trades.filter(past), pl.DataFrame.to_pandas if as_pandas else pl.DataFrame
    closed = pl.when(pl.col("exit_time") < START).then(pl.col("realized_return") > pl.col("cost"))
    labels = trades.select(closed.cast(pl.Float64)).to_numpy()[:, 0]
    labeler = ft.MetaLabeler("logistic").fit(
        kind(study.features.filter(past)), labels, trades=trades, bars=BARS
    )
    rows, decided = study.features.filter(time=START), study.decisions.filter(time=START, refit="monthly")
    assert set(rows["side"]) == {-1, 1}
    assert_allclose(labeler.assess(kind(rows)).score, decided["score"], rtol=1e-6)
    with pytest.raises(ft.DataError, match="needs each row's side"):
        labeler.predict(kind(rows.drop("side")))


def test_features_may_be_a_list_of_tables_and_functions(tmp_path):
    table = BARS.select("time", "symbol", body=pl.col("close") / pl.col("open"))
    market = BARS.group_by("time").agg(breadth=(pl.col("close") > pl.col("open")).mean())
    halves = [table.filter(pl.col("time") < START), table.filter(pl.col("time") >= START)]
    study = ft.study(BARS, **QUICK, features=[*halves, gap, market], standard_features=False, out=tmp_path)
    assert study.features.columns == [*KEYS, "body", "gap", "breadth"]
    assert study.features["body"].null_count() == 0
    assert ft.Strategy.load(tmp_path, features=gap).feature_names == ("body", "gap", "breadth")


def test_a_function_that_is_named_again_is_checked(tmp_path):
    def doubled(bars: pl.DataFrame):
        return gap(bars) * 2

    study = ft.study(BARS, **QUICK, features=gap, out=tmp_path)
    assert_frame_equal(ft.Study.load(tmp_path, features=gap).features, study.features)
    with pytest.raises(ft.SettingError, match="no longer gives the answers"):
        _ = ft.Study.load(tmp_path, features=doubled).features


def test_features_that_never_change_are_named():
    own = BARS.select("time", "symbol", one=1.0, body=pl.col("close") / pl.col("open"))
    notes = ft.study(BARS, **QUICK, features=own).notes
    assert [note for note in notes if "constant" in note] == [
        "macd: these features are constant or empty, so they have no effect: one."
    ]


def test_a_users_feature_keeps_its_name_beside_a_built_in_one():
    def results(name):
        own = BARS.select("time", "symbol", (pl.col("close") / pl.col("open")).alias(name))
        early = own.filter(pl.col("time") < DAYS[200])[name]
        rule = LogisticRegression(C=1e6).fit(early.to_frame(), early > 1)
        chosen = {"primary": rule, "primary_trained_until": DAYS[200], "standard_features": True}
        return ft.study(BARS, **QUICK | chosen, features=own)

    clashing, renamed = results("macd"), results("mine")
    assert {"macd", "standard_macd"} <= set(clashing.features.columns)
    assert_frame_equal(clashing.summary, renamed.summary)


def test_a_filter_that_decides_once_gives_a_whole_run_its_first_bars_answer():
    each, once = (ft.study(BARS, **QUICK, decide=decide) for decide in ("each", "once"))
    assert_frame_equal(once.orders.filter(refit="none"), each.orders.filter(refit="none"))
    step = pl.col("time").replace_strict(DAYS, range(len(DAYS)))
    run = (step - pl.int_range(pl.len()).over("symbol")).alias("run")
    for result, constant in ((once, True), (each, False)):
        runs = (
            result.decisions.filter(refit="monthly").group_by("symbol", run).agg(pl.col("score").n_unique())
        )
        assert (runs["score"].max() == 1) is constant


@pytest.mark.parametrize(
    "given",
    [
        {"screen_keep": 0.6},
        {"size_steps": 4},
        {"kelly_fraction": 0.5},
        {"unit": "volatility"},
        {"primary_trained_until": "2016-01-01"},
    ],
    ids=lambda given: next(iter(given)),
)
@pytest.mark.parametrize("run", [ft.study, ft.sweep])
def test_a_setting_without_its_companion_is_refused(run, given):
    with pytest.raises(ft.SettingError, match=f"{next(iter(given))} has no effect without"):
        run(BARS, **QUICK, **given)


def test_a_setting_that_some_trials_use_is_left_out_of_the_others():
    sweep = ft.sweep(BARS, {"size": ["full", "kelly"]}, kelly_fraction=0.25, **QUICK)
    for trial, sharpe in sweep.trials.select("trial", "sharpe").iter_rows():
        assert ft.study(config=sweep.settings(trial), progress=False).summary["sharpe"][1] == sharpe


def test_another_primarys_setting_is_named_in_the_notes():
    assert any("rsi_low" in note for note in ft.study(BARS, **QUICK, rsi_low=20).notes)


@pytest.mark.parametrize("given_as", ["function", "table", "pandas", "file"])
def test_a_wide_table_of_signals_may_hold_tickers_that_are_named_like_columns(given_as, tmp_path):
    bars = BARS.with_columns(pl.col("symbol").cast(pl.String).replace(SYMBOLS[:3], ["LOW", "OPEN", "SIDE"]))

    def wide(bars: pl.DataFrame):
        return bars.select("time", "symbol", side=swing(bars)).pivot("symbol", index="time")

    wide(bars).write_csv(tmp_path / "wide.csv")
    given = {
        "function": {"primary": wide},
        "table": {"signals": wide(bars)},
        "pandas": {"signals": wide(bars).to_pandas().set_index("time")},
        "file": {"signals": tmp_path / "wide.csv"},
    }
    results = [
        ft.study(bars, refit="none", horizon=5, **one) for one in (given[given_as], {"primary": swing})
    ]
    assert_frame_equal(*(result.orders.drop("primary") for result in results))


def test_a_project_that_was_moved_runs_again(tmp_path, command, monkeypatch):
    (project := tmp_path / "project").mkdir()
    monkeypatch.chdir(project)
    BARS.write_parquet("prices.parquet")
    Path("rules.py").write_text("def rule(bars):\n    return bars['close'] > bars['open']\n")
    assert command("study", "prices.parquet", "--primary", "rules.py:rule", "--refit", "none").code == 0
    ft.Study.load("study-1").save("kept/copy")
    monkeypatch.chdir(tmp_path)
    moved = shutil.move(project, tmp_path / "moved")
    assert str(tmp_path) not in (moved / "study-1" / "study.toml").read_text()
    for folder in ("study-1", "kept/copy"):
        again = ft.study(config=moved / folder / "study.toml")
        assert_frame_equal(again.orders, ft.Study.load(moved / folder).orders)


def test_a_model_of_the_users_own_class_is_asked_for_only_when_it_is_needed(tmp_path):
    class Mine(LogisticRegression):
        pass

    study = ft.study(BARS, **QUICK | {"model": Mine()}, out=tmp_path)
    assert_frame_equal(ft.Study.load(tmp_path).features, study.features)
    with pytest.raises(ft.SettingError, match="model= in Python"):
        ft.Study.load(tmp_path).model(START)
    assert ft.Study.load(tmp_path, model=Mine()).model(START).cutoff == study.model(START).cutoff


def test_the_package_tells_its_version_and_its_settings():
    assert ft.__version__.count(".") == 2
    assert all(f"    {name}: " in ft.Settings.__doc__ for name in ft.Settings.model_fields)


@pytest.mark.parametrize("zone", [None, "Asia/Kolkata"])
@pytest.mark.parametrize("hour", [0, 10])
def test_any_intraday_signal_is_explained_by_its_time_with_or_without_the_zone(zone, hour):
    hours = pl.duration(hours=pl.int_range(pl.len()).over("symbol"))
    bars = BARS.with_columns(time=pl.datetime(2024, 1, 15, time_zone=zone) + hours)
    study = ft.study(bars, primary=swing, horizon=3, refit="monthly", start="2024-02-05", progress=False)
    row = study.features.filter(pl.col("time").dt.hour() == hour).row(-1, named=True)
    for time in (row["time"], f"{row['time']:%Y-%m-%d %H:%M}"):
        values = dict(study.explain(row["symbol"], time).select("feature", "value").iter_rows())
        assert values == {name: row[name] for name in values}
    with pytest.raises(ft.DataError, match=r"has \d+ signals"):
        study.explain(row["symbol"], row["time"].date())


def test_a_wide_table_of_signals_may_hold_a_ticker_that_has_no_bars():
    wide = BARS.select("time", "symbol", side=swing(BARS)).pivot("symbol", index="time")
    results = [
        ft.study(BARS, signals=table, refit="none", horizon=5) for table in (wide, wide.with_columns(GONE=1))
    ]
    assert_frame_equal(*(result.orders for result in results))
    assert ["GONE" in " ".join(result.notes) for result in results] == [False, True]


def test_a_primary_may_be_an_object_that_has_no_hash():
    @dataclass
    class Above:
        level: float

        def __call__(self, bars):
            return bars["close"] > self.level * bars["open"]

    assert len(ft.study(BARS, primary=Above(1.01), signal_kind="position", refit="none").orders)


def test_a_forest_of_the_users_own_class_can_be_named_again_as_the_primary(tmp_path):
    class Mine(RandomForestClassifier):
        pass

    study = ft.study(BARS, primary=Mine(3, max_depth=2), refit="none", out=tmp_path)
    assert_frame_equal(ft.Study.load(tmp_path, Mine(3, max_depth=2)).trades, study.trades)
