"""Writes seeds for names_fuzz.c: line programs, .dwp files, and a small table of Go's."""

import re
import struct
import sys
from pathlib import Path

from harness import run

SOURCE = "static int twice(int n) { return n + n; }\nint f(int n) { return n ? twice(n) : 1; }"
E_ENTRY = 24
seeds = Path(sys.argv[1])

for version in "45":
    Path("unit.c").write_text(SOURCE)
    run("clang", "-O1", f"-gdwarf-{version}", "-gsplit-dwarf", "-c", "unit.c")
    run("clang", "-shared", "-nostdlib", "unit.o", "-o", "unit.so")
    run("objcopy", "--dump-section", f".debug_line={seeds}/lines-{version}", "unit.so")
    run("llvm-dwp", "unit.dwo", "-o", "unit.dwp")
    unit = re.search(r"dwo_id\W+(0x\w+)", run("llvm-dwarfdump", "unit.o").stdout, re.I)[1]
    package = bytearray(Path("unit.dwp").read_bytes())
    struct.pack_into("<Q", package, E_ENTRY, int(unit, 16))
    (seeds / f"package-{version}").write_bytes(package)

# One function of 16 bytes, whose first 8 are an inlined call. Offsets count from `table`.
Path("go.s").write_text("""
    .section .go.buildinfo, "a"
    .byte 1
    .section .gopclntab, "a"
table: .long 0xfffffff1; .byte 0, 0, 1, 8
    .quad 1, 1, 0x1000, names - table, units - table, files - table, values - table, list - table
names: .asciz "main.f"; .asciz "main.g"
units: .long 0
files: .asciz "f.go"
values: .byte 0, 2, 16, 0, 20, 16, 0, 2, 8, 1, 8, 0
list: .long 0, record - list, 16
record: .long 0, 0, 0, 0, 1, 1, 4, 3, 0, 0; .byte 0, 0, 0, 4; .long 0, 0, 7, -1, -1, -1, 0
tree: .long 0, 7, 8, 0
    .section .noptrdata, "aw"
    .quad table, names; .fill 38, 8, 0; .quad tree
""")
run("clang", "-nostdlib", "-static", "-s", "-Wl,-n", "go.s", "-o", seeds / "go")
