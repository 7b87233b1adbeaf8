"""What the end-to-end tests share: building programs, running unspool, reading its output."""

import os
import shutil
import subprocess
from collections import Counter
from pathlib import Path

import pytest

TESTS = Path(__file__).resolve().parent
PROGRAMS = TESTS / "programs"
BUILD = Path(os.environ.get("UNSPOOL_BUILD", TESTS.parent / "build"))
UNSPOOL = BUILD / "unspool"


def run(*command, status=0, timeout=300, **options):
    """Runs a command to its end and checks its exit status, unless that is None."""
    options.setdefault("text", True)
    result = subprocess.run([str(word) for word in command], capture_output=True,
                            timeout=timeout, **options)
    assert status is None or result.returncode == status, result.stderr
    return result


def unspool(*arguments, **options):
    return run(UNSPOOL, *arguments, **options)


def need(*tools):
    for tool in tools:
        if not shutil.which(tool):
            pytest.skip(f"{tool} is not installed")


def build(source, *flags, compiler="gcc", output=None):
    """Compiles a file of tests/programs into the test's directory, without frame pointers."""
    need(compiler)
    output = Path(output or Path(source).stem).resolve()
    run(compiler, "-O2", "-fomit-frame-pointer", "-D_GNU_SOURCE", f"-I{PROGRAMS}",
        PROGRAMS / source, *flags, "-o", output)
    return output


def need_sampling():
    paranoid = int(Path("/proc/sys/kernel/perf_event_paranoid").read_text())
    if paranoid > 2 and os.geteuid() != 0:
        pytest.skip(f"kernel.perf_event_paranoid is {paranoid}, which forbids sampling")


def record(*arguments, **options):
    need_sampling()
    return unspool("record", *arguments, **options)


def perf_record(*arguments, **options):
    need("perf")
    need_sampling()
    if os.geteuid() != 0:
        pytest.skip("perf cannot record call chains as an ordinary user on every kernel")
    return run("perf", "--buildid-dir", os.environ["PERF_BUILDID_DIR"], "record", "--no-bpf-event",
               "-o", "perf.data", *arguments, **options)


def perf_without_build_ids():
    """Newer versions also put them into the mappings, unless they are told not to."""
    need("perf")
    has_option = "--buildid-mmap" in run("perf", "record", "-h", status=None).stderr
    return ["--no-buildid", *["--no-buildid-mmap"] * has_option]


def fold(*arguments):
    """Maps each stack, a tuple from the thread's name to the leaf, to its number of samples."""
    stacks = Counter()
    for line in unspool("fold", "--weight", "samples", *arguments).stdout.splitlines():
        stack, weight = line.rsplit(" ", 1)
        stacks[tuple(stack.split(";"))] += int(weight)
    return stacks


def warnings_in(messages):
    """But for those that a busy machine can cause."""
    return [line for line in messages.splitlines()
            if "warning" in line and "unsampled" not in line and "rings overflowed" not in line]


def is_whole(stack):
    return not stack[1].startswith("[incomplete")


def has_chain(stack, *chain):
    return any(stack[start:start + len(chain)] == chain for start in range(len(stack)))


def share(stacks, predicate):
    return sum(count for stack, count in stacks.items() if predicate(stack)) / sum(stacks.values())
