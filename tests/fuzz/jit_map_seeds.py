"""Writes perf map files into the directory that it is given."""

import sys
from pathlib import Path

SEEDS = [
    "#written 0 8 \n1000 20 first\n#written 10 20 \n1010 20 second\n1010 8 third\n",
    "1000 10 first\n1010 20 LazyCompile:*second /app/main.js:3:14\n1008 40 over both\n",
    "\ufeff0x1000\t0x10\tfirst\r\n\r\nfffffffffffffff0 f last\r\n1020 8 half a li",
]

for number, text in enumerate(SEEDS):
    Path(sys.argv[1], f"map{number}").write_bytes(text.encode())
