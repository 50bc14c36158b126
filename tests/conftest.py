import os
from dataclasses import dataclass

import pytest

from firsttouch.cli import main

# Test processes run side by side, where OpenMP threads that spin while they wait slow them all.
os.environ.setdefault("OMP_NUM_THREADS", "1")


@dataclass
class Ran:
    code: int
    out: str
    err: str


@pytest.fixture
def command(capsys, monkeypatch):
    """Run `firsttouch ...` in this process."""
    monkeypatch.setenv("COLUMNS", "160")

    def run(*arguments):
        with pytest.raises(SystemExit) as ended:
            main([str(argument) for argument in arguments])
        return Ran(ended.value.code or 0, *capsys.readouterr())

    return run
