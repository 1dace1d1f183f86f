"""Processes and places that are hard to hold, park or page give the right result all the same."""

import itertools
import os
import re
import shutil

import pytest
from rig import BIN, environment, run

ODD = BIN / "odd-process"
UNLINK_DOES_NOTHING = (BIN / "without-syscall", "--succeed", "87")


def moves_in(done):
    return int(re.search(r"parks=(\d+)", done.stderr)[1])


def in_mount_namespace(project, script):
    if os.geteuid() != 0:
        pytest.skip("needs the right to mount")
    return run("unshare", "-m", "sh", "-ec", script, cwd=project.path)


def test_a_program_with_a_long_inode_number_keeps_its_data(project):
    (project / "lower").mkdir()
    shutil.copy(ODD, project / "lower")
    script = f"""mkdir top tools; mount -t tmpfs none top; mkdir top/upper top/work
        mount -t overlay -o lowerdir=lower,upperdir=top/upper,workdir=top/work,xino=on none tools
        stat -c %i tools/odd-process; {BIN}/park-often --page 1 9 tools/odd-process initialised-data"""
    done = in_mount_namespace(project, script)
    assert len(done.stdout.strip()) >= 17 and moves_in(done) > 0


def test_a_paging_file_is_known_after_nfs_has_renamed_it(project):
    (project / "nfs").mkdir()
    words = [*UNLINK_DOES_NOTHING, BIN / "park-often", "--page", "1", "99", ODD, "initialised-data"]
    with project.building(*words, tool="env", env=environment({"TMPDIR": project / "nfs"})) as paging:
        names = itertools.count()
        while paging.poll() is None:
            for file in (project / "nfs").glob(".memninja*"):
                file.rename(file.with_name(f".nfs{next(names)}"))
        assert paging.returncode == 0 and next(names) > 0 and "parks=0" not in paging.stderr.read()


@pytest.mark.parametrize("mode", [[], ["--page"]])
@pytest.mark.parametrize("seed", range(2))
def test_no_thread_runs_on_while_memory_is_taken_away(project, mode, seed):
    run(BIN / "park-often", *mode, seed, 999, ODD, "chain-of-threads", cwd=project.path)
