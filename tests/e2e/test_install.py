"""Each way of installing gives programs that do the main job."""

import hashlib
import sys
import tarfile
import zipfile
from pathlib import Path

import pytest
from rig import BIN, MEMNINJA, ROOT, Terminal, need, ninja, run


def does_the_main_job(prefix, project):
    project.compiles(4)
    # Even two of them do not fit, so memory is short however unevenly they share the cores.
    done = project.build_under(250, ninja(), "-j4", tool=prefix / "bin/memninja-run")
    assert (done.returncode, done.oom_kills) == (0, 0) and "memory was short" in done.stderr
    return (prefix / "share/man/man1/memninja.1").exists()


def test_cmake_install(project, tmp_path, limits):
    run("cmake", "--install", BIN.parent, "--prefix", tmp_path / "my prefix", cwd=tmp_path)
    assert does_the_main_job(tmp_path / "my prefix", project)


def test_a_debian_package(project, tmp_path, limits):
    need("cpack", "dpkg-deb")
    run("cpack", "-B", tmp_path, cwd=BIN.parent)
    run("dpkg-deb", "-x", next(tmp_path.glob("memninja_*.deb")), "root", cwd=tmp_path)
    assert does_the_main_job(tmp_path / "root/usr", project)


def test_the_wheel_needs_no_library_and_brings_no_ninja(project, wheel, venv, limits):
    assert does_the_main_job(venv, project)
    assert "NEEDED" not in run("readelf", "-d", venv / "bin/memninja", cwd=venv).stdout
    assert not [name for name in zipfile.ZipFile(wheel).namelist() if "ninja" in Path(name).parts]


@pytest.mark.slow
@pytest.mark.parametrize("source", ["{}", "git+file://{}"])
def test_pip_install_from_source(project, checkout, tmp_path, limits, source):
    run(sys.executable, "-m", "venv", "venv", cwd=tmp_path)
    run(tmp_path / "venv/bin/pip", "install", source.format(checkout), cwd=tmp_path, timeout=1200)
    assert does_the_main_job(tmp_path / "venv", project)


def archive(path, files):
    """Laid out like a release. Returns the options that pin it."""
    with tarfile.open(path, "w") as tar:
        for name, source in files.items():
            tar.add(source, f"release/{name}")
    digest = hashlib.sha256(path.read_bytes()).hexdigest()
    return [f"-DMEMNINJA_{path.stem}_URL={path}", f"-DMEMNINJA_{path.stem}_SHA256={digest}"]


@pytest.mark.long
def test_without_system_libraries_it_takes_hash_checked_archives(tmp_path):
    # The system's headers stand in for the releases, and an empty file for the code of SQLite and LZ4.
    (tmp_path / "empty").touch()
    include = Path("/usr/include")
    releases = {
        "BOOST": {"boost/version.hpp": include / "boost/version.hpp"},
        "CLI11": {"include/CLI": include / "CLI"},
        "JSON": {"include/nlohmann": include / "nlohmann"},
        "LZ4": {"lib/lz4.h": include / "lz4.h", "lib/lz4.c": tmp_path / "empty"},
        "SPDLOG": {"include/spdlog": include / "spdlog", "include/spdlog/fmt/bundled": include / "fmt"},
        "SQLITE": {"sqlite3.h": include / "sqlite3.h", "sqlite3.c": tmp_path / "empty"},
    }
    pins = [option for name, files in releases.items() for option in archive(tmp_path / f"{name}.tar", files)]
    configure = [
        "cmake",
        "-GNinja",
        f"-DCMAKE_MAKE_PROGRAM={MEMNINJA}",
        "-DBUILD_TESTING=OFF",
        "-DMEMNINJA_SYSTEM_LIBRARIES=OFF",
        *pins,
    ]

    run(*configure, "-B", tmp_path / "good", cwd=ROOT)
    run(MEMNINJA, "sqlite3", "lz4", "src/CMakeFiles/memninja_base.dir/base/diagnostics.cpp.o", cwd=tmp_path / "good")
    assert "_deps/spdlog-src/include/spdlog/logger.h" in run(MEMNINJA, "-t", "deps", cwd=tmp_path / "good").stdout
    tampered = run(*configure, f"-DMEMNINJA_JSON_SHA256={'0' * 64}", "-B", tmp_path / "bad", cwd=ROOT, check=False)
    assert tampered.returncode != 0 and "does not match" in " ".join((tampered.stdout + tampered.stderr).split())


def test_the_man_page_renders(tmp_path):
    need("man")
    done = run("man", "--warnings", "-l", ROOT / "packaging/memninja.1", cwd=tmp_path)
    assert "MEMNINJA_MEMORY" in done.stdout and not done.stderr


@pytest.mark.parametrize(
    "shell, set_up",
    [
        ("bash --norc", "source {}/completion.bash"),
        ("zsh -f", "mkdir f; cp {}/completion.zsh f/_memninja; fpath+=(f); autoload compinit; compinit -uD"),
    ],
)
def test_completion(project, shell, set_up):
    need(shell.split()[0])
    project.edge("some-target", "echo target was built")
    with Terminal(project.path) as terminal:
        terminal.type(f"PS1='ready'$((6*7)) PATH={BIN}:$PATH exec {shell}\n")
        terminal.expect("ready42")
        terminal.type(set_up.format(ROOT / "packaging") + "; echo loaded$((6*7))\n")
        terminal.expect("loaded42")
        terminal.type("memninja some-t\t\n")
        terminal.expect("target was built")
        terminal.type("memninja -t timel\t\n")
        terminal.expect("wrote timeline.html")
        terminal.type("memninja -t memory --mark\tsome-t\t\n")
        terminal.expect("| File | Peak |")
        terminal.type("memninja -t profiles li\t\n")
        terminal.expect("heaviest  project")
