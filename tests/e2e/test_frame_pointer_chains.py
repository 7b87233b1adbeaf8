"""Chains that the kernel made by following frame pointers, as in `perf record -g`."""

import os
from pathlib import Path

import pytest
import synthetic as s
from harness import PROGRAMS, build, fold, is_whole, need, perf_record, run, share, unspool
from naming import symbols
from truth.stepping import need_x86_64

MARK = "[incomplete: frame pointers only]"
FAULTS = ("-g", "-e", "page-faults:u", "-c", 1)


def stacks():
    return {";".join(stack[1:]).replace(MARK, "?") for stack in fold()}


def test_no_caller_is_skipped_in_silence():
    need_x86_64()
    perf_record(*FAULTS, build("fp_chains.c", "-fno-omit-frame-pointer", "-static", "-nostdlib"))
    found = stacks()
    assert {stack for stack in found if not stack.endswith(("_start", "outer", "middle"))} == {
        "_start;outer;middle;keeps",
        "_start;outer;middle;described_by_sp",
        "_start;outer;middle;undecided",
        "?;_start;outer;?;frameless",
        "?;_start;outer;?;in_prologue",
        "?;_start;outer;?;in_epilogue",
        "?;_start;outer;?;without_cfi",
        "?;_start;outer;?;through_frameless;keeps",
        "?;reuses"}
    unspool("unwind", "-o", "stored.data")
    os.replace("stored.data", "perf.data")
    assert stacks() == found


def test_go_keeps_frame_pointers_that_its_table_does_not_mention(tmp_path_factory):
    need("go")
    cache = tmp_path_factory.getbasetemp() / "go-cache"
    run("go", "build", PROGRAMS / "chains.go", env={**os.environ, "GOCACHE": str(cache)})
    perf_record(*FAULTS, "./chains")
    assert share(fold(), lambda stack: is_whole(stack) and len(stack) > 4) > 0


AARCH64 = """
    .macro function name; .globl \\name; .type \\name, %function; \\name: .cfi_startproc; .endm
    .macro end name; .cfi_endproc; .size \\name, . - \\name; .endm
    .macro save
        stp x29, x30, [sp, -32]!; .cfi_def_cfa_offset 32; .cfi_offset 29, -32; .cfi_offset 30, -24
    .endm
    .macro restore
        ldp x29, x30, [sp], 32; .cfi_def_cfa_offset 0; .cfi_restore 29; .cfi_restore 30
    .endm
    function _start; .cfi_undefined 30; bl outer; brk 0; end _start
    function outer; save; mov x29, sp; blr x0; restore; ret; end outer
    function middle; save; mov x29, sp; blr x0; restore; ret; end middle
    function leaf; nop; ret; end leaf
    function reuses; save; add x29, sp, 16; blr x0; restore; ret; end reuses
"""
START, OUTER, MIDDLE = ("_start", 4), ("outer", 12), ("middle", 12)


@pytest.mark.parametrize("chain, link_register, expected", [
    ([("leaf", 0), OUTER, START], MIDDLE, "_start;outer;middle;leaf"),
    ([("leaf", 0), OUTER, START], None, "?;_start;outer;?;leaf"),
    ([("middle", 0), START], OUTER, "_start;outer;middle"),
    ([("middle", 4), START], OUTER, "_start;outer;middle"),
    ([("middle", 8), OUTER, START], OUTER, "_start;outer;middle"),
    ([("middle", 12), OUTER, START], MIDDLE, "_start;outer;middle"),
    ([("middle", 16), START], OUTER, "_start;outer;middle"),
    ([("leaf", 0), OUTER, START], ("reuses", 12), "?;reuses;leaf")])
def test_aarch64(chain, link_register, expected):
    need("clang", "ld.lld")
    Path("program.s").write_text(AARCH64)
    run("clang", "--target=aarch64-linux-gnu", "-nostdlib", "-static", "-fuse-ld=lld",
        "-Wl,-N,--image-base=0x10000", "program.s", "-o", "program")
    starts = {symbol.name: symbol.start for symbol in symbols("program")}
    addresses = [starts[name] + offset for name, offset in chain]
    abi_64 = 2
    tail = s.words(abi_64, starts[link_register[0]] + link_register[1]) if link_register \
        else s.words(0)
    records = [s.mmap(1, 0x10000, 0x1000, str(Path("program").resolve())),
               s.sample(1, 1, addresses, tail=tail)]
    attrs = [s.attr(extra_fields=s.REGS_USER, registers=1 << 30)]
    Path("perf.data").write_bytes(s.as_file(records, attrs))
    assert stacks() == {expected}
    # A loss whose time is not known marks the chain, and cuts nothing.
    Path("perf.data").write_bytes(s.as_file([*records, s.lost_in_all(1)], attrs))
    assert stacks() == {f"[incomplete: mapping unknown];{expected.removeprefix('?;')}"}
