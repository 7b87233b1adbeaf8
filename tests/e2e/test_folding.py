"""Functions that a linker or the compiler folded into one, and code that the linker discarded."""

import json
import random
import re
from collections import Counter
from pathlib import Path

import pytest

from harness import PROGRAMS, build, need, run, unspool
from naming import names_at, record_addresses, record_faults, samples, symbols

PAGES = {"apples": 10, "pears": 20, "either": 30}
ALL = "pack_apples | pack_pears"


def record_folded(form, lost=None):
    """`lost` is the fruit whose symbol goes, as one does with newer versions of mold."""
    compiler, *flags = form.split()
    linkers = re.findall(r"-fuse-ld=(\w+)", form)
    need(*(f"ld.{linker}" for linker in linkers))
    if linkers:
        flags += ["-ffunction-sections", "-Wl,--icf=all"] + ["-fno-ipa-icf"] * ("g" == compiler[0])
    program = build("folded.c", *flags, compiler=compiler)
    starts = [each.start for each in symbols(program) if re.search("pack_(app|pear)", each.name)]
    assert len(set(starts)) == ("-Wl,-x" not in flags)
    if lost and len(starts) > 1:
        run("objcopy", f"--strip-symbol=pack_{lost}", program)
    record_faults(program)


def beneath_sellers():
    """For each fruit, the frames beneath its seller, outermost first, without parameters."""
    found = {fruit: Counter() for fruit in PAGES}
    for frames in samples():
        frames = [each._replace(function=re.sub(r"\(.*?\)", "", each.function), address=0)
                  for each in reversed(frames)]
        for depth, frame in enumerate(frames[:-1]):
            if frame.function.startswith("sell_") and "pack_" in frames[depth + 1].function:
                found[frame.function.removeprefix("sell_")][tuple(frames[depth + 1:])] += 1
    found = {fruit: chains.most_common(1)[0] for fruit, chains in found.items() if chains}
    assert all(count == PAGES[fruit] for fruit, (_, count) in found.items())
    return {fruit: chain for fruit, (chain, _) in found.items()}


def line_of(fruit):
    return (PROGRAMS / "folded.c").read_text().splitlines().index(f"FRUIT({fruit})") + 1


@pytest.mark.parametrize("form", [
    "gcc -g -fuse-ld=lld", "gcc -gdwarf-4 -fuse-ld=gold", "gcc -g -fuse-ld=mold",
    "clang -g -fuse-ld=lld", "g++ -g -xc++ -fuse-ld=gold", "gcc -g -DLINKAGE=static"])
def test_call_site_chooses_the_function(form):
    record_folded(form)
    chains = beneath_sellers()
    for fruit in "apples", "pears":
        assert [each.function for each in chains[fruit]] in (
            [f"pack_{fruit}"], [f"pack_{fruit}", f"wash_{fruit}"])
        assert {each.line for each in chains[fruit]} <= {0, line_of(fruit)}
    # gold keeps the description of each function, and the others keep only one.
    described = [fruit for fruit in ("apples", "pears")
                 if [each.line for each in chains[fruit]] == [line_of(fruit)] * 2]
    assert len(described) == (2 if "gold" in form else 1)
    if "-fuse-ld" in form:
        assert [(each.function, each.line) for each in chains["either"]] == [(ALL, 0)]


@pytest.mark.parametrize("form, lost", [
    ("gcc -g -fuse-ld=mold", "apples"), ("clang -g -gsplit-dwarf -fuse-ld=mold", "pears"),
    ("gcc -gdwarf-4 -gz -fuse-ld=lld -DLINKAGE=static -Wl,-x", None)])
def test_function_whose_symbol_is_gone_is_found_by_its_lines(form, lost):
    record_folded(form, lost)
    expected = {"apples": "pack_apples", "pears": "pack_pears"} | ({"either": ALL} if lost else {})
    assert {fruit: chain[0].function for fruit, chain in beneath_sellers().items()} == expected


def test_twin_without_a_name_is_not_passed_over():
    need("ld.mold")
    Path("twins.s").write_text(".file 1 \"twins.s\"\n" + "".join(f"""
        .section .text.{name}, "ax"; .globl {name}; .type {name}, %function
        {name}: .loc 1 {line}\n nop; ret; .size {name}, . - {name}
        """ for line, name in enumerate(["main", "twin"], 1)))
    run("gcc", "-g", "-fuse-ld=mold", "-Wl,--icf=all", "twins.s", "-o", "twins")
    starts = [each.start for each in symbols("twins") if each.name in ("main", "twin")]
    if len(starts) == 2:
        assert names_at(Path("twins").resolve(), starts[:1]) == ["main | twin"]
        run("objcopy", "--strip-symbol=twin", "twins")
    assert names_at(Path("twins").resolve(), starts[:1]) in (["main | others"], ["twin | others"])


def callers(function):
    rows = json.loads(unspool("callers", "--json", function).stdout)["rows"]
    return {row["symbol"] for row in rows if row["symbol"].startswith("sell_")}


@pytest.mark.parametrize("form", ["gcc -fuse-ld=lld", "g++ -xc++ -fuse-ld=gold"])
def test_all_names_are_shown_without_debug_information(form):
    record_folded(form)
    assert {frames[0].function for frames in beneath_sellers().values()} == {ALL}
    assert callers("pack_pears") == callers("pack_apples") == {f"sell_{fruit}" for fruit in PAGES}


def test_callers_leaves_out_the_calls_of_a_twin_and_aliases_keep_one_name():
    record_folded("gcc -g -fuse-ld=lld")
    assert callers("pack_pears") == {"sell_pears", "sell_either"}
    assert Counter(frames[0].function for frames in samples())["weigh"] == 40


@pytest.mark.parametrize("flags", ["-fuse-ld=bfd", "-fuse-ld=gold", "-fuse-ld=lld -gdwarf-4"])
def test_discarded_code_lends_no_lines_and_no_inlined_calls(flags):
    need("ld." + flags.split()[0].removeprefix("-fuse-ld="))
    step = '__asm__ volatile(".skip 50, 0"); step();\n'
    Path("big.c").write_text(
        "volatile int n;\nint main(void) { return " + "n * " * 20 + "n; }\n"
        "static inline __attribute__((always_inline)) void step(void) { n++; }\n" +
        "".join(f'__attribute__((section(".text.dead"))) void dead{i}(void) {{\n{step * 20}}}\n'
                for i in range(16)))
    run("gcc", "-O1", "-g", "-Wl,--gc-sections", *flags.split(), "big.c", "-o", "big")
    [main] = (each for each in symbols("big") if each.name == "main" or "dead" in each.name)
    assert main.start < 16 * 20 * 50
    record_addresses(Path("big").resolve(), range(main.start, main.start + main.size))
    assert {(frame.function, frame.line) for frames in samples() for frame in frames} == {
        ("main", 2)}


def test_instances_of_a_template_keep_their_name_and_line():
    need("g++", "ld.lld")
    Path("square.cc").write_text("template <class T> T square(T n) { return n * n; }\n"
                                 "template int square(int);\ntemplate unsigned square(unsigned);\n"
                                 "int main() {}\n")
    run("g++", "-O1", "-g", "-fuse-ld=lld", "-Wl,--icf=all", "square.cc", "-o", "square")
    [start] = {each.start for each in symbols("square") if each.name.startswith("_Z6square")}
    record_addresses(Path("square").resolve(), [start])
    [row, *_] = json.loads(unspool("report", "--json", "--sort", "symbol,srcline").stdout)["rows"]
    assert (row["symbol"], Path(row["srcline"]).name) == ("square", "square.cc:1")
    [[frame]] = samples()
    assert frame.function == ("int square<int>(int) | "
                              "unsigned int square<unsigned int>(unsigned int)")


def test_hidden_aliases_keep_one_name():
    Path("hidden.c").write_text('int first(void) { return 1; }\n'
                                'int second(void) __attribute__((alias("first")));\n')
    run("gcc", "-shared", "-fvisibility=hidden", "-fuse-ld=bfd", "hidden.c", "-o", "hidden.so")
    [start] = {each.start for each in symbols("hidden.so") if each.name in ("first", "second")}
    assert names_at(Path("hidden.so").resolve(), [start]) == ["first"]


@pytest.mark.parametrize("section", ["info", "line"])
def test_damage_spares_the_search_for_twins(section):
    need("ld.mold")
    program = build("folded.c", "-g", "-ffunction-sections", "-fno-ipa-icf", "-fuse-ld=mold",
                    "-Wl,--icf=all")
    [start] = {each.start for each in symbols(program) if each.name.startswith("pack_")}
    run("objcopy", f"--dump-section=.debug_{section}=intact", program)
    intact, contents = Path("intact").read_bytes(), program.read_bytes()
    generator = random.Random(section)
    for _ in range(10):
        damaged = bytes(generator.randrange(256) if generator.random() < 0.02 else byte
                        for byte in intact)
        program.write_bytes(contents.replace(intact, damaged))
        assert "pack_" in names_at(program, [start], "--no-inline")[0]
