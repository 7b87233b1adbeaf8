"""The folder that `make portable` writes."""

import os
import platform
import shutil
from pathlib import Path

import pytest

from harness import BUILD, UNSPOOL, build, need, need_sampling, run
from recording import need_root
from test_guest_recordings import RECORDINGS, unpack


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    need("make")
    need_sampling()
    if b"san_init" in UNSPOOL.read_bytes():
        pytest.skip("the sanitizers cannot be linked statically")
    run("make", "-C", BUILD, "portable")
    version = run(UNSPOOL, "--version").stdout.split()[1]
    # The loader would take the colon for the end of a path.
    place = tmp_path_factory.mktemp("portable") / "odd: place"
    place.mkdir()
    run("tar", "xf", BUILD / f"unspool-{version}-{platform.machine()}.tar.gz", cwd=place)
    [unpacked] = place.iterdir()
    return unpacked


def test_it_needs_no_other_file(folder):
    need_root()
    shutil.copytree(folder, "root/opt")
    for name in "proc", "sys", "tmp":
        os.mkdir(f"root/{name}")
    build("copies.c", "-g", "-static", output="root/copies")
    unpack("aarch64")
    shutil.copy("perf.data", "root/aarch64.data")
    os.mkdir("root/bin")
    shutil.copy(RECORDINGS / "bare_aarch64", "root/bin")
    result = run("unshare", "-m", "sh", "-ec", """
        mount --rbind /proc root/proc; mount --rbind /sys root/sys
        chroot root /opt/bin/unspool record -e page-faults -c 37 /copies
        chroot root /opt/bin/unspool callers memcpy
        chroot root /opt/bin/unspool annotate -i aarch64.data --symfs / make_calls 2>&1""")
    assert "load_images" in result.stdout and "copies.c:" in result.stdout
    assert "b.ne" in result.stdout
    assert "warning" not in result.stderr


def test_the_command_inherits_nothing_from_it(folder):
    os.symlink(folder / "bin/unspool", "link")
    environment = {**os.environ, "LD_LIBRARY_PATH": "/theirs", "not a name": "kept"}
    for command in ["env"], ["ls", "/proc/self/fd"], ["grep", "-c", folder, "/proc/self/maps"]:
        alone, recorded = (run(*before, *command, env=environment, status=None).stdout
                           for before in ([], ["./link", "record"]))
        assert recorded == alone != ""
    assert run("./link", "record", "sh", "-c", "cat /proc/$PPID/comm").stdout == "unspool\n"


def test_a_launcher_that_was_copied_alone_says_so(folder):
    os.mkdir("bin")
    alone = Path(shutil.copy(folder / "bin/unspool", "bin"))
    assert "keep the folder together" in run(alone, status=1).stderr
