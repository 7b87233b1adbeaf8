"""Writes seeds for cfi_fuzz.c: for each architecture, tables through which a walk finds a root."""

import struct
import sys
from pathlib import Path

HEADER, CODE, FRAMES, BASE, STACK = 0x200, 0x1000, 0x2000, 0x400000, 0x7f000000
# Word size, the columns of sp, fp and the return address, and a small function.
ARCHES = [(8, 7, 6, 16, "554889e5ffd05dc3"), (4, 4, 5, 8, "5589e5ffd05dc3"),
          (8, 31, 29, 30, "fd7bbfa9fd03009100003fd6fd7bc1a8c0035fd6")]


def sized(form, body):
    return struct.pack(form, len(body)) + body


def call_frames(word, sp, fp, column, is_debug_frame):
    programs = [
        [0x41, 0x0e, 2 * word, 0x80 + fp, 2, 0x0a, 0x43, 0x0d, fp, 0x41, 0x0b],  # a prologue
        [0x0f, 7, 0x70 + sp, 0, 0x32, 0x34, 0x1e, 0x22, 0x96,  # expressions
         0x10, fp, 2, 0x70 + sp, 0, 0x16, 3, 5, 0x31, 0x28, 1, 0, 0x06],
        [0x0e, 4 * word],
        [0x07, column],  # a root
    ]
    cie = struct.pack("<i", -is_debug_frame) + b"\1zR\0" + bytes(
        [1, 0x80 - word, column, 1, 3, 0x0c, sp, word, 0x80 + column, 1])
    table, pairs = sized("<I", cie), b""
    for index, program in enumerate(programs):
        start = CODE + 0x40 * index
        pairs += struct.pack("<ii", start - HEADER, FRAMES + len(table) - HEADER)
        link = 0 if is_debug_frame else len(table) + 4
        table += sized("<I", struct.pack("<IIIB", link, start, 0x40, 0) + bytes(program))
    return table, struct.pack("<4BII", 1, 3, 3, 0x3b, FRAMES, len(programs)) + pairs


def go_table():
    header = struct.pack("<IHBB8Q", 0xfffffff0, 0, 1, 8, 1, 0, CODE, 72, 0, 0, 80, 88)
    record = struct.pack("<9I4B", 0, 0, 0, 0, 1, 0, 0, 0, 0, 0, 0, 0, 0)
    return (header + b"main.f\0\0" + bytes([0, 2, 4, 32, 100, 0, 0, 0])
            + struct.pack("<3I", 0, 12, 0x100) + record)


for arch, (word, sp, fp, column, code) in enumerate(ARCHES):
    stack = b"".join((BASE + CODE + 0x44 + 0x40 * (index // 3 % 3)).to_bytes(word, "little")
                     for index in range(24))
    registers = struct.pack("<32Q", *[STACK] * 30, BASE + CODE + 0x84, STACK)
    tables = [(0, *call_frames(word, sp, fp, column, False)),
              (0, call_frames(word, sp, fp, column, False)[0], b""),
              (8, call_frames(word, sp, fp, column, True)[0], b""), (0, go_table(), b""),
              (0, b"", b""), (4, b"", b"")]
    for index, (options, table, header) in enumerate(tables):
        pieces = [table, header, bytes.fromhex(code), stack, registers, bytes.fromhex(code)]
        seed = bytes([arch | options]) + b"".join(sized("<H", piece) for piece in pieces)
        (Path(sys.argv[1]) / f"{arch}-{index}").write_bytes(seed)
