"""Sandboxes and disks on which parking or paging works only in part. What is said of them is what was seen."""

import os
import re
import shlex

import pytest
from rig import BIN, MEMNINJA, WITHOUT_PTRACE, in_mount_namespace, need, run

WITHOUT_PROCESS_VM_READV = (BIN / "without-syscall", 310)
NO_DISK = "exec 3<{0}; cd /; for d in /tmp /var/tmp; do mount -t tmpfs none $d; done; cd /tmp; cat <&3 >m; chmod +x m"
IN_MEMORY = {"TMPDIR": "/tmp", "XDG_CACHE_HOME": "/tmp/cache"}


def finishes_in_namespace(project, mib, script):
    tool, *words = in_mount_namespace(f"{script} {shlex.quote(str(MEMNINJA))}")
    said = project.finishes_under(mib, *words, tool=tool)
    assert project.is_complete()
    return said


def test_older_docker_parks_without_process_vm_readv(project, limits):
    project.hogs(4, 150)
    said = project.finishes_under(300, *WITHOUT_PROCESS_VM_READV, MEMNINJA, "-j4", tool="env")
    assert re.search("[1-4] parked.*0 retries", said) and project.is_complete()


@pytest.mark.parametrize("sandbox", ["qemu-user", "no ptrace"])
def test_where_nothing_can_be_traced_compiles_are_ended_and_the_reason_is_given(project, limits, sandbox):
    launcher = WITHOUT_PTRACE if sandbox == "no ptrace" else ["qemu-x86_64-static"]
    need(launcher[0])
    project.hogs(4, 150, 1000)
    said = project.finishes_under(400, *launcher, MEMNINJA, "-j4", tool="env")
    assert " 0 parked" in said and "Parking does not work here: " in said and project.is_complete()


def test_a_build_in_gvisor_that_is_short_of_memory_ends(project):
    need("runsc")
    if os.geteuid() != 0:
        pytest.skip("needs the right to start a sandbox")
    project.hogs(4, 150)
    script = f"cd {project.path}; {MEMNINJA} -j4 --memory 300M && cat *.o"
    sandbox = ["runsc", f"--root={project / 'state'}", "--network=none", "--ignore-cgroups", "do"]
    done = run(*sandbox, "sh", "-c", script, cwd=project.path, timeout=120)
    assert done.stdout.endswith("done" * 4) and "Parking does not work here: " in done.stderr


@pytest.mark.parametrize(
    "sandbox", ["unshare -Urn", "unshare -mpf --mount-proc", "setpriv --reuid=64999 --regid=64999 --clear-groups"]
)
def test_a_compiler_in_another_namespace_or_of_another_user_runs_from_disk(public_project, limits, sandbox):
    project = public_project
    project.path.chmod(0o777)
    (project / "c++").unlink()
    project.write("c++", "", executable=True)
    (project / "c++").write_bytes((BIN / "hog").read_bytes())
    project.hogs(1, 300, 1000, program=f"{sandbox} ./c++")
    assert "1 ran from disk" in finishes_in_namespace(project, 200, "exec")


def test_an_overlay_on_a_tmpfs_is_no_disk(project, limits):
    project.hogs(1, 300, 1000)
    script = """mkdir lower top overlay; mount -t tmpfs none top; mkdir top/upper top/work
        mount -t overlay -o lowerdir=lower,upperdir=top/upper,workdir=top/work none overlay; TMPDIR=$PWD/overlay"""
    assert "1 ran from disk" in finishes_in_namespace(project, 200, script)


def test_a_disk_that_is_nearly_full_is_passed_over(project, limits):
    need("mkfs.ext4")
    project.hogs(1, 300, 1000)
    script = "truncate -s 40M disk; mkfs.ext4 -qF disk; mkdir small; mount -o loop disk small; TMPDIR=$PWD/small"
    assert "1 ran from disk" in finishes_in_namespace(project, 200, script)


def test_a_compile_that_fits_is_not_ended_for_a_full_disk(project, limits):
    project.hogs(1, 186, 1000)
    project.finishes_under(200, "--fsize=3000000", MEMNINJA, tool="prlimit")
    assert project.is_complete()


def test_a_compile_that_cannot_run_from_disk_says_why(project, limits):
    project.hogs(1, 300, 1000, program=f"{BIN / 'without-syscall'} 9999 ./c++")
    done = project.build_under(200)
    assert done.returncode != 0 and "ran from disk" not in done.stderr
    assert "Running from disk did not work: it has a seccomp filter of its own." in done.stderr


def test_a_compile_that_cannot_be_parked_is_ended_and_run_again(project, limits):
    project.write("g++", f'#!/bin/sh\nexec {BIN / "without-syscall"} 9999 ./c++ "$@"\n', executable=True)
    project.hogs(4, 150, 1000, program="./g++")
    said = project.finishes_under(400, "-j4")
    assert "c++ could not be parked: it has a seccomp filter of its own." in said and project.is_complete()


def test_selfcheck_without_a_disk(project):
    script = f"{NO_DISK.format(MEMNINJA)}; ./m -t selfcheck"
    said = run(*in_mount_namespace(script), cwd=project.path, check=False, **IN_MEMORY).stdout
    assert re.search("parking +works, but only into compressed RAM: no temporary directory is on a real disk", said)
    assert re.search("running from disk +does not work: no temporary directory", said) and "ptrace" not in said


def test_nothing_is_tried_while_memory_is_plentiful(project):
    project.hogs(3, 10, 5, 50)
    assert "trial" not in project.build(MEMNINJA_LOG=1).stderr
    project.forget_outputs()
    assert "trial of paging: it works" in project.build("--memory=8M", MEMNINJA_LOG=1).stderr
