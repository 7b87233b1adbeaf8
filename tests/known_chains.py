"""Holds sampled stacks against the chain that a program is known to run."""

import re
from collections import Counter
from itertools import takewhile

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


def contradictions(stacks, chain):
    """Those of `stacks`, tuples of frames, that neither match `chain` nor are a marked inner part.

    A marked stack is true if the outer frames of some whole one make it match.
    """
    def matches(frames):
        return re.fullmatch(chain, ";".join(frames))

    roots = {frames[:depth] for frames in stacks if matches(frames)
             for depth in range(len(frames) + 1)}
    return [";".join(frames) for frames in stacks if not matches(frames) and
            not (is_marked(frames) and any(matches(root + frames[1:]) for root in roots))]


def assert_throws_are_right(stacks):
    """For tests/programs/throws.cc."""
    unwinding = [stack[1:] for stack in stacks
                 if "_Unwind_Resume" in stack or "_Unwind_RaiseException" in stack]
    chain = f"{MAIN};catcher;(thrower;){{1,4}}(__cxa_throw;)?_Unwind_R.*"
    assert contradictions(unwinding, chain) == []
    assert share(stacks, lambda stack: "_Unwind_Resume" in stack) > 0.2
    assert share(stacks, is_whole) > 0.97


def assert_signals_are_right(stacks):
    """For tests/programs/signals.c, with samples in the kernel."""
    chains = Counter()
    for stack, count in stacks.items():
        user = tuple(takewhile(lambda frame: not frame.endswith("_[k]"), stack[1:]))
        # The kernel's part has marks of its own, and may begin with one.
        if len(user) > 1 and user[-1].startswith("[incomplete"):
            user = user[:-1]
        if re.search("trap|sigreturn|restore_rt", ";".join(user)):
            chains[user] += count
    # A call of sigreturn may have no name.
    true = rf"{MAIN};trap_often(;trap(;(?!main|trap){ANY}(;on_trap)?)?)?"
    assert contradictions(chains, true) == []
    assert chains.total() > 500
    assert share(chains, lambda chain: chain[0] == "_start") > 0.9
