"""`make check-assembly`: every instruction of short runs through Debian's hand-written code."""

import random
from pathlib import Path

import pytest

from harness import build
from truth.stepping import need_32_bit, step
from vm.debian import unpack

LIBRARIES = "usr/lib/x86_64-linux-gnu"


def assert_all_whole(*command, environment=()):
    score = step(*command, options=["-uf", *(f"-e{each}" for each in environment)])
    print(f"\n{score.table()}")
    assert score.count("unspool", "whole") == score.count("unspool") > 0, score.report()


@pytest.mark.parametrize("has_only_sse2", [0, 1])
def test_libjpeg_turbo(has_only_sse2):
    root = unpack("amd64", "libjpeg-turbo-progs", "libjpeg62-turbo")
    environment = f"LD_LIBRARY_PATH={root / LIBRARIES}", f"JSIMD_FORCESSE2={has_only_sse2}"
    Path("in.ppm").write_bytes(b"P6 67 45 255\n" + random.Random(1).randbytes(3 * 67 * 45))
    assert_all_whole(root / "usr/bin/cjpeg", "-outfile", "out.jpg", "in.ppm",
                     environment=environment)
    assert_all_whole(root / "usr/bin/djpeg", "-outfile", "out.ppm", "out.jpg",
                     environment=environment)


def test_openblas():
    if "avx2" not in Path("/proc/cpuinfo").read_text():
        pytest.skip("this processor has no AVX2")
    libraries = unpack("amd64", "libopenblas0-serial", "libgfortran5", "libquadmath0") / LIBRARIES
    path = f"{libraries}:{libraries}/openblas-serial"
    program = build("blas_calls.c", libraries / "openblas-serial/libopenblas.so.0",
                    f"-Wl,-rpath-link,{path}")
    assert_all_whole(program, environment=[f"LD_LIBRARY_PATH={path}", "OPENBLAS_CORETYPE=Haswell"])


@pytest.mark.parametrize("features", ["", "-Fast_Unaligned_Load,-SSE4_2"])
def test_32_bit_string_routines(features):
    need_32_bit()
    program = build("string_calls.c", "-m32", "-fno-builtin")
    assert_all_whole(program, environment=[f"GLIBC_TUNABLES=glibc.cpu.hwcaps={features}"])
