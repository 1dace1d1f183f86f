#!/usr/bin/env python3
"""Replays the traces with memninja, cold and warm, and with the best hand-tuned ninja, and prints the ratios."""

import argparse
import json
import os
import subprocess
import sys
import tempfile
import time
from dataclasses import dataclass
from pathlib import Path

from capped import run_capped
from replay import TRACES, Replay, load_trace

SLOTS = 16


@dataclass
class Row:
    trace: str
    limit_gib: float
    ninja_jobs: int
    ninja_threads: int | None = None
    speed: float = 20
    scale: int = 4


# Each baseline is the fastest -j that survives the limit; `sweep` finds them.
ROWS = {
    "te-16": Row("transformer-engine", 16, 1),
    "te-12": Row("transformer-engine", 12, 8, ninja_threads=1),
    "fa-16": Row("flash-attention", 16, 3),
    "catch2": Row("catch2", 1.25, 4, speed=5, scale=1),
    "catch2-plenty": Row("catch2", 16, SLOTS, speed=5, scale=1),
    "te-plenty": Row("transformer-engine", 256, SLOTS, scale=16),
    "fa-plenty": Row("flash-attention", 256, SLOTS, scale=16),
}


def measure(row: Row, programs: Path, ninja: Path, home: Path) -> str:
    replay = Replay(load_trace(TRACES / f"{row.trace}.json", row.speed, row.scale), programs / "stand-in", home)
    mib = int(row.limit_gib * 1024 / row.scale)
    narrowing = {"NVCC_APPEND_FLAGS": f"--threads {row.ninja_threads}"} if row.ninja_threads else {}
    baseline = replay.run([ninja, f"-j{row.ninja_jobs}"], mib, narrowing)
    cold = replay.run([programs / "memninja", f"-j{SLOTS}"], mib)
    lost = replay.work_lost()
    warm = replay.run([programs / "memninja", f"-j{SLOTS}"], mib)
    if not (baseline.ok and cold.ok and warm.ok):
        sys.exit(f"a build of {row} failed:\n{baseline}\n{cold}\n{warm}")

    simulate = [str(programs / "memninja"), "-t", "simulate", "--json", "--memory", f"{mib}M"]
    predicted = json.loads(subprocess.check_output(simulate, cwd=home))["predictions"][0]
    cells = [
        f"{row.trace}, {row.limit_gib:g} GiB",
        f"`-j{row.ninja_jobs}`" + "".join(f", `{flags}`" for flags in narrowing.values()),
        f"{cold.seconds / baseline.seconds:.2f}",
        f"{warm.seconds / baseline.seconds:.2f}",
        f"{lost:.0%}",
        f"{cold.restarts} / {warm.restarts}",
        f"{max(cold.most_runs, warm.most_runs)}",
        f"{cold.oom_kills + warm.oom_kills}",
        f"{predicted['cold_seconds'] / cold.seconds:.2f} / {predicted['warm_seconds'] / warm.seconds:.2f}",
    ]
    return "| " + " | ".join(cells) + " |"


def measure_cuda_story(programs: Path, ninja: Path, home: Path) -> str:
    """Real nvcc, so the cores count too."""
    memninja, build = programs / "memninja", home / "build"
    source = TRACES.parent.parent / "examples/cuda-story"
    configure = ["cmake", "-GNinja", f"-DCMAKE_MAKE_PROGRAM={ninja}", f"-S{source}", f"-B{build}"]
    subprocess.run(configure, check=True, stdout=subprocess.DEVNULL)
    seconds, kills = [], 0
    for tool, jobs in ((ninja, "-j1"), (memninja, "-j8"), (memninja, "-j8")):
        subprocess.run([ninja, "-t", "clean"], cwd=build, check=True, stdout=subprocess.DEVNULL)
        began = time.monotonic()
        done = run_capped(900, [tool, jobs], build, os.environ | {"XDG_CACHE_HOME": str(home)})
        seconds.append(time.monotonic() - began)
        kills += done.oom_kills
        if done.returncode != 0:
            sys.exit(f"{tool} failed:\n{done}")
    ratios = f"{seconds[1] / seconds[0]:.2f} | {seconds[2] / seconds[0]:.2f}"
    return f"| cuda-story, real nvcc, 900 MiB | `-j1` | {ratios} | | | | {kills} | |"


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--programs", type=Path, default=Path("build/bin"), help="where memninja and stand-in are")
    parser.add_argument("--ninja", type=Path, required=True, help="the ninja to compare with")
    names = [*ROWS, "cuda-story"]
    parser.add_argument("rows", nargs="*", default=names, help=f"any of {', '.join(names)}")
    args = parser.parse_args()

    print("| Replay | ninja | Cold | Warm | Work lost | Restarts | Most runs | Kills | Predicted |")
    print("|---" * 9 + "|")
    for name in args.rows:
        with tempfile.TemporaryDirectory(prefix="replay-") as home:
            places = (args.programs.resolve(), args.ninja.absolute(), Path(home))
            print(measure(ROWS[name], *places) if name in ROWS else measure_cuda_story(*places), flush=True)


if __name__ == "__main__":
    main()
