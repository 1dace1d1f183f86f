#!/usr/bin/env python3
"""Replays the traces with memninja, cold and warm, and with the best hand-tuned ninja, and prints the ratios."""

import argparse
import json
import subprocess
import sys
import tempfile
from dataclasses import dataclass
from pathlib import Path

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


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--programs", type=Path, default=Path("build/bin"), help="where memninja and stand-in are")
    parser.add_argument("--ninja", type=Path, required=True, help="the ninja to compare with")
    parser.add_argument("rows", nargs="*", default=list(ROWS), help=f"any of {', '.join(ROWS)}")
    args = parser.parse_args()

    print("| Replay | ninja | Cold | Warm | Work lost | Restarts | Most runs | Kills | Predicted |")
    print("|---" * 9 + "|")
    for name in args.rows:
        with tempfile.TemporaryDirectory(prefix="replay-") as home:
            print(measure(ROWS[name], args.programs.resolve(), args.ninja.absolute(), Path(home)), flush=True)


if __name__ == "__main__":
    main()
