"""What a recording holds, by every route, and who else can read it."""

import gzip
import json
import os
import re
import struct
from collections import Counter
from pathlib import Path

import pytest

from harness import (UNSPOOL, build, fold, is_whole, need, need_sampling, perf_record, record, run,
                     share, unspool, warnings_in)
from known_chains import ANY, MAIN, assert_chain
from recording import beneath, need_kernel_access, ordinary_user, stat, weights

SECRET = "Zq8w-hunter2"
SQL = ("create table t as with recursive c(x) as (select 1 union all select x + 1 from c "
       "limit 400000) select hex(randomblob(8)) h from c; create index i on t(h)")
PYTHON = "import json\nfor i in range(300): json.dumps([{'a': [i, str(j)]} for j in range(2000)])"
REAL_PROGRAMS = {
    "sqlite3": ["sqlite3", ":memory:", SQL],
    "python3": ["/usr/bin/python3", "-c", PYTHON],
    "g++": ["g++", "-O2", "-c", "-xc++", "-include", "regex", "/dev/null"],
}


@pytest.fixture
def last_calls():
    return build("last_calls.c", "-falign-functions=1", "-fno-reorder-functions")


def own_frames(names):
    own = tuple(name for name in names
                if name in ("_start", "main", "on_signal", "give_up", "never_return"))
    return own if "main" in own else ()  # the dynamic loader has a _start too


def our_chains(path="perf.data"):
    chains = Counter()
    for stack, count in fold("-i", path, "--no-inline").items():
        chains[own_frames(stack)] += count
    del chains[()]
    return chains


def addresses_in(script):
    """The number of frames in each sample of `perf script` or `unspool script`."""
    return sorted(len(re.findall(r"^\t *[0-9a-f]+ (?!\[incomplete)", block, re.M))
                  for block in script.strip().split("\n\n"))


def perfs_chains(*arguments, **options):
    need("perf")
    result = run("perf", "script", "--no-inline", "-F", "tid,ip,sym", *arguments, **options)
    assert "out of order" not in result.stderr and "unknown" not in result.stderr.lower()
    chains = Counter(own_frames(reversed(block.split()))
                     for block in result.stdout.strip().split("\n\n"))
    del chains[()]
    return chains


@pytest.mark.parametrize("flags", [[], ["-z"], ["-e", "cpu-clock,page-faults"], ["-c", "500000"]])
def test_perf_names_the_same_callers(last_calls, flags):
    record(*flags, last_calls)
    chains = our_chains()
    assert chains["_start", "main", "on_signal"] > 50
    assert chains["_start", "main", "give_up", "never_return"] > 50
    if "-e" in flags:
        for stack, count in fold("-e", "page-faults", "--no-inline").items():
            chains[own_frames(stack)] += count
        del chains[()]
    assert perfs_chains() == chains


def test_perf_shows_every_frame_and_names_the_kernels():
    need("perf")
    need_kernel_access()
    record("dd", "if=/dev/zero", "of=/dev/null", "bs=1M", "count=3000")
    script = run("perf", "script", "--no-inline").stdout
    assert addresses_in(script) == addresses_in(unspool("script", "--no-inline").stdout)
    assert script.count(" vfs_read+") == beneath(fold(), "vfs_read_[k]") > 0


def test_perf_unwinds_a_raw_recording(last_calls):
    record("--raw", last_calls)
    chain = "_start", "main", "give_up", "never_return"
    assert perfs_chains()[chain] == pytest.approx(our_chains()[chain], rel=0.05)


@pytest.mark.parametrize("flags", [["-o", "-"], ["-z", "-o", "/dev/stdout"]])
def test_a_pipe_carries_the_recording_and_not_the_commands_output(last_calls, flags):
    result = record(*flags, "sh", "-c", f"echo greetings; {last_calls}", text=False)
    assert b"greetings" in result.stderr and b"greetings" not in result.stdout
    assert not Path("perf.data").exists()
    Path("piped").write_bytes(result.stdout)
    chains = our_chains("piped")
    assert chains["_start", "main", "on_signal"] > 50
    with open("piped") as pipe:
        assert perfs_chains("-i", "-", stdin=pipe) == chains


@pytest.mark.threads
def test_record_feeds_a_view_directly(last_calls):
    need_sampling()
    result = run("bash", "-o", "pipefail", "-c",
                 f"{UNSPOOL} record -o - {last_calls} | {UNSPOOL} fold -i -")
    assert ";main;give_up;never_return" in result.stdout and not warnings_in(result.stderr)


@pytest.mark.parametrize("is_converted", [False, True])
def test_samply_shows_the_same_chains(last_calls, is_converted):
    need("samply", "addr2line")
    if is_converted:  # samply reads neither pipe mode nor compressed records, not even perf's
        stream = record("-z", "-o", "-", last_calls, text=False).stdout
        unspool("unwind", "-i", "-", "-o", "perf.data", input=stream, text=False)
    else:
        record(last_calls)
    run("samply", "import", "--save-only", "-o", "profile.json.gz", "perf.data")
    profile = json.loads(gzip.decompress(Path("profile.json.gz").read_bytes()))
    chains = Counter()
    for thread in profile["threads"]:
        frames, stacks = thread["frameTable"], thread["stackTable"]
        symbols = run("addr2line", "-fe", last_calls,
                      input="\n".join(map(hex, frames["address"]))).stdout.splitlines()[::2]
        files = [profile["libs"][library]["name"] for library in thread["resourceTable"]["lib"]]
        resources = [thread["funcTable"]["resource"][function] for function in frames["func"]]
        is_own = [resource >= 0 and files[resource] == last_calls.name for resource in resources]
        for stack in thread["samples"]["stack"]:
            names = []
            while stack is not None:
                frame = stacks["frame"][stack]
                names += [symbols[frame]] * is_own[frame]
                stack = stacks["prefix"][stack]
            chains[own_frames(reversed(names))] += 1
    del chains[()]
    assert chains == our_chains()


@pytest.mark.parametrize("name", REAL_PROGRAMS)
def test_a_sample_takes_at_most_400_bytes(name):
    need(REAL_PROGRAMS[name][0])
    record("-F", 4000, *REAL_PROGRAMS[name])
    stacks = fold("--no-inline")
    assert share(stacks, is_whole) > 0.99
    assert os.path.getsize("perf.data") <= 400 * sum(stacks.values())


def test_secrets_reach_only_a_raw_recording():
    program = build("secret_holder.c")
    environment = {**os.environ, "PASSWORD": SECRET[::-1]}
    # A stored return address would be one less.
    first_word = struct.unpack("<Q", SECRET[:8].encode())[0]
    traces = [SECRET[1:6].encode(), SECRET[::-1].encode(), struct.pack("<Q", first_word)]
    record("--raw", "-o", "raw.data", program, SECRET, env=environment)
    assert all(trace in Path("raw.data").read_bytes() for trace in traces)

    record(program, SECRET, env=environment)
    unspool("unwind", "-i", "raw.data", "-o", "unwound.data")
    for path in "perf.data", "unwound.data":
        assert any("overwrite_return_address" in stack for stack in fold("-i", path))
        assert not any(trace in Path(path).read_bytes() for trace in traces)


@pytest.mark.parametrize("flags", [[], ["-z"]])
def test_unwind_keeps_stacks_methods_and_reasons(flags):
    record("--raw", "-o", "raw.data", build("secret_holder.c"), SECRET)
    unspool("unwind", *flags, "-i", "raw.data", "-o", "small.data")
    before, after = (unspool("script", "--methods", "-i", path)
                     for path in ("raw.data", "small.data"))
    assert before.stdout == after.stdout and "copy too short" in after.stdout
    assert not warnings_in(after.stderr)
    assert stat("-i", "raw.data") == stat("-i", "small.data")
    assert os.path.getsize("small.data") * 20 < os.path.getsize("raw.data")
    assert "--raw" in unspool("fold", "-i", "small.data", "--unwinder", "libdw", status=1).stderr


def test_stored_and_raw_recordings_end_for_the_same_reasons():
    program = build("secret_holder.c")
    roots = []
    for flags in [], ["--raw"]:
        record("--no-stack-reads", *flags, program, SECRET)
        stacks = fold("--no-inline")
        roots.append({stack[1] for stack in stacks if stacks[stack] > 10})
    assert roots[0] == roots[1] and len(roots[0]) == 3


@pytest.mark.parametrize("flags", [["--call-graph", "dwarf,65528"], ["-g"], []])
def test_unwind_converts_perfs_recordings(last_calls, flags):
    perf_record(*flags, "-F", 999, "-e", "cpu-clock", "-o", "perfs.data", last_calls)
    unspool("unwind", "-i", "perfs.data", "-o", "perf.data")
    assert fold() == fold("-i", "perfs.data")
    assert perfs_chains() == our_chains() or not flags


def test_unwind_in_place_keeps_the_original(last_calls):
    record("--raw", last_calls)
    raw = Path("perf.data").read_bytes()
    unspool("unwind", "-o", "perf.data")
    assert Path("perf.data.old").read_bytes() == raw
    assert fold() == fold("-i", "perf.data.old")


def test_unwind_never_loses_its_input():
    record("--raw", "true")
    record("true")
    before = {path: path.read_bytes() for path in Path().glob("perf.data*")}
    for name in "perf.data.old", "-":
        with open("perf.data.old") as old:
            result = unspool("unwind", "-i", name, "-o", "perf.data", stdin=old, status=2)
        assert "destroy the input" in result.stderr
    assert {path: path.read_bytes() for path in Path().glob("perf.data*")} == before


def test_the_name_of_a_descriptor_is_that_descriptor(last_calls):
    need_sampling()
    run("sh", "-c", f"{UNSPOOL} record -o /dev/stdout sh -c 'echo greetings; {last_calls}' >out")
    assert b"greetings" not in Path("out").read_bytes() and our_chains("out")
    Path("log").write_text("earlier\n")
    run("sh", "-c", f"{UNSPOOL} flame -i out -o /dev/stdout >>log && "
                    f"{UNSPOOL} stat -i out -o /dev/fd/3 3>>log")
    assert re.match("earlier\n.*</svg>.*total", Path("log").read_text(), re.S)
    assert not list(Path().glob("*.old"))


def test_a_fixed_period_weighs_each_sample():
    record("-e", "page-faults", "-c", 370, build("copies.c"))
    [event] = stat()["events"]
    assert event["period_sum"] == 370 * event["samples"]
    assert event["count"] == pytest.approx(370 * (event["samples"] + event["lost"]), rel=0.02)


def test_a_group_is_read_with_its_leaders_samples():
    # A clock as the leader could fall into step with the program's loop.
    result = record("-e", "{page-faults,minor-faults,cpu-clock}:S", "-c", 370, build("copies.c"))
    _, faults, clock = stat()["events"]
    assert faults["period_sum"] == pytest.approx(faults["count"], rel=0.05), result.stderr
    stacks = weights("-e", "minor-faults")
    assert beneath(stacks, "open_album") / sum(stacks.values()) == pytest.approx(0.8, abs=0.05)
    need("perf")
    periods = run("perf", "script", "-G", "-F", "event,period").stdout
    assert sum(map(int, re.findall(r"(\d+) +cpu-clock", periods))) == clock["period_sum"]


def test_an_ordinary_user_gets_whole_user_stacks():
    with ordinary_user() as as_user:
        result = as_user("record", build("last_calls.c"))
        assert "user space only" in result.stderr and "perf_event_paranoid" in result.stderr
        stacks = fold("--no-inline")
        assert share(stacks, is_whole) > 0.98
        # Without debug symbols, the loader's entry has no name.
        assert all(re.match(r"_start$|ld-|\[incomplete: ", stack[1]) for stack in stacks), stacks
        assert_chain(stacks, f"{MAIN}(;{ANY})+", leaf="on_signal")
        assert_chain(stacks, f"{MAIN};give_up", leaf="never_return")
        assert not any(frame.endswith("_[k]") for stack in stacks for frame in stack)


def test_short_processes_are_reported_as_unsampled():
    record("-F", 200, "-e", "cpu-clock", "sh", "-c", "for i in $(seq 600); do /bin/true; done")
    message = unspool("report").stderr
    assert re.search(r"\d\d% of the exact count of cpu-clock went unsampled.*-F", message)
    record("-e", "page-faults", "-c", 370, build("copies.c"))
    assert "unsampled" not in unspool("report").stderr
