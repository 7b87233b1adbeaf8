"""Options of the views that do not apply, contradict each other, or leave nothing."""

from pathlib import Path

import pytest
from harness import fold, unspool
from staging import APP, Samples, rows, stage


@pytest.mark.parametrize("command, message", [
    ("fold --vmlinux missing", "--vmlinux: missing is missing"),
    ("report --vmlinux perf.data", "--vmlinux: perf.data is not"),
    ("report --json --csv", "only one of"), ("report --csv --json", "only one of"),
    ("diff - -", "only once")])
def test_wrong_usage(command, message):
    stage(*APP)
    assert message in unspool(*command.split(), input="main 1\n", status=2).stderr


@pytest.mark.parametrize("command, option, reason", [
    ("diff", "--input", "without -i"), ("stat", "--focus", "no stacks"),
    ("check", "--hide", "does not apply")])
def test_help_lists_no_option_that_is_refused(command, option, reason):
    assert reason in unspool(command, option, "x", status=2).stderr
    assert option not in unspool(command, "--help").stdout


def test_a_thread_with_a_comma_in_its_name():
    stage(*APP, Samples(("main",), comm="app,b", tid=12))
    assert fold("--comm", r"none,app\,b") == {("app,b", "_start", "main"): 1}


def test_hide_spares_the_first_frame_of_folded_text():
    Path("folded").write_text("app;main;apply 1\n")
    assert {row["symbol"] for row in rows("diff", "folded", "folded", "--total", "--hide", "app")
            } == {"app", "main"}


def test_every_row_of_files_has_a_name():
    stage(*APP)
    program, marker = (row["dso"] for row in rows("report", "--sort", "dso"))
    assert program == "perf.data.program" and marker.startswith("[incomplete: ")


@pytest.mark.parametrize("command, message", [
    ("report --comm none", "--comm kept none of the 1,000 samples\n"),
    ("fold --pid 1 --tid 10 -e page-faults", "--pid and --tid kept none of the 10 samples\n"),
    ("check --focus none", "--focus kept none of the 1,000 samples\n"),
    ("script --time 5,", "--time kept none of the 1,010 samples, which run from 0.001000 to 1.01"),
    ("stat --comm none", "--comm kept none of the 1,010 samples\n"),
    ("flame -i folded --focus none", "--focus kept none of the 2 stacks\n")])
def test_an_empty_view_is_explained(command, message):
    stage(*APP)
    Path("folded").write_text("main 1\nmain;work 5\n")
    assert message in unspool(*command.split()).stderr
    assert "kept none" not in unspool(command.split()[0], "--pid", 10).stderr


def test_no_verdict_on_an_empty_side():
    stage(*APP, path="full")
    stage(Samples(("main",), 2), path="other")
    for paths in ("full", "other"), ("other", "full"):
        result = unspool("diff", *paths, "--comm", "worker", status=1)
        assert "none of the 2 samples" in result.stderr and "other has no samples" in result.stderr
        assert not result.stdout
