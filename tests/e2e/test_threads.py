"""Every thread under ThreadSanitizer, and the tracing code under AddressSanitizer too."""

import pytest
from rig import BIN, ROOT, moves_in, run

PROGRAMS = ROOT / "build-threads/bin"


@pytest.fixture
def run_checked():
    def run_program(program, *arguments, cwd):
        if not (PROGRAMS / program).exists():
            pytest.skip("needs the sanitizer builds of `scripts/test --all`")
        # This sanitizer does not work with the widest randomisation of addresses.
        done = run("setarch", "-R", PROGRAMS / program, *arguments, cwd=cwd, TSAN_OPTIONS="halt_on_error=1")
        assert "ThreadSanitizer" not in done.stderr
        return done

    return run_program


def test_the_governor_the_tracer_and_the_movers(project, run_checked):
    project.hogs(6, 100, 600, 600)
    assert "memory: restore" in run_checked("memninja", "-j6", "--memory=250M", "-d", "memory", cwd=project.path).stderr
    assert project.is_complete()


def test_the_watcher_of_compiles(project, run_checked):
    script = "for n in 1 2 3 4; do ./c++ 100 600 600 -c $n.cpp -o $n.o & done; wait"
    assert (
        "memory was short" in run_checked("memninja-run", "--memory=250M", "sh", "-c", script, cwd=project.path).stderr
    )


def test_the_thread_that_reads_ahead(project, run_checked):
    project.hogs(150, 1, 5, 0)
    run(ROOT / "build/bin/memninja", cwd=project.path)
    assert "no work to do" in run_checked("memninja", cwd=project.path).stdout


@pytest.mark.parametrize("build", ["build-threads", "build-sanitize"])
@pytest.mark.parametrize("mode", ["--park", "--page"])
@pytest.mark.parametrize("command", ["self-checking 2 400", "blocking-calls writev", "blocking-calls semtimedop"])
def test_the_tracer_and_its_clients(project, run_checked, build, mode, command):
    program = ROOT / build / "bin/park-often"
    name, *words = command.split()
    assert moves_in(run_checked(program, mode, 1, 999, BIN / name, *words, cwd=project.path)) > 0
