"""The files that -o names."""

import io
import os
import shlex
import subprocess
import tarfile
from pathlib import Path

import pytest
from harness import UNSPOOL, run, unspool
from staging import APP, stage


@pytest.mark.parametrize("command", ["archive", "stat", "flame", "export --format pprof",
                                     "diff perf.data perf.data"])
def test_a_recording_is_never_replaced(command):
    stage(*APP)
    before = Path(stage(*APP, path="kept")).read_bytes()
    assert "is a recording" in unspool(*command.split(), "-o", "kept", status=2).stderr
    assert Path("kept").read_bytes() == before


@pytest.mark.parametrize("command", ["flame -i kept", "flame -i link", "flame -i -",
                                     "diff other kept", "diff - other"])
def test_an_input_is_never_replaced(command):
    for name in "kept", "other":
        Path(name).write_text("main 1\n")
    Path("link").symlink_to("kept")
    with open("kept") as kept:
        result = unspool(*command.split(), "-o", "kept", stdin=kept, status=2)
    assert "is an input" in result.stderr and Path("kept").read_text() == "main 1\n"


@pytest.mark.parametrize("command", ["--help", "report --help", "report --usage"])
def test_help_on_a_full_disk_fails(command):
    result = run("sh", "-c", f"{UNSPOOL} {command} >/dev/full", status=1)
    assert "No space left" in result.stderr


def test_archive_on_standard_output():
    recording = Path(stage(*APP)).read_bytes()
    with tarfile.open(fileobj=io.BytesIO(unspool("archive", "-o", "-", text=False).stdout)) as tar:
        assert tar.extractfile("recording/perf.data").read() == recording


def test_archive_ends_quietly_at_a_closed_pipe():
    stage(*APP)
    reader, writer = os.pipe()
    os.close(reader)
    result = subprocess.run([UNSPOOL, "archive", "-o", "-"], stdout=writer, stderr=subprocess.PIPE)
    os.close(writer)
    assert result.returncode and b"tar" not in result.stderr


def test_archive_names():
    stage(*APP)
    hint = unspool("archive", "-o", "Jo's run.tar").stderr.split("read it with")[1]
    assert shlex.split(hint) == ["-i", "Jo's run/perf.data", "--symfs", "Jo's run"]
    assert ".tar.gz" in unspool("archive", "-o", "run.zip", status=2).stderr
    assert not list(Path().glob("run.zip*"))
