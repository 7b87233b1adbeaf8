"""Writes perf.data files by hand, for the shapes that no recorder here produces on demand."""

import struct

IP, TID, TIME, CALLCHAIN, CPU, PERIOD, BRANCH_STACK, REGS_USER, STACK_USER, IDENTIFIER = (
    1 << bit for bit in (0, 1, 2, 5, 7, 8, 11, 12, 13, 16))
INHERIT, EXCLUDE_KERNEL, FREQUENCY, PRECISE_IP, SAMPLE_ID_ALL, DEFER_CALLCHAIN = (
    1 << bit for bit in (1, 5, 10, 15, 18, 38))
BRANCH_USER, BRANCH_ANY, BRANCH_CALL_STACK, BRANCH_HW_INDEX, BRANCH_COUNTERS = (
    1 << bit for bit in (0, 3, 11, 17, 19))
HARDWARE, SOFTWARE = 0, 1
KERNEL, USER, EXACT_IP = 1, 2, 1 << 14
CONTEXT_KERNEL, CONTEXT_USER, CONTEXT_DEFERRED = (2**64 - n for n in (128, 512, 640))


def words(*values):
    return struct.pack(f"<{len(values)}Q", *values)


def padded(text):
    data = text.encode() + b"\0"
    return data + bytes(-len(data) % 8)


def record(kind, body=b"", misc=0):
    return struct.pack("<IHH", kind, misc, 8 + len(body)) + body


ROUND = record(68)


def attr(config=0, flags=SAMPLE_ID_ALL, size=128, extra_fields=0, registers=0x1c0,
         kind=SOFTWARE, branches=0):
    """An event whose samples are as sample() writes them. 0x1c0 is bp, sp and ip."""
    fields = IDENTIFIER | IP | TID | TIME | PERIOD | CALLCHAIN | extra_fields
    head = struct.pack("<IIQQQQQ", kind, size, config, 1, fields, 0, flags)
    mask = words(registers) if extra_fields & REGS_USER else b""
    return (head.ljust(72, b"\0") + words(branches) + mask).ljust(size, b"\0")[:size]


def sideband(kind, body, pid, time, misc=USER):
    return record(kind, body + struct.pack("<iiQQ", pid, pid, time, 1), misc)


def comm(pid, name, time=0, is_exec=False, tid=None):
    body = struct.pack("<ii", pid, tid or pid) + padded(name)
    return sideband(3, body, pid, time, is_exec << 13)


def mmap(pid, start, size, path, time=0, offset=0):
    body = struct.pack("<iiQQQ", pid, pid, start, size, offset) + padded(path)
    return sideband(1, body, pid, time)


def fork(parent, child, time):
    return sideband(7, struct.pack("<iiiiQ", child, parent, child, parent, time), parent, time)


def lost(count, time):
    return sideband(2, words(1, count), 0, time)


def lost_in_all(count):
    """As perf ends a recording, once for each ring that lost anything."""
    return record(13, words(count, 0, 0, 1))


def count(tid, value, enabled=0, running=0, lost=0):
    """The exact count of the first event in one thread, or with a `tid` of -1 in all."""
    payload = struct.pack("<IIiiQQQQ", 0, 0, tid, tid, value, enabled, running, lost)
    return record(65, b"UNSPOOL\0" + struct.pack("<IIQ", 4, len(payload), 9) + payload)


def deferred_chain(pid, time, cookie, chain):
    return sideband(22, words(cookie, len(chain), *chain), pid, time)


def sample(pid, time, user=(), kernel=(), period=1, event=1, cookie=None, tail=b"", tid=None,
           ip=None, misc=None):
    chain = [CONTEXT_KERNEL, *kernel] if kernel else []
    chain += [CONTEXT_USER, *user] if user else []
    chain += [CONTEXT_DEFERRED, cookie] if cookie else []
    body = struct.pack("<QQiiQQ", event, ip or (*kernel, *user)[0], pid, tid or pid, time,
                       period)
    return record(9, body + words(len(chain), *chain) + tail, misc or (KERNEL if kernel else USER))


def stored_sample(pid, time, addresses, is_whole=True, **fields):
    """A chain as unspool stores it. Views take that as it is, whatever the code says."""
    frame_pointers_only, sampled, by_kernel = 12, 0, 5
    runs = [(sampled, 1)] + [(by_kernel, min(255, len(addresses) - start))
                             for start in range(1, len(addresses), 255)]
    tail = b"UNSP" + struct.pack("<BBH", 0 if is_whole else frame_pointers_only, 0, len(runs))
    tail += b"".join(map(bytes, runs))
    return sample(pid, time, addresses, tail=tail + bytes(-len(tail) % 8), **fields)


def compressed(data, kind=81, piece=50):
    """One unfinished zstd frame of raw blocks, cut into records without regard for its contents."""
    stream = struct.pack("<IBB", 0xFD2FB528, 0, 0x50)
    for start in range(0, len(data), 1000):
        block = data[start:start + 1000]
        stream += (len(block) << 3).to_bytes(3, "little") + block
    pieces = [stream[start:start + piece] for start in range(0, len(stream), piece)]
    if kind == 83:
        pieces = [words(len(part)) + part + bytes(-len(part) % 8) for part in pieces]
    return b"".join(record(kind, part) for part in pieces)


def as_pipe(records, attrs=(attr(),)):
    head = b"".join(record(64, each + words(id)) for id, each in enumerate(attrs, 1))
    return b"PERFILE2" + words(16) + head + b"".join(records)


def as_file(records, attrs=(attr(),), data_size=None):
    data = b"".join(records)
    ids = words(*range(1, len(attrs) + 1))
    table = b"".join(each + words(104 + 8 * i, 8) for i, each in enumerate(attrs))
    start = 104 + len(ids)
    sections = words(start, len(table), start + len(table),
                     len(data) if data_size is None else data_size, 0, 0)
    return b"PERFILE2" + words(104, len(attrs[0]) + 16) + sections + bytes(32) + ids + table + data
