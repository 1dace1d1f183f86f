"""Builds that once ended in a livelock, a kill or a needless failure, with real compilers and kernel limits."""

import os
import re
import shutil
import subprocess
from contextlib import ExitStack
from tempfile import TemporaryDirectory

import pytest
from rig import MEMNINJA, MEMNINJA_RUN, need

SMALL_SOURCE = "#include <vector>\nint f() { return std::vector<int>(3).size(); }\n"


def test_compilers_that_feed_their_assemblers_through_pipes(project, limits):
    project.compiles(4, "g++ -pipe")
    assert "0 retries" in project.finishes_under(300, "120", MEMNINJA, "-j4", tool="timeout")


def test_a_make_without_a_limit_on_jobs_beside_busy_loops(project, limits):
    need("make")
    project.write("v.cpp", SMALL_SOURCE)
    objects = [f"o{number}.o" for number in range(64)]
    project.write("Makefile", f"all: {' '.join(objects)}\no%.o: ; g++ -c v.cpp -o $@\n")
    with ExitStack() as loops:
        for _ in range(2):
            loop = loops.enter_context(subprocess.Popen(["sh", "-c", "while :; do :; done"]))
            loops.callback(loop.kill)
        project.finishes_under(300, "make", "-s", "-j", tool=MEMNINJA_RUN)
    assert all((project / name).exists() for name in objects)


def test_temporary_files_in_a_tmpfs_do_not_pile_up(project, limits):
    with TemporaryDirectory(dir="/dev/shm") as shared:
        write = f"for part in $(seq 20); do head -c 5M /dev/zero >> {shared}/$$; sleep 0.05; done"
        project.write("slow/c++", f'#!/bin/sh\n{write}\nrm {shared}/$$\nexec ./c++ "$@"\n', executable=True)
        project.hogs(6, 20, 5, 5, program="slow/c++")
        assert "retrying" not in project.finishes_under(300, "-j6")
    assert project.is_complete()


def test_a_limit_on_processes_means_fewer_jobs(public_project):
    need("setpriv")
    if os.getuid() != 0:
        pytest.skip("needs root, to become a user who has no other process")
    project = public_project
    project.write("v.cpp", SMALL_SOURCE)
    for number in range(16):
        project.edge(f"{number}.o", f"g++ -c v.cpp -o {number}.o")
    shutil.copy(MEMNINJA, project.path)
    os.chmod(project.path, 0o777)
    user = 40000 + os.getpid() % 20000
    limited = [f"--reuid={user}", f"--regid={user}", "--clear-groups", "prlimit", "--nproc=24"]
    done = project.build(*limited, "./memninja", "-j16", tool="setpriv", XDG_CACHE_HOME=project / "cache")
    shutil.rmtree(f"/dev/shm/memninja-{user}", ignore_errors=True)
    assert re.search(r"\[16/16\]", done.stdout)


def test_a_compile_that_could_not_fork_runs_again_and_another_command_does_not(project):
    script = "#!/bin/sh\n[ -e tried ] && exec ./c++ \"$@\"\ntouch tried; echo 'sh: 1: Cannot fork' >&2; exit 2\n"
    project.write("once/c++", script, executable=True)
    project.hogs(1, 5, 5, 5, program="once/c++")
    project.build()
    assert project.is_complete()
    (project / "tried").unlink()
    (project / "once/c++").rename(project / "once/tool")
    project.hogs(1, 5, 5, 5, program="once/tool")
    assert project.build(check=False).returncode != 0
