"""Recordings whose names, stacks, weights and times a test chooses, and tools to view them."""

import json
import os
import shutil
import struct
from pathlib import Path
from typing import NamedTuple

import pytest
import synthetic as s
from harness import BUILD, TESTS, need, run, unspool

BASE, TEXT, FUNCTION_SIZE = 0x400000, 0x1000, 16
WEB_TOOLS = BUILD / "web-tools" / "node_modules"


class Samples(NamedTuple):
    """`stack` runs from the root, without _start. A frame is a name, or (name, offset)."""
    stack: tuple
    count: int = 1
    period: int = 1000000
    comm: str = "app"
    tid: int = 10
    event: int = 1
    is_whole: bool = True


def raw(text):
    return text.encode(errors="surrogateescape")


def executable(names):
    """An x86-64 program of empty functions, the first of which is its entry."""
    text = b"\xf4" * (FUNCTION_SIZE * len(names))
    strings, symbols = bytearray(b"\0.text\0.symtab\0"), bytearray(24)
    for i, name in enumerate(names):
        symbols += struct.pack("<IBBHQQ", len(strings), 0x12, 0, 1,
                               BASE + TEXT + i * FUNCTION_SIZE, FUNCTION_SIZE)
        strings += raw(name) + b"\0"
    strings += bytes(-len(strings) % 8)
    end = TEXT + len(text)
    sections = [(0,) * 10, (1, 1, 6, BASE + TEXT, TEXT, len(text), 0, 0, 16, 0),
                (7, 2, 0, 0, end, len(symbols), 3, 1, 8, 24),
                (0, 3, 0, 0, end + len(symbols), len(strings), 0, 0, 1, 0)]
    head = b"\x7fELF\2\1\1".ljust(16, b"\0") + struct.pack(
        "<HHIQQQIHHHHHH", 2, 62, 1, BASE + TEXT, 64, end + len(symbols) + len(strings), 0,
        64, 56, 1, 64, 4, 3) + struct.pack("<IIQQQQQQ", 1, 5, 0, BASE, BASE, end, end, 0x1000)
    return (head.ljust(TEXT, b"\0") + text + symbols + strings
            + b"".join(struct.pack("<IIQQQQIIQQ", *section) for section in sections))


def stage(*runs, path="perf.data", lost=0, program=None, events=None, notes=()):
    """Samples are a millisecond apart, in order. Event 1 is cpu-clock, and 2 is page-faults,
    unless `events` maps other names to their attributes."""
    names = {"_start": 0}

    def address(frame):
        name, offset = frame if isinstance(frame, tuple) else (frame, 0)
        return BASE + TEXT + names.setdefault(name, len(names)) * FUNCTION_SIZE + offset

    records, comms, time = [], {}, 0
    for samples in runs:
        if comms.get(samples.tid) != samples.comm:
            comms[samples.tid] = samples.comm
            name = raw(samples.comm).ljust(16, b"\0")
            records.append(s.sideband(3, struct.pack("<ii", 10, samples.tid) + name, 10, time + 1))
        frames = ("_start",) * samples.is_whole + tuple(samples.stack)
        chain = [address(frame) for frame in frames][::-1]
        for _ in range(samples.count):
            time += 1000000
            records.append(s.stored_sample(10, time, chain, samples.is_whole, period=samples.period,
                                           event=samples.event, tid=samples.tid))
    program = Path(program or f"{path}.program").resolve()
    image = executable(list(names))
    program.write_bytes(image)
    start = [s.comm(10, "app"), s.mmap(10, BASE, len(image), str(program))]
    start += [s.record(78, s.words(2, id) + s.padded(name))
              for id, name in enumerate(events or (), 1)]
    records += [s.lost(lost, time)] * bool(lost) + list(notes)
    attrs = list(events.values()) if events else [s.attr(), s.attr(config=2)]
    Path(path).write_bytes(s.as_file(start + records, attrs))
    return path


def stage_namesakes():
    """main spends 1 ms in the work of libx.so, 3 in that of liby.so, and 5 in one by the other."""
    records, at = [s.comm(10, "app")], {}
    for i, (file, name) in enumerate([("libx.so", "work"), ("liby.so", "work"), ("app", "main")]):
        image, start = executable(["_start", name]), BASE * (i + 1)
        Path(file).write_bytes(image)
        records.append(s.mmap(10, start, len(image), str(Path(file).resolve())))
        at[file] = start + TEXT + FUNCTION_SIZE + 1
    records.append(s.sample(10, 1, [at["libx.so"]], period=0))  # as the loader comes first
    for time, files in (1, ["libx.so"]), (3, ["liby.so"]), (5, ["liby.so", "libx.so"]):
        chain = [at[file] for file in (*files, "app")] + [at["app"] - FUNCTION_SIZE]
        records.append(s.stored_sample(10, time, chain, period=time * 1000000))
    Path("perf.data").write_bytes(s.as_file(records))


def rows(*arguments):
    return json.loads(unspool(*arguments, "--json").stdout)["rows"]


def need_web_tools():
    need("node")
    if not (WEB_TOOLS.parent / "stamp").exists():
        pytest.skip("the npm tools are not installed; run 'make web-tools'")


def browse(scenario, *arguments):
    """Plays a scenario of web/browse.cjs in Chromium, and returns its result."""
    need("chromium")
    need_web_tools()
    environment = {**os.environ, "NODE_PATH": str(WEB_TOOLS), "CHROMIUM": shutil.which("chromium")}
    return json.loads(run("node", TESTS / "web" / "browse.cjs", scenario, *arguments,
                          env=environment).stdout)


# One second of cpu-clock in two threads, with recursion and a cut stack; then 370 page faults.
APP = (
    Samples((("main", 1), ("parse", 4), "copy"), 300),
    Samples((("main", 1), ("parse", 8), "copy"), 100),
    Samples((("main", 1), "parse"), 200),
    Samples((("main", 2), "render", "copy"), 100),
    Samples(("render",), 50, is_whole=False),
    Samples(("main",), 50),
    Samples(("work", "walk", "visit", "walk", "walk"), 200, comm="worker", tid=11),
    Samples(("main", "touch"), 10, period=37, event=2),
)
