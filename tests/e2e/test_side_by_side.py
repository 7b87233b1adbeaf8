"""Several events in one table, their ratios, and the events of a hybrid CPU."""

import csv
import json
import struct

import pytest

import synthetic
from harness import fold, unspool
from staging import Samples, rows, stage

HARDWARE, CACHE, RAW = 0, 3, 4
CYCLES, INSTRUCTIONS, CACHE_REFERENCES, CACHE_MISSES, BRANCHES = range(5)
P_CORE, E_CORE = 4 << 32, 10 << 32


def attr(config, kind=HARDWARE, flags=0):
    return struct.pack("<I", kind) + synthetic.attr(config, synthetic.SAMPLE_ID_ALL | flags)[4:]


def stage_counters(**options):
    """chase runs at an IPC of 0.25 and crunch at 3. rare has only misses."""
    chase, crunch, rare = (("main", name) for name in ("chase", "crunch", "rare"))
    stage(Samples(chase, 80, 1000), Samples(crunch, 20, 1000),
          Samples(chase, 40, 500, event=2), Samples(crunch, 60, 1000, event=2),
          Samples(chase, 90, 10, event=3), Samples(rare, 10, 10, event=3),
          events={"cycles": attr(CYCLES), "instructions": attr(INSTRUCTIONS),
                  "cache-misses": attr(CACHE_MISSES)}, **options)


ALL_THREE = ("-e", "cycles,instructions", "-e", "cache-misses")


def ratios(row, basis="self"):
    return {each["ratio"]: each[basis] and (each[basis]["value"], each[basis]["rough"])
            for each in row["ratios"]}


def test_report_has_a_column_for_each_event_and_their_ratios():
    stage_counters()
    assert unspool("report", *ALL_THREE, "--sort", "symbol").stdout == """\
       cycles          instructions          cache-misses
Self%  Total%  Self%  Total%    IPC  Self%  Total%   MPKI  Function
80.0%   80.0%  25.0%   25.0%   0.25  90.0%   90.0%  45.00  chase
20.0%   20.0%  75.0%   75.0%  ~3.00   0.0%    0.0%  ~0.00  crunch
 0.0%  100.0%   0.0%  100.0%          0.0%  100.0%         _start
 0.0%  100.0%   0.0%  100.0%          0.0%  100.0%         main
 0.0%    0.0%   0.0%    0.0%         10.0%   10.0%         rare

IPC is instructions per cycle, from the self weights.
MPKI is cache-misses per thousand instructions, from the self weights.
~ marks a ratio that rests on fewer than 30 samples of one event.
"""
    table = list(csv.DictReader(unspool("report", *ALL_THREE, "--csv").stdout.splitlines()))
    titles = "Function", "instructions Self", "instructions IPC", "instructions IPC rough"
    assert [table[1][title] for title in titles] == ["crunch", "60000", "3.00", "1"]


@pytest.mark.parametrize("view", [["report"], ["report", "--tree"], ["callees", "main"],
                                  ["callers", "chase"]])
def test_each_column_is_what_its_event_gives_alone(view):
    stage_counters()
    together = rows(*view, *ALL_THREE)
    for event in "cycles", "instructions", "cache-misses":
        column = [(row["symbol"], row["events"][event]["self"], row["events"][event]["total"])
                  for row in together if row["events"][event]["total"]]
        assert sorted(column) == sorted((row["symbol"], row["self"], row["total"])
                                        for row in rows(*view, "-e", event))


def test_a_tree_shows_what_only_a_later_event_has():
    stage(Samples(("main", "busy"), 998), Samples(("main", "tiny"), 2),
          Samples(("main", "touchy"), 5, event=2))
    both = ("-e", "cpu-clock", "-e", "page-faults")
    text = unspool("callees", "main", "--no-sites", *both).stdout
    assert "which has 100.0% of cpu-clock and 100.0% of page-faults" in text
    assert "├─ busy" in text and "└─ touchy" in text and "tiny" not in text
    assert rows("callers", "touchy", *both)[0]["events"]["page-faults"]["samples"] == 5


def test_ratios_allow_for_time_without_a_counter():
    stage_counters(notes=[synthetic.count(-1, 100000, enabled=200, running=100)])
    assert ratios(rows("report", *ALL_THREE)[0]) == {"ipc": (0.125, False), "mpki": (45, False)}


@pytest.mark.parametrize("above, below, ratio", [
    (("cache-misses", attr(CACHE_MISSES)), ("cache-references", attr(CACHE_REFERENCES)),
     {"miss_percent": (25, False)}),
    (("LLC-load-misses", attr(0x10002, CACHE)), ("LLC-loads", attr(2, CACHE)),
     {"miss_percent": (25, False)}),
    (("mem_load_retired.l3_miss:pp", attr(1, RAW)), ("inst_retired.any", attr(2, RAW)),
     {"mpki": (250, False)}),
    (("cycle_activity.stalls_l3_miss", attr(1, RAW)), ("instructions", attr(INSTRUCTIONS)), {}),
    (("LLC-load-misses", attr(0x10002, CACHE)), ("L1-dcache-loads", attr(0, CACHE)), {}),
    (("cache-misses", attr(CACHE_MISSES)), ("branches", attr(BRANCHES)), {}),
    (("instructions:u", attr(INSTRUCTIONS, flags=synthetic.EXCLUDE_KERNEL)),
     ("cycles", attr(CYCLES)), {}),
    (("instructions:G", attr(INSTRUCTIONS, flags=1 << 19)), ("cycles", attr(CYCLES)), {}),
    (("cpu_atom/instructions/", attr(E_CORE | INSTRUCTIONS)),
     ("cpu_core/cycles/", attr(P_CORE)), {}),
], ids=lambda value: value[0] if isinstance(value, tuple) else "")
def test_only_ratios_that_mean_something_are_given(above, below, ratio):
    stage(Samples(("main",), 40, 1), Samples(("main",), 40, 4, event=2),
          events=dict([above, below]))
    both = ("-e", above[0], "-e", below[0])
    assert ratios(rows("report", *both)[0]) == ratio
    assert ratios(rows("report", "--weight", "samples", *both)[0]) == {}


def test_a_ratio_that_is_withheld_is_explained():
    stage(Samples(("main",)), Samples(("main",), event=2),
          events={"cycles": attr(CYCLES),
                  "instructions:u": attr(INSTRUCTIONS, flags=synthetic.EXCLUDE_KERNEL)})
    assert "instructions:u and cycles have no ratio" in unspool(
        "report", "-e", "cycles,instructions").stdout


def test_stat_takes_a_list_of_events():
    stage_counters()
    events = json.loads(unspool("stat", "--json", "-e", "cache-misses,cycles").stdout)["events"]
    assert {event["name"] for event in events} == {"cache-misses", "cycles"}


def stage_hybrid(e_core, p_core, kind=HARDWARE):
    attrs = (attr(E_CORE), attr(P_CORE)) if kind == HARDWARE else (attr(1, 10), attr(1, RAW))
    stage(Samples(("main", "on_p_core"), 9, 100, event=2), Samples(("main", "on_e_core"), 91, 100),
          events=dict(zip((e_core, p_core), attrs)))


@pytest.mark.parametrize("e_core, p_core, kind, whole, asked", [
    ("cpu_atom/cycles/", "cpu_core/cycles/", HARDWARE, "cycles", "cycles"),
    ("cpu_atom/cycles/Pu", "cpu_core/cycles/Pu", HARDWARE, "cycles:Pu", "cycles"),
    ("cpu_atom/cycles:ppp/", "cpu_core/cycles:ppp/", HARDWARE, "cycles:ppp", "cycles:ppp"),
    ("cpu_atom/mem-loads,ldlat=30/P", "cpu_core/mem-loads,ldlat=30/", RAW,
     "cpu/mem-loads,ldlat=30/", "mem-loads"),
    ("armv8_cortex_a53/cycles/", "armv8_cortex_a72/cycles/", HARDWARE, "cycles", "cycles"),
])
def test_an_event_for_each_kind_of_core_is_one_event(e_core, p_core, kind, whole, asked):
    stage_hybrid(e_core, p_core, kind)
    for choice in [], ["-e", asked], ["-e", whole]:
        document = json.loads(unspool("report", "--json", *choice).stdout)
        assert (document["event"], document["weight"]) == (whole, 10000)
        assert (document["rows"][0]["symbol"], document["rows"][0]["self"]) == ("on_e_core", 9100)
    assert fold("-e", p_core) == {("app", "_start", "main", "on_p_core"): 9}
    main = rows("callees", "main", "-e", p_core, "-e", e_core)[0]
    assert {name: each["total"] for name, each in main["events"].items()} == {
        p_core: 900, e_core: 9100}


def test_different_events_of_different_pmus_stay_apart():
    stage_hybrid("ibs_fetch//", "ibs_op//", RAW)
    assert fold().total() == 91


@pytest.mark.parametrize("arguments, status, message", [
    (["report", "-e", "cache-misses"], 1,
     "no event 'cache-misses'; it has cycles (cpu_atom/cycles/ and cpu_core/cycles/)"),
    (["report", "-e", "cycles", "-e", "cpu_atom/cycles/"], 2, "-e names cpu_atom/cycles/ twice"),
    (["fold", "-e", "cpu_core/cycles/,cpu_atom/cycles/"], 2, "this command shows one event"),
])
def test_a_wrong_choice_of_events_is_refused(arguments, status, message):
    stage_hybrid("cpu_atom/cycles/", "cpu_core/cycles/")
    assert message in unspool(*arguments, status=status).stderr
