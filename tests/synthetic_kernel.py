"""A tiny kernel and module with ORC tables, and recordings of their stacks, all made by hand."""

import gzip
import lzma
import struct
from pathlib import Path

import synthetic as s
from harness import run

RELEASE = "6.12.0-test"
HEADER = bytes.fromhex("fe5d32bf")
KERNEL_ID, MODULE_ID = b"\x11" * 20, b"\x22" * 20
TEXT, MODULE, MODULE_COLD = 0xffffffff9a000000, 0xffffffffc0100000, 0xffffffffc0100800
STACK = 0xffffc90000203e00

# The section, the size of the frame, and the entry's other bits. Each holds for 16 bytes.
CALL, END, GAP = 0x205, 0x100, 0
KERNEL_CODE = [(".text", 0, END), (".text", 16, CALL), (".text", 0, GAP)]
MODULE_CODE = [(".text.unlikely", 8, CALL), (".text.unlikely", 0, GAP), (".init.text", 64, CALL),
               (".init.text", 0, GAP), (".text", 24, CALL), (".text", 0, GAP)]

# From the module's cold part, through its text and the kernel, to the end of the stack.
CHAIN = [MODULE_COLD + 4, MODULE + 8, TEXT + 24, TEXT + 8]
FRAMES = s.words(CHAIN[1] + 1, 0, 0, CHAIN[2] + 1, 0, CHAIN[3] + 1)


def assemble(code, header, *flags):
    source = f'.section .orc_header,"a"\n.byte {",".join(map(str, header))}\n'
    for section, size, bits in code:
        source += (f'.section {section},"ax"\n1: .skip 16\n'
                   f'.section .orc_unwind_ip,"a"\n.long 1b - .\n'
                   f'.section .orc_unwind,"a"\n.short {size}, 0, {bits}\n')
    run("gcc", "-xassembler", "-", "-nostdlib", "-no-pie", *flags, "-o", "assembled", input=source)
    return Path("assembled").read_bytes()


def vmlinux(build_id=KERNEL_ID, header=HEADER):
    return assemble(KERNEL_CODE, header, "-static", "-Wl,-n,-e0,-Ttext-segment=0xffffffff81000000",
                    f"-Wl,--build-id=0x{build_id.hex()}")


def module(build_id=MODULE_ID):
    return assemble(MODULE_CODE, HEADER, "-r", f"-Wl,--build-id=0x{build_id.hex()}")


def lz4(data):
    """The legacy format, in two blocks that hold only literals."""
    stream = struct.pack("<I", 0x184c2102)
    for part in data[:100], data[100:]:
        whole, rest = divmod(len(part) - 15, 255)
        block = b"\xf0" + b"\xff" * whole + bytes([rest]) + part
        stream += struct.pack("<I", len(block)) + block
    return stream


def zstd(data):
    """One frame of one raw block."""
    header = struct.pack("<IBI", 0xfd2fb528, 0xa0, len(data))
    return header + (len(data) << 3 | 1).to_bytes(3, "little") + data


COMPRESSORS = {"gz": gzip.compress, "xz": lzma.compress, "zst": zstd, "lz4": lz4}


def vmlinuz(kernel, compression):
    size = b"" if compression == "gz" else struct.pack("<I", len(kernel))
    payload = COMPRESSORS[compression](kernel) + size
    setup = bytearray(1024 + 64)
    setup[0x1f1] = 1
    setup[0x1fe:0x208] = b"\x55\xaa\0\0HdrS\x0f\x02"
    struct.pack_into("<II", setup, 0x248, 64, len(payload))
    return bytes(setup) + payload + b"the decompressor's code"


def note(kind, payload, time):
    head = b"UNSPOOL\0" + struct.pack("<IIQ", kind, len(payload), time)
    return s.record(65, head + payload + bytes(-len(payload) % 8))


def layout(name, build_id, sections, time=0):
    start = sections[".text"]
    payload = s.words(start, start + 0x1000) + b"\x14" + build_id + f"{RELEASE}\0{name}\0".encode()
    payload += b"".join(s.words(at) + f"{section}\0".encode() for section, at in sections.items())
    return note(9, payload, time)


def kernel_layout(time=0):
    return layout("", KERNEL_ID, {".text": TEXT}, time)


def module_layout(time=0):
    return layout("my_driver", MODULE_ID, {".text": MODULE, ".text.unlikely": MODULE_COLD}, time)


def stack_copy(time, ip=CHAIN[0]):
    registers = [0] * 16 + [ip, 0x10, 2, STACK, 0x18]
    return note(10, s.words(*registers, 0) + struct.pack("<II", len(FRAMES), 0) + FRAMES, time)


def sample(time):
    """Of a kernel thread, for which the kernel's own chain has only the sampled address."""
    return s.sample(2, time, kernel=CHAIN[:1])


def recording(*records):
    return s.as_file(records or [kernel_layout(), module_layout(), stack_copy(5), sample(5)])
