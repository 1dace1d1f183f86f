"""-t memory, timeline, simulate and profiles."""

import json
import re
import shutil
import stat

import pytest
from rig import MEMNINJA, MEMNINJA_RUN, need, run, wait_until

MARKUP = "</script><img src=x onerror=document.title='ran'>"


@pytest.fixture
def built(project):
    project.hogs(1, 120, 100, 300)
    project.hogs(3, 60, 100, 300)
    project.build("-j4", SECRET="value-of-a-variable")
    return project


def render(project, page, *flags):
    need("chromium")
    browser = ["chromium", "--headless", "--no-sandbox", "--disable-gpu", f"--user-data-dir={project / 'browser'}"]
    offline = ["--disable-background-networking", "--host-resolver-rules=MAP * ~NOTFOUND"]
    document = run(*browser, *offline, *flags, "--dump-dom", (project / page).as_uri(), cwd=project.path).stdout
    return re.sub(r"<script.*?</script>", "", document, flags=re.S)


def test_memory_lists_the_heaviest_first_and_can_be_a_gate(built):
    report = built.report()
    heaviest = report["jobs"][0]
    assert report["version"] == 1 and len(report["jobs"]) == 4
    assert (heaviest["output"], heaviest["runs"], heaviest["process"]) == ("job0.o", 1, "c++")
    assert 120 << 20 <= heaviest["peak_bytes"] < 125 << 20

    built.build()
    assert "job0.o" in built.build("-t", "memory", "--fail-above", "1 GB").stdout.splitlines()[1]
    gate = built.build("-t", "memory", "--fail-above=100M", check=False)
    assert gate.returncode == 1 and gate.stderr.count("above") == 1


def test_a_job_that_was_interrupted_is_listed(project):
    project.edge("out", "./c++ 100 5 60000 -o out & sleep 1.5; kill -INT $PPID; kill $!; sleep 5")
    assert project.build(check=False).returncode == 130
    (job,) = project.report()["jobs"]
    assert job["peak_bytes"] > 50 << 20 and job["outcome"] == "killed"
    assert "did not finish" in project.build("-t", "simulate").stderr


def test_the_record_is_private_and_holds_no_environment(built):
    record = built / ".memninja_record"
    assert stat.S_IMODE(record.stat().st_mode) == 0o600 and "value-of-a-variable" not in record.read_text()


def test_no_secret_of_a_command_is_kept(project):
    secrets = "--token=SECRET -DKEY=SECRET -fplugin-arg-a-key=SECRET https://me:SECRET@example.invalid/x"
    project.write("build.ninja", "rule run\n  command = TOKEN=SECRET $line\n")
    project.edge("a.o", f"./c++ 20 5 50 -O2 -c a.cpp -o a.o {secrets}")
    project.edge("b", f"false {secrets}")
    project.build("ninja", "-k0", tool=MEMNINJA_RUN, check=False)
    project.build("sh", "-c", f"./c++ 20 5 300 -c b.cpp {secrets}; :", tool=MEMNINJA_RUN)
    for arguments in ("timeline -o t.html", "timeline -o t.json", "profiles export p.json"):
        project.build("-t", *arguments.split())
    kept = [project / name for name in ("t.html", "t.json", "p.json", ".memninja_record")]
    kept += [file for file in (project.path.parent / "cache").rglob("*") if file.is_file()]
    assert [file for file in kept if b"SECRET" in file.read_bytes()] == []
    assert "c++ -O2 a.cpp" in (project / "t.json").read_text()


def test_the_chrome_trace_has_jobs_and_a_memory_counter(project):
    # The jobs stay until all have peaked, since on busy cores they do not grow in step.
    project.hogs(4, 75, 100, 60_000)
    with project.building("-j4") as build:
        wait_until(lambda: project.build("-t", "memory", check=False).stdout.count("75 MiB  running") == 4)
        build.terminate()
        build.wait(30)
    project.build("-t", "timeline", "-o", "trace.json")
    events = json.loads((project / "trace.json").read_text())["traceEvents"]
    assert {event["name"] for event in events if event["ph"] == "X"} == set(project.outputs)
    assert max(event["args"]["used"] for event in events if event["ph"] == "C") > 280 << 20


@pytest.mark.parametrize("tool, page", [("timeline", "timeline.html"), ("browse", ".memninja_browse.html")])
def test_a_page_shows_names_as_text(project, tool, page):
    project.edge(MARKUP.replace(" ", "$ "), f'true "{MARKUP}"')
    project.build()
    project.build("-t", tool)
    document = render(project, page)
    assert "&lt;/script&gt;&lt;img" in document and "<title>Build" in document


def test_the_page_takes_50000_jobs(built):
    header, *lines = (built / ".memninja_record").read_text().splitlines()
    job = next(line for line in map(json.loads, lines) if "runs" in line)
    with (built / ".memninja_record").open("w") as record:
        print(header, file=record)
        for n in range(50_000):
            job["runs"][0] |= {"from": n / 16, "to": n / 16 + 1}
            print(json.dumps(job | {"job": n, "output": f"{n}.o", "kib": [1000]}), file=record)
    built.build("-t", "timeline")
    document = render(built, "timeline.html")
    assert "50000 jobs in" in document and document.count("<tr") == 201


def test_simulate_answers_what_if(built):
    # The four jobs ran side by side, but how evenly depends on the machine's load.
    record = [json.loads(line) for line in (built / ".memninja_record").read_text().splitlines()]
    for job in (line for line in record if "runs" in line):
        job |= {"seconds": 0.4, "kib": [max(job["kib"])] * 4, "stages": []}
    built.write(".memninja_record", "".join(json.dumps(line) + "\n" for line in record))
    answer = json.loads(built.build("-t", "simulate", "--json", "--memory=100M,1G", "-j1", "-j4").stdout)
    times = {(row["memory_bytes"] >> 20, row["jobs"]): row["warm_seconds"] for row in answer["predictions"]}
    seconds = [job["seconds"] for job in built.report()["jobs"]]
    assert times[100, 1] is None
    assert times[1024, 1] == pytest.approx(sum(seconds), rel=0.02) and times[1024, 4] == pytest.approx(
        max(seconds), rel=0.02
    )
    assert 120 << 20 < answer["least_memory_bytes"] < 140 << 20
    # All four at once take 300 MiB, and the scheduler wants some room above that.
    assert 280 << 20 < answer["enough_memory_bytes"] < 450 << 20
    assert "least memory that finishes" in built.build("-t", "simulate").stdout


@pytest.mark.parametrize("way", ["import", "variable"])
def test_profiles_make_a_first_build_warm(built, way):
    built.build("-t", "profiles", "export", "profiles.json")
    built.forget_outputs()
    elsewhere = {"XDG_CACHE_HOME": built / "elsewhere"}
    if way == "import":
        assert "imported 4 profiles" in built.build("-t", "profiles", "import", "profiles.json", **elsewhere).stdout
    else:
        elsewhere["MEMNINJA_PROFILES"] = "profiles.json"
    # The profiles show that the jobs cannot all reach their peaks, so one is held long before the limit.
    done = built.build("-j4", "--memory=200M", "-d", "memory", **elsewhere)
    assert int(re.search(r"hold .* (\d+) MiB free", done.stderr)[1]) > 60 and "retrying" not in done.stderr


def test_bad_or_wrong_profiles_cost_a_message_or_time(built, limits):
    exported = json.loads(built.build("-t", "profiles", "export").stdout)
    for profile in exported["profiles"]:
        profile |= {"kib": [4_000_000_000], "seconds": 1e7}
    built.write("wrong.json", json.dumps(exported))
    built.write("bad.json", "{")
    assert "bad.json" in built.build("-t", "profiles", "import", "bad.json", check=False).stderr
    for name in ("bad.json", "wrong.json"):
        built.forget_outputs()
        # Without a limit it would claim the machine from the builds of other tests.
        done = built.build_under(500, MEMNINJA_PROFILES=name, XDG_CACHE_HOME=built / f"cache-{name}")
        assert done.returncode == 0 and built.is_complete()


def test_the_tools_outlive_the_directory_of_a_run(project, tmp_path):
    project.hogs(2, 20, 5, 50)
    run(MEMNINJA_RUN, "sh", "-c", "ninja job0.o && ninja job1.o", cwd=project.path)
    shutil.rmtree(project.path)
    assert len(json.loads(run(MEMNINJA, "-t", "memory", "--json", cwd=tmp_path).stdout)["jobs"]) == 2
    assert "wrote" in run(MEMNINJA, "-t", "timeline", cwd=tmp_path).stdout
    assert "first build" in run(MEMNINJA, "-t", "simulate", "--last-run", cwd=tmp_path).stdout


def test_the_page_has_a_verdict_the_real_limit_and_what_differs_in_the_names(project, limits):
    for size in (64, 96, 128):
        project.edge(f"flash_fwd_hdim{size}_sm80.o", f"./c++ 120 300 300 -c a{size}.cpp")
    project.finishes_under(200, "-j3")
    project.build("-t", "timeline")
    document = render(project, "timeline.html")
    assert "Memory held this build back. Twice the memory would save" in document and "200 MiB" in document
