"""memninja-run governs compilers that no memninja starts."""

import json
import os
import re
import signal
import sys
from contextlib import suppress

import pytest
from replay import TRACES, load_trace, replay, write_toolchain
from rig import BIN, MEMNINJA_RUN, WITHOUT_PTRACE, need, ninja, processes_in, wait_until

OBJECTS = [f"heavy{number}.o" for number in range(4)]
SCRIPT = "for n in 0 1 2 3; do g++ -c heavy$n.cpp & done; wait"


@pytest.mark.parametrize("way", ["make", "the real ninja", "a script"])
def test_compiles_finish_however_they_are_started_and_with_no_environment(project, limits, way):
    need("make")
    project.compiles(4)
    command = {"make": ["make", "-j4", *OBJECTS], "the real ninja": [ninja(), "-j4"], "a script": ["sh", "-c", SCRIPT]}[
        way
    ]
    bare = ["env", "-i", "PATH=/usr/bin:/bin", *command]
    assert project.does_not_survive(200, *bare[1:], tool="env")
    for name in OBJECTS:
        (project / name).unlink(missing_ok=True)

    said = project.finishes_under(200, *bare, tool=MEMNINJA_RUN)
    assert "watched 4 compiles" in said and re.search(r"[1-4] parked.*\n  heaviest: heavy\d.cpp", said)
    report = project.report("--last-run")
    sources = [name.replace(".o", ".cpp") for name in OBJECTS]
    assert sorted(job["output"] for job in report["jobs"]) == sources
    assert (
        sorted(each["name"] for each in json.loads(project.build("-t", "profiles", "export").stdout)["profiles"])
        == sources
    )


def test_a_compiler_that_has_no_arguments_yet_is_named_once_it_has(project):
    # A compiler looks like this while the kernel reads it from disk.
    (project / "early").mkdir()
    (project / "early/c++").symlink_to("/bin/sh")
    script = "echo 'sleep 1; exec ./c++ 20 5 1500 -c a.cpp' | (exec -a '' early/c++)"
    assert "watched 1 compile" in project.build("bash", "-c", script, tool=MEMNINJA_RUN).stderr
    assert [job["output"] for job in project.report("--last-run")["jobs"]] == ["a.cpp"]


def test_a_compiler_that_a_wrapper_script_becomes_is_known_by_its_own_arguments(project):
    project.write("wrap/g++", '#!/bin/sh\nsleep 0.5; exec ./c++ "$@"\n', executable=True)
    project.build("wrap/g++", "30", "5", "1000", "-c", "a.cpp", tool=MEMNINJA_RUN)
    assert [job["output"] for job in project.report("--last-run")["jobs"]] == ["a.cpp"]


def test_the_steps_of_a_makefile_yield_too(project, limits):
    project.write("Makefile", "all: a b\na b:\n\t./tool 200 800 500 -o $@\n")
    project.finishes_under(300, "make", "-j2", tool=MEMNINJA_RUN)
    assert sorted(project.starts()) == ["a", "b"]


def test_the_users_own_program_is_never_held(project, limits):
    program = """
import subprocess
compilers = [subprocess.Popen(f"./c++ 120 300 1000 -c {n}.cpp -o {n}.o".split()) for n in range(3)]
kept = []
while any(each.poll() is None for each in compilers):
    if len(kept) < 100: kept.append(b"x" * (1 << 20))
    assert "TracerPid:\\t0" in open("/proc/self/status").read()
    __import__("time").sleep(0.005)
"""
    assert re.search("[1-3] parked", project.finishes_under(330, sys.executable, "-c", program, tool=MEMNINJA_RUN))


def test_a_memninja_inside_keeps_its_own_jobs_and_shares_the_budget(project, limits):
    project.hogs(3, 120)
    script = "./c++ 120 300 600 -c own.cpp -o own.o & ninja -j3; wait"
    assert "ran 3 of 3 jobs in 1 build, and watched 1 compile" in project.finishes_under(
        300, "sh", "-c", script, tool=MEMNINJA_RUN
    )


def test_without_ptrace_a_held_compiler_stays_held_and_does_not_outlive_memninja_run(project):
    def held():
        return [process for process, state in processes_in(project.path, "c++").items() if state == "T"]

    script = "for n in 1 2; do ./c++ 100 300 30000 -c $n.cpp -o $n.o & done; wait"
    # In a session of its own, the kernel does not continue stopped processes when their group loses its leader.
    command = [*map(str, WITHOUT_PTRACE), MEMNINJA_RUN, "--memory=150M", "setsid", "sh", "-c", script]
    with project.building(*command, tool="env") as build:
        try:
            wait_until(held)
            [compiler] = held()
            os.kill(compiler, signal.SIGCONT)
            wait_until(lambda: compiler in held(), 5)
            build.kill()
            wait_until(lambda: not held(), 5)
        finally:
            for process in processes_in(project.path, "c++"):
                with suppress(ProcessLookupError):
                    os.kill(process, signal.SIGKILL)


def test_a_compile_that_the_kernel_kills_is_named(project, limits):
    script = "./c++ 400 1000 1 -c big.cpp -o big.o || { rm big.o; exit 1; }"
    done = project.build_under(200, *WITHOUT_PTRACE, MEMNINJA_RUN, "sh", "-c", script, tool="env")
    assert "big.cpp, and memory was the cause" in done.stderr


@pytest.mark.long
def test_a_log_without_a_terminal_gets_its_path_at_once_and_a_line_each_minute(project):
    project.hogs(1, 20, 5, 600_000)
    with project.building("sh", "-c", "exec ninja >/dev/null", tool=MEMNINJA_RUN) as command:
        assert command.stderr.readline().startswith("memninja: log: /")
        assert re.fullmatch(r"memninja: \[0/1\] 1 min, \d+ MiB of .*\n", command.stderr.readline())


@pytest.mark.long
def test_a_replayed_build_under_make(tmp_path, limits):
    recorded = load_trace(TRACES / "transformer-engine.json", speed=20, scale=16)
    write_toolchain(recorded, tmp_path, BIN / "stand-in")
    cold = replay(recorded, [MEMNINJA_RUN, "make", "-j16"], tmp_path)
    assert (cold["ok"], cold["oom_kills"], cold["restarts"]) == (True, 0, 0)
