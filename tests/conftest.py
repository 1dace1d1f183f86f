"""Fixtures for the end-to-end tests, which run the programs in MEMNINJA_BIN (build/bin)."""

import os

import pytest
from capped import NoLimitError, run_capped
from rig import Project

INHERITED = ("MAKEFLAGS", "NINJA_STATUS", "MAX_JOBS", "CMAKE_GENERATOR", "NO_COLOR", "CLICOLOR_FORCE", "MEMNINJA")
OWN_SETTINGS = ("MEMNINJA_BIN", "MEMNINJA_TEST_TORCH")


@pytest.fixture(autouse=True)
def clean_environment(monkeypatch, tmp_path):
    for name in list(os.environ):
        if name.startswith(INHERITED) and name not in OWN_SETTINGS:
            monkeypatch.delenv(name)
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path / "cache"))
    monkeypatch.setenv("TERM", "xterm")


@pytest.fixture
def project(tmp_path):
    return Project(tmp_path / "project")


@pytest.fixture(scope="session")
def limits(tmp_path_factory):
    try:
        run_capped(100, ["true"], tmp_path_factory.getbasetemp())
    except NoLimitError:
        pytest.skip("this user cannot make a memory cgroup here")
