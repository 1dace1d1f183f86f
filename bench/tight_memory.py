#!/usr/bin/env python3
"""Replays the traces with memninja, cold and warm, and with the best hand-tuned ninja, and prints the ratios."""

import argparse
import json
import os
import shutil
import subprocess
import sys
import tempfile
import time
from dataclasses import dataclass
from pathlib import Path

from capped import run_capped
from replay import TRACES, load_trace, race_ninja, replay, write_toolchain

PTRACE = "101"


@dataclass
class Row:
    trace: str
    limit_gib: float
    # With plenty of memory, the peer is ninja as the project runs it.
    is_tight: bool = True
    has_ptrace: bool = True


ROWS = {
    "te-8": Row("transformer-engine", 8),
    "te-12": Row("transformer-engine", 12),
    "te-16": Row("transformer-engine", 16),
    "fa-16": Row("flash-attention", 16),
    "fa-16-no-ptrace": Row("flash-attention", 16, has_ptrace=False),
    "catch2": Row("catch2", 1.25),
    "llvm": Row("llvm-tblgen", 2),
    "bnb-plenty": Row("bitsandbytes", 64, is_tight=False),
    "te-plenty": Row("transformer-engine", 128, is_tight=False),
    "fa-plenty": Row("flash-attention", 128, is_tight=False),
}


def measure(row: Row, programs: Path, ninja: Path, home: Path) -> str:
    trace = load_trace(TRACES / f"{row.trace}.json", memory_mib=int(row.limit_gib * 1024))
    write_toolchain(trace, home, programs / "stand-in")
    baseline = race_ninja(trace, str(ninja), row.is_tight, home)
    jobs = f"-j{trace['cores']}"
    prefix = [] if row.has_ptrace else [str(programs / "without-syscall"), PTRACE]
    cold, warm = (replay(trace, [*prefix, str(programs / "memninja"), jobs], home) for _ in range(2))
    runs = [cold, warm]
    if row.has_ptrace:
        shutil.rmtree(home / "cache")
        runs.append(replay(trace, [str(programs / "memninja-run"), "make", jobs], home))
    if not all(run["ok"] for run in runs):
        sys.exit(f"a build of {row} failed: {runs}")

    simulate = [str(programs / "memninja"), "-t", "simulate", "--json", "--memory", f"{trace['memory_mib']}M"]
    predicted = json.loads(subprocess.check_output(simulate, cwd=home))["predictions"][0]
    ratios = [f"{run['seconds'] / baseline['seconds']:.2f}" for run in runs]
    accuracy = f"{predicted['cold_seconds'] / cold['seconds']:.2f} / {predicted['warm_seconds'] / warm['seconds']:.2f}"
    cells = [
        f"{row.trace}, {row.limit_gib:g} GiB" + ("" if row.has_ptrace else ", no ptrace"),
        f"`{baseline['run'].removeprefix('ninja').strip() or jobs}`",
        *[*ratios, ""][:3],
        *(f"{cold[key]} / {warm[key]}" for key in ("over_bound", "written_over_peaks", "restarts")),
        str(sum(run["oom_kills"] for run in runs)),
        accuracy if row.has_ptrace else "",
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
    return f"| cuda-story, real nvcc, 900 MiB | `-j1` | {ratios} | | | | | {kills} | |"


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--programs", type=Path, default=Path("build/bin"), help="where memninja and stand-in are")
    parser.add_argument("--ninja", type=Path, required=True, help="the ninja to compare with")
    names = [*ROWS, "cuda-story"]
    parser.add_argument("rows", nargs="*", default=names, help=f"any of {', '.join(names)}")
    args = parser.parse_args()

    print("| Replay | ninja | Cold | Warm | Under make | Over the bound | Written | Restarts | Kills | Predicted |")
    print("|---" * 10 + "|")
    for name in args.rows:
        with tempfile.TemporaryDirectory(prefix="replay-") as home:
            places = (args.programs.resolve(), args.ninja.absolute(), Path(home))
            print(measure(ROWS[name], *places) if name in ROWS else measure_cuda_story(*places), flush=True)


if __name__ == "__main__":
    main()
