"""What the tests of the recorder share."""

import json
import os
import shutil
import struct
import subprocess
import tempfile
import time
from collections import Counter
from contextlib import contextmanager
from pathlib import Path

import pytest

from harness import UNSPOOL, need, need_sampling, run, unspool


def paranoid():
    return int(Path("/proc/sys/kernel/perf_event_paranoid").read_text())


def need_kernel_access():
    if os.geteuid() != 0 and paranoid() > 1:
        pytest.skip("it takes root, or kernel.perf_event_paranoid at 1 or less")


def has_pmu():
    need_sampling()
    return json.loads(unspool("events", "--json", "-e", "cycles").stdout)["events"][0]["opens"]


def stat(*arguments):
    return json.loads(unspool("stat", "--json", *arguments).stdout)


def weights(*arguments):
    """Like harness.fold(), by period."""
    lines = (line.rsplit(" ", 1) for line in unspool("fold", *arguments).stdout.splitlines())
    return Counter({tuple(stack.split(";")): int(weight) for stack, weight in lines})


def beneath(stacks, *functions):
    return sum(weight for stack, weight in stacks.items() if set(functions) <= set(stack))


def check_thread_pages(totals, output):
    """Compares with what each thread of thread_pages.c found of itself, just before it ended."""
    counts = {thread["comm"]: thread["counts"] for thread in totals["threads"]}
    assert len(output.splitlines()) == 4
    for name, *own, late_switches in map(str.split, output.splitlines()):
        assert 0 <= counts[name]["minor-faults"] - int(name.split("-")[1]) < 20
        for count, own_count, slack in zip(counts[name].values(), own, (0, int(late_switches))):
            assert count == pytest.approx(int(own_count), abs=8 + slack)
    assert 20 < counts["thread_pages"]["minor-faults"] < 500
    for event in totals["events"]:
        assert event["count"] == sum(row["counts"][event["name"]] for row in totals["threads"])


def check_sleepers(stacks, output, tolerance):
    """A wait lies between what sleepers.c asked for and what it took, on a busy machine too."""
    assert len(output.splitlines()) == 2
    for name, asked, taken in map(str.split, output.splitlines()):
        milliseconds = beneath(stacks, "_start", "main", name, "[blocked]") / 1e6
        assert (1 - tolerance) * float(asked) < milliseconds < (1 + tolerance) * float(taken)


def wait_until(condition):
    deadline = time.monotonic() + 60
    while not condition():
        assert time.monotonic() < deadline
        time.sleep(0.02)


def data_size(path="perf.data"):
    """As the file's header has it so far."""
    return struct.unpack_from("<Q", Path(path).read_bytes(), 48)[0] if Path(path).exists() else 0


@contextmanager
def started(*command, **options):
    """A process with pipes to talk to, which does not outlast the test."""
    with subprocess.Popen([str(word) for word in command], stdin=subprocess.PIPE, text=True,
                          stdout=subprocess.PIPE, stderr=subprocess.PIPE, **options) as process:
        try:
            yield process
        finally:
            process.kill()


def recorder(*arguments, **options):
    need_sampling()
    return started(UNSPOOL, "record", *arguments, **options)


# One of our own, since the kernel counts locked memory for all of a user's processes together.
USER = 50000 + os.getpid() % 10000
AS_USER = "setpriv", f"--reuid={USER}", f"--regid={USER}", "--clear-groups"


def need_root():
    if os.geteuid() != 0:
        pytest.skip("it takes root")


@contextmanager
def users_home():
    """A new current directory of that user's. Yields a copy of unspool that they can run."""
    need("setpriv")
    before = Path.cwd()
    with tempfile.TemporaryDirectory() as directory:
        os.chmod(directory, 0o755)
        os.chown(directory, USER, USER)
        os.chdir(directory)
        try:
            yield shutil.copy(UNSPOOL, directory)
        finally:
            os.chdir(before)


@contextmanager
def ordinary_users_command():
    """Yields the words that run unspool as an ordinary user, whose cache is in ./cache."""
    if paranoid() != 2:
        pytest.skip(f"kernel.perf_event_paranoid is {paranoid()}, not 2")
    if os.geteuid() != 0:
        yield (UNSPOOL,)
        return
    with users_home() as program:
        yield *AS_USER, "env", f"HOME={Path.cwd()}", f"XDG_CACHE_HOME={Path.cwd()}/cache", program


@contextmanager
def ordinary_user():
    """Yields a function like harness.unspool(), in a directory that is also the current one."""
    with ordinary_users_command() as command:
        yield lambda *arguments, **options: run(*command, *arguments, **options)
