"""Random graphs under random edits, failures and interruptions: the same commands run and the same files are left."""

import random
import re

import pytest
from rig import MEMNINJA, Project, next_tick, ninja

# step NAME KIND OUTPUT... -- INPUT...
STEP = """#!/bin/sh
name=$1 kind=$2; shift 2
outputs=; while [ "$1" != -- ]; do outputs="$outputs $1"; shift; done; shift
echo $name >> ran
[ -e fail.$name ] && exit 3
[ $kind = gcc ] || [ $kind = depfile ] && echo "$name: header" > $name.d && set -- "$@" header
content=$(cat "$@" /dev/null 2>/dev/null | cksum)
sleep 0.005
for output in $outputs; do
  [ $kind = restat ] && [ "$(cat $output 2>/dev/null)" = "$content" ] || echo "$content" > $output
done
[ -e interrupt.$name ] && kill -INT $PPID && exec sleep 5
exit 0
"""
BINDINGS = {
    "plain": "",
    "restat": "  restat = 1\n",
    "gcc": "  deps = gcc\n  depfile = {0}.d\n",
    "depfile": "  depfile = {0}.d\n",
    "rsp": "  rspfile = {0}.rsp\n  rspfile_content = words\n",
}
SOURCES = ["s0", "s1", "s2", "header"]


def random_edges(rng):
    known, edges = SOURCES[:3], {}
    for number in range(rng.randint(4, 12)):
        name = f"n{number}"
        explicit, implicit, order_only = (
            " ".join(rng.sample(known, rng.randint(*span))) for span in ((1, 2), (0, 1), (0, 1))
        )
        inputs = f"{explicit} | {implicit} || {order_only}"
        if rng.random() < 0.2:
            edges[name] = f"build {name}: phony {inputs}\n"
            known.append(name)
            continue
        kind = rng.choice([*BINDINGS, "restat"])
        outputs = [name] + [f"dir/{name}b"] * (rng.random() < 0.3)
        validation = f" |@ {rng.choice(known)}" * (rng.random() < 0.2)
        line = f"exec ./step {name} {kind} {' '.join(outputs)} -- {explicit} {implicit}"
        edges[name] = (
            f"build {' '.join(outputs)}: run {inputs}{validation}\n{BINDINGS[kind].format(name)}  line = {line}\n"
        )
        known += outputs
    return edges


def play(seed, tool, project):
    rng = random.Random(seed)
    edges = random_edges(rng)
    rules = (project / "build.ninja").read_text()
    project.write("step", STEP, executable=True)
    for source in SOURCES:
        project.write(source, source)

    history = []
    for turn in range(7):
        next_tick(project.path)
        for marker in [*project.path.glob("fail.*"), *project.path.glob("interrupt.*"), *project.path.glob("ran")]:
            marker.unlink()
        name, source = rng.choice(list(edges)), rng.choice(SOURCES)
        change = rng.choice(["edit", "touch", "remove", "command", "fail", "interrupt"])
        if change in ("edit", "fail", "interrupt"):
            project.write(source, str(turn))
            project.write(f"{change}.{name}", "")
        elif change == "touch":
            (project / source).touch()
        elif change == "remove":
            (project / name).unlink(missing_ok=True)
        elif "line =" in edges[name]:
            edges[name] = edges[name][:-1] + " none\n"
        project.write("build.ninja", rules + "".join(edges.values()))
        next_tick(project.path)

        # What has run when an interrupt comes depends on the order, so then only one edge's inputs are built.
        target = [name] if change == "interrupt" or rng.random() < 0.2 else []
        done = project.build("-k0", "-j1" if change == "interrupt" else "-j3", *target, tool=tool, check=False)
        files = {
            str(file.relative_to(project.path)): sorted(file.read_text().splitlines())
            for file in project.path.rglob("*")
            if file.is_file() and not file.is_symlink() and not file.name.startswith(".")
        }
        history.append((change, done.returncode, re.findall(r"ninja: (.*)", done.stdout), files))
    return history


@pytest.mark.parametrize("seed", range(25))
def test_random_history(seed, tmp_path):
    assert play(seed, MEMNINJA, Project(tmp_path / "ours")) == play(seed, ninja(), Project(tmp_path / "theirs"))
