"""`make check-matrix`: every instruction of one program, built by every toolchain."""

import pytest

from harness import build
from truth.stepping import (MATRIX, Score, Toolchain, assert_right, need_gmp, one_thread_to_a_cpu,
                            step)


@pytest.fixture(scope="module")
def total():
    total = Score()
    yield total
    if total.steps:
        print(f"\n{total.report()}")


@pytest.fixture(scope="module")
def runs(request, tmp_path_factory):
    """Starts the toolchains that were selected, one to a CPU."""
    def run(toolchain, directory):
        return step(toolchain.build("workout.c", output=directory / "workout"))

    chosen = [item.callspec.params["toolchain"] for item in request.session.items
              if item.originalname == "test_toolchain"]
    pool = one_thread_to_a_cpu()
    yield {each: pool.submit(run, each, tmp_path_factory.mktemp(str(each))) for each in chosen}
    pool.shutdown(cancel_futures=True)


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
    assert score.share("unspool", "whole") >= 0.995
