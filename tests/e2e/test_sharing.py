"""Other builds, other programs, compiler caches and remote compilers on the same machine."""

import json
import os
import socket
import subprocess
from contextlib import contextmanager
from tempfile import TemporaryDirectory

import pytest
from rig import MEMNINJA, Project, environment, need, run, wait_until


def finished_unharmed(done):
    assert (done.returncode, done.oom_kills) == (0, 0), done.stdout + done.stderr
    return True


def free_port():
    with socket.create_server(("127.0.0.1", 0)) as server:
        return server.getsockname()[1]


def test_three_builds_that_start_together_share_one_limit(project, limits):
    builds = [Project(project / name) for name in "abc"]
    for build in builds:
        build.hogs(5, 120)
    done = project.script_under(400, "echo a b c | xargs -n1 -P3 $MEMNINJA_PROGRAM -j5 -C")
    assert finished_unharmed(done) and all(build.is_complete() for build in builds)


@pytest.mark.parametrize("late_mib", [260, 300])
def test_two_builds_at_the_brink_do_not_wait_for_each_other(project, limits, late_mib):
    elder, younger = Project(project / "elder"), Project(project / "younger")
    elder.edge("out", f"./c++ 20 10 1000 && ./c++ {late_mib} 300 300 -o out")
    younger.edge("out", "./c++ 150 300 2500 -o out")
    build = "timeout 60 $MEMNINJA_PROGRAM -C"
    assert finished_unharmed(project.script_under(400, f"{build} elder & sleep 0.3; {build} younger; wait $!"))


def test_a_job_that_keeps_dying_holds_up_no_other_build(project):
    other = Project(project / "other")
    other.hogs(1, 300, 5, 60_000)
    project.edge("out", "./c++ 1 1 1; kill -9 $$")
    with other.building():
        wait_until(other.starts)
        assert project.build(check=False, timeout=30).returncode == 137


def test_builds_nested_by_external_project(project, limits):
    need("cmake")
    inner = [Project(project / name) for name in "ab"]
    script = "cmake_minimum_required(VERSION 4.4)\nproject(outer NONE)\ninclude(ExternalProject)\n"
    for build in inner:
        build.hogs(5, 120)
        script += f"ExternalProject_Add({build.path.name} SOURCE_DIR {build.path} BINARY_DIR {build.path} "
        script += f'CONFIGURE_COMMAND "" INSTALL_COMMAND "" BUILD_COMMAND {MEMNINJA} -j5)\n'
    project.write("CMakeLists.txt", script)
    run("cmake", "-GNinja", "-Bout", f"-DCMAKE_MAKE_PROGRAM={MEMNINJA}", cwd=project.path)
    done = project.build_under(400, "-Cout", "-j4", "-d", "memory")
    assert finished_unharmed(done) and all(build.is_complete() for build in inner)
    assert "memory: hold" not in done.stderr and "memory: park" not in done.stderr
    report = json.loads(project.build("-Cout", "-t", "memory", "--json").stdout)
    heavy = sorted(job["output"] for job in report["jobs"] if job["peak_bytes"] > 60 << 20)
    assert heavy == [str(build / output) for build in inner for output in build.outputs]


def test_a_dead_builds_share_is_free_at_once(project):
    holder = Project(project / "holder")
    holder.hogs(1, 190, 5, 60_000)
    project.hogs(1, 100, 5, 500)
    shared = environment({"MEMNINJA_MEMORY": "201M"})
    with holder.building(env=shared) as first:
        wait_until(lambda: "190 MiB  running" in holder.build("-t", "memory", check=False).stdout)
        with project.building("-d", "memory", env=shared) as second:
            assert "memory: hold" in second.stderr.readline()
            first.kill()
            assert second.wait(30) == 0


def test_another_program_takes_half_and_gives_it_back(project, limits):
    project.hogs(8, 100, 400, 400)
    project.hogs(1, 380)
    done = project.script_under(500, "(sleep 0.5; ./tool 250 800 3000) & $MEMNINJA_PROGRAM -j8; wait $!")
    assert finished_unharmed(done) and project.is_complete()


def test_the_limit_is_lowered(project, limits):
    if not os.path.isdir("/sys/fs/cgroup/memory"):
        pytest.skip("needs cgroup v1, where the test owns the limit's file")
    project.hogs(8, 120, 2000, 200)
    lower = "until echo 400M > $CAPPED_GROUP/memory.limit_in_bytes; do sleep 0.1; done"
    done = project.script_under(2000, f"(sleep 0.2; {lower}) & $MEMNINJA_PROGRAM -j8; wait $!")
    assert finished_unharmed(done) and "memory was short" in done.stderr


def test_files_in_a_tmpfs_count(project, limits):

    with TemporaryDirectory(dir="/dev/shm") as shared:
        for number in range(8):
            project.outputs.append(output := f"{number}.o")
            project.edge(
                output, f"head -c 25M /dev/zero > {shared}/{number}; ./c++ 100 300 200 -c {number}.cpp -o {output}"
            )
        assert finished_unharmed(project.build_under(420, "-j8")) and project.is_complete()


def test_a_ccache_hit_does_not_lower_an_estimate(project, limits):
    need("ccache")
    project.compiles(4, "ccache g++")
    for cache in ("first", "first", "second"):
        project.forget_outputs()
        done = project.build_under(400, "-j4", CCACHE_DIR=project / cache)
        assert finished_unharmed(done)
    assert "retrying" not in done.stderr


def test_under_ccache_a_profile_falls_with_a_real_compile_and_not_with_a_hit(project):
    need("ccache")
    project.compiles(1, "ccache g++")
    peaks = []
    for edit in ("", "", "#define DEPTH 5\n"):
        project.forget_outputs()
        project.write("heavy0.cpp", edit + (project / "heavy0.cpp").read_text())
        project.build(CCACHE_DIR=project / "ccache")
        (profile,) = json.loads(project.build("-t", "profiles", "export").stdout)["profiles"]
        peaks.append(max(profile["kib"]))
    assert peaks[1] == peaks[0] and peaks[2] < 0.7 * peaks[0]


def test_compilers_in_the_sccache_daemon_are_counted(project, limits):
    need("sccache")
    project.compiles(5, "sccache g++")
    # `--start-server` fails now and then, since it listens for the server's answer only after it has started it.
    script = """trap 'sccache --stop-server' EXIT; SCCACHE_START_SERVER=1 sccache
        until true <> /dev/tcp/127.0.0.1/$SCCACHE_SERVER_PORT; do sleep 0.05; done; $MEMNINJA_PROGRAM -j5"""
    done = project.script_under(330, script, SCCACHE_DIR=project / "sccache", SCCACHE_SERVER_PORT=free_port())
    assert finished_unharmed(done)
    for job in project.report()["jobs"]:
        assert job["peak_bytes"] > 100 << 20 and job["process"] == "cc1plus"


@contextmanager
def distcc_server(port):
    command = f"distccd --daemon --no-detach --listen 127.0.0.1 --allow 127.0.0.1 --port {port} --jobs 4"
    command += " --enable-tcp-insecure"
    with subprocess.Popen(command.split(), stderr=subprocess.DEVNULL, env=environment({"TMPDIR": "/tmp"})) as server:
        wait_until(lambda: socket.socket().connect_ex(("127.0.0.1", port)) == 0)
        try:
            yield
        finally:
            server.terminate()


def test_remote_jobs_are_cheap_and_their_local_fallback_is_safe(project, limits):
    need("distcc", "distccd")
    project.compiles(8, "distcc g++")
    port = free_port()
    settings = {"DISTCC_HOSTS": f"--localslots=40 127.0.0.1:{port}/40", "DISTCC_DIR": project.path}
    with distcc_server(port):
        done = project.build_under(400, "-j40", DISTCC_FALLBACK=0, **settings)
    assert finished_unharmed(done) and done.stderr == ""
    project.forget_outputs()
    assert finished_unharmed(project.build_under(400, "-j40", **settings))
