import polars as pl

from firsttouch.report.display import result_text
from firsttouch.report.summary_table import cells
from firsttouch.report.trial_table import trial_cells


def test_a_tiny_p_value_is_never_shown_as_zero():
    table = pl.DataFrame({"trial": [1, 2, 3, 4], "p_value": [0.0002, 0.001, 0.25, None]})
    shown = ["p", "<0.001", "0.001", "0.250", ""]
    assert [row[-1] for row in cells(table, {}, ["p_value"])[:-1]] == shown
    assert [row[-1] for row in trial_cells(table, [], ["p_value"])[0]] == shown


def test_prose_wraps_but_a_path_stays_whole(monkeypatch):
    monkeypatch.setenv("COLUMNS", "12")
    text = result_text("one two three", "table", ["", "See my-long-folder/report.html"], "No.")
    assert text == "one two\nthree\n\ntable\n\nSee\nmy-long-folder/report.html\n\nNo."
