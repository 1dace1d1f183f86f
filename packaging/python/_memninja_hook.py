"""Puts memninja in ninja's place for all that this Python starts. memninja.pth imports it only if MEMNINJA is set."""

from __future__ import annotations

import atexit
import os
import sys

OFF = {"", "0", "no", "off", "false"}
INSTALLERS = {"pip", "build", "pyproject-build", "setup.py"}
BUILDING_COMMANDS = {"install", "wheel", "build", "build_ext", "bdist_wheel", "develop"}


def attach() -> None:
    """Take the variables from `memninja-run --attach`, which stays to show progress and to report at exit."""
    # The second test also holds when a venv reads the .pth file twice.
    if os.environ["MEMNINJA"].strip().lower() in OFF or "MEMNINJA_RUN_FOLDER" in os.environ:
        return
    import subprocess
    from importlib import metadata

    try:
        program = next(file.locate() for file in metadata.files("memninja") or [] if file.name == "memninja-run")
        watcher = subprocess.Popen([str(program), "--attach"], stdin=subprocess.PIPE, stdout=subprocess.PIPE)
    except (OSError, ImportError, StopIteration) as error:
        print(f"memninja: warning: MEMNINJA is set, but memninja-run cannot be started: {error!r}", file=sys.stderr)
        return

    assert watcher.stdout is not None
    reply = b""
    while not reply.endswith(b"\0\0"):
        chunk = os.read(watcher.stdout.fileno(), 65536)
        if not chunk:
            # It has said which setting is wrong. A build without the limit that was asked for would be worse.
            os._exit(watcher.wait() or 1)
        reply += chunk
    os.environb.update(setting.partition(b"=")[::2] for setting in reply.split(b"\0") if setting)

    owner = os.getpid()

    @atexit.register
    def report() -> None:
        if os.getpid() == owner:
            watcher.communicate(b"installer\n" if is_installer() else b"\n")


def is_installer() -> bool:
    """Whether the user ran this Python to build something, and so wants to hear if nothing was built."""
    directory, program = os.path.split((sys.argv or [""])[0])
    if program == "__main__.py":
        program = os.path.basename(directory)
    program = program.rstrip("0123456789.")
    return program in INSTALLERS and ("build" in program or not BUILDING_COMMANDS.isdisjoint(sys.argv[1:]))
