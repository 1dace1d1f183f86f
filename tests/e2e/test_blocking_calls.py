"""A hold inside a system call changes neither its result nor its timeout."""

from concurrent.futures import ThreadPoolExecutor

import pytest
from rig import BIN, moves_in, run

CALLS = BIN / "blocking-calls"
# Their rings keep a process from being parked, though not from being held.
NEVER_PARKED = ("io_getevents", "io_pgetevents", "io_uring_enter")


@pytest.mark.parametrize("mode", ["--hold", "--park", "--page"])
def test_each_blocking_call_gives_what_it_would_have(tmp_path, mode):
    def fault_of(name):
        (tmp_path / name).mkdir()
        done = run("timeout", 60, BIN / "park-often", mode, 1, 10**6, CALLS, name, cwd=tmp_path / name, check=False)
        has_passed = done.returncode == 0 and (moves_in(done) > 0 or name in NEVER_PARKED)
        return None if has_passed else f"{name}: {done.returncode} {done.stderr}"

    names = run(CALLS, cwd=tmp_path).stdout.splitlines()
    with ThreadPoolExecutor(3) as pool:
        assert len(names) > 60 and not [fault for fault in pool.map(fault_of, names) if fault]


@pytest.mark.parametrize("mode", ["--hold", "--park"])
def test_the_time_before_the_first_hold_counts(tmp_path, mode):
    assert moves_in(run(BIN / "park-often", mode, "--after", 1800, 1, 1, CALLS, "--first-hold", cwd=tmp_path)) == 1
