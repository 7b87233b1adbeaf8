"""Writes seeds for folded_fuzz.c into the directory named."""

import sys
from pathlib import Path

SEEDS = [
    b"app;main;parse_[i];read_[k] 12\napp;[incomplete: bad address];f_[j];[blocked] 3\n",
    b"\xef\xbb\xbf# comment\r\n\r\nmain;work 1001001\r\nmain 9000000000000000000\r\n",
    "main;é 5\n".encode("utf-16"),
    b"void ns::f<int, (1)>(int) const::{lambda(int)#1}::operator()[abi:cxx11](int) 4\n",
    b"<a::B<T> as c::D>::e::<fn() -> u8>;operator<< <char>(x) 40\n",
]
for number, seed in enumerate(SEEDS):
    Path(sys.argv[1], str(number)).write_bytes(seed)
