"""memninja-run does no harm, and says what happened."""

import os
import re
import signal
import sys
from pathlib import Path

import pytest
from rig import MEMNINJA_RUN, Terminal, need, ninja, processes_in, run, wait_until


def under_run(project, *command, **options):
    return project.build(*command, tool=MEMNINJA_RUN, **options)


def test_a_ninja_that_is_called_by_its_own_path_is_replaced(project):
    assert "memninja" in under_run(project, ninja(), "--version").stdout


def test_a_cache_path_with_a_space_works(project):
    assert "memninja" in under_run(project, ninja(), "--version", XDG_CACHE_HOME=project / "my cache").stdout


def test_nothing_is_loaded_from_where_others_can_write(project):
    (project / "open").mkdir()
    (project / "open").chmod(0o777)
    done = under_run(project, "sh", "-c", "echo $LD_PRELOAD $MEMNINJA_STAND_IN $PATH", XDG_CACHE_HOME=project / "open")
    assert "preload.so" in done.stdout and str(project / "open") not in done.stdout


def test_job_counts_are_set_only_where_the_user_has_not(project):
    show = ("sh", "-c", "echo $MAX_JOBS,$DS_ENABLE_NINJA,$CMAKE_GENERATOR")
    jobs, deepspeed, generator = under_run(project, *show).stdout.strip().split(",")
    assert 1 <= int(jobs) <= len(os.sched_getaffinity(0)) and (deepspeed, generator) == ("1", "")
    assert under_run(project, "--cmake-ninja", *show, MAX_JOBS=37, DS_ENABLE_NINJA=0).stdout == "37,0,Ninja\n"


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
        ("true", "prebuilt wheel"),
        ("make --version", "Makefiles"),
        ("echo | gcc -E -", "distutils"),
        ("ninja --version", "only asked for its version"),
        ("ninja", "up to date"),
    ],
)
def test_it_says_why_no_build_was_seen(project, script, cause):
    need("make")
    assert re.search(f"no ninja build was intercepted: .*{cause}", under_run(project, "sh", "-c", script).stderr)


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
    project.hogs(1, 400)
    done = project.build_under(200, "sh", "-c", "ninja >/dev/null 2>&1", tool=MEMNINJA_RUN)
    assert "job0.cpp, and memory was the cause" in done.stderr and "The limit is 200 MiB" in done.stderr
