"""Writes jitdump files into the directory that it is given."""

import struct
import sys
from pathlib import Path


def record(kind, time, body):
    return struct.pack("<IIQ", kind, 16 + len(body), time) + body


def load(time, address, size, name):
    return record(0, time, struct.pack("<5Q", 0, address, address, size, 0) + name + b"\0\xc3")


def move(time, source, target, size):
    return record(1, time, struct.pack("<6Q", 0, target, source, target, size, 0))


LINES = struct.pack("<3Q2I", 0x1010, 2, 0x1010, 7, 0) + b"a.js\0"
LINES += struct.pack("<Q2I", 0x1020, 8, 0) + b"\xff\0"
UNWINDING = record(4, 1, struct.pack("<3Q", 12, 4, 0) + bytes(12))
RECORDS = (UNWINDING + load(1, 0x1000, 0x20, b"first") + record(2, 2, LINES) +
           load(20, 0x1010, 0x30, b"second") + move(30, 0x1010, 0x1080, 0x30) + record(3, 40, b""))

for flags in (0, 1):
    header = struct.pack("<6I2Q", 0x4A695444, 1, 40, 62, 0, 7, 0, flags)
    Path(sys.argv[1], f"dump{flags}").write_bytes(header + RECORDS)
