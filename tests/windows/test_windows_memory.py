"""Holding, ending and retrying on Windows, and what is left when things die."""

import json
import os
import signal
import time
from pathlib import Path

import pytest
from windows_rig import IS_WINE, MEMNINJA, MEMNINJA_RUN, TOOLS, as_windows, wait_until

TEMPLATES = """
template <int A, int B> struct T { static constexpr int v = T<A - 1, 2 * B>::v + T<A - 1, 2 * B + 1>::v; };
template <int B> struct T<0, B> { static constexpr int v = 1; };
"""
CICC = (
    "cicc --microsoft_version=1944 --c++17 --orig_src_file_name k.cu -arch compute_80 -m64 -tused"
    " --gen_c_file_name k.c --stub_file_name k.stub.c --gen_device_file_name k.gpu k.ii -o out.obj"
)
# The words are stand-ins. What counts is their shape and code page, with the codes that MSVC never translates.
LANGUAGES = {
    "cp850": ("{}\xa0: {} {}\xa0: l'opération a échoué", "avertissement", "erreur irrécupérable"),
    "gbk": ("{}: {} {}：无法完成操作", "警告", "错误"),
    "ascii": ("{}: {} {}: it went wrong", "warning", "fatal error"),
}
only_under_wine = pytest.mark.skipif(not IS_WINE, reason="the test's own console would get the Ctrl-C")


def under_warnings(encoding, place, code):
    """MSVC's output, and the one line of it that is an error."""
    form, warning, error = LANGUAGES[encoding]
    warnings = [form.format(f"C:\\error\\h{i}.h({i})", warning, "C4244") + " 'error C2065'" for i in range(300)]
    line = form.format(place, error, code)
    return "\r\n".join([*warnings, line, *warnings[:5], ""]).encode(encoding), line.encode(encoding)


def stands_still(folder, name):
    before = folder.marks(name)
    time.sleep(0.3)
    return folder.marks(name) == before


def test_selfcheck(folder):
    # Wine has no page file.
    lines = folder.run(MEMNINJA, "-t", "selfcheck", code=1 if IS_WINE else 0).decode().splitlines()
    working = {line.split()[0] for line in lines if line.endswith(" works")}
    assert working == {"measuring", "holding", "retrying"} | (set() if IS_WINE else {"parking"})


def test_compiles_that_do_not_fit_together_finish_and_are_learnt(folder):
    for i in range(4):
        folder.edge(f"{i}.obj", f"cl mark=runs grow=120 sleep=300 mark={i}.obj /c src\\{i}.cpp /Fo{i}.obj")
    assert b"memory was short" in folder.run(MEMNINJA, "-j4", "--memory", "300M")
    report = json.loads(folder.run(MEMNINJA, "-t", "memory", "--json"))
    assert any(job["held_seconds"] > 0 for job in report["jobs"]) and report["peak_bytes"] < 330 << 20
    assert all(110 << 20 < job["peak_bytes"] < 135 << 20 and job["process"] == "cl" for job in report["jobs"])
    assert [folder.marks(f"{i}.obj") for i in range(4)] == [1] * 4

    folder.run(MEMNINJA, "-t", "clean")
    (folder / "runs").unlink()
    folder.run(MEMNINJA, "-j4", "--memory", "300M")
    assert folder.marks("runs") == 4


@pytest.mark.skipif(not IS_WINE, reason="with a page file, the compile is parked instead")
def test_a_compile_is_ended_to_make_room_but_not_the_server_that_it_started(folder):
    folder.actor_as("mspdbsrv")
    folder.edge("a.obj", "cl mark=began await=held grow=250 sleep=500 mark=a.obj /c a.cpp /Foa.obj")
    steps = (
        'mark=b.obj first=runs "daemon=mspdbsrv grow=20 beat=server" await=server grow=120 mark=held sleep=9000 then='
    )
    folder.edge("b.obj", f'cmd /C "cd . && cl {steps} /c b.cpp /Fob.obj && cd ."')
    try:
        printed = folder.run(MEMNINJA, "-j2", "--memory", "300M")
        assert b"b.cpp was stopped to free memory" in printed
        assert [folder.marks(name) for name in ("began", "runs", "b.obj")] == [1, 2, 1]
        assert not stands_still(folder, "server")
    finally:
        folder.write("stop", "")


@pytest.mark.parametrize("encoding", LANGUAGES)
def test_msvc_deaths_are_retried_by_their_codes(folder, encoding):
    codes = ["C1060", "C1002", "C1076", "C3859", "LNK1102"]
    for code in codes:
        folder.write(f"{code}.txt", under_warnings(encoding, "LINK " if code == "LNK1102" else "a.cpp(9)", code)[0])
        program = "link /out:{0}" if code == "LNK1102" else "cl /c {0}.cpp /Fo{0}"
        folder.edge(code, f"{program} first={{0}}.runs show={{0}}.txt exit=2 then= mark={{0}}".format(code))
    assert b"FAILED" not in folder.run(MEMNINJA)
    assert [folder.marks(f"{code}.runs") for code in codes] == [2] * len(codes)


@pytest.mark.parametrize("encoding", LANGUAGES)
@pytest.mark.parametrize("place, code", [("LINK ", "LNK1181"), ("a.obj ", "LNK2001"), ("C:\\a.cpp(9,2)", "C2398")])
def test_a_real_error_fails_at_once_and_is_shown_last(folder, encoding, place, code):
    output, line = under_warnings(encoding, place, code)
    folder.write("shown", output)
    folder.edge("a", "cl mark=runs show=shown exit=2 /c a.cpp /Foa")
    printed = folder.run(MEMNINJA_RUN, "ninja", code=2)
    assert printed.endswith(b"memory was not the cause:\r\n  " + line + b"\r\n") and folder.marks("runs") == 1


def test_a_crash_is_tried_once_more_and_a_script_never(folder):
    folder.edge("a", "cl mark=compiles exit=0xC0000005 /c a.cpp /Foa")
    folder.edge("b", 'cmd /C "actor mark=scripts && cl exit=0xC0000017 /c b.cpp /Fob"')
    printed = folder.run(MEMNINJA, "-k0", code=None)
    assert (folder.marks("compiles"), folder.marks("scripts"), printed.count(b"FAILED")) == (2, 1, 2)
    assert b"a.cpp does not fit" not in printed


@pytest.mark.parametrize("command", ["clang-cl /c a.cpp /Foout.obj", CICC], ids=["clang", "cicc"])
def test_a_real_compiler_that_runs_out_is_retried(folder, llvm, command):
    folder.forward("cicc", TOOLS / "nvidia/cu13/nvvm/bin/cicc.exe")
    folder.write("a.cpp", TEMPLATES + "int f() { return T<15, 1>::v; }\n")
    folder.write("k.ii", TEMPLATES + "__declspec(__global__) void k(int* p) { *p = T<15, 1>::v; }\n")
    folder.edge("out.obj", command)
    folder.write("limit", "100")
    printed = folder.run(MEMNINJA)
    assert b"out of memory" in printed and b"retrying alone" in printed and folder.marks("out.obj") > 0


def test_nvcc_is_widened_through_its_environment(folder):
    folder.actor_as("nvcc")
    architectures = "-gencode arch=compute_80,code=sm_80 -gencode arch=compute_90,code=sm_90"
    folder.edge("a.obj", f"nvcc variable=nvcc_prepend_flags {architectures} -c a.cu -o a.obj")
    assert b"--threads 2 -w\r\n" in folder.run(MEMNINJA, "-j4", NVCC_PREPEND_FLAGS="-w")


@pytest.mark.parametrize("how", ["kill", pytest.param("ctrl-c", marks=only_under_wine)])
def test_jobs_and_partial_outputs_go_with_the_build_and_a_shared_server_stays(folder, how):
    folder.actor_as("mspdbsrv")
    folder.edge("out", 'actor mark=out "daemon=mspdbsrv beat=server" "daemon=actor beat=orphan" "run=actor beat=child"')
    build = folder.start(MEMNINJA)
    try:
        wait_until(lambda: all(folder.marks(name) for name in ("server", "orphan", "child")))
        build.kill() if how == "kill" else os.kill(build.pid, signal.SIGINT)
        assert build.wait(30) == 130 or how == "kill"
        wait_until(lambda: not (folder / "out").exists())
        assert stands_still(folder, "child") and stands_still(folder, "orphan") and not stands_still(folder, "server")
    finally:
        folder.write("stop", "")
        build.kill()


def test_a_daemon_of_a_finished_job_outlives_the_build(folder):
    folder.edge("out", 'actor "daemon=actor beat=daemon" await=daemon')
    try:
        folder.run(MEMNINJA)
        assert not stands_still(folder, "daemon")
    finally:
        folder.write("stop", "")


def test_memninja_run_holds_the_compilers_of_another_tool(folder):
    compiles = [f"daemon=cl grow=120 sleep=300 mark={i}.obj /c {i}.cpp /Fo{i}.obj" for i in range(3)]
    waits = [f"await={i}.obj" for i in range(3)]
    printed = folder.run(MEMNINJA_RUN, "--memory", "200M", "./actor", *compiles, *waits, "exit=5", code=5)
    assert b"watched 3 compiles" in printed and b"memory was short" in printed
    assert b"2.cpp" in folder.run(MEMNINJA, "-t", "memory", "--last-run")


def test_memninja_run_keeps_msbuild_from_using_old_nodes(folder):
    assert b"MSBUILDDISABLENODEREUSE=1" in folder.run(MEMNINJA_RUN, "cmd", "/C", "set MSBUILD")


def test_ending_a_job_spares_the_sccache_daemon_that_it_started_and_its_compilers(folder):
    folder.actor_as("sccache")
    folder.edge("out", 'actor "set=ACTOR_ALONE=run=actor beat=compiler" daemon=sccache beat=client')
    build = folder.start(MEMNINJA)
    try:
        wait_until(lambda: folder.marks("compiler") and folder.marks("client"))
        build.kill()
        wait_until(lambda: stands_still(folder, "client"))
        assert not stands_still(folder, "compiler")
    finally:
        folder.write("stop", "")
        build.kill()


def test_memninja_run_keeps_arguments_text(folder):
    words = ["say=a b", 'say="q"', "say=c\\", "say=d e\\", "say=&|%PATH%", "say=é\t", ""]
    printed = folder.run(MEMNINJA_RUN, "--quiet", as_windows(folder / "actor.exe"), *words)
    assert printed.decode().split("\r\n")[:-1] == [word[4:] for word in words[:-1]]
    folder.write("tool.bat", "@actor %1\r\n")
    assert folder.run(MEMNINJA_RUN, "--quiet", "tool", "say=a>b&c") == b"a>b&c\r\n"
    assert b"would not take it as text" in folder.run(MEMNINJA_RUN, "--quiet", "./tool", "%PATH%", code=1)
    assert b"cannot run 'nothing'" in folder.run(MEMNINJA_RUN, "nothing", code=127)


def test_a_user_and_a_project_whose_names_are_not_ascii(folder):
    def as_user(*command, **options):
        line = " ".join(f'"{as_windows(word)}"' if isinstance(word, Path) else word for word in command)
        return folder.run(
            folder / "actor.exe", f"set=LOCALAPPDATA={as_windows(folder / 'José')}", f"run={line}", **options
        )

    folder.write("日本/build.ninja", "rule r\n  command = ../cl grow=30 sleep=200 /c é.cpp /Foa.obj\nbuild a.obj: r\n")
    assert b"ran 1 of 1 job" in as_user(MEMNINJA_RUN, "ninja -C 日本")
    for tool in ("memory é.CPP", "profiles list --project ."):
        assert "é.cpp".encode() in as_user(MEMNINJA, f"-C 日本 -t {tool}")
    assert (folder / "José/memninja/cache/profiles.db").exists() and len(list(folder.path.glob("Jos*"))) == 1
