import pytest

import firsttouch as ft

BARS = "date,close\n2024-01-02,100\n2024-01-03,101\n"


def test_labels_are_not_written_over_an_input_that_a_glob_from_home_names(command, tmp_path, monkeypatch):
    monkeypatch.setenv("HOME", str(tmp_path))
    (file := tmp_path / "AAPL.csv").write_text(BARS)
    ran = command("label", "~/*.csv", "--horizon", 1, "--out", file)
    assert (ran.code, file.read_text()) == (1, BARS)
    assert file.name in ran.err


def test_a_mistyped_file_name_in_capitals_gets_its_own_suggestion(tmp_path):
    for name in ("GOOGL.csv", "gold.csv"):
        (tmp_path / name).write_text(BARS)
    with pytest.raises(ft.DataError, match=r'Did you mean "GOOGL\.csv"'):
        ft.read_bars(tmp_path / "GOOG.csv")


def test_the_label_command_applies_columns_to_the_events_too(command, tmp_path):
    bars, events, out = (tmp_path / f"{name}.csv" for name in ("bars", "events", "trades"))
    bars.write_text(BARS.replace("close", "Px"))
    events.write_text("date,Call\n2024-01-02,sell\n")
    command(
        "label", bars, "--events", events, "--horizon", 1, "--columns", "close=Px,side=Call", "--out", out
    )
    assert ft.read_table(out)["side"].to_list() == [-1]
