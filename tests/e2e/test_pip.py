"""Real installers and back ends, under a limit that the plain command does not survive."""

import os
import re
import shutil
import signal
from pathlib import Path

import pytest
from packages import BACK_ENDS, TORCH, write_package
from rig import MEMNINJA_RUN, Project, environment, run, wait_until

LIMIT_MIB = 330
PIP = ["pip", "install", "--no-deps", "--target=installed", "."]
UNISOLATED = [*PIP, "--no-build-isolation"]


def install(project, venv, command, mib=LIMIT_MIB, how=Project.build_under, **variables):
    for leftover in ("build", "_skbuild", "installed"):
        shutil.rmtree(project / leftover, ignore_errors=True)
    # As on a machine with more cores.
    settings = {
        "PATH": f"{venv}/bin:{os.environ['PATH']}",
        "CMAKE_BUILD_PARALLEL_LEVEL": 4,
        "MAX_JOBS": 4,
        "CXX": "g++",
    } | variables
    return how(project, mib, *command[1:], tool=command[0], **settings)


def was_rescued(done):
    assert (done.returncode, done.oom_kills) == (0, 0), done.stdout + done.stderr
    assert done.stderr.count("memninja: memory was short") == 1, done.stderr
    return "part0" in Path(re.findall("memninja: log: (.*)", done.stderr)[-1]).read_text()


@pytest.mark.parametrize("back_end", BACK_ENDS)
def test_a_back_end(project, venv, limits, back_end):
    write_package(project, BACK_ENDS[back_end])
    assert install(project, venv, UNISOLATED, how=Project.does_not_survive, seconds=30)
    for command in (PIP, UNISOLATED):
        assert was_rescued(install(project, venv, command, MEMNINJA=1))
        assert was_rescued(install(project, venv, ["memninja-run", *command]))


@pytest.mark.parametrize(
    "command, variables",
    [
        ("memninja-run uv pip install --no-cache --python python --target installed .", {}),
        ("memninja-run python -m build --wheel", {}),
        ("python -m build --wheel", {"MEMNINJA": 1}),
    ],
)
def test_other_front_ends(project, venv, limits, command, variables):
    write_package(project, BACK_ENDS["cmake"])
    assert was_rescued(install(project, venv, command.split(), **variables))


def test_a_machine_with_no_ninja_at_all(project, venv, limits):
    write_package(project, BACK_ENDS["cmake"], with_ninja=False)
    (project / "path").mkdir()
    for name in os.listdir("/usr/bin"):
        if "ninja" not in name and (program := shutil.which(name)):
            (project / "path" / name).symlink_to(program)
    assert was_rescued(install(project, venv, [venv / "bin/python", "-m", *PIP], MEMNINJA=1, PATH=project / "path"))


def test_a_package_that_builds_with_makefiles(project, venv, limits):
    requirements, module, files = BACK_ENDS["cmake"]
    write_package(project, (requirements, module, files | {"setup.py": files["setup.py"].replace('"-GNinja", ', "")}))
    assert install(project, venv, UNISOLATED, how=Project.does_not_survive, seconds=30)
    assert was_rescued(install(project, venv, UNISOLATED, MEMNINJA=1))


@pytest.mark.parametrize("back_end, options", [("cmake", []), ("scikit-build-core", ["-Cbuild-dir=build"])])
def test_an_interrupted_install_resumes(project, venv, back_end, options):
    write_package(project, BACK_ENDS[back_end])
    settings = {"PATH": f"{venv}/bin:{os.environ['PATH']}", "MEMNINJA_JOBS": 1, "CXX": "g++"}
    with project.building(*UNISOLATED, *options, tool=MEMNINJA_RUN, env=environment(settings)) as first:
        # CMake removes directories meanwhile, which `Path.glob` takes for an error.
        wait_until(lambda: any("part1.cpp.o" in files for _, _, files in os.walk(project / "build")), 120)
        os.killpg(first.pid, signal.SIGINT)
        assert first.wait() != 0
    kept = next(project.path.glob("build/**/part0.cpp.o"))
    compiled = kept.stat().st_mtime_ns
    project.build(*UNISOLATED, *options, tool=MEMNINJA_RUN, **settings)
    assert kept.stat().st_mtime_ns == compiled and any(project.path.glob("build/**/libdemo.a"))


def test_a_failed_install_ends_with_the_real_error(project, venv, limits):
    write_package(project, BACK_ENDS["cmake"])
    project.write("part0.cpp", "int x = nope;\n")
    done = install(project, venv, UNISOLATED, MEMNINJA=1)
    assert done.returncode == 1 and "part0.cpp:1:9: error:" in done.stderr.splitlines()[-1]


def test_python_is_unchanged_without_the_variable_and_quiet_with_it(project, venv):
    show = "import os, sys; print([m for m in sys.modules if 'memninja' in m], 'LD_PRELOAD' in os.environ); sys.exit(3)"
    for value, expected in ((None, "[] False\n"), ("0", "False\n"), ("1", "True\n")):
        done = run(venv / "bin/python", "-c", show, cwd=project.path, check=False, MEMNINJA=value)
        assert (done.returncode, done.stderr) == (3, "") and done.stdout.endswith(expected)
    assert "prebuilt wheel" in run(venv / "bin/pip", "install", "wheel", cwd=project.path, MEMNINJA=1).stderr


@pytest.fixture
def torch_venv(wheel, monkeypatch):
    python = os.environ.get("MEMNINJA_TEST_TORCH") or pytest.skip("needs MEMNINJA_TEST_TORCH")
    run(python, "-m", "pip", "install", "--force-reinstall", wheel, cwd=wheel.parent)
    monkeypatch.setenv("TORCH_CUDA_ARCH_LIST", "8.0")
    return Path(python).parent.parent


@pytest.mark.torch
def test_pytorch_build_extension(project, torch_venv, limits):
    write_package(project, TORCH, ".cu")
    assert install(project, torch_venv, UNISOLATED, 900).oom_kills > 0
    for command in (PIP, UNISOLATED):
        assert was_rescued(install(project, torch_venv, command, 900, MEMNINJA=1))
    assert was_rescued(install(project, torch_venv, [MEMNINJA_RUN, *UNISOLATED], 900))


@pytest.mark.torch
def test_pytorch_load(project, torch_venv, limits):
    write_package(project, TORCH, ".cu")
    load = "import glob, torch.utils.cpp_extension as e; e.load('demo', glob.glob('*.cu'), is_python_module=False)"
    command, place = ["python", "-c", load], {"TORCH_EXTENSIONS_DIR": project / "build"}
    assert install(project, torch_venv, command, 900, **place).oom_kills > 0
    assert was_rescued(install(project, torch_venv, command, 900, MEMNINJA=1, **place))
    assert was_rescued(install(project, torch_venv, [MEMNINJA_RUN, *command], 900, **place))
