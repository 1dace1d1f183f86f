"""Deaths by memory are retried, and nothing else is."""

import json
import os
import signal

import pytest
from capped import SCRIPT
from rig import (
    HEAVY_SOURCE,
    MEMNINJA,
    WITHOUT_PTRACE,
    Project,
    environment,
    need,
    next_tick,
    ninja,
    processes_in,
    wait_until,
)

# The first time, it moves into a cgroup that is too small and that memninja cannot see, so the kernel really kills.
TRAP = """#!/bin/sh
if mkdir trapped 2>/dev/null; then
  "$CAPPED" "$TRAP_SIZE" "$REAL" "$@" 2>said
  status=$?
  # The rig's own report is no part of what a compiler prints.
  grep -v ^capped: said
  exit $status
fi
exec "$REAL" "$@"
"""
COUNTED = '#!/bin/sh\necho >> runs; exec g++ "$@"\n'
# The linker keeps every relocation in memory.
LINK_SOURCE = 'int main() {}\nasm(".data; .rept 2000000; .quad main; .endr");\n'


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
    project.edge("out", f"trap/{compiler} {arguments} -o out")
    done = project.build("-k1", CAPPED=SCRIPT, TRAP_SIZE=size, REAL=compiler)
    assert "oom_kills=0" not in (project / "said").read_text()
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
    project.write("counted/g++", COUNTED, executable=True)
    project.edge("bad.o", "counted/g++ -c bad.cpp")
    ours = project.build(check=False)
    assert (project / "runs").read_text() == "\n"
    theirs = project.build(tool=ninja(), check=False)
    assert (ours.returncode, ours.stdout.replace("memninja:", "ninja:"), ours.stderr) == (1, theirs.stdout, "")


@pytest.mark.parametrize("command, pool", [("kill -9 $$", ""), ("./c++ 1 1 1; kill -9 $$", "console")])
def test_without_evidence_or_on_the_console_nothing_is_run_again(project, command, pool):
    project.edge("out", f"echo >> runs; {command}", pool=pool)
    assert project.build(check=False).returncode == 137
    assert (project / "runs").read_text() == "\n"


@pytest.mark.parametrize("command", ["./tool 400 1 1 -o out", "echo >> log && ./c++ 400 1 1 -o out"])
def test_any_other_command_that_the_kernel_kills_fails_and_names_memory(project, limits, command):
    project.edge("out", command)
    # With ptrace, the compiler would run from disk.
    done = project.build_under(200, *(WITHOUT_PTRACE if "c++" in command else ()), MEMNINJA, tool="env")
    assert (done.returncode, done.oom_kills, project.starts()) == (137, 1, ["out"])
    assert "killed for lack of memory" in done.stderr and not (project / "out").exists()


@pytest.mark.parametrize(
    "step", ["exit 255", "kill -KILL $$", "echo 'g++: fatal error: Killed signal terminated program cc1'; false"]
)
@pytest.mark.parametrize("compile", ["-o out", "-o /dev/null", "-o out.tmp && ./publish", "-o $PWD/out"])
def test_a_step_after_the_compiler_never_runs_twice(project, step, compile):
    project.write("publish", "#!/bin/sh\nmv out.tmp out\n", executable=True)
    project.write("check", f"#!/bin/sh\necho >> runs; {step}\n", executable=True)
    project.edge("out", f"./c++ 1 1 1 {compile} && ./check")
    assert project.build(check=False).returncode != 0 and (project / "runs").read_text() == "\n"


@pytest.mark.parametrize("later_step", ["", " && echo >> runs"])
def test_a_killed_back_end_is_retried_under_pipe_and_before_later_steps(project, later_step):
    real = project.build("-print-prog-name=cc1plus", tool="g++").stdout.strip()
    script = f"#!/bin/sh\nmkdir died 2>&- || exec {real} \"$@\"\nprintf '\\t.lo'; kill -KILL $$\n"
    project.write("parts/cc1plus", script, executable=True)
    project.write("a.cpp", "int f() { return 1; }\n")
    project.edge("a.o", f"g++ -Bparts/ -pipe -c a.cpp -o a.o{later_step}")
    assert "retrying" in project.build().stderr
    assert not later_step or (project / "runs").read_text() == "\n"


def test_a_killed_clang_tidy_under_cmake_is_retried(project):
    project.write("clang-tidy", "#!/bin/sh\nif mkdir died 2>&-; then kill -KILL $$; fi\n", executable=True)
    project.write("a.c", "int f(void) { return 1; }\n")
    project.write("CMakeLists.txt", "cmake_minimum_required(VERSION 4.4)\nproject(p C)\nadd_library(a a.c)\n")
    tidy = f"-DCMAKE_C_CLANG_TIDY={project / 'clang-tidy'}"
    project.build("-GNinja", "-Bout", f"-DCMAKE_MAKE_PROGRAM={ninja()}", tidy, tool="cmake")
    assert "a.c was killed" in project.build("-Cout").stderr


def test_a_kill_that_a_wrapper_hides_leaves_nothing_that_looks_finished(project, limits):
    project.edge("out", "exec 2>&-; ./tool $MIB 1 1 -o out; grep -q done out")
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


def test_a_job_that_can_neither_fit_nor_be_paged_is_explained(project, limits):
    project.hogs(1, 250, 1000, program="./nvcc", flags="-O0")
    done = project.build_under(200, *WITHOUT_PTRACE, MEMNINJA, tool="env")
    assert done.returncode != 0 and "optimisation" not in done.stderr
    assert len(project.starts()) == 1 and not (project / "job0.o").exists()
    for words in ("job0.cpp does not fit", "it reached 1", "The limit is 200 MiB", "cgroup", "What would help"):
        assert words in done.stderr


def test_a_refusal_under_ulimit_fails_at_once(project):
    project.write("counted/g++", COUNTED, executable=True)
    project.compiles(1, "ulimit -v 120000; counted/g++")
    assert "ulimit" in project.build(check=False).stderr
    assert (project / "runs").read_text() == "\n"


def test_the_kernel_would_pick_a_job_first(project):
    project.edge("out", "cat /proc/self/oom_score_adj /proc/$PPID/oom_score_adj > out")
    project.build()
    job, own = map(int, (project / "out").read_text().split())
    assert job > own


def test_a_killed_nvcc_leaves_no_files_while_another_build_compiles_one_of_the_same_name(project):
    need("nvcc")
    other = Project(project / "other")
    for build in (project, other):
        build.compiles(1, "nvcc -x cu -DDEPTH=6 -objtemp")
        (build / "tmp").mkdir()

    def signal_cicc(build, number):
        wait_until(lambda: list((build / "tmp").glob("*.lgenfe.bc")), 120)
        (file,), (process,) = (build / "tmp").glob("*.lgenfe.bc"), processes_in(build.path, "cicc")
        os.kill(process, number)
        return file, process

    with other.building(env=environment({"TMPDIR": other / "tmp"})) as beside:
        _, stopped = signal_cicc(other, signal.SIGSTOP)
        with project.building(env=environment({"TMPDIR": project / "tmp"})) as build:
            file, _ = signal_cicc(project, signal.SIGKILL)
            assert "retrying" in build.stderr.readline() and not file.exists()
        os.kill(stopped, signal.SIGCONT)
        assert beside.wait(120) == 0
