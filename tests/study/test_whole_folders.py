"""A folder is wholly the old result or wholly the new, after a kill, an interrupt or a race."""

import os
import shutil
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from itertools import count
from pathlib import Path

import polars as pl
import pytest
from study.markets import BARS, DAYS, QUICK, fundamentals

import firsttouch as ft
from firsttouch.research.saved.folder import new_folder, read_folder

FORMAT_1 = Path(__file__).parents[1] / "live" / "saved" / "format-1" / "study"


def visible(folder):
    files = (path for path in Path(folder).rglob("*") if path.is_file())
    names = {path.relative_to(folder).as_posix(): path for path in files}
    return {name: path.read_bytes() for name, path in names.items() if not name.startswith(".")}


@pytest.fixture(scope="module", params=["study", "sweep"])
def old_and_new(request, tmp_path_factory):
    """Two results of different bars, each with the files that it saves."""
    pairs = []
    for rows in (3100, 2480):
        result = getattr(ft, request.param)(BARS.head(rows), **QUICK)
        result.save(folder := tmp_path_factory.mktemp("whole"))
        pairs.append((result, visible(folder)))
    return pairs


def before_each_change(monkeypatch, hook):
    for name in ("replace", "unlink", "rmdir", "fsync"):
        real = getattr(os, name)
        monkeypatch.setattr(os, name, lambda *given, real=real, **more: hook() or real(*given, **more))


def test_a_kill_at_any_step_leaves_one_whole_result(old_and_new, tmp_path, monkeypatch):
    (old, old_files), (new, new_files) = old_and_new
    old.save(folder := tmp_path / "result")
    left_behind = []
    with monkeypatch.context() as patch:
        # A kill leaves the folder just as it is before the next change.
        before_each_change(
            patch, lambda: left_behind.append(shutil.copytree(folder, tmp_path / str(len(left_behind))))
        )
        new.save(folder)
    found = []
    for copy in left_behind:
        assert any(visible(copy).items() <= files.items() for files in (old_files, new_files))
        with monkeypatch.context() as patch:
            patch.setattr(os, "access", lambda *given: False)
            read_only = read_folder(copy).contents
        assert read_folder(copy).contents == read_only == visible(copy)
        found.append([old_files, new_files].index(visible(copy)))
        old.save(copy)
        assert visible(copy) == old_files
    assert found == sorted(found)
    assert set(found) == {0, 1}


def test_an_interrupt_at_any_step_leaves_one_whole_result_and_no_draft(old_and_new, tmp_path, monkeypatch):
    (old, old_files), (new, new_files) = old_and_new
    for step in range(1, 100, 3):
        old.save(tmp_path)
        changes = count(1)

        def interrupt(changes=changes, step=step):
            if next(changes) == step:
                raise KeyboardInterrupt

        with monkeypatch.context() as patch:
            before_each_change(patch, interrupt)
            try:
                new.save(tmp_path)
                break
            except KeyboardInterrupt:
                pass
        assert visible(tmp_path) in (old_files, new_files)
        assert [path.name for path in tmp_path.glob(".*")] == [".firsttouch-lock"]
    assert step > 1


@pytest.mark.parametrize("kind", ["study", "sweep", "strategy"])
def test_a_users_hidden_files_outlast_saving_and_reading(kind, tmp_path):
    names = (".draft/notes.txt", ".pending/notes.txt", ".pending/manifest.json", ".lock", ".replaced")
    for name in names:
        (tmp_path / name).parent.mkdir(exist_ok=True)
        (tmp_path / name).write_text("mine")
    makers = {"strategy": lambda bars, **_: ft.Strategy("macd", refit="none").fit(bars)}
    result = (makers.get(kind) or getattr(ft, kind))(BARS, **QUICK)
    for _ in range(2):
        result.save(tmp_path)
        assert read_folder(tmp_path).contents == visible(tmp_path)
        assert {(tmp_path / name).read_text() for name in names} == {"mine"}


def test_a_result_that_a_user_saved_as_pending_stays_there(old_and_new, tmp_path):
    (old, old_files), (new, new_files) = old_and_new
    old.save(tmp_path / ".pending")
    new.save(tmp_path)
    assert (visible(tmp_path / ".pending"), visible(tmp_path)) == (old_files, new_files)


@pytest.mark.parametrize("moved", [None, 0, 2])
def test_a_folder_that_version_0_2_left_half_saved_opens(old_and_new, tmp_path, moved):
    (_, old_files), (_, new_files) = old_and_new
    files = {f".pending/{name}": content for name, content in new_files.items()} | {".lock": b""}
    if moved is None:
        files |= old_files | {".pending/.replaced": "\n".join(old_files).encode()}
    for name in sorted(new_files, key="manifest.json".__eq__)[: moved or 0]:
        files[name] = files.pop(f".pending/{name}")
    for name, content in files.items():
        (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / name).write_bytes(content)
    assert read_folder(tmp_path).contents == new_files == visible(tmp_path)
    assert not (tmp_path / ".pending").exists()


@pytest.fixture
def only_copy(tmp_path):
    """A study of tables in memory, whose folder has the only copy of them."""
    return ft.study(BARS, **QUICK, fundamentals=fundamentals(), out=tmp_path)


def test_a_shorter_study_in_the_same_folder_can_be_made_long_again(only_copy, tmp_path):
    again = {"config": tmp_path / "study.toml", "out": tmp_path, "progress": False}
    for end in (DAYS[600], DAYS[580]):
        ft.study(**again, end=end)
        ft.Study.load(tmp_path).save(tmp_path)
        assert ft.Study.load(tmp_path).equity["time"].max() == end
    assert len(list(tmp_path.glob("inputs/bars-*"))) == 2
    assert ft.study(**again, end=None).decisions.equals(only_copy.decisions)
    assert len(list(tmp_path.glob("inputs/bars-*"))) == 1


@pytest.mark.parametrize("route", ["dropped", "glob", "sweep"])
def test_a_study_made_from_a_folders_own_inputs_removes_none_of_them(only_copy, tmp_path, route):
    before = {file: file.read_bytes() for file in tmp_path.glob("inputs/*")}
    config, changes = tmp_path / "study.toml", {"end": DAYS[600], "progress": False}
    if route == "dropped":
        changes["fundamentals"] = None
    elif route == "glob":
        changes["bars"] = str(tmp_path / "inputs" / "bars-*.parquet")
    else:
        with pytest.raises(ft.SettingError, match="manifest"):
            ft.sweep(config=config, out=tmp_path, **changes)
        config = ft.sweep(config=config, **changes).settings(1)
    ft.study(config=config, **changes).save(tmp_path)
    ft.study(config=tmp_path / "study.toml", out=tmp_path, progress=False)
    assert {file: file.read_bytes() for file in before} == before


def test_a_strategy_fitted_on_part_of_its_own_bars_keeps_the_rest(tmp_path):
    ft.Strategy("macd", refit="none").fit(BARS).save(tmp_path)
    (bars,) = tmp_path.glob("inputs/bars-*")
    ft.Strategy("macd", refit="none", end=DAYS[600]).fit(bars).save(tmp_path)
    assert len(pl.read_parquet(bars)) == len(BARS)


def test_savers_and_readers_that_race_see_only_whole_results(old_and_new, tmp_path):
    def save_and_read(turn):
        old_and_new[turn % 2][0].save(tmp_path)
        return read_folder(tmp_path).contents

    with ThreadPoolExecutor(4) as pool:
        assert all(seen in [files for _, files in old_and_new] for seen in pool.map(save_and_read, range(12)))


def test_commands_that_start_together_write_different_folders(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    BARS.write_parquet("prices.parquet")
    command = [sys.executable, "-m", "firsttouch", "study", "prices.parquet", "--refit", "none", "--primary"]
    runs = [
        subprocess.Popen([*command, primary], stdout=subprocess.DEVNULL) for primary in ("macd", "momentum")
    ]
    assert [run.wait() for run in runs] == [0, 0]
    assert {ft.Study.load(f"study-{n}").summary["primary"][0] for n in (1, 2)} == {"macd", "momentum"}
    with ThreadPoolExecutor(8) as pool:
        assert len(set(pool.map(new_folder, ["study"] * 40))) == 40


@pytest.mark.parametrize("written_as", [1, 2])
def test_any_file_that_is_cut_short_is_refused(written_as, tmp_path):
    folder = tmp_path / "study"
    shutil.copytree(FORMAT_1, folder) if written_as == 1 else ft.study(BARS, **QUICK, out=folder)
    for name, content in visible(folder).items():
        cut = content[: content.rindex(b"\n", 0, -1) + 1] if name.endswith(".csv") else content[:-30]
        (folder / name).write_bytes(cut)
        if name != "study.toml":
            with pytest.raises(ft.DataError, match="damaged"):
                ft.Study.load(folder)
            (folder / name).write_bytes(content)
    study = ft.Study.load(folder)
    study.equity.head(-1).write_parquet(folder / "equity.parquet")
    with pytest.raises(ft.DataError, match=r"equity\.parquet has changed"):
        ft.Study.load(folder)


def test_a_manifest_with_one_changed_digit_is_refused(tmp_path):
    ft.study(BARS, **QUICK, keep=0.5, out=tmp_path)
    manifest = tmp_path / "manifest.json"
    manifest.write_text(manifest.read_text().replace('"keep": 0.5', '"keep": 0.7'))
    with pytest.raises(ft.DataError, match=r"manifest\.json has changed"):
        ft.Study.load(tmp_path)


def test_a_folder_that_cannot_be_written_is_refused_before_the_work(tmp_path, monkeypatch):
    monkeypatch.setattr(os, "access", lambda *given: False)
    with pytest.raises(ft.SettingError, match="no permission"):
        ft.study("missing.csv", out=tmp_path / "study")
