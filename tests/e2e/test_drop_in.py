"""Ninja's behaviour where no comparison of two runs can show it, and the places where memninja differs."""

import os
import resource

import pytest
from rig import MEMNINJA, next_tick, ninja, run


def test_messages_follow_the_name_it_is_called_by(project):
    (project / "ninja").symlink_to(MEMNINJA)
    assert project.build(tool="./ninja").stdout == "ninja: no work to do.\n"
    assert project.build().stdout == "memninja: no work to do.\n"
    assert project.build("--version", MEMNINJA_MEMORY="nonsense").stdout.startswith("1.14.0.memninja-")


def test_no_color_beats_forced_colour(project):
    project.edge("a", r"printf '\033[31mred\033[0m\n'; false")
    assert "\x1b" in project.build(check=False, CLICOLOR_FORCE=1).stdout
    assert "\x1b" not in project.build(check=False, CLICOLOR_FORCE=1, NO_COLOR=1).stdout


@pytest.mark.parametrize("version, log_version", [("1.11.1", 5), ("1.12.1", 6), ("1.13.2", 7)])
def test_taking_turns_with_ninja_rebuilds_nothing(project, version, log_version):
    project.write(
        "build.ninja",
        "rule cc\n  command = gcc -MD -MF $out.d -c $in -o $out\n  deps = gcc\n  depfile = $out.d\n"
        "rule copy\n  command = cmp -s $in $out || cp $in $out\n  restat = 1\n"
        "build a.o: cc a.c\nbuild kept.o: copy a.o\nbuild again.o: copy kept.o\n",
    )
    project.write("a.c", '#include "a.h"\n')
    tools = [ninja(version), MEMNINJA]
    for header in ("int a;", "int b;", "int c;", "int c; // The object stays the same.", "int c; // Again."):
        next_tick(project.path)
        project.write("a.h", header)
        assert "gcc" in project.build(tool=tools[0]).stdout
        tools.reverse()
        done = project.build(tool=tools[0])
        assert "no work to do" in done.stdout and not done.stderr
    assert (project / ".ninja_log").read_text().startswith(f"# ninja log v{log_version}\n")


def test_a_dry_run_changes_nothing(project):
    project.write("build.ninja", "rule r\n  command = c\n  rspfile = r\n  rspfile_content = x\nbuild d/a: r\n")
    project.write(".ninja_log", "# ninja log v99\n")
    before = sorted(project.path.rglob("*"))
    project.build("-n")
    assert sorted(project.path.rglob("*")) == before


def test_cleaning_a_target_removes_all_outputs_of_its_edge(project):
    project.edge("a b", "touch a b")
    project.build()
    assert project.build("-t", "clean", "a").stdout == "Cleaning... 2 files.\n"


def test_a_directory_that_cannot_be_made_is_named(project):
    project.write("file", "")
    project.edge("file/sub/a", "true")
    assert "build stopped: mkdir(file/sub): Not a directory." in project.build(check=False).stdout


def test_a_chain_of_200000_edges_builds(project):
    project.edge("0", "touch 0")
    links = "".join(f"build {n + 1}: phony {n}\n" for n in range(200_000))
    project.write("chain.ninja", f"include build.ninja\n{links}build top: run 200000\n  line = touch top\n")
    assert project.build("-f", "chain.ninja").stdout == "[1/2] 0\n[2/2] top\n"
    for tool in (["commands"], ["inputs"], ["graph"], ["missingdeps"], ["compdb-targets", "top"], ["clean", "top"]):
        assert project.build("-f", "chain.ninja", "-t", *tool).stdout


BAD_MANIFESTS = {
    "include cycle": {"build.ninja": "include build.ninja\n"},
    "nested more than": {"build.ninja": "include 0\n"} | {str(n): f"subninja {n + 1}\n" for n in range(300)},
    "are included": {"build.ninja": "include 0\n", "40": ""} | {str(n): f"include {n + 1}\n" * 2 for n in range(40)},
    "expands to more than": {"build.ninja": "x = ha\n" + "x = $x$x\n" * 60},
    "variables expand to more": {"build.ninja": "x = ha\n" + "x = $x$x\n" * 22 + "y = $x.\n" * 5000},
    "binary file": {"build.ninja": "\x7fELF\x02\x01\x00\x00" * 100},
    "too large": {"build.ninja": "include /dev/zero\n"},
}


@pytest.mark.parametrize("cause", BAD_MANIFESTS)
def test_bad_input_is_refused_within_limits(project, cause):
    for name, text in BAD_MANIFESTS[cause].items():
        project.write(name, text)

    def limit():
        resource.setrlimit(resource.RLIMIT_AS, (1 << 30, 1 << 30))
        resource.setrlimit(resource.RLIMIT_CPU, (20, 20))

    with project.building(preexec_fn=limit) as build:
        assert cause in build.communicate()[1]
        assert build.returncode == 1


def test_settings_come_from_the_environment_too(project):
    for name in "abc":
        project.edge(name, "mkdir running && sleep 0.05 && rmdir running && exit 7")
    done = project.build("-j8", check=False, MEMNINJA_JOBS=" 1", MEMNINJA_FLAGS="-k 0", MEMNINJA_LOG=project / "log")
    assert done.stdout.count("FAILED: [code=7]") == 3
    assert "started a" in (project / "log").read_text()
    assert "8G" in project.build(check=False, MEMNINJA_MEMORY="8").stderr
    assert "MEMNINJA_JOBS" in project.build(check=False, MEMNINJA_JOBS="many").stderr


def test_jobserver_tokens_all_come_back(project):
    project.hogs(6, 100)
    os.mkfifo(project / "fifo")
    fifo = os.open(project / "fifo", os.O_RDWR | os.O_NONBLOCK)
    os.write(fifo, b"abcde")
    done = run(MEMNINJA, "--memory=250M", cwd=project.path, MAKEFLAGS="--jobserver-auth=fifo:fifo")
    assert "memory was short" in done.stderr and project.is_complete()
    assert sorted(os.read(fifo, 100)) == list(b"abcde")
