#!/usr/bin/env python3
"""Times real compiles under limits that they do not fit, against ninja with room, and compares the bytes."""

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

EXAMPLES = Path(__file__).resolve().parent.parent / "examples"
PLENTY_MIB = 16 * 1024
NVCC = "nvcc -std=c++17 -frandom-seed=1 -objtemp -arch=sm_80"


@dataclass
class Workload:
    command: str
    # Runs once beforehand, with no limit.
    preparation: str = ":"


WORKLOADS = {
    "cicc": Workload(f"{NVCC} -ptx cuda-story/src/heavy_tiles.cu -o out"),
    "ptxas": Workload("ptxas -arch=sm_80 unrolled.ptx -o out", f"{NVCC} -ptx heavy/unrolled.cu -o unrolled.ptx"),
    "cudafe++": Workload(
        "cudafe++ --c++17 --gnu_version=120200 --m64 --parse_templates --stub_file_name stub.c --gen_module_id_file "
        "--module_id_file_name id --frandom-seed 1 --gen_c_file_name out heavy.ii",
        "nvcc -std=c++17 -E heavy/heavy.cpp -o heavy.ii",
    ),
    "cc1plus": Workload("g++ -O2 -c heavy/library.cpp -o out"),
    "clang": Workload("clang++ -DDEPTH=9 -c heavy/heavy.cpp -o out"),
    "rustc": Workload("rustc -g --crate-type=lib heavy/generic.rs -o out"),
    "lto1": Workload(
        "g++ -O2 -g -shared -flto -flto-partition=none -frandom-seed=1 library.o -o out",
        "g++ -O2 -g -fPIC -flto -c heavy/library.cpp -o library.o",
    ),
}


def build(tool: Path, mib: int, home: Path) -> tuple[float, bytes]:
    (home / "out").unlink(missing_ok=True)
    began = time.monotonic()
    done = run_capped(mib, [tool], home, os.environ | {"XDG_CACHE_HOME": tempfile.mkdtemp(dir=home)}, timeout=600)
    if done.returncode != 0 or done.oom_kills > 0:
        sys.exit(f"{tool} failed in {mib} MiB:\n{done}")
    return time.monotonic() - began, (home / "out").read_bytes()


def prepare(name: str, home: Path) -> None:
    shutil.copytree(EXAMPLES, home, dirs_exist_ok=True)
    subprocess.run(WORKLOADS[name].preparation, shell=True, cwd=home, check=True)
    (home / "build.ninja").write_text(f"rule run\n  command = {WORKLOADS[name].command}\nbuild out: run\n")


def needed_mib(memninja: Path, home: Path) -> int:
    build(memninja, PLENTY_MIB, home)
    report = json.loads(subprocess.check_output([memninja, "-t", "memory", "--last-build", "--json"], cwd=home))
    return int(report["peak_bytes"]) >> 20


def measure(name: str, memninja: Path, ninja: Path, factors: list[float], home: Path) -> str:
    prepare(name, home)
    needed = needed_mib(memninja, home)
    seconds, expected = build(ninja, PLENTY_MIB, home)
    cells = [name, f"{needed} MiB", f"{seconds:.1f} s"]
    for factor in factors:
        paged, output = build(memninja, round(needed / factor), home)
        if output != expected:
            sys.exit(f"{name} gave other bytes at {factor} times the limit")
        cells.append(f"{paged / seconds:.2f}")
    return "| " + " | ".join(cells) + " |"


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--memninja", type=Path, default=Path("build/bin/memninja"))
    parser.add_argument("--ninja", type=Path, required=True, help="the ninja to compare with")
    parser.add_argument("--factors", type=float, nargs="+", default=[1.25, 1.5, 2], help="the need over the limit")
    parser.add_argument("--only", nargs="+", default=list(WORKLOADS), choices=list(WORKLOADS))
    args = parser.parse_args()

    print("| Program | Needs | With room | " + " | ".join(f"{factor:g}x" for factor in args.factors) + " |")
    print("|---" * (3 + len(args.factors)) + "|")
    for name in args.only:
        with tempfile.TemporaryDirectory(prefix="paging-") as home:
            print(measure(name, args.memninja.absolute(), args.ninja.absolute(), args.factors, Path(home)), flush=True)


if __name__ == "__main__":
    main()
