"""The Windows packages, and real pip builds under them."""

import shutil

import pytest
from windows_rig import ROOT, TOOLS, Folder, as_windows

OFFLINE = {"PIP_NO_INDEX": "1", "PIP_FIND_LINKS": as_windows(TOOLS / "wheels"), "PIP_DISABLE_PIP_VERSION_CHECK": "1"}
PROJECT = '[project]\nname = "demo"\nversion = "1"\n[build-system]\nrequires = [{}]\nbuild-backend = "{}"\n'
# It dies for lack of memory the first time, so only a build that memninja runs can succeed.
COMPILE = "cl first={0}/runs exit=0xC0000017 then= mark=a.obj /c a.cpp /Foa.obj"


@pytest.fixture(scope="session")
def scripts(windows, tmp_path_factory):
    """Those of an environment that has memninja's wheel, the back ends and the real ninja."""
    home = Folder(tmp_path_factory.mktemp("python") / "home")
    home.run(TOOLS / "python/python.exe", "-m", "venv", "venv")
    packages = [as_windows(max((ROOT / "dist").glob("*-win_amd64.whl"))), "ninja", "scikit-build-core", "meson-python"]
    home.run(home / "venv/Scripts/python.exe", "-m", "pip", "install", "--no-compile", *packages, **OFFLINE)
    return home / "venv/Scripts"


def write_package(folder, back_end):
    words = [word.format(as_windows(folder.path).replace("\\", "/")) for word in COMPILE.split()]
    if back_end == "cmake":
        folder.write("demo/pyproject.toml", PROJECT.format('"scikit-build-core", "ninja"', "scikit_build_core.build"))
        command = " ".join(f'"{word}"' for word in words)
        folder.write(
            "demo/CMakeLists.txt",
            "cmake_minimum_required(VERSION 4.4)\nproject(demo NONE)\n"
            f"add_custom_command(OUTPUT a.obj COMMAND {command})\n"
            "add_custom_target(demo ALL DEPENDS a.obj)\n",
        )
    else:
        folder.write("demo/pyproject.toml", PROJECT.format('"meson-python", "ninja"', "mesonpy"))
        folder.write(
            "demo/meson.build",
            f"project('demo')\ncustom_target(output: 'a.obj', command: {words}, build_by_default: true)\n",
        )


@pytest.mark.parametrize(
    "back_end, isolation, way",
    [("cmake", True, "variable"), ("cmake", False, "run"), ("cmake", False, "variable"), ("meson", True, "run")],
)
def test_pip_build(folder, scripts, back_end, isolation, way):
    write_package(folder, back_end)
    folder.search += [scripts, folder.path, TOOLS / "cmake/data/bin"]
    command = ["wheel", "./demo", *([] if isolation else ["--no-build-isolation"])]
    settings = OFFLINE | {"CMAKE_GENERATOR": "Ninja"}
    if way == "run":
        printed = folder.run(scripts / "memninja-run.exe", "pip", *command, **settings)
    else:
        printed = folder.run(scripts / "pip.exe", *command, MEMNINJA="1", **settings)
    assert b"1 retry" in printed and folder.marks("runs") == 2 and list(folder.path.glob("demo-1-*.whl"))


def test_the_variable_reaches_a_bare_ninja_and_keeps_the_exit_code(folder, scripts):
    """PyTorch's extensions are built this way."""
    folder.edge("a.obj", COMPILE.format("."))
    folder.search.append(scripts)
    program = "import subprocess, sys; subprocess.run(['ninja', '-v'], check=True); print(sys.argv[1:]); sys.exit(9)"
    printed = folder.run(scripts / "python.exe", "-c", program, 'a "b"', "", code=9, MEMNINJA="1")
    assert b"""['a "b"', '']""" in printed and folder.marks("runs") == 2


def test_the_zip(folder):
    archives = sorted((ROOT / "dist").glob("*-windows-amd64.zip"))
    if not archives:
        pytest.skip("needs the zip that scripts/release makes")
    shutil.unpack_archive(archives[-1], folder.path)
    folder.edge("a.obj", COMPILE.format("."))
    assert b"1 retry" in folder.run(next(folder.path.glob("*/bin/memninja-run.exe")), "ninja")
