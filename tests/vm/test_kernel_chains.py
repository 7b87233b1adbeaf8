"""Chains that real kernels make by following frame pointers, held against their code."""

import bisect
import re
import shutil
import struct
from collections import Counter
from dataclasses import dataclass

import pytest

import cross
from built_kernel import LINUX_6_1_FRAME_POINTERS
from guest import LINUX_6_1_ARM, LINUX_6_12_ARM, boot
from harness import build, fold, is_whole, need, share, unspool

MARK = "[incomplete: frame pointers only]"
WORK = "-e cpu-clock -c 1000000 kernel_work 3000 /dev/ram0"
STEPS = {
    "text": """
        cp /proc/kallsyms .
        kernel_text $(awk '$3 == "_stext" || $3 == "_etext" { print $1 }' kallsyms) > text""",
    "stored": f"unspool record {WORK}",
    "raw": f"unspool record --raw {WORK}; unspool unwind -o stored.data",
    "user": """
        sysctl kernel.perf_event_paranoid=1
        chmod a+w /dev/ram0
        su user -c 'unspool record -e cpu-clock kernel_work 300 /dev/ram0'""",
}
PERFS_STEP = {"perf": f"""
    perf record --call-graph dwarf -o perfs.data {WORK}
    unspool unwind -i perfs.data -o perf.data"""}
# What an interrupt or a fault enters, and what leads on to any function.
ENTRY = r"asm_\w+|el1h_64_\w+"
THUNK = r"__x86_indirect_\w+|__SCT__\w+"


@pytest.fixture(scope="module", params=[LINUX_6_1_ARM, LINUX_6_12_ARM, LINUX_6_1_FRAME_POINTERS],
                ids=str)
def guest(request, tmp_path_factory):
    directory = tmp_path_factory.mktemp("guest")
    is_arm = request.param.architecture == "arm64"
    programs = [build(f"{name}.c", compiler=cross.compiler() if is_arm else "gcc",
                      output=directory / name) for name in ("kernel_text", "kernel_work")]
    if is_arm:
        return boot(request.param, directory, STEPS, programs, modules=["brd"], cpus=1)
    need("perf")
    return boot(request.param, directory, {**STEPS, **PERFS_STEP},
                [*programs, shutil.which("perf")], cpus=1)


class Text:
    """The direct calls and jumps of the guest's kernel, by their bytes."""

    def __init__(self, guest):
        self.is_arm = guest.kernel.architecture == "arm64"
        self.bytes = (guest.step("text") / "text").read_bytes()
        lines = (guest.step("text") / "kallsyms").read_text().splitlines()
        self.names = {int(line.split()[0], 16): line.split()[2] for line in lines}
        self.starts = sorted(self.names)
        self.start = next(int(line.split()[0], 16) for line in lines if line.endswith(" _stext"))

    def __contains__(self, address):
        return 0 <= address - self.start < len(self.bytes)

    def function_at(self, address):
        return self.starts[bisect.bisect(self.starts, address) - 1]

    def target_before(self, end, is_call):
        offset = end - self.start
        if self.is_arm:
            word, = struct.unpack_from("<I", self.bytes, offset - 4)
            distance = (word + (1 << 25)) % (1 << 26) - (1 << 25)
            return end - 4 + 4 * distance if word >> 26 == 5 + 32 * is_call else None
        opcode, distance = struct.unpack_from("<Bi", self.bytes, offset - 5)
        return end + distance if opcode == 0xe9 - is_call else None

    def targets_in(self, function, is_call):
        end = self.starts[bisect.bisect(self.starts, function)]
        return {target for at in range(end, function, -4 if self.is_arm else -1)
                if (target := self.target_before(at, is_call)) and target in self}

    def leads_to(self, target, address):
        function = self.function_at(target)
        reached = {function, *map(self.function_at, self.targets_in(function, is_call=False))}
        return (self.function_at(address) in reached or
                any(re.fullmatch(THUNK, self.names[start]) for start in reached))

    def refutes(self, callee, caller):
        if callee.address not in self or caller.address not in self:
            return False
        if caller.method == "analysis" and caller.address in self.names:
            targets = self.targets_in(caller.address, is_call=True)
        elif target := self.target_before(caller.address + 1, is_call=True):
            targets = [target] if target in self else []
        else:
            return False
        return (bool(targets) and not re.fullmatch(ENTRY, callee.name) and
                not any(self.leads_to(target, callee.address) for target in targets))


@dataclass(frozen=True)
class Frame:
    address: int
    name: str
    method: str


def whole_kernel_chains(guest, step):
    script = unspool("script", "--methods", "-i", guest.step(step) / "perf.data",
                     "--symfs", guest.root).stdout
    frame = r"^\s+(ffff\w{12}) ([^+ ]+).* \[([^]]+)\]$"
    return Counter(tuple(Frame(int(address, 16), name, method)
                         for address, name, method in re.findall(frame, sample, re.MULTILINE))
                   for sample in script.split("\n\n")
                   if "[incomplete" not in sample and "kallsyms" in sample)


def is_in_kernel(stack):
    return stack[-1].endswith("_[k]")


def kernel_stacks(guest, step, name="perf.data"):
    stacks = fold("-i", guest.step(step) / name, "--symfs", guest.root)
    return Counter({stack: count for stack, count in stacks.items()
                    if is_in_kernel(stack) and "main" in stack})


@pytest.mark.parametrize("step", ["stored", "raw", "perf"])
def test_no_caller_is_skipped_in_silence(guest, step):
    if not (guest.results / step).exists():
        pytest.skip("the aarch64 guests have no perf")
    text, chains = Text(guest), whole_kernel_chains(guest, step)

    def false_links(chain):
        return [f"{caller.name};{callee.name}" for callee, caller in zip(chain, chain[1:])
                if text.refutes(callee, caller)]

    def is_false_as_the_kernel_made_it(chain):
        return false_links([frame for frame in chain if frame.method != "analysis"])

    stacks = kernel_stacks(guest, step)
    print(f"{guest.kernel} {step}: of {stacks.total()} stacks, {share(stacks, is_whole):.1%} are "
          f"whole; {share(chains, is_false_as_the_kernel_made_it):.1%} of those lacked a caller")
    assert {link for chain in chains for link in false_links(chain)} == set()
    assert share(chains, is_false_as_the_kernel_made_it) > 0.02
    assert share(stacks, is_whole) > 0.8


def test_a_raw_recording_reads_elsewhere_as_it_does_there(guest):
    assert kernel_stacks(guest, "raw") == kernel_stacks(guest, "raw", "stored.data")


def test_without_the_kernels_code_its_chains_are_marked(guest):
    stacks = fold("-i", guest.step("user") / "perf.data", "--symfs", guest.root)
    in_kernel = [stack for stack in stacks if is_in_kernel(stack) and "main" in stack]
    assert in_kernel and {stack[1] for stack in in_kernel} == {MARK}
