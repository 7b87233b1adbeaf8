"""Samples as real processors give them, made up for the labels of a small program: precise events,
skid across the kernel's boundary, and LBR call stacks."""

import json
import os
import struct
from pathlib import Path
from types import SimpleNamespace

import pytest

import synthetic as s
from harness import build, fold, need, run, unspool
from truth.stepping import need_x86_64

BASE, PID, STACK = 0x400000, 7, 0x7ffc00001000
IN_KERNEL, KERNEL_STACK = 0xffffffff81000100, 0xffffc90000003f58
PRECISE = 2 * s.PRECISE_IP
WITH_COPY = s.REGS_USER | s.STACK_USER
MOVED = "[incomplete: stack moved after the event]"
LBR_ENDED = "[incomplete: end of the LBR stack]"
OUT_OF_STEP = "[incomplete: LBR stack out of step]"


@pytest.fixture(scope="module")
def at(tmp_path_factory):
    """The address of each label, and the program as `path`."""
    need_x86_64()
    path = build("skid.S", "-nostdlib", "-static", "-Wl,--eh-frame-hdr",
                 output=tmp_path_factory.mktemp("skid") / "skid")
    symbols = {name: int(value, 16) for value, _, name in
               map(str.split, run("nm", path).stdout.splitlines())}
    labels = {name[3:]: symbols["_start"] + offset for name, offset in symbols.items()
              if name.startswith("at_")}
    return SimpleNamespace(path=path, **symbols, **labels)


def write(at, sample, path=None, **attr):
    records = [s.comm(PID, "skid"), s.mmap(PID, BASE, 0x10000, str(path or at.path)), sample]
    attr["flags"] = attr.get("flags", 0) | s.SAMPLE_ID_ALL
    Path("perf.data").write_bytes(s.as_file(records, [s.attr(**{"kind": s.HARDWARE, **attr})]))


def only_stack():
    """The same before and after `unspool unwind`."""
    (stack,) = fold()
    unspool("unwind", "-o", "unwound.data")
    assert list(fold("-i", "unwound.data")) == [stack]
    return stack[1:]


def addresses_for_perf(path):
    need("perf")
    return [int(word, 16) % BASE
            for word in run("perf", "script", "-F", "ip", "-i", path).stdout.split()]


def stored_addresses():
    """Those of the chain in unwound.data, which ends just before its trailer."""
    data = Path("unwound.data").read_bytes()
    start = data.rindex(s.words(s.CONTEXT_USER)) + 8
    return [word for word, in struct.iter_unpack("<Q", data[start:data.index(b"UNSP", start)])]


def with_copy(ip, stack, sp=STACK):
    copy = s.words(*stack, *[0] * (16 - len(stack)))
    return s.words(2, 0, sp, ip, len(copy)) + copy + s.words(len(copy) if stack else 0)


def precise_sample(event_ip, interrupt_ip, stack, kernel=(), sp=STACK, misc=s.USER | s.EXACT_IP):
    # What follows the interrupt's address is what a stray frame pointer has led the kernel to.
    chain = [interrupt_ip, 0x1234] if interrupt_ip else []
    return s.sample(PID, 1, chain, kernel, ip=event_ip, misc=misc,
                    tail=with_copy(event_ip, stack, sp))


# The event, the interrupt, the words from the registers' stack pointer on, and the event's callers.
SKIDS = {
    "stays": ("load_loads", "load_pops", (0, "after_load", 0, "after_main"),
              ("after_load", "after_main")),
    "pushes": ("load_starts", "load_loads", (0, "after_load", 0, "after_main"),
               ("after_load", "after_main")),
    "pops": ("load_loads", "load_returns", ("after_load", 0, "after_main"),
             ("after_load", "after_main")),
    "calls": ("main_loads", "load_loads", (0, "after_load", 0, "after_main"), ("after_main",)),
    "returns": ("load_loads", "after_load", (0, "after_main"), ("after_load", "after_main")),
    "returns, early registers": ("load_loads", "after_load", (0, "after_load", 0, "after_main"),
                                 ("after_load", "after_main")),
    "is a push, early registers": ("load_starts", "load_returns",
                                   (0, "after_load", 0, "after_main"),
                                   ("after_load", "after_main")),
    "is a call, early registers": ("main_calls", "load_loads", ("after_load", 0, "after_main"),
                                   ("after_main",)),
}


@pytest.mark.parametrize("skid, has_both", [
    (skid, has_both) for skid in SKIDS for has_both in (True, False)
    if has_both or skid != "returns"])
def test_a_precise_event_has_its_own_address_and_callers(at, skid, has_both):
    event, interrupt, stack, callers = SKIDS[skid]
    where = vars(at)
    stack = [word and where[word] for word in stack]
    write(at, precise_sample(where[event], has_both and where[interrupt], stack), flags=PRECISE,
          extra_fields=WITH_COPY)
    assert only_stack()[0] == "_start"
    assert stored_addresses() == [where[event], *(where[caller] - 1 for caller in callers)]


@pytest.mark.parametrize("has_both", [True, False])
def test_either_of_two_calls_is_not_guessed_at(at, has_both):
    stack = (0, at.after_second, 0, at.after_twice, 0, at.after_main)
    write(at, precise_sample(at.load_loads, has_both and at.load_pops, stack), flags=PRECISE,
          extra_fields=WITH_COPY)
    assert only_stack() == (MOVED, "load")


def test_a_return_is_not_undone_without_the_interrupts_address(at):
    write(at, precise_sample(at.load_loads, 0, (0, at.after_main)), flags=PRECISE,
          extra_fields=WITH_COPY)
    assert only_stack() == (MOVED, "load")


def test_ibs_is_precise_without_being_asked(at):
    write(at, precise_sample(at.load_loads, at.after_load, (0, at.after_main)), kind=11,
          extra_fields=WITH_COPY)
    assert only_stack() == ("_start", "main", "load")


def test_a_software_event_has_no_skid(at):
    stack = (0, at.after_second, 0, at.after_twice, 0, at.after_main)
    write(at, precise_sample(at.load_loads, 0, stack, misc=s.USER), kind=s.SOFTWARE, flags=PRECISE,
          extra_fields=WITH_COPY)
    assert only_stack() == ("_start", "main", "twice", "load")


@pytest.mark.parametrize("event, chain, expected", [
    ("main_loads", ("load_loads", "after_load", "after_main"), ("_start", "main")),
    ("load_loads", ("after_load", "after_main"), ("_start", "main", "load")),
    ("unrelated_starts", ("after_load", "after_main"), (MOVED, "unrelated"))])
def test_a_chain_of_frame_pointers_is_rewound_too(at, event, chain, expected):
    where = vars(at)
    write(at, s.sample(PID, 1, [where[label] for label in chain], ip=where[event],
                       misc=s.USER | s.EXACT_IP), flags=PRECISE)
    assert only_stack() == expected
    assert stored_addresses()[0] == where[event]


@pytest.mark.parametrize("kernel_chain", [(), (IN_KERNEL, IN_KERNEL + 0x1000)])
def test_skid_into_the_kernel_leaves_the_users_stack(at, kernel_chain):
    tail = with_copy(at.load_loads, (0, at.after_load, 0, at.after_main))
    write(at, s.sample(PID, 1, kernel=kernel_chain, ip=IN_KERNEL, misc=s.KERNEL, tail=tail),
          flags=s.EXCLUDE_KERNEL, extra_fields=WITH_COPY)
    assert only_stack() == ("_start", "main", "load")
    assert s.words(s.CONTEXT_KERNEL) not in Path("unwound.data").read_bytes()


def test_an_event_in_the_kernel_without_its_chain_is_still_marked(at):
    tail = with_copy(at.load_loads, (0, at.after_load, 0, at.after_main))
    write(at, s.sample(PID, 1, ip=IN_KERNEL, misc=s.KERNEL, tail=tail), extra_fields=WITH_COPY)
    assert only_stack()[0].startswith("[incomplete")


def test_the_kernels_registers_are_given_as_the_reason(at):
    write(at, precise_sample(at.load_loads, at.load_pops, (), [IN_KERNEL], sp=KERNEL_STACK),
          flags=PRECISE, extra_fields=WITH_COPY)
    assert only_stack() == ("[incomplete: kernel entered after the event]", "load")
    assert "the kernel's registers" in " ".join(unspool("check").stdout.split())


def test_an_interrupt_in_the_kernel_adds_no_frames_to_an_event_in_the_program(at):
    stack = (0, at.after_load, 0, at.after_main)
    write(at, precise_sample(at.load_loads, at.load_pops, stack, [IN_KERNEL]), flags=PRECISE,
          extra_fields=WITH_COPY)
    assert only_stack() == ("_start", "main", "load")


@pytest.mark.parametrize("offsets, kept", [((4, 0x5001), (0, 0x5000)),
                                           ((0x9000, 9, 0x5001), (0, 0x5000)),
                                           ((0x9000, 0x5001), (0,)), ((), (0,))])
def test_a_precise_event_in_the_kernel_stays_the_leaf(at, offsets, kept):
    tail = with_copy(at.load_loads, (0, at.after_load, 0, at.after_main))
    write(at, s.sample(PID, 1, kernel=[IN_KERNEL + offset for offset in offsets], ip=IN_KERNEL,
                       misc=s.KERNEL | s.EXACT_IP, tail=tail),
          flags=PRECISE, extra_fields=WITH_COPY)
    stack = only_stack()
    assert (MOVED in stack) == (len(kept) == 1)
    assert ("load" in stack) == bool(offsets)
    assert s.words(s.CONTEXT_KERNEL, *(IN_KERNEL + offset for offset in kept)) in Path(
        "unwound.data").read_bytes()


def write_lbr(at, ip, calls, branches=s.BRANCH_CALL_STACK, kernel=(), misc=None, **attr):
    tail = s.words(len(calls), *[3] * bool(branches & s.BRANCH_HW_INDEX))
    tail += b"".join(s.words(*call, 0) for call in calls)
    tail += bytes(8 * len(calls) * bool(branches & s.BRANCH_COUNTERS))
    write(at, s.sample(PID, 1, [ip], kernel, tail=tail, misc=misc), extra_fields=s.BRANCH_STACK,
          branches=branches | s.BRANCH_USER, **attr)


def calls_to_load(at):
    return [(at.main_calls, at.load), (at.start_calls, at.main)]


@pytest.mark.parametrize("layout", [0, s.BRANCH_HW_INDEX, s.BRANCH_HW_INDEX | s.BRANCH_COUNTERS])
def test_an_lbr_call_stack_is_read(at, layout):
    write_lbr(at, at.load_loads, calls_to_load(at), s.BRANCH_CALL_STACK | layout)
    assert only_stack() == ("_start", "main", "load")
    assert stored_addresses() == [at.load_loads, at.after_load - 1, at.after_main - 1]
    for path in ("perf.data", "unwound.data"):
        report = json.loads(unspool("check", "--json", "-i", path).stdout)
        assert (report["whole"], report["methods"]["lbr"]) == (1, 2)


def test_perf_finds_the_same_calls(at):
    """It gives the leaf's first byte and each call's, where we give the sample's and the last."""
    write_lbr(at, at.load_loads, calls_to_load(at))
    only_stack()
    ours = [address % BASE for address in stored_addresses()]
    assert addresses_for_perf("perf.data") == [at.load % BASE, *(last - 4 for last in ours[1:])]
    assert addresses_for_perf("unwound.data") == ours


@pytest.mark.parametrize("ip, calls, expected", [
    ("load_loads", [("main_calls", "load")], (LBR_ENDED, "main", "load")),
    ("load_loads", [], (LBR_ENDED, "load")),
    ("load_loads", [("main_calls_jumper", "jumper"), ("start_calls", "main")],
     ("_start", "main", "jumper", "load")),
    ("load_loads", [("main_calls_pointer", "load"), ("start_calls", "main")],
     ("_start", "main", "load")),
    # As after a long jump out of `load`.
    ("main_loads", [("main_calls", "load"), ("start_calls", "main")], (OUT_OF_STEP, "main")),
    ("main_loads", [("main_calls_pointer", "load"), ("start_calls", "main")],
     (OUT_OF_STEP, "main"))])
def test_an_lbr_call_stack_is_held_against_the_code(at, ip, calls, expected):
    where = vars(at)
    write_lbr(at, where[ip], [(where[call], where[entry]) for call, entry in calls])
    assert only_stack() == expected


def test_lbr_calls_follow_the_kernels_frames(at):
    write_lbr(at, at.load_loads, [(IN_KERNEL + 64, IN_KERNEL), *calls_to_load(at)],
              kernel=[IN_KERNEL])
    assert only_stack()[-4:-1] == ("_start", "main", "load")


def test_a_call_after_a_precise_event_is_not_its_caller(at):
    write_lbr(at, at.main_loads, calls_to_load(at), misc=s.USER | s.EXACT_IP, flags=PRECISE)
    assert only_stack() == ("_start", "main")


def test_lbr_calls_in_a_missing_file_are_kept(at):
    write_lbr(at, at.load_loads, calls_to_load(at), path="/nowhere/skid")
    assert only_stack()[0] == "[incomplete: file missing]"
    assert stored_addresses() == [at.load_loads, at.main_calls, at.start_calls]


def test_plain_branches_are_no_call_stack(at):
    write_lbr(at, at.load_loads, calls_to_load(at), s.BRANCH_ANY)
    assert only_stack() == ("[incomplete: frame pointers only]", "load")


def test_public_branch_records_are_no_call_stacks():
    paths = sorted(Path(os.environ.get("UNSPOOL_PERF_DATA", "")).glob("quipper/*branch*"))
    if not paths:
        pytest.skip("UNSPOOL_PERF_DATA names no recordings with branches")
    for path in paths:
        assert json.loads(unspool("check", "--json", "-i", path).stdout)["methods"]["lbr"] == 0
