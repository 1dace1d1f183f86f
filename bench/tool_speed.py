#!/usr/bin/env python3
"""Times memninja's own work against ninja's, taking turns, and prints the ratios of the medians."""

import argparse
import os
import shutil
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from pathlib import Path
from statistics import median

HERE = Path(__file__).resolve().parent
Command = Sequence[str | Path]
TOOLS_WITH_TARGET = ["-t query", "-t compdb-targets", "-t inputs", "-t multi-inputs"]
TOOLS = ["-n", "-n -t clean", "-t cleandead", "-t commands", "-t compdb", "-t deps", "-t graph", "-t missingdeps"]
TOOLS += ["-t recompact", "-t restat", "-t rules", "-t targets all", *TOOLS_WITH_TARGET]
OWN_TOOLS = ["-t memory", "-t timeline", "-t simulate", "-t profiles list"]


@dataclass
class Cost:
    seconds: float
    mib: float


def run(command: Command, cwd: Path) -> float:
    began = time.perf_counter()
    subprocess.run(command, cwd=cwd, stdout=subprocess.DEVNULL, check=True)
    return time.perf_counter() - began


def run_and_weigh(command: Command, cwd: Path) -> Cost:
    """Through time(1), since a child of Python starts with Python's own peak."""
    with tempfile.NamedTemporaryFile("r") as report:
        seconds = run(["/usr/bin/time", "-f%M", "-o", report.name, *command], cwd)
        return Cost(seconds, int(report.read()) / 1024)


class Bench:
    def __init__(self, memninja: Path, ninja: Path, scratch: Path) -> None:
        self.tools = (memninja, ninja)
        self.scratch = scratch

    def compare(self, work: str, rounds: int, measure: Callable[[Path], Cost]) -> Cost:
        """Prints one row, and returns memninja's medians."""
        costs: dict[Path, list[Cost]] = {tool: [] for tool in self.tools}
        for turn in range(rounds):
            for tool in self.tools[:: 1 if turn % 2 else -1]:
                costs[tool].append(measure(tool))
        ours, theirs = (Cost(median(c.seconds for c in all), median(c.mib for c in all)) for all in costs.values())
        memory = f"{ours.mib / theirs.mib:.2f}" if theirs.mib else ""
        print(f"| {work} | {ours.seconds / theirs.seconds:.2f} | {memory} | {theirs.seconds:.4g} s |", flush=True)
        return ours

    def generated(self, edges: int, full_rounds: int, with_tools: bool) -> tuple[Cost, Cost]:
        root = self.scratch / str(edges)
        subprocess.run([sys.executable, HERE / "generate_project.py", root, str(edges)], check=True)
        build = root / "build"

        def from_scratch(tool: Path) -> Cost:
            for pattern in ("lib/**/*.[oa]", ".ninja_*"):
                for file in build.glob(pattern):
                    file.unlink()
            return run_and_weigh([tool], build)

        def after_touch(tool: Path) -> Cost:
            next((root / "source/lib").rglob("*.cpp")).touch()
            return Cost(run([tool], build), 0)

        full = self.compare(f"Full build, {edges:,} edges", full_rounds, from_scratch)
        no_op = self.compare(f"No-op, {edges:,} edges", 15, lambda tool: run_and_weigh([tool], build))
        self.compare(f"One touched source, {edges:,} edges", 15, after_touch)
        if with_tools:
            self.each_tool(build, f"{edges:,} edges")
        shutil.rmtree(root)
        return full, no_op

    def each_tool(self, build: Path, size: str) -> None:
        outputs = subprocess.check_output([self.tools[1], "-t", "targets", "all"], cwd=build, text=True).splitlines()
        target = next(line for line in outputs if ".o: " in line).partition(": ")[0]
        for words in (f"{tool} {target}" if tool in TOOLS_WITH_TARGET else tool for tool in TOOLS):
            self.compare_call(f"`{words.removesuffix(target).strip()}`, {size}", 3, words.split(), build)
        for words in OWN_TOOLS if (build / ".memninja_record").exists() else []:
            seconds = median(run([self.tools[0], *words.split()], build) for _ in range(3))
            print(f"| `{words}`, {size} | | | memninja alone: {seconds:.3g} s |", flush=True)

    def compare_call(self, work: str, rounds: int, arguments: list[str], cwd: Path) -> None:
        self.compare(work, rounds, lambda tool: Cost(run([tool, *arguments], cwd), 0))

    def many_compilers(self, count: int) -> None:
        """The first job fails, so this times the plan."""
        root = self.scratch / "compilers"
        root.mkdir()
        edges = "".join(f"build {n}.o: cc\n  n = {n}\n" for n in range(count))
        (root / "build.ninja").write_text("rule cc\n  command = target$n-gcc -c $n.c -o $out\n" + edges)
        work = f"The plan for {count:,} differently named compilers"
        self.compare(work, 3, lambda tool: Cost(run(["sh", "-c", '! "$0" -j1', tool], root), 0))

    def wrapped(self, work: str, plain: Command, wrapped: Command) -> str:
        pairs = [(run(wrapped, self.scratch), run(plain, self.scratch)) for _ in range(50)]
        ours, alone = (1000 * median(times) for times in zip(*pairs, strict=True))
        return f"{work}: {ours:.1f} ms, against {alone:.1f} ms without memninja"

    def start_up(self) -> None:
        root = self.scratch / "small"
        root.mkdir()
        (root / "build.ninja").write_text("rule touch\n  command = touch $out\nbuild out: touch\n")
        checks = (f'check_c_source_compiles("int main() {{ return {n}; }}" CHECK_{n})\n' for n in range(50))
        header = "cmake_minimum_required(VERSION 4.4)\nproject(checks C)\ninclude(CheckCSourceCompiles)\n"
        (root / "CMakeLists.txt").write_text(header + "".join(checks))

        def one_edge(tool: Path) -> Cost:
            (root / "out").unlink(missing_ok=True)
            return Cost(run([tool], root), 0)

        def configure(tool: Path) -> Cost:
            shutil.rmtree(root / "build", ignore_errors=True)
            return Cost(run(["cmake", "-GNinja", "-Bbuild", f"-DCMAKE_MAKE_PROGRAM={tool}"], root), 0)

        self.compare("`--version`", 200, lambda tool: Cost(run([tool, "--version"], root), 0))
        self.compare("A one-edge build", 200, one_edge)
        self.compare("CMake configure with 50 `try_compile`s", 5, configure)

    def supervision(self, jobs: int, queued: int) -> str:
        """memninja's share of a core while `jobs` sleep and `queued` more are ready."""
        root = self.scratch / f"sleepers-{jobs}-{queued}"
        root.mkdir()
        edges = "".join(f"build {n}: sleep\n" for n in range(jobs + queued))
        (root / "build.ninja").write_text("rule sleep\n  command = sleep 60; touch $out\n" + edges)
        with subprocess.Popen([self.tools[0], f"-j{jobs}"], cwd=root, stdout=subprocess.DEVNULL) as process:
            used = []
            for wait in (3, 10):
                time.sleep(wait)
                threads = Path(f"/proc/{process.pid}/task").glob("*/schedstat")
                used.append(sum(int(each.read_text().split()[0]) for each in threads) / 1e9)
            process.terminate()
        return f"{jobs} running and {queued:,} ready jobs: {(used[1] - used[0]) / 10:.2%} of a core"


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--memninja", type=Path, default=Path("build/bin/memninja"))
    parser.add_argument("--ninja", type=Path, required=True, help="the ninja to compare with")
    parser.add_argument("--edges", type=int, nargs="*", default=[10_000, 100_000], help="sizes of generated projects")
    parser.add_argument("--project", type=Path, help="the build directory of a real CMake project")
    parser.add_argument("--tools", action="store_true", help="time each tool on the generated projects too")
    parser.add_argument("--python", type=Path, help="a Python that has memninja's wheel")
    args = parser.parse_args()

    with tempfile.TemporaryDirectory(prefix="speed-") as scratch:
        os.environ["XDG_CACHE_HOME"] = scratch
        bench = Bench(args.memninja.absolute(), args.ninja.absolute(), Path(scratch))
        print("| Work | Time | Peak memory | ninja's time |\n|---|---|---|---|")
        sizes = [bench.generated(edges, 3 if edges <= 10_000 else 1, args.tools) for edges in args.edges]
        bench.start_up()
        bench.many_compilers(100_000)
        if args.project:
            bench.each_tool(args.project, "a real project")
        if len(sizes) > 1:
            for work, small, large in zip(("Full build", "No-op"), sizes[0], sizes[-1], strict=True):
                growth = f"{large.seconds / small.seconds:.1f}x the time, {large.mib / small.mib:.1f}x the memory"
                print(f"{work}, from the smallest project to the largest: {growth}")
        print(bench.wrapped("`memninja-run true`", ["true"], [f"{bench.tools[0]}-run", "--quiet", "true"]))
        if args.python:
            start: Command = [args.python.absolute(), "-c", ""]
            print(bench.wrapped("Python under `MEMNINJA=1`", ["env", *start], ["env", "MEMNINJA=1", *start]))
        for jobs, queued in ((16, 0), (200, 0), (1000, 0), (16, 50_000)):
            print(bench.supervision(jobs, queued), flush=True)


if __name__ == "__main__":
    main()
