"""Whole CPUs and tracepoints, which only a guest of our own may record."""

import re
from statistics import median

import pytest

from guest import LINUX_6_1, LINUX_6_12, boot
from harness import PROGRAMS, fold, is_whole, need, run, unspool
from recording import beneath, check_sleepers, check_thread_pages, stat, weights

STEPS = {
    "all": "sleep 100 | service > /dev/null & sleep 0.5;"
           " unspool record -F 500 -a sh -c 'last_calls; last_calls; last_calls';"
           " unspool record -F 250 -a --duration 1 -o running.data; kill $!",
    "one_cpu": "unspool record -F 500 -C 1 --"
               " sh -c 'taskset 1 openers; for i in 1 2 3; do taskset 2 last_calls; done'",
    "offline_cpu": "unspool record -C 7 true",
    # The ring holds all the samples, however late the recorder gets to run.
    "calls": "unspool record -m 128M -e syscalls:sys_enter_openat -e 'syscalls:sys_*_close'"
             " openers",
    "piped_calls": "unspool record -e syscalls:sys_enter_openat -o - openers > perf.data",
    "off_cpu": "unspool record -a -e off-cpu sleepers",
    "counts": "unspool record -e minor-faults -e context-switches -c 500"
              " sh -c 'thread_pages; true'",
    "clock": "for run in 1 2 3 4 5; do unspool record -F 250 -o $run sh -c 'sleepers; true'; done",
    "group": "unspool record -F 250 -e '{cpu-clock,page-faults}:S' last_calls",
    # The programs come and go outside the command, so the kernel does not announce them to it.
    # This comes before any other program is loaded, so that both get the first free address.
    "bpf_turns": """
        for name in first second; do cp /bin/bpf_neighbours run_$name; done
        unspool record -F 250 -- sh -ec 'for name in first second; do
            until [ -s $name.id ]; do sleep 0.1; done
            for try in $(seq 200); do
                strings perf.data | grep -q "bpf_prog_.*_$name" && break
                ./run_$name run $(cat $name.id)
            done
            touch $name.done; done' || touch first.done second.done &
        for name in first second; do
            bpf_neighbours hold $name > $name.id &
            until [ -e $name.done ]; do sleep 0.1; done
            kill $!; wait $! || sleep 2
        done
        wait""",
    "bpf": "bpf_neighbours > ready & until [ -s ready ]; do sleep 0.1; done;"
           " unspool record -F 250 -p $! --duration 2; kill $!",
    "events": "unspool events sys_enter_opena",
    "user_all": "sysctl kernel.perf_event_paranoid=2; su user -c 'unspool record -a true'",
    "user_calls": "su user -c 'unspool record -e syscalls:sys_enter_openat true'",
    "no_tracefs": "umount /sys/kernel/tracing; ! unspool record -e sched:sched_switch true;"
                  " ! grep tracefs /proc/mounts",
}


@pytest.fixture(scope="module", params=[LINUX_6_1, LINUX_6_12], ids=str)
def guest(request, tmp_path_factory):
    directory = tmp_path_factory.mktemp("guest")
    programs = [directory / name
                for name in ("bpf_neighbours", "last_calls", "openers", "service", "sleepers",
                             "thread_pages")]
    for program in programs:
        run("gcc", "-O2", "-D_GNU_SOURCE", "-pthread", PROGRAMS / f"{program.name}.c",
            "-o", program)
    return boot(request.param, directory, STEPS, programs=programs)


def reading(guest, step, name="perf.data"):
    return "-i", guest.step(step) / name, "--symfs", guest.root


def test_all_cpus_cover_old_and_new_processes(guest):
    stacks = fold(*reading(guest, "all"))
    assert beneath(stacks, "last_calls", "_start", "main") > 0
    assert beneath(stacks, "old", "serve_old") > 0
    running = fold(*reading(guest, "all", "running.data"))
    assert beneath(running, "swapper") > 0
    assert all(is_whole(stack) for stack in running if stack[0] in ("old", "swapper"))
    [event] = stat(*reading(guest, "all", "running.data"))["events"]
    # Two CPUs for a second at least; a busy host makes it longer.
    assert event["count"] >= max(1.8e9, 0.9 * event["period_sum"])


def test_one_cpu_shows_only_what_ran_on_it(guest):
    stacks = fold(*reading(guest, "one_cpu"))
    assert beneath(stacks, "last_calls", "main") > 0 and not beneath(stacks, "openers")
    assert "not online" in (guest.step("offline_cpu", status=2) / "stderr").read_text()


@pytest.mark.parametrize("step", ["calls", "piped_calls"])
def test_system_calls_are_counted_and_charged_to_their_callers(guest, step):
    stacks = fold(*reading(guest, step))
    assert beneath(stacks, "main", "check_config") == 300
    assert beneath(stacks, "main", "write_log") == 100
    events = stat(*reading(guest, step))["events"]
    assert all(400 <= event["count"] == event["samples"] < 450 for event in events)
    assert len(events) == (3 if step == "calls" else 1)

    need("perf")
    unspool("unwind", *reading(guest, step), "-o", "unwound.data")
    for path in guest.step(step) / "perf.data", "unwound.data":
        script = run("perf", "script", "-f", "-i", path, "--symfs", guest.root).stdout
        assert script.count("syscalls:sys_enter_openat") == events[0]["samples"]


def test_off_cpu_time_of_the_whole_system(guest):
    stacks = weights(*reading(guest, "off_cpu"))
    check_sleepers(stacks, (guest.step("off_cpu") / "stdout").read_text(), tolerance=0.2)
    assert not beneath(stacks, "swapper") and not beneath(stacks, "do_task_dead_[k]")


def test_counts_on_a_kernel_that_does_not_report_them_at_exit(guest):
    output = (guest.step("counts") / "stdout").read_text()
    check_thread_pages(stat(*reading(guest, "counts")), output)


def test_clocks_on_such_a_kernel_add_up(guest):
    """By the median, since a CPU that stalls as a thread starts spoils that thread's estimate."""
    workers, errors = [], []
    for name in "12345":
        totals = stat(*reading(guest, "clock", name))
        shell, main, worker = (row["counts"]["cpu-clock"] or 0 for row in totals["threads"])
        workers.append(worker)
        errors.append(abs((shell + main + worker) / totals["events"][0]["count"] - 1))
    assert median(workers) > 30e6  # it works for 50 ms
    assert median(errors) < 0.1


def test_a_group_read_works_or_says_what_it_misses(guest):
    assert beneath(fold(*reading(guest, "group")), "main") > 0
    warned = "before Linux 6.12" in (guest.step("group") / "stderr").read_text()
    assert warned == (guest.kernel == LINUX_6_1)


def test_a_seccomp_filter_does_not_take_the_name_of_the_bpf_program_before_it(guest):
    leaves = {"run_program": set(), "run_filter": set()}
    for stack in fold(*reading(guest, "bpf")):
        for caller in leaves.keys() & stack:
            leaves[caller].add(re.sub(r"^bpf_prog_\w{16}_|\+0x.*|_\[k\]$", "", stack[-1]))
    assert "neighbour" in leaves["run_program"] - leaves["run_filter"]
    assert "[kernel.kallsyms]" in leaves["run_filter"] - leaves["run_program"]


def test_bpf_programs_that_another_process_replaces_keep_their_names(guest):
    script = unspool("script", *reading(guest, "bpf_turns")).stdout
    hits = re.findall(r"^ *run_(\w+) .*\n\s+(\w{16}) bpf_prog_\w{16}_(\w+)\+", script, re.M)
    assert {(runner, name) for runner, _, name in hits} == {("first",) * 2, ("second",) * 2}
    addresses = [{at for runner, at, _ in hits if runner == name} for name in ("first", "second")]
    assert max(map(min, addresses)) <= min(map(max, addresses))


def test_tracepoints_are_listed(guest):
    assert "syscalls:sys_enter_openat " in (guest.step("events") / "stdout").read_text()


def test_refusals_name_what_is_needed(guest):
    assert "perf_event_paranoid at 0" in (guest.step("user_all", status=1) / "stderr").read_text()
    assert "kernel access" in (guest.step("user_calls", status=1) / "stderr").read_text()
    assert "mount -t tracefs" in (guest.step("no_tracefs") / "stderr").read_text()
