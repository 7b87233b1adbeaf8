"""annotate, held against known page faults, objdump and perf annotate."""

import json
import os
import re
import shutil
import struct
from collections import Counter
from pathlib import Path

import pytest
import synthetic
from harness import PROGRAMS, TESTS, build, need, perf_record, record, run, unspool
from naming import build_id, record_addresses, record_faults, symbols
from staging import APP, browse, rows, stage
from test_guest_recordings import unpack
from test_jit_names import announce, monotonic_event
from test_kernel_names import TEXT, build_kernel, record_kernel

SOURCE = (PROGRAMS / "annotated.c").read_text()
LINE = {mark[1]: number for number, text in enumerate(SOURCE.splitlines(), 1)
        if (mark := re.search(r"// ([A-Z]+)$", text))}
OFTEN = "often[i * PAGE] = 1;"
LONG_AGO = 1_600_000_000


def record_app(*flags, source=SOURCE.encode(), compiler="gcc", name="app.c"):
    Path(name).write_bytes(source)
    os.utime(name, (LONG_AGO, LONG_AGO))
    program = build(Path(name).resolve(), "-g", *flags, compiler=compiler, output="app")
    record_faults(program)


def annotate(*arguments):
    return unspool("annotate", *arguments).stdout


def by_line(table, key="self"):
    weights = Counter()
    for row in table:
        weights[row["line"]] += row[key]
    return +weights


def lines(**weights):
    return {LINE[name]: weight for name, weight in weights.items()}


def objdump(path, *options, tool="objdump"):
    need(tool)
    listing = run(tool, "-d", "--no-show-raw-insn", *options, path).stdout
    return {int(address, 16): text for address, text
            in re.findall(r"^ +([0-9a-f]+):\t(.*)", listing, re.M)}


def address(row):
    return int(row["address"], 16)


@pytest.mark.parametrize("flags", [[], ["-m32"]], ids=["64", "32"])
def test_faults_are_on_their_lines_and_instructions(flags):
    if run("gcc", *flags, "-xc", "-", input="int main() {}", status=None).returncode:
        pytest.skip("gcc-multilib is not installed")
    record_app(*flags)
    table = rows("annotate", "fill")
    assert by_line(table) == lines(OFTEN=60, POKE=15, RARELY=3)
    assert {row["symbol"] for row in table if row["self"]} == {"fill", "fill.cold"}
    assert {(row["function"], *[call["line"] for call in row["inlined_at"]])
            for row in table if row["self"]} == {("fill",), ("poke", LINE["SELDOM"])}
    assert by_line(rows("annotate", "fill", "--focus", "from_right")) == lines(
        OFTEN=20, POKE=5, RARELY=1)
    assert by_line(rows("annotate", "fill", "--no-inline")) == lines(
        OFTEN=60, SELDOM=15, RARELY=3)

    truth = objdump("app", "-Mintel")
    pieces = [each for each in symbols("app") if each.name in ("fill", "fill.cold")]
    assert sorted(map(address, table)) == [
        at for at in truth if any(0 <= at - each.start < each.size for each in pieces)]
    for row in table:
        theirs = truth[address(row)]
        if row["instruction"] != "nop" and not theirs.startswith("cs "):
            assert row["instruction"].split()[0] == theirs.split()[0].replace("movabs", "mov")
        if row["target"]:
            assert theirs.endswith(f"<{row['target']}>")
    assert {"complain", "fill.cold"} <= {row["target"] for row in table}


def test_inlined_functions_calls_recursion_and_loops():
    record_app()
    poke = rows("annotate", "poke")
    assert {row["symbol"]: row["self"] for row in poke if row["self"]} == {
        "fill": 15, "from_right": 1}
    assert {row["function"] for row in poke} == {"poke"}

    [call] = [row for row in rows("annotate", "copy") if row["target"] == "memcpy@plt"]
    memcpy = rows("annotate", "memcpy", "--focus", "^copy$")
    assert call["self"] == 0 and 4 <= sum(row["self"] for row in memcpy) <= call["total"]
    assert all(row["instruction"] and row["dso"] == "libc.so.6" for row in memcpy)

    # Of 8 leaves, one is reached by the first call alone, and one by the second alone.
    branch = rows("annotate", "branch")
    assert [row["total"] for row in branch if row["target"] == "branch"] == [7, 7]
    assert "sink" in {row["target"] for row in branch}
    assert by_line(rows("annotate", "branch", "--lines"), "total") == lines(LEAF=8, RECURSE=8)

    [loop] = json.loads(annotate("fill", "--json"))["loops"]
    assert loop["self"] == 75
    text = annotate("fill")
    assert re.search(rf"Source\n76.9% +app.c:{LINE['OFTEN']} +{re.escape(OFTEN)}", text)
    assert re.search(r"\*at = 7; // POKE  \[poke\]\n19.2% +\w+ +│.* mov +byte ptr", text)
    assert re.search(r"└─ +j\w+ +0x\w+ ↑  loop, 96.2%", text) and "note:" not in text
    assert OFTEN not in annotate("fill", "--json")


def test_a_jump_back_is_no_loop_unless_it_can_repeat_and_data_does_not_hide_code():
    Path("odd.s").write_text("""
        .globl _start; .type _start, @function
        _start: test %eax, %eax; jz unlikely
        again:  dec %ecx
        repeat: jnz again
        done:   ret
        unlikely: inc %eax; jmp done
                .byte 0x48, 0xb8
        hidden: inc %edx; .fill 8, 1, 0x90; ret
        .size _start, . - _start""")
    build(Path("odd.s").resolve(), "-nostdlib", "-static")
    labels = {name: int(at, 16) for at, _, name in
              map(str.split, run("nm", "odd").stdout.splitlines())}
    run("strip", "--discard-all", "odd")
    record_addresses(Path("odd").resolve(), [labels["hidden"]])
    document = json.loads(annotate("_start", "--json"))
    assert [(int(loop["first"], 16), int(loop["last"], 16)) for loop in document["loops"]] == [
        (labels["again"], labels["repeat"])]
    assert [row["instruction"] for row in document["rows"] if row["self"]] == ["inc edx"]


def test_a_long_function_starts_with_its_hottest_part():
    Path("long.s").write_text(".globl _start; _start: .fill 300, 1, 0x90; .size _start, 300")
    build(Path("long.s").resolve(), "-nostdlib", "-static")
    [start] = [each.start for each in symbols("long")]
    record_addresses(Path("long").resolve(), [start + 10, *[start + 250] * 9])
    text = annotate("_start")
    assert re.findall(r"^ *([\d.]+%) +\w+ +nop", text, re.M) == ["90.0%", "10.0%"]
    assert f"({300 - text.count('nop')} more below 0.5%" in text
    whole = annotate("_start", "--min-percent", 0).split(" Code\n")[1]
    assert whole.count("nop") == 300 and whole.index("\n10.0%") < whole.index("\n90.0%")


def test_a_nameless_function_in_a_stripped_file():
    build("annotated.c", output="named")
    [fill] = [each for each in symbols("named") if each.name == "fill"]
    run("strip", "named", "-o", "app")
    record_faults("./app")
    name = f"app+0x{fill.start:x}"
    table = rows("annotate", name)
    assert list(map(address, table)) == [at for at in objdump("app")
                                         if 0 <= at - fill.start < fill.size]
    assert sorted(row["self"] for row in table if row["self"]) == [15, 60]
    assert "no source lines in app" in annotate(name)


def can_keep_build_times():
    try:
        os.setxattr(".", "user.test", b"")
    except OSError:
        return False
    return True


def test_after_a_rebuild_the_code_is_the_old_and_the_new_source_is_left_out():
    record_app()
    before = rows("annotate", "fill")
    Path("old").mkdir()
    shutil.copy("app.c", "old")
    os.utime("old/app.c")
    Path("app.c").write_text(SOURCE.replace("= 1; // OFTEN", "= 9; // EDITED"))
    build(Path("app.c").resolve(), "-g", "-O1")
    assert rows("annotate", "fill") == before
    text = annotate("fill")
    assert "source changed after the build" in text and "EDITED" not in text
    text = annotate("fill", "--stale-source")
    assert "may not fit" in text and "EDITED" in text
    assert "EDITED" not in annotate("fill", "--source-dir", ".")
    text = annotate("fill", "--source-dir", "old")
    assert OFTEN in text and "could not be checked" in text

    shutil.rmtree("cache")
    assert "no instructions for app: file changed" in annotate(rows("report")[0]["symbol"])


def test_an_edit_between_the_build_and_the_recording_is_seen():
    record_app()
    os.utime("app", (LONG_AGO + 10, LONG_AGO + 10))
    record_faults("./app")
    assert OFTEN in annotate("fill")
    os.utime("app.c", (LONG_AGO + 20, LONG_AGO + 20))
    assert OFTEN not in annotate("fill")
    os.remove("app")
    if not can_keep_build_times():
        pytest.skip("this file system has no extended attributes")
    assert "source changed after the build" in annotate("fill")


def test_an_older_file_in_the_sources_place_is_not_taken_for_it():
    record_app()
    os.utime("perf.data", ns=(0, os.stat("app").st_mtime_ns))
    for text, note in [(SOURCE, "could not be checked"), ("int other;\n" * 9, "source changed")]:
        Path("app.c").write_text(text)
        os.utime("app.c", (LONG_AGO, LONG_AGO))
        shown = annotate("fill")
        assert note in shown and "other" not in shown


def test_a_checksum_counts_for_more_than_a_time():
    record_app("-gdwarf-5", compiler="clang")
    os.utime("app.c")
    text = annotate("fill")
    assert OFTEN in text and "note:" not in text
    Path("app.c").write_text(SOURCE.replace("= 1; // OFTEN", "= 9; // OFTEN"))
    os.utime("app.c", (LONG_AGO, LONG_AGO))
    text = annotate("fill")
    assert "is not what was compiled" in text and "OFTEN" not in text


def test_source_is_text_however_it_was_saved_and_only_a_regular_file_is_read():
    saved = SOURCE.encode().replace(b"    ", b"\t").replace(b"\n", b"\r", 2).replace(b"\n", b"\r\n")
    saved = saved.replace(b"// OFTEN", b"// caf\xe9 \x1b[31m").replace(b"POKE", "naïve".encode())
    record_app(source=b"\xef\xbb\xbf" + saved, name="b\udce9\033.c")
    text = annotate("fill", "--lines")
    assert f"b\ufffd\ufffd.c:{LINE['OFTEN']}  {' ' * 18}{OFTEN} // café \ufffd[31m\n" in text
    assert "*at = 7; // naïve  [poke]\n" in text
    os.remove("b\udce9\033.c")
    os.mkfifo("b\udce9\033.c")
    assert "source not found" in annotate("fill")


def test_aarch64_is_read_anywhere():
    unpack("aarch64")
    Path("root/bin").mkdir(parents=True)
    shutil.copy(TESTS / "recordings/bare_aarch64", "root/bin")
    document = json.loads(annotate("make_calls", "--json", "--symfs", "root"))
    [call] = [row for row in document["rows"] if row["target"] == "with_array"]
    [callee] = [row for row in rows("report", "--symfs", "root") if row["symbol"] == "with_array"]
    assert call["instruction"].startswith("bl ") and call["total"] == callee["total"]
    [loop] = document["loops"]
    truth = objdump("root/bin/bare_aarch64", "--disassemble=make_calls",
                    tool="aarch64-linux-gnu-objdump")
    assert list(map(address, document["rows"])) == list(truth)
    assert re.match(rf"b\.ne\t{loop['first'][2:]} ", truth[int(loop["last"], 16)])


def test_the_kernel_needs_its_file():
    starts = build_kernel("-static", "-Wl,-e,_text")
    sampled = TEXT + starts["schedule"] - starts["_text"]
    record_kernel([sampled], hex_id=build_id("kernel"))
    [row] = [row for row in rows("annotate", "schedule", "--vmlinux", "kernel") if row["self"]]
    assert (address(row), row["function"], row["line"]) == (starts["schedule"], "set_state", 4)
    assert row["instruction"].startswith("mov ") and row["target"] == "state"
    document = json.loads(annotate(rows("report")[0]["symbol"], "--json"))
    assert [(address(row), row["instruction"]) for row in document["rows"]] == [(sampled, None)]
    assert "--vmlinux" in document["notes"][0]


def test_generated_code_has_weights_lines_and_a_reason():
    Path("script.js").write_text("first();\nsecond();\n")
    mapping = announce(5, 1)
    entries = b"".join(struct.pack("<QII", 0x10000 + offset, line, 0) + b"script.js\0"
                       for offset, line in [(0, 1), (8, 2), (64, 2)])
    bodies = [(2, synthetic.words(0x10000, 3) + entries),
              (0, struct.pack("<IIQQQQ", 5, 5, 0x10000, 0x10000, 64, 0) + b"hot\0" + bytes(64))]
    with open("jit-5.dump", "ab") as dump:
        for kind, body in bodies:
            dump.write(struct.pack("<IIQ", kind, 16 + len(body), 2) + body)
    records = [mapping, synthetic.mmap(5, 0x10000, 4096, "//anon", 1),
               *(synthetic.sample(5, 3, [0x10000 + offset]) for offset in (4, 9, 9, 9))]
    Path("perf.data").write_bytes(synthetic.as_file(records, [monotonic_event()]))
    assert [(address(row), row["instruction"], row["line"], row["self"])
            for row in rows("annotate", "hot")] == [(0x10004, None, 1, 1), (0x10009, None, 2, 3)]
    text = annotate("hot")
    assert "generated as the program ran" in text and re.search("75.0% +script.js:2 +second", text)


def test_events_stand_side_by_side():
    record("-e", "page-faults/period=1/u", "-e", "minor-faults/period=1/u", build("annotated.c"))
    first, second = re.findall(r"\S+-faults[^\s,;]*", unspool("report").stderr)[:2]
    table = rows("annotate", "fill", "-e", first, "-e", second)
    assert sorted((row["events"][first]["self"], row["events"][second]["total"])
                  for row in table if row["self"]) == [(3, 3), (15, 15), (60, 60)]
    assert re.search(r"76.9% +76.9% +\w+ .* mov", annotate("fill", "-e", first, "-e", second))


def test_what_is_no_function_is_refused():
    stage(*APP)
    assert "near matches: parse" in unspool("annotate", "prase", status=1).stderr
    [marker] = [row["symbol"] for row in rows("report") if row["symbol"].startswith("[")]
    assert "has no code" in unspool("annotate", marker, status=1).stderr
    assert "name a function" in unspool("annotate", status=2).stderr


def test_the_page_has_lines_and_their_text_only_on_request():
    record_app(source=SOURCE.replace("// OFTEN", "// </script><img src=x>").encode())
    unspool("flame", "-o", "bare.html")
    assert "often[" not in Path("bare.html").read_text()
    assert "HTML" in unspool("flame", "--source", "-o", "flame.svg", status=2).stderr
    unspool("flame", "--source", "-o", "flame.html")
    assert "#define KEEP" not in Path("flame.html").read_text()
    os.utime("app.c")
    assert "source changed" in unspool("flame", "--source", "-o", "stale.html").stderr
    assert "often[" not in Path("stale.html").read_text()
    assert browse("lines", "flame.html") == [
        f"76.9% | 76.9% | 60 | app.c:{LINE['OFTEN']} | {OFTEN} // </script><img src=x>",
        f"0.0% | 19.2% | 15 | app.c:{LINE['SELDOM']} |     poke(seldom + i * PAGE); // SELDOM",
        f"3.8% | 3.8% | 3 | app.c:{LINE['RARELY']} |     seldom[i * PAGE] = 2; // RARELY"]


@pytest.mark.parametrize("compiler, source, arguments", [
    ("gcc", "annotated.c", [400]), ("g++", "sorting.cc", []), ("rustc", "word_count.rs", [])])
def test_each_instruction_weighs_what_perf_says(compiler, source, arguments):
    need(compiler, "perf", "objdump")
    run(compiler, "-O", "-g", PROGRAMS / source, "-o", "app")
    # At a frequency, the periods of page faults vary.
    event = "page-faults:u" if arguments else "cpu-clock:u"
    perf_record("-e", event, "-F", 10000, "./app", *arguments)
    start, size = (int(number, 16) for number in re.search(
        r" \.text +PROGBITS +(\w+) \w+ (\w+)", run("readelf", "-SW", "app").stdout).groups())
    # Without --asm-raw, perf 6.12 crashes on the Rust program.
    listing = run("perf", "--buildid-dir", os.environ["PERF_BUILDID_DIR"], "annotate", "--stdio",
                  "--show-total-period", "--no-source", "--asm-raw", "--dsos", "app").stdout
    theirs = {int(at, 16): int(weight)
              for weight, at in re.findall(r"^ *([1-9]\d*) +: +([0-9a-f]+):", listing, re.M)
              if 0 <= int(at, 16) - start < size}
    ours = {address(row): row["self"]
            for function in rows("report", "--no-inline")
            if function["dso"] == "app" and function["self"] and "@plt" not in function["symbol"]
            for row in rows("annotate", function["symbol"])
            if row["self"] and row["dso"] == "app"}
    assert ours == theirs != {}
