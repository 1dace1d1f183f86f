"""The cases in tests/conformance, each played under Wine with ninja.exe 1.13.2 and with memninja.exe."""

import re
import runpy

import pytest
from windows_rig import BUILD, IS_WINE, MEMNINJA, NINJA, ROOT, WINE, WINE_SETTINGS, as_windows

if not IS_WINE:
    pytest.skip("the cases need Linux's shell and tools", allow_module_level=True)

SUITE = runpy.run_path(str(ROOT / "tests/conformance/run.py"))
CASES = SUITE["load_cases"](ROOT / "tests/conformance/cases")
# docs/windows.md says why.
CANNOT_RUN = {
    "cli/option-syntax",
    "commands/console-failure-and-terminal",
    "commands/interrupt-removes-modified-outputs",
    "commands/terminate-removes-all-outputs-of-a-depfile-edge",
    "commands/jobserver-without-tokens-runs-serially",
    "commands/jobserver-token-is-used-and-returned",
    "commands/jobserver-ignored-or-unusable",
    "lexing/space-colon-dollar-in-paths",
}
# Wine's console puts codes before the program's name, and ninja.exe passes on the system's words with their line end.
MASKS = {rb"memninja:": b"ninja:", rb"(File|Path) not found\.\r\r\n": b"No such file or directory"}
# In these, ninja.exe changes the line ends of a job's output or of its own.
MIXED_LINE_ENDS = {"commands/console-holds-back-other-output", "output/output-without-final-newline"}
# It starts hundreds of processes in one step.
MANY_STARTS = "regeneration/never-settles"


def through_shell(part):
    """The same, with each rule's command given to a POSIX shell."""
    if isinstance(part, dict):
        return {key: through_shell(value) for key, value in part.items()}
    if isinstance(part, list):
        return [through_shell(value) for value in part]
    return re.sub(r"\bcommand ?= ?(?=\S)", r"\g<0>unix-shell ", part) if isinstance(part, str) else part


@pytest.fixture(scope="module")
def programs(windows, tmp_path_factory):
    """A script that starts each of the two."""
    folder = tmp_path_factory.mktemp("programs")
    settings = WINE_SETTINGS | {"WINEPATH": as_windows(BUILD / "bin"), "UNIX_SHELL_FOLDER": folder}
    exports = " ".join(f"{name}='{value}'" for name, value in settings.items())
    for program in (MEMNINJA, NINJA):
        (folder / program.stem).write_text(f"#!/bin/sh\nexport {exports}\nexec {' '.join(WINE)} '{program}' \"$@\"\n")
        (folder / program.stem).chmod(0o755)
    return str(folder / "memninja"), str(folder / "ninja")


@pytest.mark.parametrize("name", [name for name in CASES if name not in CANNOT_RUN])
def test_case(name, programs, monkeypatch):
    if name == MANY_STARTS:
        # The time limit is there to catch a hang in one build, and this step has a hundred.
        monkeypatch.setitem(SUITE["check"].__globals__, "STEP_TIMEOUT_S", 100)
    masks = MASKS | ({rb"\r\n": b"\n"} if name in MIXED_LINE_ENDS else {})
    report = SUITE["check"](through_shell(CASES[name]) | {"masks": masks}, *programs)
    assert not report, "\n".join(report)
