"""Time every public function and command, cold and warm, and then run the scripts that time the peers.

    python benchmarks/everything.py [--only SECTION ...] [--no-peers] [--data FOLDER]

Growth is the processor time of ten times the rows over that of the usual rows, which other programs hardly
disturb. Cold is a whole fresh process with its kernels cached.
Needs pandas and PyArrow, and the benchmark extra for the peers.
"""

import argparse
import contextlib
import inspect
import io
import os
import pickle
import subprocess
import sys
import tempfile
import time
from functools import partial
from importlib.util import find_spec
from pathlib import Path

import workloads as work
from timing import best_time, print_machine, print_table, seconds

import firsttouch as ft
from firsttouch.cli.app import COMMANDS, main

HERE = Path(__file__).parent
SMALL, USUAL, USUAL_FOR_MODELS = 2_500, 100_000, 5_000
# Ten times the rows fall out of the processor's cache, so a linear job can take more than ten times as long.
TOO_STEEP = 20
SHORTEST = 0.025  # seconds; below this, starting threads and touching new memory hide the trend
steep = []

FIRST_CALL = """
import pickle, sys, workloads
with open(sys.argv[2], "rb") as file:
    workloads.CALLS[sys.argv[1]](pickle.load(file))
"""
CLOSES = "import numpy as np; close = 100 + np.sin(np.arange(2500.0)); "
FIRST_LABELS = {
    "firsttouch": "import firsttouch as ft; ft.triple_barrier(close, profit=0.02, stop=0.01, horizon=5)",
    "finmlkit": "from finmlkit.label.tbm import triple_barrier; rows = np.arange(2500); "
    "triple_barrier(rows * 10**9, close, rows[:-5], np.ones(2495), (0.01, 0.02), 5.0, 0.0, None, 0.0)",
    "ml4t": "import polars as pl; from ml4t.engineer.config import LabelingConfig; "
    "from ml4t.engineer.labeling import triple_barrier_labels; "
    "triple_barrier_labels(pl.DataFrame({'time': np.arange(2500).astype('M8[ms]'), 'close': close}), "
    "LabelingConfig.triple_barrier(upper_barrier=0.02, lower_barrier=0.01, max_holding_period=5), "
    "price_col='close', timestamp_col='time')",
    "vectorbt": "import vectorbt as vbt; vbt.BOLB.run(close, 5, 0.02, 0.01)",
}


def check_that_nothing_is_left_out():
    names = {f"firsttouch {command}" for command in COMMANDS}
    for name in ft.__all__:
        member = getattr(ft, name)
        names |= {f"{name}.{inner}" for inner in member.__all__} if inspect.ismodule(member) else {name}
    commands = {f"firsttouch {name}" for name in work.FILE_COMMANDS | work.MODEL_COMMANDS}
    if odd := names ^ {*work.CALLS, *commands, *work.NOT_TIMED}:
        sys.exit(f"workloads.py must time each public name or say why not. It is wrong about {sorted(odd)}.")


def in_new_process(*arguments):
    """The seconds that a fresh Python takes, with a bytecode cache as users have."""
    environment = {name: value for name, value in os.environ.items() if name != "PYTHONDONTWRITEBYTECODE"}
    began = time.perf_counter()
    ran = subprocess.run(
        [sys.executable, *map(str, arguments)], cwd=HERE, env=environment, capture_output=True
    )
    if ran.returncode:
        sys.exit(ran.stderr.decode())
    return time.perf_counter() - began


def timed(call):
    """The least seconds of a few warm calls: on the clock, and of the processor."""
    spent = []

    def counted():
        began = time.process_time()
        call()
        spent.append(time.process_time() - began)

    return best_time(counted, repeats=3, budget=0.1), min(spent)


def growth(what, usual, large):
    if large > TOO_STEEP * usual and large > SHORTEST:
        steep.append([what, seconds(usual), seconds(large), f"{large / usual:.0f}×"])
    return f"{large / usual:.0f}×"


def measure(calls, shapes, usual, folder):
    """For each call and shape, its times on small, usual and ten-times inputs, and its growth."""
    found = {}
    for shape in shapes:
        sizes = [work.Inputs(shape, count, folder) for count in (SMALL, usual, 10 * usual)]
        for name, call in calls.items():
            if (name, shape) in work.UNFIT:
                found[name, shape] = [work.UNFIT[name, shape]] * 4
            else:
                times, spent = zip(*(timed(partial(call, inputs)) for inputs in sizes), strict=True)
                found[name, shape] = [*map(seconds, times), growth(f"{name}, {shape}", *spent[1:])]
    return found


def headings(usual):
    return [*(f"{count:,} rows" for count in (SMALL, usual, 10 * usual)), "Growth"]


def by_size(calls, shapes, usual, folder):
    found = measure(calls, shapes, usual, folder)
    rows = [[name, shape, *found[name, shape]] for name in calls for shape in shapes]
    print_table(["Warm", "Input", *headings(usual)], rows)


def bars(folder):
    found = measure(work.OF_BARS, work.SHAPES, USUAL, folder)
    for place, heading in enumerate(headings(USUAL)):
        rows = [[name, *(found[name, shape][place] for shape in work.SHAPES)] for name in work.OF_BARS]
        print_table([heading, *work.SHAPES], rows)


def others(folder):
    by_size(work.OF_COLUMNS, ("Polars", "pandas", "NumPy"), USUAL, folder)
    by_size(work.OF_FILES_AND_TABLES, ("Polars",), USUAL, folder)
    print_table(
        ["Warm", "Time"],
        [[name, seconds(best_time(partial(call, None)))] for name, call in work.OF_NUMBERS.items()],
    )


def models(folder):
    by_size(work.OF_MODELS, ("Polars", "pandas"), USUAL_FOR_MODELS, folder)


def commands(folder):
    def run(name, inputs):
        with contextlib.redirect_stdout(said := io.StringIO()), contextlib.redirect_stderr(said):
            try:
                main([name, *map(str, every[name](inputs))])
            except SystemExit as ended:
                if ended.code:
                    raise RuntimeError(said.getvalue()) from None

    every = work.FILE_COMMANDS | work.MODEL_COMMANDS
    for names, usual in ((work.FILE_COMMANDS, USUAL), (work.MODEL_COMMANDS, USUAL_FOR_MODELS)):
        by_size({f"firsttouch {name}": partial(run, name) for name in names}, ("Polars",), usual, folder)
    small = work.Inputs("Polars", SMALL, folder)
    times = {name: in_new_process("-m", "firsttouch", name, *flags(small)) for name, flags in every.items()}
    print_table(
        ["Cold", f"{SMALL:,} rows"], [[f"firsttouch {name}", seconds(took)] for name, took in times.items()]
    )


def cold(folder):
    rows = []
    for name, call in work.CALLS.items():
        call(inputs := work.Inputs("Polars", SMALL, folder))
        (file := inputs.new_path()).write_bytes(pickle.dumps(inputs))
        rows.append([name, seconds(in_new_process("-c", FIRST_CALL, name, file))])
    print_table(["Cold", f"{SMALL:,} rows"], rows)


def start(_):
    runs = {
        "firsttouch --help": ("-m", "firsttouch", "--help"),
        "import firsttouch": ("-c", "import firsttouch"),
    }
    for name in filter(find_spec, FIRST_LABELS):
        runs[f"import and first labels, {name}"] = ("-c", CLOSES + FIRST_LABELS[name])
    print_table(
        ["In a second process", "Time"],
        [[name, seconds(best_time(partial(in_new_process, *run), budget=2))] for name, run in runs.items()],
    )


def peers(data):
    """Run each of the other scripts that time us, most of them beside the peers. Returns those that failed."""
    scripts = {
        name: [] for name in ("labels", "weights", "features", "backtest", "network", "reading", "sweep")
    }
    scripts["sweep"] = ["--only", "speed"]
    if data:
        scripts |= {"labels": [data / "intraday"], "methods": [data], "study": [data]}
    failed = []
    for name, arguments in scripts.items():
        print(f"\n## {name}.py\n", flush=True)
        if subprocess.run([sys.executable, HERE / f"{name}.py", *arguments]).returncode:
            failed.append(f"{name}.py")
    return failed


SECTIONS = {section.__name__: section for section in (bars, others, models, commands, cold, start)}

if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("--only", nargs="+", choices=[*SECTIONS, "peers"], default=[*SECTIONS, "peers"])
    parser.add_argument("--no-peers", action="store_true", help="skip the peers' scripts")
    parser.add_argument("--data", type=Path, help="the folder of real data, which methods.py needs")
    options = parser.parse_args()
    check_that_nothing_is_left_out()
    print_machine("pandas")
    with tempfile.TemporaryDirectory() as scratch:
        for section in SECTIONS:
            if section in options.only:
                SECTIONS[section](Path(scratch))
    print_table(["Not timed", "Why"], work.NOT_TIMED.items())
    if steep:
        print_table(["Grows faster than its rows", "Usual", "Ten times", "Growth"], steep)
    if "peers" in options.only and not options.no_peers and (failed := peers(options.data)):
        sys.exit(f"These failed: {', '.join(failed)}")
