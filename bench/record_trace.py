#!/usr/bin/env python3
"""Turns memninja's record of a real build into a trace that `replay` and `sweep` can play."""

import argparse
import json
import shlex
import subprocess
from pathlib import Path
from typing import Any

BACK_ENDS = ("cc1plus", "cicc", "cudafe++", "ld", "ptxas")
PLAYBACK = {"cores": 16, "speed": 5, "scale": 1}
SOURCE_SUFFIXES = (".c", ".cc", ".cpp", ".cxx", ".cu")


def resample(kib: list[int], seconds: float, step_s: float) -> list[int]:
    """The highest MiB in each step."""
    steps = max(1, round(seconds / step_s))
    bounds = [len(kib) * i // steps for i in range(steps + 1)]
    return [max(1, max(kib[low : max(high, low + 1)]) // 1024) for low, high in zip(bounds, bounds[1:], strict=False)]


def stages_of(job: dict[str, Any], step_s: float) -> list[dict[str, Any]]:
    """The job's processes, those of one architecture together. The stand-ins know only a few programs."""
    stages = [
        {
            "lane": stage.get("architecture", "").removeprefix("sm_") or "host",
            "program": stage["program"] if stage.get("program") in BACK_ENDS else "cc1plus",
            "mib": resample(stage["kib"], stage["seconds"], step_s),
        }
        for stage in job.get("stages", [job])
    ]
    device = sorted((stage for stage in stages if stage["lane"] != "host"), key=lambda stage: stage["lane"])
    first = next((i for i, stage in enumerate(stages) if stage["lane"] != "host"), 0)
    return stages[:first] + device + [stage for stage in stages[first:] if stage["lane"] == "host"]


def convert(build: Path, source_root: Path, memninja: str, step_s: float) -> list[dict[str, Any]]:
    recorded = [json.loads(line) for line in (build / ".memninja_record").read_text().splitlines()]
    jobs = {line["job"]: line for line in recorded if "job" in line}
    listed = json.loads(subprocess.check_output([memninja, "-t", "compdb"], cwd=build))
    commands = {entry["output"]: entry for entry in reversed(listed)}
    names = {id: f"{id}-{Path(job['output']).name}" for id, job in jobs.items() if job.get("class") == "compiler"}

    def compiled_inputs(id: int, seen: set[int]) -> list[str]:
        """Looks through archives and phony targets."""
        fresh = [need for need in jobs[id]["needs"] if need not in seen]
        seen.update(fresh)
        return [name for need in fresh for name in ([names[need]] if need in names else compiled_inputs(need, seen))]

    traced = []
    for id, name in sorted(names.items()):
        job, entry = jobs[id], commands[jobs[id]["output"]]
        words = shlex.split(entry["command"])
        flags = [
            word
            for word in words
            if word.startswith(("-O", "-g", "-f", "-std", "-shared", "--generate-code", "arch=")) and "/" not in word
        ]
        line: dict[str, Any] = {
            "compiler": "nvcc" if "nvcc" in job["command"] else "c++",
            "flags": " ".join(flags),
            "output": name,
        }
        if entry["file"].endswith(SOURCE_SUFFIXES):
            source = (build / entry["file"]).resolve()
            line |= {"source": str(source.relative_to(source_root)), "source_bytes": source.stat().st_size}
        else:
            line["needs"] = compiled_inputs(id, set())
        traced.append(line | {"stages": stages_of(job, step_s)})
    return sorted(traced, key=lambda line: "needs" in line)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("build", type=Path, help="a directory that memninja has just built from scratch")
    parser.add_argument("source", type=Path, help="a directory that holds all sources")
    parser.add_argument("--about", required=True, help="the project, its version, and how it was configured")
    parser.add_argument("--memory-mib", type=int, required=True, help="a limit that is tight for it")
    parser.add_argument("--step", type=float, default=0.1, help="seconds for each figure")
    parser.add_argument("--memninja", default="memninja")
    args = parser.parse_args()

    jobs = convert(args.build, args.source.resolve(), args.memninja, args.step)
    head = json.dumps({"about": args.about, "memory_mib": args.memory_mib, "step_s": args.step} | PLAYBACK)
    print(head[:-1] + ', "jobs": [\n' + ",\n".join(json.dumps(job, separators=(",", ":")) for job in jobs) + "\n]}")


if __name__ == "__main__":
    main()
