"""What the tests of names share: frames with their lines, and recordings of chosen addresses."""

import re
from collections import Counter, namedtuple
from pathlib import Path

import pytest

import synthetic
from harness import need, record, run, unspool, warnings_in

Frame = namedtuple("Frame", "address function object file line")
Symbol = namedtuple("Symbol", "start size kind name")

FRAME = re.compile(r"^\t *([0-9a-f]+) (.*)\+0x[0-9a-f]+ \((.*)\)$(?:\n  (.*):(\d+)$)?", re.M)
BASE = 1 << 40


def samples(*arguments, **options):
    """The frames of each sample, innermost first. An inlined frame's object is "inlined"."""
    return parse_script(unspool("script", "--lines", "--full-names", *arguments, **options).stdout)


def parse_script(text):
    return [tuple(Frame(int(address, 16), function, where, file, int(line or 0))
                  for address, function, where, file, line in FRAME.findall(block))
            for block in text.split("\n\n") if block]


def commonest_sample(*arguments, **options):
    """Of those outside libraries, and without addresses, which differ in an unrolled loop."""
    chains = (tuple(frame._replace(address=0) for frame in frames)
              for frames in samples(*arguments, **options) if ".so" not in frames[0].object)
    return Counter(chains).most_common(1)[0][0]


def functions(frames):
    return [frame.function for frame in frames]


def record_faults(*command, **options):
    """Records every page fault, which makes the samples the same on any machine. The programs
    fault so seldom that even a recorder that is kept waiting loses none."""
    return record("-e", "page-faults:u", "-c", "1", *command, **options)


def need_namespaces():
    need("unshare")
    if run("unshare", "-rmnpf", "true", status=None).returncode:
        pytest.skip("this user may not create namespaces")


def warnings(*arguments, **options):
    return warnings_in(unspool("fold", *arguments, **options).stderr)


def build_id(path):
    return re.search(r"Build ID: (\w+)", run("readelf", "-n", path, status=None).stdout)[1]


def debug_path(path):
    """Where a debug package would put the file's debug information."""
    hex_id = build_id(path)
    return Path(f"/usr/lib/debug/.build-id/{hex_id[:2]}/{hex_id[2:]}.debug")


def symbols(path, *flags):
    rows = (line.split() for line in run("nm", "-S", *flags, path).stdout.splitlines())
    return [Symbol(int(row[0], 16), int(row[1], 16), row[2], row[3])
            for row in rows if len(row) == 4]


def record_addresses(path, addresses, recorded_path=None):
    """Writes a perf.data with one sample at each of a file's link-time addresses."""
    offset, start = (int(number, 16) for number in re.search(
        r"LOAD +(\w+) (\w+) .* R E ", run("readelf", "-lW", path).stdout).groups())
    records = [synthetic.mmap(1, BASE, BASE, str(recorded_path or path))]
    records += [synthetic.sample(1, time, [BASE + address - start + offset])
                for time, address in enumerate(addresses, 1)]
    Path("perf.data").write_bytes(synthetic.as_file(records))


def names_at(path, addresses, *arguments):
    record_addresses(path, addresses)
    return [frames[-1].function for frames in samples(*arguments)]
