"""The recordings that the benchmarks read. perf makes them, so that every tool gets the same."""

import glob
import os
import shutil
from dataclasses import dataclass
from pathlib import Path
from typing import Callable

from timing import Command, quietly

WORKLOADS = Path(__file__).resolve().parent / "workloads"


@dataclass(frozen=True)
class Workload:
    name: str
    title: str
    options: str
    command: Callable[[Path], Command]
    has_inlines: bool = False


def python(seconds: float) -> Callable[[Path], Command]:
    return lambda _: ["/usr/bin/python3", WORKLOADS / "interpreter.py", str(seconds)]


def sqlite(_: Path) -> Command:
    return ["sqlite3", ":memory:", f".read {WORKLOADS / 'queries.sql'}"]


def compiler(_: Path) -> Command:
    return ["g++", "-O2", "-S", "-o", os.devnull, WORKLOADS / "templates.cc"]


def xz(_: Path) -> Command:
    return ["xz", "-T4", "-6", "--block-size=1MiB", "-c", os.path.realpath("/usr/bin/python3")]


def linker(directory: Path) -> Command:
    """gold is a large C++ program whose debug information Debian ships."""
    archives = [max(glob.glob(f"/usr/lib/llvm-*/lib/libLLVM{part}.a"))
                for part in ("Core", "CodeGen", "Analysis")]
    return ["g++", "-fuse-ld=gold", "-shared", "-o", directory / "linked.so", "-Wl,--gc-sections",
            "-Wl,--icf=all", "-Wl,--whole-archive", *archives, "-Wl,--no-whole-archive"]


def many_processes(directory: Path) -> Command:
    """Each of 667 files takes a driver, a compiler and an assembler."""
    sources = directory / "many"
    sources.mkdir(exist_ok=True)
    for number in range(667):
        (sources / f"{number}.c").write_text(f"int times{number}(int x) {{ return x * {number}; }}")
    (sources / "Makefile").write_text("all: $(patsubst %.c,%.o,$(wildcard *.c))\n")
    return ["make", "-B", "-j2", "-C", sources, "CC=gcc", "CFLAGS=-O2"]


ALL = [
    Workload("large", "python3, large", "-F 10000 --call-graph dwarf,8192", python(26)),
    Workload("small", "sqlite3, small", "-F 999 --call-graph dwarf,65528", sqlite),
    Workload("threads", "xz, 4 threads", "-F 5000 --call-graph dwarf,8192", xz),
    Workload("compressed", "g++, compressed", "-z -F 5000 --call-graph dwarf,65528", compiler),
    Workload("inlines", "gold, C++ with debug information", "-F 10000 --call-graph dwarf,16384",
             linker, has_inlines=True),
    Workload("processes", "make, 2,000 processes", "-F 5000 --call-graph dwarf,16384",
             many_processes),
]


def obtain(workload: Workload, build: Path) -> Path:
    """Records the workload, unless an earlier run has. Without perf, unspool stands in."""
    directory = build / "bench" / "recordings"
    directory.mkdir(parents=True, exist_ok=True)
    path = directory / f"{workload.name}.data"
    if not path.exists():
        options = workload.options.split()
        recorder: Command = (["perf", "record", "--no-bpf-event", "-m", "8M", *options]
                             if shutil.which("perf")
                             else [build / "unspool", "record", "--raw", *options[:-2]])
        partial = path.with_suffix(".partial")
        quietly([*recorder, "-e", "cpu-clock", "-o", partial, "--", *workload.command(directory)])
        partial.rename(path)
    return path
