"""The recorder holds nothing of the program's, loses nothing that vanishes, and stays small."""

import os
import re
import shutil
import signal
from contextlib import contextmanager
from pathlib import Path

import pytest

from harness import UNSPOOL, build, fold, is_whole, need, need_sampling, run, unspool, warnings_in
from naming import build_id, need_namespaces, record_faults
from recording import beneath, data_size, ordinary_users_command, recorder, started, wait_until

FAULTS = "-e", "page-faults:u", "-c", 1
SOME_FAULTS = "-e", "page-faults:u", "-c", 10  # what a small ring holds while nobody empties it
PAGES = 20  # that first_edition() touches


def whole_beneath(*functions):
    return beneath({stack: count for stack, count in fold().items() if is_whole(stack)}, *functions)


def whole_runs_of(function):
    """The number of processes that have a whole stack there."""
    samples = unspool("script").stdout.split("\n\n")
    return len({text.split()[1] for text in samples
                if f" {function}+" in text and "[incomplete" not in text})


def build_padded(mebibytes, *flags, output="edition"):
    Path("padding.c").write_text(f"const char padding[{mebibytes} << 20 | 1] = {{1}};")
    return build("edition.c", Path("padding.c").resolve(), *flags, output=output)


def tell(process, line):
    process.stdin.write(f"{line}\n")
    process.stdin.flush()
    assert process.stdout.readline() == "done\n"


@contextmanager
def stopped(process):
    process.send_signal(signal.SIGSTOP)
    os.waitpid(process.pid, os.WUNTRACED)
    yield
    process.send_signal(signal.SIGCONT)


@contextmanager
def recorded_shell(*options):
    """Yields the recorder, and a function that has its shell run a command."""
    with recorder(*options, "sh") as process:
        def shell(command):
            tell(process, f"{command} && echo done || echo failed")

        shell("true")
        yield process, shell
        process.stdin.close()
        assert process.wait(60) == 0


def files_held_by(pid):
    links = run("ls", "-l", f"/proc/{pid}/fd", status=None).stdout
    return links + Path(f"/proc/{pid}/maps").read_text()


@pytest.mark.parametrize("mebibytes, cache_size", [(0, "2048"), (70, "2048"), (0, "0")])
def test_no_program_is_held_after_it_has_ended(mebibytes, cache_size, monkeypatch):
    monkeypatch.setenv("UNSPOOL_CACHE_MIB", cache_size)
    program = build_padded(mebibytes)
    with recorded_shell(*FAULTS) as (process, shell):
        shell(program)
        wait_until(lambda: whole_beneath("first_edition") >= PAGES)
        wait_until(lambda: str(program) not in files_held_by(process.pid))


def test_file_system_can_be_unmounted_once_its_sampled_program_has_ended():
    need_namespaces()
    os.mkdir("mnt")
    build("edition.c")
    # The program waits for its copy, since that must be made while it can be opened.
    record_faults("unshare", "-rm", "sh", "-ec", """
        mount -t tmpfs - mnt; cp edition mnt; cd mnt
        ./edition 'until grep -qs first_edition ../cache/unspool/*.elf; do sleep 0.1; done'
        cd ..; umount mnt""")
    assert whole_beneath("main", "first_edition") >= PAGES


def test_large_program_that_is_overwritten_costs_nothing_that_was_read():
    """Its second run is sampled in code that nothing has looked at before."""
    Path("again.c").write_text(f"""#include <stdlib.h>
        static volatile char pages[{PAGES}][4096];
        __attribute__((noinline)) void again(void) {{
            for (int i = 0; i < {PAGES}; i++) pages[i][0] = 1; }}
        __attribute__((constructor)) void choose(void) {{ if (getenv("AGAIN")) again(); }}""")
    program = build_padded(70, Path("again.c").resolve())
    other = build("edition.c", "-DWORK=afterwards", output="other")
    with recorded_shell(*SOME_FAULTS) as (process, shell):
        shell(program)
        wait_until(lambda: list(Path("cache/unspool").glob(f"{build_id(program)}.elf")))
        with stopped(process):
            shell(f"AGAIN=1 {program} && : > {program}")
        shell(other)
    assert [whole_runs_of(name) for name in ("first_edition", "again", "afterwards")] == [2, 1, 1]


@pytest.mark.parametrize("section", [".debug_info", ".rodata"])
def test_large_program_is_read_from_the_cache_unless_little_of_it_is_needed(section):
    Path("padding.s").write_text(f".section {section}\n.zero 70 << 20\n"
                                 ".section .note.GNU-stack\n")
    program = build("plugin_host.c", "-pthread", Path("padding.s").resolve())
    with recorder(*FAULTS, program) as process:
        wait_until(lambda: data_size() and whole_beneath("main", "obey"))
        wait_until(Path(f"cache/unspool/{build_id(program)}.elf").exists)
        assert (build_id(program) in Path(f"/proc/{process.pid}/maps").read_text()
                ) == (section == ".rodata")


def test_program_that_is_overwritten_unread_is_named_and_may_come_back():
    program = build_padded(70, output="original")
    with recorded_shell(*SOME_FAULTS) as (process, shell):
        with stopped(process):
            shell(f"cp {program} run && ./run && : > run")
        assert any(f"file changed: {Path.cwd()}/run" in line for line in process.stderr)
        shell(f"cp {program} run && ./run")
    assert whole_runs_of("first_edition") == 1


def test_cache_keeps_its_bound_while_recording(monkeypatch):
    monkeypatch.setenv("UNSPOOL_CACHE_MIB", "12")
    cache = Path("cache/unspool")
    with recorded_shell(*FAULTS) as (_, shell):
        for number in range(8):
            program = build_padded(2, f"-Wl,--build-id=0x{number + 1:040x}")
            shell(program)
            wait_until((cache / f"{build_id(program)}.elf").exists)
        wait_until(lambda: int(run("du", "-sb", cache, status=None).stdout.split()[0]) < 13 << 20)


def test_cache_leaves_a_nearly_full_disk_to_the_program():
    need_namespaces()
    need_sampling()
    program = build_padded(3)
    result = run("unshare", "-rm", "sh", "-ec", f"""
        mkdir cache; mount -t tmpfs -o size=8M - cache
        {UNSPOOL} record -e page-faults:u -c 10 {program}; head -c 7M /dev/zero > cache/more""")
    assert "is nearly full" in result.stderr and whole_beneath("main", "first_edition")


def build_library(*flags):
    return build("edition.c", "-shared", "-fPIC", "-g", *flags, output="plugin.so")


@contextmanager
def recorded_host(*command):
    need_sampling()
    with started(*command, build("plugin_host.c", "-pthread")) as process:
        assert process.stdout.readline() == "done\n"
        wait_until(data_size)
        yield process
        process.stdin.close()
        assert process.wait(60) == 0


def bytes_read_by(pid):
    return int(re.search(r"rchar: (\d+)", Path(f"/proc/{pid}/io").read_text())[1])


@pytest.mark.threads
@pytest.mark.parametrize("id_kind", ["sha1", "none"])
def test_library_that_is_gone_before_its_samples_are_read(id_kind):
    """No sample falls into it until it has been deleted, and it is unloaded before any is read."""
    library = build_padded(3, "-shared", "-fPIC", "-nostartfiles", "-g",
                           f"-Wl,--build-id={id_kind}", output="plugin.so")
    with recorded_host(UNSPOOL, "record", *FAULTS) as process:
        wait_until(lambda: whole_beneath("obey"))
        wait_until(lambda: len(list(Path("cache/unspool").glob("*.elf"))) >= 3)
        before = bytes_read_by(process.pid)
        tell(process, f"load {library}")
        wait_until(lambda: bytes_read_by(process.pid) > before + (3 << 20)
                   and str(library) not in files_held_by(process.pid))
        with stopped(process):
            library.unlink()
            tell(process, "call")
            tell(process, "unload")
    assert whole_beneath("main", "obey", "first_edition") >= PAGES
    assert not warnings_in(unspool("fold").stderr)


@pytest.mark.parametrize("flags", ["", "-fuse-ld=lld", "-Wl,--hash-style=sysv"])
def test_library_that_an_ordinary_user_deletes_at_once(flags):
    """Then only the process's memory has it."""
    need(*["ld.lld"] * ("lld" in flags))
    with ordinary_users_command() as command:
        library = build_library(*flags.split())
        kept = Path(f"cache/unspool/{build_id(library)}.elf")
        with recorded_host(*command, "record", *FAULTS) as process:
            with stopped(process):
                tell(process, f"load {library}")
                library.unlink()
            wait_until(lambda: "obey" in run(*command, "fold").stdout)
            tell(process, "call")
            wait_until(kept.exists)
        stacks = run(*command, "fold", "--weight", "samples").stdout
        assert int(re.search(r"^plugin_host;_start;.*;obey;first_edition (\d+)", stacks, re.M)[1]
                   ) >= PAGES


def test_image_from_memory_holds_none_of_the_programs_data():
    with ordinary_users_command() as command:
        Path("data.c").write_text('char in_data[] = "DATA-OF-THE-PROCESS";')
        library = build_library(Path("data.c").resolve())
        kept = Path(f"cache/unspool/{build_id(library)}.elf")
        with recorded_host(*command, "record", *FAULTS) as process:
            with stopped(process):
                tell(process, f"load {library}")
                library.unlink()
            tell(process, "call")
            wait_until(kept.exists)
        assert b"first_edition" in kept.read_bytes() and b"DATA-OF" not in kept.read_bytes()


def settle(process):
    """Waits until the recorder has written all that the host has done."""
    before = beneath(fold(), "first_edition")
    tell(process, "call")
    wait_until(lambda: beneath(fold(), "first_edition") > before)


def own_memory(pid):
    return int(re.search(r"RssAnon:\s+(\d+)", Path(f"/proc/{pid}/status").read_text())[1]) << 10


def test_memory_does_not_grow_with_loads():
    if b"__asan_init" in UNSPOOL.read_bytes():
        pytest.skip("AddressSanitizer holds on to freed memory")
    library = build_library()
    others = [shutil.copy(library, Path(f"other{number}.so").resolve()) for number in range(2)]
    with recorded_host(UNSPOOL, "record", "-e", "page-faults:u", "-c", 19, "-m", "64M") as process:
        tell(process, f"load {library}")
        # Pools and queues grow at first, and later by a step whenever the recorder falls further
        # behind than before. A leak goes on, so wait for 15,000 loads that add next to nothing.
        sizes = []
        while len(sizes) < 4 or sizes[-1] - sizes[-4] >= 512 << 10:
            assert len(sizes) < 40, sizes
            # Two files take turns at one address, so that each load replaces a mapping.
            tell(process, f"reload 5000 {others[0]} {others[1]}")
            settle(process)
            sizes.append(own_memory(process.pid))


@pytest.mark.threads
def test_ended_programs_are_forgotten_and_living_threads_are_not():
    library, program = build_library(), build("edition.c", "-DWORK=passing")
    with recorded_host(UNSPOOL, "record", *FAULTS) as process:
        tell(process, f"load {library}")
        tell(process, "leave")
        tell(process, f"spawn 1 {program}")
        wait_until(lambda: build_id(program) in files_held_by(process.pid))

        def is_forgotten():
            tell(process, f"spawn 1 {shutil.which('true')}")
            return build_id(program) not in files_held_by(process.pid)

        wait_until(is_forgotten)
        tell(process, "call")
        tell(process, f"spawn 1 {program}")
    assert whole_beneath("obey", "first_edition") >= PAGES
    assert whole_beneath("main", "passing") >= 2 * PAGES
