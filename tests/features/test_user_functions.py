import subprocess
import sys
from functools import partial

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
from numpy.testing import assert_allclose

import firsttouch as ft
from firsttouch.bars import as_bars
from firsttouch.bars.user_functions import call_on_bars, load_function
from firsttouch.features import OwnFeatures


@pytest.fixture(scope="module")
def panel():
    return as_bars(ft.simulate(3, 30))


def block_of(panel, function, **options):
    return OwnFeatures(function, **options).columns(panel, np.arange(len(panel)))


def assert_is_the_change(panel, block):
    expected = panel.to_frame().select(pl.col("close").diff().over("symbol"))
    assert_allclose(block.values, expected.to_numpy(), rtol=1e-6)


def change(bars):
    return bars.groupby("symbol")["close"].diff()


CHANGE = pl.col("close").diff().over("symbol")
ANSWERS = {
    "polars": {
        "column": lambda bars: bars.select(CHANGE).to_series(),
        "expression": lambda bars: CHANGE,
        "table": lambda bars: bars.select(CHANGE),
        "lazy": lambda bars: bars.lazy().select(x=CHANGE),
        "with the bars": lambda bars: bars.with_columns(x=CHANGE),
        "keyed": lambda bars: bars.with_columns(x=CHANGE).drop_nulls().reverse(),
        "matrix": lambda bars: bars.select(CHANGE).to_numpy(),
    },
    "pandas": {
        "series": change,
        "array": lambda bars: change(bars).to_numpy(),
        "list": lambda bars: change(bars).tolist(),
        "sorted by time": lambda bars: change(bars.sort_values("time")),
        "rows dropped": lambda bars: change(bars).dropna(),
        "grouped": lambda bars: (
            bars.groupby("symbol")["close"].rolling(2).apply(lambda x: x[1] - x[0], raw=True)
        ),
        "indexed by keys": lambda bars: change(bars.set_index(["time", "symbol"]).sort_index()),
        "indexed by time": lambda bars: change(bars.set_index("time")),
        "renumbered": lambda bars: bars.assign(x=change(bars)).sort_values("time").reset_index(drop=True),
        "wide": lambda bars: bars.pivot(index="time", columns="symbol", values="close").diff(),
        "dictionary": lambda bars: {"x": change(bars).iloc[::-1]},
    },
}


@pytest.mark.parametrize(("kind", "form"), [(kind, form) for kind in ANSWERS for form in ANSWERS[kind]])
def test_every_form_of_answer_lines_up_with_the_bars(panel, kind, form):
    assert_is_the_change(panel, block_of(panel, ANSWERS[kind][form], kind=kind))


@pytest.mark.parametrize(
    "function",
    [
        lambda bars: bars.close.diff(),
        lambda bars: bars.set_index("time").close.diff(),
        lambda bars: bars.set_index("time").close.diff().dropna(),
    ],
)
def test_per_symbol_no_window_spills_from_the_symbol_before(panel, function):
    assert_is_the_change(panel, block_of(panel, function, kind="pandas", per_symbol=True))


@pytest.mark.parametrize(
    ("function", "words"),
    [
        (lambda bars: None, "is None"),
        (lambda bars: np.diff(bars.close), "89 rows for 90 bars"),
        (lambda bars: pd.Series(np.diff(bars.close)), "89 rows for 90 bars"),
        (lambda bars: bars.close.set_axis(bars.index % 30), "another index"),
        (lambda bars: bars.set_index("time").close.sort_index(), "two different rows"),
        (lambda bars: bars.sort_values("time")[["symbol", "volume"]].reset_index(drop=True), "another order"),
    ],
)
def test_an_answer_that_cannot_be_lined_up_is_refused(panel, function, words):
    with pytest.raises(ft.DataError, match=words):
        block_of(panel, function, kind="pandas")


def test_a_lone_feature_is_named_after_its_function(panel):
    assert block_of(panel, partial(change), kind="pandas").names == ("change",)


def test_an_annotation_overrides_the_kind(panel):
    def by_class(bars: pd.DataFrame):
        return [isinstance(bars, pd.DataFrame)] * len(bars)

    def by_text(bars: "pa.Table"):
        return [isinstance(bars, pa.Table)] * len(bars)

    for function in (by_class, by_text):
        assert block_of(panel, function).values.all()


def test_a_function_gets_adjusted_bars_that_it_cannot_spoil():
    panel = as_bars(pl.DataFrame({"close": [10.0, 20.0], "adj_close": [5.0, 20.0]}))

    def careless(bars: pd.DataFrame):
        bars.loc[:, "close"] *= 2
        return bars.close

    assert call_on_bars(careless, panel).to_series().to_list() == [10, 40]
    assert panel.close.tolist() == [5, 20]


@pytest.mark.parametrize("imports", ["", "import pandas as pd", "import pandas, polars"])
@pytest.mark.parametrize("doubled", ["bars.get_column('close') * 2", "bars.loc[:, 'close'] * 2"])
def test_a_function_gets_the_table_that_it_works_on_whatever_its_file_imports(
    panel, tmp_path, imports, doubled
):
    (tmp_path / "mine.py").write_text(f"{imports}\ndef f(bars):\n    return {doubled}")
    assert_allclose(call_on_bars(load_function(f"{tmp_path / 'mine.py'}:f"), panel)["f"], 2 * panel.close)


def test_a_function_that_works_on_no_table_is_shown_each_failure(panel, tmp_path):
    (tmp_path / "mine.py").write_text("def f(bars):\n    raise KeyError(type(bars).__module__)")
    with pytest.raises(
        ft.DataError, match=r"(?s)a Polars table.*line 2 of mine.py.*'polars.*a pandas table.*'pandas"
    ):
        call_on_bars(load_function(f"{tmp_path / 'mine.py'}:f"), panel)


def test_a_file_may_import_its_neighbour_and_define_dataclasses(tmp_path):
    (tmp_path / "my_periods.py").write_text("FAST = 3")
    (tmp_path / "mine.py").write_text(
        "import dataclasses, my_periods\n@dataclasses.dataclass\nclass Rule:\n    fast: 'int'\n"
        "def f():\n    return Rule(my_periods.FAST).fast\nif __name__ == '__main__':\n    raise SystemExit"
    )
    assert load_function(f"{tmp_path / 'mine.py'}:f")() == 3


@pytest.mark.parametrize(
    ("source", "reference", "words"),
    [
        ("", "mine.py", "file.py:name"),
        ("", "other.py:f", "no file other.py"),
        ("def signal(bars): ...", "mine.py:signals", 'Did you mean "signal"'),
        ("\n1 / 0", "mine.py:f", "line 2 of mine.py: ZeroDivisionError"),
        ("\ndef f(:", "mine.py:f", "SyntaxError.*line 2"),
    ],
)
def test_a_function_that_cannot_be_loaded_says_why(tmp_path, monkeypatch, source, reference, words):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "mine.py").write_text(source)
    with pytest.raises(ft.FirstTouchError, match=words):
        load_function(reference)


def test_a_pandas_function_works_where_nothing_has_imported_pandas():
    code = """
import firsttouch as ft
ft.primary_signals(ft.simulate(1, 30), lambda bars: bars["close"] > bars["close"].rolling(5).mean())
"""
    subprocess.run([sys.executable, "-c", code], check=True)
