"""`make check-matrix`: every instruction of one program, built by every toolchain."""

import pytest

from harness import build
from truth.stepping import (MATRIX, Toolchain, assert_right, assert_skid_is_undone, need_gmp,
                            start_selected, step, total_fixture)

total = total_fixture(least_recovered=0.8, checks_skid=True)


@pytest.fixture(scope="module")
def runs(request, tmp_path_factory):
    def run(toolchain, directory):
        return step(toolchain.build("workout.c", output=directory / "workout"))

    yield from start_selected(request, tmp_path_factory, "toolchain", run)


@pytest.mark.parametrize("toolchain", MATRIX, ids=str)
def test_toolchain(toolchain, runs, total):
    score = runs[toolchain].result()
    total.add(score)
    assert_right(score, toolchain)


def test_shortcuts_change_nothing():
    program = build("escapes.c", "-fexceptions")
    assert step(program, options=["-uf"]).steps == step(program, options=["-u"]).steps


def test_gmp():
    need_gmp()
    score = step(build("factorials.c", "-lgmp"), 1500)
    print(f"\nGMP\n{score.table()}")
    assert_right(score)


@pytest.mark.parametrize("toolchain", [Toolchain("gcc", "O2", "lld", "i386"),
                                       Toolchain("clang", "Os", "mold", "i386")], ids=str)
def test_32_bit(toolchain):
    """Some CFI of the 32-bit glibc is faulty: see docs/accuracy.md."""
    score = step(toolchain.build("workout.c"))
    print(f"\n{toolchain}\n{score.report()}")
    assert score.places("unspool", "wrong") == {}
    assert score.share("unspool", "whole") >= 0.999
    assert_skid_is_undone(score, most_wrong_with_both=0.0001)
