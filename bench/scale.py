"""Shows how time and memory grow with a recording. Usage: scale.py BUILD"""

import shlex
import sys
from pathlib import Path
from typing import Callable, Iterator

import recordings
import synthetic
from timing import Cost, measure, print_table

Records = Callable[[int], Iterator[bytes]]


def threads(count: int) -> Iterator[bytes]:
    yield synthetic.mmap(1, 0x1000, 0x1000, "/nowhere/app")
    for tid in range(2, count + 2):
        yield synthetic.comm(1, f"worker {tid}", tid, tid=tid)
        yield synthetic.sample(1, tid, [0x1000 + tid % 64, 0x1800], tid=tid)


def processes(count: int) -> Iterator[bytes]:
    """Each inherits a thousand mappings."""
    for number in range(1, 1001):
        yield synthetic.mmap(1, number << 12, 0x1000, f"/nowhere/lib{number % 10}")
    for pid in range(2, count + 2):
        yield synthetic.fork(1, pid, pid)
        yield synthetic.mmap(pid, 1 << 32, 0x1000, "/nowhere/plugin", pid)
        yield synthetic.sample(pid, pid, [1 << 32, 0x1800])


def mappings(count: int) -> Iterator[bytes]:
    for number in range(1, count + 1):
        yield synthetic.mmap(1, number << 12, 0x1000, "/nowhere/app", number, (number % 64) << 12)
        yield synthetic.sample(1, number, [number << 12, 0x1800])


def row(title: str, small: Cost, large: Cost) -> list[str]:
    return [title, f"{small.seconds:.3f} s", f"{large.seconds:.3f} s",
            f"{large.seconds / small.seconds:.1f}", f"{small.megabytes:.0f} MB",
            f"{large.megabytes:.0f} MB"]


def real_rows(build: Path) -> Iterator[list[str]]:
    options = "-F 4000 --call-graph dwarf,65528"
    workloads = (recordings.Workload(f"scale-{seconds}", "", options, recordings.python(seconds))
                 for seconds in (2, 20))
    paths = [recordings.obtain(workload, build) for workload in workloads]
    title = f"python3, {paths[1].stat().st_size / 1e9:.1f} GB"
    fold = shlex.join([str(build / "unspool"), "fold", "-i"])
    for way, script in (("file", f'{fold} "$0"'), ("pipe", f'cat "$0" | {fold} -')):
        yield row(f"{title}, from a {way}",
                  *(measure(["sh", "-c", script, path], path) for path in paths))
    for path in paths:
        path.unlink()


def made_up_row(build: Path, records: Records) -> list[str]:
    path = build / "bench" / "recordings" / "made-up.data"
    costs = []
    for count in (10_000, 100_000):
        path.write_bytes(synthetic.as_file(record + synthetic.ROUND for record in records(count)))
        costs.append(measure([build / "unspool", "fold", "-i", path], path))
    return row(f"100,000 {records.__name__}", *costs)


def main() -> None:
    build = Path(sys.argv[1]).resolve()
    rows = list(real_rows(build))
    rows += [made_up_row(build, kind) for kind in (threads, processes, mappings)]
    print_table("Scale: `fold` on a tenth, and on the whole",
                ["Recording", "Time, tenth", "Time, whole", "Growth", "Memory, tenth",
                 "Memory, whole"], rows)


if __name__ == "__main__":
    main()
