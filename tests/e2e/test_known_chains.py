"""The sampled tests' own judge, on stacks that turn up too seldom for those to meet them."""

import pytest

from known_chains import MAIN, contradictions

WHOLE = ("_start", "libc", "main", "catcher", "thrower", "thrower", "raise")
MARK = "[incomplete: stack page not resident]"


@pytest.mark.parametrize("frames, is_true", [
    (f"{MARK};raise;search", True),
    (f"{MARK};thrower;raise", True),
    (f"{MARK};main;catcher;thrower;raise", True),
    (f"{MARK};catcher;raise", False),
    (f"{MARK};main;thrower;raise", False),
    (f"{MARK};stranger;raise", False),
    (f"{MARK};thrower;thrower;thrower;raise", False),
    ("thrower;raise", False)])
def test_marked_stack_must_be_the_inner_part_of_a_true_one(frames, is_true):
    chain = f"{MAIN};catcher;(thrower;){{1,2}}raise(;search)?"
    assert contradictions([WHOLE, tuple(frames.split(";"))], chain) == [frames] * (not is_true)
