"""Two hardware events at once, on the PMU that QEMU emulates for aarch64."""

import json

import pytest

import cross
from guest import LINUX_6_12_ARM, boot
from harness import build, unspool

# QEMU counts instructions only if they drive its clock. Here each takes 2 ns, which is 2 cycles.
COUNT_INSTRUCTIONS = ("-icount", "shift=1,sleep=off")
TRUE_IPC = 0.5

RECORDINGS = {
    "apart": "-e cycles/period=200006/ -e instructions/period=100003/",
    "group": "-e {cycles,instructions}:S -c 200006",
}


@pytest.fixture(scope="module")
def guest(tmp_path_factory):
    directory = tmp_path_factory.mktemp("guest")
    programs = [build(f"{name}.c", "-g", compiler=cross.compiler(), output=directory / name)
                for name in ("loops", "tables")]
    steps = {name: "sysctl -q kernel.perf_event_paranoid=2\n"
                   f"su user -c 'unspool record {events} loops'"
             for name, events in RECORDINGS.items()}
    steps["data"] = "unspool record -d -e page-faults -c 1 -m 32M tables"
    programs.append(next(cross.sysroot().rglob("libcapstone.so.?")))
    steps["annotate"] = ("LD_LIBRARY_PATH=/bin unspool annotate -i ../group/perf.data --json "
                         "-e cycles,instructions long_loop")
    return boot(LINUX_6_12_ARM, directory, steps, programs, cpus=1, options=COUNT_INSTRUCTIONS)


def view(guest, step, *arguments):
    return unspool(*arguments, "-i", guest.step(step) / "perf.data", "--symfs", guest.root).stdout


@pytest.mark.parametrize("step", RECORDINGS)
def test_events_stand_side_by_side_with_their_ratio(guest, step):
    both = ("-e", "cycles", "-e", "instructions")
    print(view(guest, step, "report", "--no-inline", *both))
    rows = json.loads(view(guest, step, "report", "--json", *both))["rows"]
    rows = {row["symbol"]: row for row in rows}
    for function, instructions in ("long_loop", 60e6), ("short_loop", 20e6):
        cycles, counted = rows[function]["events"].values()
        assert counted["total"] == pytest.approx(instructions, rel=0.03)
        assert cycles["total"] == pytest.approx(instructions / TRUE_IPC, rel=0.03)
        assert rows[function]["ratios"][0]["total"] == {
            "value": pytest.approx(TRUE_IPC, rel=0.03), "rough": False}


def test_the_guest_annotates_both_events(guest):
    rows = json.loads((guest.step("annotate") / "stdout").read_text())["rows"]
    hot = [row for row in rows if row["self"]]
    assert {row["instruction"].split()[0] for row in hot} <= {"subs", "b.ne"}
    counted = sum(row["events"]["instructions"]["total"] for row in hot)
    assert counted == pytest.approx(60e6, rel=0.03)


def test_variables_are_named(guest):
    rows = json.loads(view(guest, "data", "report", "--json", "--sort", "data"))["rows"]
    assert [(row["data"], row["self"]) for row in rows[:2]] == [
        ("prices", 150), ("weights", 50)]
