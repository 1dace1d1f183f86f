"""What only a whole machine can show, in a QEMU guest: cgroup v2, group kills, swap and earlyoom."""

import shutil

import pytest
from rig import BIN, ENVIRONMENT_AT_START, MEMNINJA, MEMNINJA_RUN, ROOT, need, ninja, run

POD = """
mkdir -p /sys/fs/cgroup/pod/build && cd /sys/fs/cgroup/pod
echo 300M > memory.max; echo 1 > memory.oom.group; cd /job
in_pod() { sh -c 'echo $$ > /sys/fs/cgroup/pod/build/cgroup.procs; exec "$@"' sh "$@"; }
"""
AWAIT_OUTPUTS = 'until [ "$(cat *.out)" = donedonedonedone ]; do sleep 0.3; done 2>/dev/null'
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
    project.hogs(8, 100, 600, 300)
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


def test_a_lone_job_runs_from_disk_or_fails_only_where_the_kernel_would_kill_it(project, in_guest):
    project.edge("fits", "./c++ 280 2000 300 -c a.cpp -o fits")
    project.edge("big", "./c++ 400 3000 300 -c b.cpp -o big")
    output = in_guest(
        1024,
        POD
        + """
in_pod memninja fits && echo "fits: $(kills)"
in_pod memninja big; echo "too big: $? $(kills) $(ls big)"
mke2fs /dev/nvme0n1 && mkdir /disk && mount /dev/nvme0n1 /disk
TMPDIR=/disk in_pod memninja big; echo "from disk: $? $(kills) $(cat big)"
""",
    )
    assert "fits: 0" in output and "too big: 137 0 \n" in output and "b.cpp does not fit" in output
    assert "from disk: 0 0 done" in output


def test_an_ordinary_user_under_yama(project, in_guest):
    project.hogs(4, 100, 600, 300)
    project.write("script", "for n in 1 2 3 4; do (./c++ 100 600 300 -c $n.cpp -o $n.out &); done; " + AWAIT_OUTPUTS)
    output = in_guest(
        1024,
        POD
        + """
mkdir -p /etc; echo user:x:1000:1000::/tmp:/bin/sh > /etc/passwd; chmod 777 / /job /tmp; chmod 666 /dev/null
as_user() { rm -f *.o starts; in_pod su user -c "cd /job; $*" 2>&1; }
echo 1 > /proc/sys/kernel/yama/ptrace_scope
as_user ./memninja -j4 | grep -o '[1-4] parked.*0 retries' && echo "scope 1: $(kills) $(cat *.o) $(wc -l < starts)"
as_user ./memninja-run sh script | grep -o '[1-4] parked' && echo "orphans: $(kills) $(cat *.out)"
echo 2 > /proc/sys/kernel/yama/ptrace_scope; rm -rf /tmp/.cache
as_user ./memninja -j4 | grep -o ' 0 parked' && echo "scope 2: $(kills) $(cat *.o)"
""",
        MEMNINJA_RUN,
    )
    for line in (f"scope 1: 0 {'done' * 4} 4", f"orphans: 0 {'done' * 4}", f"scope 2: 0 {'done' * 4}"):
        assert line in output


def test_swap_that_the_cgroup_may_use_only_in_part(project, in_guest):
    project.hogs(1, 450, 5000)
    script = """
mke2fs /dev/nvme0n1 && mkdir /disk && mount /dev/nvme0n1 /disk
dd if=/dev/zero of=/disk/swap bs=1M count=170 && mkswap /disk/swap && swapon /disk/swap
echo 100M > /sys/fs/cgroup/pod/memory.swap.max
TMPDIR=/disk in_pod memninja; echo "built: $? $(kills) $(cat job0.o)"
"""
    assert "built: 0 0 done" in in_guest(1024, POD + script)


def test_a_kernel_that_lets_nobody_reach_protected_pages(project, in_guest, monkeypatch):
    monkeypatch.setenv("IN_VM_OPTIONS", "proc_mem.force_override=never")
    output = in_guest(
        512, 'park-often 1 99 self-checking 1 300; echo "status: $?"', BIN / "park-often", BIN / "self-checking"
    )
    assert "status: 0" in output and "parks=0" not in output
