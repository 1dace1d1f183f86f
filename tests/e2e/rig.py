"""What the end-to-end tests share: the programs, small projects, and ways to watch processes."""

import json
import os
import pty
import re
import select
import shutil
import subprocess
import termios
import time
from contextlib import contextmanager, suppress
from functools import cache
from pathlib import Path

import pytest
from capped import run_capped

ROOT = Path(__file__).resolve().parents[2]
BIN = Path(os.environ.get("MEMNINJA_BIN", ROOT / "build/bin")).resolve()
MEMNINJA = BIN / "memninja"
MEMNINJA_RUN = BIN / "memninja-run"
HEAVY_SOURCE = ROOT / "examples/heavy/heavy.cpp"
WITHOUT_PTRACE = (BIN / "without-syscall", 101)
ENVIRONMENT_AT_START = dict(os.environ)
OTHER_TOOLS = {"nvcc", "clang", "clang++", "rustc", "gfortran", "musl-gcc", "gn", "sccache", "distccd", "chromium"}
OTHER_TOOLS |= {"runsc", "qemu-x86_64-static"}
runs_all_tests = False


def need(*programs):
    if not runs_all_tests and (others := OTHER_TOOLS.intersection(map(str, programs))):
        pytest.skip(f"only `scripts/test --all` uses {', '.join(sorted(others))}")
    missing = [program for program in programs if not shutil.which(program)]
    if missing:
        pytest.skip(f"needs {', '.join(missing)}")


@cache
def ninja(version="1.13.2"):
    found = subprocess.run(
        [ROOT / "scripts/reference-ninja", version], env=ENVIRONMENT_AT_START, capture_output=True, text=True
    )
    if found.returncode != 0:
        pytest.skip(f"needs ninja {version}: {found.stderr}")
    return Path(found.stdout.strip())


def environment(variables):
    """This process's own, with `variables` set, or unset where they are None."""
    return {name: str(value) for name, value in (os.environ | variables).items() if value is not None}


def run(*command, cwd, check=True, timeout=600, **variables):
    done = subprocess.run(
        [str(word) for word in command],
        cwd=cwd,
        env=environment(variables),
        stdin=subprocess.DEVNULL,
        capture_output=True,
        text=True,
        errors="replace",
        timeout=timeout,
    )
    assert not check or done.returncode == 0, done.stdout + done.stderr
    return done


def in_mount_namespace(script):
    if os.geteuid() != 0:
        pytest.skip("needs the right to mount")
    return "unshare", "-m", "sh", "-ec", script


def moves_in(done):
    """How often a run of park-often held, parked or paged a process."""
    return int(re.search(r"parks=(\d+)", done.stderr)[1])


def wait_until(condition, timeout=30):
    deadline = time.monotonic() + timeout
    while not condition():
        assert time.monotonic() < deadline, "waited in vain"
        time.sleep(0.01)


def processes_in(directory, named=None):
    """The state letter of each live process that works in `directory`, by its id."""
    found = {}
    for entry in Path("/proc").glob("[0-9]*"):
        with suppress(OSError):
            if (entry / "cwd").readlink() == directory and named in (None, (entry / "comm").read_text().strip()):
                found[int(entry.name)] = (entry / "stat").read_text().rpartition(") ")[2][0]
    return found


def next_tick(directory):
    """Returns once the file system's clock has moved."""
    probe = directory / ".tick"
    probe.touch()
    before = probe.stat().st_mtime_ns
    while probe.stat().st_mtime_ns == before:
        time.sleep(0.001)
        probe.touch()
    probe.unlink()


class Project:
    """A directory to build in. Its `./c++` and `./nvcc` are `hog`, and so is `./tool`, which is no compiler."""

    def __init__(self, path):
        self.path = path
        self.outputs = []
        path.mkdir(parents=True)
        for name in ("c++", "nvcc", "tool"):
            (path / name).symlink_to(BIN / "hog")
        self.write("build.ninja", "rule run\n  command = $line\n  description = $out\n")

    def __truediv__(self, name):
        return self.path / name

    def write(self, name, text, executable=False):
        file = self.path / name
        file.parent.mkdir(parents=True, exist_ok=True)
        file.write_text(text)
        if executable:
            file.chmod(0o755)

    def edge(self, output, command, inputs="", pool=""):
        with (self / "build.ninja").open("a") as manifest:
            manifest.write(f"build {output}: run {inputs}\n  line = {command.replace('$', '$$')}\n  pool = {pool}\n")

    def hogs(self, count, mib, rise_ms=300, hold_ms=200, program="./c++", flags=""):
        for _ in range(count):
            name = f"job{len(self.outputs)}"
            self.outputs.append(f"{name}.o")
            self.edge(f"{name}.o", f"{program} {mib} {rise_ms} {hold_ms} {flags} -c {name}.cpp -o {name}.o")

    def compiles(self, count, compiler="g++"):
        """Real compiles, each of about 130 MiB."""
        for number in range(count):
            self.write(f"heavy{number}.cpp", f"#define PART {number}\n" + HEAVY_SOURCE.read_text())
            self.edge(f"heavy{number}.o", f"{compiler} -c heavy{number}.cpp -o heavy{number}.o", f"heavy{number}.cpp")

    def build(self, *arguments, tool=MEMNINJA, **options):
        return run(tool, *arguments, cwd=self.path, **options)

    def build_under(self, mib, *arguments, tool=MEMNINJA, **variables):
        return run_capped(mib, [tool, *arguments], self.path, environment(variables), timeout=600)

    def does_not_survive(self, mib, *arguments, tool, seconds=20, **variables):
        """For a build of a few seconds. Instead of killing it, the kernel may let it thrash for minutes."""
        done = run_capped(mib, [tool, *arguments], self.path, environment(variables), timeout=seconds)
        return done.oom_kills > 0 or done.returncode in (124, 137)

    def finishes_under(self, mib, *arguments, **options):
        """Builds with no kill by the kernel and no process left, and returns what was said on stderr."""
        done = self.build_under(mib, *arguments, **options)
        assert (done.returncode, done.oom_kills, done.left_running) == (0, 0, 0), done.stdout + done.stderr
        return done.stderr

    def script_under(self, mib, script, **variables):
        return self.build_under(mib, "-ec", script, tool="bash", MEMNINJA_PROGRAM=MEMNINJA, **variables)

    @contextmanager
    def building(self, *arguments, tool=MEMNINJA, **options):
        streams = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE, "text": True, "process_group": 0}
        with subprocess.Popen([tool, *arguments], cwd=self.path, **streams | options) as process:
            try:
                yield process
            finally:
                process.kill()

    def starts(self):
        """The output of each hog that has started."""
        return (self / "starts").read_text().split() if (self / "starts").exists() else []

    def is_complete(self):
        return all((self / output).exists() and (self / output).read_text() == "done" for output in self.outputs)

    def partial_outputs(self):
        return [output for output in self.outputs if (self / output).exists() and (self / output).read_text() != "done"]

    def forget_outputs(self):
        self.build("-t", "clean")
        (self / "starts").unlink(missing_ok=True)

    def report(self, *arguments):
        return json.loads(self.build("-t", "memory", "--json", *arguments).stdout)


class Terminal:
    """An interactive shell on a terminal of its own."""

    def __init__(self, directory):
        self.master, slave = pty.openpty()
        termios.tcsetwinsize(slave, (24, 160))
        shell = ["setsid", "--ctty", "bash", "--norc", "--noediting", "-i"]
        self.shell = subprocess.Popen(
            shell, cwd=directory, env=environment({"HISTFILE": ""}), stdin=slave, stdout=slave, stderr=slave
        )
        os.close(slave)
        self.seen = ""

    def __enter__(self):
        return self

    def __exit__(self, *_):
        self.hang_up()

    def type(self, keys):
        os.write(self.master, keys.encode())

    def expect(self, text):
        def has_come():
            while select.select([self.master], [], [], 0)[0]:
                self.seen += os.read(self.master, 65536).decode(errors="replace")
            return text in self.seen

        wait_until(has_come, 120)

    def hang_up(self):
        if self.shell.returncode is None:
            os.close(self.master)
            self.shell.wait(30)
