"""Functions of one name in different files."""

import json
import re

import pytest
from harness import need, run, unspool
from staging import browse, rows, stage_namesakes
from test_exports import annotate, export

MS = 1000000
WEIGHTS = {"libx.so": (1 * MS, 6 * MS), "liby.so": (8 * MS, 8 * MS)}


@pytest.fixture(autouse=True)
def recording(own_directory):
    stage_namesakes()


def works(*arguments):
    return [(row["dso"], row["self"] // MS, row["total"] // MS) for row in rows(*arguments)
            if row["symbol"] == "work" and row["total"]]


def test_tables_and_trees():
    assert works("report") == [("liby.so", 8, 8), ("libx.so", 1, 6)]
    assert works("report", "--tree") == works("callees", "main") == [
        ("libx.so", 1, 6), ("liby.so", 5, 5), ("liby.so", 3, 3)]
    assert works("callers", "work") == [("libx.so, liby.so", 9, 9), ("libx.so", 5, 5)]
    heading = unspool("callers", "work").stdout
    assert "66.7% is work in libx.so\n 88.9% is work in liby.so" in heading


def test_fold_prints_each_line_once():
    assert unspool("fold").stdout.splitlines() == [
        f"app;_start;main;work {4 * MS}", f"app;_start;main;work;work {5 * MS}"]


def test_page():
    unspool("flame", "-o", "flame.html")
    assert [row for row in browse("functions", "flame.html") if "work" in row] == [
        "88.9% | 8.0 ms | 88.9% | 8.0 ms | work | liby.so",
        "11.1% | 1.0 ms | 66.7% | 6.0 ms | work | libx.so"]


def test_callgrind():
    selves, totals = annotate(), annotate("--inclusive=yes")
    for file, weights in WEIGHTS.items():
        assert (selves[f"work ({file})"], totals[f"work ({file})"]) == weights


def test_dot():
    need("dot")
    drawn = {node["label"].split("\\n")[0]: tuple(map(int, re.findall(r"\d+", node["tooltip"])))
             for node in json.loads(run("dot", "-Tjson", export("dot")).stdout)["objects"]}
    assert {file: drawn[f"work ({file})"] for file in WEIGHTS} == WEIGHTS


def test_speedscope_and_firefox():
    def load(format):
        return json.loads(unspool("export", "--format", format).stdout)
    assert [frame["file"] for frame in load("speedscope")["shared"]["frames"]
            if frame["name"] == "work"] == list(WEIGHTS)
    [thread] = load("firefox")["threads"]
    assert thread["funcTable"]["name"].count(thread["stringArray"].index("work")) == 2
