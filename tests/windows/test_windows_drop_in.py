"""What ninja.exe does differently from ninja on Linux. Most tests give both programs the same work."""

import re
import shutil

import pytest
from windows_rig import MEMNINJA, NINJA, TOOLS, Folder, as_windows, wait_until

MSVC_RULE = "rule cl\n  command = cl show=shown mark=$out /c $in\n  deps = msvc\n"


def both(folder, *arguments, code=0, files=(), **variables):
    """Runs each program from the same start, checks that they agree, and returns what they printed and wrote."""
    saved = shutil.copytree(folder.path, folder.path.with_name("saved"))
    results = []
    for program in (NINJA, MEMNINJA):
        shutil.rmtree(folder.path)
        shutil.copytree(saved, folder.path)
        printed = folder.run(program, *arguments, code=code, **variables).replace(b"memninja:", b"ninja:")
        results.append([printed, *((folder / name).read_bytes() for name in files)])
    shutil.rmtree(saved)
    assert results[1] == results[0]
    return results[1]


def logged(folder):
    return sorted(line.split("\t")[3:] for line in (folder / ".ninja_log").read_text("utf-8").splitlines()[1:])


def touch_later(folder, name, output):
    wait_until(lambda: (folder / name).touch() or (folder / name).stat().st_mtime > (folder / output).stat().st_mtime)


def test_paths_keep_their_first_spelling_and_are_quoted_as_ninja_does(folder):
    drive = as_windows(folder.path).replace(":", "$:").replace(" ", "$ ")
    paths = [r"a\b/c", r"x\..\y\.\z", r".\two$ words\é", "a&b'(c)", r"..\the$ projéct\up", rf"{drive}\abs", r"d\\e"]
    folder.write(
        "build.ninja",
        "rule r\n  command = actor line= mark=$out $in\n  rspfile = list\n  rspfile_content = $in_newline\n"
        + "".join(f"build {path}: r\n" for path in paths)
        + "build all: r " + " ".join(path.replace("\\", "/") for path in paths) + "\n",
    )  # fmt: skip
    printed, listed = both(folder, "-j1", "-d", "keeprsp", files=["list"])
    assert r'mark=all a\b/c y\z "two words\é" a&b'.encode() in printed
    assert listed.count(b"\r\n") == len(paths) - 1
    for tool in (["inputs", "all"], ["commands"], ["targets", "all"], ["query", r"a/b\c"], ["clean"]):
        both(folder, "-t", *tool)


def test_quotes_and_other_machines_in_paths(folder):
    folder.write(
        "build.ninja",
        "rule r\n  command = actor $out\n"
        'build a"b c\\"d$ e \\\\server\\share\\.\\x //server/../y C$:\\a\\..\\..\\b: r\n',
    )
    assert rb'"a\"b" "c\\\"d e" \\server\share\x' in both(folder, "-t", "commands")[0]
    both(folder, "-t", "targets", "all")


@pytest.mark.parametrize("first, second", [(NINJA, MEMNINJA), (MEMNINJA, NINJA)], ids=["ninja", "memninja"])
def test_either_continues_the_others_build(folder, first, second):
    folder.write("shown", "Note: including file: inc\\é.h\r\n")
    for name in ("src/a.cpp", "inc/é.h"):
        folder.write(name, "")
    folder.write("build.ninja", MSVC_RULE + "build out\\a.obj: cl src\\a.cpp\n")
    folder.run(first)
    hashes = logged(folder)
    assert b"no work to do" in folder.run(second)
    touch_later(folder, "inc/é.h", "out/a.obj")
    folder.run(second)
    assert b"no work to do" in folder.run(first)
    assert folder.marks("out/a.obj") == 2 and logged(folder) == 2 * hashes
    assert folder.run(first, "-t", "deps") == folder.run(second, "-t", "deps")


@pytest.mark.parametrize(
    "prefix, encoding", [("Remarque\xa0: inclusion du fichier\xa0:", "cp850"), ("注意: 包含文件:", "gbk")]
)
def test_shown_includes_in_any_language(windows, tmp_path, prefix, encoding):
    # Both programs take paths for UTF-8, so one in another code page must be ASCII.
    folder = Folder(tmp_path / "the project")
    here = as_windows(folder.path)
    includes = [rf"{here.upper()}\inc\a.h", rf"{here}\..\b.h", "inc/../c.h", r"Q:\other\d.h", r"\root.h"]
    includes += [r"Q:\Program Files (x86)\e.h", r"\\server\share\f.h", r"z:inc\g.h"]
    lines = ["a.cpp", *(f"{prefix}   {path}" for path in includes), "a.cpp(1): warning C4100: x"]
    folder.write("shown", "\r\n".join(lines).encode(encoding) + b"\r\n")
    folder.write("a.cpp", "")
    folder.write("build.ninja", f"{MSVC_RULE}  msvc_deps_prefix = {prefix}\nbuild a.obj: cl a.cpp\n".encode(encoding))
    assert both(folder)[0].endswith(b"/c a.cpp\r\na.cpp(1): warning C4100: x\n")
    found = []
    for program in (NINJA, MEMNINJA):
        (folder / "a.obj").unlink()
        folder.run(program)
        found.append(folder.run(program, "-t", "deps").split()[7:])
    assert found[0] == found[1] and {b"inc/a.h", b"../b.h", b"c.h", b"Q:/other/d.h"} < set(found[1])


def test_the_msvc_tool(folder):
    folder.write("shown", "a.cpp\r\nInclus: inc\\two words.h\r\nkept\r\n")
    folder.write("saved environment", b"GREETING=from the file\0\0")
    command = ["--", "cl", "show=shown", "variable=GREETING", "line=", "a  b", "exit=3"]
    printed = both(folder, "-t", "msvc", "-e", "saved environment", *command, code=3)[0]
    assert b"from the file" in printed and b'"a  b"' in printed
    # With -o, ninja.exe never ends under Wine.
    assert folder.run(MEMNINJA, "-t", "msvc", "-o", "a.obj", "-p", "Inclus:", "--", "cl", "show=shown") == b"kept\n"
    assert (folder / "a.obj.d").read_bytes() == b"a.obj: inc/two\\ words.h\r\n"
    assert both(folder, "-t", "msvc", "--", "cl", "show=shown") == [(folder / "shown").read_bytes()]
    both(folder, "-t", "msvc", "cl", code=1)


def test_the_code_page_is_utf8_in_any_locale(folder):
    assert both(folder, "-t", "wincodepage", LC_ALL="zh_CN.UTF-8") == [b"Build file encoding: UTF-8\r\n"]
    folder.edge("目标/é", "actor mark=目标/é")
    assert "目标/é".encode() in both(folder, "目标\\é", files=["目标/é"])[0]


def test_codes_are_whole_and_a_missing_program_is_a_failure(folder):
    folder.edge("a", "actor exit=0xC0000017")
    folder.edge("b", "no-such-program x")
    folder.edge("c", 'cmd /c "echo one && exit 7"')
    printed = both(folder, "-j1", "-k0", code=7)[0]
    assert b"[code=3221225495] a" in printed and b"CreateProcess failed" in printed


@pytest.mark.parametrize("code", [0xC000013A, 130])
def test_a_job_that_was_interrupted_ends_the_build(folder, code):
    folder.edge("a", f"actor exit={code}")
    assert b"interrupted by user" in both(folder, code=130)[0]


def test_a_command_that_cannot_start_is_named(folder):
    folder.write("bad.exe", "MZ is all that it has")
    folder.edge("out", "bad.exe")
    assert b"format error (for out)" in folder.run(MEMNINJA, code=1)


def test_a_path_of_any_length(folder):
    long = "/".join(["d" * 60] * 6)
    folder.write("build.ninja", f"rule r\n  command = actor mark=runs\n  rspfile = {long}/out\n  rspfile_content = x\n")
    with (folder / "build.ninja").open("a") as manifest:
        manifest.write(f"build {long}/out: r\n")
    folder.run(MEMNINJA, "-d", "keeprsp")
    assert b"no work to do" in folder.run(MEMNINJA) and b"1 files" in folder.run(MEMNINJA, "-t", "clean")


@pytest.mark.parametrize("options", [[], ["-d", "nostatcache"]])
def test_files_are_found_in_any_case_and_read_only_ones_are_cleaned(folder, options):
    folder.write("Inc/Header.H", "")
    folder.edge("out", "actor mark=out", "inc/header.h")
    folder.run(MEMNINJA, *options)
    touch_later(folder, "Inc/Header.H", "out")
    folder.run(MEMNINJA, *options)
    assert b"no work to do" in folder.run(MEMNINJA, *options) and folder.marks("out") == 2
    (folder / "out").chmod(0o444)
    assert b"1 files" in both(folder, "-t", "clean")[0] and not (folder / "out").exists()


@pytest.mark.parametrize("arguments", ["a -nvj1", "-j 1 --verb -n -- a", "--quiet --memory=1G -k0 -n a -v"])
def test_options_are_read_as_on_linux(folder, arguments):
    folder.edge("a", "actor x")
    folder.edge("b", "actor y")
    assert folder.run(MEMNINJA, *arguments.split()) == b"[1/1] actor x\r\n"


@pytest.mark.parametrize("arguments", ["-x", "-j", "--ver", "--nothing", "--quiet=1", "--memory"])
def test_a_bad_option_is_named(folder, arguments):
    assert re.match(rf"memninja: [a-z ]+ '{arguments}'\r\nusage", folder.run(MEMNINJA, arguments, code=1).decode())


@pytest.mark.parametrize("tokens", [0, 1])
def test_the_semaphore_jobserver(folder, tokens):
    # With no token they must take turns, and with one they must meet.
    for own, other in ("ab", "ba"):
        steps = f"mark={own} await={other}" if tokens else "enter=busy sleep=100 leave=busy"
        folder.edge(own, f"actor {steps}")
    build = f'run="{as_windows(MEMNINJA)}"'
    printed = folder.run(
        folder / "actor.exe", f"tokens={tokens}", build, "count=", timeout=40, MAKEFLAGS=" -j2 --jobserver-auth=tokens"
    )
    assert b"Jobserver mode detected" in printed and printed.endswith(b"%d tokens\r\n" % tokens)


def test_cmake_with_real_clang_cl(folder, llvm):
    folder.write("src/CMakeLists.txt", "cmake_minimum_required(VERSION 4.4)\nproject(p C)\nadd_library(p SHARED é.c)\n")
    folder.write("src/é.c", '#include "two words.h"\n__declspec(dllexport) int f(void) { return N; }\n')
    folder.write("src/two words.h", "#define N 1\n")
    cmake = TOOLS / "cmake/data/bin/cmake.exe"
    folder.run(cmake, "-GNinja", "-Ssrc", "-Bb", f"-DCMAKE_MAKE_PROGRAM={as_windows(MEMNINJA)}", *llvm)
    assert b"[2/2] Linking" in folder.run(cmake, "--build", "b")
    assert b"no work to do" in folder.run(NINJA, "-C", "b")
    touch_later(folder, "src/two words.h", "b/p.dll")
    touch_later(folder, "src/CMakeLists.txt", "b/p.dll")
    printed = folder.run(MEMNINJA, "-C", "b")
    assert b"Re-running CMake" in printed and b"[2/2] Linking" in printed
    assert "é.c".encode() in folder.run(MEMNINJA, "-C", "b", "-t", "memory")
