"""Frames that a tail call has removed from the stack, and CFI that leads to a false caller."""

import json
import re
import shutil
import struct
from pathlib import Path

import pytest
import synthetic as s
from harness import build, fold, is_whole, need, perf_record, run, unspool
from naming import record_faults, samples, symbols
from truth.stepping import need_32_bit, need_x86_64

# What follows each case_ function. Where the code allows several ways, only what they share.
CHAINS = {
    "third": "third;touch",
    "first": "first;second;third;touch",
    "split": "split;join;touch",
    "sorter": "sorter;third;touch",
    "by_pointer": "by_pointer;touch",
    "pointer_or_not": "pointer_or_not;touch",
    "hook": "touch",
    "inlines_both": "inlines_both;join;touch",
    "inlines_one": "inlines_one;left;join;touch",
    "even": "even;odd;touch",
    "with_cold_part": "with_cold_part;seldom",
    "with_switch": "with_switch;third;touch",
    "fill": "fill;memset",
    "to_library": "to_library;library_entry;library_touch",
    "past_library": "past_library;library_fill;memset",
    "library_entry": "library_entry;library_touch",
    "spilled": "spilled;call_spilled;first;second;third;touch",
    "spilled_cold": "spilled_cold;call_when_cold;third;touch",
    "changed": "changed;touch",
    "replaced": "replaced;call_and_replace;touch",
    "sum": "sum;add_or_not;touch",
    "to_variant": "to_variant;variant;library_touch",
    "to_either": "to_either;library_touch",
}
# Where the pointer cannot be read from the frame.
UNSPILLED = {**CHAINS, "spilled": "spilled;call_spilled;touch",
             "spilled_cold": "spilled_cold;call_when_cold;touch"}
# Where resolvers are not read.
UNRESOLVED = {"to_variant": "to_variant;library_touch"}
LIBRARY = ("-DLIBRARY", "-fPIC", "-shared")
FAULTS = ("-e", "page-faults:u", "-c", 1)


def build_program(*flags, compiler="gcc"):
    if "-static" in flags:
        library = build("tail_calls.c", "-DLIBRARY", "-c", compiler=compiler, output="library.o")
    else:
        library = build("tail_calls.c", *flags, *LIBRARY, compiler=compiler, output="library.so")
    return build("tail_calls.c", *flags, library, compiler=compiler)


def chains(*options, names={}):
    """The chain beneath each case_ function that ends in the fault on its page."""
    found = {}
    for stack in fold(*options):
        text = ";".join(names.get(name, name) for name in stack)
        match = re.search(r"case_(\w+);(.*(touch|seldom|memset).*)", text)
        if match and not re.search(r"_dl_|@plt|ld-linux", text):
            chain = re.sub(r"\w*memset\w*(_\[i\])?", "memset", match[2])
            assert found.setdefault(match[1], chain) == chain
    return found


@pytest.mark.parametrize("compiler, flags", [
    ("gcc", ""), ("gcc", "-fno-plt"), ("gcc", "-static"), ("gcc", "-fno-pie -no-pie"),
    ("gcc", "-Wl,--hash-style=sysv"), ("gcc", "-fuse-ld=mold"),
    ("gcc", "-fno-omit-frame-pointer"), ("clang", "-Os -fuse-ld=lld")])
def test_the_frames_come_back(compiler, flags):
    need(*re.findall(r"ld\.\w+", flags.replace("=", ".")))
    record_faults(build_program(*flags.split(), compiler=compiler))
    assert chains("--no-inline") == CHAINS
    assert all(is_whole(stack) for stack in fold() if "main" in stack)


@pytest.mark.parametrize("compiler, flags, expected", [
    ("gcc", "-fcf-protection -Wl,-z,ibtplt", CHAINS),
    ("gcc", "-fcf-protection=none -mindirect-branch=thunk -mfunction-return=thunk",
     UNSPILLED | UNRESOLVED),
    ("gcc", "-fcf-protection=none -mindirect-branch=thunk-inline", UNSPILLED),
    ("clang", "-mretpoline", UNSPILLED)])
def test_hardened_code(compiler, flags, expected):
    need_x86_64()
    record_faults(build_program(*flags.split(), compiler=compiler))
    assert chains("--no-inline") == expected


def test_32_bit_code():
    need_32_bit()
    record_faults(build_program("-m32", "-fno-pie", "-no-pie"))
    assert chains("--no-inline") == UNSPILLED


def test_stripped_files():
    program = build_program()
    names = {f"tail_calls+{symbol.start:#x}": symbol.name.removesuffix(".cold")
             for symbol in symbols(program)} | {"library_variant": "variant"}
    run("strip", program, "library.so")
    record_faults(program)
    assert chains("--no-inline", names=names) == CHAINS


# What follows each case_ function of pointer_calls.c.
BENEATH_POINTERS = {
    "only": "only;touch_only",
    "shared": "shared;touch_shared",
    "rival": "rival;touch_rival",
    "jump": "dispatch;onward;touch_onward",
    "cold": "before_cold;with_cold_part;touch_cold",
    "far": "far;touch_far",
    **{case: f"touch_{case}" for case in ("code", "data", "packed", "export", "table", "relative",
                                          "inline_table", "short", "branch", "running_on",
                                          "middle", "large")},
    "split": "touch_split;more_stack;touch_split",
    **{name: f"call_{name};in_register;touch_taken" for name in ("rbx", "r13", "rbp")},
    **{f"saved_{name}": f"call_{name};before_saving;saves_registers;touch_taken"
       for name in ("rbx", "r13")},
    "ambiguous": "call_ambiguous;touch_ambiguous",
    "after_41": "call_after_41;touch_taken",
    "unsaved": "call_unsaved;touch_unsaved",
}


def build_pointer_calls(*flags, compiler="gcc"):
    need_x86_64()
    return build("pointer_calls.c", "-rdynamic", *flags, compiler=compiler)


@pytest.mark.parametrize("compiler, flags", [
    ("gcc", ""), ("gcc", "-fno-pie -no-pie"), ("gcc", "-Wl,-z,pack-relative-relocs"),
    ("clang", "-Os -fuse-ld=lld")])
def test_beneath_a_call_through_a_pointer(compiler, flags):
    need(*re.findall(r"ld\.\w+", flags.replace("=", ".")))
    record_faults(build_pointer_calls(*flags.split(), compiler=compiler))
    assert chains("--no-inline") == BENEATH_POINTERS


def test_perfs_stack_copies():
    perf_record(*FAULTS, "-m", "8M", "--call-graph", "dwarf", build_program())
    assert chains("--no-inline") == CHAINS


def test_perfs_chains_of_frame_pointers():
    need_x86_64()
    perf_record(*FAULTS, "-g", build_program("-fno-omit-frame-pointer", "-DKEEPS_FRAME"))
    found = chains("--no-inline")
    assert [found[case] for case in ("first", "split")] == [CHAINS["first"], CHAINS["split"]]


def test_a_function_that_two_files_export_gets_no_frame():
    program = build_program()
    other = build("tail_calls.c", *LIBRARY, "-g", output="other.so")
    record_faults("--raw", "env", f"LD_PRELOAD={other}", program)
    assert chains("--no-inline")["past_library"] == "past_library;memset"
    other.unlink()
    shutil.rmtree("cache")
    assert chains("--no-inline")["past_library"] == "past_library;memset"


def test_lines_and_inlined_calls_are_given_only_where_the_jump_is_known():
    record_faults(build_program("-g"))
    found = chains()
    assert found["inlines_one"] == "inlines_one;via_left_[i];left;join;touch"
    assert found["inlines_both"] == CHAINS["inlines_both"]
    lines = {frame.function: frame.line for frames in samples() for frame in frames}
    assert lines["sorter"] and not lines["split"]
    assert re.search(r"third\+\S+ .*tail call", unspool("script", "--methods").stdout)

    rows = json.loads(unspool("callers", "join", "--json", "--min-percent", 0).stdout)["rows"]
    sites = {row["symbol"]: (row["site"], row["tail_call"]) for row in rows}
    assert sites["left"] == (f"tail_calls.c:{lines['left']}", True)
    assert sites["split"] == ("", True)
    assert not sites["main"][1] and not sites["inlines_one"][1]
    assert re.search(r"left +tail_calls\.c:\d+ \(tail call\)", unspool("callers", "join").stdout)


def map_file(path, base):
    offset, address, size = (int(field, 16) for field in re.search(
        r"LOAD +(\w+) (\w+) \w+ (\w+) \w+ R E", run("readelf", "-lW", path).stdout).groups())
    return s.mmap(1, base + address, size, str(path), offset=offset), address - offset


def test_aarch64():
    """Samples are made up, of the leaf's first instruction and the call in the case_ function."""
    need("clang", "ld.lld")
    flags = ("--target=aarch64-linux-gnu", "-nostdlib", "-fuse-ld=lld",
             "-fasynchronous-unwind-tables")
    library = build("tail_calls.c", *flags, *LIBRARY, compiler="clang", output="library.so")
    program = build("tail_calls.c", *flags, "-fPIC", "-shared", library, compiler="clang")
    library_base, abi_64 = 1 << 32, 2
    starts = {symbol.name: symbol.start for symbol in symbols(program)}
    starts["library_touch"] = library_base + next(
        symbol.start for symbol in symbols(library) if symbol.name == "library_touch")
    mapping, shift = map_file(program, 0)
    records = [mapping, map_file(library, library_base)[0]]
    expected = {case: chain for case, chain in (CHAINS | UNRESOLVED).items()
                if "memset" not in chain and ";call_" not in chain and case != "changed"}
    for case, chain in expected.items():
        start = starts[f"case_{case}"]
        words = struct.unpack_from("<16I", program.read_bytes(), start - shift)
        call = next(i for i, word in enumerate(words) if word >> 26 == 0x25 or word >> 16 == 0xd63f)
        records.append(s.sample(1, 1, [starts[chain.split(";")[-1]]],
                                tail=s.words(abi_64, start + 4 * call + 4)))
    Path("perf.data").write_bytes(
        s.as_file(records, [s.attr(extra_fields=s.REGS_USER, registers=1 << 30)]))
    assert chains("--no-inline") == expected


def test_a_handler_in_a_section_of_its_own_was_not_reached_by_a_tail_call():
    need_x86_64()
    Path("catches.cc").write_text("""
        alignas(4096) char page[4096];
        void (*volatile hook)();
        __attribute__((noinline)) void touch() { *(volatile char *)page = 1; }
        __attribute__((noinline)) void release() { hook(); }
        __attribute__((noinline)) void fail() { if (!hook) throw 1; }
        __attribute__((noinline)) void catches() {
            try { fail(); } catch (int) { touch(); return; }
            release();
        }
        int main() { catches(); return page[1]; }""")
    record_faults(build(Path("catches.cc").resolve(), "-fbasic-block-sections=all",
                        compiler="clang++"))
    found = [stack[-3:] for stack in fold() if stack[-1] == "touch"]
    assert found == [("main", "catches", "touch")]


def test_cfi_that_misses_a_push_gives_no_false_caller():
    need_x86_64()
    record_faults(build("wrong_cfi.c", "-mno-red-zone"))
    found = {re.sub(".*;main;", "", ";".join(stack[1:])): count for stack, count in fold().items()
             if stack[-1] in ("pushes", "pushes_and_hides", "touch")}
    assert found == {"case_function_pointer;pushes": 1,
                     "case_direct_return;pushes": 1,
                     "case_indirect_return;pushes": 1,
                     "[incomplete: bad address];pushes_and_hides": 1,
                     "case_spill;spills;touch": 8}
