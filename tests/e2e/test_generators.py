"""Real generators, each through configure, build, no-op, an edited header, regeneration and clean."""

import os

import pytest
from rig import MEMNINJA, need, next_tick, run

MAIN = '#include <stdio.h>\n#include "value.h"\nint main(void) { printf("%d", VALUE + EXTRA); }\n'
CMAKE = "cmake_minimum_required(VERSION 4.4)\n"


@pytest.fixture(autouse=True)
def ninja_is_memninja(monkeypatch, tmp_path):
    (tmp_path / "path").mkdir()
    (tmp_path / "path/ninja").symlink_to(MEMNINJA)
    monkeypatch.setenv("PATH", f"{tmp_path}/path:{os.environ['PATH']}")


def go_through_life(project, configure, script, program, header=("value.h", "#define VALUE {}\n"), clean=("clean",)):
    """`script` is the generator's file and its text, which sets EXTRA to `<extra>`."""

    def build_and_run():
        assert "ninja" not in project.build("-C", "out").stderr
        assert "no work to do" in project.build("-C", "out").stdout
        next_tick(project.path)
        return run(project / "out" / program, cwd=project.path).stdout.strip()

    project.write(header[0], header[1].format(1))
    project.write(script[0], script[1].replace("<extra>", "10"))
    run(*configure, cwd=project.path)
    assert build_and_run() == "11"
    project.write(header[0], header[1].format(2))
    assert build_and_run() == "12"
    project.write(script[0], script[1].replace("<extra>", "20"))
    assert build_and_run() == "22"
    project.build("-C", "out", *clean)
    assert not (project / "out" / program).exists()


def cmake(generator="Ninja"):
    need("cmake")
    return ["cmake", "-G", generator, "-B", "out", f"-DCMAKE_MAKE_PROGRAM={MEMNINJA}"]


@pytest.mark.parametrize("generator, program", [("Ninja", "app"), ("Ninja Multi-Config", "Debug/app")])
def test_cmake_with_checks_fetched_content_and_an_external_project(project, generator, program):
    project.write("main.c", MAIN)
    project.write("part/part.c", "int part;\n")
    project.write("part/CMakeLists.txt", CMAKE + "project(part C)\nadd_library(part part.c)\n")
    run("tar", "czf", "part.tgz", "part", cwd=project.path)
    script = (
        CMAKE
        + """project(app C)
include(CheckCSourceCompiles)
check_c_source_compiles("int main() {}" GOOD)
check_c_source_compiles("nonsense" BAD)
if(BAD OR NOT GOOD)
  message(FATAL_ERROR "try_compile is wrong")
endif()
include(FetchContent)
FetchContent_Declare(part URL ${CMAKE_SOURCE_DIR}/part.tgz)
FetchContent_MakeAvailable(part)
include(ExternalProject)
ExternalProject_Add(external SOURCE_DIR ${CMAKE_SOURCE_DIR}/part INSTALL_COMMAND "")
add_executable(app main.c)
target_link_libraries(app part)
target_compile_definitions(app PRIVATE EXTRA=<extra>)
"""
    )
    go_through_life(project, cmake(generator), ("CMakeLists.txt", script), program)


def test_cmake_with_fortran_modules(project):
    need("gfortran")
    project.write("main.F90", "program main\nuse values\nprint '(I0)', value + EXTRA\nend program\n")
    script = (
        CMAKE
        + "project(app Fortran)\nadd_executable(app main.F90 values.f90)\nadd_compile_definitions(EXTRA=<extra>)\n"
    )
    module = ("values.f90", "module values\ninteger, parameter :: value = {}\nend module\n")
    go_through_life(project, cmake(), ("CMakeLists.txt", script), "app", module)


def test_cmake_with_cuda(project):
    need("nvcc")
    project.write("main.cu", MAIN + "__global__ void kernel() {}\n")
    script = CMAKE + "project(app CUDA)\nadd_executable(app main.cu)\nadd_compile_definitions(EXTRA=<extra>)\n"
    go_through_life(project, [*cmake(), "-DCMAKE_CUDA_ARCHITECTURES=80"], ("CMakeLists.txt", script), "app")


def test_meson(project, monkeypatch):
    need("meson")
    # Otherwise meson starts sccache's daemon.
    monkeypatch.setenv("CC", "gcc")
    project.write("main.c", MAIN)
    script = "project('app', 'c')\nexecutable('app', 'main.c', c_args: '-DEXTRA=<extra>')\n"
    go_through_life(project, ["meson", "setup", "out"], ("meson.build", script), "app")
    assert "main.c" in (project / "out/compile_commands.json").read_text()


def test_gn(project):
    need("gn")
    project.write("main.c", MAIN)
    project.write(".gn", 'buildconfig = "//config.gn"\n')
    project.write("config.gn", 'set_default_toolchain("//:gcc")\n')
    script = """toolchain("gcc") {
  tool("cc") {
    depfile = "{{output}}.d"
    depsformat = "gcc"
    command = "gcc -MD -MF $depfile {{defines}} -c {{source}} -o {{output}}"
    outputs = ["{{source_name_part}}.o"]
  }
  tool("link") {
    command = "gcc {{inputs}} -o {{output}}"
    outputs = ["{{target_output_name}}"]
  }
  tool("stamp") { command = "touch {{output}}" }
}
executable("app") {
  sources = ["main.c"]
  defines = ["EXTRA=<extra>"]
}
"""
    go_through_life(project, ["gn", "gen", "out"], ("BUILD.gn", script), "app", clean=("-t", "clean"))


def test_a_forgotten_generator_is_pointed_out(project):
    project.write("CMakeLists.txt", CMAKE + "project(app C)\n")
    done = run(*cmake("Unix Makefiles"), cwd=project.path, check=False)
    assert "-G Ninja" in done.stdout + done.stderr
