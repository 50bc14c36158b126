"""A write that fails gives a message, and leaves the old file whole."""

import subprocess
import sys

import pytest

import firsttouch as ft

pytest.importorskip("resource")
# A limit on the size of files fails a write part of the way, as a full disk does.
WITH_LITTLE_ROOM = """
import resource, sys
from firsttouch.cli.app import main
resource.setrlimit(resource.RLIMIT_FSIZE, (200_000, 200_000))
main(sys.argv[1:])
"""


@pytest.mark.parametrize("ending", ["parquet", "csv"])
def test_a_disk_with_no_room_gives_a_message(tmp_path, ending):
    ft.simulate(symbols=20, bars=2000).write_parquet(bars := tmp_path / "bars.parquet")
    (out := tmp_path / f"out.{ending}").write_text("old")
    arguments = ["resample", bars, "--by", "tick", "--size", "2", "--out", out]
    ran = subprocess.run([sys.executable, "-c", WITH_LITTLE_ROOM, *arguments], capture_output=True, text=True)
    assert ran.returncode == 1
    assert ran.stderr.endswith(f"Error: {out} was not written: File too large.\n")
    assert "Traceback" not in ran.stderr
    assert out.read_text() == "old"
    assert len(list(tmp_path.iterdir())) == 2
