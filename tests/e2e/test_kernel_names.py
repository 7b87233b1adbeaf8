"""Kernel names come from the recording, or from a source that is provably its kernel's."""

import os
import re
import shutil
import struct
from pathlib import Path

import pytest

import synthetic
from harness import UNSPOOL, fold, need, perf_record, perf_without_build_ids, record, run, unspool
from naming import build_id, functions, need_namespaces, parse_script, samples, symbols
from synthetic_kernel import note

TEXT, MODULE = 0xffffffff9a000000, 0xffffffffc0400000
KERNEL_ID = "ab" * 20
KALLSYMS = f"""{TEXT:x} T _text
{TEXT + 0x100:x} T schedule
{TEXT + 0x200:x} t pick_task.isra.0
{TEXT + 0x300:x} T _etext
{TEXT + 0x9000:x} D jiffies
{MODULE:x} t hda_read\t[snd_hda]
{MODULE + 0x100000:x} t ext4_read\t[ext4]
"""
DD = "dd", "if=/dev/zero", "of=/dev/null", "bs=64k", "count=20000"


def kernel_mapping(start, size, path, hex_id="", offset=0, time=0):
    body = struct.pack("<iiQQQB3x20sII", -1, 0, start, size, offset, len(hex_id) // 2,
                       bytes.fromhex(hex_id), 5, 0) + synthetic.padded(path)
    return synthetic.sideband(10, body, 0, time, synthetic.KERNEL | 1 << 14)


def record_kernel(addresses, text=TEXT, hex_id=KERNEL_ID, module=MODULE, module_id="", more=()):
    records = [kernel_mapping(text, 1 << 24, "[kernel.kallsyms]_text", hex_id, text),
               kernel_mapping(module, 0x8000, "/lib/modules/snd-hda.ko.xz", module_id), *more]
    records += [synthetic.sample(0, time, kernel=[address])
                for time, address in enumerate(addresses, 1)]
    Path("perf.data").write_bytes(synthetic.as_file(records))


def put_in_perfs_cache(hex_id, part, contents, stored_at=1 << 32):
    """perf stores a file once it has recorded, so by default this is later than any recording."""
    directory = Path(f"perf-cache/.build-id/{hex_id[:2]}/{hex_id[2:]}")
    directory.mkdir(parents=True)
    (directory / part).write_bytes(contents)
    os.utime(directory / part, (0, stored_at))


def leaves(*arguments):
    """None stands for a frame that has only its address."""
    return [None if "+0xffff" in frames[0].function else frames[0].function
            for frames in samples(*arguments)]


def need_kernel_samples():
    with open("/proc/kallsyms") as listing:
        is_hidden = not int(listing.readline().split()[0], 16)
    if is_hidden or record("-e", "cpu-clock:k", "true", status=None).returncode:
        pytest.skip("this user may not sample the kernel")


@pytest.mark.threads
def test_our_recording_holds_its_names():
    need_kernel_samples()
    record("-e", "cpu-clock:k", *DD)
    Path("empty").mkdir()
    stacks = fold("--symfs", "empty")
    assert any("vfs_read_[k]" in stack for stack in stacks)
    assert not any(frame.startswith("[kernel") for stack in stacks for frame in stack)


def test_cached_symbols_give_the_names_that_the_kernel_lists():
    need_kernel_samples()
    listed = {(int(address, 16), name.split(".")[0]) for address, _, name, *_ in
              map(str.split, Path("/proc/kallsyms").read_text().splitlines())}

    def check_recording():
        record("-e", "cpu-clock:k", *DD)
        named = re.findall(r"^\s+(ffff\w{12}) (\w+)\+0x(\w+) ", unspool("script").stdout, re.M)
        starts = {(int(address, 16) - int(offset, 16), name) for address, name, offset in named}
        assert len(starts) > 3 and starts <= listed

    check_recording()
    [cached] = Path("cache/unspool").glob("*kernel-symbols")
    assert cached.stat().st_mode & 0o077 == 0
    contents = cached.read_bytes()
    check_recording()
    cached.write_bytes(contents.replace(b"\0vfs_read\0", b"\0in_cache\0"))
    record("-e", "cpu-clock:k", *DD)
    assert any("in_cache_[k]" in stack for stack in fold())
    cached.write_bytes(contents[:1000])
    check_recording()


def test_perfs_recording_agrees_with_perf():
    need_kernel_samples()
    perf_record("-e", "cpu-clock:k", *DD)
    theirs = [line.split()[1].split(".")[0] for line in
              run("perf", "script", "-F", "ip,sym").stdout.splitlines()]
    for _ in ("from perf's cache", "from the running kernel"):
        ours = leaves()
        assert len(ours) == len(theirs) > 10
        # perf may prefer another alias.
        assert sum(a == b for a, b in zip(ours, theirs)) > 0.9 * len(ours) and None not in ours
        shutil.rmtree("perf-cache", ignore_errors=True)
    unspool("unwind", "-o", "converted.data")
    Path("empty").mkdir()
    assert leaves("-i", "converted.data", "--symfs", "empty") == ours


def test_perfs_recording_without_build_ids_must_be_from_this_boot():
    need_kernel_samples()
    perf_record("-e", "cpu-clock:k", *perf_without_build_ids(), *DD)
    named = leaves()
    assert named and None not in named
    unspool("archive", "-o", "bundle.tar")
    os.utime("perf.data", (0, 0))
    assert set(leaves()) == {None}
    run("tar", "xf", "bundle.tar")
    assert leaves("--symfs", "bundle") == named


def test_running_kernel_does_not_name_another():
    need_kernel_samples()
    listed = {name: int(address, 16) for address, _, name, *_ in
              map(str.split, Path("/proc/kallsyms").read_text().splitlines())}
    record_kernel([listed["vfs_read"]], text=listed.get("_text", listed["_stext"]))
    assert leaves() == [None]
    assert "--vmlinux" in unspool("fold").stderr


def test_cached_list_must_be_from_the_same_boot():
    put_in_perfs_cache(KERNEL_ID, "kallsyms", KALLSYMS.encode())
    addresses = [TEXT + 0x1ff, TEXT + 0x200, TEXT + 0x310, MODULE + 8, MODULE + 0x7000,
                 MODULE + 0x100008]
    record_kernel(addresses)
    assert leaves() == ["schedule", "pick_task", None, "hda_read", None, None]
    record_kernel(addresses, text=TEXT - 0x200000)
    assert leaves() == [None] * 6
    record_kernel(addresses[:1] + [MODULE + 8], module=MODULE - 0x1000)
    assert leaves() == ["schedule", None]


@pytest.mark.parametrize("boundary", ["__softirqentry_text_end", "__indirect_thunk_start"])
def test_a_function_keeps_its_name_at_a_sections_boundary(boundary):
    aliases = f"{TEXT + 0x280:x} T {boundary}\n{TEXT + 0x280:x} T __x86_indirect_thunk_rax\n"
    listing = KALLSYMS.replace(f"{TEXT + 0x300:x}", f"{aliases}{TEXT + 0x300:x}")
    put_in_perfs_cache(KERNEL_ID, "kallsyms", listing.encode())
    record_kernel([TEXT + 0x284])
    assert leaves() == ["__x86_indirect_thunk_rax"]


def announcement(start, size, name, time=0, is_bpf=True, is_removal=False):
    body = struct.pack("<QIHH", start, size, is_bpf, is_removal) + synthetic.padded(name)
    return synthetic.sideband(17, body, 0, time)


def hits(address, *times):
    return [synthetic.sample(0, time, kernel=[address]) for time in times]


def test_announced_bpf_program():
    record_kernel([MODULE - 0x4fc1, MODULE - 0x4fc0],
                  more=[announcement(MODULE - 0x5000, 0x40, "bpf_prog_filter")])
    assert leaves() == ["bpf_prog_filter", None]


def test_code_that_perf_listed_once_and_that_has_gone_since():
    kept, gone = MODULE - 0x5000, MODULE - 0x4000
    listing = f"{KALLSYMS}{kept:x} t bpf_prog_kept\t[bpf]\n{gone:x} t bpf_prog_other\t[bpf]\n"
    put_in_perfs_cache(KERNEL_ID, "kallsyms", listing.encode())
    record_kernel([kept + 8, gone + 8], more=[announcement(kept, 64, "bpf_prog_kept"),
                                              announcement(gone, 64, "bpf_prog_gone")])
    assert leaves() == ["bpf_prog_kept", "bpf_prog_gone or a successor"]


def readings():
    """The recording as it is, and as `unwind` rewrites it, which then needs no other file."""
    unspool("unwind", "-o", "converted.data")
    Path("empty").mkdir()
    return [(), ("-i", "converted.data", "--symfs", "empty")]


@pytest.mark.parametrize("is_removal_lost", [False, True])
def test_bpf_program_that_takes_the_address_of_another(is_removal_lost):
    start = MODULE - 0x5000
    removal = [] if is_removal_lost else [announcement(start, 64, "old", 3, is_removal=True)]
    record_kernel([], more=[announcement(start, 64, "old", 1), *hits(start + 8, 2), *removal,
                            announcement(start, 64, "new", 4), *hits(start + 8, *range(5, 14))])
    for options in readings():
        assert leaves(*options) == ["old"] + ["new"] * 9


def test_unloaded_code_names_nothing():
    put_in_perfs_cache(KERNEL_ID, "kallsyms", KALLSYMS.encode())
    start = MODULE - 0x5000
    record_kernel([], more=[
        announcement(start, 64, "filter", 1), *hits(start + 8, 2), *hits(MODULE + 8, 3),
        announcement(start, 64, "filter", 4, is_removal=True),
        announcement(MODULE, 0x8000, "snd_hda", 4, is_bpf=False, is_removal=True),
        *hits(start + 8, 5, 6), *hits(start + 16, 7), *hits(MODULE + 8, 8)])
    for options in readings():
        assert leaves(*options) == ["filter", "hda_read", None, None, None, None]


@pytest.mark.parametrize("shift", [0, -0x1000])
@pytest.mark.parametrize("listed", ["snd_hda", "wifi"])
def test_module_that_takes_the_address_of_another(listed, shift):
    """A list of symbols is from one moment, so it can name only one of the two."""
    start = MODULE + shift
    listing = KALLSYMS if listed == "snd_hda" else KALLSYMS.replace(
        f"{MODULE:x} t hda_read\t[snd_hda]", f"{start:x} t wifi_send\t[wifi]")
    put_in_perfs_cache(KERNEL_ID, "kallsyms", listing.encode())
    record_kernel([MODULE + 8], more=[kernel_mapping(start, 0x8000, "[wifi]", time=2),
                                      *hits(MODULE + 8, 3)])
    for options in readings():
        assert [frames[0].object for frames in samples(*options)] == [
            "/lib/modules/snd-hda.ko.xz", "[wifi]"]
        assert leaves(*options) == (["hda_read", None] if listed == "snd_hda"
                                    else [None, "wifi_send"])


def test_module_that_takes_the_address_of_a_bpf_program():
    put_in_perfs_cache(KERNEL_ID, "kallsyms", KALLSYMS.encode())
    record_kernel([], module=MODULE - 0x10000, more=[
        announcement(MODULE, 64, "filter", 1), *hits(MODULE + 8, 2),
        kernel_mapping(MODULE, 0x8000, "[snd_hda]", time=3), *hits(MODULE + 8, 4)])
    for options in readings():
        assert leaves(*options) == ["filter", "hda_read"]


@pytest.mark.parametrize("first, name", [(1, "filter"), (4, "filter"), (4, None)])
def test_last_function_of_a_module_ends_before_other_code(first, name):
    put_in_perfs_cache(KERNEL_ID, "kallsyms", KALLSYMS.encode())
    start = MODULE + 0x1000
    other = (announcement(start, 64, name, first) if name
             else kernel_mapping(start, 0x1000, "[wifi]", time=first))
    record_kernel([], more=[other, *hits(MODULE + 8, 3), *hits(start + 8, 5), *hits(MODULE + 8, 6)])
    for options in readings():
        assert leaves(*options) == ["hda_read", name, "hda_read"]


def test_module_whose_size_runs_into_the_next_ends_there():
    others = [kernel_mapping(MODULE - 0x2000, 0x9000, "[lower]"),
              kernel_mapping(MODULE + 0x1000, 0x1000, "[upper]")]
    record_kernel([MODULE - 1, MODULE, MODULE + 0x1000, MODULE + 0x2000], more=others)
    assert [frames[0].object for frames in samples()] == [
        "[lower]", "/lib/modules/snd-hda.ko.xz", "[upper]", "[kernel.kallsyms]"]


def test_modules_that_are_listed_after_the_samples():
    put_in_perfs_cache(KERNEL_ID, "kallsyms", KALLSYMS.encode())
    Path("perf.data").write_bytes(synthetic.as_file([
        *hits(MODULE + 8, 1), synthetic.ROUND, synthetic.ROUND,
        kernel_mapping(TEXT, 1 << 24, "[kernel.kallsyms]_text", KERNEL_ID, TEXT),
        kernel_mapping(MODULE, 0x8000, "/lib/modules/snd-hda.ko.xz")]))
    assert leaves() == ["hda_read"]


def build_kernel(*flags):
    need("gcc")
    Path("kernel.c").write_text("""
        volatile int state;
        void _text(void) {}
        static inline __attribute__((always_inline)) void set_state(void) { state = 1; }
        void schedule(void) { set_state(); }""")
    run("gcc", "-O2", "-g", "-fcf-protection=none", "-fno-toplevel-reorder", "-nostdlib",
        "-Wl,--build-id", *flags, "kernel.c", "-o", "kernel")
    return {each.name: each.start for each in symbols("kernel")}


def test_vmlinux_gives_inlines_wherever_it_was_loaded():
    starts = build_kernel("-static", "-Wl,-e,_text")
    address = TEXT + starts["schedule"] - starts["_text"]
    record_kernel([address], hex_id=build_id("kernel"))
    assert functions(samples("--vmlinux", "kernel")[0]) == ["set_state", "schedule"]
    record_kernel([address])
    assert leaves("--vmlinux", "kernel") == [None]
    message = unspool("fold", "--vmlinux", "kernel").stderr
    assert KERNEL_ID in message and build_id("kernel") in message


def test_module_from_perfs_cache():
    starts = build_kernel("-r")
    put_in_perfs_cache(build_id("kernel"), "elf", Path("kernel").read_bytes())
    record_kernel([MODULE + starts["schedule"]], module_id=build_id("kernel"))
    [(frame,)] = samples()
    assert (frame.function, frame.object) == ("schedule", "/lib/modules/snd-hda.ko.xz")
    put_in_perfs_cache(KERNEL_ID, "kallsyms", KALLSYMS.replace("snd_hda", "wifi").encode())
    assert leaves() == ["schedule or a successor"]


@pytest.mark.parametrize("listed, expected", [("schedule", "schedule"),
                                              ("rewritten", "schedule or a successor")])
def test_module_that_was_rebuilt_while_perf_recorded(listed, expected):
    starts = build_kernel("-r")
    put_in_perfs_cache(build_id("kernel"), "elf", Path("kernel").read_bytes())
    put_in_perfs_cache(KERNEL_ID, "kallsyms", KALLSYMS.replace("hda_read", listed).encode())
    record_kernel([MODULE + starts["schedule"]], module_id=build_id("kernel"))
    assert leaves() == [expected]


def need_birth_times():
    if run("stat", "-c", "%W", ".").stdout.strip() == "0":
        pytest.skip("this file system does not tell when a file was made")


@pytest.mark.parametrize("stored_at, name", [(1, None), (1 << 32, "hda_read")])
def test_list_from_before_the_recording_names_no_module(stored_at, name):
    need_birth_times()
    put_in_perfs_cache(KERNEL_ID, "kallsyms", KALLSYMS.encode(), stored_at)
    record_kernel([TEXT + 0x108, MODULE + 8])
    assert leaves() == ["schedule", name]
    unspool("archive", "-o", "bundle.tar")
    run("tar", "xf", "bundle.tar")
    assert leaves("-i", "bundle/perf.data", "--symfs", "bundle") == ["schedule", name]


@pytest.mark.parametrize("running_id, name", [("cd" * 20, "hda_now"), ("ef" * 20, None)])
def test_list_names_a_module_only_if_the_recorded_build_is_running(running_id, name):
    need_namespaces()
    for path, hex_id in (("kernel/notes", KERNEL_ID),
                         ("module/snd_hda/notes/.note.gnu.build-id", running_id)):
        Path("sys", path).parent.mkdir(parents=True)
        Path("sys", path).write_bytes(struct.pack("<III4s", 4, 20, 3, b"GNU") +
                                      bytes.fromhex(hex_id))
    Path("kallsyms").write_text(KALLSYMS.replace("hda_read", "hda_now"))
    put_in_perfs_cache(KERNEL_ID, "kallsyms", KALLSYMS.encode(), stored_at=1)
    record_kernel([MODULE + 8], module_id="cd" * 20)
    need_birth_times()
    script = 'mount --bind sys /sys && mount --bind kallsyms /proc/kallsyms && "$0" script'
    [[frame]] = parse_script(run("unshare", "-rm", "sh", "-c", script, UNSPOOL).stdout)
    assert frame.function == (name or f"snd-hda.ko.xz+{MODULE + 8:#x}")


MARK = "[incomplete: frame pointers only]"


def record_kernel_chain(*notes, attr=synthetic.attr(), tail=b""):
    """A sample of a kernel thread, in pick_task under schedule."""
    records = [kernel_mapping(TEXT, 1 << 24, "[kernel.kallsyms]_text", KERNEL_ID, TEXT), *notes,
               synthetic.sample(0, 1, kernel=[TEXT + 0x210, TEXT + 0x110], tail=tail)]
    Path("perf.data").write_bytes(synthetic.as_file(records, [attr]))


def only_stack():
    stack, = fold()
    return [frame.removesuffix("_[k]").removesuffix(".isra.0") for frame in stack[1:]]


@pytest.mark.parametrize("unwinder, marks", [("orc_find", []), ("update_stack_state", [MARK])])
def test_a_kernels_symbols_show_whether_it_follows_frame_pointers(unwinder, marks):
    more = f"{TEXT + 0x280:x} t {unwinder}\n{TEXT + 0x290:x} T __unwind_start\n"
    put_in_perfs_cache(KERNEL_ID, "kallsyms", (KALLSYMS + more).encode())
    record_kernel_chain()
    assert only_stack() == [*marks, "schedule", "pick_task"]


@pytest.mark.parametrize("offset", [(16 << 10) - 25, 16 << 10, 1 << 20])
@pytest.mark.parametrize("names, marks", [(["update_stack_state", "__unwind_start"], [MARK]),
                                          (["__unwind_start", "update_stack_state"], [])])
def test_the_unwinders_symbol_is_found_anywhere_in_a_long_list(offset, names, marks):
    """At the first offset, its name lies across the end of a block that is read."""
    filler = f"{TEXT + 0x270:x} t not_update_stack_state"
    count, rest = divmod(offset - len(KALLSYMS), len(filler) + 1)
    symbols = KALLSYMS + f"{filler}\n" * (count - 1) + filler + "_" * rest + "\n"
    assert len(symbols) == offset
    more = "".join(f"{TEXT + 0x280 + 16 * i:x} t {name}\n" for i, name in enumerate(names))
    put_in_perfs_cache(KERNEL_ID, "kallsyms", (symbols + more).encode())
    record_kernel_chain()
    assert only_stack() == [*marks, "schedule", "pick_task"]


def test_an_aarch64_kernel_always_follows_frame_pointers():
    put_in_perfs_cache(KERNEL_ID, "kallsyms", KALLSYMS.encode())
    record_kernel_chain(attr=synthetic.attr(extra_fields=synthetic.REGS_USER, registers=1 << 30),
                        tail=synthetic.words(0))
    assert only_stack() == [MARK, "schedule", "pick_task"]


@pytest.mark.parametrize("damage, expected", [
    (lambda payload: payload, [MARK, "schedule", MARK, "pick_task"]),
    (lambda payload: payload[:-1], ["schedule", "pick_task"]),
    (lambda payload: payload[:-1] + b"\xff", ["schedule", "pick_task"]),
    (lambda payload: b"\xff" + payload[1:], ["schedule", "pick_task"]),
    (lambda payload: payload[:1] + payload[10:], ["schedule", "pick_task"])])
def test_a_checked_chain_is_taken_from_its_note(damage, expected):
    frame_pointers_only, sampled, by_kernel, gap, kernel_chain = 12, 0, 5, 7, 15
    payload = struct.pack("<BQBQBQB", frame_pointers_only, TEXT + 0x210, sampled, 0, gap,
                          TEXT + 0x10f, by_kernel)
    put_in_perfs_cache(KERNEL_ID, "kallsyms", KALLSYMS.encode())
    record_kernel_chain(note(kernel_chain, damage(payload), 1))
    assert only_stack() == expected
