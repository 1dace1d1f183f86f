"""A compiler that does not fit even alone runs with a part of its memory in a file."""

import os
import random
import re
import signal
import time

import pytest
from paging import WORKLOADS, needed_mib, prepare
from rig import BIN, MEMNINJA, MEMNINJA_RUN, need, processes_in, run, wait_until

NOTICE = "so it runs from disk, more slowly"


@pytest.mark.parametrize("seed", range(6))
def test_paged_memory_behaves_as_anonymous_memory(project, seed):
    done = run(BIN / "park-often", "--page", seed, 1000, BIN / "self-checking", seed, 1500, cwd=project.path)
    assert int(re.search(r"parks=(\d+)", done.stderr)[1]) >= 5


@pytest.mark.parametrize("shell", ["", "exec "])
def test_threads_and_forks_come_and_go_in_a_paged_compiler(project, limits, shell):
    (project / "cc1plus").symlink_to(BIN / "self-checking")
    project.edge("out", f"{shell}./cc1plus 2 1500 400")
    assert NOTICE in project.finishes_under(400, "120", MEMNINJA, tool="timeout")


@pytest.mark.parametrize("seed", range(4))
def test_a_paged_process_can_be_stopped_continued_and_killed_at_any_moment(project, seed):
    moments = random.Random(seed)
    with project.building(
        "--page", str(seed), "9999", BIN / "self-checking", "2", "99999", tool=BIN / "park-often"
    ) as paging:
        wait_until(lambda: processes_in(project.path, "self-checking"))
        first = min(processes_in(project.path, "self-checking"))
        for number in [signal.SIGSTOP, signal.SIGCONT] * 200:
            time.sleep(moments.uniform(0, 0.004))
            os.kill(first, number)
        forks = set(processes_in(project.path, "self-checking"))
        wait_until(lambda: set(processes_in(project.path, "self-checking")) - forks)
        os.kill(first, signal.SIGKILL)
        assert paging.wait(30) == 137


@pytest.mark.parametrize("name", WORKLOADS)
def test_a_real_compile_that_needs_twice_the_limit_gives_the_same_bytes(project, limits, name):
    need("nvcc", WORKLOADS[name].command.split()[0])
    prepare(name, project.path)
    needed = needed_mib(MEMNINJA, project.path)
    expected = (project / "out").read_bytes()
    (project / "out").unlink()
    said = project.finishes_under(needed // 2, XDG_CACHE_HOME=project / "empty")
    assert said.count(NOTICE) == 1 and "0 retries" in said
    assert (project / "out").read_bytes() == expected


def test_a_file_that_is_known_not_to_fit_is_announced_and_starts_first(project, limits):
    project.hogs(3, 10, 5, 50)
    project.hogs(1, 300, 1000, 100)
    project.finishes_under(200, "-j1")
    project.forget_outputs()
    done = project.script_under(200, '"$MEMNINJA_PROGRAM" -j1 2>&1')
    assert re.match(rf"memninja: job3.cpp needs over 30\d MiB and 1\d\d MiB is free, {NOTICE}", done.stdout)
    assert done.stdout.count(NOTICE) == 1 and project.starts()[0] == "job3.o" and project.is_complete()


def test_a_compiler_below_make_is_paged_too(project, limits):
    project.write("Makefile", "a.o:\n\t./c++ 350 1500 100 -c a.cpp -o a.o\n")
    assert NOTICE in project.finishes_under(200, "make", tool=MEMNINJA_RUN)
    assert (project / "a.o").read_text() == "done"


@pytest.mark.parametrize("tool", [MEMNINJA, MEMNINJA_RUN])
def test_a_runaway_is_given_up_with_advice_that_follows_from_its_flags(project, limits, tool):
    project.hogs(1, 2000, 8000, flags="-O0 -g")
    project.write("Makefile", "job0.o:\n\t./c++ 2000 8000 200 -O0 -g -c job0.cpp -o job0.o\n")
    done = project.build_under(150, *(["make"] if tool == MEMNINJA_RUN else []), tool=tool)
    assert done.returncode != 0 and done.oom_kills == 0 and project.starts() == ["job0.o"]
    assert re.search(r"job0.cpp does not fit.* reached 6\d\d MiB in c\+\+.*over four times the limit", done.stderr)
    assert "150 MiB" in done.stderr and "leave out -g" in done.stderr and "optimisation" not in done.stderr
    assert not (project / "job0.o").exists()


def test_a_disk_that_takes_no_more_ends_the_compile(project, limits):
    project.hogs(1, 400, 2000)
    done = project.build_under(200, "--fsize=50000000", MEMNINJA, tool="prlimit")
    assert done.returncode != 0 and done.oom_kills == 0 and "the disk was nearly full" in done.stderr
    assert not (project / "job0.o").exists()


@pytest.mark.parametrize("name", ["INT", "KILL"])
def test_a_paged_compiler_ends_with_the_build(project, limits, name):
    project.hogs(1, 300, 1000, 60_000)
    script = f"""set -m; "$MEMNINJA_PROGRAM" 2> said & until grep -q "from disk" said; do sleep 0.05; done
        kill -{name} $!; wait $! || while [ -e job0.o ]; do sleep 0.05; done"""
    assert project.script_under(200, script).oom_kills == 0
    wait_until(lambda: not processes_in(project.path), 5)
