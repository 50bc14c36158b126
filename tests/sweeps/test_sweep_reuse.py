import functools
import json
import os
import subprocess
import sys
import threading

import polars as pl
import pytest
from sklearn.linear_model import LogisticRegression
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import FunctionTransformer
from sweeps.small import QUICK, fits, market, small_sweep, spy

import firsttouch as ft
from firsttouch.bars.user_functions import load_function
from firsttouch.research.sweeps.pickling import fingerprint

UNFILTERED = {"refit": "none", "horizon": 5}


def test_a_rerun_trains_nothing_and_a_larger_grid_reuses_the_smaller(tmp_path):
    first = small_sweep({"keep": [0.3, 0.6]}, model=spy(tmp_path), out=tmp_path / "out")
    assert fits(tmp_path)
    again = small_sweep({"keep": [0.3, 0.6]}, model=spy(tmp_path), out=tmp_path / "out")
    assert (first.reused, again.reused, fits(tmp_path)) == (0, 2, [])
    assert again.trials.equals(first.trials)
    assert small_sweep({"keep": [0.6, 0.9]}, model=spy(tmp_path), out=tmp_path / "out").reused == 1


def test_changed_data_or_settings_are_run_again(tmp_path):
    file, out = tmp_path / "bars.parquet", {"out": tmp_path / "out"} | UNFILTERED
    market().write_parquet(file)
    small_sweep(bars=file, **out)
    assert small_sweep(bars=file, **out).reused == 1
    assert small_sweep(bars=file, **out, slippage=1e-9).reused == 0
    assert small_sweep(bars=file, **out, benchmark=market().filter(symbol="S01")).reused == 0
    market().with_columns(market()["volume"].clone().scatter(700, 1)).write_parquet(file)
    assert small_sweep(bars=file, **out).reused == 0


def test_a_function_is_run_again_when_it_or_a_file_that_it_reads_changes(tmp_path):
    rule, level = tmp_path / "rule.py", tmp_path / "level.txt"
    rule.write_text(
        f"def rule(bars):\n    return bars['close'] / bars['open'] > float(open({str(level)!r}).read())\n"
    )
    level.write_text("1.0")

    def reused():
        return small_sweep(primary=f"{rule}:rule", out=tmp_path / "out", **UNFILTERED).reused

    assert (reused(), reused()) == (0, 1)
    level.write_text("1.01")
    assert (reused(), reused()) == (0, 1)
    rule.write_text(rule.read_text().replace(">", "<"))
    assert reused() == 0


OWN_CODE = """
import functools
from sklearn.linear_model import LogisticRegression

LEVEL = 1.001

@functools.cache
def level():
    return LEVEL * 1

def rule(bars):
    return bars["close"] / bars["open"] > level()

class Model(LogisticRegression):
    def fit(self, X, y, sample_weight=None):
        assert self.solver not in {"a", "b", "c", "d"}
        return super().fit(X * level(), y, sample_weight)
"""
SWEEPS = """
import json, os, sys
import firsttouch as ft
import mine

def reused(code, folder):
    bars, quick = ft.simulate(6, 400), {"start": "2016-06-01", "n_splits": 2, "horizon": 5, "progress": False}
    own = {"primary": code.rule, "refit": "none"}, {"model": code.Model(solver="newton-cholesky")}
    return [ft.sweep(bars, out=folder, **quick, **one).reused for one in own]

main = sys.modules["__main__"]
found = {"module": reused(mine, "module"), "script": reused(main, "script")}
exec(compile(open("mine.py").read(), f"/kernel-{os.getpid()}/cell.py", "exec"))
print(json.dumps(found | {"notebook": reused(main, "notebook")}))
"""


def test_a_new_process_reuses_unchanged_code_but_not_a_changed_constant_or_helper(tmp_path):
    edits = [
        OWN_CODE,
        OWN_CODE,
        OWN_CODE.replace("1.001", "1.004"),
        OWN_CODE.replace("LEVEL * 1", "LEVEL / 1.01"),
    ]
    for seed, (code, reused) in enumerate(zip(edits, (0, 1, 0, 0), strict=True)):
        (tmp_path / "mine.py").write_text(code)
        (tmp_path / "script.py").write_text(code + SWEEPS)
        environment = os.environ | {"PYTHONHASHSEED": str(seed), "PYTHONDONTWRITEBYTECODE": "1"}
        printed = subprocess.check_output([sys.executable, "script.py"], cwd=tmp_path, env=environment)
        assert json.loads(printed) == {place: [reused] * 2 for place in ("module", "script", "notebook")}


def test_a_function_counts_by_its_answers_but_a_lock_cannot_be_sent(tmp_path):
    lock = threading.Lock()

    def rule(bars):
        with lock:
            return bars["close"] > bars["open"]

    assert [small_sweep(primary=rule, out=tmp_path, **UNFILTERED).reused for _ in range(2)] == [0, 1]
    with pytest.raises(ft.SettingError, match="cannot be sent to workers"):
        small_sweep({"stop": [0.01, 0.02]}, primary=rule, workers=2)


def test_a_model_that_reads_a_file_is_never_reused(tmp_path):
    model = typed("class It(LogisticRegression):\n  def update(self): return pl.read_csv('a.csv')\nit = It()")
    runs = [small_sweep(model=model, out=tmp_path, **UNFILTERED) for _ in range(2)]
    assert runs[1].reused == 0
    assert f"{len(runs[1].trials)} trial" in runs[1].notes[0]


def typed(source):
    """What a notebook's cell defines, which has no file."""
    space = {
        "__name__": "__main__",
        "functools": functools,
        "LogisticRegression": LogisticRegression,
        "pl": pl,
    }
    exec(source, space)
    return space["it"]


@pytest.mark.parametrize(
    "source",
    [
        "def it(x): return x * {}",
        "def it(x, by={}): return x * by",
        "BY = [{}]\ndef it(x): return [x * BY[0] for _ in x]",
        "it = (lambda by: lambda x: x * by)({})",
        "it = functools.partial(lambda x, by: x * by, by={})",
        "@functools.cache\ndef by(): return {}\ndef it(x): return x * by()",
        "@functools.singledispatch\ndef it(x): return x * {}",
        "BY = pl.col('close') * {}\ndef it(x): return BY",
        "BY = pl.DataFrame(dict(a=[{}]))\ndef it(x): return BY",
        "it = LogisticRegression(C={})",
        "import types\nit = types.new_class('It', (), None, lambda members: members.update(by={}))()",
        "it = frozenset(['a', '{}'])",
        "class It(LogisticRegression):\n  def fit(self, X, y): return super().fit(X * {}, y)\nit = It()",
        "class It:\n  @property\n  def by(self): return {}\nit = It()",
    ],
)
def test_any_edit_of_code_changes_its_fingerprint(source):
    prints = [fingerprint(typed(source.format(number))) for number in (2, 2, 3)]
    assert prints[0] == prints[1] != prints[2] or prints == [None] * 3
    assert prints[0] or "functools." in source


def test_code_inside_a_pipeline_or_a_neighbouring_file_counts(tmp_path):
    pipelines = [make_pipeline(FunctionTransformer(typed(f"it = lambda x: x * {n}"))) for n in (2, 3)]
    assert fingerprint(pipelines[0]) != fingerprint(pipelines[1])
    (tmp_path / "rule.py").write_text("import sweep_neighbour as near\ndef rule(bars): return near.LEVEL\n")
    prints = []
    for level in (1, 100):
        (tmp_path / "sweep_neighbour.py").write_text(f"LEVEL = {level}\n")
        prints.append(fingerprint(load_function(f"{tmp_path / 'rule.py'}:rule")))
        del sys.modules["sweep_neighbour"]
    assert prints[0] != prints[1]


def test_code_that_imports_evaluates_or_reads_has_no_fingerprint(tmp_path):
    (tmp_path / "my_levels.py").touch()
    (tmp_path / "mine.py").write_text("def it(x):\n  import my_levels")
    assert fingerprint(load_function(f"{tmp_path / 'mine.py'}:it")) is None
    assert fingerprint(typed("def it(x):\n  import sweeps.small")) is None  # though it is loaded
    assert fingerprint(typed("def it(x): return eval('BY')")) is None
    assert fingerprint(typed("def it(x): return pl.read_csv('a.csv')")) is None
    assert fingerprint(typed("def it(x):\n  import numpy"))


def test_a_damaged_trial_is_run_again(tmp_path):
    first = small_sweep({"slots": [1, 2, 3]}, out=tmp_path, **UNFILTERED)
    cut, empty, _ = (tmp_path / "finished").glob("*.npz")
    cut.write_bytes(cut.read_bytes()[:500])
    empty.write_bytes(b"")
    again = small_sweep({"slots": [1, 2, 3]}, out=tmp_path, **UNFILTERED)
    assert again.reused == 1
    assert again.trials.equals(first.trials)


def test_files_that_no_sweep_wrote_are_left_alone(tmp_path):
    (tmp_path / "trials.csv").write_text("mine")
    with pytest.raises(ft.SettingError, match=r"already has trials\.csv"):
        small_sweep(out=tmp_path)
    assert [(file.name, file.read_text()) for file in tmp_path.iterdir()] == [("trials.csv", "mine")]
    ft.study(market(), primary="macd", refit="none", out=tmp_path / "study", **QUICK)
    with pytest.raises(ft.SettingError, match="no saved sweep there"):
        small_sweep(out=tmp_path / "study")
