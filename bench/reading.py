"""Times reading a recording beside the other tools. Usage: reading.py BUILD [RECORDING...]"""

import glob
import os
import shutil
import subprocess
import sys
from pathlib import Path
from typing import Optional

import recordings
from timing import Command, Cost, measure, print_table


def tools(build: Path, path: Path, workload: recordings.Workload) -> dict[str, Command]:
    fold: Command = [build / "unspool", "fold", "-i", path]
    hotspot = glob.glob("/usr/lib/*/libexec/hotspot-perfparser") + ["hotspot-perfparser"]
    commands: dict[str, Command] = {
        "unspool fold": fold,
        "unspool fold -j1": [*fold, "-j1"],
        "unspool fold --unwinder libunwind": [*fold, "--unwinder", "libunwind"],
        "unspool fold --unwinder libdw": [*fold, "--unwinder", "libdw"],
        "samply import --save-only": ["samply", "import", "--save-only", "-o", os.devnull, path],
        "perf script --no-inline": ["perf", "script", "--no-inline", "-i", path],
        "hotspot-perfparser": [hotspot[0], "--input", path],
    }
    if "-z" in workload.options.split():
        # Both skip compressed records, and report success with no samples.
        del commands["samply import --save-only"], commands["hotspot-perfparser"]
    if workload.has_inlines:
        commands["unspool fold, with no cache"] = ["env", "UNSPOOL_CACHE_MIB=0",
                                                   "XDG_CACHE_HOME=/nonexistent", *fold]
        commands["perf script"] = ["perf", "script", "-i", path]
    return commands


def count_samples_and_frames(build: Path, path: Path) -> tuple[int, int]:
    folded = subprocess.run([build / "unspool", "fold", "--no-inline", "--weight", "samples",
                             "-i", path], capture_output=True, text=True, check=True).stdout
    stacks = [(int(line.rsplit(" ", 1)[1]), line.count(";")) for line in folded.splitlines()]
    return sum(count for count, _ in stacks), sum(count * depth for count, depth in stacks)


def row(name: str, cost: Optional[Cost], ours: Cost, frames: int) -> list[str]:
    if not cost:
        return [name, "missing", "", "", ""]
    over = "" if cost.finished else "over "
    return [name, f"{over}{cost.seconds:.3f} s", f"{over}{cost.seconds / ours.seconds:.1f}",
            f"{over}{cost.seconds / frames * 1e9:,.0f} ns",
            f"{cost.megabytes:,.0f} MB" if cost.megabytes else ""]


def time_walks(build: Path, path: Path) -> dict[str, float]:
    lines = subprocess.run([build / "bench" / "walks", path], stdout=subprocess.PIPE, text=True,
                           check=True).stdout.splitlines()
    return {name: float(value) for name, value in map(str.split, lines)}


def compare(build: Path, workload: recordings.Workload) -> None:
    path = recordings.obtain(workload, build)
    samples, frames = count_samples_and_frames(build, path)
    costs = {name: measure(command, path) if shutil.which(command[0]) else None
             for name, command in tools(build, path, workload).items()}
    walks = time_walks(build, path) if workload.name == "large" else {}
    if walks:
        costs["floor, on one thread"] = Cost(walks.pop("floor"), 0)
    ours = costs["unspool fold"]
    assert ours
    print_table(f"{workload.title}: {samples:,} samples of {frames / samples:.0f} frames, "
                f"{path.stat().st_size / 1e6:,.0f} MB",
                ["Tool", "Time", "Ratio", "Per frame", "Peak memory"],
                (row(name, cost, ours, frames) for name, cost in costs.items()))
    if walks:
        print_table("The unwinder alone, warm", ["Engine", "Per frame", "Ratio"],
                    ([name, f"{time:,.1f} ns", f"{time / walks['unspool']:.1f}"]
                     for name, time in walks.items()))


def main() -> None:
    for workload in recordings.ALL:
        if workload.name in sys.argv[2:] or len(sys.argv) == 2:
            compare(Path(sys.argv[1]).resolve(), workload)


if __name__ == "__main__":
    main()
