"""The cross build records on real arm64 kernels, and the native build reads its recordings."""

import re
from collections import Counter

import pytest

import cross
import debian
from beyond_copy import (FLAGS, SYSTEM_STACK_CHAINS, assert_go_is_followed, assert_turns_are_read,
                         build_go, guest_step, wait_for)
from guest import LINUX_6_1_ARM, LINUX_6_12_ARM, boot
from harness import build, fold, has_chain, is_whole, need, share
from known_chains import assert_signals_are_right, assert_throws_are_right

PROGRAMS = {
    "gcc": ("gcc",),
    "gcc-signed": ("gcc", "-mbranch-protection=standard"),
    "clang": ("clang",),
    "clang-signed": ("clang", "-mbranch-protection=standard"),
}

# What may stand above main() in short_calls.c. A timer signal can arrive anywhere.
CALLS = r"make_calls(;middle(;with_array(;leaf)?)?)?"
OWN_FUNCTIONS = (r"\b(make_calls|middle|with_array|leaf|copy_records?|read_clock|raise_signal"
                 r"|on_signal)\b")
LIBRARY = rf"(;(?!{OWN_FUNCTIONS})[^;]+)"
# The first call of a function goes through the loader, which for an IFUNC runs its resolver.
BINDING = rf";(gcc|clang)[\w-]*\+0x\w+|;(ld-linux|_dl_)[^;]+{LIBRARY}*"
PHASES = {
    "calls": CALLS,
    "memcpy": rf"copy_records(;copy_record(;memcpy@plt|;mem(cpy|move)|{BINDING})?)?",
    "vdso": rf"read_clock(;clock_gettime@plt|;_*clock_gettime{LIBRARY}*|{BINDING})?",
    "signal": rf"raise_signal({LIBRARY}+(;on_signal(;{CALLS})?)?)?",
}


@pytest.fixture(scope="module", params=[LINUX_6_1_ARM, LINUX_6_12_ARM], ids=str)
def guest(request, tmp_path_factory):
    need("clang", "ld.lld")
    directory = tmp_path_factory.mktemp("guest")
    programs = [build("short_calls.c", *flags, compiler=cross.compiler(compiler),
                      output=directory / name) for name, (compiler, *flags) in PROGRAMS.items()]
    programs.append(build("copies.c", "-mbranch-protection=standard", "-fno-ipa-icf",
                          compiler=cross.compiler(), output=directory / "copies"))
    runtime = next(debian.unpack("arm64", r"libstdc\+\+6").rglob("libstdc++.so.6"))
    programs += [runtime, build("throws.cc", runtime, "-Wl,-rpath,/bin",
                                compiler=cross.compiler("clang"), output=directory / "throws")]
    programs.append(build("signals.c", compiler=cross.compiler(), output=directory / "signals"))
    steps = {name: f"unspool record --raw -e cycles -c 500000 {name} 200" for name in PROGRAMS}
    steps["stored"] = "unspool record gcc-signed 200"
    steps["copies"] = "unspool record -e page-faults -c 37 copies"
    steps["throws"] = "unspool record -e cycles -c 200000 throws"
    steps["signals"] = "unspool record -e cycles -c 200000 signals 3"
    programs.append(build("beyond_copy.c", *FLAGS, compiler=cross.compiler(),
                          output=directory / "beyond_copy"))
    steps.update({case: guest_step(case) for case in ("thread", "alternate_stack")})
    programs.append(build_go(directory / "switches", tmp_path_factory.getbasetemp() / "go-cache",
                             "switches.go", GOARCH="arm64"))
    steps["go"] = (f"{wait_for('goexit.*callers.func1')} | "
                   "unspool record -e cpu-clock:u -F 200 switches")
    steps["orc"] = "unspool record --kernel-stack copy true"
    return boot(request.param, directory, steps, programs, cpus=1)


def stacks_of(guest, step):
    return fold("-i", guest.step(step) / "perf.data", "--symfs", guest.root)


def is_start_or_exit(stack):
    """Those take as long as emulation makes them, and have other chains."""
    if is_whole(stack):
        return not re.search(OWN_FUNCTIONS, ";".join(stack))
    return "__arm64_sys_execve_[k]" in stack


def is_marked_tick(stack):
    """Delivering the timer's signal leaves some stacks marked. A slow host gets more signals."""
    return not is_whole(stack) and "count_tick" in stack


def phase_of(stack):
    """None for a wrong or cut chain."""
    user = ";".join(frame for frame in stack if not frame.endswith("_[k]"))
    user = re.sub(r";__kernel_rt_sigreturn(;count_tick)?$", "", user)
    if not re.match(r"[^;]+;_start;__libc_start_main;[^;]+;main;", user):
        return None
    above_main = user.split(";main;", 1)[1]
    return next((name for name, chain in PHASES.items() if re.fullmatch(chain, above_main)), None)


@pytest.mark.parametrize("step", [*PROGRAMS, "stored"])
def test_known_chains(guest, step):
    stacks = stacks_of(guest, step)
    stacks = Counter({stack: count for stack, count in stacks.items()
                      if not is_start_or_exit(stack) and not is_marked_tick(stack)})
    print(f"{guest.kernel} {step}: {share(stacks, phase_of):.2%} of {stacks.total()} are right")
    assert [";".join(stack) for stack in stacks if is_whole(stack) and not phase_of(stack)] == []
    assert share(stacks, phase_of) >= 0.99
    for phase in PHASES:
        assert share(stacks, lambda stack: phase_of(stack) == phase) > 0.1
    assert share(stacks, lambda stack: has_chain(stack, "copy_record", "memcpy")) > 0
    assert share(stacks, lambda stack: has_chain(stack, "__kernel_rt_sigreturn", "on_signal")) > 0.1
    assert share(stacks, lambda stack: "__kernel_clock_gettime" in stack) > 0


def test_a_stub_was_among_them(guest):
    """It is so short that a single run may have no sample there."""
    assert any(has_chain(stack, "copy_record", "memcpy@plt")
               for step in PROGRAMS for stack in stacks_of(guest, step))


def test_callers_of_memcpy(guest):
    stacks = Counter({stack: count for stack, count in stacks_of(guest, "copies").items()
                      if "memcpy" in stack})
    images = share(stacks, lambda s: has_chain(s, "main", "open_album", "load_images", "memcpy"))
    index = share(stacks, lambda stack: has_chain(stack, "main", "load_index", "memcpy"))
    assert (images, index) == pytest.approx((0.8, 0.2), abs=0.02)


def test_exceptions_give_no_false_caller(guest):
    assert_throws_are_right(stacks_of(guest, "throws"))


def test_signals_give_no_false_caller(guest):
    assert_signals_are_right(stacks_of(guest, "signals"))


def test_kernel_stack_copy_is_refused(guest):
    assert "needs ORC tables" in (guest.step("orc", status=1) / "stderr").read_text()


@pytest.mark.parametrize("case", ["thread", "alternate_stack"])
def test_stacks_are_read_beyond_the_copy(guest, case):
    assert_turns_are_read(stacks_of(guest, case), case)


def test_go_is_followed_from_stack_to_stack(guest):
    stacks = fold("--no-inline", "-i", guest.step("go") / "perf.data", "--symfs", guest.root)
    assert_go_is_followed(stacks, SYSTEM_STACK_CHAINS)
