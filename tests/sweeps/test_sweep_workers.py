import itertools
import os
import signal
import socket
import subprocess
import sys
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import nullcontext
from types import SimpleNamespace

import numba
import polars as pl
import psutil
import pytest
from distributed import Client, LocalCluster
from sklearn.linear_model import LogisticRegression
from sweeps.small import fits, market, small_sweep, spy

import firsttouch as ft
from firsttouch.research.sweeps import workers

LEVELS = """
import os

class Level:
    def __setstate__(self, state):
        vars(self).update(state)
        with open({log!r}, "a") as log:
            print(os.getpid(), file=log)

level = Level()
level.value = 1.0
"""


def spies(folder):
    return {"model": [spy(folder, name) for name in ("one", "two", "three")], "keep": [0.3, 0.6]}


def wait_for(condition):
    deadline = time.monotonic() + 120
    while not condition():
        assert time.monotonic() < deadline
        time.sleep(0.05)


@pytest.fixture(scope="module")
def alone(tmp_path_factory):
    """The result on one thread, and the model of each of its fits."""
    folder = tmp_path_factory.mktemp("alone")
    return small_sweep(spies(folder), workers=1), sorted(model for _, model in fits(folder))


def local_cluster(folder, count):
    return LocalCluster(
        n_workers=count,
        threads_per_worker=1,
        processes=True,
        host="127.0.0.1",
        scheduler_port=0,
        dashboard_address="127.0.0.1:0",
        scheduler_kwargs={"dashboard": False},
        local_directory=str(folder),
    )


@pytest.fixture(scope="module")
def cluster(tmp_path_factory):
    with local_cluster(tmp_path_factory.mktemp("dask"), 2) as started:
        yield started


def test_processes_give_the_same_result_though_one_is_killed(tmp_path, alone):
    (tmp_path / "die").touch()
    result, done = small_sweep(spies(tmp_path), workers=2), fits(tmp_path)
    assert result.trials.equals(alone[0].trials)
    assert not (tmp_path / "die").exists()
    assert os.getpid() not in {pid for pid, _ in done}


@pytest.mark.parametrize("on_cluster", [False, True])
def test_a_trial_that_keeps_killing_its_worker_fails_alone(tmp_path, alone, on_cluster):
    (tmp_path / "die").touch()
    (tmp_path / "always").touch()
    with local_cluster(tmp_path, 1) if on_cluster else nullcontext() as cluster:
        where = {"scheduler": cluster.scheduler_address} if on_cluster else {"workers": 2}
        trials = small_sweep(spies(tmp_path), **where).trials
    finished = trials.filter(pl.col("error").is_null())
    assert finished["sharpe"].equals(alone[0].trials.filter(pl.col("model") != "three")["sharpe"])
    assert trials.drop_nulls("error")["model"].to_list() == ["three", "three"]


def test_two_workers_have_a_thread_each():
    class Counting(LogisticRegression):
        def fit(self, X, y, sample_weight=None):
            assert (pl.thread_pool_size(), numba.config.NUMBA_NUM_THREADS) == (1, 1)
            return super().fit(X, y, sample_weight)

    assert small_sweep({"seed": [0, 1]}, model=Counting(), workers=2).trials["error"].null_count() == 2


def test_a_sweep_moves_from_threads_to_processes_when_they_would_pay(tmp_path, alone, monkeypatch):
    clock = itertools.count(step=60)
    monkeypatch.setattr(workers, "time", SimpleNamespace(monotonic=lambda: next(clock)))
    monkeypatch.setattr(workers, "thread_count", lambda: 2)
    result = small_sweep(spies(tmp_path))
    assert result.trials.equals(alone[0].trials)
    assert {model for pid, model in fits(tmp_path) if pid == os.getpid()} == {1}


@pytest.mark.parametrize("ending", [signal.SIGKILL, signal.SIGINT])
def test_a_killed_command_carries_on_and_leaves_no_worker(tmp_path, alone, command, ending):
    market().write_parquet(tmp_path / "bars.parquet")
    settings = 'bars = "bars.parquet"\nstart = 2016-04-01\nn_splits = 2\n'
    (tmp_path / "grid.toml").write_text(
        settings + "[grid]\n" + "".join(f"{k} = {v}\n" for k, v in spies(tmp_path).items())
    )
    (tmp_path / "wait").touch()
    out, arguments = tmp_path / "grid-results", ["sweep", str(tmp_path / "grid.toml")]
    with subprocess.Popen([sys.executable, "-m", "firsttouch", *arguments, "--workers", "2"]) as process:
        try:
            wait_for(
                lambda: (
                    process.poll() is not None
                    or ((tmp_path / "waiting").exists() and len(list(out.glob("finished/*.npz"))) == 4)
                )
            )
            children = psutil.Process(process.pid).children()
        finally:
            process.send_signal(ending)

    def ended(child):
        try:
            return child.status() == psutil.STATUS_ZOMBIE
        except psutil.NoSuchProcess:
            return True

    wait_for(lambda: all(map(ended, children)))
    (tmp_path / "wait").unlink()
    fits(tmp_path)
    ran = command(*arguments)
    assert (ran.code, "4 reused" in ran.out) == (0, True)
    assert sorted(model for _, model in fits(tmp_path)) == [model for model in alone[1] if model == 3]
    assert pl.read_csv(out / "trials.csv")["sharpe"].equals(alone[0].trials["sharpe"])


def test_a_cluster_gives_the_same_result_though_a_worker_is_killed(tmp_path, alone, cluster):
    (tmp_path / "die").touch()
    result = small_sweep(spies(tmp_path), scheduler=cluster.scheduler_address)
    done = fits(tmp_path)
    assert result.trials.equals(alone[0].trials)
    assert len({pid for pid, _ in done} - {os.getpid()}) >= 2
    assert not (tmp_path / "die").exists()
    # A result that had not left the killed worker yet is lost with it.
    assert all(sum(model == own for _, model in done) <= 2 * alone[1].count(own) for own in (1, 2))


def test_workers_get_the_data_once_and_need_none_of_the_users_files(tmp_path, cluster, monkeypatch):
    from firsttouch.research.sweeps import dask_backend as module

    market().write_parquet(tmp_path / "bars.parquet")
    (tmp_path / "sweep_levels.py").write_text(LEVELS.format(log=str(tmp_path / "arrivals.log")))
    (tmp_path / "rule.py").write_text(
        "import sweep_levels\ndef rule(bars): return bars['close'] / bars['open'] > sweep_levels.level.value\n"
    )
    settings = {"bars": tmp_path / "bars.parquet", "primary": f"{tmp_path / 'rule.py'}:rule"}
    grid = {"horizon": [3, 5], "min_return": [0, 50]}
    here, pack = small_sweep(grid, **settings), module.pack

    def pack_and_remove(*arguments):
        for name in ("bars.parquet", "rule.py", "sweep_levels.py"):
            (tmp_path / name).unlink()
        return pack(*arguments)

    monkeypatch.setattr(module, "pack", pack_and_remove)
    with Client(cluster, set_as_default=False) as client:
        client.wait_for_workers(2)
        there = small_sweep(grid, **settings, scheduler=cluster.scheduler_address)
        wait_for(lambda: not any(client.run(lambda dask_worker: len(dask_worker.data)).values()))
    assert there.trials.equals(here.trials)
    assert there.trials["error"].null_count() == 2
    arrivals = (tmp_path / "arrivals.log").read_text().split()
    assert len(arrivals) == len(set(arrivals)) == 2


def test_a_worker_that_joins_later_gets_work(tmp_path):
    (tmp_path / "wait").touch()
    (tmp_path / "slow").touch()
    with local_cluster(tmp_path, 1) as cluster, ThreadPoolExecutor(1) as thread:
        there = {"model": spy(tmp_path, "three"), "scheduler": cluster.scheduler_address}
        running = thread.submit(small_sweep, {"seed": range(24)}, **there)
        try:
            wait_for((tmp_path / "waiting").exists)
            cluster.scale(2)
            cluster.wait_for_workers(2)
        finally:
            (tmp_path / "wait").unlink()
        assert running.result().trials["error"].null_count() == 24
    assert len({pid for pid, _ in fits(tmp_path)} - {os.getpid()}) == 2


def test_a_scheduler_that_does_not_answer_is_a_clear_error():
    with socket.socket() as closed:
        closed.bind(("127.0.0.1", 0))
        address = f"tcp://127.0.0.1:{closed.getsockname()[1]}"
        with pytest.raises(ft.SettingError, match=f"No Dask scheduler answers at {address}"):
            small_sweep(scheduler=address)


def test_a_missing_extra_says_what_to_install(monkeypatch):
    monkeypatch.setitem(sys.modules, "distributed", None)
    with pytest.raises(ft.FirstTouchError, match=r'pip install "\.\[dask\]"'):
        small_sweep(scheduler="unused")


def test_a_worker_with_another_version_is_left_out_and_named(tmp_path, alone, cluster, capsys):
    metadata = tmp_path / "firsttouch-0.0.1.dist-info" / "METADATA"
    metadata.parent.mkdir()
    metadata.write_text("Name: firsttouch\nVersion: 0.0.1\n")
    with Client(cluster, set_as_default=False) as client:
        client.wait_for_workers(2)
        other = [min(client.nthreads())]
        client.run(lambda: sys.path.insert(0, str(tmp_path)), workers=other)
        try:
            result = small_sweep(spies(tmp_path), scheduler=cluster.scheduler_address)
        finally:
            client.run(lambda: sys.path.remove(str(tmp_path)), workers=other)
    assert result.trials.equals(alone[0].trials)
    assert {other[0], "0.0.1"} <= {word.strip(",.") for word in capsys.readouterr().err.split()}


@pytest.mark.parametrize("count", [0, 1])
def test_a_sweep_stops_if_the_scheduler_is_lost_while_it_waits_or_works(tmp_path, count):
    market().write_parquet(tmp_path / "bars.parquet")
    (tmp_path / "grid.toml").write_text(f'bars = "bars.parquet"\nmodel = {spy(tmp_path, "three")!r}\n')
    (tmp_path / "wait").touch()
    with local_cluster(tmp_path, count) as cluster:
        arguments = ["sweep", tmp_path / "grid.toml", "--scheduler", cluster.scheduler_address]
        process = subprocess.Popen(
            [sys.executable, "-m", "firsttouch", *arguments], stderr=subprocess.PIPE, text=True
        )
        if count:
            wait_for((tmp_path / "waiting").exists)
            cluster.sync(cluster.scheduler.close)
        else:
            assert any("Ctrl-C" in line for line in process.stderr)
    messages = process.communicate(timeout=120)[1]
    assert (process.returncode, "Dask" in messages, "Traceback" in messages) == (1, True, False)
