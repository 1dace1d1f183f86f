"""What only a whole machine can show, in a QEMU guest: cgroup v2, group kills, swap and earlyoom."""

import shutil

import pytest
from rig import BIN, ENVIRONMENT_AT_START, MEMNINJA, ROOT, need, ninja, run

POD = """
mkdir -p /sys/fs/cgroup/pod/build && cd /sys/fs/cgroup/pod
echo 300M > memory.max; echo 1 > memory.oom.group; cd /job
in_pod() { sh -c 'echo $$ > /sys/fs/cgroup/pod/build/cgroup.procs; exec "$@"' sh "$@"; }
"""
KILLS = "kills() { awk '/^oom_kill/ {print $2}' /proc/vmstat; }\n"


@pytest.fixture
def in_guest(project):
    need("qemu-system-x86_64", "busybox", "cpio")

    def boot(mib, script, *programs):
        for name in ("c++", "nvcc", "tool"):
            (project / name).unlink()
        for name, program in {"c++": BIN / "hog", "tool": BIN / "hog", "memninja": MEMNINJA, "ninja": ninja()}.items():
            shutil.copy(program, project / name)
        for program in programs:
            shutil.copy(shutil.which(program), project.path)
        cache = ENVIRONMENT_AT_START.get("XDG_CACHE_HOME")
        return run(
            ROOT / "scripts/in-vm", mib, project.path, KILLS + script, cwd=project.path, XDG_CACHE_HOME=cache
        ).stdout

    return boot


def test_a_group_kill_under_cgroup_v2_never_comes(project, in_guest):
    # The host may hold up the guest's processor that memninja is on, while jobs grow on the other.
    project.hogs(8, 100, 1500, 300)
    output = in_guest(
        1024,
        POD
        + """
in_pod memninja -j8 && echo "plain: $(kills) $(cat *.o)"
rm -r *.o /root/.cache
echo max > /sys/fs/cgroup/pod/memory.max; echo 300M > /sys/fs/cgroup/pod/memory.high
in_pod memninja -j8 && echo "high: $(grep high /sys/fs/cgroup/pod/memory.events)"
rm -r *.o /root/.cache
echo 300M > /sys/fs/cgroup/pod/memory.max; echo max > /sys/fs/cgroup/pod/memory.high
in_pod ./unshare --cgroup memninja -j8 && echo "namespace: $(kills)"
rm *.o; in_pod ninja -j8 || echo "ninja: $?"
""",
        "unshare",
    )
    for line in (f"plain: 0 {'done' * 8}", "high: high 0", "namespace: 0", "ninja: 137"):
        assert line in output


def test_a_small_machine_without_a_limit(project, in_guest):
    project.hogs(8, 100, 600, 300)
    output = in_guest(450, 'memninja -j8 && echo "ours: $(kills)"; rm *.o; ninja -j8 || echo "ninja died"')
    assert "ours: 0" in output and "ninja died" in output


def test_swap_is_left_to_a_lone_job_that_needs_it(project, in_guest):
    project.hogs(6, 100, 600, 300)
    project.edge("big.o", "./c++ 420 3000 100 -c big.cpp -o big.o")
    output = in_guest(
        1024,
        POD
        + f"""
mkswap /dev/nvme0n1 && swapon /dev/nvme0n1
swapped() {{ awk '/^pswpout/ {{print ($2 > 2000 ? "yes" : "no")}}' /proc/vmstat; }}
in_pod memninja -j8 {" ".join(project.outputs)} && echo "many: $(swapped)"
in_pod memninja && echo "lone: $(swapped) $(kills)"
""",
    )
    assert "many: no" in output and "lone: yes 0" in output


def test_a_kill_by_earlyoom_is_a_retry(project, in_guest):
    need("earlyoom")
    project.hogs(3, 200, 1500, 2500)
    output = in_guest(
        1024, 'earlyoom -m 55 -s 100 -r 0 & sleep 1; memninja -j3 && echo "built: $(cat *.o)"', "earlyoom"
    )
    assert "sending SIGTERM" in output and "was killed" in output and "built: donedonedone" in output
