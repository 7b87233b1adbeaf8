"""Exact counts, off-CPU time, and the totals of other tools' recordings."""

import csv
import os
import re
from pathlib import Path

import pytest

import synthetic as s
from harness import build, is_whole, perf_record, record, unspool
from recording import (beneath, check_sleepers, check_thread_pages, need_kernel_access,
                       ordinary_user, recorder, started, stat, wait_until, weights)

PUBLIC = Path(os.environ.get("UNSPOOL_PERF_DATA", "/nonexistent"))
RUNS = int(os.environ.get("UNSPOOL_COUNT_RUNS", 5))


@pytest.fixture
def thread_pages():
    return build("thread_pages.c", "-pthread")


@pytest.mark.parametrize("through", [[], ["sh", "-c", '"$0"; true']])
def test_every_thread_gets_its_own_counts(thread_pages, through):
    need_kernel_access()
    for _ in range(RUNS):
        result = record("-e", "minor-faults", "-e", "context-switches", *through, thread_pages)
        check_thread_pages(stat(), result.stdout)


def test_an_ordinary_user_gets_counts():
    with ordinary_user() as as_user:
        result = as_user("record", "-e", "minor-faults", build("thread_pages.c", "-pthread"))
        check_thread_pages(stat(), result.stdout)
        assert "minor-faults: in user space only" in unspool("stat").stdout


def test_a_lone_thread_has_its_count_while_it_runs_on():
    record("-e", "page-faults", "--duration", 0.2, "sh", "-c", "/bin/true; exec sleep 0.6")
    totals = stat()
    counts = [thread["counts"]["page-faults"] for thread in totals["threads"]]
    assert all(counts) and sum(counts) == totals["events"][0]["count"]


def counts_by_name():
    return [(row["comm"], *row["counts"].values()) for row in stat()["threads"]]


def test_an_exec_by_a_second_thread_leaves_no_false_count():
    record("-e", "page-faults", build("thread_exec.c", "-pthread"), input="")
    assert {(name, bool(count)) for name, count in counts_by_name()} == {
        ("thread_exec", False), ("bystander", True)}
    assert stat()["events"][0]["count"]


def test_an_exec_by_a_second_thread_of_a_running_process_leaves_no_false_count():
    with started(build("thread_exec.c", "-pthread")) as target:
        with recorder("-e", "task-clock", "-p", target.pid) as process:
            wait_until(Path("perf.data").exists)
            target.stdin.close()
            assert process.wait(60) == 0
    assert [count for _, count in counts_by_name()] == [None] * 3
    assert stat()["events"][0]["count"] > 340e6


@pytest.mark.parametrize("through", [[], ["sh", "-c", '"$0"; true']])
def test_a_program_that_the_kernel_hides_is_explained_and_has_no_count(through):
    with ordinary_user() as as_user:
        program = build("last_calls.c")
        program.chmod(0o111)
        message = as_user("record", "-e", "page-faults", *through, program).stderr
        assert "run for longer" not in message
        for text in message, unspool("stat").stderr, unspool("report", status=None).stderr:
            assert "at the exec of last_calls" in text and "unreadable" in text
        assert stat()["events"][0]["count"] is None
        assert [(name, bool(count)) for name, count in counts_by_name()] == (
            [("sh", True)] * bool(through) + [("last_calls", False)])


def test_a_thousand_processes_all_have_rows():
    record("-e", "page-faults", "-c", 1000, "sh", "-c", "for i in $(seq 1000); do (:) & done; wait")
    counts = [thread["counts"]["page-faults"] for thread in stat()["threads"]]
    assert len(counts) > 1000 and all(counts)


def test_the_table_and_csv_have_one_column_for_each_event(thread_pages):
    record("-e", "minor-faults,major-faults", thread_pages)
    totals = stat()
    assert not unspool("stat", "--csv", "-o", "counts.csv").stdout
    rows = list(csv.reader(Path("counts.csv").read_text().splitlines()))
    assert rows[0] == ["thread", "pid", "tid", "minor-faults", "major-faults"]
    assert rows[1:-1] == [[str(value) for value in (row["comm"], row["pid"], row["tid"],
                                                    *row["counts"].values())]
                          for row in totals["threads"]]
    assert rows[-1] == ["total", "", "", *(str(event["count"]) for event in totals["events"])]
    table = unspool("stat").stdout.replace(",", "").splitlines()
    assert [line.split() for line in table[:len(rows)]] == [list(filter(None, row)) for row in rows]


def test_filters_pick_rows_and_columns(thread_pages):
    record("-e", "minor-faults,major-faults", thread_pages)
    [event] = stat("-e", "minor-faults", "--comm", "touch-1000,touch-2000")["events"]
    assert event["count"] == pytest.approx(3000, abs=40)
    assert stat("--time", "1,")["events"][0]["count"] is None
    assert "no event 'cycles'" in unspool("stat", "-e", "cycles", status=1).stderr


def test_without_thread_counts_the_total_is_still_exact(thread_pages):
    record("--no-thread-counts", "-e", "minor-faults", thread_pages)
    totals = stat()
    assert totals["events"][0]["count"] == pytest.approx(15250, abs=250)
    assert all(thread["counts"]["minor-faults"] is None for thread in totals["threads"])
    assert "total by the counter" in unspool("stat").stdout


def test_perfs_recording_has_samples_and_no_counts(thread_pages):
    perf_record("-e", "minor-faults", "-c", 100, thread_pages)
    assert stat()["events"][0]["count"] is None
    title = unspool("stat").stdout.splitlines()[0]
    assert "minor-faults (samples)" in title and "minor-faults (period sum)" in title


def test_a_shared_counter_is_scaled_and_marked():
    Path("perf.data").write_bytes(s.as_file([
        s.count(1, 1000, 400, 100), s.count(2, 70, 100, 100), s.count(3, 0, 100, 0),
        s.count(-1, 1070, 600, 200)]))
    totals = stat()
    assert [(*row["counts"].values(), bool(row["scaled"])) for row in totals["threads"]] == [
        (4000, True), (70, False)]
    assert (totals["events"][0]["count"], totals["events"][0]["scaled"]) == (3210, True)
    table = unspool("stat").stdout
    assert "*4,000" in table and "*70" not in table and "* scaled" in table
    assert "(scaled)" in unspool("stat", "--csv").stdout


@pytest.mark.parametrize("is_throttled, stops, count", [
    (True, True, None), (True, False, 70), (False, True, 70)])
def test_a_total_that_stood_still_while_throttled_is_not_shown(is_throttled, stops, count):
    total = bytearray(s.count(-1, 70))
    total[36] = 4 * stops  # its flags
    throttle = s.sideband(5, s.words(2, 1, 1), 1, 2)
    Path("perf.data").write_bytes(s.as_file([throttle] * is_throttled + [bytes(total)]))
    assert stat()["events"][0]["count"] == count


CLOCK, FAULTS = 0, 2


@pytest.mark.parametrize("event, flags, forks, total, cause", [
    (CLOCK, s.INHERIT, 300, s.count(-1, 220000), None),
    (CLOCK, s.INHERIT, 300, s.count(-1, 400000), "fresh period"),
    (CLOCK, s.INHERIT, 3, s.count(-1, 400000), "timer fired late"),
    (CLOCK, s.INHERIT, 300, s.count(-1, 400000, lost=150), "samples were lost"),
    (CLOCK, s.INHERIT | s.EXCLUDE_KERNEL, 3, s.count(-1, 400000), "time in the kernel"),
    (CLOCK, 0, 300, s.count(-1, 400000), "idle CPU"),
    (FAULTS, s.INHERIT, 3, s.count(-1, 200000, 10, 5), "share a hardware counter"),
    (FAULTS, s.INHERIT | s.FREQUENCY, 3, s.count(-1, 400000), "adjusting its period"),
], ids=lambda value: "" if isinstance(value, bytes) else None)
def test_what_went_unsampled_gets_a_cause_that_can_explain_it(event, flags, forks, total, cause):
    records = [s.fork(1, 2 + i, 1) for i in range(forks)] + [s.sample(1, 2, [9], period=1000)] * 200
    attrs = [s.attr(event, s.SAMPLE_ID_ALL | flags)]
    Path("perf.data").write_bytes(s.as_file(records + [total], attrs))
    message = unspool("report").stderr
    assert ("unsampled" in message) == bool(cause)
    assert not cause or re.search(f"50% of the \\w+ count .* went unsampled: .*{cause}", message)


@pytest.mark.parametrize("flags", [["--off-cpu"], ["--off-cpu", "--raw"], ["-e", "off-cpu"]])
def test_off_cpu_time_is_charged_to_the_sleeper(flags):
    need_kernel_access()
    result = record(*flags, build("sleepers.c", "-pthread"))
    stacks = weights("-e", "off-cpu")
    check_sleepers(stacks, result.stdout, tolerance=0.05)
    assert beneath(stacks, "compete", "[preempted]") > 30e6
    assert all(is_whole(stack) for stack in stacks if "main" in stack)
    off_cpu = stat()["events"][-1]
    assert off_cpu["count"] is None and off_cpu["period_sum"] == sum(stacks.values())


def test_a_thread_that_is_still_asleep_counts_up_to_the_end():
    need_kernel_access()
    record("-e", "off-cpu", "--duration", 0.3, "sleep", 0.8)
    assert 0.2e9 < sum(weights().values()) < 0.7e9


def public_rows():
    if not (PUBLIC / "expected.tsv").exists():
        return [pytest.param(None, marks=pytest.mark.skip("UNSPOOL_PERF_DATA is not set"))]
    rows = csv.DictReader((PUBLIC / "expected.tsv").read_text().splitlines(), delimiter="\t")
    return [pytest.param(row, id=row["file"]) for row in rows]


@pytest.mark.parametrize("row", public_rows())
def test_public_recordings_have_perfs_totals_also_when_unwound(row):
    expected = sorted(filter(None, row["per_event_name_samples_period"].split("; ")))
    unspool("unwind", "-i", PUBLIC / row["file"], "-o", "unwound.data")
    for path in PUBLIC / row["file"], "unwound.data":
        events = stat("-i", path)["events"]
        assert sum(event["samples"] for event in events) == int(row["samples"])
        assert sum(event["period_sum"] for event in events) == int(row["period_sum"])
        if "hybrid" in row["file"]:  # perf keeps the kinds of core apart
            assert events[0]["name"] == "cycles:ppp"
            events = stat("-i", path, "-e", "cpu_core/cycles/")["events"]
        assert expected == sorted("{name} {samples} {period_sum}".format(**event)
                                  for event in events if event["samples"])


@pytest.mark.parametrize("command", ["stat", "fold"])
def test_damaged_samples_are_told(command):
    whole = s.sample(1, 5, [0x1000])
    without_chain = s.record(9, whole[8:-16], s.USER)
    Path("perf.data").write_bytes(s.as_file([whole, without_chain, without_chain]))
    assert "2 damaged samples were left out" in unspool(command).stderr
    assert stat()["events"][0]["samples"] == 1


def test_sample_that_waited_for_its_chain_brings_back_no_old_name():
    records = [s.comm(5, "sh", 1), s.sample(5, 2, kernel=[1 << 63], cookie=7),
               s.comm(5, "program", 3, is_exec=True), s.sample(5, 4, [0x1000])]
    deferring = s.attr(flags=s.SAMPLE_ID_ALL | s.DEFER_CALLCHAIN)
    Path("perf.data").write_bytes(s.as_file(records, [deferring]))
    assert stat("--comm", "program")["events"][0]["samples"] == 2
