"""Recordings from real kernels, kept so that ORC and aarch64 are tested without a guest.

`make recordings` makes them afresh.
"""

import json
import lzma
import re
import shutil
from pathlib import Path

import pytest

from harness import TESTS, fold, unspool

RECORDINGS = TESTS / "recordings"


def unpack(name):
    Path("perf.data").write_bytes(lzma.decompress((RECORDINGS / f"{name}.data.xz").read_bytes()))


@pytest.mark.threads
@pytest.mark.parametrize("series", ["6.1", "6.12"])
def test_orc_gives_the_kernels_chain(series):
    unpack(f"orc-{series}")
    result = json.loads(unspool("check", "--against", "kernel", "--json", "--symfs", ".").stdout)
    assert result["same"] == result["samples"] >= 10
    lines = [";".join(stack) for stack in fold("--symfs", ".")]
    for inner in "brd_", "read_zero.*asm_exc_page_fault", "asm_sysvec.*rcu_core":
        assert any(re.search(f"entry_SYSCALL.*{inner}", line) for line in lines)


def test_aarch64_with_signed_return_addresses():
    unpack("aarch64")
    Path("root/bin").mkdir(parents=True)
    shutil.copy(RECORDINGS / "bare_aarch64", "root/bin")
    lines = [";".join(stack) for stack in fold("--symfs", "root")]
    for line in lines:
        assert re.fullmatch("bare_aarch64;_start;run(;system_call;sigreturn;on_signal)?"
                            ";make_calls(;with_array(;leaf)?)?", line)
    assert any(line.endswith("on_signal;make_calls;with_array;leaf") for line in lines)
