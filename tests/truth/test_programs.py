"""`make check-programs`: the first 100 million instructions of six of Debian's programs.

The programs and their debug files are unpacked into a cache, where the unwinder does not look.
"""

import os
from dataclasses import dataclass
from pathlib import Path

import pytest

from truth.stepping import start_selected, step, total_fixture
from vm.debian import unpack

SHARE = float(os.environ.get("UNSPOOL_SHARE") or 1)
WORKLOADS = Path(__file__).resolve().parent / "workloads"
TEXT = "/usr/share/common-licenses/GPL-3"
LIBRARIES = "usr/lib/x86_64-linux-gnu"
BINUTILS = ("binutils-x86-64-linux-gnu", "libbinutils", "libctf0",
            "binutils-x86-64-linux-gnu-dbg", "libbinutils-dbg")


@dataclass(frozen=True)
class Program:
    name: str
    million_steps: int
    packages: tuple
    command: tuple

    def __str__(self):
        return self.name

    @property
    def steps(self):
        return round(self.million_steps * 1e6 * SHARE)

    def step(self, directory):
        root = unpack("amd64", *self.packages)
        environment = (f"LD_LIBRARY_PATH={root / LIBRARIES}", "PYTHONHASHSEED=0",
                       "PYTHONDONTWRITEBYTECODE=1", "PERL_HASH_SEED=0", f"HOME={directory}",
                       f"PERL5LIB={root / LIBRARIES}/perl-base")
        return step(min((root / "usr/bin").glob(self.command[0])), *self.command[1:],
                    options=["-uf", f"-n{self.steps}", *(f"-e{each}" for each in environment)],
                    debug_directories=[root / "usr/lib/debug"], cwd=directory)


# Longest first. Each workload has more instructions than are stepped.
PROGRAMS = [
    Program("python", 30, (r"python3\.[0-9]+-minimal", r"libpython3\.[0-9]+-minimal",
                           r"python3\.[0-9]+-dbg"),
            ("python3.*[0-9]", "-S", WORKLOADS / "words.py", TEXT)),
    Program("perl", 20, ("perl-base", "perl-debug"), ("perl", WORKLOADS / "words.pl", TEXT)),
    Program("gold", 15, BINUTILS,
            ("*-ld.gold", "-r", "--whole-archive", f"/{LIBRARIES}/libc.a", "-o", "libc.o")),
    Program("sqlite", 15, ("sqlite3", "libsqlite3-0"),
            ("sqlite3", ":memory:", f".read {WORKLOADS / 'orders.sql'}")),
    Program("lua", 10, (r"lua5\.4", r"liblua5\.4-0-dbg"),
            ("lua5.4", WORKLOADS / "words.lua", TEXT)),
    Program("objdump", 10, BINUTILS, ("*-objdump", "-d", "/bin/ls")),
]

total = total_fixture(least_recovered=0.91 if SHARE == 1 else 0, checks_skid=True)


@pytest.fixture(scope="module")
def runs(request, tmp_path_factory):
    yield from start_selected(request, tmp_path_factory, "program", Program.step)


@pytest.mark.parametrize("program", PROGRAMS, ids=str)
def test_program(program, runs, total):
    score = runs[program].result()
    total.add(score)
    print(f"\n{program.name}\n{score.report()}")
    assert score.count("unspool") == program.steps
    assert score.places("unspool", "wrong") == {}
    assert score.share("unspool", "whole") > 0.9995
