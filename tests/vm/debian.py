"""Unpacks Debian packages of any architecture into a cache, and installs nothing.

apt runs with the machine's sources and a private state, so this needs no privilege. Delete the
cache to move on to newer packages.
"""

import fcntl
import functools
import hashlib
import os
import shutil
from pathlib import Path

import pytest

from harness import need, run

CACHE = Path(os.environ.get("UNSPOOL_VM_CACHE", Path.home() / ".cache" / "unspool-vm"))


def apt(tool, architecture, *arguments, **options):
    state = CACHE / f"apt-{architecture}"
    (state / "lists" / "partial").mkdir(parents=True, exist_ok=True)
    settings = {"Dir::State": state, "Dir::State::status": "/dev/null", "Dir::Cache": state,
                "APT::Architecture": architecture, "APT::Architectures": architecture,
                "APT::Install-Recommends": "false", "APT::Sandbox::User": "root",
                "Acquire::Retries": 3, "Debug::NoLocking": "true"}
    # The hooks of the machine's own configuration would act on the machine.
    (state / "no-hooks.conf").write_text(
        "#clear APT::Update::Post-Invoke;\n#clear APT::Update::Post-Invoke-Success;\n")
    return run(tool, "-c", state / "no-hooks.conf",
               *(f"-o{name}={value}" for name, value in settings.items()), *arguments,
               status=None, timeout=1200, **options)


@functools.cache
def update(architecture):
    # An unrelated source may fail. What counts is whether the packages can be had afterwards.
    apt("apt-get", architecture, "update")


def newest(architecture, pattern):
    found = apt("apt-cache", architecture, "search", "--names-only", f"^{pattern}$").stdout
    names = run("sort", "-V", input=found).stdout.splitlines()
    if not names:
        pytest.skip(f"apt knows no {architecture} package that matches {pattern}")
    return names[-1].split()[0]


def download(architecture, patterns, with_dependencies, directory):
    update(architecture)
    names = [newest(architecture, pattern) for pattern in patterns]
    (directory / "partial").mkdir(parents=True)
    action = ["install", "--download-only", "--yes"] if with_dependencies else ["download"]
    result = apt("apt-get", architecture, f"-oDir::Cache::archives={directory}", *action, *names,
                 cwd=directory)
    if result.returncode:
        pytest.skip(f"cannot download {' '.join(names)}: {result.stderr.strip()}")
    return sorted(directory.glob("*.deb"))


def confine_links(root):
    for path in root.rglob("*"):
        if path.is_symlink() and (target := path.readlink()).is_absolute():
            path.unlink()
            path.symlink_to(os.path.relpath(root / target.relative_to("/"), path.parent))


def unpack(architecture, *patterns, with_dependencies=False):
    """Returns a directory that holds the newest package that matches each pattern."""
    need("apt-get", "dpkg-deb")
    root = CACHE / f"{architecture}-{hashlib.sha256(repr(patterns).encode()).hexdigest()[:12]}"
    CACHE.mkdir(parents=True, exist_ok=True)
    with open(CACHE / "lock", "w") as lock:
        fcntl.flock(lock, fcntl.LOCK_EX)
        if not root.exists():
            work = CACHE / "unfinished"
            shutil.rmtree(work, ignore_errors=True)
            for package in download(architecture, patterns, with_dependencies, work):
                run("dpkg-deb", "--extract", package, work / "root")
            confine_links(work / "root")
            (work / "root").rename(root)
            shutil.rmtree(work)
    return root
