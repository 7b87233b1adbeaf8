"""Each export, opened by the tool that it is for, has the totals of report."""

import json
import os
import re
import subprocess
import time
from collections import Counter
from pathlib import Path

import pytest
from harness import build, need, record, run, unspool
from staging import APP, WEB_TOOLS, Samples, browse, need_web_tools, rows, stage, stage_namesakes


@pytest.fixture(scope="module")
def real_recording(tmp_path_factory):
    folder = tmp_path_factory.mktemp("sorting")
    record("-e", "cpu-clock", "-o", folder / "perf.data",
           build("sorting.cc", "-g", compiler="g++", output=folder / "sorting"),
           env={**os.environ, "XDG_CACHE_HOME": str(folder)})
    return folder / "perf.data"


@pytest.fixture(params=["staged", "real"])
def recording(request):
    if request.param == "staged":
        stage(*APP, lost=7)
    else:
        Path("perf.data").symlink_to(request.getfixturevalue("real_recording"))


def export(format, *options):
    unspool("export", "--format", format, "-o", f"out.{format}", *options)
    return f"out.{format}"


def report(*options):
    return {row["symbol"]: (row["self"], row["total"])
            for row in rows("report", "--sort", "symbol", *options)}


def pprof(*options):
    need("go")
    return run("go", "tool", "pprof", "-symbolize=none", *options, export("pprof")).stdout


def test_pprof(recording):
    top = pprof("-top", "-unit=ns", "-nodefraction=0", "-nodecount=100000")
    found = re.findall(r"^ *(\d+)(?:ns)? +\S+% +\S+% +(\d+)ns +\S+% +(.*?)"
                       r"(?: \((?:partial-)?inline\))?$", top, re.MULTILINE)
    assert {name: (int(self), int(total)) for self, total, name in found} == report()


def test_pprof_has_mappings_inlines_lines_and_threads(real_recording):
    Path("perf.data").symlink_to(real_recording)
    raw = pprof("-raw")
    notes = run("readelf", "-n", real_recording.parent / "sorting").stdout
    assert f"/sorting {re.search('Build ID: (.*)', notes)[1]} [FN][FL][LN][IN]" in raw
    assert re.search(r"^ {13}\S.* /\S+:[1-9]\d*", raw, re.MULTILINE), "no location has two lines"
    assert "thread:[sorting]" in raw and "incomplete" in raw


def test_pprof_takes_the_program_for_the_main_binary():
    stage_namesakes()
    assert "File: app\n" in pprof("-top")


def annotate(*options):
    need("callgrind_annotate")
    result = run("callgrind_annotate", "--auto=no", "--threshold=100", "--show-percs=no",
                 *options, export("callgrind"))
    assert not result.stderr
    found = re.findall(r"^ *([\d,]+)  [^:\n]+:(.*) \[[^]]*\]+$", result.stdout, re.MULTILINE)
    return {name: int(cost.replace(",", "")) for cost, name in found if cost != "0"}


def graph_report():
    """As report(), with the names of a call graph."""
    table = rows("report")
    counts = Counter(row["symbol"] for row in table)
    return {row["symbol"] + f" ({row['dso']})" * (counts[row["symbol"]] > 1):
            (row["self"], row["total"]) for row in table}


def test_callgrind(recording):
    expected = graph_report()
    assert annotate() == {name: self for name, (self, _) in expected.items() if self}
    assert annotate("--inclusive=yes") == {name: total for name, (_, total) in expected.items()}


def test_callgrind_counts_mutual_recursion_once_beside_the_sources():
    Path("ping.c").write_text("""
        volatile char pages[100][4096];
        void pong(int);
        void ping(int n) { if (n) pong(n); else for (int i = 0; i < 100; i++) pages[i][0] = 1; }
        void pong(int n) { ping(n - 1); }
        int main(void) { ping(3); }""")
    run("gcc", "-g", "ping.c", "-o", "ping")
    record("-e", "page-faults", "-c", 1, "./ping")
    assert annotate("--inclusive=yes")["ping"] == report()["ping"][1]


def dot():
    """The nodes with their self and total weights, and the edges with their labels."""
    need("dot")
    graph = json.loads(run("dot", "-Tjson", export("dot")).stdout)
    names = [node["label"].split("\\n")[0] for node in graph["objects"]]
    weights = [tuple(map(int, re.findall(r"\d+", node["tooltip"]))) for node in graph["objects"]]
    return dict(zip(names, weights)), sorted(
        (names[edge["tail"]], names[edge["head"]], edge["label"].strip())
        for edge in graph["edges"])


def test_dot(recording):
    drawn, _ = dot()
    expected = graph_report()
    assert "main" in drawn
    for label, weights in drawn.items():
        start, was_cut, _ = label.partition("…")
        assert weights in [each for name, each in expected.items()
                           if name == label or (was_cut and name.startswith(start))], label


def test_dot_has_every_call_but_the_faintest():
    stage(*APP, Samples(("main", "copy"), 4), Samples(("main", "visit")),
          Samples(("main", "faint"), 9), Samples(("main", "idle"), 986))
    drawn, edges = dot()
    assert edges == [
        ("[incomplete: frame pointers only]", "render", "2.5%"), ("_start", "main", "87.5%"),
        ("_start", "work", "10.0%"), ("main", "copy", "0.2%"), ("main", "idle", "49.3%"),
        ("main", "parse", "30.0%"), ("main", "render", "5.0%"), ("parse", "copy", "20.0%"),
        ("render", "copy", "5.0%"), ("visit", "walk", "10.0%"), ("walk", "visit", "10.0%"),
        ("walk", "walk", "10.0%"), ("work", "walk", "10.0%")]
    assert set(drawn) == {name for edge in edges for name in edge[:2]}


def test_speedscope():
    stage(*APP)
    shown = {name.strip(): (self.split()[0], total.split()[0])
             for total, self, name in browse("speedscope", export("speedscope"))}
    assert shown == {name: tuple(f"{weight / 1e6:.2f}ms" if weight else "0.00ns" for weight in pair)
                     for name, pair in report("--tid", 10).items()}


@pytest.mark.parametrize("event", ["cpu-clock", "page-faults"])
def test_firefox(event, tmp_path_factory):
    need_web_tools()
    stage(*APP)
    sessions = tmp_path_factory.mktemp("fx")
    environment = {**os.environ, "PROFILER_CLI_SESSION_DIR": str(sessions)}
    tool = WEB_TOOLS / ".bin" / "profiler-cli"

    def ask(*arguments, status=0):
        return run(tool, *arguments, "--session", "test", env=environment, status=status)
    # Its own "load" gives the server half a second to start, which a busy machine misses.
    server = subprocess.Popen([tool, "--daemon", export("firefox", "-e", event),
                               "--session", "test"], env=environment)
    try:
        deadline = time.monotonic() + 60
        # A question that comes before the session is announced deletes it.
        while (not (sessions / "current.txt").exists()
               or ask("thread", "select", "t-0", status=None).returncode):
            assert server.poll() is None and time.monotonic() < deadline
            time.sleep(0.2)
        listing = json.loads(ask("thread", "functions", "--json").stdout)
    finally:
        server.kill()
        server.wait()
    unit = 1000000 if event == "cpu-clock" else 1
    assert {row["name"]: (row["selfSamples"] * unit, row["totalSamples"] * unit)
            for row in listing["functions"]} == report("--tid", 10, "-e", event)


def test_an_unknown_format_is_refused():
    assert "pprof, speedscope" in unspool("export", "--format", "png", status=2).stderr
