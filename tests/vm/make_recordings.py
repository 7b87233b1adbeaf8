"""Makes the small recordings in tests/recordings afresh, in guests."""

import lzma
import shutil
import struct
import tempfile
from pathlib import Path

import cross
from guest import LINUX_6_1, LINUX_6_12, LINUX_6_12_ARM, boot
from harness import TESTS, build, unspool

RECORDINGS = TESTS / "recordings"
RECORD = "unspool record --raw -o -"
SAMPLE, NOTE, PIPE_HEADER_SIZE = 9, 65, 16
NOTE_VDSO, NOTE_KERNEL_STACK = 5, 10


def records(stream):
    offset = PIPE_HEADER_SIZE
    while offset < len(stream):
        kind, _, size = struct.unpack_from("<IHH", stream, offset)
        yield kind, stream[offset:offset + size]
        offset += size


def keep(path, root, landmarks, name):
    """Keeps a few samples beneath each landmark, and not the vDSO, which is the kernel's code."""
    blocks = unspool("script", "-i", path, "--symfs", root).stdout.strip().split("\n\n")
    chosen = set()
    for words in landmarks:
        matches = [i for i, block in enumerate(blocks) if all(word in block for word in words)]
        assert matches, f"no sample has {words}"
        chosen.update(matches[::max(1, len(matches) // 5)][:5])
    stream = path.read_bytes()
    kept, index = [stream[:PIPE_HEADER_SIZE]], 0
    for kind, record in records(stream):
        note = record[16] if kind == NOTE else None
        if index in chosen if kind == SAMPLE or note == NOTE_KERNEL_STACK else note != NOTE_VDSO:
            kept.append(record)
        index += kind == SAMPLE
    (RECORDINGS / f"{name}.data.xz").write_bytes(lzma.compress(b"".join(kept)))


def record_orc(kernel, directory):
    program = build("kernel_work.c", output=directory / "kernel_work")
    step = f"{RECORD} --kernel-stack copy kernel_work 500 /dev/ram0 > perf.data"
    guest = boot(kernel, directory, {"orc": step}, [program], modules=["brd"])
    keep(guest.step("orc") / "perf.data", guest.root,
         [("brd_", "entry_SYSCALL"), ("asm_exc_page_fault", "read_zero"),
          ("rcu_core", "asm_sysvec", "entry_SYSCALL")], f"orc-{kernel.series}")


def record_aarch64(directory):
    program = build("bare_aarch64.c", "-mbranch-protection=standard", "-nostdlib", "-static",
                    "-Wl,-z,max-page-size=4096,-z,norelro", compiler=cross.compiler(),
                    output=directory / "bare_aarch64")
    step = f"{RECORD} -e cycles:u -c 200000 bare_aarch64 > perf.data"
    guest = boot(LINUX_6_12_ARM, directory, {"arm": step}, [program], cpus=1)
    keep(guest.step("arm") / "perf.data", guest.root,
         [("leaf",), ("with_array",), ("make_calls",), ("leaf", "on_signal")], "aarch64")
    shutil.copyfile(program, RECORDINGS / program.name)


if __name__ == "__main__":
    RECORDINGS.mkdir(exist_ok=True)
    for each in LINUX_6_1, LINUX_6_12:
        with tempfile.TemporaryDirectory() as scratch:
            record_orc(each, Path(scratch))
    with tempfile.TemporaryDirectory() as scratch:
        record_aarch64(Path(scratch))
