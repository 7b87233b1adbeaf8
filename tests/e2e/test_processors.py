"""Recording on stand-ins for processors with hardware counters, where page faults stand for all."""

import json
import os
import re
from contextlib import nullcontext
from pathlib import Path

import pytest

from harness import fold, has_chain, is_whole, need, need_sampling, run, unspool, warnings_in
from recording import need_root, ordinary_user, recorder, started, stat, wait_until
from stand_in import BIG_CPU, LITTLE_CPU, built, environment

BIG_PAGES, LITTLE_PAGES = 144, 1456
PAGES = BIG_PAGES + LITTLE_PAGES
START_UP = 100  # a bound on the faults of all else that the program does
PERIOD = 144  # the shortest that IBS takes
GROUP = "{cycles,instructions}:S"


@pytest.fixture(autouse=True)
def sampling(own_directory, tmp_path_factory, monkeypatch):
    need_sampling()
    # Filling a new cache would take most of each test's time.
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path_factory.getbasetemp() / "processors-cache"))


def two_cores():
    return built("two_cores.c", "-static")


def record_on(processor, *arguments, period=PERIOD, crowded=False, as_user=unspool, status=0):
    """Returns the messages. The rings hold all samples, and are no larger since that takes time."""
    ring = ["-m", "1M" if period == PERIOD else "8M"] if os.geteuid() == 0 else []
    return as_user("record", "-c", period, *ring * (as_user is unspool), *arguments,
                   two_cores(), BIG_CPU, LITTLE_CPU,
                   env=environment(processor, crowded), status=status).stderr


def events_on(processor, *arguments, **variables):
    result = unspool("events", "--json", *arguments, env={**environment(processor), **variables})
    return json.loads(result.stdout)["events"]


def check_all_is_counted(events, pages=PAGES):
    for event in events:
        assert pages <= event["count"] < pages + START_UP and not event["scaled"]


NOT_PRECISE = "on AMD only cycles can be precise.* -e mem"
NO_MEM = "takes Intel's mem-loads or AMD's IBS.* -d -e page-faults"
NO_EVENT = "does not support it.* 'unspool events'"
REFUSALS = {
    ("zen4", "cache-misses:pp"): NOT_PRECISE, ("arm", "mem"): NO_MEM, ("apple", "mem"): NO_MEM,
    ("apple", "cache-misses"): NO_EVENT, ("apple", "cache-misses:pp"): NO_EVENT,
}


@pytest.mark.parametrize("is_root", [True, False], ids=["root", "user"])
@pytest.mark.parametrize("processor", ["hybrid-intel", "server-intel", "zen4", "arm", "apple"])
def test_the_usual_events_work_or_say_why_not(processor, is_root):
    if is_root:
        need_root()
    with nullcontext(unspool) if is_root else ordinary_user() as as_user:
        for name in None, "cache-misses", "cache-misses:pp", "mem", GROUP:
            refusal = REFUSALS.get((processor, name))
            message = record_on(processor, *["-e", name] * bool(name), as_user=as_user,
                                status=int(bool(refusal)))
            if refusal:
                assert re.search(f"{name}'?: .*{refusal}", message)
                continue
            events = stat()["events"]
            assert [event["name"] for event in events] == (
                ["cycles", "instructions"] if name == GROUP else [name or "cycles"])
            assert events[0]["samples"] + events[0]["lost"] == PAGES // PERIOD
            if (processor, name) == ("zen4", "mem"):
                assert events[0]["count"] is None
            else:
                check_all_is_counted(events)
            has_skid = (processor, name) == ("arm", "cache-misses:pp")
            assert ["no precise mode" in line for line in warnings_in(message)
                    if "Linux 6.12" not in line] == [True] * has_skid


@pytest.mark.parametrize("processor, event, name", [
    ("hybrid-intel", "cycles", "cycles"), ("hybrid-intel", "mem-loads:pp", "mem-loads"),
    ("hybrid-intel", "cpu/mem-loads,ldlat=30/pp", "mem-loads"), ("hybrid-intel", "mem", "mem"),
    ("hybrid-intel", "cache-misses/name=x/", "x"), ("hybrid-intel", GROUP, "instructions"),
    ("hybrid-intel", "{page-faults,r3c}:S", "r3c"), ("e-cores-offline", "cycles", "cycles"),
    ("hybrid-intel", "{mem-loads-aux,mem-loads}:pp", "mem-loads"),
    ("big-little", "l1d_cache_refill", "l1d_cache_refill"),
    ("big-little-linux-6.1", "cycles", "cycles"),
])
def test_the_work_on_the_little_core_has_its_share(processor, event, name):
    need_root()  # for a ring that holds every sample
    record_on(processor, "-d", "-e", event, period=16)
    rows = json.loads(unspool("report", "--json", "-e", name).stdout)["rows"]
    weights = {row["symbol"]: row["self"] for row in rows if row["symbol"].startswith("on_")}
    assert weights == {"on_little_core": LITTLE_PAGES, "on_big_core": BIG_PAGES}


def test_what_went_unsampled_is_told_of_the_whole_event():
    script = f"for i in $(seq 40); do {two_cores()} {BIG_CPU} {LITTLE_CPU}; done"
    unspool("record", "-c", 1000, "sh", "-c", script, env=environment("hybrid-intel"))
    [warning] = [line for line in unspool("report").stderr.splitlines() if "unsampled" in line]
    assert "count of cycles went unsampled: each new thread" in warning


def test_a_part_can_be_asked_for_alone():
    record_on("hybrid-intel", "-e", "cycles")
    check_all_is_counted(stat("-e", "cpu_atom/cycles/")["events"], LITTLE_PAGES)
    record_on("hybrid-intel", "-e", "cpu_core/cycles/")
    check_all_is_counted(stat()["events"], BIG_PAGES)
    assert "cpu_atom are all offline" in record_on("e-cores-offline", "-e", "cpu_atom/cycles/",
                                                   status=1)


@pytest.mark.parametrize("name", ["L1-dcache-load-misses", "mem-loads-aux"])
def test_a_kind_of_core_that_lacks_the_event_is_named(name):
    [warning] = warnings_in(record_on("hybrid-intel", "-e", name))
    assert f"{name} is not recorded on cpu_atom (CPU {LITTLE_CPU})" in warning
    check_all_is_counted(stat("-e", name)["events"], BIG_PAGES)


def test_each_kind_of_core_gets_its_own_encoding():
    found = events_on("hybrid-intel", "-e", "cpu/mem-loads,ldlat=30/pp,mem:u,mem:0x1000:w")
    assert [(event["name"], event["type"], event["config"], event["config1"], event["precise_ip"])
            for event in found] == [
        ("cpu_core/mem-loads,ldlat=30/pp", 4, "0x1cd", "0x1e", 2),
        ("cpu_atom/mem-loads,ldlat=30/pp", 10, "0x5d0", "0x1e", 2),
        ("cpu_core/mem/u", 4, "0x1cd", "0x1e", 2), ("cpu_atom/mem/u", 10, "0x5d0", "0x1e", 2),
        ("mem:0x1000:w", 5, "0", "0x1000", 0)]
    # Only a generic event has its PMU's type in its config.
    found = events_on("hybrid-intel", "-e", "cpu/event=3,mem-loads-aux/")
    assert [(event["config"], event["opens"]) for event in found] == [
        ("0x8203", True), ("0x3", False)]


@pytest.mark.parametrize("table, name, code, opens", [
    ("skl", "mem_load_retired.l3_miss", 0x20d1, [True, False]),
    ("ix86arch", "llc_misses", 0x412e, [True, True]),
])
def test_a_vendors_code_goes_only_to_the_cores_that_it_is_for(table, name, code, opens):
    found = events_on("hybrid-intel", "-e", f"{name},cpu_core/{name}/u", LIBPFM_FORCE_PMU=table)
    assert [(event["type"], event["opens"]) for event in found] == list(
        zip([4, 10, 4], [*opens, True]))
    assert {int(event["config"], 0) & 0xffff for event in found if event["opens"]} == {code}


@pytest.mark.parametrize("processor, level, mem", [
    ("hybrid-intel", "last-level", "slow loads"), ("zen4", "L2", "missed the L3"),
    ("zen3-linux-6.12", "L2", "every kind"), ("arm", "L1 data", None),
])
def test_events_says_what_this_processor_counts(processor, level, mem):
    listed = {event["name"]: event["description"]
              for event in events_on(processor, "--all", "cache-", "mem")}
    for name in "cache-misses", "cache-references":
        assert f"the {level} cache" in listed[name] and "on Intel" not in listed[name]
    assert mem in listed["mem"] if mem else "mem" not in listed
    assert listed["L1-dcache-load-misses"].endswith("not on cpu_atom") == ("hybrid" in processor)


@pytest.mark.parametrize("processor, event, meaning", [
    ("server-intel", "mem", "cpu/mem-loads,ldlat=30/pp with mem-loads-aux:"),
    ("server-intel", "mem/ldlat=100/", "cpu/mem-loads,ldlat=100/pp with"),
    ("zen4", "mem", "ibs_op/l3missonly=1/:"), ("zen3-linux-6.12", "mem", "ibs_op//:"),
])
def test_mem_says_what_it_took_and_keeps_data_addresses(processor, event, meaning):
    need_root()
    need("perf")
    assert f"{event} is {meaning}" in record_on(processor, "-e", event)
    assert all(is_whole(stack) and has_chain(stack, "main") for stack in fold("-e", "mem"))
    lines = run("perf", "script", "-F", "addr", "--show-mmap-events").stdout
    [start] = re.findall(rf"\[(\w+)\({PAGES * os.sysconf('SC_PAGESIZE'):#x}\).*//anon", lines)
    pages = [(int(address, 16) - int(start, 16)) // os.sysconf("SC_PAGESIZE")
             for address in re.findall(r"^ *(\w+)$", lines, re.M)]
    assert len(pages) == PAGES // PERIOD and all(0 <= page < PAGES for page in pages)


@pytest.mark.parametrize("cpus, pages", [([], PAGES), (["-C", LITTLE_CPU], LITTLE_PAGES)])
def test_a_running_process_is_counted_and_has_its_data_mappings(cpus, pages):
    need("perf")
    script = f"read line; exec {two_cores()} {BIG_CPU} {LITTLE_CPU}"
    with started("sh", "-c", script) as target:
        with recorder("-e", "mem", "-c", PERIOD, "-p", target.pid, *cpus,
                      env=environment("hybrid-intel")) as process:
            wait_until(Path("perf.data").exists)
            target.stdin.close()
            assert process.wait(60) == 0
    check_all_is_counted(stat("-e", "mem")["events"], pages)
    mappings = run("perf", "script", "--show-mmap-events", "-F", "addr").stdout
    assert re.search(r" @ 0 .* \[stack\]", mappings)  # the kernel's own records have an offset


@pytest.mark.parametrize("processor, event, message", [
    ("zen4", "cycles:ppp", "highest precise level for it is 'pp'"),
    ("zen4", "{ibs_op//,ibs_op/cnt_ctl=1/}", "IBS has only one; split the group"),
    ("zen4", "{cpu-clock,ibs_op//}:S", "IBS only samples"),
    ("zen4", "{r1,r2,r3,r4,r5,r6,r7}", "record r7: its group does not fit"),
    ("zen3-linux-6.12", "ibs_op//u", "cannot tell user space from the kernel; leave out ':u'"),
    ("server-intel", "mem-loads:ppp", "highest precise level for it is 'pp'"),
    ("virtual-intel", "cycles:p", "cannot sample it precisely"),
    ("virtual-intel", "mem", "-e cache-misses shows which code misses"),
])
def test_a_refusal_names_its_cause(processor, event, message):
    need_root()
    assert message in record_on(processor, "-e", event, status=None)


def test_ibs_that_needs_whole_cpus_says_so():
    need_root()  # The kernel is asked about a whole CPU, but nothing is recorded.
    assert "only whole CPUs; use -a" in record_on("zen3-linux-6.1", "-e", "mem", status=1)


def test_an_ordinary_user_is_told_what_older_ibs_needs():
    with ordinary_user() as as_user:
        for event in "ibs_op//", "cycles:pp", "mem":
            message = record_on("zen3-linux-6.12", "-e", event, as_user=as_user, status=1)
            assert re.search("IBS cannot tell user space from the kernel.*run as root", message)
        record_on("zen3-linux-6.12", "-e", "cycles:P", as_user=as_user)
        check_all_is_counted(stat()["events"])


@pytest.mark.parametrize("processor, event, warning", [
    ("zen4", "ibs_op/period=150/", "with a period of 144"),
    ("zen4", "ibs_op//uH", "also counts in guests"), ("arm", "cycles:I", "while the CPU is idle"),
    ("big-little", "cycles:pp", "cycles:pp is sampled with the usual skid"),
    ("server-intel", "mem-loads:P", None), ("server-intel", GROUP + "pp", None),
])
def test_what_a_pmu_refuses_is_given_up_with_one_warning(processor, event, warning):
    warnings = [line for line in warnings_in(record_on(processor, "-e", event))
                if "Linux 6.12" not in line]
    assert [warning in line for line in warnings] == [True] * bool(warning)
    first = stat()["events"][0]
    assert first["samples"] + first["lost"] == PAGES // PERIOD


def has_thread_counts(totals):
    return any(count for thread in totals["threads"] for count in thread["counts"].values())


@pytest.mark.parametrize("processor, events, has_twins", [
    ("zen4", "cycles,instructions", True), ("zen4", "cycles,instructions,cache-misses", False),
    ("virtual-intel", "cycles,instructions", False), ("hybrid-intel", "cycles,instructions", True),
])
def test_threads_are_counted_only_with_counters_to_spare(processor, events, has_twins):
    message = record_on(processor, "-e", events)
    totals = stat()
    check_all_is_counted(totals["events"])
    assert has_thread_counts(totals) == has_twins == ("not for each thread" not in message)
    assert not warnings_in(message)


@pytest.mark.parametrize("processor, flags", [
    ("zen4", []), ("hybrid-intel", []), ("hybrid-intel", ["--no-thread-counts"]),
])
def test_a_shared_counter_never_passes_as_exact(processor, flags):
    [warning] = warnings_in(record_on(processor, *flags, crowded=True))
    assert "cycles had a hardware counter for only" in warning
    totals = stat()
    [event] = totals["events"]
    assert event["scaled"] and event["count"] == pytest.approx(PAGES, abs=START_UP)
    # Elsewhere a thread's own times tell, in records that the stand-in cannot change.
    assert processor != "hybrid-intel" or not has_thread_counts(totals)


def test_mem_must_lead_a_group_that_is_read():
    assert "put it first" in record_on("server-intel", "-e", "{cycles,mem}:S", status=2)
