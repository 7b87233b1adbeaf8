"""The quick part of `make check-matrix` and `make check-analysis`."""

import pytest

from harness import build, run
from truth.stepping import (Toolchain, assert_right, assert_skid_is_undone, need_gmp, need_x86_64,
                            score_hidden_cfi, step)


@pytest.mark.parametrize("toolchain", [Toolchain("gcc", "O2", "mold", "pie"),
                                       Toolchain("clang", "Os", "lld", "musl-unstripped")], ids=str)
def test_every_instruction_has_its_chain(toolchain):
    score = step(toolchain.build("workout.c"))
    assert_right(score)
    if toolchain.linkage == "pie":
        assert_skid_is_undone(score)


def test_every_instruction_of_gmp_has_its_chain():
    need_gmp()
    assert_right(step(build("factorials.c", "-lgmp"), 300))


def test_analysis_agrees_with_hidden_cfi():
    score_hidden_cfi("libsqlite3.so.0", stride=41)


def test_long_jumps_throws_and_odd_frames_give_no_false_caller():
    need_x86_64()
    score = step(build("escapes.c", "-fexceptions", "-static-libgcc"), options=["-uf"])
    assert score.places("unspool", "wrong") == {}
    reasons = {reason for reason, _ in score.places("unspool", "incomplete")}
    assert reasons >= {"entering an exception handler", "red zone not copied"}
    assert score.share("unspool", "whole") > 0.99


def step_codec_habits(*flags):
    need_x86_64()
    program = build("codec_habits.S", "-nostdlib", "-static", "-Wl,--eh-frame-hdr", *flags)
    run("strip", "-o", program, program.rename(f"{program}.symbols"))
    return step(program, options=["-uf"])


@pytest.mark.parametrize("bits", ["-m64", "-m32"])
def test_every_instruction_of_stripped_assembly_has_its_chain(bits):
    score = step_codec_habits(bits)
    assert score.count("unspool", "whole") == score.count("unspool") > 6000, score.report()


def test_a_return_by_a_jump_loses_no_caller():
    assert step_codec_habits("-DRETURNS_BY_JUMP").places("unspool", "wrong") == {}
