"""The roots of fibers that no table marks, and damaged stacks that resemble them."""

import platform

import pytest

from harness import build, fold, record

DAMAGED = "[incomplete: bad address]"
CHAINS = {
    "zero": ("never_returns",),
    "zero-in-heap": ("may_return",),
    "abort": ("may_return",),
    "bare-trampoline": ("bare_trampoline", "never_returns"),
    "described-trampoline": ("described_trampoline", "never_returns"),
    "garbage": (DAMAGED, "never_returns"),
    "damaged-callback": (DAMAGED, "damaged_callback"),
    "wiped-callee": (DAMAGED, "wiped_callee"),
}
if platform.machine() == "x86_64":  # elsewhere, the entry code loads `main` from the GOT
    CHAINS["wiped-main"] = (DAMAGED, "main")


@pytest.mark.parametrize("flags", ["-fPIE -pie", "-fno-pie -no-pie"])
def test_only_a_fiber_is_whole_without_a_caller(flags):
    program = build("fibers.c", "-fno-stack-protector", "-w", *flags.split())
    for shape, chain in CHAINS.items():
        # One at a time, so that the ring holds all samples, however late it is drained.
        record("-e", "page-faults:u", "-c", 1, "--", program, shape)
        assert {stack[1:-1] for stack in fold() if stack[-1] == "fault"} == {chain}, shape
