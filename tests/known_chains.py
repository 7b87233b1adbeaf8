"""Holds sampled stacks against the chain that a program is known to run."""

import re
from collections import Counter

from harness import has_chain, is_whole, share

# Chains are regular expressions. libc's own functions may or may not have names.
ANY = "[^;]+"
MAIN = f"_start;({ANY};){{1,3}}main"


def is_marked(frames):
    return bool(re.fullmatch(r"\[incomplete: .+\]", frames[0]))


def known_parts(stacks, chain, leaf):
    """Each stack up to the last function that the chain names. A library's calls are not known."""
    named = set(re.findall(r"[\w.:]+", chain)) - {"_start"}  # the loader has a _start too
    parts = Counter()
    for stack, count in stacks.items():
        frames = stack[1:]
        end = max((i for i, frame in enumerate(frames, 1)
                   if frame in named or re.fullmatch(leaf, frame)), default=0)
        if end or not is_whole(stack):
            parts[frames[:max(end, 1)]] += count
    return parts


def assert_chain(stacks, chain, leaf="spin", hidden=None):
    """No stack contradicts `chain` and its `leaf`. Up to 1% may be cut short, if they say why.

    Where the chain itself starts with a mark, `hidden` is the frames that the mark stands for.
    """
    parts = known_parts(stacks, chain, leaf)
    right = Counter({frames: count for frames, count in parts.items()
                     if re.fullmatch(f"(?:{chain});{leaf}", ";".join(frames))})

    def is_true(frames):
        if is_marked(frames):
            return any(has_chain(each, *frames[1:]) for each in right)
        if hidden and (root := re.match(f"{hidden};", ";".join(frames))):
            rest = frames[root[0].count(";"):]
            return any(each[1:len(rest) + 1] == rest for each in right)
        return any(each[:len(frames)] == frames for each in right)

    others = parts - right
    false = [";".join(frames) for frames in others if not is_true(frames)]
    assert not false, "\n".join(false)
    assert right.total() >= 50, stacks
    cut = Counter({frames: count for frames, count in others.items() if is_marked(frames)})
    assert cut.total() <= 0.01 * (right + cut).total(), cut


def assert_throws_are_right(stacks):
    """For tests/programs/throws.cc."""
    for stack in stacks:
        if "_Unwind_Resume" in stack or "_Unwind_RaiseException" in stack:
            assert re.match(rf"({MAIN};catcher;(thrower;){{1,4}}(__cxa_throw;)?|"
                            r"\[incomplete: entering an exception handler\];)_Unwind_R",
                            ";".join(stack[1:]))
    assert share(stacks, lambda stack: "_Unwind_Resume" in stack) > 0.2
    assert share(stacks, is_whole) > 0.97


def assert_signals_are_right(stacks):
    """For tests/programs/signals.c, with samples in the kernel."""
    chains = Counter()
    for stack, count in stacks.items():
        user = ";".join(frame for frame in stack[1:] if not frame.endswith("_[k]"))
        if re.search("trap|sigreturn|restore_rt", user):
            chains[user] += count
    # A call of sigreturn may have no name.
    true = (rf"{MAIN};trap_often(;trap(;(?!main|trap){ANY}(;on_trap)?)?)?"
            rf"|\[incomplete: no registers\];{ANY}")
    assert [chain for chain in chains if not re.fullmatch(true, chain)] == []
    assert chains.total() > 500
    assert share(chains, lambda chain: chain.startswith("_start")) > 0.9
