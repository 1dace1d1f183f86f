"""Fixtures for the end-to-end tests, which run the programs in MEMNINJA_BIN (build/bin)."""

import os
import signal
import tempfile
from pathlib import Path

import pytest
import rig
from capped import NoLimitError, run_capped
from rig import Project

INHERITED = (
    "MAKEFLAGS",
    "NINJA_STATUS",
    "MAX_JOBS",
    "CMAKE_GENERATOR",
    "NO_COLOR",
    "CLICOLOR_FORCE",
    "FORCE_COLOR",
    "MEMNINJA",
)
ONLY_WITH_ALL = {"windows", "in_guest", "tools_venv", "run_checked", "long"}
OWN_SETTINGS = ("MEMNINJA_BIN", "MEMNINJA_TEST_TORCH")


def pytest_addoption(parser):
    parser.addoption("--all", action="store_true", help="add the sanitizers, Wine, QEMU, wheels and other compilers")
    parser.addoption("--fail-on-skip", action="store_true", help="for CI, where every test must be able to run")


def pytest_configure(config):
    rig.runs_all_tests = config.getoption("--all")
    # Under nohup, every program that the tests start would ignore it too.
    signal.signal(signal.SIGHUP, signal.SIG_DFL)


def pytest_sessionfinish(session):
    reporter = session.config.pluginmanager.get_plugin("terminalreporter")
    if session.config.getoption("--fail-on-skip") and reporter and reporter.stats.get("skipped"):
        session.exitstatus = pytest.ExitCode.TESTS_FAILED


@pytest.hookimpl(tryfirst=True)
def pytest_collection_modifyitems(config, items):
    if not config.getoption("--all"):
        items[:] = [item for item in items if not ONLY_WITH_ALL.intersection([*item.fixturenames, *item.keywords])]
    # One worker builds the wheel and takes all tests that need it.
    for item in items:
        if "wheel" in item.fixturenames:
            item.add_marker(pytest.mark.xdist_group("wheel"))
        # One Wine server serves all that need it.
        if "windows" in item.fixturenames:
            item.add_marker(pytest.mark.xdist_group("windows"))


@pytest.fixture(autouse=True)
def clean_environment(monkeypatch, tmp_path):
    for name in list(os.environ):
        if name.startswith(INHERITED) and name not in OWN_SETTINGS:
            monkeypatch.delenv(name)
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path / "cache"))
    monkeypatch.setenv("XDG_DATA_HOME", str(tmp_path / "data"))
    monkeypatch.setenv("TERM", "xterm")


@pytest.fixture
def project(tmp_path):
    return Project(tmp_path / "project")


@pytest.fixture
def public_project():
    """A project that other users can reach."""
    with tempfile.TemporaryDirectory() as root:
        os.chmod(root, 0o755)
        yield Project(Path(root, "project"))


@pytest.fixture(scope="session")
def limits(tmp_path_factory):
    try:
        run_capped(100, ["true"], tmp_path_factory.getbasetemp())
    except NoLimitError:
        pytest.skip("this user cannot make a memory cgroup here")
