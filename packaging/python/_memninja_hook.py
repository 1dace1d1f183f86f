"""Runs this Python again under memninja-run if MEMNINJA is set.

Python 3.15 and later call it through memninja.start (PEP 829), and earlier ones through memninja.pth.

memninja-run must be an ancestor of the compilers, because most systems let a program trace only its descendants.
"""

from __future__ import annotations

import os
import sys

OFF = {"", "0", "no", "off", "false"}
INSTALLERS = {"pip", "build", "pyproject-build", "setup.py"}
BUILDING_COMMANDS = {"install", "wheel", "build", "build_ext", "bdist_wheel", "develop"}


def attach() -> None:
    """Replace this process, unless memninja-run is above it already."""
    if os.environ.get("MEMNINJA", "").strip().lower() in OFF or "MEMNINJA_RUN_FOLDER" in os.environ:
        return
    from importlib import metadata

    try:
        # Another program that has Python inside it may have done anything by now, so it cannot start over.
        if not os.path.samefile("/proc/self/exe", sys.executable):
            return
        with open("/proc/self/cmdline", "rb") as file:
            arguments = [os.fsdecode(word) for word in file.read().split(b"\0")[1:-1]]
        program = next(str(file.locate()) for file in metadata.files("memninja") or [] if file.name == "memninja-run")
        options = [] if is_installer(arguments) else ["--quiet"]
        os.execv(program, [program, *options, "--", sys.executable, *arguments])
    except (OSError, ImportError, StopIteration) as error:
        print(f"memninja: warning: MEMNINJA is set, but memninja-run cannot be started: {error!r}", file=sys.stderr)


def is_installer(arguments: list[str]) -> bool:
    """Whether the user ran this Python to build something, and so wants to hear if nothing was built."""
    words = [word for word in arguments if not word.startswith("-")]
    program = os.path.basename(words[0]).rstrip("0123456789.") if words else ""
    return program in INSTALLERS and ("build" in program or not BUILDING_COMMANDS.isdisjoint(words[1:]))
