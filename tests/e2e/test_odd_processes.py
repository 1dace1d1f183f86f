"""Processes that are hard to hold, park or page give the right result all the same."""

import itertools
import os
import platform
import re
import shutil

import pytest
from rig import BIN, MEMNINJA, environment, in_mount_namespace, moves_in, need, run, wait_until

ODD = BIN / "odd-process"
UNLINK_DOES_NOTHING = (BIN / "without-syscall", "--succeed", "87")


def test_a_program_with_a_long_inode_number_keeps_its_data(project):
    (project / "lower").mkdir()
    shutil.copy(ODD, project / "lower")
    script = f"""mkdir top tools; mount -t tmpfs none top; mkdir top/upper top/work
        mount -t overlay -o lowerdir=lower,upperdir=top/upper,workdir=top/work,xino=on none tools
        stat -c %i tools/odd-process; {BIN}/park-often --page 1 9 tools/odd-process initialised-data"""
    done = run(*in_mount_namespace(script), cwd=project.path)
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


def test_another_process_reads_no_zeros_from_a_parked_one(project):
    assert moves_in(run(BIN / "park-often", 1, 999, ODD, "read-by-another", cwd=project.path)) > 0


def test_a_debugger_reads_no_zeros_from_a_parked_process(project):
    if tuple(map(int, re.findall(r"\d+", platform.release())[:2])) < (6, 13):
        pytest.skip("needs the guard pages of Linux 6.13")
    (project / "cc1plus").symlink_to(ODD)
    project.edge("first", "./c++ 20 5 10 && until [ -s where ]; do sleep 0.01; done && ./tool 190 500 60000")
    project.edge("second", "./cc1plus wait > where")
    with project.building("-j2", "--memory=200M", "-d", "memory"):
        wait_until(lambda: (project / "where").exists() and (project / "where").read_text())
        process, address = (project / "where").read_text().split()
        memory = os.open(f"/proc/{process}/mem", os.O_RDONLY)

        def is_unreadable():
            try:
                assert os.pread(memory, 4, int(address, 16) + (60 << 20)) == b"\7" * 4
            except OSError:
                return True

        wait_until(is_unreadable)
        os.close(memory)


@pytest.mark.parametrize("mode", ["--park", "--page"])
def test_a_process_that_meets_others_in_shared_memory_is_left_alone(project, mode):
    done = run(BIN / "park-often", mode, "--after", 500, 1, 1, ODD, "shared-memory", cwd=project.path)
    assert moves_in(done) == 0 and "other processes may read its memory" in done.stderr


@pytest.mark.parametrize("seed", range(5))
def test_an_exec_during_the_attach_hangs_nothing(project, seed):
    run(BIN / "park-often", "--after", 100, seed, 999, ODD, "exec", cwd=project.path, timeout=60)


@pytest.mark.parametrize("mode", ["--park", "--page"])
def test_a_process_whose_main_thread_has_exited(project, mode):
    assert moves_in(run(BIN / "park-often", mode, 1, 999, ODD, "no-main-thread", cwd=project.path, timeout=60)) > 0


def test_written_pages_of_a_read_only_file_mapping_are_parked(project):
    done = run(BIN / "park-often", "--after", 300, 1, 20, ODD, "read-only-pages", cwd=project.path)
    assert int(re.search(r"mib=(\d+)", done.stderr)[1]) >= moves_in(done) // 2 > 0


@pytest.mark.parametrize("compiler", ["gcc -fsanitize=address", "gcc -fsanitize=leak", "clang -fsanitize=address"])
def test_leak_sanitizer_works_while_holds_come(project, compiler):
    need(compiler.split()[0])
    project.write("a.c", "int usleep(unsigned); int main() { usleep(5000); }")
    run(*compiler.split(), "a.c", cwd=project.path)
    script = "for n in $(seq 100); do ./a.out; done"
    assert (
        "as a sanitizer does"
        in run(BIN / "park-often", "--hold", 1, 10**6, "sh", "-ec", script, cwd=project.path).stderr
    )


def test_a_blocked_write_of_a_generator_is_not_cut_short(project, limits):
    project.write("generate.py", "kept = bytes(range(256)) * 40000; print('x' * 2_000_000)")
    project.edge("table", "python3 -u generate.py | { until [ -e over ]; do sleep 0.05; done; cat; } > table")
    project.hogs(2, 150, 20, 500, program="sleep 1; ./tool")
    project.edge("over", "touch over", " ".join(project.outputs))
    assert re.search("hold python3 of table", project.finishes_under(200, "-j3", "-d", "memory"))
    assert (project / "table").stat().st_size == 2_000_001


def test_a_small_process_that_starts_no_others_is_not_touched(project, limits):
    project.edge("small", f"exec {ODD} small")
    project.edge("lone", "sleep 0.3; ./tool 184 300 1000; touch over")
    project.finishes_under(200, "-j2")


def test_the_fast_child_of_a_paged_compiler_is_not_killed(project, limits):
    (project / "cc1plus").symlink_to(ODD)
    project.edge("out", "./cc1plus fast-child")
    # The child is paged too if it is ever the larger of the two.
    assert re.search("0 retries; [12] ran from disk", project.finishes_under(200, "120", MEMNINJA, tool="timeout"))


def test_a_job_ends_although_its_attached_main_thread_vanishes_in_an_exec(project):
    (project / "cc1plus").symlink_to(ODD)
    project.edge("first", "sleep 0.3; ./tool 190 300 300; sleep 0.5; touch over")
    project.edge("second", "exec ./cc1plus exec-beside-waiter")
    assert "hold cc1plus" in project.build("-j2", "--memory=230M", "-d", "memory", timeout=60).stderr
