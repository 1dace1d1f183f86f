"""Builds under real kernel limits finish without the kernel killing anything."""

import os
import shutil
import sys

import pytest
from capped import run_capped
from replay import TRACES, load_trace, replay, write_toolchain
from rig import BIN, MEMNINJA, ROOT, WITHOUT_PTRACE, need, ninja, run


def test_real_compiles_that_kill_ninja_finish(project, limits):
    project.compiles(6)
    assert project.does_not_survive(400, "-j6", tool=ninja())
    project.forget_outputs()
    (project / "tmp").mkdir()
    for _ in ("cold", "warm"):
        done = project.build_under(400, "-j6", TMPDIR=project / "tmp")
        assert (done.returncode, done.oom_kills, done.left_running) == (0, 0, 0)
        assert "memory was short" in done.stderr and "heavy" in done.stderr
        assert not list((project / "tmp").iterdir()) and "retrying" not in done.stderr
        assert {job["process"] for job in project.report()["jobs"]} == {"cc1plus"}
        project.forget_outputs()


def test_very_many_small_commands_yield_too(project, limits):
    project.hogs(80, 8, 1500, 300, program="exec ./tool")
    done = project.build_under(500, "-j80")
    assert (done.returncode, done.oom_kills) == (0, 0) and project.is_complete()


def test_the_users_figure_is_kept_to(project):
    project.hogs(6, 100)
    done = project.build("-j6", "--memory", "250 mb", "-d", "memory")
    assert project.is_complete() and project.report()["peak_bytes"] < 265 << 20
    for verb in ("hold", "park", "restore", "release"):
        assert f"memory: {verb} " in done.stderr


@pytest.mark.parametrize(
    "script",
    [
        "held = b'x' * (150 << 20); os.fork() and os.fork() and os.fork()",
        "held = mmap.mmap(-1, 150 << 20); [held.write(b'x' * (1 << 20)) for _ in range(150)]",
    ],
)
def test_forked_and_shared_pages_count_once(project, script):
    project.edge("out", f'{sys.executable} -c "import mmap, os, time; {script}; time.sleep(1)"')
    project.build()
    assert 100 << 20 < project.report()["jobs"][0]["peak_bytes"] < 250 << 20


def test_a_lone_job_may_pass_the_users_figure(project):
    project.hogs(2, 200)
    project.build("-j1", "--memory=50M")
    assert project.is_complete() and len(project.starts()) == 2


@pytest.mark.parametrize("before, after", [((40, 300, 200), (120, 300, 200)), ((120, 1500, 1000), (120, 150, 100))])
def test_wrong_history_costs_only_time(project, limits, before, after):
    project.hogs(8, *before)
    project.build("-j8")
    project.forget_outputs()
    manifest = (project / "build.ninja").read_text()
    project.write("build.ninja", manifest.replace("{} {} {}".format(*before), "{} {} {}".format(*after)))
    done = project.build_under(400, "-j8")
    assert (done.returncode, done.oom_kills) == (0, 0) and project.is_complete()


def test_jobs_do_not_outgrow_the_limit_while_memninja_is_held_up(project, limits):
    # More output than a pipe holds, long before memory is short, and no reader until the jobs would have peaked.
    project.edge("chatter", "seq 100000")
    project.hogs(5, 150, 2000, 500)
    done = project.script_under(500, 'set -o pipefail; "$MEMNINJA_PROGRAM" -j6 | (sleep 3; cat)')
    assert (done.returncode, done.oom_kills, done.left_running) == (0, 0, 0) and project.is_complete()


def test_thrashing_under_an_uncached_compiler_ends_soon(project, limits):
    cc1plus = project / "private/cc1plus"
    cc1plus.parent.mkdir()
    shutil.copy(run("g++", "-print-prog-name=cc1plus", cwd=project.path).stdout.strip(), cc1plus)
    project.compiles(1, "g++ -B private")
    project.build()
    peak_mib = project.report()["jobs"][0]["peak_bytes"] >> 20

    for limit in (peak_mib - 40, peak_mib + 8):
        project.forget_outputs()
        with cc1plus.open() as file:
            os.fsync(file)
            os.posix_fadvise(file.fileno(), 0, 0, os.POSIX_FADV_DONTNEED)
        done = project.build_under(limit, "60", MEMNINJA, tool="timeout")
        assert done.returncode == 0 or "does not fit" in done.stderr
        assert done.oom_kills == 0


@pytest.mark.parametrize("trace, gib", [("transformer-engine", 12), ("flash-attention", 16)])
@pytest.mark.long
def test_a_replayed_build_finishes_without_a_kill(tmp_path, limits, trace, gib):
    recorded = load_trace(TRACES / f"{trace}.json", memory_mib=gib * 1024, speed=20, scale=16)
    write_toolchain(recorded, tmp_path, BIN / "stand-in")
    cold = replay(recorded, [MEMNINJA, "-j16"], tmp_path)
    assert (cold["ok"], cold["oom_kills"], cold["restarts"]) == (True, 0, 0)


def test_cuda_story(tmp_path, limits):
    need("nvcc", "cmake")

    run("cmake", "-GNinja", f"-DCMAKE_MAKE_PROGRAM={MEMNINJA}", "-B", tmp_path, cwd=ROOT / "examples/cuda-story")
    plain = run_capped(900, [ninja(), "-j8"], tmp_path)
    assert plain.returncode != 0 and "Killed" in plain.stdout
    run(MEMNINJA, "clean", cwd=tmp_path)
    shutil.rmtree(os.environ["XDG_CACHE_HOME"])
    done = run_capped(900, ["cmake", "--build", ".", "-j8"], tmp_path)
    assert (done.returncode, done.oom_kills) == (0, 0) and (tmp_path / "story").exists()


@pytest.mark.parametrize("prefix, verbs", [((), ("hold", "park")), (WITHOUT_PTRACE, ("hold", "end"))])
def test_objects_of_nvcc_jobs_that_had_to_yield_are_ninjas(project, limits, prefix, verbs):
    need("nvcc")
    architectures = " ".join(f"-gencode arch=compute_{n},code=sm_{n}" for n in (75, 80))
    project.compiles(3, f"nvcc -x cu -DDEPTH=6 -frandom-seed=1 -objtemp --threads 2 {architectures}")
    project.build(tool=ninja())
    expected = {file: file.read_bytes() for file in project.path.glob("*.o")}
    project.forget_outputs()
    (project / "tmp").mkdir()
    before = set(project.path.iterdir())

    done = project.build_under(500, *prefix, MEMNINJA, "-j3", "-d", "memory", tool="env", TMPDIR=project / "tmp")
    assert (done.returncode, done.oom_kills) == (0, 0)
    for verb in verbs:
        assert f"memory: {verb} " in done.stderr
    assert {file: file.read_bytes() for file in expected} == expected
    assert os.listdir(project / "tmp") == []
    assert {file for file in set(project.path.iterdir()) - before if file.name[0] != "."} == set(expected)
