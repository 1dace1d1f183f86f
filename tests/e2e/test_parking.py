"""Holding and parking are invisible, and leave the same bytes."""

import os
import random
import signal
import sys
import time
from contextlib import suppress
from pathlib import Path

import pytest
from rig import BIN, HEAVY_SOURCE, MEMNINJA, WITHOUT_PTRACE, moves_in, need, ninja, processes_in, run, wait_until

STRANGER = "setpriv --reuid=64999 --regid=64999 --clear-groups"
NVCC = "nvcc -x cu -DDEPTH=5 -frandom-seed=1 -objtemp"
ARCHITECTURES = " ".join(f"-gencode arch=compute_{n},code=sm_{n}" for n in (75, 80, 90))
RUST = "".join(
    f'pub fn f{n}(v: Vec<[u8; {n}]>) -> String {{ let mut v = v; v.sort(); format!("{{:?}}", v) }}\n' for n in range(40)
)
# Threads hash their own data while the main thread forks, waits in select and takes signals.
PYTHON = """
import hashlib, os, random, select, signal, sys, threading
alarms = []
signal.signal(signal.SIGALRM, lambda *_: alarms.append(1))
signal.setitimer(signal.ITIMER_REAL, 0.003, 0.003)
sums = {}
def work(seed):
    data = [random.Random(seed + n).randbytes(4000) * 16 for n in range(30)]
    digest = hashlib.sha256()
    for turn in range(int(sys.argv[1])):
        data[turn % 30] = digest.digest() * 2000
        digest.update(b"".join(data))
    sums[seed] = digest.hexdigest()
threads = [threading.Thread(target=work, args=(seed,)) for seed in range(3)]
for thread in threads: thread.start()
kept = bytes(range(256)) * 20000
while any(thread.is_alive() for thread in threads):
    if (child := os.fork()) == 0:
        os._exit(kept != bytes(range(256)) * 20000)
    assert os.waitpid(child, os.WUNTRACED)[1] == 0
    select.select([], [], [], 0.05)
signal.setitimer(signal.ITIMER_REAL, 0)
open("out", "w").write(str(sorted(sums.items())) + str(bool(alarms)))
"""
PROGRAMS = {
    "g++": "g++ -c heavy.cpp -o out",
    "clang++": "clang++ -c heavy.cpp -o out",
    "nvcc": f"{NVCC} --threads 2 {ARCHITECTURES} -c heavy.cpp -o out",
    "lto": "g++ -O2 -shared -flto=2 -frandom-seed=1 lto.o -o out",
    "rustc": "rustc -O --crate-type=lib -Ccodegen-units=4 a.rs -o out",
    "python": "/usr/bin/python3 a.py 200",
}


@pytest.mark.parametrize("name", PROGRAMS)
def test_a_program_that_is_parked_at_many_moments_gives_the_same_bytes(public_project, name):
    project, command = public_project, PROGRAMS[name].split()
    need(command[0], "setpriv")
    for file, text in {"heavy.cpp": HEAVY_SOURCE.read_text(), "a.rs": RUST, "a.py": PYTHON}.items():
        project.write(file, text)
    system = {"PATH": "/usr/bin:" + os.environ["PATH"], "HOME": project.path}
    if name == "lto":
        source = HEAVY_SOURCE.with_name("library.cpp")
        project.build("-O2", "-fPIC", "-flto", "-DTYPES=6", "-c", source, "-o", "lto.o", tool="g++", **system)
    run(*command, cwd=project.path, **system)
    expected = (project / "out").read_bytes()
    (project / "out").unlink()

    (project / "park-often").write_bytes((BIN / "park-often").read_bytes())
    (project / "park-often").chmod(0o755)
    project.path.chmod(0o777)
    ordinary_user = STRANGER.split() if os.geteuid() == 0 else []
    done = run(*ordinary_user, "./park-often", 1, 25, *command, cwd=project.path, **system)
    assert moves_in(done) >= 5 and (project / "out").read_bytes() == expected


@pytest.mark.long
def test_a_thousand_parks(project):
    project.write("a.py", PYTHON)
    run(sys.executable, "a.py", 500, cwd=project.path)
    expected = (project / "out").read_text()
    parks = 0
    while parks < 1000:
        parks += moves_in(run(BIN / "park-often", parks, 1000, sys.executable, "a.py", 500, cwd=project.path))
        assert parks > 0 and (project / "out").read_text() == expected
    assert not processes_in(project.path)


@pytest.mark.parametrize("seed", range(5))
def test_sigkill_in_the_middle_of_a_park_leaves_no_process_and_no_output(project, seed):
    project.hogs(2, 200, 100, 60_000)
    with project.building("-j2", "--memory=260M", "-d", "memory") as build:
        while "memory: hold" not in build.stderr.readline():
            pass
        time.sleep(random.Random(seed).uniform(0, 0.02))
        build.kill()
    wait_until(lambda: not processes_in(project.path), 5)
    assert not project.partial_outputs()


def test_a_parked_process_that_is_killed_is_run_again(project):
    project.hogs(2, 150, 100, 1500)
    with project.building("-j2", "--memory=200M", "-d", "memory") as build:
        while "memory: park" not in build.stderr.readline():
            pass
        held = []

        # While its memory is dropped, it runs for a moment now and then.
        def is_one_held():
            held[:] = [process for process, state in processes_in(project.path, "c++").items() if state == "t"]
            return len(held) == 1

        wait_until(is_one_held)
        os.kill(held[0], signal.SIGKILL)
        assert "retrying" in build.communicate(timeout=60)[1]
    assert project.is_complete()


def test_damaged_parked_memory_never_reaches_an_output(project):
    project.hogs(2, 150, 100, 1500)
    with project.building("-j2", "--memory=200M", "-d", "memory") as build:
        while "memory: park" not in build.stderr.readline():
            pass
        # A file has its size before all of it is written, and the trial has a file too. So it damages again and again.
        while build.poll() is None and len(project.starts()) < 3:
            for link in Path(f"/proc/{build.pid}/fd").glob("*"):
                with suppress(FileNotFoundError, ProcessLookupError):
                    if "memninja-parked" in os.readlink(link) and (facts := link.stat()).st_size > 100_000:
                        assert facts.st_nlink == 0 and facts.st_mode & 0o77 == 0
                        with link.open("r+b", buffering=0) as file:
                            file.write(b"\1" * 100_000)
                            os.fsync(file)
        assert "retrying" in build.communicate(timeout=60)[1]
    assert project.is_complete() and len(project.starts()) == 3


def test_parked_memory_stays_in_ram_when_the_disk_takes_no_more(project, limits):
    project.hogs(4, 150)
    assert "0 retries" in project.finishes_under(300, "--fsize=100000", MEMNINJA, "-j4", tool="prlimit")
    assert project.is_complete()


@pytest.mark.parametrize(
    "command",
    [
        "echo $0 >> effects; ./tool 200 800 300 -o $0",
        # With job control, a shell would go on as soon as it saw its child stop.
        "set -m; echo $0 >> effects; ./tool 200 800 300 -o $0.part; cp $0.part $0",
    ],
)
def test_commands_that_fit_only_in_turn_run_once_and_notice_nothing(project, limits, command):
    for name in "abc":
        project.outputs.append(name)
        project.edge(name, f"bash -c '{command}' {name}")
    project.finishes_under(300, "-j3")
    assert project.is_complete() and sorted((project / "effects").read_text().split()) == ["a", "b", "c"]


def test_a_process_under_a_timeout_is_not_the_one_that_yields(project, limits):
    project.edge("old", "./tool 195 100 4000 -o old")
    project.edge("timed", "sleep 1 && timeout 60 ./tool 150 100 300 -o timed")
    said = project.finishes_under(300, "-j2", "-d", "memory")
    assert "park tool of old" in said and "park tool of timed" not in said


def test_a_held_process_that_has_a_lock_gets_its_turn(project, limits):
    waiter = "./tool 360 100 60000 & sleep 1; until flock -n lock true; do sleep 0.2; done; kill $!; touch waiter"
    project.edge("waiter", waiter)
    project.edge("holder", "flock lock ./c++ 150 1500 300 -o holder")
    assert "memory: hold c++" in project.finishes_under(500, "60", MEMNINJA, "-j2", "-d", "memory", tool="timeout")


def test_a_job_that_is_wide_inside_fits(project, limits):
    project.compiles(4)
    project.edge("all", "make -s -j4 heavy0.o heavy1.o heavy2.o heavy3.o && touch all")
    assert "0 retries" in project.finishes_under(300, "all")


def test_very_many_commands_that_grow_at_once(project, limits):
    project.hogs(256, 30, 5, 300, program="sleep 0.5; ./tool")
    project.finishes_under(500, "-j256")
    assert project.is_complete() and len(project.starts()) == 256


def test_without_ptrace_plain_compiles_are_stopped_and_run_again(project, limits):
    project.hogs(6, 150, 1000)
    assert "retrying" in project.finishes_under(400, *WITHOUT_PTRACE, MEMNINJA, "-j6", tool="env")
    assert project.is_complete()


def test_nvcc_is_widened_with_the_same_object_logs_and_cache_hits(project):
    need("nvcc", "ccache")
    project.compiles(1, f"ccache {NVCC} -MD -MF heavy0.d {ARCHITECTURES}")
    cache = {"CCACHE_DIR": project / "ccache"}
    project.build(tool=ninja(), **cache)
    first_object = (project / "heavy0.o").read_bytes()
    for variables, outcome in ((cache, "cached"), ({"CCACHE_DISABLE": 1}, "succeeded")):
        # The depfile is compared with ninja's under the same settings of ccache.
        project.forget_outputs()
        project.build(tool=ninja(), **variables)
        expected = [first_object, (project / "heavy0.d").read_bytes()]
        project.forget_outputs()
        assert "widen heavy0.cpp to 3 threads" in project.build("-j3", "-d", "memory", **variables).stderr
        assert [(project / name).read_bytes() for name in ("heavy0.o", "heavy0.d")] == expected
        assert project.report()["jobs"][0]["outcome"] == outcome
    assert "no work to do" in project.build(tool=ninja()).stdout


@pytest.mark.parametrize("tokens", [b"", b"ab"])
def test_each_extra_process_of_a_widened_job_takes_a_token(project, tokens):
    lanes = "".join(f"./cicc 20 5 400 -o {n}.ptx & " for n in range(3))
    (project / "nvcc").rename(project / "cicc")
    project.write(
        "nvcc", f'#!/bin/sh\ncase $NVCC_PREPEND_FLAGS in "--threads 3"*) {lanes}wait;; esac\n', executable=True
    )
    project.edge("a.o", f"./nvcc {ARCHITECTURES} -c a.cu")
    os.mkfifo(project / "fifo")
    fifo = os.open(project / "fifo", os.O_RDWR | os.O_NONBLOCK)
    os.write(fifo, tokens)
    said = project.build("-d", "memory", MAKEFLAGS="--jobserver-auth=fifo:fifo").stderr
    assert (project / "2.ptx").read_text() == "done"
    if tokens:
        assert sorted(os.read(fifo, 9)) == list(tokens)
    else:
        assert said.count("no job slot is idle") >= 2
