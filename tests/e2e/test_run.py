"""memninja-run does no harm, and says what happened."""

import os
import re
import shutil
import signal
import sys
from pathlib import Path

import pytest
from rig import MEMNINJA_RUN, WITHOUT_PTRACE, Terminal, need, ninja, processes_in, run, wait_until


def under_run(project, *command, **options):
    return project.build(*command, tool=MEMNINJA_RUN, **options)


def test_a_ninja_that_is_called_by_its_own_path_is_replaced(project):
    assert "memninja" in under_run(project, ninja(), "--version").stdout


def test_a_data_path_with_a_space_works(project):
    assert "memninja" in under_run(project, ninja(), "--version", XDG_DATA_HOME=project / "my data").stdout


def test_nothing_is_loaded_from_where_others_can_write(project):
    (project / "open").mkdir()
    (project / "open").chmod(0o777)
    done = under_run(project, "sh", "-c", "echo $LD_PRELOAD $MEMNINJA_STAND_IN $PATH", XDG_DATA_HOME=project / "open")
    assert "preload.so" in done.stdout and str(project / "open") not in done.stdout


def test_max_jobs_is_raised_only_where_compilers_can_be_parked_and_the_user_has_not_set_it(project):
    show = ("sh", "-c", "echo $MAX_JOBS$DS_ENABLE_NINJA")
    assert 1 <= int(under_run(project, *show).stdout) <= len(os.sched_getaffinity(0))
    assert under_run(project, *show, MAX_JOBS=37).stdout == "37\n"
    assert run(*WITHOUT_PTRACE, MEMNINJA_RUN, *show, cwd=project.path).stdout == "\n"


def test_a_musl_program_runs(project):
    need("musl-gcc")
    project.write("a.c", "int main(void) { return 0; }\n")
    project.build("a.c", tool="musl-gcc")
    under_run(project, "sh", "-ec", "for n in $(seq 50); do ./a.out; done")


def test_a_cmake_directory_outlives_the_cache(project, tmp_path):
    project.write("a.c", "int f(void) { return 1; }\n")
    project.write("CMakeLists.txt", "cmake_minimum_required(VERSION 4.4)\nproject(p C)\nadd_library(a a.c)\n")
    assert "only tried out" in under_run(project, "cmake", "-GNinja", "-Bout").stderr
    shutil.rmtree(tmp_path / "cache")
    project.build("--build", "out", tool="cmake")


def test_asking_a_compiler_for_its_version_is_no_compile(project):
    assert "no compiler was seen" in under_run(project, "./c++", 1, 5, 1500, "--version").stderr


def test_the_command_keeps_its_descriptors_and_dies_with_memninja_run(project):
    script = f"exec 7> seven; {MEMNINJA_RUN} sh -c 'echo $0 >&7; exec sleep 60' name & echo $! > pid; wait"
    with project.building("-c", script, tool="sh"):
        wait_until(lambda: processes_in(project.path, "sleep"))
        os.kill(int((project / "pid").read_text()), signal.SIGKILL)
        wait_until(lambda: not processes_in(project.path))
    assert (project / "seven").read_text() == "name\n"


def test_the_users_own_preload_and_sanitized_programs_work(project):
    project.write("own.c", "int getpid(void) { return 42; }\n")
    project.write("main.c", "#include <unistd.h>\nint main(void) { return getpid() == 42 ? 42 : 7; }\n")
    run(
        "sh",
        "-ec",
        "gcc -shared -fPIC own.c -o own.so; gcc main.c -o plain; gcc -fsanitize=address main.c -o sanitized",
        cwd=project.path,
    )
    assert under_run(project, "./plain", LD_PRELOAD=project / "own.so", check=False).returncode == 42
    assert under_run(project, "./sanitized", check=False).returncode == 7
    assert under_run(project, "env", "ASAN_OPTIONS=detect_leaks=0", "./sanitized", check=False).returncode == 7


def test_it_ends_as_its_command_does(project):
    assert under_run(project, "sh", "-c", "exit 5", check=False).returncode == 5
    assert under_run(project, "sh", "-c", "kill -TERM $$", check=False).returncode == -signal.SIGTERM
    assert under_run(project, "no-such-program", check=False).returncode == 127
    assert under_run(project, "printf", "%s|", "a b", "--memory", "$x").stdout == "a b|--memory|$x|"
    assert "8G" in under_run(project, "--memory", "8", "true", check=False).stderr


def test_progress_is_shown_and_ctrl_c_works(project):
    project.hogs(2, 10, 5, 60_000)
    with Terminal(project.path) as terminal:
        terminal.type(f"{MEMNINJA_RUN} sh -c 'ninja >/dev/null'\n")
        terminal.expect("memninja: [0/2]")
        terminal.type("\x03")
        terminal.expect("log: ")
        terminal.type("echo status $?\n")
        terminal.expect("status 130")
        wait_until(lambda: len(processes_in(project.path)) == 1)
    assert not project.partial_outputs()


@pytest.mark.parametrize(
    "script, cause",
    [
        ("true", "no compiler was seen.*prebuilt wheel"),
        ("false", "no compiler was seen.*environment.$"),
        ("ninja", "up to date"),
        ("./c++ 20 5 300 -c a.cpp", "watched 1 compile"),
    ],
)
def test_it_says_what_it_saw(project, script, cause):
    assert re.search(cause, under_run(project, "sh", "-c", script, check=False).stderr)


def test_a_failure_ends_with_the_first_real_error(project):
    project.write("bad.cpp", "#warning first\nint x = nope;\nint y = neither;\n")
    project.edge("bad.o", "g++ -c bad.cpp")
    done = under_run(
        project,
        sys.executable,
        "-c",
        "import subprocess as s; s.run('ninja', capture_output=True, check=True)",
        check=False,
    )
    verdict, error = done.stderr.splitlines()[-2:]
    assert "bad.cpp, and memory was not the cause" in verdict and error.startswith("  bad.cpp:2:9: error:")
    assert "neither" in Path(re.search("log: (.*)", done.stderr)[1]).read_text()


def test_a_failure_that_the_command_put_up_with_is_not_blamed(project):
    project.edge("optional", "echo 'a.c:1:1: error: optional'; false")
    project.edge("needed", "echo 'b.c:1:1: error: needed'; false")
    project.write("script", "ninja optional; ninja needed\n", executable=True)
    assert under_run(project, "./script", check=False).stderr.endswith("error: needed\n")


def test_a_failure_for_lack_of_memory_says_so(project, limits):
    project.hogs(1, 1000, 3000)
    done = project.build_under(200, "sh", "-c", "ninja >/dev/null 2>&1", tool=MEMNINJA_RUN)
    assert "job0.cpp, and memory was the cause" in done.stderr and "The limit is 200 MiB" in done.stderr
