"""Where functions begin and end if neither CFI nor a sized symbol says so."""

import re
from pathlib import Path

import pytest

from harness import PROGRAMS, need, run
from naming import names_at


def link(source, *flags, output="program"):
    need("clang", "ld.lld", "llvm-objdump")
    run("clang", "-nostdlib", "-fuse-ld=lld", *flags, source, "-o", output)
    return Path(output).resolve()


def labels(program):
    return {name: int(address, 16) for address, name in
            re.findall(r"^(\w+) [tT] ([^$].*)$", run("nm", program).stdout, re.M)}


def instructions(program):
    """Their addresses, without padding."""
    listing = run("llvm-objdump", "-d", "--no-show-raw-insn", program).stdout
    return [int(address, 16) for address, text in re.findall(r"^ +(\w+):\s+(.*)", listing, re.M)
            if not re.match("nop|int3", text)]


@pytest.mark.parametrize("position", ["-fPIE -pie", "-fno-pie -static"])
@pytest.mark.parametrize("machine", ["x86_64", "i386", "aarch64"])
def test_each_stripped_function_has_one_name_of_its_own(machine, position):
    flags = [f"--target={machine}-linux-gnu", *position.split()]
    twin = link(PROGRAMS / "without_cfi.S", *flags, output="twin")
    program = link(PROGRAMS / "without_cfi.S", *flags, "-s")
    at = labels(twin)
    ranges = [(at[name], at[f"end_{name}"]) for name in at if f"end_{name}" in at]
    addresses = instructions(twin)
    starts = [max(start for start, end in ranges if start <= each < end) for each in addresses]
    assert len(set(starts)) == 17
    assert names_at(program, addresses) == [f"program+{start:#x}" for start in starts]


LABELS = """
    .globl _start, exported
_start: call exported; call plain; call pieces; ret
exported: call exported.helper
exported.loop: dec %eax; jnz exported.loop; ret
exported.helper: inc %eax; ret
plain: inc %eax
again: dec %eax; jnz again; ret
    .type pieces, @function
pieces: jz pieces.__part.1; ret
    .size pieces, . - pieces
last: ret
    .type pieces.__part.1, @function
pieces.__part.1: inc %eax; ret
    .size pieces.__part.1, . - pieces.__part.1
"""


def test_labels_and_parts_count_toward_their_function():
    Path("labels.s").write_text(LABELS)
    program = link("labels.s", "--target=x86_64-linux-gnu", "-static")
    owners = {"exported.loop": "exported", "exported.helper": "exported", "again": "plain",
              "pieces.__part.1": "pieces", "plain": "plain", "last": "last"}
    at = labels(program)
    assert names_at(program, [at[label] for label in owners]) == list(owners.values())


def test_exported_function_of_no_size_is_named_to_its_end_and_no_further():
    Path("labels.s").write_text(LABELS.replace("call exported;", ""))
    flags = ["--target=x86_64-linux-gnu", "-shared"]
    at = labels(link("labels.s", *flags, output="twin"))
    names = names_at(link("labels.s", *flags, "-s"), [at["exported.loop"], at["again"]])
    assert names == ["exported", f"program+{at['plain']:#x}"]
