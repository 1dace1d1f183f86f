"""memninja as people install it. Each form is built once."""

import shutil
import sys

import pytest
from rig import ROOT, need, run

BUILD_TOOLS = ["build", "meson-python", "ninja", "scikit-build", "scikit-build-core", "setuptools", "uv", "wheel"]


@pytest.fixture(scope="session")
def checkout(tmp_path_factory):
    """A git repository of the files as they are now."""
    need("git")
    root = tmp_path_factory.mktemp("checkout")
    for name in run("git", "ls-files", "-coz", "--exclude-standard", cwd=ROOT).stdout.split("\0")[:-1]:
        if (ROOT / name).exists():
            (root / name).parent.mkdir(parents=True, exist_ok=True)
            shutil.copy(ROOT / name, root / name)
    identity = "-c user.name=test -c user.email=test@example.invalid"
    run("sh", "-ec", f"git init -q; git add -A; git {identity} commit -qm checkout", cwd=root)
    return root


@pytest.fixture(scope="session")
def tools_venv(tmp_path_factory):
    """An environment that has every back end, and the real ninja wheel."""
    venv = tmp_path_factory.mktemp("tools")
    run(sys.executable, "-m", "venv", venv, cwd=venv)
    run(venv / "bin/pip", "install", *BUILD_TOOLS, cwd=venv)
    return venv


@pytest.fixture(scope="session")
def wheel(checkout, tools_venv, tmp_path_factory):
    """Built from the sdist, which so is tested too. Not optimised, since that takes twice as long."""
    dist = tmp_path_factory.mktemp("dist")
    # Tests that race against growing memory run meanwhile.
    run(
        "nice",
        tools_venv / "bin/python",
        "-m",
        "build",
        "-o",
        dist,
        checkout,
        cwd=dist,
        timeout=1200,
        CMAKE_ARGS="-DCMAKE_CXX_FLAGS_RELEASE=-O0",
    )
    return next(dist.glob("*.whl"))


@pytest.fixture(scope="session")
def venv(tools_venv, wheel):
    run(tools_venv / "bin/pip", "install", wheel, cwd=tools_venv)
    return tools_venv
