"""Times annotate beside perf annotate, on the same recordings. Usage: annotate.py BUILD"""

import json
import shutil
import subprocess
import sys
from pathlib import Path
from typing import Callable, Iterator

import recordings
from timing import Command, measure, print_table, quietly

PROGRAMS = Path(__file__).resolve().parent.parent / "tests" / "programs"
OPTIONS = "-F 10000 --call-graph dwarf,8192"


def compiled(compiler: str, source: str) -> Callable[[Path], Command]:
    def command(directory: Path) -> Command:
        program = directory / Path(source).stem
        quietly([compiler, "-O", "-g", PROGRAMS / source, "-o", program])
        return ["sh", "-c", 'for _ in $(seq 10); do "$0"; done', program]
    return command


# Each with the tool that it needs.
WORKLOADS = [
    ("/usr/bin/python3",
     recordings.Workload("annotate-c", "C, stripped: python3", OPTIONS, recordings.python(2))),
    ("g++", recordings.Workload("annotate-c++", "C++ with source: std::sort", OPTIONS,
                                compiled("g++", "sorting.cc"))),
    ("rustc", recordings.Workload("annotate-rust", "Rust with source: a hash table", OPTIONS,
                                  compiled("rustc", "word_count.rs"))),
    *(("ld.gold", each) for each in recordings.ALL if each.name == "inlines"),
]


def output_of(command: Command) -> str:
    return subprocess.run(command, capture_output=True, text=True, check=True).stdout


def hottest_function(unspool: Path, path: Path) -> tuple[str, str]:
    """Returns its name for perf and for us. It is outside the kernel and the C library."""
    ours = json.loads(output_of([unspool, "report", "--json", "--no-inline", "-i", path]))["rows"]
    names = {row["symbol"] for row in ours if not row["dso"].startswith(("[", "libc."))}
    listing = output_of(["perf", "report", "--stdio", "--no-children", "--no-inline", "-g", "none",
                         "-s", "sym", "-i", path])
    for line in listing.splitlines():
        theirs = line.partition("[.] ")[2].split("  ")[0].strip()
        if theirs.split("<")[0] in names:
            return theirs, theirs.split("<")[0]
    raise SystemExit(f"perf and unspool name no function of {path} alike")


def rows(build: Path) -> Iterator[list[str]]:
    unspool = build / "unspool"
    for tool, workload in WORKLOADS:
        if not shutil.which(tool):
            yield [workload.title, f"{tool} is missing", "", "", "", ""]
            continue
        path = recordings.obtain(workload, build)
        perfs_name, name = hottest_function(unspool, path)
        commands: list[Command] = [[unspool, "fold", "-i", path],
                                   [unspool, "annotate", "-i", path, name],
                                   ["perf", "annotate", "--stdio", "-i", path, "-s", perfs_name]]
        fold, ours, perfs = (measure(command, path) for command in commands)
        over = "" if perfs.finished else "over "
        yield [workload.title, f"`{name}`", f"{fold.seconds:.3f} s", f"{ours.seconds:.3f} s",
               f"{over}{perfs.seconds:.3f} s", f"{over}{perfs.seconds / ours.seconds:.1f}"]


def main() -> None:
    if not shutil.which("perf"):
        raise SystemExit("perf is not installed")
    print_table("One function's instructions",
                ["Recording", "Function", "unspool fold", "unspool annotate", "perf annotate",
                 "Ratio"], rows(Path(sys.argv[1]).resolve()))


if __name__ == "__main__":
    main()
