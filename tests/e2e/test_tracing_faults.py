"""Whichever read, write or remote call fails, a process either goes on as it was or is killed."""

import itertools
import signal

import pytest
from rig import BIN, moves_in, run


@pytest.mark.parametrize("mode", ["--park", "--page"])
def test_each_operation_fails_in_turn(project, mode):
    codes = []
    for number in itertools.count(1):
        words = [mode, "--after", 40, "--fail", number, 1, 1, BIN / "odd-process", "brief"]
        done = run(BIN / "park-often", *words, cwd=project.path, check=False, timeout=60)
        assert done.returncode in (0, 128 + signal.SIGKILL), f"operation {number}: {done.stderr}"
        codes.append(done.returncode)
        # A run in which the process had ended before the move proves nothing.
        if "no_fault" in done.stderr and moves_in(done) == 1:
            break
    assert codes[-1] == 0 and codes.count(0) > 10 and codes.count(128 + signal.SIGKILL) > 3
