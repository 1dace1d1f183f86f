#!/usr/bin/env python3
"""Parks and pages real compilers and a linker at seeded moments, very many times, and compares every output."""

import argparse
import itertools
import math
import re
import shutil
import subprocess
import sys
import tempfile
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

from paging import EXAMPLES, NVCC, Workload

RUST = 'pub fn f(mut v: Vec<String>) -> String { v.sort(); format!("{:?}", v) }'
WORKLOADS = {
    "g++": Workload("g++ -O2 -DDEPTH=3 -c heavy/heavy.cpp -o out"),
    "clang": Workload("clang++ -O2 -DDEPTH=3 -c heavy/heavy.cpp -o out"),
    "nvcc": Workload(f"{NVCC} -c cuda-story/src/light1.cu -o out"),
    "rustc": Workload("rustc -O -g --crate-type=lib -Ccodegen-units=4 a.rs -o out", f"echo '{RUST}' > a.rs"),
    "lld": Workload(
        "ld.lld -shared library.o -o out",
        "clang++ -std=c++17 -O2 -fPIC -flto -DTYPES=2 -c heavy/library.cpp -o library.o",
    ),
}


def soak(park_often: Path, name: str, wanted: dict[str, int]) -> str:
    with tempfile.TemporaryDirectory() as directory:
        home = Path(directory)
        shutil.copytree(EXAMPLES, home, dirs_exist_ok=True)
        command = WORKLOADS[name].command.split()
        subprocess.run(WORKLOADS[name].preparation, shell=True, cwd=home, check=True)
        subprocess.run(command, cwd=home, check=True)
        expected = (home / "out").read_bytes()
        seeds = itertools.count()
        counts = dict.fromkeys(wanted, 0)
        for mode in wanted:
            while counts[mode] < wanted[mode]:
                (home / "out").unlink()
                words = [str(park_often), mode, str(next(seeds)), "1000000", *command]
                done = subprocess.run(words, cwd=home, capture_output=True, text=True, timeout=600)
                moves = re.search(r"parks=(\d+)", done.stderr)
                if done.returncode != 0 or not moves or (home / "out").read_bytes() != expected:
                    sys.exit(f"wrong: {' '.join(words)}\n{done.stderr}")
                counts[mode] += int(moves[1])
        return f"| {name} | {counts['--park']:,} | {counts['--page']:,} | {next(seeds)} |"


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--bin", type=Path, default=Path("build/bin"))
    parser.add_argument("--parks", type=int, default=10_000)
    parser.add_argument("--moves", type=int, default=1_000, help="moves to disk")
    options = parser.parse_args()
    wanted = {"--park": math.ceil(options.parks / len(WORKLOADS)), "--page": math.ceil(options.moves / len(WORKLOADS))}
    print("| Program | Parks | Moves to disk | Outputs compared |\n|---|---|---|---|")
    with ThreadPoolExecutor(len(WORKLOADS)) as pool:
        for row in pool.map(lambda name: soak(options.bin.resolve() / "park-often", name, wanted), WORKLOADS):
            print(row, flush=True)


if __name__ == "__main__":
    main()
