"""Builds that ninja finishes, and finishes rightly."""

import signal
import sys

import pytest
from rig import BIN, MEMNINJA, WITHOUT_PTRACE, need, processes_in, wait_until

FCNTL = 72
LAZY = """import mmap, time
blocks = []
for _ in range(40):
    blocks.append(mmap.mmap(-1, 16 << 20, mmap.MAP_PRIVATE))
    blocks[-1].write(b"x" * (16 << 20))
    blocks[-1].madvise(mmap.MADV_FREE)
    time.sleep(0.02)
"""
PINNED = """import ctypes, mmap, subprocess, sys
file = open("pinned", "w+b")
file.truncate(150 << 20)
pages = (ctypes.c_char * (150 << 20)).from_buffer(mmap.mmap(file.fileno(), 0))
assert ctypes.CDLL(None).mlock(pages, len(pages)) == 0
subprocess.run(sys.argv[1:], check=True)
"""
SLOW = "echo first > out; touch started; sleep $PAUSE; echo second >> out"


def test_a_lone_job_at_95_percent_of_the_limit(project, limits):
    project.hogs(1, 380, 100, 1000)
    project.finishes_under(400)


def test_pages_given_up_with_madv_free(project, limits):
    project.write("lazy.py", LAZY)
    project.edge("out", f"{sys.executable} lazy.py")
    project.finishes_under(300)


def test_locked_file_pages(project, limits):
    project.hogs(2, 120, 500, 500)
    project.finishes_under(350, "-c", PINNED, MEMNINJA, "-j2", tool=sys.executable)


def test_a_long_line_in_mountinfo(project, limits):
    need("unshare")
    project.hogs(1, 5, 5, 200)
    script = """
point=$(awk '$3 ~ /^cgroup2?$/ && ($4 ~ /memory/ || $3 == "cgroup2") {print $2; if ($4 ~ /memory/) exit}' /proc/mounts)
long=$PWD/$(printf "$(printf 'x%.0s' $(seq 240))/%.0s" $(seq 15))
mkdir -p "$long" aside; mount -t tmpfs none "$long"; point=$(echo "$point" | tail -1)
mount --bind "$point" aside; umount -l "$point"; mount --move aside "$point"; exec "$0"
"""
    project.finishes_under(200, "-m", "sh", "-ec", script, MEMNINJA, tool="unshare")
    assert project.report()["budget_bytes"] <= 200 << 20


def test_sigchld_may_be_blocked_at_the_start(project):
    project.hogs(100, 1, 5, 0, program="exec ./tool")
    with project.building(
        "-j4", preexec_fn=lambda: signal.pthread_sigmask(signal.SIG_BLOCK, [signal.SIGCHLD])
    ) as build:
        build.communicate(timeout=60)
    assert project.is_complete()


def test_a_quick_generator_stays_ahead_of_the_compiles_that_forget_to_name_it(project):
    project.write("g++", '#!/bin/sh\n[ "$2" = first.cpp ] || [ -e gen.h ] || exit 1\nsleep $1\n', executable=True)
    project.edge("gen.h", "touch gen.h")
    for name, seconds in (("first", 1.1), ("a", 1.3), ("b", 1.3)):
        project.edge(f"{name}.o", f"./g++ {seconds} {name}.cpp")
    for _ in ("cold", "warm"):
        project.forget_outputs()
        project.build("-j2")


def test_it_does_not_wait_for_memory_that_its_own_files_hold(project, limits, tmp_path_factory):
    shared = f"/dev/shm/{tmp_path_factory.mktemp('files').name}-{id(project)}"
    project.edge("fill", f"head -c 200M /dev/zero > {shared}")
    project.edge("a.o", "./c++ 150 300 100 -c a.cpp -o a.o", "fill")
    launcher = " ".join(map(str, WITHOUT_PTRACE))
    done = project.script_under(300, f"trap 'rm {shared}' EXIT; timeout 60 {launcher} $MEMNINJA_PROGRAM")
    assert (
        done.returncode == 137
        and "files in memory hold 2" in done.stderr
        and "waits" not in done.stderr.split("short")[0]
    )


def test_half_an_output_beside_a_second_build(project):
    project.edge("out", SLOW)
    project.edge("side", "touch side.started; sleep 60")
    project.build("out", PAUSE=0)
    for name in ("out", "started"):
        (project / name).unlink()
    with project.building("side"):
        wait_until((project / "side.started").exists)
        with project.building("PAUSE=60", MEMNINJA, "out", tool="env"):
            wait_until((project / "started").exists)
        project.build("out", PAUSE=0)
    assert (project / "out").read_text() == "first\nsecond\n"
    wait_until(lambda: not processes_in(project.path))


@pytest.mark.parametrize("prefix", [(), (BIN / "without-syscall", f"{FCNTL}:36:37")])
def test_a_nested_build_leaves_running_outputs_alone_even_where_locks_fail(project, prefix):
    project.edge("out", "echo first > out; until [ -e other ]; do sleep 0.05; done; echo second >> out")
    project.edge("nested", f"until [ -e out ]; do sleep 0.05; done; {MEMNINJA} other")
    project.edge("other", "touch other")
    project.build(*prefix, MEMNINJA, "out", "nested", tool="env")
    assert (project / "out").read_text() == "first\nsecond\n"


def test_a_job_whose_start_cannot_be_journalled_does_not_start(project):
    project.edge("out", "touch out")
    project.write(".memninja_journals", "")
    assert ".memninja_journals" in project.build(check=False).stdout and not (project / "out").exists()
