"""Runs a command under a real kernel memory limit."""

import re
import subprocess
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path

SCRIPT = Path(__file__).resolve().parent.parent / "scripts/capped"


class NoLimitError(Exception):
    """This user cannot make a cgroup here."""


@dataclass
class CappedRun:
    returncode: int
    stdout: str
    stderr: str
    oom_kills: int
    left_running: int


def run_capped(
    mib: int, command: Sequence[str | Path], cwd: Path, env: Mapping[str, str] | None = None, timeout: float = 3600
) -> CappedRun:
    # timeout(1) rather than Python's own, so that the script lives to remove its cgroup.
    words = [str(word) for word in (SCRIPT, f"{mib}M", "timeout", "-k5", timeout, *command)]
    done = subprocess.run(words, cwd=cwd, env=env, stdin=subprocess.DEVNULL, capture_output=True, text=True)
    verdict = re.search(r"capped: status=\d+ oom_kills=(\d+) left_running=(\d+)\n\Z", done.stderr)
    if not verdict:
        raise NoLimitError(f"cannot set a memory limit: {done.stderr}")
    return CappedRun(done.returncode, done.stdout, done.stderr[: verdict.start()], int(verdict[1]), int(verdict[2]))
