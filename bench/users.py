"""A folder in which the benchmarks record, as root and as an ordinary user."""

import os
import shutil
import subprocess
import tempfile
from contextlib import contextmanager
from pathlib import Path
from typing import Iterator

from timing import Command

NOBODY = 65534
IS_ROOT = os.geteuid() == 0

UNSPOOL: Command = ["./unspool", "record"]
PERF: Command = ["perf", "record", "--no-bpf-event", "-o", "perf.data", "-F", "999",
                 "--call-graph", "dwarf,65528"]
# Without these, some kernels refuse perf's call chains to an ordinary user.
PERF_AS_USER: Command = [*PERF, "--all-user", "--user-callchains"]


@contextmanager
def scratch_folder(*programs: Path) -> Iterator[None]:
    """A new current directory, with copies of the programs and a home for each user."""
    with tempfile.TemporaryDirectory() as directory:
        os.chdir(directory)
        for program in programs:
            shutil.copy(program, directory)
        for home in "root", "user":
            os.mkdir(home)
        if IS_ROOT:
            for path in ".", "user":
                os.chown(path, NOBODY, NOBODY)
        yield


def start(command: Command, as_user: bool) -> subprocess.Popen[bytes]:
    user = NOBODY if as_user and IS_ROOT else None
    home = Path("user" if as_user else "root").resolve()
    return subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE, bufsize=0,
                            stderr=subprocess.PIPE, user=user, group=user,
                            extra_groups=[] if user else None,
                            env={"PATH": os.environ["PATH"], "HOME": str(home)})


def finish(process: subprocess.Popen[bytes]) -> bytes:
    output, errors = process.communicate()
    if process.returncode:
        raise SystemExit(f"{process.args!r} failed:\n{errors.decode(errors='replace')}")
    return output


def remove_recordings() -> None:
    for stale in Path().glob("perf.data*"):
        stale.unlink()


def execute(command: Command, as_user: bool = False) -> bytes:
    remove_recordings()
    return finish(start(command, as_user))
