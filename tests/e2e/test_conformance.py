"""The cases in tests/conformance, each played with ninja 1.13.2 and with memninja."""

import runpy

import pytest
from rig import MEMNINJA, ROOT, ninja

SUITE = runpy.run_path(str(ROOT / "tests/conformance/run.py"))
CASES = SUITE["load_cases"](ROOT / "tests/conformance/cases")


@pytest.mark.parametrize("name", CASES)
def test_case(name):
    report = SUITE["check"](CASES[name], str(MEMNINJA), str(ninja()))
    assert not report, "\n".join(report)
