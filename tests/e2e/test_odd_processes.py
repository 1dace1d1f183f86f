"""Processes and places that are hard to hold, park or page give the right result all the same."""

import os
import re
import shutil

import pytest
from rig import BIN, run

ODD = BIN / "odd-process"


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
