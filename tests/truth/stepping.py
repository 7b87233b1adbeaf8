"""Builds a program with a given toolchain, single-steps it, and adds up the scores."""

import platform
from collections import Counter
from dataclasses import dataclass
from itertools import product
from pathlib import Path

import pytest

from harness import BUILD, build, need, run

CONTESTANTS = ("unspool", "libunwind", "libdw", "unspool, skid shown", "unspool, skid hidden",
               "libdw, skid hidden")
MUSL_LIBRARIES = Path("/usr/lib/x86_64-linux-musl")
PTRACE_FORBIDDEN = 77


@dataclass(frozen=True)
class Toolchain:
    compiler: str
    optimisation: str
    linker: str
    linkage: str

    def __str__(self):
        return f"{self.compiler}-{self.optimisation}-{self.linker}-{self.linkage}"

    def build(self, source, output=None):
        need(f"ld.{self.linker}")
        flags = [f"-fuse-ld={self.linker}", "-lm"]
        flags += ["-O2", "-flto"] if self.optimisation == "LTO" else [f"-{self.optimisation}"]
        flags += {
            "pie": ["-fPIE", "-pie", "-Wl,-z,lazy"],
            "nopie": ["-fno-pie", "-no-pie", "-Wl,-z,lazy"],
            "static": ["-DSTATIC", "-static"],
            "i386": ["-m32", "-fPIE", "-pie", "-Wl,-z,lazy"],
            "musl": ["-DSTATIC", "-static", "-nostdinc", "-isystem/usr/include/x86_64-linux-musl",
                     f"-B{MUSL_LIBRARIES}", f"-L{MUSL_LIBRARIES}", "-nodefaultlibs", "-lc",
                     "-lgcc"],
        }[self.linkage]
        if self.linkage == "musl" and not MUSL_LIBRARIES.exists():
            pytest.skip("musl is not installed")
        if self.linkage == "i386":
            need_32_bit()
        return build(source, *flags, compiler=self.compiler, output=output)


# lld cannot read gcc's LTO objects.
MATRIX = [Toolchain(*choice) for choice in product(
    ("gcc", "clang"), ("O0", "O2", "Os", "LTO"), ("bfd", "gold", "lld", "mold"),
    ("pie", "nopie", "static", "musl")) if choice[:3] != ("gcc", "LTO", "lld")]


def need_x86_64():
    if platform.machine() != "x86_64":
        pytest.skip("this test is written for x86-64")


def need_32_bit():
    need_x86_64()
    if not Path("/usr/lib32/crt1.o").exists():
        pytest.skip("gcc-multilib is not installed")


def need_gmp():
    if run("pkg-config", "--exists", "gmp", status=None).returncode != 0:
        pytest.skip("libgmp-dev is not installed")


class Score:
    """Steps, counted by (contestant, verdict, stop reason, place of the last true frame)."""

    def __init__(self):
        self.steps = Counter()

    def count(self, contestant, verdict=None):
        return sum(steps for key, steps in self.steps.items()
                   if key[0] == contestant and verdict in (None, key[1]))

    def share(self, contestant, verdict):
        return self.count(contestant, verdict) / self.count(contestant)

    def places(self, contestant, verdict):
        return {key[2:]: steps for key, steps in self.steps.most_common()
                if key[:2] == (contestant, verdict)}

    def table(self):
        lines = [f"{'':22}{'steps':>12}{'whole':>11}{'incomplete':>12}{'wrong':>10}"]
        lines += [f"{name:22}{self.count(name):12,}{self.share(name, 'whole'):11.4%}"
                  f"{self.count(name, 'incomplete'):12,}{self.count(name, 'wrong'):10,}"
                  for name in CONTESTANTS]
        return "\n".join(lines)


def name_places(path, offsets):
    """Names file offsets by the symbol at or before each."""
    if not Path(path).is_file():
        return {offset: path for offset in offsets}
    loads = [[int(field, 16) for field in line.split()[1:5]]
             for line in run("readelf", "-lW", path).stdout.splitlines() if " LOAD " in line]
    addresses = [next((offset - start + address for start, address, _, size in loads
                       if start <= offset < start + size), 0) for offset in offsets]
    names = run("addr2line", "-fe", path, input="\n".join(map(hex, addresses))).stdout.splitlines()
    return {offset: f"{Path(path).name}+{address:#x} {name}"
            for offset, address, name in zip(offsets, addresses, names[::2])}


def step(*command):
    need_x86_64()
    result = run(BUILD / "tests/truth/step", *command, status=None, timeout=3600)
    if result.returncode == PTRACE_FORBIDDEN:
        pytest.skip("ptrace is not allowed here")
    assert result.returncode == 0, result.stderr
    rows = [line.split("\t") for line in result.stdout.splitlines()]
    names = {path: name_places(path, [int(row[5]) for row in rows if row[4] == path])
             for path in {row[4] for row in rows}}
    score = Score()
    for count, contestant, verdict, reason, path, offset in rows:
        score.steps[contestant, verdict, reason, names[path][int(offset)]] += int(count)
    return score


def score_hidden_cfi(library, stride, most_wrong=0):
    need_x86_64()
    path = Path("/usr/lib/x86_64-linux-gnu", library)
    if not path.exists():
        pytest.skip(f"{path} is not installed")
    lines = run(BUILD / "tests/truth/hidden_cfi", path, stride, timeout=3600).stdout.splitlines()
    right, declined, wrong = map(int, lines[-1].split()[1::2])
    total = right + declined + wrong
    print(f"\n{library}: {total:,} addresses, {right / total:.3%} right, "
          f"{declined / total:.3%} declined, {wrong / total:.3%} wrong ({wrong})")
    assert wrong / total <= most_wrong, lines
    assert right / total > 0.9


def assert_right(score):
    assert score.places("unspool", "wrong") == {}
    assert score.places("unspool", "incomplete") == {}
    assert score.count("unspool", "whole") > 0
    # Some pairs of an address and a later stack cannot be told from true ones.
    assert score.share("unspool, skid shown", "wrong") < 0.005
    assert score.share("unspool, skid shown", "whole") > 0.75
    assert score.share("unspool, skid hidden", "wrong") < 0.05
