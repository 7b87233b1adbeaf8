"""Measures how many stacks are whole, and whether any is false. Usage: whole.py BUILD [NAME...]"""

import json
import os
import re
import shutil
import statistics
import subprocess
import sys
from collections import Counter
from contextlib import ExitStack, contextmanager
from pathlib import Path
from typing import Iterator, Sequence

from peers import whole_by_perf, whole_by_samply
from recordings import WORKLOADS
from timing import Command, print_table, quietly
from users import IS_ROOT, PERF_AS_USER, UNSPOOL, execute, scratch_folder

FACTORIALS = WORKLOADS.parents[1] / "tests" / "programs" / "factorials.c"
MEDIA: Command = ["python3", "make_media.py"]
# What makes each program or its input, and what is then recorded.
PROGRAMS: dict[str, tuple[Command, Command]] = {
    "x264": (MEDIA, ["x264", "--quiet", "--preset", "slow", "-o", "/dev/null", "video.y4m"]),
    "java": ([], ["java", "Mixed.java"]),
    "rustc": (["python3", "make_crate.py"],
              ["rustc", "--crate-type=lib", "--emit=metadata", "--out-dir=user", "records.rs"]),
    "gmp": (["gcc", "-O2", FACTORIALS, "-lgmp", "-o", "factorials"],
            ["./factorials", "20000", "600"]),
    "go": (["go", "build", "collector.go"], ["./collector"]),
    "numpy": ([], ["/usr/bin/python3", "blas.py"]),
    "jpeg": (MEDIA, ["sh", "jpeg.sh"]),
    "clang++": ([], ["clang++", "-O2", "-S", "-o", "/dev/null", "templates.cc"]),
}
TURN_NANOSECONDS = 1_000, 100_000, 10_000_000
TURN_SAMPLES = 200_000
TURN_HZ = 5000
REPEATS = 3


@contextmanager
def every_core(is_busy: bool) -> Iterator[None]:
    with ExitStack() as spinners:
        for _ in range(len(os.sched_getaffinity(0)) if is_busy else 0):
            spinner = subprocess.Popen(["sh", "-c", "while :; do :; done"])
            spinners.enter_context(spinner)
            spinners.callback(spinner.kill)
        yield


def read(*arguments: str) -> str:
    return subprocess.run(["./unspool", *arguments], capture_output=True, text=True,
                          check=True).stdout


def whole_by_unspool(command: Command, as_user: bool, is_busy: bool) -> float:
    with every_core(is_busy):
        execute([*UNSPOOL, *command], as_user)
    result = json.loads(read("check", "--json"))
    return float(result["whole"] / result["samples"])


def program_row(name: str) -> list[str]:
    preparation, command = PROGRAMS[name]
    if preparation:
        quietly(preparation)
    shares = [statistics.median(whole_by_unspool(command, as_user, is_busy) for _ in range(REPEATS))
              for as_user in (True, False)[:1 + IS_ROOT] for is_busy in (False, True)]
    execute([*PERF_AS_USER, *command], as_user=True)
    shares += [whole_by_perf(Path("perf.data")), whole_by_samply(Path("perf.data"))]
    return [name, *(f"{share:.1%}" for share in shares)]


def turns_row(nanoseconds: int, as_user: bool, is_busy: bool) -> list[str]:
    """The leaf says whose turn it was. A sample elsewhere has no truth, and is left out."""
    # The scheduler holds back an unprivileged reader that takes much of a busy CPU.
    rate = TURN_HZ // 2 if as_user and is_busy else TURN_HZ
    with every_core(is_busy):
        execute([*UNSPOOL, "-F", str(rate), "./turns", str(nanoseconds),
                 str(1.03 * TURN_SAMPLES / rate)], as_user)
    counts: Counter[str] = Counter()
    for line in read("fold", "--weight", "samples").splitlines():
        if leaf := re.search(r";(quarter|rest)_leaf\b", line):
            is_true = f";main;{leaf[1]};large_frame;{leaf[1]}_leaf" in line
            kind = "marked" if "[incomplete" in line else leaf[1] if is_true else "false"
            counts[kind] += int(line.rsplit(" ", 1)[1])
    whole = counts["quarter"] + counts["rest"]
    return [f"{nanoseconds / 1000:,.0f} µs", "ordinary" if as_user else "root",
            "busy" if is_busy else "idle", f"{counts.total():,}", f"{whole / counts.total():.1%}",
            str(counts["false"]), f"{counts['quarter'] / whole:.1%}"]


def main(build: Path, names: Sequence[str]) -> None:
    with scratch_folder(build / "unspool", *WORKLOADS.glob("*.*")):
        print_table("Whole stacks, with default options",
                    ["Program", "unspool", "With every core busy",
                     *["As root", "As root, busy"] * IS_ROOT, "perf", "samply"],
                    (program_row(name) for name in PROGRAMS if name in names))
        if "turns" in names:
            quietly(["gcc", "-O2", "turns.c", "-o", "turns"])
            print_table("Two callers that take turns, 25:75, above 100 KB of identical stack",
                        ["A turn", "User", "Machine", "Samples", "Whole", "False", "First caller"],
                        (turns_row(nanoseconds, as_user, is_busy)
                         for nanoseconds in TURN_NANOSECONDS
                         for as_user in (True, False)[:1 + IS_ROOT] for is_busy in (False, True)))


if __name__ == "__main__":
    if missing := [tool for tool in ("perf", "samply") if not shutil.which(tool)]:
        raise SystemExit(f"This benchmark needs {' and '.join(missing)}.")
    main(Path(sys.argv[1]).resolve(), sys.argv[2:] or [*PROGRAMS, "turns"])
