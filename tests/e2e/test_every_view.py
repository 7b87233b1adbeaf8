"""What must hold for all outputs: hostile names, deep stacks, odd recordings, failing writes."""

import csv
import gzip
import io
import json
import os
import re
import resource
import signal
import subprocess
from pathlib import Path
from xml.etree import ElementTree

import pytest
from harness import UNSPOOL, need, run, unspool
from staging import APP, Samples, browse, rows, stage

FORMATS = ("pprof", "speedscope", "firefox", "callgrind", "dot")


def commands(function, path="perf.data"):
    """Every view. Those that end in -o and a name write that file."""
    single = [["report"], ["report", "--json", "-s", "comm,pid,tid,dso,symbol,srcline"],
              ["report", "--csv", "-s", "comm,dso,symbol"], ["report", "--tree"],
              ["callers", "--min-percent=0", "--", function], ["callees", "--json", "--", function],
              ["annotate", "--", function], ["annotate", "--json", "--", function],
              ["fold"], ["script", "--methods", "--lines"],
              ["flame", "-o", "out.svg"], ["flame", "-o", "out.html"],
              *(["export", "--format", format, "-o", f"out.{format}"] for format in FORMATS)]
    return [[name, "-i", path, *rest] for name, *rest in single] + [
        ["diff", path, path], ["diff", "--json", path, path], ["diff", path, path, "-o", "two.svg"],
        ["diff", path, path, path, "-o", "three.svg"]]


def output_of(command):
    """Runs a view, and checks that its output is well formed."""
    result = unspool(*command, text=False)
    data = Path(command[-1]).read_bytes() if command[-2] == "-o" else result.stdout
    if command[-1] == "out.pprof":
        return gzip.decompress(data).decode(errors="replace")
    text = data.decode()
    assert not re.search("[\0-\10\13-\37\x7f-\x9f\u202e]", text + result.stderr.decode()), command
    if command[-1].endswith(".svg"):
        ElementTree.fromstring(data)
    elif "--json" in command or command[-1] in ("out.speedscope", "out.firefox"):
        json.loads(text)
    return text


HOSTILE = {
    "</script><script>alert`1`</script>": None,
    "]]><img src=x onerror=alert`2`>": None,
    "<!--<script>": None,
    "a\"b'c &amp; \\N\\": None,
    "semi;colon, 12": None,
    "=1+1": None,
    "%s%n": None,
    "two\nlines\r": "two\ufffdlines\ufffd",
    "\033[31mred\u202e": "\ufffd[31mred\ufffd",
    "bad\udcff\udcc0": "bad\ufffd\ufffd",
}
SHOWN = {shown or name for name, shown in HOSTILE.items()}


@pytest.fixture
def hostile():
    stage(*(Samples(("main", name), 5, comm=name[:12], tid=10 + i)
            for i, name in enumerate(HOSTILE)), program="<b>\"\n;\033")


def test_hostile_names_break_no_output(hostile):
    for command in commands("main"):
        command.insert(1, "--full-names")
        text = output_of(command)
        if "--csv" in command:
            table = list(csv.reader(io.StringIO(text)))
            assert {row[6].lstrip("'") for row in table} >= SHOWN
            assert not any(cell.startswith("=") for row in table for cell in row)
        elif command[0] == "fold":
            assert [line.count(";") for line in text.splitlines()] == [3] * len(HOSTILE)
    assert {row["symbol"] for row in rows("report", "--full-names")} >= SHOWN


def test_hostile_labels_and_titles(hostile):
    label = "<a>\033\udcff'"
    Path(label).symlink_to("perf.data")
    for command in commands(label, label)[-4:]:
        assert "\ufffd\ufffd" in output_of(command)
    assert "&lt;a&gt;\ufffd" in output_of(["flame", "--title", label, "-o", "out.html"])


@pytest.mark.parametrize("path", ["out.svg", "out.html"])
def test_hostile_names_are_text_in_a_browser(hostile, path):
    unspool("flame", "--full-names", "-o", path)
    assert {re.sub(r" \(.*%\)$", "", text) for text in browse("names", path)} >= SHOWN


def test_hostile_names_are_text_to_graphviz(hostile):
    need("dot")
    svg = run("dot", "-Tsvg", input=unspool("export", "--format", "dot", "--full-names").stdout)
    assert set(ElementTree.fromstring(svg.stdout).itertext()) >= SHOWN


def test_deep_stacks_give_output_in_proportion():
    """A record holds 8,000 addresses at most, so folded text supplies the deepest."""
    depth = 8000
    stage(*(Samples(("main", *("ping", "pong") * (depth // n), "leaf")) for n in (2, 3, 4)))
    for command in commands("leaf"):
        assert len(output_of(command)) < 1000 * depth, command
    Path("deep").write_text(f"{';'.join(['f'] * 100000)} 1\n")
    assert len(output_of(["diff", "deep", "deep", "-o", "two.svg"])) < 400 * 100000


def test_a_fork_at_every_level_does_not_indent_without_end():
    stage(*(Samples(("walk",) * depth + ("leaf",)) for depth in range(1, 500)))
    lines = unspool("report", "--tree", "--min-percent", 0).stdout.splitlines()
    assert len(lines) > 990 and max(map(len, lines)) < 140


def test_filters_that_leave_nothing():
    stage(*APP)
    for name, *rest in commands("main"):
        needs_samples = name.startswith(("call", "diff", "annotate"))
        result = unspool(name, "--tid", 99, *rest, status=int(needs_samples))
        assert "0 samples" in result.stderr and "parse" not in result.stdout


def test_a_full_disk_is_an_error():
    stage(*APP)

    def limit_files():
        signal.signal(signal.SIGXFSZ, signal.SIG_IGN)
        resource.setrlimit(resource.RLIMIT_FSIZE, (64, 64))
    for command in commands("main"):
        if command[-2] == "-o":
            Path(command[-1]).write_text("earlier")
        with open("printed", "w") as printed:
            result = subprocess.run([UNSPOOL, *command], stdout=printed, stderr=subprocess.PIPE,
                                    text=True, preexec_fn=limit_files)
        assert result.returncode == 1 and "File too large" in result.stderr, command
        if command[-2] == "-o":
            assert [path.read_text() for path in Path().glob(f"{command[-1]}*")] == ["earlier"]


@pytest.mark.parametrize("handler", [signal.SIG_DFL, signal.SIG_IGN])
def test_a_closed_pipe_ends_quietly(handler):
    stage(*APP)
    for command in ("script", "flame", "report"):
        reader, writer = os.pipe()
        os.close(reader)
        result = subprocess.run([UNSPOOL, command], stdout=writer, stderr=subprocess.PIPE,
                                text=True, restore_signals=handler == signal.SIG_DFL)
        os.close(writer)
        assert result.stderr == unspool(command).stderr


def public_recordings():
    folder = Path(os.environ.get("UNSPOOL_PERF_DATA", ""))
    if not (folder / "expected.tsv").is_file():
        return [pytest.param(None, marks=pytest.mark.skip("UNSPOOL_PERF_DATA names no folder"))]
    with open(folder / "expected.tsv") as table:
        names = {row["file"] for row in csv.DictReader(table, delimiter="\t")}
    return [pytest.param(folder / name, id=name) for name in sorted(names)]


@pytest.mark.parametrize("path", public_recordings())
def test_every_view_runs_on_a_public_recording(path):
    document = json.loads(unspool("report", "--json", "-i", path).stdout)
    assert sum(row["self"] for row in document["rows"]) == document["weight"]
    function = document["rows"][0]["symbol"] if document["rows"] else None
    for command in commands(function, str(path)):
        if None not in command:
            text = output_of(command)
        if command[0] == "fold":
            assert sum(int(line.split()[-1]) for line in text.splitlines()) == document["weight"]
