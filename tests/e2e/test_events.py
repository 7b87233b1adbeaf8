"""Event names, checked against the encodings that perf prints."""

import json
import os
import re
from itertools import groupby
from pathlib import Path

import pytest

from harness import fold, is_whole, need, need_sampling, record, run, share, unspool
from recording import has_pmu, ordinary_user
from stand_in import write_sysfs

FIELDS = "type config config1 config2 exclude_user exclude_kernel exclude_hv precise_ip".split()
CORE = {"format/event": "config:0-7,32-35", "format/umask": "config:8-15",
        "format/edge": "config:18", "format/ldlat": "config1:0-15",
        "events/mem-loads": "event=0xcd,umask=0x1,ldlat=3"}


@pytest.fixture(autouse=True)
def sampling():
    need_sampling()


@pytest.fixture
def pmus(monkeypatch):
    """Makes up a sysfs, for us and for perf."""
    def make(**files_by_pmu):
        write_sysfs("sys", files_by_pmu)
        monkeypatch.setenv("SYSFS_PATH", str(Path("sys").resolve()))
    return make


def events(*arguments):
    return json.loads(unspool("events", "--json", *arguments).stdout)["events"]


def encoding(event):
    return {field: int(event[field], 0) if "config" in field else int(event[field])
            for field in FIELDS}


def check_against_perf(ours):
    need("perf")
    if os.geteuid() != 0:
        pytest.skip("perf changes the modifiers of an ordinary user's events")
    names = ",".join(event["name"] for event in ours)
    output = run("perf", "stat", "-vv", "-e", names, "true", status=None).stderr
    perfs = []
    for attr in output.split("perf_event_attr:")[1:]:
        found = dict(re.findall(r"^  (?:\{ \w+, )?(\w+)(?: \})? +(\w+)",
                                attr.split("\n---")[0], re.M))
        perfs.append({field: int(found.get(field, "0"), 0) for field in FIELDS})
    # perf prints an event again each time that it retries.
    assert [encoding(event) for event in ours] == [attr for attr, _ in groupby(perfs)]


def test_every_listed_generic_event_is_encoded_as_in_perf():
    listed = [event for event in events("--all")
              if event["name"] not in ("off-cpu", "mem") and event["type"] < 4]
    assert len(listed) == 53
    assert all(event["description"] for event in listed)
    check_against_perf(listed)


@pytest.mark.parametrize("name", [
    "cs", "faults:u", "cpu-cycles:k", "cycles:upp", "instructions:uk", "l1d-read-miss", "LLC",
    "dTLB-misses", "r01c2", "r1a2b3c4d5:u", "mem:0x1000/8:w", "cpu-clock/period=5000/",
    "cpu/event=0x3c/", "cpu/event=0x1c2,umask=3,edge/u", "cpu/mem-loads/pp", "mem-loads",
    "cpu/mem-loads,edge/", "cpu/r01c2/", "cpu/config=5,config1=6,config2=7,name=mine/",
])
def test_spellings_are_encoded_as_in_perf(name, pmus):
    pmus(cpu={"type": "4", **CORE}, software={"type": "1"})
    [event] = events("-e", name)
    check_against_perf([{**event, "name": name}])


def test_the_table_shows_modifiers_and_rates():
    table = unspool("events", "-e", "faults:u,faults:k,faults/period=5/").stdout
    assert [line.split("config2 0, ")[1] for line in table.splitlines()[1:]] == [
        "exclude_kernel 1, exclude_hv 1", "exclude_user 1, exclude_hv 1", "sample_period 5"]


def test_a_term_overrides_an_alias(pmus):
    pmus(cpu={"type": "4", **CORE})
    [event] = events("-e", "cpu/mem-loads,ldlat=4,name=slow/")
    assert (event["name"], event["config"], event["config1"]) == ("slow", "0x1cd", "0x4")


def test_a_hybrid_cpu_gets_an_event_and_a_group_for_each_kind_of_core(pmus):
    pmus(cpu_core={"type": "4", "cpus": "0", **CORE}, cpu_atom={"type": "10", "cpus": "1", **CORE})
    found = events("-e", "cycles:u,r3c,faults,{LLC-loads,branches}:k,cpu_atom/instructions/")
    assert [(event["name"], event["type"], int(event["config"], 0)) for event in found] == [
        ("cpu_core/cycles/u", 0, 4 << 32), ("cpu_atom/cycles/u", 0, 10 << 32),
        ("cpu_core/r3c/", 4, 0x3c), ("cpu_atom/r3c/", 10, 0x3c), ("faults", 1, 2),
        ("cpu_core/LLC-loads/", 3, 4 << 32 | 2), ("cpu_atom/LLC-loads/", 3, 10 << 32 | 2),
        ("cpu_core/branches/", 0, 4 << 32 | 4), ("cpu_atom/branches/", 0, 10 << 32 | 4),
        ("cpu_atom/instructions/", 0, 10 << 32 | 1)]
    assert [event["exclude_user"] for event in found] == [False] * 5 + [True] * 4 + [False]


def test_mappings_are_seen_on_a_core_that_lacks_the_event(pmus):
    need("taskset")
    if run("taskset", "-c", "0", "taskset", "-c", "1", "true", status=None).returncode:
        pytest.skip("it takes CPUs 0 and 1")
    pmus(big={"type": "1", "cpus": "0"}, little={"type": "1", "cpus": "1"})
    script = "taskset -pc 0 $$; i=0; while [ $i -lt 100000 ]; do i=$((i + 1)); done"
    record("-e", "big/config=0/", "taskset", "-c", "1", "sh", "-c", script)
    assert share(fold(), lambda stack: stack[0] == "sh" and is_whole(stack)) > 0.9


def test_vendor_names_come_from_libpfm(monkeypatch):
    monkeypatch.setenv("LIBPFM_FORCE_PMU", "skl")
    found = events("-e", "MEM_LOAD_RETIRED:L3_MISS,mem_load_retired.l3_miss:u")
    assert [(event["type"], int(event["config"], 0) & 0xffff, event["exclude_kernel"])
            for event in found] == [(4, 0x20d1, False), (4, 0x20d1, True)]
    assert "L3" in events("--all", "mem_load_retired.l3_miss")[0]["description"]


@pytest.mark.parametrize("name, message", [
    ("", "no such event"), ("iTLB-stores", "no such event"), ("nopmu/event=1/", "no such event"),
    ("cycles:x", "not modifiers"), ("cycles:pppp", "highest"), ("{cycles,faults", "a group is"),
    ("cpu/event=1", "closing"), ("cpu/event=0x1000/", "12 bits"), ("cpu/event=x/", "a number"),
    ("cpu/evnt=1/", "edge, event, ldlat, umask"), ("mem:here", "a breakpoint is"),
])
def test_a_wrong_spelling_is_explained(name, message, pmus):
    pmus(cpu={"type": "4", **CORE})
    assert message in unspool("events", "-e", name, status=2).stderr


def test_only_what_opens_is_listed():
    result = unspool("events")
    assert re.search(r"^page-faults +page faults", result.stdout, re.M)
    assert ("\ncycles " in result.stdout) == has_pmu() == ("no hardware" not in result.stderr)
    assert re.search("^cache-misses ", unspool("events", "--all", "CACHE-miss*").stdout, re.M)
    assert "no event" in unspool("events", "no-such-thing", status=1).stderr


def test_an_ordinary_user_is_told_what_needs_more():
    with ordinary_user() as as_user:
        result = as_user("events")
    assert "cpu-clock" in result.stdout and "context-switches" not in result.stdout
    assert "context-switches" in result.stderr and "perf_event_paranoid" in result.stderr
