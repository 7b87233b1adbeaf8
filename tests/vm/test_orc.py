"""`record --kernel-stack copy` on real kernels, and what an ordinary user may do there."""

import json
import re
from collections import Counter

import pytest

from guest import LINUX_6_1, LINUX_6_12, boot
from harness import build, fold, has_chain, is_whole, need, run, share, unspool

COPY = "unspool record --kernel-stack copy"
TRACING = "/sys/kernel/tracing"
STEPS = {
    "raw": f"{COPY} --raw -e cpu-clock -c 500000 kernel_work 5000 /dev/ram0",
    "shallow": f"""
        sysctl kernel.perf_event_max_stack=8
        unspool record -o own.data kernel_work 100 /dev/ram0
        {COPY} -a -- sh -c 'sleep 0.2; kernel_work 300 /dev/ram0'
        sysctl kernel.perf_event_max_stack=127""",
    "late": f"""
        rmmod brd
        {COPY} --raw -F 250 -e cpu-clock -e page-faults/period=17/ -- sh -c '
            insmod /modules/brd.ko; kernel_work 200 /dev/ram0; kernel_work 100 /dev/ram0 filter'""",
    # Each module stays until the recorder has written one of its names.
    "swapped": """
        cp /bin/kernel_work twin_work
        unspool record -F 250 -- sh -ec '
            work() {
                for try in $(seq 100); do
                    strings perf.data | grep -q $1_ && return
                    $2 40 /dev/ram0
                done
            }
            work brd kernel_work
            rmmod brd; insmod /bin/xrd.ko
            work xrd ./twin_work
            rmmod xrd; insmod /modules/brd.ko; kernel_work 40 /dev/ram0'""",
    "graph-tracer": f"""
        echo vfs_read > {TRACING}/set_ftrace_filter
        echo function_graph > {TRACING}/current_tracer
        {COPY} --raw -e cpu-clock -c 500000 kernel_work 300 /dev/ram0
        echo nop > {TRACING}/current_tracer""",
    "return-probe": f"""
        echo 'r:probe vfs_read' > {TRACING}/kprobe_events
        echo 1 > {TRACING}/events/kprobes/enable
        {COPY} --raw -e cpu-clock -c 500000 kernel_work 300 /dev/ram0
        echo 0 > {TRACING}/events/kprobes/enable""",
    "no-module": f"mv /lib/modules /lib/away; {COPY} --raw kernel_work 100 /dev/ram0",
    "no-image": f"mv /boot /away; {COPY} touch ran",
    "other-image": f"{COPY} --vmlinux /bin/unspool touch ran",
    "user-at-3": "su user -c 'unspool record touch ran'",
    "user-at-2": """
        sysctl kernel.perf_event_paranoid=2
        chmod a+w /dev/ram0
        su user -c 'unspool record -e page-faults -c 5 kernel_work 200 /dev/ram0'""",
    "user-copy": f"su user -c '{COPY} touch ran'",
}


def twin_of_brd(kernel, path):
    """The same code under other names, and so without its signature."""
    code = kernel.module_bytes("brd").removesuffix(b"~Module signature appended~\n")
    path.write_bytes(code.replace(b"brd", b"xrd"))
    return path


@pytest.fixture(scope="module", params=[LINUX_6_1, LINUX_6_12], ids=str)
def guest(request, tmp_path_factory):
    directory = tmp_path_factory.mktemp("guest")
    program = build("kernel_work.c", output=directory / "kernel_work")
    twin = twin_of_brd(request.param, directory / "xrd.ko")
    return boot(request.param, directory, STEPS, [program, twin], modules=["brd"])


def reading(guest, step, name="perf.data"):
    return "-i", guest.step(step) / name, "--symfs", guest.root


def kernel_frames(stack):
    return [frame.removesuffix("_[k]") for frame in stack if frame.endswith("_[k]")]


def count(stacks, *prefixes):
    """The samples whose kernel frames include one that starts so, for each prefix in turn."""
    def matches(stack):
        frames = iter(kernel_frames(stack))
        return all(any(frame.startswith(prefix) for frame in frames) for prefix in prefixes)
    return sum(samples for stack, samples in stacks.items() if matches(stack))


def agreement(*options):
    return json.loads(unspool("check", "--against", "kernel", "--json", *options).stdout)


def workload(stacks):
    """The program's samples in the kernel, but for those in retpolines, which ORC leaves out."""
    return Counter({stack: samples for stack, samples in stacks.items()
                    if stack[0] == "kernel_work" and "main" in stack and kernel_frames(stack)
                    and not kernel_frames(stack)[0].startswith("__x86_indirect_")})


def test_our_chain_is_the_kernels(guest):
    stacks = fold(*reading(guest, "raw"))
    kinds = {
        "on the interrupt stack": count(stacks, "asm_sysvec_", "handle_softirqs"),
        "there, above a system call": count(stacks, "entry_SYSCALL", "asm_sysvec_", "rcu_"),
        "in a user's page fault": count(stacks, "asm_exc_page_fault"),
        "in the kernel's page fault": count(stacks, "read_zero", "asm_exc_page_fault"),
        "in a module": count(stacks, "brd_"),
    }
    result = agreement(*reading(guest, "raw"))
    print(f"{guest.kernel}: {result['same']} of {result['samples']} are the same; {kinds}")
    assert all(kinds.values())
    assert result["samples"] >= 5000
    # Ours may end early, if it says so.
    assert result["same"] + result["theirs_longer"] == result["samples"], result["rows"]
    assert result["both_whole_but_different"] == 0, result["rows"]
    assert result["same"] / result["samples"] >= 0.999, result["rows"]
    assert share(workload(stacks), is_whole) >= 0.99


@pytest.mark.parametrize("step", ["graph-tracer", "return-probe"])
def test_replaced_return_address_gives_no_false_caller(guest, step):
    beneath = Counter({stack: samples for stack, samples in fold(*reading(guest, step)).items()
                       if count({stack: 1}, "vfs_read", "read_zero")})
    assert count(beneath, "entry_SYSCALL", "ksys_read", "vfs_read") > 0
    for stack in beneath:
        is_cut = any(frame.startswith("[incomplete") for frame in stack)
        assert is_cut or count({stack: 1}, "entry_SYSCALL", "ksys_read", "vfs_read"), stack
        assert has_chain(stack, "ksys_read_[k]", "vfs_read_[k]") or (
            is_cut and kernel_frames(stack)[0] == "vfs_read"), stack


def test_recording_needs_no_kernel_files(guest):
    without_files = "-i", guest.step("raw") / "perf.data", "--symfs", "."
    assert agreement(*without_files)["same"] == agreement(*reading(guest, "raw"))["same"]


def test_stacks_are_whole_beyond_the_kernels_limit(guest):
    own = workload(fold(*reading(guest, "shallow", "own.data")))
    assert share(own, is_whole) < 0.8
    ours = workload(fold(*reading(guest, "shallow")))
    print(f"{guest.kernel}: {share(ours, is_whole):.2%} of {ours.total()} are whole, "
          f"but {share(own, is_whole):.2%} of the kernel's own")
    assert share(ours, is_whole) >= 0.99
    assert share(ours, lambda stack: len(kernel_frames(stack)) > 8) > 0.2
    assert share(ours, lambda stack: kernel_frames(stack)[0].startswith(("entry_", "asm_"))) >= 0.99


def test_idle_and_kernel_threads(guest):
    idle = Counter({stack: samples for stack, samples in fold(*reading(guest, "shallow")).items()
                    if "do_idle_[k]" in stack})
    assert share(idle, is_whole) >= 0.99


def test_stored_chains_hold_no_stack_bytes(guest):
    copy = b"UNSPOOL\0" + (10).to_bytes(4, "little")
    assert copy in (guest.step("raw") / "perf.data").read_bytes()
    assert copy not in (guest.step("shallow") / "perf.data").read_bytes()


def test_unwinding_later_gives_the_same_stacks(guest):
    unspool("unwind", *reading(guest, "late"), "-o", "perf.data")
    assert fold("--symfs", guest.root) == fold(*reading(guest, "late"))


@pytest.mark.parametrize("step", ["late", "shallow", "swapped"])
def test_perf_opens_the_recording(guest, step):
    need("perf")
    path = guest.step(step) / "perf.data"
    events = run("perf", "script", "--force", "-i", path, "-G", "-F", "event").stdout
    assert events.count("cpu-clock") == fold(*reading(guest, step)).total()


def test_late_module_generated_code_and_a_second_event(guest):
    stacks = workload(fold(*reading(guest, "late")))
    assert count(stacks, "entry_SYSCALL", "brd_") > 0
    assert count(stacks, "entry_SYSCALL", "__seccomp_filter", "[kernel") > 0
    faults = workload(fold(*reading(guest, "late"), "-e", "page-faults/period=17/"))
    in_reads = Counter({stack: faults[stack] for stack in faults if "fault_pages" in stack})
    assert count(in_reads, "entry_SYSCALL", "read_zero") == in_reads.total() > 0


def test_modules_that_take_turns_at_one_address_keep_their_names(guest):
    pages = {"kernel_work": set(), "twin_work": set()}
    for sample in unspool("script", *reading(guest, "swapped")).stdout.split("\n\n")[:-1]:
        comm = sample.split()[0]
        for address, prefix, module in re.findall(r"(\w{16}) ([bx]rd)_\S+ \((.*)\)", sample):
            if comm in pages:
                assert prefix == module.strip("[]") == ("brd" if comm == "kernel_work" else "xrd")
                pages[comm].add(int(address, 16) >> 12)
    assert pages["kernel_work"] & pages["twin_work"]


def test_module_that_was_missing_is_found_later(guest):
    assert "module brd is not under" in (guest.step("no-module") / "stderr").read_text()
    path = guest.step("no-module") / "perf.data"
    assert count(fold("-i", path, "--symfs", "."), "entry_SYSCALL", "brd_") == 0
    assert count(fold(*reading(guest, "no-module")), "entry_SYSCALL", "brd_") > 0


def test_stock_vmlinuz_is_accepted_by_build_id(guest):
    unspool("fold", *reading(guest, "no-module"), "--vmlinux", guest.kernel.image)


@pytest.mark.parametrize("step, words", [
    ("no-image", "needs ORC tables: the kernel's image is not at /boot/vmlinuz-"),
    ("other-image", "/bin/unspool has build id"),
    ("user-copy", "needs privilege"),
    ("user-at-3", "kernel.perf_event_paranoid"),
])
def test_refusal_comes_before_the_start(guest, step, words):
    directory = guest.step(step, status=1)
    assert words in (directory / "stderr").read_text()
    assert sorted(path.name for path in directory.iterdir()) == ["status", "stderr", "stdout"]


def test_ordinary_user_gets_a_profile(guest):
    stacks = fold(*reading(guest, "user-at-2"))
    assert share(stacks, lambda stack: is_whole(stack) and "fault_pages" in stack) >= 0.5
    assert not any(map(kernel_frames, stacks))
