"""Mappings that change without a record: after a loss, by mremap, and into huge pages."""

import os
import signal
from contextlib import contextmanager
from pathlib import Path

import pytest

import synthetic
from harness import build, fold, run, unspool
from naming import samples, symbols
from recording import recorder, started, stat, wait_until
from truth.stepping import need_x86_64

UNKNOWN = "[incomplete: mapping unknown]"


def tell(process, line=""):
    print(line, file=process.stdin, flush=True)
    assert process.stdout.readline() == "done\n"


@contextmanager
def recording(*arguments):
    """Of each page fault of a program that answers lines with "done"."""
    with recorder("-e", "page-faults:u", "-c", 1, *arguments) as process:
        assert process.stdout.readline() == "done\n"
        yield process
        process.stdin.close()
        assert process.wait(60) == 0


@contextmanager
def stopped(process):
    process.send_signal(signal.SIGSTOP)
    os.waitid(os.P_PID, process.pid, os.WSTOPPED)
    yield
    process.send_signal(signal.SIGCONT)


def repeat_until_shown(process, line, *view, text):
    def is_shown():
        tell(process, line)
        return text in unspool(*view, status=None).stdout

    wait_until(is_shown)


def on_one_cpu():
    return "taskset", "-c", min(os.sched_getaffinity(0))


@pytest.mark.parametrize("mode", [[], ["--raw"]])
def test_library_that_is_replaced_while_the_ring_is_full(mode):
    old, new = (build("edition.c", "-shared", "-fPIC", output=name) for name in ("a.so", "b.so"))
    with recording("-m", "128K", *mode, *on_one_cpu(), build("plugin_host.c")) as process:
        tell(process, f"load {old}")
        repeat_until_shown(process, "call", "script", text="first_edition+0x")
        tell(process, "unload")
        repeat_until_shown(process, "spawn 1 /bin/true", "fold", text="true;")
        before = ["a.so"] * sum(count for stack, count in fold().items()
                                if stack[-1] == "first_edition")
        with stopped(process):
            tell(process, f"reload 1500 {old} {old}")
            tell(process, f"load {new}")
        repeat_until_shown(process, "call", "script", text=str(new))
    calls = [Path(frames[0].object).name for frames in samples()
             if frames and frames[0].function == "first_edition"]
    assert calls[:len(before)] == before and set(calls[len(before):]) == {"b.so"}


def test_program_whose_exec_was_lost():
    host = build("plugin_host.c", "-no-pie")
    mover = build("code_mover.c", "-no-pie")
    library = build("edition.c", "-shared", "-fPIC")
    script = f"echo done; read go; echo reload 1500 {library} {library} | {host} >/dev/null"
    with recording("-m", "128K", *on_one_cpu(), "sh", "-c",
                   f"{script}; exec {mover} over") as process:
        with stopped(process):
            tell(process)
        repeat_until_shown(process, "", "fold", text=";main;touch ")
    assert {stack[0] for stack in fold() if stack[-1] == "touch"} == {"code_mover"}


def test_attached_library_that_is_first_sampled_after_a_loss_is_found_in_the_cache():
    kept, other = (build("edition.c", "-shared", "-fPIC", output=name) for name in ("a.so", "b.so"))
    with started(*on_one_cpu(), build("plugin_host.c")) as program:
        assert program.stdout.readline() == "done\n"
        tell(program, f"load {kept}")
        with recording("-m", "128K", "-p", program.pid, "sh", "-c", "echo done; cat") as process:
            with stopped(process):
                tell(program, f"reload 1500 {other} {other}")
            for name in "true", "false":  # so that the library's note is rounds behind the loss
                repeat_until_shown(program, f"spawn 1 /bin/{name}", "fold", text=f"{name};")
            repeat_until_shown(program, "call", "fold", text=";first_edition ")
    os.remove(kept)
    assert ";first_edition " in unspool("fold").stdout


def test_libraries_of_the_next_program_are_not_taken_for_moved_code():
    # Without randomisation, the next program's libc lies where bash has other code.
    if run("setarch", "-R", "true", status=None).returncode:
        pytest.skip("address randomisation cannot be turned off")
    host = build("plugin_host.c")
    with recording("setarch", "-R", "bash", "-c", f"exec {host}") as process:
        repeat_until_shown(process, "", "fold", text="plugin_host;")
    assert UNKNOWN not in unspool("fold").stdout


def test_lost_mappings_and_exits_are_not_lost_samples():
    if int(os.uname().release.split(".")[0]) < 6:
        pytest.skip("the kernel counts the losses of each event only from Linux 6.0 on")
    library = build("edition.c", "-shared", "-fPIC")
    with recording("-m", "128K", *on_one_cpu(), build("plugin_host.c")) as process:
        with stopped(process):
            tell(process, f"reload 1500 {library} {library}")
        tell(process, "spawn 1 /bin/true")
    [event] = stat()["events"]
    assert event["lost"] > 1500 and event["lost"] + event["samples"] == event["count"]
    assert f" {event['lost']} lost" in unspool("fold").stderr


@pytest.mark.parametrize("how, mode", [("over", []), ("writable", ["--raw"]), ("remap", [])])
def test_text_in_anonymous_memory_keeps_its_names(how, mode):
    with recording(*mode, build("code_mover.c"), how) as process:
        repeat_until_shown(process, "", "fold", text=";main;touch ")
    assert "generated" not in unspool("fold").stdout and UNKNOWN not in unspool("fold").stdout


@pytest.mark.parametrize("how, name", [("remap", "touch"), ("generate", "[generated code]_[j]")])
def test_attaching_to_a_program_that_has_moved_its_text(how, name):
    with started(build("code_mover.c"), how) as program:
        assert program.stdout.readline() == "done\n"
        with recording("-p", program.pid, "sh", "-c", "echo done; cat"):
            repeat_until_shown(program, "", "fold", text=f";{name} ")
    assert {stack[-1] for stack in fold()} & {"touch", "[generated code]_[j]"} == {name}


@pytest.mark.parametrize("how", ["generate", "piece"])
def test_generated_code_over_the_text_gets_no_name_from_it(how):
    with recording(build("code_mover.c"), how) as process:
        repeat_until_shown(process, "", "fold", text="[generated code]")
    assert "touch" not in unspool("fold").stdout


@pytest.mark.parametrize("how, mode", [("away", []), ("onto", ["--raw"])])
def test_code_that_mremap_moves(how, mode):
    for name in "one", "two":
        build("code_mover.c", "-shared", "-fPIC", f"-DTOUCH=in_{name}", output=f"{name}.so")
    with recording(*mode, build("code_mover.c"), how) as process:
        repeat_until_shown(process, "", "fold", text=";main;in_one ")
    stacks = unspool("fold").stdout
    assert "in_two" not in stacks and "[unknown]" not in stacks


def test_caller_that_is_moved_between_two_looks_at_a_large_process():
    for name in "one", "two":
        build("late_mover.c", "-shared", "-fPIC", f"-DRELAY=in_{name}", output=f"{name}.so")
    with recording(build("late_mover.c")) as process:
        repeat_until_shown(process, "", "fold", text=";in_one;before ")
        tell(process, "move")
        repeat_until_shown(process, "", "fold", text=";after ")
    assert "in_two" not in unspool("fold").stdout


PROGRAM, NEEDED, PLUGIN, ELSEWHERE = (number << 40 for number in range(1, 5))
RANDOM_VDSO, FIXED_VDSO = 0x7ffc12345000, 0x7ffff7ffd000


@pytest.fixture
def host():
    """A function that gives the names in a recording by perf of a program with two libraries."""
    def start(path, name):
        return next(each.start for each in symbols(path) if each.name == name)

    def names(source, flags, *records, mapped=("program", "needed", "plugin")):
        needed, plugin = (build("edition.c", "-shared", "-fPIC", f"-DWORK={name}",
                                output=f"lib{name}.so") for name in ("needed", "plugin"))
        program = build(source, *flags, "-L.", "-Wl,--no-as-needed", "-lneeded")
        base = 0x400000 if "-no-pie" in flags else PROGRAM
        places = {"main": start(program, "main") % 0x400000 + base, "elsewhere": ELSEWHERE,
                  "needed": NEEDED + start(needed, "needed"),
                  "plugin": PLUGIN + start(plugin, "plugin")}
        mappings = {"program": (base, program), "needed": (NEEDED, needed),
                    "plugin": (PLUGIN, plugin)}

        def make(time, kind, *words):
            if kind == "map":
                return synthetic.mmap(7, mappings[words[0]][0], 1 << 16, str(mappings[words[0]][1]),
                                      time)
            if kind == "total":
                return synthetic.lost_in_all(int(words[0]))
            if kind in ("lost", "round"):
                return synthetic.lost(3, time) if kind == "lost" else synthetic.ROUND
            return synthetic.sample(7, time, [places[words[0]]], tid=8 if kind == "thread" else 7)

        lines = [f"map {name}" for name in mapped] + list(records)
        Path("perf.data").write_bytes(synthetic.as_file(
            [synthetic.comm(7, "host"), synthetic.comm(7, "worker", tid=8),
             *(make(time, *line.split()) for time, line in enumerate(lines, 1))]))
        found = [" ".join(frame.function for frame in frames) for frames in samples()]
        marked = sum(count for stack, count in fold().items() if UNKNOWN in stack)
        return found, marked

    return names


def test_loss_in_perfs_recording_costs_only_what_could_be_unloaded(host):
    assert host("plugin_host.c", [], "hit plugin", "lost", "hit plugin", "hit needed", "hit main",
                "hit elsewhere", "map plugin", "hit plugin") == (
        ["plugin", "", "needed", "main", "", "plugin"], 2)
    assert "perf does not" in " ".join(unspool("check").stdout.split())
    before = fold()
    unspool("unwind", "-o", "converted.data")
    assert fold("-i", "converted.data") == before


def test_nothing_is_unloaded_where_nothing_calls_dlclose(host):
    assert host("edition.c", [], "lost", "hit plugin") == (["plugin"], 0)


def test_loss_may_have_begun_in_the_round_before_its_record(host):
    assert host("plugin_host.c", [], "hit plugin", "round", "round", "hit plugin", "round",
                "hit plugin", "lost", "round") == (["plugin", "", ""], 2)


def test_loss_that_its_ring_never_reported(host):
    assert host("plugin_host.c", [], "hit plugin", "lost", "total 3") == (["plugin"], 0)
    assert host("plugin_host.c", [], "hit plugin", "hit needed", "lost", "total 3",
                "total 1") == (["plugin", "needed"], 1)
    assert "too late" not in unspool("fold").stderr
    piped = unspool("fold", "-i", "-", input=Path("perf.data").read_bytes(), text=False)
    assert b"too late to mark" in piped.stderr


def test_unreported_loss_began_after_the_last_record_of_some_cpu():
    program = build("plugin_host.c")
    plugin = build("edition.c", "-shared", "-fPIC")
    [start] = (PLUGIN + each.start for each in symbols(plugin) if each.name == "first_edition")

    def hit(time, cpu):
        return synthetic.record(9, synthetic.words(1, start, 7 << 32 | 7, time, cpu, 1, 0), 2)

    records = [synthetic.mmap(7, PROGRAM, 1 << 16, str(program)),
               synthetic.mmap(7, PLUGIN, 1 << 16, str(plugin)),
               hit(1, 0), hit(2, 1), hit(3, 0), hit(4, 1), synthetic.lost_in_all(1)]
    Path("perf.data").write_bytes(synthetic.as_file(
        records, [synthetic.attr(flags=0, extra_fields=synthetic.CPU)]))
    assert [UNKNOWN in text for text in unspool("script").stdout.strip().split("\n\n")] == [
        False, False, True, True]


def test_unreported_loss_leaves_a_program_at_a_fixed_address_its_names(host):
    assert host("edition.c", ["-no-pie"], "hit main", "hit needed", "hit elsewhere",
                "total 1") == (["main", "needed", ""], 2)


def test_sample_within_exec_does_not_keep_later_ones_from_vouching(host):
    assert host("edition.c", ["-no-pie"], "hit main", "map needed", "hit needed", "map plugin",
                "hit needed", "hit plugin", "total 1", mapped=["program"]) == (
        ["main", "needed", "needed", "plugin"], 1)


@pytest.mark.parametrize("vdso, shown, expected", [
    (RANDOM_VDSO, RANDOM_VDSO, "_start;main"), (RANDOM_VDSO, RANDOM_VDSO + (1 << 30), UNKNOWN),
    (FIXED_VDSO, FIXED_VDSO, f"{UNKNOWN};_start;main")])
def test_exec_of_a_static_program_with_the_same_layout(vdso, shown, expected):
    """The vDSO's address lies above the root, and an exec draws it anew."""
    need_x86_64()
    Path("program.s").write_text(""".globl _start
        _start: .cfi_startproc; .cfi_undefined rip; call main; hlt; .cfi_endproc
        main: .cfi_startproc; ret; .cfi_endproc
        .size _start, 6; .size main, 1""")
    run("gcc", "-nostdlib", "-static", "program.s", "-o", "program")
    at = {each.name: each.start for each in symbols("program")}

    def hit(time, ip, *stack):
        copy = synthetic.words(8 * len(stack), *stack, 8 * len(stack))
        return synthetic.sample(7, time, [ip], tail=synthetic.words(2, 0, ELSEWHERE, ip) + copy)

    Path("perf.data").write_bytes(synthetic.as_file(
        [synthetic.mmap(7, 0x400000, 1 << 16, str(Path("program").resolve()), 1),
         synthetic.mmap(7, vdso, 8192, "[vdso]", 1), synthetic.lost(3, 2),
         hit(3, at["main"], at["_start"] + 5, shown), hit(4, at["main"], 0, shown)],
        [synthetic.attr(extra_fields=synthetic.REGS_USER | synthetic.STACK_USER)]))
    stacks = [";".join(stack[1:]) for stack in fold().elements()]
    # The second sample does not reach the root, so only a random address can vouch for it.
    second = f"{UNKNOWN};main" if shown == RANDOM_VDSO else UNKNOWN
    assert sorted(stacks) == sorted([expected, second])


@pytest.mark.parametrize("evidence", ["hit needed", "thread main"])
def test_program_at_a_fixed_address_must_show_that_no_exec_was_lost(host, evidence):
    assert host("edition.c", ["-no-pie"], "hit main", "lost", "hit main", evidence,
                "hit main") == (["main", "", evidence.split()[1], "main"], 1)
    assert ("[unknown]", UNKNOWN) in fold()
