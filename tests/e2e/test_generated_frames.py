"""No caller is skipped in generated code, whether or not that code can be read."""

import re
from collections import Counter
from pathlib import Path

import pytest
from harness import PROGRAMS, build, fold, is_whole, need, perf_record, record, run
from known_chains import MAIN
from truth.stepping import need_x86_64

FAULTS = ("-e", "page-faults:u", "-c", 1)
PERF = ("-m", "32M", "--call-graph", "dwarf,16384")
READABLE = {
    *(f"outer;{name};inner" for name in ("frameless", "large", "saves", "stale")),
    *(f"outer;{name}" for name in ("inner", "leaf", "pushing_leaf", "in_prologue", "in_epilogue",
                                   "holds_return")),
    "frameless;outer;leaf"}
# The return of the endless functions is too far away to be read.
TRUE = READABLE | {"outer;endless;inner", "outer;endless_leaf", "endless;outer;leaf"}
LEAVES = {chain.split(";")[-1] for chain in TRUE}


def stacks_of(result):
    stacks = fold("--no-inline")
    Path(f"/tmp/perf-{int(result.stdout)}.map").unlink()
    return stacks


def whole_chains(result):
    """Those in generated code. Each marked one must be the inner part of a true one."""
    whole, leaves = set(), set()
    for stack in stacks_of(result):
        frames = ";".join(stack[1:]).replace("_[j]", "")
        if frames.split(";")[-1] not in LEAVES:  # the others may touch a new page of stack
            continue
        leaves.add(frames.split(";")[-1])
        if is_whole(stack):
            whole.add(re.sub(f"^{MAIN};", "", frames))
        else:
            assert any(f";{chain}".endswith(frames[frames.index(";"):]) for chain in TRUE), frames
    assert leaves == LEAVES
    return whole


@pytest.fixture(params=["-fomit-frame-pointer", "-fno-omit-frame-pointer"])
def program(request):
    need_x86_64()
    return build("generated_frames.c", request.param)


def test_code_that_is_read_gives_the_true_frames(program):
    assert READABLE <= whole_chains(record(*FAULTS, program)) <= TRUE


def test_the_stack_alone_shows_what_would_be_skipped(program):
    assert whole_chains(perf_record(*FAULTS, *PERF, program)) <= TRUE


@pytest.mark.parametrize("sign", "+-")
def test_java_in_a_recording_by_perf(sign):
    need("java")
    need_x86_64()
    result = perf_record(
        "-e", "page-faults:u", "-c", 5, *PERF, "java", f"-XX:{sign}PreserveFramePointer", "-Xbatch",
        "-XX:-Inline", "-XX:+UnlockDiagnosticVMOptions", "-XX:+DumpPerfMapAtExit",
        "-XX:+UseSerialGC", "-cp", compiled_java(), "Faults")
    stacks = Counter({stack: count for stack, count in stacks_of(result).items()
                      if any("Faults.touch" in frame for frame in stack)})
    assert stacks.total() > 100
    for stack in stacks:
        names = re.findall(r"Faults\.(outer|middle|touch)", ";".join(stack))
        chain = ["outer", "middle", "touch"]
        assert names == (chain if is_whole(stack) else chain[-len(names):]), stack
    if sign == "+":
        assert sum(count for stack, count in stacks.items() if is_whole(stack)) > 100


def compiled_java():
    need("javac")
    run("javac", "-d", ".", PROGRAMS / "Faults.java")
    return "."
