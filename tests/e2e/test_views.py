"""report, callers, callees, fold and script."""

import csv
import fcntl
import io
import json
import os
import pty
import re
import struct
import subprocess
import termios
from pathlib import Path

import pytest
from harness import UNSPOOL, build, need_sampling, record, unspool
from staging import APP, BASE, FUNCTION_SIZE, TEXT, Samples, rows, stage

MS = 1000000


def weights(table, *keys):
    return {tuple(row[key] for key in keys): (row["self"] // MS, row["total"] // MS)
            for row in table}


def outline(table):
    return [(row["depth"], row["symbol"], row["site"], row["total"] // MS) for row in table]


def chain_from(table, index):
    end = index + 1
    while end < len(table) and table[end]["depth"] == table[end - 1]["depth"] + 1:
        end += 1
    return [row["symbol"] for row in table[index:end]]


@pytest.mark.parametrize("event", ["page-faults", "cache-misses"])
def test_callers_of_memcpy_split_80_to_20(event):
    need_sampling()
    if event == "cache-misses" and unspool("record", "-e", event, "true", status=None).returncode:
        pytest.skip("this machine cannot count cache misses")
    record("-e", event, "-c", 37 if event == "page-faults" else 1009, build("copies.c", "-g"))
    table = rows("callers", "memcpy")
    assert table[0]["samples"] >= (2000 if event == "page-faults" else 500)
    callers = {row["symbol"]: i for i, row in enumerate(table) if row["depth"] == 1}
    for name, percent, chain in (("load_images", 80, ["open_album", "main"]),
                                 ("load_index", 20, ["main"])):
        assert abs(100 * table[callers[name]]["total"] / table[0]["total"] - percent) < 2
        found = chain_from(table, callers[name])
        assert found[1:1 + len(chain)] == chain and found[-1] == "_start"
        assert re.fullmatch(r"copies\.c:\d+", table[callers[name]]["site"])
    assert rows("callers", "memmove")[0]["total"] == table[0]["total"]
    lines = rows("report", "--sort", "srcline,symbol")
    assert any(row["symbol"] == "load_images" and "copies.c:" in row["srcline"] for row in lines)


def test_report_counts_recursion_once():
    stage(*APP, lost=7)
    document = json.loads(unspool("report", "--json").stdout)
    assert (document["samples"], document["incomplete"], document["lost"]) == (1000, 50, 7)
    table = weights(document["rows"], "symbol")
    assert list(table)[0] == ("copy",)
    assert table["copy", ] == (500, 500) and table["parse", ] == (200, 600)
    assert table["walk", ] == (200, 200) and table["main", ] == (50, 750)
    assert rows("report", "--total")[0]["symbol"] == "_start"


def test_report_groups_by_any_keys():
    stage(*APP)
    assert weights(rows("report", "-s", "comm,tid"), "comm", "tid") == {
        ("app", 10): (800, 800), ("worker", 11): (200, 200)}
    assert weights(rows("report", "-s", "pid"), "pid") == {(10,): (1000, 1000)}
    assert weights(rows("report", "-s", "comm,symbol"), "comm", "symbol")["app", "_start"] == (
        0, 750)
    assert "the keys are" in unspool("report", "-s", "colour", status=2).stderr
    table = list(csv.DictReader(io.StringIO(unspool("report", "--csv").stdout)))
    assert (table[0]["Function"], table[0]["Self"]) == ("copy", "500000000")


def test_callers_tell_call_sites_apart():
    stage(*APP)
    assert [row for row in outline(rows("callers", "copy")) if row[0] == 1] == [
        (1, "parse", "+0x4", 300), (1, "parse", "+0x8", 100), (1, "render", "+0x0", 100)]
    assert outline(rows("callers", "copy", "--no-sites"))[1] == (1, "parse", None, 400)
    assert weights(rows("callers", "parse"), "symbol")["main", ] == (200, 600)


def test_callees_and_recursion():
    stage(*APP)
    assert outline(rows("callees", "parse")) == [
        (0, "parse", None, 600), (1, "copy", "+0x4", 300), (1, "copy", "+0x8", 100)]
    assert weights(rows("callees", "walk"), "symbol") == {("walk",): (200, 200)}
    assert [(row["symbol"], row["total"] // MS) for row in rows("callers", "walk")] == [
        (name, 200) for name in ("walk", "visit", "walk", "work", "_start")]


def test_tree_as_text():
    stage(*APP)
    text = unspool("report", "--tree", "--min-percent", 12).stdout
    assert [line.replace("perf.data.program", "").rstrip() for line in text.splitlines()[1:]] == [
        "100.0%           1.00 s  all",
        " 80.0%         800.0 ms  ├─ app",
        " 75.0%         750.0 ms  │  _start",
        " 75.0%   5.0%  750.0 ms  │  main",
        " 60.0%  20.0%  600.0 ms  │  parse",
        " 40.0%  40.0%  400.0 ms  │  copy",
        " 20.0%         200.0 ms  └─ worker",
        " 20.0%         200.0 ms     _start",
        " 20.0%         200.0 ms     work",
        " 20.0%         200.0 ms     walk",
        " 20.0%         200.0 ms     visit",
        " 20.0%  20.0%  200.0 ms     walk ×2",
        "(2 more below 12%; --min-percent 0 shows all)"]


def test_names_match_short_or_full_and_near_ones_are_listed():
    stage(Samples(("main", "_ZNSt6vectorIiSaIiEE9push_backERKi")), Samples(("main", "parse")),
          Samples(("main", "_ZNSt6vectorIlSaIlEE9push_backERKl"), 2))
    full = "std::vector<int, std::allocator<int> >::push_back(int const&)"
    for name, samples in (("std::vector::push_back", 3), (full, 1)):
        for options in ((), ("--full-names",)):
            assert rows("callers", name, *options)[1]["samples"] == samples
    assert full in unspool("callers", "std::vector<int>::push_back", status=1).stderr
    assert "near matches: std::vector::push_back" in unspool("callers", "push", status=1).stderr
    assert "near matches: parse" in unspool("callees", "Prase", status=1).stderr
    assert "'unspool report' lists" in unspool("callers", "nothing", status=1).stderr


def test_an_instance_needs_no_return_type_or_parameters():
    stage(Samples(("main", "_ZN2ns3numILi40EEEvv")), Samples(("main", "_ZN2ns3numILi80EEEvv"), 2))
    for name in "ns::num<40>", "ns::num<40>()", "void ns::num<40>()":
        assert rows("callers", name)[0]["samples"] == 1
    unspool("callers", "num<40>", status=1)


def test_a_near_match_is_listed_once():
    stage(Samples(("one", "__move_1")), Samples(("__move_2",), 0), program="app")
    # The last symbol becomes an alias of the first, with the name of the second.
    one, last = (struct.pack("<Q", BASE + TEXT + i * FUNCTION_SIZE) for i in (1, 3))
    image = Path("app").read_bytes()
    Path("app").write_bytes(image.replace(last, one).replace(b"__move_2", b"__move_1"))
    assert unspool("callers", "move", status=1).stderr.endswith("near matches: __move_1\n")


def test_the_option_that_removed_a_function_is_named():
    stage(*APP)
    assert "with --hide: no sample" in unspool("callers", "copy", "--hide", "py", status=1).stderr
    assert "with --no-inline: no" in unspool("callees", "none", "--no-inline", status=1).stderr


def test_fold_merges_call_sites_and_sorts():
    stage(*APP)
    lines = unspool("fold", "--weight", "samples").stdout.splitlines()
    assert re.fullmatch(r"app;\[incomplete: [^]]+\];render 50", lines[0])
    assert lines[1:] == ["app;_start;main 50", "app;_start;main;parse 200",
                         "app;_start;main;parse;copy 400", "app;_start;main;render;copy 100",
                         "worker;_start;work;walk;visit;walk;walk 200"]


def test_script_has_perfs_layout(tmp_path):
    stage(Samples((("main", 3), "leaf")), Samples(("leaf",), period=37, event=2))
    program = tmp_path / "perf.data.program"
    assert unspool("script").stdout.split("\n\n")[0].splitlines() == [
        "app    10     0.001000:    1000000 cpu-clock: ",
        f"\t          401020 leaf+0x0 ({program})",
        f"\t          401013 main+0x3 ({program})",
        f"\t          401000 _start+0x0 ({program})"]
    assert "37 page-faults: " in unspool("script").stdout
    assert f"leaf+0x0 ({program}) [" in unspool("script", "--methods").stdout


def on_terminal(columns, *arguments, **variables):
    master, slave = pty.openpty()
    fcntl.ioctl(slave, termios.TIOCSWINSZ, struct.pack("4H", 24, columns, 0, 0))
    subprocess.run([UNSPOOL, *arguments], stdout=slave, check=True,
                   env={**os.environ, "TERM": "xterm", "NO_COLOR": "", **variables})
    os.close(slave)
    with os.fdopen(master, "rb", buffering=0) as terminal:
        text = b""
        try:
            while block := terminal.read(4096):
                text += block
        except OSError:  # how a terminal ends
            pass
    return text.decode()


def test_a_narrow_terminal_keeps_the_main_share_of_each_event():
    stage(Samples(("main", "a_function_with_a_long_name")), Samples(("main",), event=2))
    wide, narrow = (on_terminal(columns, "report", "-e", "cpu-clock,page-faults", NO_COLOR="1")
                    for columns in (120, 62))
    assert "Total%" in wide and "Total%" not in narrow
    assert narrow.count("Self%") == 2 and max(map(len, narrow.splitlines())) <= 62


def test_tables_fit_the_terminal_and_have_colour_only_there():
    stage(Samples(("main", "long_" * 40)), Samples(("main", "界" * 60)))
    assert "\033[1m" in on_terminal(72, "report")
    plain = on_terminal(72, "report", NO_COLOR="1")
    assert "\033" not in plain and plain.count("…") == 2
    assert max(len(line) + line.count("界") for line in plain.splitlines()) == 72
    piped = unspool("report").stdout
    assert "\033" not in piped and "long_" * 40 in piped
