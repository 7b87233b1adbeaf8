"""Stacks that the kernel's copy does not cover are read, and the thread comes to no harm."""

import json
import os
import re
import signal
import subprocess
from contextlib import contextmanager
from pathlib import Path

import pytest

from beyond_copy import (CASES, FAULTS, FLAGS, GO_CHAINS, assert_go_is_followed,
                         assert_turns_are_read, both_are_read, build_go, in_leaves,
                         whole_go_callers)
from harness import UNSPOOL, build, fold, is_whole, need, need_sampling, record, run, unspool
from known_chains import MAIN, contradictions
from recording import (data_size, need_kernel_access, need_root, ordinary_users_command,
                       started, stat, wait_until)

NO_INPUT = {"stdin": subprocess.DEVNULL}
UNHARMED = "0 interrupted waits, untouched\n"
TURNS = 100


@pytest.fixture(scope="module")
def program(tmp_path_factory):
    return build("beyond_copy.c", *FLAGS, output=tmp_path_factory.mktemp("native") / "beyond_copy")


def stacks(*arguments):
    return fold("--no-inline", *arguments)


def check():
    return json.loads(unspool("check", "--json").stdout)


@contextmanager
def recording_until(condition, *arguments, command=(UNSPOOL,)):
    """Yields the recorder once the stacks so far meet the condition."""
    need_sampling()
    with started(*command, "record", *arguments) as process:
        wait_until(lambda: data_size() and unspool("fold", status=None).stdout and
                   condition(stacks()))
        yield process


def record_until(condition, *arguments, **options):
    with recording_until(condition, *arguments, **options) as process:
        output, errors = process.communicate()
        assert process.returncode == 0, errors
    return output


@pytest.mark.threads
@pytest.mark.parametrize("case", CASES)
def test_each_caller_gets_its_own_stacks(program, case):
    # A read that faulted a page in would take that fault from the count.
    assert record_until(both_are_read, *FAULTS, program, case, TURNS) == UNHARMED
    assert_turns_are_read(stacks(), case)


@pytest.mark.parametrize("case", ["beneath_nothing", "beneath_data", "beneath_guard"])
def test_a_read_does_not_hide_where_a_fibers_stack_ends(program, case):
    record_until(lambda so_far: sum("bare_entry" in stack for stack in in_leaves(so_far)) >= 2,
                 *FAULTS, program, case, TURNS)
    at_entry = [stack[1:] for stack in stacks() if "take_turns" in stack and "bare_entry" in stack]
    assert {"first_leaf", "second_leaf", "near_the_root"} <= {stack[-1] for stack in at_entry}
    assert {stack[0] for stack in at_entry} == {"bare_entry"}


@pytest.mark.parametrize("case", ["thread", "alternate_stack"])
def test_it_needs_no_privilege(case):
    with ordinary_users_command() as command:
        program = build("beyond_copy.c", *FLAGS)
        assert record_until(both_are_read, *FAULTS, program, case, TURNS,
                            command=command) == UNHARMED
        assert_turns_are_read(stacks(), case)


def test_each_thread_keeps_its_exact_count(program):
    record_until(both_are_read, *FAULTS, program, "thread", TURNS)
    totals = stat()
    [event] = totals["events"]
    counts = sorted(thread["counts"][event["name"]] for thread in totals["threads"])
    assert len(counts) == 2 and sum(counts) == event["count"] == event["samples"] + event["lost"]
    assert counts[-1] >= sum(in_leaves(stacks()).values())


def test_running_process(program):
    need_root()  # where Yama is on
    with started(program, "thread", 0) as target:
        wait_until(lambda: len(os.listdir(f"/proc/{target.pid}/task")) == 2)
        with recording_until(both_are_read, *FAULTS, "-p", target.pid) as process:
            assert target.communicate()[0] == UNHARMED
            assert process.wait(60) == 0
    assert_turns_are_read(stacks(), "thread")


def test_raw_recording_keeps_what_was_read_and_the_method_tells(program):
    record_until(both_are_read, "--raw", *FAULTS, program, "deep", 0)
    assert_turns_are_read(stacks(), "deep")
    unspool("unwind", "-o", "unwound.data")
    text = unspool("script", "--methods", "--no-inline").stdout
    assert text == unspool("script", "--methods", "--no-inline", "-i", "unwound.data").stdout
    assert b"\1" * 1000 not in Path("unwound.data").read_bytes()
    # The first leaf may also fault on a fresh page of the stack, and then has an empty copy.
    whole = next(each for each in text.split("\n\n") if "second_leaf" in each and " _start" in each)
    # The copy holds five frames of 12,000 bytes, and so the return addresses into six.
    lines = whole.strip().splitlines()[1:]
    assert ["preempted read" in line for line in lines] == [i > 6 for i in range(len(lines))]


def test_read_has_a_bound(program):
    record_until(lambda so_far: any("beyond_the_bound" in stack for stack in in_leaves(so_far)),
                 *FAULTS, program, "beyond_the_bound", TURNS)
    assert not any(map(is_whole, in_leaves(stacks())))


def test_stack_that_no_record_holds_is_counted_as_incomplete(program):
    with recording_until(lambda so_far: any("too many frames" in stack[1] for stack in so_far),
                         *FAULTS, program, "many_frames", 0) as process:
        errors = process.communicate()[1]
    marked = sum(count for stack, count in stacks().items() if not is_whole(stack))
    assert f": {marked:,} incomplete" in errors


def test_one_option_turns_it_off(program):
    record("--no-stack-reads", *FAULTS, program, "deep", TURNS, **NO_INPUT)
    assert not any(map(is_whole, in_leaves(stacks())))
    assert "without --no-stack-reads" in check()["rows"][0]["remedy"]
    assert record("--no-stack-reads", program, "hole", TURNS).stdout == UNHARMED


def test_no_switch_is_added_to_those_that_are_counted(program):
    need_kernel_access()
    record(*FAULTS, "-e", "context-switches", program, "deep", TURNS, **NO_INPUT)
    assert not any(map(is_whole, in_leaves(stacks())))
    assert "would add to an event" in check()["rows"][0]["remedy"]


def test_missing_pages_are_touched_for_later_samples(program):
    assert record("-e", "cpu-clock:u", program, "hole", 60000).stdout.endswith(" touched\n")
    later = [stack[1:] for stack in stacks() if stack[-1] == "after_touch"]
    assert later and not any(stack[0].startswith("[incomplete") for stack in later)
    assert contradictions(later, f"{MAIN};hole;after_touch") == []


def signals_at_each_sample(process):
    """Descriptors come and go meanwhile."""
    states = run("sh", "-c", f"cat /proc/{process.pid}/fdinfo/*", status=None).stdout
    return any(int(flags, 8) & os.O_ASYNC for flags in re.findall(r"(?m)^flags:\s*(\d+)", states))


def test_it_starts_with_the_first_cut_stack_and_stops_after_the_last(program):
    shallow = "i=0; while [ $i -lt 50000 ]; do i=$((i + 1)); done"
    with recording_until(bool, "-e", "cpu-clock:u", "sh", "-c",
                         f"{shallow}; read _; {program} deep 0; read _; read _") as process:
        assert not signals_at_each_sample(process)
        print(file=process.stdin, flush=True)
        wait_until(lambda: signals_at_each_sample(process))
        print(file=process.stdin, flush=True)
        wait_until(lambda: not signals_at_each_sample(process))
        assert process.poll() is None


def has_started_readers(process):
    """They alone are pinned, and they stay when the reads stop."""
    states = run("sh", "-c", f"cat /proc/{process.pid}/task/*/status", status=None).stdout
    return bool(re.search(r"(?m)^Cpus_allowed_list:\s*\d+$", states))


def test_thread_local_storage_is_not_taken_for_a_deep_stack(program, tmp_path):
    need_root()  # where Yama is on
    if len(os.sched_getaffinity(0)) == 1:
        pytest.skip("it takes two CPUs to tell the readers from other threads")
    with started(build("thread_local.c", "-pthread", output=tmp_path / "thread_local")) as target:
        target.stdout.readline()
        with recording_until(bool, "-e", "cpu-clock:u", "-p", target.pid) as process:
            assert not has_started_readers(process)
    os.remove("perf.data")
    with recording_until(both_are_read, *FAULTS, program, "thread", TURNS) as process:
        assert has_started_readers(process)


def test_program_outlives_a_killed_recorder(program):
    with recording_until(both_are_read, *FAULTS, program, "deep", TURNS) as process:
        process.send_signal(signal.SIGKILL)
        process.wait()
        assert process.communicate()[0] == UNHARMED


def test_program_can_be_debugged_meanwhile(program):
    need("strace")
    record_until(both_are_read, *FAULTS, "strace", "-o", "calls", "-e", "trace=epoll_create1",
                 program, "deep", 0)
    assert "epoll_create1(0)" in Path("calls").read_text()
    assert_turns_are_read(stacks(), "deep")


def test_go_is_followed_from_stack_to_stack(tmp_path_factory):
    program = build_go(Path("switches").resolve(), tmp_path_factory.getbasetemp() / "go-cache",
                       "switches.go", "switches_cgo.go")
    record_until(lambda so_far: all(whole_go_callers(so_far, name) for name in GO_CHAINS),
                 "-e", "cpu-clock:u", "-F", 2000, program)
    assert_go_is_followed(stacks(), GO_CHAINS)
