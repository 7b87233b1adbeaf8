"""Runs unspool as on a processor that has hardware counters.

A made-up sysfs describes the PMUs, and programs/pmu_stand_in.c applies their drivers' refusals.
Every hardware event that it accepts counts page faults, with their data addresses:

    record("-e", "mem", "-c", 160, program, env=stand_in.environment("server-intel"))

On a processor with two kinds of core, LITTLE_CPU is the one little core.
"""

import atexit
import functools
import os
import shutil
import tempfile
from pathlib import Path

import pytest

from harness import build

BIG_CPU, LITTLE_CPU = min(os.sched_getaffinity(0)), max(os.sched_getaffinity(0))
ALL = range(os.sysconf("SC_NPROCESSORS_CONF"))
EVERY_CPU = {"cpus": ",".join(map(str, ALL))}
BIG = {"cpus": ",".join(str(cpu) for cpu in ALL if cpu != LITTLE_CPU)}
LITTLE = {"type": "10", "cpus": str(LITTLE_CPU)}

INTEL = {"type": "4", "format/event": "config:0-7", "format/umask": "config:8-15",
         "events/cache-misses": "event=0x2e,umask=0x41"}
PEBS = {**INTEL, "format/ldlat": "config1:0-15"}
GOLDEN_COVE = {**PEBS, "events/mem-loads": "event=0xcd,umask=0x1,ldlat=3",
               "events/mem-loads-aux": "event=0x03,umask=0x82"}
GRACEMONT = {**PEBS, **LITTLE, "events/mem-loads": "event=0xd0,umask=0x5,ldlat=3"}
ZEN = {"type": "4", "format/event": "config:0-7,32-35", "format/umask": "config:8-15",
       "events/cache-misses": "event=0x64,umask=0x09"}
IBS = {"type": "11", "format/cnt_ctl": "config:19"}
NEW_IBS = {**IBS, "format/l3missonly": "config:16", "format/swfilt": "config2:0"}
ARM = {"type": "12", "format/event": "config:0-15", "events/l1d_cache_refill": "event=0x0003"}
APPLE = {"type": "12", "format/event": "config:0-7"}
BIG_LITTLE = {"armv8_cortex_a76": {**ARM, **BIG}, "armv8_cortex_a55": {**ARM, **LITTLE}}

# The traits that pmu_stand_in.c knows, the counters of a core, and the PMUs.
PROCESSORS = {
    "hybrid-intel": ("intel hybrid aux", 6,
                     {"cpu_core": {**GOLDEN_COVE, **BIG}, "cpu_atom": GRACEMONT}),
    "e-cores-offline": ("intel hybrid aux", 8, {"cpu_core": {**GOLDEN_COVE, **EVERY_CPU},
                                                "cpu_atom": {**GRACEMONT, "cpus": ""}}),
    "server-intel": ("intel aux", 8, {"cpu": GOLDEN_COVE}),
    "virtual-intel": ("intel no-pebs", 4, {"cpu": INTEL}),
    "zen4": ("amd l3missonly swfilt", 6, {"cpu": ZEN, "ibs_op": NEW_IBS}),
    "zen3-linux-6.12": ("amd", 6, {"cpu": ZEN, "ibs_op": IBS}),
    "zen3-linux-6.1": ("amd ibs-per-cpu", 6, {"cpu": ZEN, "ibs_op": IBS}),
    "arm": ("arm", 7, {"armv8_pmuv3_0": {**ARM, **EVERY_CPU}}),
    "big-little": ("arm", 7, BIG_LITTLE),
    "big-little-linux-6.1": ("arm no-extended-type", 7, BIG_LITTLE),
    "apple": ("arm apple", 10, {"apple_firestorm_pmu": {**APPLE, **BIG},
                                "apple_icestorm_pmu": {**APPLE, **LITTLE}}),
}


@functools.cache
def folder():
    """One for all tests, which every user can read."""
    path = Path(tempfile.mkdtemp())
    path.chmod(0o755)
    atexit.register(shutil.rmtree, path)
    return path


@functools.cache
def built(source, *flags):
    """Like harness.build(), but once, and for every user."""
    return build(source, *flags, output=folder() / Path(source).stem)


def write_sysfs(root, pmus):
    for pmu, files in pmus.items():
        for name, text in files.items():
            path = Path(root, "bus/event_source/devices", pmu, name)
            path.parent.mkdir(parents=True, exist_ok=True)
            path.write_text(text + "\n")


def environment(processor, crowded=False):
    """If it is `crowded`, another program wants as many counters as there are."""
    traits, counters, pmus = PROCESSORS[processor]
    has_little = any(files.get("type") == "10" and files["cpus"] for files in pmus.values())
    if has_little and BIG_CPU == LITTLE_CPU:
        pytest.skip("two kinds of core take two CPUs")
    write_sysfs(folder() / processor, pmus)
    return {**os.environ,
            "LD_PRELOAD": str(built("pmu_stand_in.c", "-shared", "-fPIC", "-U_FORTIFY_SOURCE")),
            "ASAN_OPTIONS": os.environ.get("ASAN_OPTIONS", "") + ":verify_asan_link_order=0",
            "SYSFS_PATH": str(folder() / processor),
            "STAND_IN_TRAITS": traits + " crowded" * crowded,
            "STAND_IN_COUNTERS": str(counters),
            "STAND_IN_LITTLE": str(LITTLE_CPU if has_little else -1)}
