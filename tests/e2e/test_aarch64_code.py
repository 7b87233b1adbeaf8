"""The rules that are derived from aarch64 instructions, held against a real library's CFI."""

import re
from pathlib import Path

import pytest
from harness import BUILD, run

PLACES = [Path("/usr/aarch64-linux-gnu/lib/libc.so.6"), Path("/lib/aarch64-linux-gnu/libc.so.6")]


def test_they_agree_with_the_cfi_of_libc():
    libc = next((path for path in PLACES if path.exists()), None)
    if not libc:
        pytest.skip("libc6-arm64-cross is not installed")
    totals = run(BUILD / "tests/truth/hidden_cfi_aarch64", libc).stdout.splitlines()[-1]
    right, *others, wrong = map(int, re.findall(r"\d+", totals))
    assert right > 0.9 * (right + sum(others) + wrong), totals
    assert wrong < 0.001 * right, totals
