"""Runs commands for the benchmarks, and prints their results."""

import os
import signal
import subprocess
import tempfile
import time
from dataclasses import dataclass
from itertools import chain
from pathlib import Path
from typing import Iterable, Sequence, Union

Command = Sequence[Union[str, Path]]


@dataclass(frozen=True)
class Cost:
    seconds: float
    megabytes: float
    finished: bool = True


def quietly(command: Command) -> None:
    result = subprocess.run(command, stdout=subprocess.DEVNULL, stderr=subprocess.PIPE, text=True)
    if result.returncode:
        raise SystemExit(f"{command[0]} failed:\n{result.stderr[-2000:]}")


def run_once(command: Command, limit: float) -> Cost:
    # A child of ours would start with our own memory counted as its peak; one of time's does not.
    with tempfile.NamedTemporaryFile("r") as peak:
        start = time.perf_counter()
        child = subprocess.Popen(["time", "-f", "%M", "-o", peak.name, *command],
                                 stdout=subprocess.DEVNULL, stderr=subprocess.PIPE, text=True,
                                 errors="replace", start_new_session=True)
        try:
            errors = child.communicate(timeout=limit)[1]
        except subprocess.TimeoutExpired:
            os.killpg(child.pid, signal.SIGKILL)
            child.communicate()
            return Cost(limit, 0, finished=False)
        seconds = time.perf_counter() - start
        if child.returncode:
            raise SystemExit(f"{command[0]} failed:\n{errors[-2000:]}")
        return Cost(seconds, int(peak.read()) / 1024)


def measure(command: Command, recording: Path, limit: float = 60) -> Cost:
    """The fastest of up to nine runs. A slow command is not repeated after three seconds."""
    quietly(["dd", f"if={recording}", "bs=8M"])  # into the page cache
    costs = [run_once(command, limit)]
    while len(costs) < 9 and sum(cost.seconds for cost in costs) < 3:
        costs.append(run_once(command, limit))
    return min(costs, key=lambda cost: cost.seconds)


def print_table(title: str, header: Sequence[str], rows: Iterable[Sequence[str]]) -> None:
    print(f"\n### {title}\n")
    for row in chain([header, ["---"] * len(header)], rows):
        print(f"| {' | '.join(row)} |", flush=True)
