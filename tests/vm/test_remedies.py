"""Each remedy that a refusal names, tried on Debian's kernels."""

import re
import shutil

import pytest

from beyond_copy import FLAGS, assert_turns_are_read, guest_step, in_leaves
from guest import LINUX_6_1, LINUX_6_12, boot
from harness import PROGRAMS, build, fold, is_whole, need, run, unspool
from recording import beneath


def user(command, *capabilities):
    """As an ordinary user, with these capabilities."""
    names = ",".join(["-all", *(f"+{name.removeprefix('CAP_').lower()}" for name in capabilities)])
    return (f"HOME=$PWD /bin/setpriv --reuid=1000 --regid=1000 --clear-groups --inh-caps={names} "
            f"--ambient-caps={names} {command}")


def contained(command, *capabilities):
    """As root in a container, with these capabilities."""
    names = ",".join(["-all", *(f"+{name.removeprefix('CAP_').lower()}" for name in capabilities)])
    return f"HOME=$PWD /bin/setpriv --bounding-set={names} {command}"


def level(number):
    return f"sysctl -q kernel.perf_event_paranoid={number}; "


RECORD = "unspool record -F 250"
OWN = f"{RECORD} last_calls"
KERNEL = "unspool record -e context-switches -c 1 sleep 0.1"
CALLS = "unspool record -e syscalls:sys_enter_rt_sigaction last_calls"
ALL = f"{RECORD} -a --duration 0.5"
OTHERS = f"{RECORD} -p $(cat /tmp/pid) --duration 0.5"
COPY = "unspool record --kernel-stack copy -e context-switches -c 1 sleep 0.1"
NO_LOCKING = "ulimit -l 0; sysctl -q kernel.perf_event_mlock_kb={}; "

SEES_KERNEL = "CAP_PERFMON", "CAP_SYSLOG"
SEES_ALL = *SEES_KERNEL, "CAP_SYS_PTRACE"
SEES_OTHERS = "CAP_SYS_PTRACE", "CAP_DAC_READ_SEARCH"
SEES_TRACEFS = *SEES_KERNEL, "CAP_DAC_READ_SEARCH"

# For each refusal: the step that meets it, and for each remedy, its words and a step that takes it.
CASES = {
    "own": (level(3) + user(OWN), {
        ("sysctl kernel.perf_event_paranoid=2",): level(2) + user(OWN),
        ("CAP_SYS_ADMIN",): level(3) + user(OWN, "CAP_SYS_ADMIN"),
        ("sudo",): f"{level(3)} SUDO_UID=1000 {OWN}; {user('unspool report')}"}),
    "own_perfmon": (level(3) + contained(OWN, "CAP_PERFMON"), {
        ("container", "CAP_SYS_ADMIN"): level(3) + contained(OWN, "CAP_SYS_ADMIN")}),
    "kernel": (level(2) + user(KERNEL), {
        ("perf_event_paranoid at 1",): level(1) + user(KERNEL),
        SEES_KERNEL: level(2) + user(KERNEL, *SEES_KERNEL)}),
    "calls": (level(2) + user(CALLS), {SEES_TRACEFS: level(2) + user(CALLS, *SEES_TRACEFS)}),
    "all": (level(2) + user(ALL), {SEES_ALL: level(2) + user(ALL, *SEES_ALL)}),
    "others": (level(2) + user(OTHERS), {SEES_OTHERS: level(2) + user(OTHERS, *SEES_OTHERS)}),
    "copy": (level(2) + contained(COPY, *SEES_KERNEL), {
        ("CAP_BPF", "CAP_PERFMON"): level(2) + contained(COPY, "CAP_BPF", *SEES_KERNEL)}),
    "copy_hidden": (level(2) + contained(COPY, "CAP_BPF", "CAP_PERFMON"), {
        ("CAP_SYSLOG",): level(2) + contained(COPY, "CAP_BPF", *SEES_KERNEL)}),
    "locked": (level(2) + NO_LOCKING.format(16) + user(OWN), {
        ("ulimit -l",): "ulimit -l 8192; " + user(OWN),
        ("kernel.perf_event_mlock_kb",): NO_LOCKING.format(516) + user(OWN)}),
    "files": (level(2) + "ulimit -n 32; " + user(OWN), {
        ("ulimit -n",): "ulimit -n 64; " + user(OWN)}),
    "tracefs": (f"umount /sys/kernel/tracing; {CALLS}", {
        ("mount -t tracefs nodev /sys/kernel/tracing",):
            f"mount -t tracefs nodev /sys/kernel/tracing; {CALLS}"}),
}
NEED_SERVICE = "all", "others"
START_SERVICE = "sleep 1000 | service > /tmp/ready & echo $! > /tmp/pid; sleep 0.5; "
YAMA = level(2) + "sysctl -q kernel.yama.ptrace_scope={}; "
START_DEEP = (f"{user('beyond_copy deep 1000000')} > /dev/null & "
              "trap 'kill $!' EXIT; sleep 0.3; ")
STOP_SERVICE = "trap 'kill $(cat /tmp/pid)' EXIT; "


def steps():
    result = {}
    for name, (refused, remedies) in CASES.items():
        before = STOP_SERVICE + START_SERVICE if name in NEED_SERVICE else ""
        result[name] = before + refused
        result.update({f"{name}_{i}": before + step for i, step in enumerate(remedies.values())})
    result["all_by_setting"] = STOP_SERVICE + START_SERVICE + level(0) + user(ALL)
    result["yama_child"] = YAMA.format(1) + guest_step("thread", user("unspool record"))
    attach = f"{START_DEEP}{YAMA}{{}}"
    result["yama"] = attach.format(1, user("unspool record -e page-faults:u -c 1 -p $! sleep 0.5"))
    result["yama_off"] = attach.format(0, guest_step("deep", user("unspool record"), "-p $! cat"))
    result["interrupts"] = ("unspool record -e page-faults:u -e irq_vectors:irq_work_entry -c 1"
                            " beyond_copy deep 20 < /dev/null")
    return result


@pytest.fixture(scope="module", params=[LINUX_6_1, LINUX_6_12], ids=str)
def guest(request, tmp_path_factory):
    need("setpriv")
    directory = tmp_path_factory.mktemp("guest")
    programs = [directory / name for name in ("last_calls", "service")]
    for program in programs:
        run("gcc", "-O2", "-D_GNU_SOURCE", "-pthread", PROGRAMS / f"{program.name}.c",
            "-o", program)
    programs.append(build("beyond_copy.c", *FLAGS, output=directory / "beyond_copy"))
    return boot(request.param, directory, steps(), programs=[*programs, shutil.which("setpriv")])


def stacks_of(guest, step):
    return fold("-i", guest.step(step) / "perf.data", "--symfs", guest.root)


def advice_of(guest, step):
    check = unspool("check", "-i", guest.step(step) / "perf.data", "--symfs", guest.root)
    return " ".join(check.stdout.split())


@pytest.mark.parametrize("name", CASES)
def test_each_remedy_gives_named_stacks(guest, name):
    message = (guest.step(name, status=1) / "stderr").read_text()
    remedies = CASES[name][1]
    assert set(re.findall(r"CAP_\w+", message)) <= {word for words in remedies for word in words}
    for number, words in enumerate(remedies):
        assert all(word in message for word in words), message
        stacks = stacks_of(guest, f"{name}_{number}")
        whole = {stack: count for stack, count in stacks.items() if is_whole(stack)}
        if name.startswith(("kernel", "copy")):
            assert beneath(stacks, "schedule_[k]"), (words, stacks)
        else:
            assert beneath(whole, "serve_old" if name in NEED_SERVICE else "main"), (words, stacks)


def test_whole_cpus_by_the_setting_alone_say_what_they_lack(guest):
    assert "kernel.perf_event_paranoid=0" in (guest.step("all", status=1) / "stderr").read_text()
    assert beneath(stacks_of(guest, "all_by_setting"), "old")
    assert "CAP_SYS_PTRACE" in (guest.step("all_by_setting") / "stderr").read_text()


def test_yama_lets_only_our_own_children_be_read(guest):
    assert_turns_are_read(stacks_of(guest, "yama_child"), "thread")
    refused = in_leaves(stacks_of(guest, "yama"))
    assert refused and not any(map(is_whole, refused))
    assert "kernel.yama.ptrace_scope to 0" in advice_of(guest, "yama")
    assert_turns_are_read(stacks_of(guest, "yama_off"), "deep")


def test_waking_the_reader_adds_to_no_tracepoint(guest):
    assert "would add to an event" in advice_of(guest, "interrupts")
