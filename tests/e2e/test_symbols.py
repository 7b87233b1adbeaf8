"""Names from ELF symbols: aliases, IFUNC variants, PLT stubs, and code that has no symbol."""

import json
import platform
import re
from pathlib import Path

import pytest

from harness import build, fold, need, run, unspool
from naming import names_at, record_addresses, record_faults, samples, symbols

FAMILIES = ("memcpy memmove mempcpy memset wmemset memcmp memchr strlen strchr strcmp strcpy "
            "strncpy").split()
AARCH64_LIBC = Path("/usr/aarch64-linux-gnu/lib/libc.so.6")


def build_for(source, flags):
    if "-m32" in flags and (platform.machine() != "x86_64" or
                            not Path("/usr/lib32/libc.a").exists()):
        pytest.skip("gcc-multilib is not installed")
    need(*(f"ld.{linker}" for linker in re.findall(r"-fuse-ld=(\w+)", flags)))
    return build(source, "-fno-builtin", *flags.split())


def c_library():
    return Path(run("gcc", "-print-file-name=libc.so.6").stdout.strip()).resolve()


def callers(function):
    rows = json.loads(unspool("callers", "--json", function).stdout)["rows"]
    return {row["symbol"] for row in rows}


@pytest.mark.parametrize("flags", ["", "-static", "-static-pie", "-m32", "-m32 -static"])
def test_ifunc_families_answer_to_their_plain_names(flags):
    record_faults(build_for("string_calls.c", flags))
    # glibc's unwind table for its static 32-bit memcpy overlooks a push.
    for family in FAMILIES[flags == "-m32 -static":]:
        assert f"use_{family}" in callers(family)
    assert not {"use_memset", "use_memcmp", "use_strlen"} & callers("memcpy")


def test_shared_code_answers_to_its_guests_on_every_processor():
    """The other tests meet only the variants that this one chooses."""
    program = build_for("string_calls.c", "-static")
    ends = {each.name: each.start + each.size for each in symbols(program)}
    shared = [ends[name.replace("wmemset", "memset") + "_erms"] - 1 for name in ends
              if re.fullmatch(r"__wmemset_(?!chk)\w+_unaligned", name)]
    if not shared:
        pytest.skip("this C library has no such variants")
    record_addresses(program, shared)
    [row, *_] = json.loads(unspool("callers", "--json", "wmemset").stdout)["rows"]
    assert row["total"] == len(shared)


def test_variant_without_a_symbol_takes_the_best_name():
    program = build_for("string_calls.c", "")
    record_faults(program)
    for path in (program, c_library()):  # and no debug package
        Path(f"root{path.parent}").mkdir(parents=True)
        Path(f"root{path}").symlink_to(path)
    calls = {stack[-2:] for stack in fold("--symfs", "root")}
    for family in ("memcpy", "memset", "memcmp", "strlen", "strchr"):
        assert (f"use_{family}", family) in calls


def need_aarch64_libc():
    need("aarch64-linux-gnu-objdump")
    if not AARCH64_LIBC.exists():
        pytest.skip("libc6-arm64-cross is not installed")


def test_aarch64_variants_in_a_sysroot():
    need_aarch64_libc()
    resolver = next(each for each in symbols(AARCH64_LIBC, "-D") if each.name.startswith("memcpy@"))
    listing = run("aarch64-linux-gnu-objdump", "-d", f"--start-address={resolver.start}",
                  f"--stop-address={resolver.start + resolver.size}", AARCH64_LIBC).stdout
    pages, variants = {}, []
    for operation, target, operands in re.findall(r"\t(adrp|add)\t(x\d+), (.*)", listing):
        if operation == "adrp":
            pages[target] = int(operands.split()[0], 16)
        else:
            source, low = operands.split(", #")
            variants.append(pages[source] + int(low, 16))
    assert len(variants) >= 3
    record_addresses(AARCH64_LIBC, [start + 8 for start in variants], "/lib/libc.so.6")
    names = {frames[0].function for frames in samples("--symfs", AARCH64_LIBC.parents[1])}
    assert names == {"memcpy"}


def test_best_alias_is_shown():
    libc = c_library()
    wanted = ["malloc", "free", "read", "raise", "strdup", "printf", "open"]
    starts = {each.name.split("@")[0]: each.start for each in symbols(libc, "-D")}
    assert names_at(libc, [starts[name] + 1 for name in wanted], "--no-inline") == wanted
    assert json.loads(unspool("callers", "--json", "__libc_malloc").stdout)["rows"][0]["total"] == 1


def test_code_without_a_symbol_never_takes_a_neighbours_name():
    program = build("pieces.c", "-rdynamic")
    functions = [each for each in symbols(program) if each.kind in "tT"]
    run("strip", program)
    exported = {each.name for each in symbols(program, "-D")}
    assert 0 < len(exported & {each.name for each in functions}) < len(functions)
    for position in (lambda each: each.start, lambda each: each.start + each.size - 1):
        assert names_at(program, map(position, functions)) == [
            each.name if each.name in exported else f"pieces+{each.start:#x}"
            for each in functions]


def test_padding_has_no_name():
    program = build("pieces.c", "-falign-functions=64")
    ends = [each.start + each.size for each in symbols(program)
            if each.name in ("with_head", "with_cold_part") and each.size % 64]
    assert ends and names_at(program, ends) == [f"pieces+{end:#x}" for end in ends]


def check_stubs(path, objdump="objdump"):
    """objdump works out the same names by its own means."""
    listing = run(objdump, "-d", "-j.plt", "-j.plt.sec", "-j.plt.got", path).stdout
    stubs = {int(start, 16): name.replace("$", "@") for start, name in
             re.findall(r"^(\w+) <(\w+[@$]plt)>:", listing, re.M)}
    assert len(stubs) > 3
    for offset in (0, 4):
        assert names_at(path, [start + offset for start in stubs]) == list(stubs.values())


@pytest.mark.parametrize("flags", ["", "-no-pie", "-Wl,-z,now", "-Wl,-z,ibtplt", "-fuse-ld=lld",
                                   "-fuse-ld=gold", "-m32", "-m32 -no-pie -fno-pie"])
def test_plt_stubs(flags):
    check_stubs(build_for("string_calls.c", flags))


def test_aarch64_plt_stubs():
    need_aarch64_libc()
    check_stubs(AARCH64_LIBC, "aarch64-linux-gnu-objdump")


@pytest.mark.parametrize("flags", ["-static", "-m32 -static", "-fuse-ld=mold"])
def test_stubs_that_objdump_cannot_name(flags):
    program = build_for("string_calls.c", flags)
    targets = []
    for family in ("memset", "strchr", "memcmp"):
        listing = run("objdump", f"--disassemble=use_{family}", program).stdout
        targets.append(int(re.findall(r"\t(?:call|bl)\s+(\w+)", listing)[-1], 16))
    assert names_at(program, targets) == ["memset@plt", "strchr@plt", "memcmp@plt"]
