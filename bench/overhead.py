"""Measures what recording costs. Usage: overhead.py BUILD"""

import json
import os
import resource
import shutil
import statistics
import subprocess
import sys
from dataclasses import dataclass
from pathlib import Path
from typing import Optional

import recordings
from timing import Command, print_table
from users import (IS_ROOT, PERF, PERF_AS_USER, UNSPOOL, execute, finish, remove_recordings,
                   scratch_folder, start)

SECONDS = 2.5
REPEATS = 3
TURNS = 200
TURNS_IN_A_RUN = 40
DEEP_KILOBYTES = 80, 250, 1000
LEVEL_BYTES = 352  # of steady_load's stack


@dataclass(frozen=True)
class Run:
    seconds: float  # by the program's own clock, without the recorder's start and end
    cpu_seconds: float
    recorder_seconds: float  # of CPU time, with them


def children_seconds() -> float:
    usage = resource.getrusage(resource.RUSAGE_CHILDREN)
    return usage.ru_utime + usage.ru_stime


def load(recorder: Command, *arguments: object, as_user: bool = False) -> Run:
    before = children_seconds()
    output = execute([*recorder, "./steady_load", *map(str, arguments)], as_user)
    seconds, cpu_seconds = map(float, output.split())
    return Run(seconds, cpu_seconds, children_seconds() - before - cpu_seconds)


def best(runs: list[Run]) -> Run:
    return Run(min(run.seconds for run in runs), min(run.cpu_seconds for run in runs),
               min(run.recorder_seconds for run in runs))


def samples_and_lost() -> tuple[int, int]:
    output = subprocess.run(["./unspool", "stat", "--json"], capture_output=True, check=True).stdout
    events = json.loads(output)["events"]
    return sum(event["samples"] for event in events), sum(event["lost"] for event in events)


def loss_cells() -> list[str]:
    samples, lost = samples_and_lost()
    return [f"{samples:,}", f"{lost:,}", f"{lost / (samples + lost):.2%}"]


def if_installed(command: Command) -> Optional[Command]:
    return command if shutil.which(command[0]) else None


def take_turn(process: subprocess.Popen[bytes]) -> float:
    assert process.stdin and process.stdout
    process.stdin.write(b".")
    return float(process.stdout.readline() or finish(process))


def slowdowns(recorders: list[Command], rounds: int, as_user: bool, *levels: str) -> list[float]:
    """The machine's own speed drifts by more than any recorder costs. So a copy of the program runs
    under each, they take short turns, and each turn is compared with a bare one beside it."""
    remove_recordings()
    programs = [start([*recorder, "./steady_load", "turns", str(rounds // TURNS_IN_A_RUN), *levels],
                      as_user)
                for recorder in [[], *recorders]]
    times = [[take_turn(program) for program in programs] for _ in range(TURNS)]
    for program in programs:
        finish(program)
    return [statistics.median(turn[index] / turn[0] for turn in times) - 1
            for index in range(1, len(programs))]


def print_overhead(rounds: int, as_user: bool) -> None:
    def cost(recorder: Command, work: int) -> Run:
        return best([load(recorder, "compute", work, as_user=as_user) for _ in range(REPEATS)])

    recorders: dict[str, Command] = {"only drains the rings": ["./drain_only"], "unspool": UNSPOOL}
    if shutil.which("perf"):
        recorders["perf"] = PERF_AS_USER if as_user else PERF
    bare = cost([], rounds)
    rows = []
    for name, slowdown in zip(recorders, slowdowns(list(recorders.values()), rounds, as_user)):
        spent = cost(recorders[name], rounds).recorder_seconds - bare.recorder_seconds
        cpu = spent / bare.seconds
        fixed = cost(recorders[name], 2000).recorder_seconds - bare.recorder_seconds
        rows.append([name, f"{slowdown:.1%}", f"{cpu:.1%}", f"{slowdown + cpu:.1%}",
                     f"{fixed * 1000:.0f} ms"])
    if "perf" not in recorders:
        rows.append(["perf", "missing", "", "", ""])
    print_table(f"Overhead on a {bare.seconds:.1f} s program at 999 Hz, as "
                f"{'an ordinary user' if as_user else 'root'}",
                ["Recorder", "Slowdown", "Recorder's CPU", "Sum", "Of which start and end"], rows)


def print_read_overhead(rounds: int) -> None:
    recorders: list[Command] = [[*UNSPOOL, "-o", "perf.data.cut", "--no-stack-reads"], UNSPOOL]
    rows = []
    for kilobytes in DEEP_KILOBYTES:
        for as_user in (True, False)[:1 + IS_ROOT]:
            cut, read = slowdowns(recorders, rounds, as_user, str(kilobytes * 1000 // LEVEL_BYTES))
            rows.append([f"{kilobytes:,} KB", "ordinary" if as_user else "root", f"{cut:.1%}",
                         f"{read:.1%}", f"{100 * (read - cut):.1f}"])
    print_table("Slowdown of a program whose every stack is deep, at 999 Hz",
                ["Stack", "User", "With --no-stack-reads", "By default", "Points more"], rows)


def print_loss(rounds: int) -> None:
    rows = []
    # The small rings are what the default limits allow on a machine with 64 CPUs.
    for threads_per_core, flags in (1, ()), (4, ()), (1, ("-m", "512K")):
        threads = threads_per_core * len(os.sched_getaffinity(0))
        load([*UNSPOOL, *flags], "compute", 2 * rounds // threads_per_core, threads, as_user=True)
        rows.append([" ".join(["record", *flags]), str(threads), *loss_cells()])
    print_table("Loss with every core busy, as an ordinary user",
                ["Command", "Busy threads", "Samples", "Lost", "Share"], rows)


def print_off_cpu() -> None:
    rounds = 100_000
    bare = best([load([], "switch", rounds) for _ in range(REPEATS)])
    rows = []
    for flags in (), ("--off-cpu",):
        run = best([load([*UNSPOOL, *flags], "switch", rounds) for _ in range(REPEATS)])
        rows.append([" ".join(["record", *flags]), f"{run.seconds / bare.seconds:.2f}",
                     f"{(run.seconds - bare.seconds) / (2 * rounds) * 1e6:.2f} µs",
                     f"{run.recorder_seconds / (2 * rounds) * 1e6:.2f} µs", *loss_cells()])
    print_table(f"Two threads that switch {2 * rounds / bare.seconds:,.0f} times a second",
                ["Command", "Time, as a ratio", "Added to a switch", "Recorder's CPU a switch",
                 "Samples", "Lost", "Share"], rows)


def print_sizes() -> None:
    rows = []
    for workload in recordings.sqlite, recordings.python(1), recordings.compiler:
        command = workload(Path())
        row = [Path(command[0]).name]
        for recorder in UNSPOOL, [*UNSPOOL, "-z"], if_installed(PERF if IS_ROOT else PERF_AS_USER):
            if recorder and shutil.which(command[0]):
                execute([*recorder, *command])
                row.append(f"{Path('perf.data').stat().st_size / samples_and_lost()[0]:,.0f}")
            else:
                row.append("missing")
        rows.append(row)
    print_table("Bytes a sample",
                ["Program", "unspool", "unspool -z", "perf, same copy size"], rows)


def main(build: Path) -> None:
    with scratch_folder(build / "unspool", build / "bench/drain_only", build / "bench/steady_load"):
        rounds = int(50_000 * SECONDS / load([], "compute", 50_000).cpu_seconds)
        print_overhead(rounds, as_user=True)
        if IS_ROOT:
            print_overhead(rounds, as_user=False)
            print_off_cpu()
        else:
            print("\nOff-CPU time needs root, and was not measured.")
        print_read_overhead(rounds)
        print_loss(rounds)
        print_sizes()


if __name__ == "__main__":
    main(Path(sys.argv[1]).resolve())
