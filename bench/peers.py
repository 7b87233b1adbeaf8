"""The share of stacks that perf and samply get whole.

Neither says why a stack ends, so one counts as whole if it ends in a function that starts a thread.
"""

import json
import re
import subprocess
from functools import cache
from pathlib import Path
from typing import Any

from timing import Command, quietly

ROOT = re.compile(r"\b(_start|_dl_start\w*|__libc_start_main\w*|_*(GI___)?clone3?|start_thread"
                  r"|runtime\.(goexit|mstart|mcall|rt0_go))\b")
OUTER_FRAMES = 2  # a stripped program's _start has no name


def output(command: Command) -> str:
    return subprocess.run(command, capture_output=True, text=True, errors="replace").stdout


def whole_by_perf(recording: Path) -> float:
    samples = output(["perf", "script", "--force", "--no-inline", "--max-stack", "8192",
                      "-F", "tid,ip,sym", "-i", recording]).strip().split("\n\n")
    return sum(bool(ROOT.search(" ".join(sample.splitlines()[-OUTER_FRAMES:])))
               for sample in samples) / len(samples)


@cache
def first_address(path: str) -> int:
    segment = re.search(r"LOAD +\w+ (\w+)", output(["readelf", "--segments", "--wide", path]))
    return int(segment[1], 16) if segment else 0


@cache
def is_root(path: str, offset: int) -> bool:
    return bool(ROOT.search(output(["addr2line", "--functions", "--inlines", "-e", path,
                                    hex(first_address(path) + offset)])))


def ends_in_root(profile: Any, thread: Any, stack: int) -> bool:
    frames = []
    while stack is not None:
        frames.append(thread["stackTable"]["frame"][stack])
        stack = thread["stackTable"]["prefix"][stack]
    for frame in frames[-OUTER_FRAMES:]:
        resource = thread["funcTable"]["resource"][thread["frameTable"]["func"][frame]]
        if resource >= 0:
            library = profile["libs"][thread["resourceTable"]["lib"][resource]]
            if is_root(library["path"], thread["frameTable"]["address"][frame]):
                return True
    return False


def whole_by_samply(recording: Path) -> float:
    quietly(["samply", "import", "--save-only", "-o", "samply.json", recording])
    profile = json.loads(Path("samply.json").read_text())
    verdicts = [ends_in_root(profile, thread, stack)
                for thread in profile["threads"] for stack in thread["samples"]["stack"]]
    return sum(verdicts) / len(verdicts)
