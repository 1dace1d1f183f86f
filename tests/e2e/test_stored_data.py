"""What version 0.1.0 wrote still opens, whole."""

import json
import shutil

import pytest
from rig import ROOT

OLD = ROOT / "tests/data/0.1.0"


def test_a_record(project):
    shutil.copy(OLD / "record", project / ".memninja_record")
    before, now = json.loads((OLD / "memory.json").read_text()), project.report()
    assert [{key: job[key] for key in old} for job, old in zip(now["jobs"], before["jobs"], strict=True)] == before[
        "jobs"
    ]
    assert now["peak_bytes"] == before["peak_bytes"] and "least memory" in project.build("-t", "simulate").stdout
    project.build("-t", "timeline", "-o", "trace.json")
    trace = (project / "trace.json").read_text()
    assert '"held"' in trace and '"evicted"' in trace and "SECRET" not in trace


@pytest.mark.parametrize("form", ["store", "export"])
def test_profiles(project, tmp_path, form):
    if form == "store":
        (tmp_path / "cache/memninja").mkdir(parents=True)
        shutil.copy(OLD / "profiles.db", tmp_path / "cache/memninja")
    else:
        project.build("-t", "profiles", "import", OLD / "profiles.json")
    expected = json.loads((OLD / "profiles.json").read_text())["profiles"]
    found = json.loads(project.build("-t", "profiles", "export").stdout)["profiles"]
    assert found == [profile | {"seconds": pytest.approx(profile["seconds"], abs=1e-4)} for profile in expected]


def test_a_journal(project):
    project.edge("out", "echo whole > out")
    project.build()
    project.write("out", "half")
    project.write(".memninja_journal", "# memninja journal v1\n+123.0\t0\tout\n")
    project.build()
    assert (project / "out").read_text() == "whole\n" and not (project / ".memninja_journal").exists()
