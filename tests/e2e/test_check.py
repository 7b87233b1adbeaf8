"""`unspool check`, the reference engines, and how whole the stacks of real programs are."""

import json

import pytest

from harness import TESTS, build, fold, has_chain, is_whole, need, record, share, unspool
from truth.stepping import need_gmp, need_x86_64

WORKLOADS = TESTS.parent / "bench/workloads"
ROOT = "reached the root"
QUICKLY = ("-e", "cpu-clock:u", "-F", 2000)
REAL_PROGRAMS = {
    "sqlite3": ("sqlite3", ":memory:", f".read '{WORKLOADS / 'queries.sql'}'"),
    "python3": ("/usr/bin/python3", WORKLOADS / "interpreter.py", 1.5),
    "g++": ("g++", "-O2", "-S", WORKLOADS / "templates.cc"),
}


def check(*arguments):
    return json.loads(unspool("check", "--json", *arguments).stdout)


def assert_no_conflict(against):
    """But where there is no CFI: there they follow a stale frame pointer, past the true caller."""
    for row in against["rows"]:
        if row["kind"] == "conflict" or row["ours"]["stop"] == row["theirs"]["stop"] == ROOT:
            span = ",".join(f"{(row['time'] + margin) / 1e9:.6f}" for margin in (-2000, 2000))
            ours = unspool("script", "--methods", "--tid", row["tid"], "--time", span).stdout
            assert "[analysis]" in ours, (row, ours)


@pytest.fixture(scope="module")
def chains(tmp_path_factory):
    return build("chains.c", "-pthread", "-fno-stack-clash-protection",
                 output=tmp_path_factory.mktemp("chains") / "chains")


@pytest.mark.parametrize("program", REAL_PROGRAMS)
def test_real_program_is_whole_and_agrees_with_libdw(program):
    need(REAL_PROGRAMS[program][0])
    record("--raw", "--", *REAL_PROGRAMS[program])
    result, against = check(), check("--against", "libdw")
    assert result["whole"] >= 0.995 * result["samples"] > 0, result["rows"]
    assert against["both_whole"] > 0.9 * against["samples"]
    assert_no_conflict(against)


def test_incomplete_stacks_are_grouped_and_explained(chains):
    record("--no-stack-reads", *QUICKLY, "sh", "-c",
           f"for c in work untouched_frame work; do {chains} $c; done")
    result, stacks = check(), fold()
    assert result["whole"] == sum(count for stack, count in stacks.items() if is_whole(stack))
    assert result["whole"] + sum(row["samples"] for row in result["rows"]) == result["samples"]
    row = result["rows"][0]
    assert (row["reason"], row["function"], row["file"]) == (
        "stack page not resident", "untouched_frame", str(chains))
    assert "never touched" in row["remedy"]
    assert result["methods"]["sampled"] == result["samples"]
    assert sum(result["methods"].values()) == sum(
        count * (len(stack) - 1 - (not is_whole(stack)))
        for stack, count in fold("--no-inline").items())

    text = unspool("check").stdout
    assert text.startswith(f"{result['whole']:,} of {result['samples']:,} stacks are whole")
    assert "stack page not resident  untouched_frame" in text
    assert row["remedy"] in " ".join(text.split())


@pytest.mark.parametrize("engine", ["libunwind", "libdw"])
@pytest.mark.parametrize("case, reason", [
    ("in_nested_signals", None), ("in_threads", None), ("on_alternate_stack", "other stack"),
    ("deeper_than_the_copy", "stack copy too short"),
    ("untouched_frame", "stack page not resident")])
def test_reference_engine_gives_our_chain_and_reason(chains, engine, case, reason):
    need_x86_64()
    record("--raw", "--no-stack-reads", *QUICKLY, chains, case)
    against, result = check("--against", engine), check("--unwinder", engine)
    assert against["same"] > 0.95 * against["samples"], against["rows"]
    assert_no_conflict(against)
    if reason:
        assert result["rows"][0]["reason"] == reason
        assert result["rows"][0]["samples"] > 0.8 * result["samples"]
    else:
        assert result["whole"] > 0.95 * result["samples"]


@pytest.mark.parametrize("engine", ["unspool", "libunwind", "libdw"])
def test_every_engine_notices_a_missing_file(chains, engine, tmp_path):
    record("--raw", *QUICKLY, chains, "work")
    (tmp_path / "empty").mkdir()
    row = check("--unwinder", engine, "--symfs", "empty")["rows"][0]
    assert (row["reason"], row["file"]) == ("file missing", str(chains))


def test_differences_are_listed():
    need_x86_64()
    need_gmp()
    record("--raw", *QUICKLY, build("factorials.c", "-lgmp"), 8000, 200)
    result = check("--against", "libdw")
    assert len(result["rows"]) == result["samples"] - result["same"] > 50
    assert result["ours_longer"] > 10 and result["theirs_longer"] == 0
    # A few end in the program's PLT instead.
    row = [row for row in result["rows"] if "libgmp" in str(row["last_shared"])][-1]
    assert row["kind"] == "ours_longer"
    assert row["ours"]["stop"] == ROOT and row["theirs"]["next"] is None
    chain = (row["ours"]["next"]["function"], row["last_shared"]["function"])
    assert share(fold(), lambda stack: has_chain(stack, *chain)) > 0
    text = unspool("check", "--against", "libdw", "--limit", 3).stdout
    assert f"({len(result['rows']) - 3:,} more; --limit 0 shows all)" in text
    assert check("--against", "libdw", "--pid", 1)["samples"] == 0


def test_what_cannot_be_compared_is_refused(chains):
    record(*QUICKLY, chains, "work")
    assert "--raw" in unspool("check", "--against", "libdw", status=1).stderr
    record("--raw", *QUICKLY, chains, "work")
    assert "--kernel-stack copy" in unspool("check", "--against", "kernel", status=1).stderr
    assert "libunwind, libdw or kernel" in unspool("check", "--against", "gdb", status=2).stderr
    assert "--hide" in unspool("check", "--against", "libdw", "--hide", "x", status=2).stderr
