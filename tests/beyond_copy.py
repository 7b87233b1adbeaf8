"""The truth of tests/programs/beyond_copy.c and switches.go, for this machine and for guests."""

import os
import re

from harness import PROGRAMS, is_whole, need, run
from known_chains import ANY, MAIN, contradictions

FAULTS = "-e", "page-faults:u", "-c", "1"
FLAGS = "-pthread", "-fno-stack-clash-protection"

DEEP = "deep;(recurse;){30}"
THREAD = f"{ANY};{ANY};thread_main"
# The root, and what lies between a caller and its leaf.
CASES = {
    "deep": (MAIN, DEEP),
    "thread": (THREAD, DEEP),
    "fiber": (ANY, DEEP),
    "sparse": (MAIN, "sparse;"),
    "alternate_stack": (MAIN, f"alternate_stack;({ANY};){{2,5}}on_signal;"),
}


def wait_for(*patterns):
    """A shell command that ends once the growing recording has such stacks, or at last gives up."""
    seen = " && ".join(f"grep -q '{pattern}' stacks" for pattern in patterns)
    return ("for try in $(seq 100); do sleep 0.3; "
            f"unspool fold --no-inline > stacks 2> /dev/null && {seen} && break; done")


def guest_step(case, record="unspool record", target=None):
    both = wait_for(";first;.*_leaf", ";second;.*_leaf")
    return f"{both} | {record} {' '.join(FAULTS)} {target or f'beyond_copy {case} 0'}"


def in_leaves(stacks):
    return {stack: count for stack, count in stacks.items() if stack[-1].endswith("_leaf")}


def both_are_read(stacks):
    return len({stack[-1] for stack in in_leaves(stacks) if is_whole(stack)}) == 2


def assert_turns_are_read(stacks, case):
    root, between = CASES[case]
    assert both_are_read(stacks), stacks
    for caller in "first", "second":
        own = [stack for stack in stacks if stack[-1] == f"{caller}_leaf"]
        chain = f"{root};take_turns;take_turn;{caller};{between}{caller}_leaf"
        assert contradictions([stack[1:] for stack in own], chain) == []


# For each way of changing stacks: a function that only it reaches, and all that lies above that.
GO_MAIN = "runtime.goexit;runtime.main;main.main"
TO_C = f"({ANY};){{1,2}}runtime.cgocall;runtime.asmcgocall;({ANY};)*"
SYSTEM_STACK_CHAINS = {
    "runtime.callers.func1":
        f"{GO_MAIN};main.onSystemStack;({ANY};)?runtime.callers;runtime.systemstack;",
}
GO_CHAINS = SYSTEM_STACK_CHAINS | {
    "clock_gettime": f"{GO_MAIN};main.readClock;time.Now;({ANY};)+",
    "spin_in_c": f"{GO_MAIN};main.callC;{TO_C}",
    "main.spinInGo": f"{GO_MAIN};main.callCAndBack;{TO_C}call_back;calledBack;crosscall2;"
                     f"runtime.cgocallback;({ANY};)+",
}


def build_go(output, cache, *sources, **environment):
    need("go")
    run("go", "build", "-o", output, *(PROGRAMS / source for source in sources),
        env={**os.environ, "GOCACHE": str(cache), **environment})
    return output


def whole_go_callers(stacks, function):
    """The runtime reads the clock too, but not with time.Now()."""
    texts = {re.sub(r"\.abi(0|internal)\b|__(vdso|kernel)_", "", ";".join(stack[1:]) + ";")
             for stack in stacks if is_whole(stack)}
    callers = {text[:text.index(f";{function};") + 1] for text in texts if f";{function};" in text}
    return {text for text in callers if function != "clock_gettime" or "time.Now;" in text}


def assert_go_is_followed(stacks, chains):
    for function, above in chains.items():
        callers = whole_go_callers(stacks, function)
        assert callers, function
        assert [text for text in callers if not re.fullmatch(above, text)] == []
