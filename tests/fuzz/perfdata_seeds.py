"""Seeds for perfdata_fuzz.c: recordings made by hand, and by the recorder where it may sample."""

import struct
import sys
from pathlib import Path

import synthetic as s
from harness import unspool

seeds = Path(sys.argv[1])


def code(time, address, contents):
    """A NOTE_CODE of process 10, which is in doubt and contested until the time 9."""
    payload = struct.pack("<iQQQ", 10, address, 9, 9) + contents
    head = b"UNSPOOL\0" + struct.pack("<IIQ", 12, len(payload), time)
    return s.record(65, head + payload + bytes(-len(payload) % 8))


stack = s.words(2, 0x7010, 0x7000, 0x1004, 32, 0, 0, 0x7020, 0x1008, 32)
records = [
    s.comm(10, "app", is_exec=True), s.mmap(10, 0x1000, 0x1000, "//anon"), s.fork(10, 11, 1),
    s.mmap(11, 0x1800, 0x1000, "/bin/app", 2), s.sample(10, 3, [0x1004, 0x1008], [2**63]), s.ROUND,
    s.sample(11, 4, kernel=[2**63], cookie=7), s.deferred_chain(11, 5, 7, [0x1900]), s.lost(3, 6),
    code(6, 0x1000, b"\x55\x50\xff\xd0\x58\x5d\xc3"), code(7, 0x1002, b"\xff\xd0\xff\x23"),
    s.sample(10, 7, [0x1004], event=2, tail=stack),
    s.sample(10, 8, [0x1006], [2**63], event=3, ip=0x1004, misc=s.USER | s.EXACT_IP, tail=stack),
    s.sample(10, 9, [0x1004], event=4, tail=s.words(1, 0, 0x1002, 0x1000, 0)),
]
attrs = [s.attr(flags=s.SAMPLE_ID_ALL | s.DEFER_CALLCHAIN),
         s.attr(2, extra_fields=s.REGS_USER | s.STACK_USER),
         s.attr(kind=s.HARDWARE, extra_fields=s.REGS_USER | s.STACK_USER),
         s.attr(kind=s.HARDWARE, extra_fields=s.BRANCH_STACK,
                branches=s.BRANCH_CALL_STACK | s.BRANCH_HW_INDEX)]
(seeds / "file").write_bytes(s.as_file(records, attrs))
(seeds / "pipe").write_bytes(s.as_pipe(records, attrs))
(seeds / "compressed").write_bytes(s.as_pipe([s.compressed(b"".join(records), 83, 400)], attrs))
for name, *options in (["stored"], ["raw", "--raw"], ["zstd", "-z"], ["data", "-d"]):
    unspool("record", "-e", "page-faults", "-c", "20", "-o", seeds / name, *options, "true",
            status=None)
