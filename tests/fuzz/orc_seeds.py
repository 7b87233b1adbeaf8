"""Seeds for orc_fuzz.c: a kernel, plain and compressed, a module, and the payloads of notes."""

import sys
from pathlib import Path

import synthetic_kernel as k

seeds = Path(sys.argv[1])
(seeds / "vmlinux").write_bytes(k.vmlinux())
(seeds / "module").write_bytes(k.module())
for compression in "lz4", "zst":
    (seeds / compression).write_bytes(k.vmlinuz(k.vmlinux(), compression))
entries = b"".join(k.s.words(address, 3 << 56 | k.CALL << 32 | size)
                   for address, size in zip(k.CHAIN, (8, 24, 16)))
(seeds / "layout").write_bytes(k.module_layout()[32:])
(seeds / "stack").write_bytes(k.stack_copy(1)[32:] + entries)
