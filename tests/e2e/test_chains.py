"""Programs that know their own chains, recorded by unspool and by perf."""

import json
import os
import re
from collections import Counter
from contextlib import nullcontext
from pathlib import Path

import pytest

from harness import PROGRAMS, build, fold, is_whole, need, perf_record, record, run, share, unspool
from known_chains import ANY, MAIN, assert_chain, assert_throws_are_right
from truth.stepping import Toolchain, need_32_bit, need_gmp, need_x86_64

INTERRUPTED = f"interrupted;{ANY}"
CHAINS = {
    "in_fork": f"{MAIN};in_fork;work",
    "in_vfork": f"{MAIN};in_vfork;work",
    "in_threads": f"{ANY};{ANY};thread_main",
    "in_signal": f"{MAIN};in_signal;{INTERRUPTED};on_signal;work",
    "in_nested_signals":
        f"{MAIN};in_nested_signals;{INTERRUPTED};on_outer_signal;{INTERRUPTED};on_signal;work",
    "on_alternate_stack": rf"\[incomplete: other stack\];{INTERRUPTED};on_signal;work",
    "in_callback": f"{MAIN};in_callback;({ANY};){{1,4}}compare;work",
    "ends_in_call": f"{MAIN};ends_in_call;never_returns;work",
    "with_cold_part": f"{MAIN};with_cold_part;rarely_called;work",
    "with_alloca": f"{MAIN};with_alloca;work",
    "realigned": f"{MAIN};realigned;work",
    "in_large_frames": f"{MAIN};in_large_frames;large_frame;large_frame;work",
    "in_recursion": f"{MAIN};in_recursion;(recurse;){{2000}}work",
    "in_coroutine": f"{ANY};coroutine;work",
    "deeper_than_the_copy": r"\[incomplete: stack copy too short\];(large_frame;){3}work",
    "untouched_frame": r"\[incomplete: stack page not resident\];untouched_frame;work",
}
# What those marks stand for. A sample on the way to the leaf may reach the root.
HIDDEN = {
    "on_alternate_stack": f"{MAIN};on_alternate_stack",
    "deeper_than_the_copy": f"{MAIN};deeper_than_the_copy",
    "untouched_frame": MAIN,
}
# Some distributions probe large frames by default, and that touches them.
FLAGS = ("-pthread", "-fno-stack-clash-protection")


@pytest.fixture(params=["unspool", "perf"])
def sample(request):
    """Records a command, and gives its stacks."""
    def sample(*command):
        options = ("-e", "cpu-clock:u", "-F", 2000)
        if request.param == "perf":
            sample.result = perf_record(*options, "-m", "32M", "--call-graph", "dwarf,65528", "--",
                                        *command)
        else:
            # test_beyond_copy.py has what these marks become otherwise.
            only_copy = ["--no-stack-reads"] * (command[-1] in HIDDEN)
            sample.result = record(*options, *only_copy, "--", *command)
        return fold("--no-inline")
    sample.recorder = request.param
    return sample


@pytest.fixture(scope="module")
def chains(tmp_path_factory):
    return build("chains.c", *FLAGS, output=tmp_path_factory.mktemp("native") / "chains")


@pytest.fixture(scope="module")
def chains_32(tmp_path_factory):
    need_32_bit()
    return build("chains.c", *FLAGS, "-m32", output=tmp_path_factory.mktemp("i386") / "chains")


@pytest.mark.parametrize("stack, count, is_allowed", [
    ("[incomplete: why];work;spin", 10, True),
    ("_start;libc;main;outer;puts", 500, True),
    ("[incomplete: why];work;spin", 11, False),
    ("_start;libc;main;work;spin", 1, False),
    ("_start;libc;main;work", 1, False),
    ("outer;work;spin", 1, False),
    ("[incomplete: why];outer;spin", 1, False),
    ("[incomplete: why];puts;work;puts", 1, False),
    ("[incomplete];work;spin", 1, False)])
def test_only_true_and_marked_stacks_are_let_through(stack, count, is_allowed):
    stacks = {tuple(f"app;{frames}".split(";")): samples
              for frames, samples in [("_start;libc;main;outer;work;spin", 1000), (stack, count)]}
    with nullcontext() if is_allowed else pytest.raises(AssertionError):
        assert_chain(stacks, f"{MAIN};outer;work")


@pytest.mark.parametrize("case", CHAINS)
def test_case(sample, chains, case):
    assert_chain(sample(chains, case), CHAINS[case], hidden=HIDDEN.get(case))


def test_the_cold_case_has_a_cold_part(chains):
    need_x86_64()
    assert "with_cold_part.cold" in run("nm", chains).stdout


@pytest.mark.parametrize("case", ["in_threads", "in_nested_signals", "realigned", "in_coroutine"])
def test_32_bit_program(sample, chains_32, case):
    assert_chain(sample(chains_32, case), CHAINS[case])


@pytest.mark.parametrize("program", ["chains", "chains_32"])
def test_vdso(sample, program, request):
    stacks = sample(request.getfixturevalue(program), "in_vdso")
    assert_chain(stacks, MAIN, leaf="in_vdso")
    assert "[vdso]" in unspool("report", "--sort", "dso", "--min-percent", 10).stdout


def test_exec_from_a_shell(sample, chains):
    assert_chain(sample("sh", "-c", f"{chains} work; exec {chains} work"), f"{MAIN};work")


def test_another_library_at_the_same_address(sample, chains):
    for name, size in (("first", 100), ("second", 3000)):
        build("plugin_frames.c", "-shared", "-fPIC", f"-DNAME={name}", f"-DSIZE={size}",
              output=f"{name}.so")
    stacks = sample(chains, "in_plugins")
    assert_chain(stacks, f"{MAIN};in_plugins;(load_first;first|load_second;second)")
    assert 0.2 < share(stacks, lambda stack: "second" in stack) < 0.8


@pytest.mark.parametrize("is_separate", [False, True], ids=["inside", "separate"])
def test_debug_frame_only(sample, is_separate):
    program = build("chains.c", *FLAGS, "-g", "-fno-asynchronous-unwind-tables",
                    "-fno-unwind-tables")
    if is_separate:
        run("objcopy", "--only-keep-debug", program, "chains.debug")
        run("objcopy", "--strip-all", "--add-gnu-debuglink=chains.debug", program)
    assert_chain(sample(program, "realigned"), CHAINS["realigned"])
    frames = json.loads(unspool("check", "--json").stdout)["methods"]
    assert frames["analysis"] + frames["frame pointer"] < 0.01 * frames["cfi"]


@pytest.mark.parametrize("case", ["in_threads", "in_nested_signals"])
def test_musl(sample, case):
    need_x86_64()
    program = Toolchain("gcc", "O2", "bfd", "musl-unstripped").build("chains.c")
    assert_chain(sample(program, case), CHAINS[case])


def test_rust(sample):
    need("rustc")
    run("rustc", "-O", PROGRAMS / "chains.rs")
    assert_chain(sample("./chains"), f"{MAIN};(std::{ANY};)+chains::main;chains::outer",
                 leaf="chains::spin")


def test_go(sample, tmp_path_factory):
    need("go")
    cache = tmp_path_factory.getbasetemp() / "go-cache"
    run("go", "build", PROGRAMS / "chains.go", env={**os.environ, "GOCACHE": str(cache)})
    assert_chain(sample("./chains"),
                 f"runtime.goexit(.abi0)?;(runtime.main;main.main;|main.main.{ANY};)main.outer",
                 leaf="main.spin")


@pytest.fixture
def node():
    """A command that announces its code, and inlines nothing in any of its compilers."""
    need("node")
    has_maglev = "--maglev-inlining " in run("node", "--v8-options").stdout
    return ("node", "--perf-basic-prof", "--interpreted-frames-native-stack",
            "--no-logfile-per-isolate", "--no-turbo-inlining",
            *["--no-maglev-inlining"] * has_maglev)


def in_javascript(name):
    return rf"[^;]*\b{name} [^;]*_\[j\]"


def test_node(sample, node):
    sample(*node, PROGRAMS / "chains.js")
    outer, middle, spin = map(in_javascript, ("outer", "middle", "spin"))
    # node's own start is no part of the chain that the script knows.
    times = re.findall(r" (\d+\.\d+): ", unspool("script", "--focus", r"\bspin ").stdout)
    stacks = fold("--no-inline", "--time", f"{times[0]},{times[-1]}")
    Path(f"/tmp/perf-{int(sample.result.stdout)}.map").unlink()
    assert_chain(stacks, f"_start;.*;node::Start;.*;{outer};{middle}", leaf=spin)


@pytest.mark.parametrize("route", ["stored", "raw", "perf and a jitdump"])
def test_short_generated_functions_keep_their_callers(route, node):
    need_x86_64()
    options, script = ("-e", "cpu-clock:u"), PROGRAMS / "short_calls.js"
    if route == "perf and a jitdump":
        result = perf_record(*options, "-F", 999, "-k", "mono", "-m", "32M", "--call-graph",
                             "dwarf,32768", *node, "--perf-prof", script)
    else:
        result = record(*["--raw"] * (route == "raw"), *options, *node, script)
    Path(f"/tmp/perf-{int(result.stdout)}.map").unlink()
    outer, middle, inner = map(in_javascript, ("outer", "middle", "inner"))
    compiled = Counter({stack: count for stack, count in fold("--no-inline").items()
                        if re.search(r"\*'?inner ", stack[-1])})
    assert_chain(compiled, f"_start;.*;{outer};{middle}", leaf=inner)


def test_generated_code_without_a_frame_pointer_skips_no_caller(sample):
    need_x86_64()
    stacks = sample(build("frameless.c", "-fno-omit-frame-pointer"), "larger")
    # Only unspool's recorder reads the code.
    start = f"{MAIN};caller" if sample.recorder == "unspool" else r"\[incomplete: no unwind .*\]"
    assert_chain(stacks, f"{start};{ANY};callback", hidden=f"{MAIN};caller")


@pytest.mark.parametrize("route", [(), ("--raw",)], ids=["stored", "raw"])
@pytest.mark.parametrize("flag", ["-fomit-frame-pointer", "-fno-omit-frame-pointer"])
def test_pythons_trampolines(route, flag):
    need_x86_64()
    record(*route, "-e", "cpu-clock:u", build("frameless.c", flag))
    assert_chain(fold("--no-inline"), f"{MAIN};caller;{ANY};callback")


JAVA_SPIN = r"[^;]*Chains\.spin[^;]*"
JAVA_MIDDLE = r"(Interpreter|[^;]*Chains\.middle)[^;]*"
JAVA_CUT = rf"\[incomplete: no unwind information\](;{JAVA_MIDDLE})?"


@pytest.fixture
def java():
    need("java", "javac")
    need_x86_64()
    run("javac", "-d", ".", PROGRAMS / "Chains.java")
    return "java", "-XX:+UnlockDiagnosticVMOptions", "-XX:-Inline", "-XX:+DumpPerfMapAtExit"


def java_stacks(result):
    Path(f"/tmp/perf-{int(result.stdout)}.map").unlink()
    return Counter({stack: count for stack, count in fold("--no-inline").items()
                    if re.fullmatch(JAVA_SPIN, stack[-1])})


def test_java_that_has_ended_before_it_is_read_skips_no_caller(java):
    script = 'kill -STOP $PPID; "$@"; kill -CONT $PPID'
    result = record("-e", "cpu-clock:u", "-F", 200, "-m", "32M", "sh", "-c", script, "sh", *java,
                    "Chains")
    assert_chain(java_stacks(result), JAVA_CUT, leaf=JAVA_SPIN)


def test_exceptions_give_no_false_caller(sample):
    need_x86_64()
    assert_throws_are_right(sample(build("throws.cc", compiler="g++")))


def test_openssls_sha_2(sample):
    need("openssl")
    with open("zeros", "wb") as zeros:
        zeros.truncate(300 << 20)
    stacks = sample("openssl", "sha512", "zeros")
    assert share(stacks, is_whole) >= 0.99
    assert share(stacks, lambda stack: "SHA512_Update" in stack) > 0.5


def test_gmp(sample):
    need_gmp()
    stacks = sample(build("factorials.c", "-lgmp"), 8000, 300)
    assert_chain(stacks, MAIN, leaf="calculate")
