"""Recordings of earlier releases, in each of their forms, still open. releases.py makes them."""

import json
import shutil
from pathlib import Path

import pytest

from harness import UNSPOOL, fold, unspool
from releases import RECORDINGS, read

EXPECTED = {path.parent.name: json.loads(path.read_text())
            for path in sorted(RECORDINGS.glob("*/expected.json"))}
FORMS = [(release, form) for release in EXPECTED for form in EXPECTED[release]]

# What bare_x86_64.c does, whatever any release makes of it.
RUN = "bare;_start;run"
FAULTS = {
    f"{RUN};load_index;touch": 3,
    f"{RUN};open_album;load_images;touch": 12,
    f"{RUN};raise_signal;sigreturn;on_signal;touch": 2,
    "bare;[incomplete: stack page not resident];untouched_frame;touch": 6,
    "child;_start;run;start_child;in_child;touch": 5,
}
GENERATED = {f"{RUN};call_generated;from_{file}_[j]": 7 for file in ("map", "dump")}
OTHER_WORK = {
    **dict.fromkeys(("generated", "generated-raw", "archive", "cached"), GENERATED),
    "python-raw": {f"{RUN};from_map_[j];touch": 7},
    "java-raw": {"bare;[incomplete: no unwind information];from_map_[j];from_map_[j]": 7},
    "clock": {},
    "lost": {},
}


@pytest.fixture(autouse=True)
def kept_files(own_directory, release):
    """A copy, since reading may write to the cache."""
    shutil.copytree(RECORDINGS / release, ".", dirs_exist_ok=True, copy_function=shutil.copyfile)
    for folder in Path(), *filter(Path.is_dir, Path().rglob("*")):
        folder.chmod(0o700)  # the sources may be read-only


def with_old_keys(now, then):
    """Later versions may add keys to an object."""
    if isinstance(then, dict):
        return {key: with_old_keys(now[key], then[key]) for key in then}
    if isinstance(then, list) and len(now) == len(then):
        return list(map(with_old_keys, now, then))
    return now


@pytest.mark.parametrize("release, form", FORMS)
def test_it_holds_what_its_release_found(release, form):
    now, then = read(UNSPOOL, form), EXPECTED[release][form]
    finds_more = form == "java-raw"  # the release did not find the caller of that leaf
    for key in "periods", "warnings", *["samples"] * (not finds_more):
        assert now[key] == then[key]
    assert with_old_keys(now["stat"], then["stat"]) == then["stat"]
    if "raw" not in form:  # there, today's unwinder chooses the methods
        assert with_old_keys(now["methods"], then["methods"]) == then["methods"]

    stacks = next(iter(now["samples"].values()))
    stacks = {stack.replace("bare-without-id", "bare"): count for stack, count in stacks.items()}
    assert stacks and OTHER_WORK.get(form, FAULTS).items() <= stacks.items()


@pytest.mark.parametrize("release", EXPECTED)
def test_waits_and_kernel_frames(release):
    options = "-i", "kernel-off-cpu-raw.data", "--symfs", "root"
    lines = unspool("fold", "-e", "off-cpu", *options).stdout.splitlines()
    for name, asked in ("wait_for_disk", 30e6), ("wait_for_lock", 10e6):
        [line] = (line for line in lines if f";{name};" in line and ";[blocked] " in line)
        assert "nanosleep_[k]" in line and asked < int(line.split()[-1]) < 1.5 * asked
    assert [count for stack, count in fold(*options).items()
            if "fault_in_kernel" in stack and "__x64_sys_getrandom_[k]" in stack] == [4]


@pytest.mark.parametrize("release, form", [pair for pair in FORMS if pair[1].endswith("pipe")])
def test_it_can_be_piped_and_converted(release, form):
    unspool("unwind", "-i", "-", "-o", "new.data", "--symfs", "root", text=False,
            input=Path(f"{form}.data").read_bytes())
    stacks = fold("-i", "new.data", "--symfs", "root")
    assert [{";".join(stack): count for stack, count in stacks.items()}] == list(
        EXPECTED[release][form]["samples"].values())
