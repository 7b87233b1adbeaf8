"""The reader, the order of records and the process model, on recordings made by hand."""

import os
import struct
import subprocess
from collections import Counter
from pathlib import Path

import pytest
import synthetic as s
from harness import UNSPOOL, build, fold, perf_record, record, unspool

START = [s.comm(10, "app"), s.mmap(10, 0x1000, 0x1000, "/nowhere/first")]
SAMPLES = [s.sample(10, time, [0x1000 + time]) for time in range(1, 6)]
KERNEL_TEXT = 0xffffffff81000000


def leaves(data, *options):
    Path("perf.data").write_bytes(data)
    return Counter((stack[0], stack[-1]) for stack in fold(*options).elements())


FIVE = {("app", f"first+0x{n}"): 1 for n in range(1, 6)}
SHAPES = {
    "file": s.as_file(START + SAMPLES),
    "pipe": s.as_pipe(START + SAMPLES),
    "old attributes": s.as_file(START + SAMPLES, [s.attr(size=72)]),
    "future attributes": s.as_pipe(START + SAMPLES, [s.attr(size=256)]),
    "compressed": s.as_file([s.compressed(b"".join(START + SAMPLES))]),
    "compressed2": s.as_pipe([s.compressed(b"".join(START + SAMPLES), kind=83)]),
    "unknown records": s.as_file(START + [s.record(63, b"odd"), s.record(4000, b"x")] + SAMPLES),
    "foreign machine": s.as_pipe([s.record(80, s.words(6) + b"\4\0\0\0\xff\x80\xfe\0")]
                                 + START + SAMPLES),
    "payload outside": s.as_pipe(START + [s.record(71, s.words(11, 0)), b"\xff" * 11] + SAMPLES),
}


@pytest.mark.parametrize("shape", SHAPES)
def test_every_shape_reads_alike_from_a_file_and_a_pipe(shape):
    assert leaves(SHAPES[shape]) == FIVE
    piped = unspool("fold", "-i", "-", input=SHAPES[shape], text=False)
    assert piped.stdout.decode() == unspool("fold").stdout
    assert b"cut short" not in piped.stderr


def test_a_mapping_from_a_later_round_applies_to_its_time():
    late = s.mmap(10, 0x1000, 0x1000, "/nowhere/second", time=15)
    records = START + [s.sample(10, 10, [0x1001]), s.sample(10, 20, [0x1002]), s.ROUND, late]
    assert leaves(s.as_file(records)) == {("app", "first+0x1"): 1, ("app", "second+0x2"): 1}


def test_a_mapping_splits_the_one_that_it_lands_in():
    records = START + [s.mmap(10, 0x1400, 0x100, "/nowhere/second", time=1)]
    records += [s.sample(10, 2, [address]) for address in (0x13ff, 0x1400, 0x1500)]
    assert {leaf for _, leaf in leaves(s.as_file(records))} == {
        "first+0x3ff", "second+0x0", "first+0x500"}


def test_a_child_inherits_mappings_until_it_execs():
    records = START + [
        s.fork(10, 11, 1), s.sample(11, 2, [0x1001]), s.comm(11, "tool", 3, is_exec=True),
        s.mmap(11, 0x1000, 0x1000, "/nowhere/tool", 4), s.sample(11, 5, [0x1002]),
        s.sample(10, 6, [0x1003])]
    assert set(leaves(s.as_file(records))) == {
        ("app", "first+0x1"), ("tool", "tool+0x2"), ("app", "first+0x3")}


def test_a_made_up_fork_keeps_the_childs_mappings():
    records = START + [s.comm(9, "shell"), s.mmap(9, 0x1000, 0x1000, "/nowhere/shell"),
                       s.fork(9, 10, 0)]
    assert leaves(s.as_file(records + SAMPLES)) == FIVE


def test_a_deferred_chain_joins_its_own_samples():
    records = START + [
        s.sample(10, 1, kernel=[KERNEL_TEXT], cookie=7),
        s.sample(10, 2, kernel=[KERNEL_TEXT], cookie=7),
        s.deferred_chain(10, 3, 7, [0x1010, 0x1021]),
        s.sample(10, 4, kernel=[KERNEL_TEXT], cookie=8)]
    Path("perf.data").write_bytes(
        s.as_file(records, [s.attr(flags=s.SAMPLE_ID_ALL | s.DEFER_CALLCHAIN)]))
    assert {stack[1:-1]: count for stack, count in fold().items()} == {
        ("[incomplete: frame pointers only]", "first+0x20", "first+0x10"): 2,
        ("[incomplete: no registers]",): 1}


def test_a_kernel_chain_at_its_limit_is_not_whole():
    Path("perf.data").write_bytes(s.as_file([
        s.sample(0, 1, kernel=[KERNEL_TEXT] * 126), s.sample(0, 2, kernel=[KERNEL_TEXT] * 127)]))
    assert {len(stack): stack[1] == "[incomplete: too many frames]" for stack in fold()} == {
        127: False, 129: True}


def test_a_sample_within_exec_shows_no_frame_of_the_old_program():
    registers_and_no_stack = s.words(2, 0, 0x7000, 0x1004, 0)
    records = START + [s.comm(10, "new", 1, is_exec=True),
                       s.sample(10, 2, kernel=[KERNEL_TEXT], tail=registers_and_no_stack)]
    Path("perf.data").write_bytes(
        s.as_file(records, [s.attr(extra_fields=s.REGS_USER | s.STACK_USER)]))
    assert [stack[:-1] for stack in fold()] == [("new", "[incomplete: no registers]")]


def test_events_are_never_added_together():
    records = START + [s.sample(10, 1, [0x1001], event=3), s.sample(10, 2, [0x1002], event=2),
                       s.lost(17, 3)]
    data = s.as_file(records, [s.attr(0), s.attr(2), s.attr(5)])
    assert leaves(data) == {("app", "first+0x2"): 1}
    assert leaves(data, "-e", "minor-faults") == {("app", "first+0x1"): 1}
    remarks = unspool("fold").stderr
    assert "also recorded: minor-faults" in remarks and "17 lost" in remarks
    assert "it has cpu-clock, page-faults" in unspool("fold", "-e", "cycles", status=1).stderr


def test_filters():
    second = 10**9
    data = s.as_file(START + [s.fork(10, 11, 1), s.comm(11, "other", 2),
                              s.sample(10, second, [0x1001, 0x1101]),
                              s.sample(11, 2 * second, [0x1002, 0x1201])])
    first, other = {("app", "first+0x1"): 1}, {("other", "first+0x2"): 1}
    assert leaves(data, "--pid", "10") == leaves(data, "--time", ",1.5") == first
    assert leaves(data, "--tid", "11,12") == leaves(data, "--comm", "other") == other
    assert leaves(data, "--time", "1.5,") == leaves(data, "--focus", "0x200") == other
    assert leaves(data, "--focus", "0x100", "--hide", "0x1$") == {("app", "first+0x100"): 1}


@pytest.mark.parametrize("option", ["--pid=x", "--time=3", "--time=2,1", "--hide=(", "-j0",
                                    "--weight=heavy", "--unwinder=guess", "--symfs=/nowhere"])
def test_a_wrong_option_is_wrong_usage(option):
    assert unspool("fold", option, status=2).stdout == ""


@pytest.mark.parametrize("content, message", [
    (None, "no such file; make one with 'unspool record'"),
    (b"", "it is empty"),
    (b"#!/bin/sh\n" * 20, "not a perf.data recording"),
    (b"2ELIFREP" + bytes(200), "big-endian"),
    (SHAPES["file"][:60], "header is cut short"),
    (b"PERFILE2" + s.words(16), "describes no event"),
    (SHAPES["file"][:72] + s.words(1 << 24) + SHAPES["file"][80:], "perf record --threads"),
    (s.as_pipe([s.record(65, b"UNSPOOL\0" + struct.pack("<IIQQ", 1, 8, 0, 99))]), "version 99"),
], ids=lambda value: value if isinstance(value, str) else "")
def test_a_file_that_cannot_be_read_gets_one_message(content, message):
    if content is not None:
        Path("perf.data").write_bytes(content)
    errors = unspool("fold", status=1).stderr.splitlines()
    assert len(errors) == 1 and message in errors[0] and "perf.data" in errors[0]


def test_a_killed_recorders_file_is_read_with_a_warning():
    assert leaves(s.as_file(START + SAMPLES, data_size=0)) == FIVE
    assert "cut short" in unspool("fold").stderr


def test_a_cut_at_any_byte_keeps_the_samples_before_it():
    data = SHAPES["file"]
    first_sample = len(data) - len(b"".join(SAMPLES))
    for size in range(0, len(data), 3):
        result = unspool("fold", "-i", "-", input=data[:size], text=False, status=None)
        assert result.returncode in (0, 1)
        assert result.returncode == 1 or b"cut short" in result.stderr
        assert result.stdout.count(b"\n") == max(0, size - first_sample) // len(SAMPLES[0])


def test_a_file_that_shrinks_while_it_is_read():
    Path("perf.data").write_bytes(s.as_file(START + (SAMPLES + [s.ROUND]) * 50000))
    # The full pipe holds the reader in the middle of its file.
    with subprocess.Popen([UNSPOOL, "unwind", "-o", "-"], stdout=subprocess.PIPE,
                          stderr=subprocess.PIPE) as reader:
        reader.stdout.read(100000)
        os.truncate("perf.data", 0)
        errors = reader.communicate(timeout=60)[1]
    assert reader.returncode == 1 and b"a file shrank" in errors


def test_a_decompression_bomb_is_refused():
    # Every byte is 0x3f, which reads as records of an unknown type.
    run_of_bytes = ((128 << 10) << 3 | 2).to_bytes(3, "little") + b"\x3f"
    frame = struct.pack("<IBB", 0xFD2FB528, 0, 0x50) + run_of_bytes * 16000
    assert leaves(s.as_file(START + SAMPLES + [s.record(81, frame)])) == FIVE
    assert "beyond the limit of 256 MiB" in unspool("fold").stderr


def test_stored_chains_cannot_be_unwound_again():
    record("-e", "page-faults", "-c", "37", build("copies.c"))
    assert "--raw" in unspool("fold", "--unwinder", "libdw", status=1).stderr


@pytest.mark.threads
def test_output_does_not_depend_on_threads():
    program = build("copies.c", "-g")
    record("--raw", "-F", "9999", "--", "sh", "-c", f"{program} & ls -lR /usr/include; wait")
    for view in ("fold", "script", "report"):
        assert len({unspool(view, f"-j{threads}").stdout for threads in (1, 2, 7)}) == 1


def test_frame_pointer_chains_of_perf():
    program = build("copies.c", "-O0", "-fno-omit-frame-pointer")
    perf_record("-g", "-e", "page-faults", "-c", "37", program)
    busiest = fold().most_common(1)[0][0]
    assert busiest[1] == "[incomplete: frame pointers only]"
    assert "main" in busiest and "mem" in busiest[-1]
