"""Writes seeds for analysis_fuzz.c: small libraries, each with the address of one of its calls."""

import re
import struct
import sys
from itertools import product
from pathlib import Path

from harness import run

SOURCE = """
void use(void *);
__attribute__((noreturn)) void stop(void);
__attribute__((noinline)) static int leaf(int n) { return n * n; }
int loops(int n) { int sum = 0; while (n--) { use(&sum); sum += leaf(n); } return sum; }
void grows(int n) { _Alignas(64) char a[64]; char b[n]; use(a); use(b); }
void ends(void (*first)(void)) { first(); stop(); }
__attribute__((noinline)) static void inner(void *p) { use(p); use(p); }
void jumps(char *p) { inner(p + 1); }
"""
EI_PAD = 9

for bits, level, symbols in product(("-m64", "-m32"), ("-O0", "-O2"), ("-s", "-g0")):
    tables = "-f" if (level, symbols) == ("-O2", "-g0") else "-fno-"
    run("clang", bits, level, symbols, "-shared", "-fPIC", "-nostdlib", "-Wl,-n", "-xc", "-",
        f"{tables}asynchronous-unwind-tables", "-o", "seed.so", input=SOURCE)
    listing = run("objdump", "-d", "seed.so").stdout
    for address in re.findall(r"\tcall.*\n *(\w+):", listing)[::2]:
        seed = bytearray(Path("seed.so").read_bytes())
        struct.pack_into("<I", seed, EI_PAD, int(address, 16))
        (Path(sys.argv[1]) / f"{bits[1:]}{level}{symbols}-{address}").write_bytes(seed)
