#!/usr/bin/env python3
"""Replays a recorded build with a ninja-like tool under a real kernel memory limit; see docs/benchmarks.md."""

import argparse
import json
import os
import resource
import shlex
import shutil
import sys
import tempfile
import time
from pathlib import Path

from capped import run_capped
from replay_model import Json, best_settings, lower_bound

TRACES = Path(__file__).resolve().parent / "traces"
STAND_IN = TRACES.parent.parent / "build/bin/stand-in"
PROGRAMS = ("c++", "cc1plus", "cicc", "cudafe++", "ld", "ptxas")
STEP_MS = 20


def load_trace(path: Path, **overrides: float | None) -> Json:
    """The trace as it is played. `overrides` replace its `cores`, `memory_mib`, `speed` and `scale`."""
    trace: Json = json.loads(path.read_text()) | {name: value for name, value in overrides.items() if value}
    shrink(trace, trace["speed"], trace["scale"])
    return trace


def shrink(trace: Json, speed: float, scale: int) -> None:
    """Compress the trace's time by `speed`, keeping every spike, and its memory by `scale`."""
    width = speed * STEP_MS / 1000 / trace["step_s"]
    for stage in (stage for job in trace["jobs"] for stage in job["stages"]):
        steps = max(1, round(len(stage["mib"]) / width))
        spans = (stage["mib"][int(i * width) : max(int(i * width) + 1, int((i + 1) * width))] for i in range(steps))
        stage["mib"] = [max(1, max(span) // scale) for span in spans]
    trace["memory_mib"] //= scale


def write_toolchain(trace: Json, home: Path, stand_in: Path = STAND_IN) -> None:
    (home / "bin").mkdir()
    (home / "curves").mkdir()
    shutil.copy(stand_in, home / "bin/nvcc")
    for program in PROGRAMS:
        os.link(home / "bin/nvcc", home / "bin" / program)
    for job in trace["jobs"]:
        lines = [[STEP_MS, trace["cores"]], *([s["lane"], s["program"], *s["mib"]] for s in job["stages"])]
        (home / "curves" / job["output"]).write_text("".join(" ".join(map(str, line)) + "\n" for line in lines))


def write_project(trace: Json, root: Path, compilers: Path) -> None:
    """Lay out sources, a build.ninja and a Makefile with absolute paths, as a pip build does."""
    ninja = ["rule run", "  command = $line"]
    make = ["all: " + " ".join(job["output"] for job in trace["jobs"])]
    for job in trace["jobs"]:
        if "source" in job:
            source = root / job["source"]
            source.parent.mkdir(parents=True, exist_ok=True)
            source.write_text(f"// {job['source']}\n".ljust(job["source_bytes"]))
            inputs, words = str(source), f"-I{root}/include {job['flags']} -c"
        else:
            inputs, words = " ".join(job["needs"]), job["flags"]
        line = f"{compilers / job['compiler']} {words} {inputs} -o {job['output']}"
        ninja += [f"build {job['output']}: run {inputs}", f"  line = {line}"]
        make += [f"{job['output']}: {inputs}", f"\t{line}"]
    (root / "build").mkdir()
    (root / "build/build.ninja").write_text("\n".join(ninja) + "\n")
    (root / "build/Makefile").write_text("\n".join(make) + "\n")


def replay(trace: Json, command: list[str], home: Path, verbose: bool = False) -> Json:
    """Build once, from scratch, in a new random directory. `home` keeps what the tool learns, and its record."""
    starts = home / "curves/starts"
    starts.write_text("")
    env = os.environ | {"REPLAY_CURVES": str(home / "curves"), "HOME": str(home), "XDG_CACHE_HOME": str(home / "cache")}
    with tempfile.TemporaryDirectory(prefix="pip-install-") as root:
        write_project(trace, Path(root), home / "bin")
        began, blocks = time.monotonic(), resource.getrusage(resource.RUSAGE_CHILDREN).ru_oublock
        done = run_capped(trace["memory_mib"], command, Path(root, "build"), env)
        seconds = time.monotonic() - began
        written_mib = (resource.getrusage(resource.RUSAGE_CHILDREN).ru_oublock - blocks) / 2048
        built = all(Path(root, "build", job["output"]).exists() for job in trace["jobs"])
        for record in Path(root, "build").glob(".memninja_record"):
            shutil.copy(record, home)
    if verbose:
        print(done.stdout, done.stderr, file=sys.stderr)
    stages = [stage for job in trace["jobs"] for stage in job["stages"]]
    return {
        "ok": done.returncode == 0 and built,
        "seconds": round(seconds, 2),
        "over_bound": round(seconds / (lower_bound(trace) * STEP_MS / 1000), 2),
        "oom_kills": done.oom_kills,
        "restarts": max(0, len(starts.read_text().splitlines()) - len(stages)),
        "written_over_peaks": round(written_mib / sum(max(stage["mib"]) for stage in stages), 2),
    }


def race_ninja(trace: Json, ninja: str, tuned: bool, home: Path, verbose: bool = False) -> Json:
    """Run ninja as the package would, or with the best settings that survive."""
    if not tuned:
        return {"run": "ninja"} | replay(trace, [ninja, f"-j{trace['cores']}"], home, verbose)
    for slots, threads in best_settings(trace)[:4]:
        command = ["env", f"NVCC_APPEND_FLAGS=--threads {threads}", ninja, f"-j{slots}"]
        if (result := replay(trace, command, home, verbose))["ok"]:
            return {"run": f"ninja -j{slots}, --threads {threads}"} | result
    sys.exit("ninja does not survive this limit")


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("trace", type=Path)
    parser.add_argument("--tool", required=True, help="command to build with; -jCORES is appended")
    parser.add_argument("--runs", type=int, default=1, help="the first is cold, later ones keep the tool's cache")
    parser.add_argument("--against", metavar="NINJA", help="first run this ninja, hand-tuned, and give ratios to it")
    parser.add_argument("--untuned", action="store_true", help="run that ninja as the package would")
    parser.add_argument("--cores", type=int, help="default: the trace's")
    parser.add_argument("--memory-mib", type=int, help="the limit before scaling (default: the trace's)")
    parser.add_argument("--speed", type=float, help="time compression (default: the trace's)")
    parser.add_argument("--scale", type=int, help="memory compression (default: the trace's)")
    parser.add_argument("--verbose", action="store_true", help="show the tool's output")
    args = parser.parse_args()

    trace = load_trace(args.trace, cores=args.cores, memory_mib=args.memory_mib, speed=args.speed, scale=args.scale)
    with tempfile.TemporaryDirectory(prefix="replay-") as name:
        home = Path(name)
        write_toolchain(trace, home)
        baseline = race_ninja(trace, args.against, not args.untuned, home, args.verbose) if args.against else None
        if baseline:
            print(json.dumps(baseline), flush=True)
        failed = False
        for run in range(1, args.runs + 1):
            result = replay(trace, [*shlex.split(args.tool), f"-j{trace['cores']}"], home, args.verbose)
            if baseline:
                result["over_ninja"] = round(result["seconds"] / baseline["seconds"], 2)
            print(json.dumps({"run": run} | result), flush=True)
            failed |= not result["ok"]
    return int(failed)


if __name__ == "__main__":
    sys.exit(main())
