"""What ninja 1.14 adds to 1.13.2, or does otherwise. No release of it can be the reference yet."""

import json
import os

import pytest
from rig import MEMNINJA, MEMNINJA_RUN, next_tick


@pytest.mark.parametrize(
    "status, line",
    [
        ("[$finished/${total}] $description", "[1/1] a"),
        (" 100% $$ $started$:$remaining", " 100% $ 1:0"),
        ("$description, $description and $parked", "a, a and 0"),
    ],
)
def test_status_takes_the_place_of_ninja_status(project, status, line):
    project.edge("a", "true")
    assert project.build("--status", status, NINJA_STATUS="other").stdout == line + "\n"


@pytest.mark.parametrize("status, words", [("$nope", "unknown variable 'nope'"), ("${a", "invalid --status")])
def test_a_bad_status_is_refused(project, status, words):
    assert words in project.build("--status", status, check=False).stderr


def test_the_newline_escape_needs_its_version(project):
    rule = "rule two\n  command = echo a > $out$^echo b >> $out\nbuild out: two\n"
    project.write("build.ninja", "ninja_required_version = 1.13\n" + rule)
    assert "requires specifying" in project.build(check=False).stderr
    project.write("build.ninja", "ninja_required_version = 1.14\n" + rule)
    project.build()
    assert (project / "out").read_text() == "a\nb\n"


def test_builddir_serves_targets_and_restat(project):
    project.write("build.ninja", "builddir = out\nrule touch\n  command = touch $out\nbuild out/a: touch\n")
    project.build("a")
    os.utime(project / "out/a", ns=(0, 2 * 10**18))
    project.build("-t", "restat", "--builddir=out")
    assert f"\t{2 * 10**18}\tout/a" in (project / "out/.ninja_log").read_text()


@pytest.mark.parametrize("tool", [["compdb"], ["compdb-targets", "all"]])
def test_compdb_lists_each_input_and_no_validation(project, tool):
    project.edge("all", "link", "a b | c || d |@ check")
    project.edge("check", "check", "a")
    assert [entry["file"] for entry in json.loads(project.build("-t", *tool).stdout)] == list("abcd")


@pytest.mark.parametrize("force, no, has_colour", [(1, None, True), (0, None, False), (1, 1, True)])
def test_force_color(project, force, no, has_colour):
    project.edge("a", "false")
    assert ("\x1b" in project.build(check=False, FORCE_COLOR=force, NO_COLOR=no).stdout) == has_colour


def test_loading_a_dyndep_file_is_explained(project):
    project.edge("dd", r"printf 'ninja_dyndep_version = 1\nbuild a: dyndep\n' > dd")
    project.edge("a", "touch a", "|| dd\n  dyndep = dd")
    for _ in ("made by this build", "there already"):
        assert project.build("-d", "explain").stderr.count("explain: loading dyndep file 'dd'") == 1


def test_a_phony_with_only_validations_is_not_always_dirty(project):
    project.edge("check", "touch check")
    project.edge("a", "touch a", "checked")
    project.write("build.ninja", (project / "build.ninja").read_text() + "build checked: phony |@ check\n")
    project.build("a")
    assert "no work to do" in project.build("a").stdout


@pytest.mark.parametrize("target", ["tool", "out.h"])
@pytest.mark.parametrize("includer", ["tool.c", "between.h"])
def test_a_cycle_goes_with_its_include(project, target, includer):
    project.edge("tool", "cc -MD -MF d tool.c -o tool", "tool.c\n  depfile = d\n  deps = gcc")
    project.edge("out.h", "./tool > out.h", "tool")
    sources = {"out.h": "", "between.h": "", "tool.c": '#include "between.h"\nint main(void) { return 0; }\n'}
    for name, text in sources.items():
        project.write(name, '#include "out.h"\n' * (name == includer) + text)
    project.build("tool")
    next_tick(project.path)
    project.write(includer, sources[includer])
    project.build(target)
    assert "no work to do" in project.build(target).stdout


@pytest.mark.parametrize("command", [f"+{MEMNINJA}", f"+{MEMNINJA_RUN} ninja"])
def test_makes_pipe_jobserver_is_obeyed(project, command):
    for n in range(8):
        project.edge(f"{n}", f"touch on.{n}; sleep 0.3; ls on.* | wc -l >> seen; sleep 0.1; rm on.{n}")
    project.write("Makefile", f"all:\n\t{command}\n")
    for jobs in (2, 5):
        project.write("seen", "")
        assert "jobserver tokens" not in project.build(f"-j{jobs}", tool="make").stderr
        assert max(map(int, (project / "seen").read_text().split())) == jobs


def test_a_pipe_that_make_closed_is_left_alone(project):
    project.edge("a", "touch a")
    assert "start the recipe with '+'" in project.build(MAKEFLAGS="-j2 --jobserver-auth=3,4").stderr


def test_a_jobserver_on_a_character_device(project):
    for n in range(6):
        project.edge(f"{n}", f"touch on.{n}; until [ $(ls on.* | wc -l) = 6 ]; do sleep 0.02; done")
    project.build(MAKEFLAGS="--jobserver-auth=fifo:/dev/zero", timeout=60)


@pytest.mark.parametrize("is_first", [True, False])
def test_sudo_leaves_the_logs_and_the_record_to_the_user(project, is_first):
    if os.geteuid() != 0:
        pytest.skip("needs root")
    project.edge("install", "echo 'install: a' > d", "\n  depfile = d\n  deps = gcc")
    kept = [project / name for name in (".ninja_log", ".ninja_deps", ".memninja_record")]
    if not is_first:
        project.build()
    for path in [project.path, *filter(os.path.exists, kept)]:
        os.chown(path, 64999, 64998)
    project.build()
    project.build("-t", "recompact")
    assert {(path.stat().st_uid, path.stat().st_gid) for path in kept} == {(64999, 64998)}


def test_a_huge_binary_file_is_refused_without_being_read(project, limits):
    with (project / "build.ninja").open("w") as manifest:
        manifest.truncate(1900 << 20)
    assert "binary file" in project.build_under(100).stderr
