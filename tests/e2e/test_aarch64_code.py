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
    *differences, totals = run(BUILD / "tests/truth/hidden_cfi_aarch64", libc).stdout.splitlines()
    right, *others, wrong = map(int, re.findall(r"\d+", totals))
    assert right > 0.9 * (right + sum(others) + wrong), totals
    # Only setcontext, which moves to another stack, may differ.
    symbol = re.search(r"(\w+) +(\d+) FUNC .* setcontext@",
                       run("readelf", "-W", "--dyn-syms", libc).stdout)
    start, size = int(symbol[1], 16), int(symbol[2])
    assert len(differences) == wrong
    assert [line for line in differences
            if not start <= int(line.split(":")[0], 16) < start + size] == []
