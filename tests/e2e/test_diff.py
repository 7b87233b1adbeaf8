"""Comparing runs."""

import random
from pathlib import Path
from xml.etree import ElementTree

import pytest
from harness import build, record, unspool
from staging import Samples, rows, stage
from test_flame import SVG, boxes

BEFORE = {"read": 4000, "index": 3000, "sort": 2000, "write": 1000}


def folded(path, counts):
    Path(path).write_text("".join(f"main;{name} {count}\n" for name, count in counts.items()))
    return path


def changes(*arguments):
    return [(row["symbol"], row["change"]) for row in rows("diff", *arguments)
            if row["change"] != "noise"]


def compare(before, after, *options):
    return changes(folded("a", before), folded("b", after), *options)


def test_a_function_made_twice_as_slow_ranks_first():
    record("-F", 3999, "-o", "first.data", build("phases.c"))
    record("-F", 3999, "-o", "second.data", "./phases")
    record("-F", 3999, "-o", "slower.data", build("phases.c", "-DSLOWDOWN=2"))
    assert "No significant change" in unspool("diff", "first.data", "second.data").stdout
    assert changes("first.data", "slower.data")[0] == ("build_index", "grew")
    assert changes("slower.data", "second.data")[0] == ("build_index", "shrank")


def test_sampling_error_alone_is_noise_among_many_functions():
    generator = random.Random(1)
    names, odds = [f"f{i}" for i in range(2000)], [1 / (i + 1) for i in range(2000)]

    def sampled():
        counts = dict.fromkeys(names, 0)
        for name in generator.choices(names, odds, k=30000):
            counts[name] += 1
        return counts
    for _ in range(5):
        assert compare(sampled(), sampled(), "--tolerance", 0) == []


@pytest.mark.parametrize("drift", [0.7, 1, 1.4])
def test_a_slower_machine_is_noise_and_hides_no_real_change(drift):
    after = {name: int(count * drift) for name, count in BEFORE.items()}
    assert compare(BEFORE, after) == []
    assert compare(BEFORE, {**after, "write": 2 * after["write"]}) == [("write", "grew")]


def test_what_drift_does_not_explain():
    assert compare({"only": 1000}, {"only": 2000}) == [("only", "grew")]
    assert len(compare(BEFORE, {name: 2 * count for name, count in BEFORE.items()})) == 4
    assert compare(BEFORE, {**BEFORE, "read": 4800}) == []
    assert compare(BEFORE, {**BEFORE, "read": 4800}, "--tolerance", 0) == [("read", "grew")]
    assert compare({**BEFORE, "old": 300}, {**BEFORE, "new": 200, "rare": 3}) == [
        ("old", "shrank"), ("new", "grew")]


def test_a_burst_of_interrupts_is_noise():
    assert compare(BEFORE, {**BEFORE, "read;handle_softirqs_[k]": 300}) == []
    assert compare(BEFORE, {**BEFORE, "read;sys_read_[k]": 1000}) == [("sys_read", "grew")]


def test_lost_samples_are_no_change():
    for path, count, lost in ("all", 2800, 0), ("lossy", 1900, 900), ("less", 900, 900):
        stage(Samples(("main",), count, event=2), path=path, lost=lost)
    assert changes("all", "lossy") == changes("lossy", "all") == []
    assert changes("all", "less") == [("main", "shrank")]
    assert "for 900 lost samples" in unspool("diff", "all", "lossy").stdout


def test_periods_in_folded_text_are_not_taken_for_samples():
    before = {f"f{i}": (1 + i % 3) * 1001001 for i in range(30)}
    assert compare(before, {**before, "f0": 4004004, "f1": 200200200}) == [("f1", "grew")]


def test_table_and_flame_graph():
    folded("a", {**BEFORE, "old": 500})
    folded("b", {**BEFORE, "index": 6000})
    lines = unspool("diff", "a", "b", "-o", "diff.svg").stdout.splitlines()
    assert lines[2].split() == "3,000 6,000 +3,000 +100.0% 28.6% → 46.2% grew index".split()
    fills = {title: box["fill"] for title, box in boxes(Path("diff.svg").read_text()).items()}
    assert fills["index (3,000 → 6,000, +100.0%)"] == "#f0604d"
    assert fills["old (500 → 0, gone)"] == "#5b9be6"
    assert fills["read (4,000 → 4,000, +0.0%, noise)"] == "#dedcd7"
    assert changes("a", "b", "--total", "--tolerance", 0)[1] == ("main", "grew")


def test_growing_inputs():
    paths = [folded(f"{n}.folded", {"linear": 400 * n, "square": 100 * n * n}) for n in (1, 2, 8)]
    lines = unspool("diff", "--label", "1k,2k", "--label", "8k", *paths, "-o", "chart.svg").stdout
    assert lines.split()[:3] == ["1k", "2k", "8k"]
    assert lines.splitlines()[2].split()[:3] == ["100", "400", "6,400"]
    points = {dot.find(f"{SVG}title").text: float(dot.get("cy"))
              for dot in ElementTree.parse("chart.svg").iter(f"{SVG}circle")}
    assert points["square, 8k: 6,400"] < points["linear, 8k: 3,200"] < points["square, 2k: 400"]
    assert points["square, 2k: 400"] == points["linear, 1k: 400"]


def test_unlike_runs_are_refused():
    stage(Samples(("main",)), path="time.data")
    stage(Samples(("main",), event=2), path="faults.data")
    assert "pick an event" in unspool("diff", "time.data", "faults.data", status=1).stderr
    assert "unspool fold" in unspool("diff", "time.data", folded("a", BEFORE), status=1).stderr
    assert "two recordings" in unspool("diff", "time.data", status=2).stderr
    assert "one label for each" in unspool("diff", "a", "a", "--label", "x", status=2).stderr
