"""Machines that offer less than usual."""

import os
import resource
import shutil
import sqlite3
import subprocess
from pathlib import Path

import pytest
from rig import BIN, MEMNINJA, WITHOUT_PTRACE, need

# The limit on processes counts all of a user's, so tests that run side by side each need their own.
STRANGER = 60000 + os.getpid() % 4000
PIDFD_OPEN = 434


def build_as_stranger(project, *arguments, processes=1000, **variables):
    if os.geteuid() != 0:
        pytest.skip("needs root, to become another user")
    for name, program in (("c++", BIN / "hog"), ("memninja", MEMNINJA)):
        (project / name).unlink(missing_ok=True)
        shutil.copy(program, project / name)
    os.chown(project.path, STRANGER, STRANGER)
    limit = (processes, processes)
    return subprocess.run(
        ["./memninja", *arguments],
        cwd=project.path,
        user=STRANGER,
        group=STRANGER,
        env=variables,
        capture_output=True,
        text=True,
        preexec_fn=lambda: resource.setrlimit(resource.RLIMIT_NPROC, limit),
        timeout=120,
    )


@pytest.mark.parametrize("variables", [{}, {"HOME": "/"}])
def test_no_privileges_and_no_cache(public_project, variables):
    public_project.hogs(4, 100)
    done = build_as_stranger(public_project, "-j4", "--memory=250M", **variables)
    assert done.returncode == 0 and public_project.is_complete() and "warning" not in done.stderr


def test_a_spawn_that_fails_waits_for_a_running_job(public_project):
    public_project.hogs(12, 1, 5, 100, program="exec ./c++")
    assert build_as_stranger(public_project, "-j12", processes=6).returncode == 0
    assert public_project.is_complete()


def test_a_locked_store_neither_fails_nor_stalls_a_build(project):
    project.hogs(3, 10, 5, 5)
    project.build()
    project.forget_outputs()
    store = sqlite3.connect(Path(os.environ["XDG_CACHE_HOME"], "memninja/profiles.db"))
    # WAL would not work on a network home.
    assert store.execute("PRAGMA journal_mode").fetchone() != ("wal",)
    store.execute("BEGIN EXCLUSIVE")
    assert project.build(timeout=20).stderr == "" and project.is_complete()


def test_a_no_op_opens_no_store(project):
    project.hogs(2, 1, 5, 5)
    project.build()
    shutil.rmtree(os.environ["XDG_CACHE_HOME"])
    project.build()
    assert not os.path.exists(os.environ["XDG_CACHE_HOME"])


def test_no_pidfd_open(project):
    project.hogs(4, 100)
    project.build(PIDFD_OPEN, MEMNINJA, "-j4", "--memory=250M", tool=BIN / "without-syscall")
    assert project.is_complete()


@pytest.mark.parametrize(
    "preparation, namespaces", [("mount -t tmpfs none /sys/fs/cgroup; MEMNINJA_MEMORY=280M", "-m"), ("", "--cgroup")]
)
def test_cgroup_files_that_are_missing_or_behind_a_namespace(project, limits, preparation, namespaces):
    need("unshare")
    project.hogs(4, 100)
    done = project.script_under(300, f"unshare -r {namespaces} sh -ec '{preparation} $MEMNINJA_PROGRAM -j4'")
    assert (done.returncode, done.oom_kills) == (0, 0) and project.is_complete()


@pytest.mark.parametrize("launcher, broken", [((), []), (WITHOUT_PTRACE, ["parking", "running"])])
def test_selfcheck_says_what_works(project, launcher, broken):
    done = project.build(*launcher, MEMNINJA, "-t", "selfcheck", tool="env", check=False)
    assert [line.split()[0] for line in done.stdout.splitlines() if "does not work" in line] == broken
    assert done.stdout.count(" works\n") == 5 - len(broken) and done.returncode == bool(broken)
