"""Names of generated code, from perf maps and jitdump files."""

import gzip
import os
import re
import resource
import shutil
import struct
import subprocess
import time
from collections import Counter
from contextlib import ExitStack
from pathlib import Path

import pytest

import synthetic
from harness import (UNSPOOL, build, fold, need, need_sampling, perf_record, record, run, share,
                     unspool)
from naming import functions, need_namespaces, record_faults, samples, warnings
from recording import AS_USER, USER, need_root, recorder, started, users_home, wait_until

BY_TIME = {"first function_[j]": 30, "second function_[j]": 10}
EITHER = {"first function or second function_[j]": 40}


def generated_leaves(*arguments):
    leaves = Counter()
    for stack, count in fold(*arguments).items():
        if stack[-1].endswith("_[j]"):
            leaves[stack[-1]] += count
    return leaves


def test_replaced_code_is_named_by_time():
    record_faults(build("jit_twice.c"))
    os.remove(*Path().glob("jit-*.dump"))
    assert generated_leaves() == BY_TIME

    unspool("archive", "-o", "bundle.tar")
    shutil.rmtree("cache")
    assert generated_leaves() == {"[generated code]_[j]": 40}
    run("tar", "xf", "bundle.tar")
    assert generated_leaves("--symfs", "bundle") == BY_TIME


def monotonic_event():
    attr = bytearray(synthetic.attr(flags=synthetic.SAMPLE_ID_ALL | 1 << 25))
    struct.pack_into("<i", attr, 92, time.CLOCK_MONOTONIC)
    return bytes(attr)


def announce(pid, time, *functions):
    """Writes a jitdump in which each (time, name, writer) lies at 0x10000. Returns its mapping."""
    dump = struct.pack("<IIIIIIQQ", 0x4A695444, 1, 40, 62, 0, pid, 0, 0)
    for written_at, name, writer in functions:
        body = struct.pack("<IIQQQQ", writer, writer, 0x10000, 0x10000, 64, 0)
        body += synthetic.padded(name)
        dump += struct.pack("<IIQ", 0, 16 + len(body), written_at) + body
    path = Path(f"jit-{pid}.dump").resolve()
    path.write_bytes(dump)
    return synthetic.mmap(pid, 0x5000, 4096, str(path), time)


@pytest.mark.parametrize("has_own_dump", [True, False])
def test_child_has_its_parents_code_as_it_was_at_the_fork(has_own_dump):
    parents, childs = [(2, "inherited", 5), (4, "parents_later", 5)], (8, "childs_own", 6)
    records = [announce(5, 1, *parents, *[childs] * (not has_own_dump)),
               synthetic.mmap(5, 0x10000, 4096, "//anon", 1), synthetic.fork(5, 6, 3),
               announce(6, 7, *[childs] * has_own_dump),
               *(synthetic.sample(pid, at, [0x10008]) for pid, at in [(5, 5), (6, 6), (6, 9)])]
    Path("perf.data").write_bytes(synthetic.as_file(records, [monotonic_event()]))
    assert [frames[0].function for frames in samples()] == [
        "parents_later", "inherited", "childs_own"]


def test_names_outlast_the_main_thread():
    record_faults(build("jit_twice.c", "-DMAIN_LEAVES", "-pthread"))
    os.remove(*Path().glob("jit-*.dump"))
    assert generated_leaves() == BY_TIME


def test_jitdump_in_a_recording_of_perfs():
    arguments = "-e", "page-faults:u", "-c", "1", build("jit_twice.c")
    perf_record("-k", "mono", *arguments)
    assert generated_leaves() == BY_TIME
    perf_record(*arguments)
    assert generated_leaves() == EITHER
    assert "-k mono" in unspool("fold").stderr


def test_map_outlives_its_file():
    pid = int(record_faults(build("jit_twice.c"), "map").stdout)
    original = Path(f"/tmp/perf-{pid}.map")
    try:
        original.write_text(original.read_text().replace("function", "of a later process"))
        assert generated_leaves() == EITHER
    finally:
        original.unlink()


def leaves_by_map(text, *times):
    """Of samples at 0x1008. The map is as the recorder's copy has it, with stamps."""
    key = bytes(range(20))
    Path("cache/unspool").mkdir(parents=True)
    Path(f"cache/unspool/{key.hex()}.map").write_text(text)
    payload = struct.pack("<i20s32x", 7, key)
    note = synthetic.record(65, b"UNSPOOL\0" + struct.pack("<IIQ", 8, len(payload), 1) + payload)
    records = [synthetic.mmap(7, 0x1000, 0x1000, "//anon"), note,
               *(synthetic.sample(7, at, [0x1008]) for at in times)]
    Path("perf.data").write_bytes(synthetic.as_file(records, [monotonic_event()]))
    return [frames[0].function for frames in samples()]


def test_line_of_a_map_holds_from_when_it_was_written():
    text = ("#written 10 20 \n1000 10 a\n#written 30 40 \n1000 10 b\n"
            "#written 50 60 \n1000 10 b\n#written 70 80 \n1000 4 beside\n#written 90 a0 \n" +
            "".join(f"1000 10 {name}\n" for name in "cdef"))
    assert leaves_by_map(text, *range(0x8, 0xb0, 0x10)) == [
        "a", "a", "a", "a or b", "b", "b", "b", "b", "c or d or e or others",
        "c or d or e or others", "f"]


def is_copied(name):
    return any(name in copy.read_text() for copy in Path("cache").glob("*/*.map"))


@pytest.mark.parametrize("is_piped", [False, True])
def test_recorder_knows_when_a_map_grew(service, is_piped):
    process, path, extent = service

    def announce_and_await(name):
        with path.open("a") as file:
            file.write(f"{extent} {name}\n")
        wait_until(lambda: is_copied(name))
        times = Path(f"/proc/{process.pid}/stat")
        start = int(times.read_text().split()[13])
        wait_until(lambda: int(times.read_text().split()[13]) > start + 10)  # ticks in user mode

    with ExitStack() as stack:
        recording = stack.enter_context(recorder("-e", "cpu-clock:u", "-p", process.pid,
                                                 *["-o", "-"] * is_piped))
        if is_piped:
            reader = stack.enter_context(subprocess.Popen(
                [UNSPOOL, "fold", "-i", "-"], stdin=recording.stdout, stdout=subprocess.PIPE,
                text=True))
            stack.callback(recording.kill)
        announce_and_await("earlier")
        announce_and_await("later")
        recording.terminate()
        recording.wait(60)
        folded = reader.stdout.read() if is_piped else unspool("fold").stdout
    assert ";earlier_[j] " in folded and ";later_[j] " in folded


def test_map_that_its_writer_buffers(service):
    """A line that is seen in two parts may be older than either look."""
    process, path, extent = service
    path.write_text(f"{extent} earlier\n{extent} la")
    with recorder("-e", "cpu-clock:u", "-p", process.pid) as recording:
        wait_until(lambda: is_copied("earlier"))
        wait_until(lambda: sum(generated_leaves().values()) > 200)
        with path.open("a") as file:
            file.write("ter\n")
        recording.terminate()
        recording.wait(60)
    assert {"earlier or later_[j]"} <= set(generated_leaves()) <= {"earlier or later_[j]",
                                                                   "later_[j]"}


@pytest.mark.parametrize("padding, shift, path", [
    (0, 0, b"a.js"), (0xDEADBEEF, 0x40, b"a.js"), (0, 0, b"\r\xfe\0\0garbage")])
def test_lines_of_a_jitdump(padding, shift, path):
    def entry(kind, time, body):
        return struct.pack("<IIQ", kind, 16 + len(body), time) + body

    def load(time, name):
        return entry(0, time, struct.pack("<5Q", 0, 0x10000, 0x10000, 64, 0) + name + b"\0")

    lines = struct.pack("<QQ", 0x10000, 3) + b"".join(
        struct.pack("<QII", 0x10000 + shift + offset, line, 0) + name + b"\0"
        for offset, line, name in [(4, 7, path), (16, 9, b"\xff"), (32, 2, b"b.js")])
    move = struct.pack("<6Q", 0, 0x10100, 0x10000, 0x10100, 64, 0)
    mapping = announce(5, 1)
    Path("jit-5.dump").write_bytes(
        struct.pack("<6I2Q", 0x4A695444, 1, 40, 62, padding, 5, 0, 0) + entry(2, 1, lines) +
        load(1, b"f") + entry(1, 5, move) + load(7, b"without lines"))
    addresses = 0x10000, 0x1000f, 0x10010, 0x10020, 0x10110, 0x10010
    records = [mapping, synthetic.mmap(5, 0x10000, 4096, "//anon", 1),
               *(synthetic.sample(5, at, [each]) for at, each in enumerate(addresses, 2))]
    Path("perf.data").write_bytes(synthetic.as_file(records, [monotonic_event()]))
    expected = [("", 0), ("a.js", 7), ("a.js", 9), ("b.js", 2), ("a.js", 9), ("", 0)]
    assert [frames[0][-2:] for frames in samples()] == (expected if path == b"a.js"
                                                        else [("", 0)] * 6)


def test_nodes_source_lines():
    need("node")
    Path("lines.js").write_text("""function work(y) {
        for (let i = 0; i < 1000; i++)
            y = Math.pow(y, 0.9) + 2;
        return y;
    }
    while (process.cpuUsage().user < 250000)
        work(1);""")

    def lines_of_calls(*flags):
        record("-e", "cpu-clock:u", "node", "--perf-prof", *flags, "lines.js")
        # In Maglev's code, whose names have a plus, this call has the line of the loop.
        return {frame[-2:] for frames in samples() if "pow" in frames[0].function
                for frame in frames if "work " in frame.function and ":+" not in frame.function}

    assert lines_of_calls("--no-turbo-inlining") - {("", 0)} == {(f"{Path.cwd()}/lines.js", 3)}
    assert lines_of_calls("--no-opt", "--always-sparkplug") == {("", 0)}


def test_map_from_another_time_is_refused():
    pid = int(record_faults(build("jit_twice.c"), "map").stdout)
    shutil.rmtree("cache")
    original = Path(f"/tmp/perf-{pid}.map")
    try:
        assert generated_leaves() == EITHER and not warnings()
        for hours in -1, 1:
            os.utime(original, (0, time.time() + 3600 * hours))
            assert generated_leaves() == {"[generated code]_[j]": 40}
            assert f"{original} was written before or after" in warnings()[0]
    finally:
        original.unlink()


@pytest.fixture
def service():
    """A process that runs generated code; the path of its map; the start of a line for that."""
    with subprocess.Popen([build("jit_service.c")], stdout=subprocess.PIPE, text=True) as process:
        path = Path(f"/tmp/perf-{process.pid}.map")
        yield process, path, process.stdout.readline().strip()
        process.kill()
        path.unlink(missing_ok=True)


def attach(process):
    record("-e", "cpu-clock:u", "-p", process.pid, "--duration", "0.5")


@pytest.mark.parametrize("earlier_map", [None, "10 10 elsewhere\n"])
def test_map_that_is_written_after_the_recording(service, earlier_map):
    process, path, extent = service
    if earlier_map:
        path.write_text(earlier_map)
    attach(process)
    path.write_text(f"{extent} late\n")
    assert set(generated_leaves()) == {"late_[j]"} and not warnings()
    unspool("archive", "-o", "bundle.tar")
    process.kill()
    process.wait()
    assert set(generated_leaves()) == {"late_[j]"} and "could not be checked" in warnings()[0]
    path.unlink()
    run("tar", "xf", "bundle.tar")
    assert set(generated_leaves("--symfs", "bundle")) == {"late_[j]"}


def test_attaching_takes_no_map_of_an_earlier_process(service):
    process, path, extent = service
    path.write_text(f"{extent} stale\n")
    os.utime(path, (0, time.time() - 3600))
    attach(process)
    assert set(generated_leaves()) == {"[generated code]_[j]"}


@pytest.mark.parametrize("runs_as, file_of, is_used", [
    (0, USER, False), (USER, USER + 1, False), (USER, USER, True), (USER, 0, True)])
def test_map_must_be_roots_or_its_users(runs_as, file_of, is_used):
    need_root()
    with users_home(), started(*AS_USER * bool(runs_as), build("jit_service.c")) as process:
        path = Path(f"/tmp/perf-{process.pid}.map")
        try:
            path.write_text(f"{process.stdout.readline().strip()} planted\n")
            os.chown(path, file_of, file_of)
            attach(process)
            assert set(generated_leaves()) == {"planted_[j]" if is_used else "[generated code]_[j]"}
            assert is_used or f"{path} belongs neither to root" in warnings()[0]
        finally:
            path.unlink()


def test_user_of_a_process_that_ends_before_its_samples_are_read():
    """The recorder's pipe is full, so it reads no sample until the process has gone."""
    need_root()
    with users_home():
        service = " ".join([*AS_USER, str(build("jit_service.c"))])
        script = (f"{build('last_calls.c')}; {service} > extent &"
                  " echo $! > pid; read line; kill $!; wait; touch ended")
        with recorder("--raw", "-e", "cpu-clock:u", "-o", "-", "sh", "-c", script) as process:
            wait_until(lambda: Path("extent").exists() and Path("extent").read_text()
                       and Path("pid").exists() and Path("pid").read_text())
            pid = int(Path("pid").read_text())
            path = Path(f"/tmp/perf-{pid}.map")
            try:
                path.write_text(f"{Path('extent').read_text().strip()} theirs\n")
                os.chown(path, USER, USER)
                times = Path(f"/proc/{pid}/stat")
                wait_until(lambda: int(times.read_text().split()[13]) > 30)  # ticks in user mode
                process.stdin.close()
                wait_until(Path("ended").exists)
                Path("perf.data").write_bytes(process.stdout.buffer.read())
            finally:
                path.unlink()
        assert set(generated_leaves()) == {"theirs_[j]"}


def test_map_for_perfs_recording_must_be_roots_or_the_readers():
    need_root()
    pid = int(perf_record("-e", "page-faults:u", "-c", "1", build("jit_twice.c"), "map").stdout)
    path = Path(f"/tmp/perf-{pid}.map")
    try:
        assert generated_leaves() == EITHER
        os.chown(path, USER, USER)
        assert generated_leaves() == {"[generated code]_[j]": 40}
    finally:
        path.unlink()


def test_map_from_another_time_than_perfs_recording_is_doubted():
    pid = int(perf_record("-e", "page-faults:u", "-c", "1", build("jit_twice.c"), "map").stdout)
    path = Path(f"/tmp/perf-{pid}.map")
    try:
        for hours in 0, -1, 1:
            os.utime(path, (0, Path("perf.data").stat().st_mtime + 3600 * hours))
            assert any("could not be checked" in each for each in warnings()) == bool(hours)
    finally:
        path.unlink()


def test_any_number_of_processes_keep_their_names():
    """There are too few descriptors to hold each map open."""
    program, paths = build("jit_service.c"), []
    with ExitStack() as stack:
        processes = [stack.enter_context(started("nice", "-n19", program)) for _ in range(130)]
        stack.callback(lambda: [process.kill() for process in processes])
        for process in processes:
            paths.append(Path(f"/tmp/perf-{process.pid}.map"))
            stack.callback(paths[-1].unlink, missing_ok=True)
            paths[-1].write_text(f"{process.stdout.readline().strip()} of {process.pid}\n")
        limit = 130 * os.cpu_count() + 130 + 6 * os.cpu_count()
        with recorder("--no-thread-counts", "-e", "cpu-clock:u", "-p",
                      ",".join(str(process.pid) for process in processes),
                      preexec_fn=lambda: resource.setrlimit(resource.RLIMIT_NOFILE,
                                                            (limit, limit))) as recording:
            wait_until(lambda: len(list(Path("cache/unspool").glob("*.map"))) == len(processes))
            recording.terminate()
            recording.wait(60)
    assert set(generated_leaves()) == {f"of {process.pid}_[j]" for process in processes}


SECRET = "hunter2"


@pytest.mark.parametrize("name", [f"RegExp:{SECRET}", f"RegExp.> src: '{SECRET}' flags: 'g'"])
def test_text_of_a_regular_expression_is_in_no_output(name):
    Path("root/tmp").mkdir(parents=True)
    Path("root/tmp/perf-7.map").write_text(f"1000 10 {name}\n1010 10 RegExp.prototype.test\n")
    Path("perf.data").write_bytes(synthetic.as_file(
        [synthetic.mmap(7, 0x1000, 0x1000, "//anon"), synthetic.sample(7, 1, [0x1001, 0x1011])]))
    views = [["fold"], ["script"], ["report", "--json"], ["flame", "-o", "out.html"],
             ["flame", "-o", "out.svg"]]
    views += [["export", "--format", form, "-o", "out"]
              for form in ("pprof", "speedscope", "firefox", "callgrind", "dot")]
    for view in views:
        for flags in [], ["--full-names"]:
            output = unspool(*view, *flags, "--symfs", "root", text=False).stdout
            output = output or Path(view[-1]).read_bytes()
            output = gzip.decompress(output) if output.startswith(b"\x1f\x8b") else output
            assert b"RegExp.prototype.test" in output
            assert (SECRET.encode() in output) == bool(flags), view


def test_nodes_regular_expressions_have_no_text():
    need("node")
    script = f"""const pattern = new RegExp("{SECRET}|(a+)+b"), start = process.cpuUsage();
        while (process.cpuUsage(start).user < 300000) pattern.test("a".repeat(16));
        console.log(process.pid)"""
    pid = int(record("-e", "cpu-clock:u", "node", "--perf-basic-prof", "-e", script).stdout)
    Path(f"/tmp/perf-{pid}.map").unlink()
    assert "RegExp_[j]" in generated_leaves() and SECRET not in unspool("fold").stdout
    assert SECRET in unspool("fold", "--full-names").stdout


WITH_FULL_CACHE = """
mkdir cache && mount -t tmpfs -o size=1 - cache && cat /dev/zero > cache/filling
"$1" record -e page-faults:u -c 1 "$2" && "$1" fold --weight samples
"""


def test_full_cache_hides_no_original():
    need_namespaces()
    need_sampling()
    # A user namespace would cost root the large rings that keep it from losing samples.
    flags = "-rm" if run("unshare", "-m", "true", status=None).returncode else "-m"
    result = run("unshare", flags, "sh", "-c", WITH_FULL_CACHE, "sh", UNSPOOL, build("jit_twice.c"))
    assert result.stderr.count("cannot keep a copy of the JIT names") == 1
    assert all(f";{name} {count}\n" in result.stdout for name, count in BY_TIME.items())


CLEAN_MAP = "1000 10 first\n1010 20 second one\n2000 8 third\n"


@pytest.mark.parametrize("text", [
    CLEAN_MAP,
    CLEAN_MAP.replace("\n", "\r\n"),
    "\ufeff" + CLEAN_MAP.replace("\n", "  \n\n \n"),
    "0x1000 0x10 first\n0X1010\t0X20\tsecond one\n  0000000000002000   08 third\n",
    CLEAN_MAP + "2000 8 fou",
    CLEAN_MAP + "2000",
    CLEAN_MAP.rstrip(),
    "1000 8 first\nnonsense\n1ffffffffffffffff 1 too long\n" + CLEAN_MAP,
])
def test_map_as_people_save_it(text):
    Path("root/tmp").mkdir(parents=True)
    Path("root/tmp/perf-7.map").write_bytes(text.encode())
    records = [synthetic.mmap(7, 0x1000, 0x2000, "//anon"), synthetic.fork(7, 8, 1)]
    records += [synthetic.sample(pid, pid, [0x100f, 0x1011, 0x2001, 0x1031]) for pid in (7, 8)]
    Path("perf.data").write_bytes(synthetic.as_file(records))
    assert [functions(frames) for frames in samples("--symfs", "root")] == 2 * [
        ["first", "second one", "third", "[generated code]"]]


SCRIPT = """
function spin(n) { let x = 0; for (let i = 0; i < n; i++) x += Math.sqrt(i); return x; }
function drive() { const end = Date.now() + 700; while (Date.now() < end) spin(100000); }
drive();
console.log(process.pid);
process.stdin.resume();
"""


@pytest.mark.parametrize("flag", ["--perf-basic-prof", "--perf-prof"])
@pytest.mark.parametrize("is_contained", [False, True])
def test_node(flag, is_contained):
    need("node")
    command = ["node", flag, "--interpreted-frames-native-stack", "-e", SCRIPT]
    if is_contained:
        need_namespaces()
        command[:0] = "unshare", "-rmpf", "sh", "-c", 'mount -t tmpfs - /tmp; cd /tmp; "$@"', "sh"
    with recorder("-e", "cpu-clock:u", *command) as process:
        pid = int(process.stdout.readline())
        # A container's files go with it, so it must last until the recorder has caught up.
        wait_until(lambda: "_[j]" in unspool("fold", status=None).stdout)
        process.stdin.close()
        assert process.wait(60) == 0
    if not is_contained:
        Path(f"/tmp/perf-{pid}.map").unlink(missing_ok=True)
    stacks = fold()
    generated = share(stacks, lambda stack: stack[-1].endswith("_[j]"))
    ours = share(stacks, lambda stack: re.search(r"(spin|drive) .*_\[j\]$", stack[-1]))
    assert ours > 0.8 * generated > 0.1
