"""Deaths by memory are retried, and nothing else is."""

import json
import os
import signal

import pytest
from capped import SCRIPT
from rig import HEAVY_SOURCE, need, next_tick, ninja, processes_in, wait_until

# The first time, it moves into a cgroup that is too small and that memninja cannot see, so the kernel really kills.
TRAP = """#!/bin/sh
if mkdir trapped 2>/dev/null; then
  exec "$CAPPED" "$TRAP_SIZE" "$REAL" "$@"
fi
exec "$REAL" "$@"
"""
LINK_SOURCE = "char table[150 << 20] = {1};\nint main() { return table[7]; }\n"


def test_output_is_ninjas_when_memory_is_plentiful(project):
    project.hogs(3, 50, 20, 20)
    ours = project.build("-j1")
    project.forget_outputs()
    assert (ours.stdout, ours.stderr) == (project.build("-j1", tool=ninja()).stdout, "")


@pytest.mark.parametrize(
    "compiler, arguments, size",
    [
        ("g++", "-c heavy.cpp", "60M"),
        ("clang++", "-c heavy.cpp", "30M"),
        ("nvcc", "-x cu -DDEPTH=5 -c heavy.cpp", "60M"),
        ("g++", "table.o", "40M"),
    ],
)
def test_a_real_kernel_kill_is_retried(project, limits, compiler, arguments, size):
    need(compiler)

    project.write("heavy.cpp", HEAVY_SOURCE.read_text())
    project.write(f"trap/{compiler}", TRAP, executable=True)
    if arguments == "table.o":
        project.write("table.cpp", LINK_SOURCE)
        project.build("-c", "table.cpp", tool="g++")
    # With its code in the page cache, the compiler is killed in the trap rather than left to thrash.
    project.build(*arguments.split(), "-o", "warm-up", tool=compiler)
    # The rig's own report is no part of what a compiler prints.
    project.edge(
        "out",
        f"trap/{compiler} {arguments} -o out 2>said; status=$?; grep -v ^capped: said; cat said >>all; exit $status",
    )
    done = project.build("-k1", CAPPED=SCRIPT, TRAP_SIZE=size, REAL=compiler)
    assert "oom_kills=0" not in (project / "all").read_text()
    assert done.stdout == "[1/1] out\n"
    assert "retrying alone" in done.stderr.splitlines()[0] and "1 retry" in done.stderr
    assert (project / "out").stat().st_size > 100


@pytest.mark.parametrize("death", [signal.SIGKILL, signal.SIGTERM])
def test_a_killed_compiler_is_retried_alone_and_then_the_build_widens(project, death):
    project.hogs(7, 10, 5, 500)
    with project.building("-j3") as build:
        wait_until(lambda: len(project.starts()) == 3)
        os.kill(max(processes_in(project.path, named="c++")), death)
        stdout, stderr = build.communicate()
    assert build.returncode == 0 and project.is_complete() and "FAILED" not in stdout
    assert stderr.count("was killed") == 1

    project.build("-t", "timeline", "-o", "trace.json")

    events = json.loads((project / "trace.json").read_text())["traceEvents"]
    runs = sorted((e["ts"], e["ts"] + e["dur"]) for e in events if e.get("cat") == "job")
    retry = runs[3]
    assert all(end <= retry[0] or start >= retry[1] for start, end in runs if (start, end) != retry)
    assert runs[5][0] < runs[4][1]


def test_a_real_error_runs_once_and_is_shown_as_it_is(project):
    project.write("bad.cpp", "#error Killed signal terminated program cc1plus: out of memory\nKilled\n")
    project.edge("bad.o", "echo >> runs; g++ -c bad.cpp")
    ours = project.build(check=False)
    assert (project / "runs").read_text() == "\n"
    theirs = project.build(tool=ninja(), check=False)
    assert (ours.returncode, ours.stdout.replace("memninja:", "ninja:"), ours.stderr) == (1, theirs.stdout, "")


@pytest.mark.parametrize("command, pool", [("kill -9 $$", ""), ("./c++ 1 1 1; kill -9 $$", "console")])
def test_without_evidence_or_on_the_console_nothing_is_run_again(project, command, pool):
    project.edge("out", f"echo >> runs; {command}", pool=pool)
    assert project.build(check=False).returncode == 137
    assert (project / "runs").read_text() == "\n"


def test_another_command_is_retried_when_the_kernel_killed_it(project, limits):
    # Stopping memninja keeps it from evicting the job first.
    project.edge(
        "out", "if mkdir once; then kill -STOP $PPID; ./tool 400 1 1; kill -CONT $PPID; exit 137; fi 2>&-; touch out"
    )
    done = project.build_under(200)
    assert (done.returncode, done.oom_kills) == (0, 1)


def test_a_kill_that_a_wrapper_hides_leaves_nothing_that_looks_finished(project, limits):
    project.edge("out", "exec 2>&-; kill -STOP $PPID; ./tool $MIB 1 1 -o out; kill -CONT $PPID; grep -q done out")
    project.build(MIB=1)
    (project / "out").unlink()
    done = project.build_under(200, MIB=400)
    assert (done.returncode, done.oom_kills) == (1, 1) and not (project / "out").exists()


@pytest.mark.parametrize("writing", ["true", "touch build.ninja", "cp build.ninja new; mv new build.ninja"])
@pytest.mark.parametrize("depfile", ["", "build.d"])
def test_a_killed_generator_leaves_a_whole_manifest_in_place_and_out_of_date(project, writing, depfile):
    rule = f"rule generate\n  command = {writing}; $$END\n  generator = 1\n  depfile = {depfile}\n"
    project.write("build.ninja", rule + "build build.ninja: generate script\n")
    project.write("build.d", "build.ninja: script\n")
    next_tick(project.path)
    project.write("script", "")
    for _ in range(2):
        assert "rebuilding 'build.ninja'" in project.build(check=False, END="kill -9 0").stderr


def test_a_half_written_manifest_is_removed(project):
    rule = "rule generate\n  command = echo > build.ninja; kill -9 0\n  generator = 1\n"
    project.write("build.ninja", rule + "build build.ninja: generate always\nbuild always: phony\n")
    assert project.build(check=False).returncode == 1 and not (project / "build.ninja").exists()


def test_a_compiler_that_is_always_killed_runs_four_times(project):
    project.write("cc", "#!/bin/sh\necho >> runs; echo partial > out; kill -9 $$\n", executable=True)
    project.edge("out", "./cc -c a.c")
    done = project.build(check=False)
    assert done.returncode == 137 and not (project / "out").exists()
    assert (project / "runs").read_text() == "\n" * 4


def test_an_nvcc_job_that_is_too_big_gets_fewer_threads_and_that_is_remembered(project, limits):
    project.hogs(1, 150, 1200, program="./nvcc", flags="--threads 4")
    done = project.build_under(250)
    assert (done.returncode, done.oom_kills) == (0, 0)
    assert project.starts()[0] == ("job0.o", 4) and project.starts()[-1] == ("job0.o", 1)
    assert "no work to do" in project.build(tool=ninja()).stdout

    project.forget_outputs()
    assert project.build_under(250).returncode == 0
    assert project.starts() == [("job0.o", 1)]


def test_a_job_that_cannot_fit_is_explained(project, limits):
    # With all threads, it grows about as fast as nvcc has been seen to.
    project.hogs(1, 250, 2500, program="./nvcc", flags="--threads 8")
    done = project.build_under(200)
    assert done.returncode != 0 and done.oom_kills == 0
    assert len(project.starts()) <= 4 and not (project / "job0.o").exists()
    for words in ("job0.cpp does not fit", "it reached 1", "The limit is 200 MiB", "cgroup", "What would help"):
        assert words in done.stderr


def test_a_refusal_under_ulimit_fails_at_once(project):
    project.compiles(1, "echo >> runs; ulimit -v 120000; g++")
    assert "ulimit" in project.build(check=False).stderr
    assert (project / "runs").read_text() == "\n"


def test_the_kernel_would_pick_a_job_first(project):
    project.edge("out", "cat /proc/self/oom_score_adj /proc/$PPID/oom_score_adj > out")
    project.build()
    job, own = map(int, (project / "out").read_text().split())
    assert job > own
