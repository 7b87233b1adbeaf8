"""No caller is skipped in generated code, whether or not that code can be read."""

import os
import re
import signal
from collections import Counter
from pathlib import Path

import pytest
from harness import PROGRAMS, build, fold, is_whole, need, perf_record, record, run, unspool
from known_chains import MAIN, contradictions
from recording import recorder, wait_until
from truth.stepping import need_x86_64

FAULTS = ("-e", "page-faults:u", "-c", 1)
PERF = ("-m", "32M", "--call-graph", "dwarf,16384")
CUT = "[incomplete: no unwind information]"
TRUE = {
    *(f"outer;{name};inner" for name in ("frameless", "large", "saves", "stale", "long_way",
                                         "endless")),
    *(f"outer;{name}" for name in ("inner", "leaf", "pushing_leaf", "long_leaf", "in_prologue",
                                   "in_epilogue", "holds_return")),
    "frameless;outer;leaf", "long_way;outer;leaf"}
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


@pytest.mark.parametrize("route", [(), ("--raw",)], ids=["stored", "raw"])
def test_code_that_is_read_gives_the_true_frames(program, route):
    assert whole_chains(record(*route, *FAULTS, program)) == TRUE
    # Only a file with stack copies needs the code.
    assert (b"\x90" * 300 in Path("perf.data").read_bytes()) == bool(route)


def test_the_stack_alone_shows_what_would_be_skipped(program):
    assert whole_chains(perf_record(*FAULTS, *PERF, program)) <= TRUE


def count_shown(pattern):
    """The samples so far whose folded stacks match, in a recording that is still running."""
    lines = unspool("fold", "--weight", "samples", status=None).stdout.splitlines()
    return sum(int(line.split()[-1]) for line in lines if re.search(pattern, line))


def generated_leaves(*options):
    """Counts the stacks that end in generated code, from main on."""
    stacks = Counter()
    for stack, count in fold(*options).items():
        if stack[-1].endswith("_[j]"):
            stacks[re.sub(f"^{MAIN}", "main", ";".join(stack[1:]).replace("_[j]", ""))] += count
    return stacks


@pytest.mark.parametrize(("route", "fill"), [((), 2000), (("--raw",), 2000), ((), 2)],
                         ids=["stored", "raw", "short"])
@pytest.mark.parametrize("earlier", [10, 0], ids=["read before", "never read"])
def test_code_that_is_replaced_before_it_is_read_skips_no_caller(route, fill, earlier):
    need_x86_64()
    program = build("replaced_code.c", f'-DFILL="{fill}"')
    with recorder(*route, *FAULTS, program, *["late"][earlier:]) as process:
        pid = int(process.stdout.readline())
        wait_until(lambda: count_shown(";leaf_") >= earlier)
        process.send_signal(signal.SIGSTOP)
        os.waitid(os.P_PID, process.pid, os.WSTOPPED)
        print(file=process.stdin, flush=True)
        assert process.stdout.readline() == "done\n"
        process.send_signal(signal.SIGCONT)
        wait_until(lambda: count_shown(";leaf_") >= earlier + 10)
        process.stdin.close()
        assert process.wait(60) == 0
    stacks = generated_leaves()
    Path(f"/tmp/perf-{pid}.map").unlink()
    assert stacks == +Counter({"main;fault;outer;middle;leaf": earlier, f"{CUT};leaf": 10})


@pytest.mark.threads
@pytest.mark.parametrize("route", [(), ("--raw",)], ids=["stored", "raw"])
def test_code_without_a_return_has_its_interpreter_or_its_unwinding_record(route):
    need_x86_64()
    program = build("unreturning_code.c", "-rdynamic")
    with recorder(*route, *FAULTS, "-m", "32M", program) as process:
        wait_until(lambda: count_shown(r"_\[j\] ") >= 360)
        process.stdin.close()
        assert process.wait(60) == 0
    assert generated_leaves("-j", 3) == dict.fromkeys([
        "main;fault;execute_ex;lent", f"{CUT};stray", "main;fault;described",
        f"{CUT};undescribed"], 90)


@pytest.mark.parametrize("options", [
    (), ("--raw", "-XX:CompileCommand=quiet", "-XX:CompileCommand=exclude,Chains::middle"),
    ("-XX:+PreserveFramePointer",)], ids=["default", "interpreted middle", "frame pointers"])
def test_java_is_whole(options):
    need("java", "javac")
    need_x86_64()
    run("javac", "-d", ".", PROGRAMS / "Chains.java")
    route = [option for option in options if option == "--raw"]
    with recorder(*route, "-e", "cpu-clock:u", "java", *options[len(route):], "-XX:-Inline",
                  "-XX:+UnlockDiagnosticVMOptions", "-XX:+DumpPerfMapAtExit", "Chains",
                  "until the end of input") as process:
        wait_until(lambda: count_shown(r";JavaMain;.*(;\[generated code\]_\[j\]){5} ") >= 200)
        process.stdin.close()
        pid = int(process.stdout.readline())
        assert process.wait(60) == 0
    stacks = Counter({stack[1:]: count for stack, count in fold("--no-inline").items()
                      if "Chains.spin" in stack[-1]})
    Path(f"/tmp/perf-{pid}.map").unlink()
    # The map has no names for methods that have been compiled again and thrown away.
    methods = ";".join(rf"(Interpreter|\[generated code\]|[^;]*Chains\.{name}\([^;]*)_\[j\]"
                       for name in ("main", "outer", "middle", "spin"))
    assert contradictions(stacks, f"[^[].*;JavaCalls::call_helper;[^;]*;{methods}") == []
    whole = sum(count for frames, count in stacks.items() if "JavaMain" in frames)
    assert whole > 100 and whole > 0.9 * stacks.total()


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
