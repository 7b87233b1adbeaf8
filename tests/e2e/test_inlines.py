"""Inlined calls and source lines, from every form and place of debug information."""

import json
import os
import random
import re
import shutil
import socket
from collections import Counter
from pathlib import Path

import pytest

from harness import PROGRAMS, UNSPOOL, build, fold, need, run, unspool
from naming import (build_id, commonest_sample, debug_path, functions, need_namespaces,
                    parse_script, record_addresses, record_faults, samples, symbols, warnings)

INLINED = [True, True, False, True, False, False, False]
OUTER = ["shop::fill<20>", "::Clerk::work", "shop::open", "main"]


def build_inlined(*flags, compiler="g++", output="inlined"):
    return build("inlined.cc", "-g", *flags, compiler=compiler, output=output)


def own_chain(program):
    """Records the program, and returns the (line, function) pairs that it says it ran."""
    rows = (row.split(" ", 1) for row in record_faults(program).stdout.splitlines())
    return [(int(line), name) for line, name in rows]


def is_named(function, name):
    function = re.sub(r"^<(.*)>::", r"\1::", function)  # as Rust's newer mangling has a type
    return re.search(rf"(^|^int |(?=::)){re.escape(name)}(\(.*\)( const)?)?$", function)


def check_chain(chain, *arguments, source="inlined.cc", inlined=INLINED):
    frames = commonest_sample(*arguments)[:len(chain)]
    assert [frame.line for frame in frames] == [line for line, _ in chain]
    assert all(is_named(frame.function, name) for frame, (_, name) in zip(frames, chain)), frames
    assert [frame.object == "inlined" for frame in frames] == inlined
    assert {frame.file for frame in frames} == {str(PROGRAMS / source)}
    assert warnings(*arguments) == []


def check_only_symbols(*arguments):
    frames = commonest_sample(*arguments)[:len(OUTER)]
    assert all(is_named(frame.function, name) for frame, name in zip(frames, OUTER)), frames


def split_debug_file(program, debug_file):
    Path(debug_file).parent.mkdir(parents=True, exist_ok=True)
    run("objcopy", "--only-keep-debug", program, debug_file)
    run("strip", program)


@pytest.mark.parametrize("form", [
    "g++ -gdwarf-4", "g++ -gdwarf-5", "g++ -flto", "g++ -gsplit-dwarf",
    "g++ -gsplit-dwarf -gdwarf-4", "g++ -gz=zlib", "g++ -gz=zlib-gnu", "g++ -no-pie",
    "g++ -fdebug-types-section", "g++ -fuse-ld=mold", "clang++ -gdwarf-4", "clang++ -gdwarf-5",
    "clang++ -flto -fuse-ld=lld", "clang++ -gsplit-dwarf",
])
def test_form(form):
    compiler, *flags = form.split()
    need(*(f"ld.{linker}" for linker in re.findall(r"-fuse-ld=(\w+)", form)))
    check_chain(own_chain(build_inlined(*flags, compiler=compiler)))


def test_without_aranges():
    program = build_inlined()
    run("objcopy", "--remove-section=.debug_aranges", program)
    check_chain(own_chain(program))


@pytest.mark.threads
@pytest.mark.parametrize("method", ["zlib", "zstd"])
def test_large_compressed_section_is_unpacked_once(method, monkeypatch):
    program = build_inlined()
    run("objcopy", "--dump-section", ".debug_str=strings", program)
    with open("strings", "ab") as strings:
        strings.write(random.Random(0).randbytes(300000).hex().encode() + b"\0")
    run("objcopy", "--update-section", ".debug_str=strings", program)
    if run("objcopy", f"--compress-debug-sections={method}", program, status=None).returncode:
        pytest.skip(f"objcopy cannot compress with {method}")
    chain = own_chain(program)
    check_chain(chain)
    [unpacked] = (entry for entry in Path("cache/unspool").glob("*-section-*")
                  if entry.read_bytes() == Path("strings").read_bytes())
    inode = unpacked.stat().st_ino
    warnings()
    assert unpacked.stat().st_ino == inode

    unpacked.unlink()
    monkeypatch.setenv("UNSPOOL_CACHE_MIB", "0")
    check_chain(chain)
    assert not unpacked.exists()


def test_dwz():
    need("dwz")
    program = build_inlined()
    shutil.copy(program, "twin")
    run("dwz", "--multifile", "common.debug", "--relative", program, "twin")
    chain = own_chain(program)
    check_chain(chain)
    os.remove("common.debug")
    shutil.rmtree("cache")
    os.mkfifo("common.debug")
    [warning] = warnings(timeout=20)
    assert "dwz file is missing" in warning
    check_only_symbols()


@pytest.mark.threads
@pytest.mark.parametrize("form", [
    "g++ -gsplit-dwarf", "g++ -gsplit-dwarf -gdwarf-4", "clang++ -gsplit-dwarf",
    "g++ -gsplit-dwarf -gz=zlib", "g++ dwz", "g++ dwz -r"])
def test_split_and_shared_files_outlive_a_rebuild(form):
    compiler, *flags = form.split()

    def build_with(*extra):
        if flags[0] != "dwz":
            return build_inlined(*flags, *extra, compiler=compiler)
        need("dwz")
        program = build_inlined(*extra)
        twin = shutil.copy(program, "twin")
        run("dwz", *flags[1:], "-m", Path("common").resolve(), program, twin)
        return program

    chain = own_chain(build_with())
    build_with("-O1")
    check_chain(chain)
    unspool("archive", "-o", "bundle.tar")
    shutil.rmtree("cache")
    run("tar", "xf", "bundle.tar")
    check_chain(chain, "--symfs", "bundle")


def test_split_files_are_found_beside_a_program_that_was_moved():
    os.mkdir("built")
    for source in "inlined.cc", "sorting.cc":
        run("g++", "-O2", "-g", "-gsplit-dwarf", "-c", PROGRAMS / source,
            *["-Dmain=unused"] * (source != "inlined.cc"), cwd="built")
    run("g++", "sorting.o", "inlined.o", "-o", "inlined", cwd="built")
    os.rename("built", "moved")
    chain = own_chain("moved/inlined")
    check_chain(chain)
    shutil.rmtree("cache")
    check_chain(chain)


@pytest.mark.parametrize("form", ["dwp g++ -gdwarf-4", "llvm-dwp clang++ -gdwarf-5"])
def test_package_of_split_files_is_read_and_kept(form):
    packer, compiler, version = form.split()
    need(packer, compiler)
    Path("other.cc").write_text("int other(int n) { return n * n; }\n")
    run(compiler, "-O2", version, "-gsplit-dwarf", "-c", "other.cc", PROGRAMS / "inlined.cc")
    run(compiler, "other.o", "inlined.o", "-o", "inlined")
    run(packer, "other.dwo", "inlined.dwo", "-o", "inlined.dwp")
    run("rm", "other.dwo", "inlined.dwo")
    chain = own_chain("./inlined")
    os.rename("inlined.dwp", "aside")
    check_chain(chain)
    unspool("archive", "-o", "bundle.tar")
    shutil.rmtree("cache")
    run("tar", "xf", "bundle.tar")
    check_chain(chain, "--symfs", "bundle")

    [warning] = warnings()
    assert ".dwp or .dwo file is missing" in warning
    os.rename("aside", "inlined.dwp")
    check_chain(chain)


def test_line_0_is_no_line():
    Path("merged.c").write_text("""volatile int a, b;
        int main(int count, char **words) {
            if (count > 1)
                a = count * b;
            else
                a = **words * b;
        }""")
    need("clang", "llvm-symbolizer")
    run("clang", "-O2", "-g", "merged.c", "-o", "merged")
    [main] = (each for each in symbols("merged") if each.name == "main")
    addresses = range(main.start, main.start + main.size)
    lines = re.findall(r":(\d+):\d+$", run("llvm-symbolizer", "-e", "merged",
                                           *map(hex, addresses)).stdout, re.M)
    assert "0" in lines
    record_addresses(Path("merged").resolve(), addresses)
    assert [(bool(frame.file), frame.line) for [frame] in samples()] == [
        (line != "0", int(line)) for line in lines]


def test_c_library_has_lines_if_its_debug_file_is_installed():
    libc = Path(run("gcc", "-print-file-name=libc.so.6").stdout.strip()).resolve()
    if not debug_path(libc).exists():
        pytest.skip("libc6-dbg is not installed")
    record_faults(build("edition.c"))
    start = next(frame for frame in commonest_sample() if "start_call_main" in frame.function)
    assert start.file.endswith("libc_start_call_main.h") and start.line
    assert warnings() == []


def test_rust():
    need("rustc")
    run("rustc", "-O", "-g", PROGRAMS / "inlined.rs")
    check_chain(own_chain("./inlined"), source="inlined.rs", inlined=[True, False, False])


def test_no_inline_gives_the_lines_of_the_outer_functions():
    chain = own_chain(build_inlined())
    outer = [step for step, is_inlined in zip(chain, INLINED) if not is_inlined]
    check_chain(outer, "--no-inline", inlined=[False] * len(outer))


def test_pieces_count_toward_their_function():
    program = build("pieces.c", "-g", "-fno-inline-functions-called-once", "-fipa-cp-clone")
    listing = run("nm", program).stdout
    for piece in ("with_cold_part.cold", "with_constant.constprop", r"with_scalar\S*\.isra",
                  "with_head.part"):
        assert re.search(piece, listing)
    record_faults(program)
    leaves = {stack[-1] for stack in fold() if stack[-1].startswith("with_")}
    assert leaves == {"with_cold_part", "with_constant", "with_scalar", "with_head"}


def test_callers_tells_two_calls_apart():
    first, second = record_faults(build("pieces.c", "-g")).stdout.split()
    rows = json.loads(unspool("callers", "--json", "memcpy").stdout)["rows"]
    totals = {row["site"]: row["total"] for row in rows if row["symbol"] == "copy_twice"}
    assert totals == {f"pieces.c:{first}": pytest.approx(16, abs=1),
                      f"pieces.c:{second}": pytest.approx(4, abs=1)}


@pytest.mark.parametrize("directory", [".", ".debug"])
@pytest.mark.parametrize("id_kind", ["sha1", "none"])
def test_debug_link(directory, id_kind):
    program = build_inlined(f"-Wl,--build-id={id_kind}")
    split_debug_file(program, f"{directory}/inlined.debug")
    run("objcopy", f"--add-gnu-debuglink={directory}/inlined.debug", program)
    chain = own_chain(program)
    check_chain(chain)

    split_debug_file(build("edition.c", "-g", f"-Wl,--build-id={id_kind}"),
                     f"{directory}/inlined.debug")
    check_chain(chain)
    shutil.rmtree("cache")
    assert re.fullmatch(r"inlined\+0x\w+", commonest_sample()[0].function)


def test_debug_file_by_build_id():
    program = build_inlined()
    split_debug_file(program, f"root{debug_path(program)}")
    chain = own_chain(program)
    for top in ("lib", program.parts[1]):
        os.symlink(f"/{top}", f"root/{top}")
    for name in set(os.listdir("/usr/lib")) - {"debug"}:
        os.symlink(f"/usr/lib/{name}", f"root/usr/lib/{name}")
    check_chain(chain, "--symfs", "root")


def test_mini_debug_info():
    need("xz")
    program = build_inlined()
    split_debug_file(program, "mini")
    run("strip", "--strip-debug", "mini")
    run("xz", "mini")
    run("objcopy", "--add-section", ".gnu_debugdata=mini.xz", program)
    record_faults(program)
    check_only_symbols()


def use_server(monkeypatch, port):
    monkeypatch.setenv("DEBUGINFOD_URLS", f"http://127.0.0.1:{port}")
    monkeypatch.setenv("DEBUGINFOD_CACHE_PATH", str(Path("downloads").resolve()))
    monkeypatch.setenv("no_proxy", "127.0.0.1")


# debuginfod listens on every interface, so it gets a network that has only loopback. It would
# pass requests on to the servers that DEBUGINFOD_URLS names, and so to itself.
WITH_DEBUGINFOD = """
    ip link set lo up
    DEBUGINFOD_URLS= debuginfod -p 8002 -d :memory: -F served >server.log 2>&1 &
    trap "kill $!" EXIT
    for attempt in $(seq 300); do
        DEBUGINFOD_CACHE_PATH=$PWD/probe$attempt debuginfod-find debuginfo "$1" >&2 && break
        sleep 0.1
    done
    "$2" script --lines --full-names
"""


def test_debuginfod(monkeypatch):
    need("debuginfod", "debuginfod-find", "ip")
    need_namespaces()
    program = build_inlined()
    split_debug_file(program, "served/inlined.debug")
    lines = [line for line, _ in own_chain(program)]
    use_server(monkeypatch, 8002)
    text = run("unshare", "-rn", "sh", "-c", WITH_DEBUGINFOD, "sh", build_id(program),
               UNSPOOL).stdout
    assert lines in [[frame.line for frame in frames[:len(lines)]] for frames in parse_script(text)]


def test_silent_debuginfod_costs_only_names(monkeypatch):
    record_faults(build("edition.c"))
    monkeypatch.setenv("DEBUGINFOD_TIMEOUT", "1")
    with socket.create_server(("127.0.0.1", 0)) as listener:
        use_server(monkeypatch, listener.getsockname()[1])
        result = unspool("fold", timeout=60)
    assert result.stderr.count("debuginfod timed out") == 1
    assert ";main;first_edition " in result.stdout


def test_stopped_debuginfod_is_named_once(monkeypatch):
    record_faults(build("edition.c"))
    with socket.socket() as deaf:
        deaf.bind(("127.0.0.1", 0))
        use_server(monkeypatch, deaf.getsockname()[1])
        assert sum("debuginfod failed" in line for line in warnings()) == 1


def test_wrong_file_from_debuginfod_is_neither_used_nor_kept(monkeypatch):
    program = build("edition.c", "-g")
    split_debug_file(program, "right")
    record_faults(program)
    served = Path(f"served/buildid/{build_id(program)}/debuginfo")
    split_debug_file(build("edition.c", "-g", "-O1", output="other"), served)
    monkeypatch.setenv("DEBUGINFOD_URLS", Path("served").resolve().as_uri())
    monkeypatch.setenv("DEBUGINFOD_CACHE_PATH", str(Path("downloads").resolve()))
    result = unspool("fold")
    assert "lacks its build id" in result.stderr and "first_edition" not in result.stdout
    os.replace("right", served)
    assert ";main;first_edition " in unspool("fold").stdout


def test_missing_split_file_costs_only_inlines():
    chain = own_chain(build_inlined("-gsplit-dwarf"))
    [split_file] = Path().glob("*.dwo")
    split_file.unlink()
    shutil.rmtree("cache")
    os.mkfifo(split_file)
    [warning] = warnings(timeout=20)
    assert ".dwo file is missing" in warning
    check_only_symbols()
    assert commonest_sample()[3].line == chain[-1][0]


@pytest.mark.parametrize("section", ["info", "abbrev", "line", "rnglists", "str"])
def test_damage_costs_only_its_own_detail(section):
    program = build_inlined()
    record_faults(program)
    listing = run("readelf", "-SW", program).stdout
    offset, size = (int(number, 16) for number in
                    re.search(rf"\.debug_{section} +\w+ +\w+ (\w+) (\w+)", listing).groups())
    intact = program.read_bytes()
    shutil.rmtree("cache")
    for seed in range(10):
        generator = random.Random(seed)
        damaged = bytearray(intact)
        for _ in range(size // 20):
            damaged[offset + generator.randrange(size)] = generator.randrange(256)
        program.write_bytes(damaged)
        assert len(warnings()) <= 1
        outer = [frame for frame in commonest_sample() if frame.object != "inlined"]
        assert all(map(is_named, functions(outer), OUTER))
    program.write_bytes(intact[:offset] + b"\xff" * size + intact[offset + size:])
    assert section == "str" or "damaged" in unspool("script", "--lines").stderr


def test_each_lambda_has_one_name_of_its_own():
    record_faults(build("lambdas.cc", "-g", compiler="g++"))
    faults = Counter()
    for stack, count in fold().items():
        if "touch" in stack:
            faults[stack[stack.index("touch") - 1].removesuffix("_[i]")] += count
    assert {name: round(count, -1) for name, count in faults.items()} == {
        "main::{lambda#2}::operator()": 20, "main::{inlined lambda#2}::operator()": 30,
        "main::{inlined lambda#3}::operator()": 40}
