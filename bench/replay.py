"""Replays a recorded build under a real kernel memory limit, with stand-ins for the compilers."""

import json
import os
import shutil
import tempfile
import time
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from capped import run_capped

TRACES = Path(__file__).resolve().parent / "traces"
STEP_MS = 20
Json = dict[str, Any]


@dataclass
class Result:
    ok: bool
    seconds: float
    oom_kills: int
    restarts: int
    most_runs: int
    stderr: str


def load_trace(path: Path, speed: float, scale: int) -> Json:
    """The trace with its time compressed by `speed`, keeping every spike, and its jobs' memory by `scale`."""
    trace: Json = json.loads(path.read_text())
    width = speed * STEP_MS / 1000 / trace["step_s"]
    for job in trace["jobs"]:
        steps = max(1, round(len(job["mib"]) / width))
        spans = (job["mib"][int(i * width) : max(int(i * width) + 1, int((i + 1) * width))] for i in range(steps))
        job["mib"] = [max(1, max(span) // scale) for span in spans]
    return trace


class Replay:
    """One machine. What a tool learns stays in `home` from one build to the next."""

    def __init__(self, trace: Json, stand_in: Path, home: Path) -> None:
        self.trace = trace
        self.home = home
        for folder in ("bin", "curves"):
            (home / folder).mkdir(parents=True, exist_ok=True)
        for name in ("nvcc", "c++"):
            shutil.copy(stand_in, home / "bin" / name)
        self.write_curves()

    def write_curves(self) -> None:
        for job in self.trace["jobs"]:
            numbers = [job["lanes"], job["cores"], STEP_MS, *job["mib"]]
            (self.home / "curves" / job["output"]).write_text(" ".join(map(str, numbers)))

    def write_project(self, root: Path) -> Path:
        """Lay out sources and a build.ninja with absolute paths, as a pip build does. Returns the build directory."""
        lines = []
        for name in ("nvcc", "c++"):
            rule, compiler = name.replace("+", "x"), self.home / "bin" / name
            lines += [f"rule {rule}_compile", f"  command = {compiler} -I{root}/include $flags -c $in -o $out"]
            lines += [f"rule {rule}_link", f"  command = {compiler} $flags $in -o $out"]
        for job in self.trace["jobs"]:
            rule = job["compiler"].replace("+", "x")
            if "source" in job:
                source = root / job["source"]
                source.parent.mkdir(parents=True, exist_ok=True)
                source.write_text(f"// {job['source']}\n".ljust(job["source_bytes"]))
                lines.append(f"build {job['output']}: {rule}_compile {source}")
            else:
                lines.append(f"build {job['output']}: {rule}_link {' '.join(job['needs'])}")
            lines.append(f"  flags = {job['flags']}")
        (root / "build").mkdir()
        (root / "build/build.ninja").write_text("\n".join(lines) + "\n")
        return root / "build"

    def run(self, command: Sequence[str | Path], mib: int, variables: Mapping[str, str] | None = None) -> Result:
        """Build from scratch in a new random directory. memninja's record is left in `home`."""
        starts = self.home / "curves/starts"
        starts.write_text("")
        env = os.environ | {"REPLAY_CURVES": str(self.home / "curves"), "XDG_CACHE_HOME": str(self.home / "cache")}
        with tempfile.TemporaryDirectory(prefix="pip-install-") as root:
            build = self.write_project(Path(root))
            began = time.monotonic()
            done = run_capped(mib, command, build, env | dict(variables or {}))
            seconds = time.monotonic() - began
            built = all((build / job["output"]).exists() for job in self.trace["jobs"])
            for record in build.glob(".memninja_record"):
                shutil.copy(record, self.home)
        started = starts.read_text().split()
        restarts = len(started) - len(set(started))
        most_runs = max(map(started.count, started), default=0)
        return Result(done.returncode == 0 and built, seconds, done.oom_kills, restarts, most_runs, done.stderr)

    def work_lost(self) -> float:
        """The share of the last build's running time that went into runs that were thrown away."""
        lines = (self.home / ".memninja_record").read_text().splitlines()
        total = lost = 0.0
        for job in map(json.loads, lines):
            times = [run["to"] - run["from"] - sum(b - a for a, b in run["pauses"]) for run in job.get("runs", [])]
            total += sum(times)
            lost += sum(times[:-1])
        return lost / total
