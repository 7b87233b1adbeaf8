"""Builds a program with a given toolchain, single-steps it, and adds up the scores."""

import os
import platform
from bisect import bisect
from collections import Counter, defaultdict
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from itertools import product
from pathlib import Path

import pytest

from harness import BUILD, build, need, run

WITH_BOTH_ADDRESSES = ("both addresses, late registers", "both addresses, early registers")
WITH_EVENTS_ADDRESS = ("event's address, late registers", "event's address, early registers")
CONTESTANTS = ("unspool", "libunwind", "libdw", *WITH_BOTH_ADDRESSES, *WITH_EVENTS_ADDRESS,
               "libdw, late registers")
MUSL_LIBRARIES = Path("/usr/lib/x86_64-linux-musl")
PTRACE_FORBIDDEN = 77
SYSTEM_DEBUG_FILES = Path("/usr/lib/debug")
CAUSES = ("indirect call", "indirect jump", "other")


@dataclass(frozen=True)
class Toolchain:
    compiler: str
    optimisation: str
    linker: str
    linkage: str

    def __str__(self):
        return f"{self.compiler}-{self.optimisation}-{self.linker}-{self.linkage}"

    def build(self, source, *flags, output=None):
        """The program is stripped, and only the truth sees the symbols of its twin. musl has no
        CFI, so there it matters enough to be tried both ways."""
        need(f"ld.{self.linker}", "strip")
        flags = [*flags, f"-fuse-ld={self.linker}", "-lm"]
        flags += ["-O2", "-flto"] if self.optimisation == "LTO" else [f"-{self.optimisation}"]
        flags += {
            "pie": ["-fPIE", "-pie", "-Wl,-z,lazy"],
            "nopie": ["-fno-pie", "-no-pie", "-Wl,-z,lazy"],
            "static": ["-DSTATIC", "-static"],
            "i386": ["-m32", "-fPIE", "-pie", "-Wl,-z,lazy"],
            "musl": ["-DSTATIC", "-static", "-nostdinc", "-isystem/usr/include/x86_64-linux-musl",
                     f"-B{MUSL_LIBRARIES}", f"-L{MUSL_LIBRARIES}", "-nodefaultlibs", "-lc",
                     "-lgcc"],
        }[self.linkage.removesuffix("-unstripped")]
        if "musl" in self.linkage and not MUSL_LIBRARIES.exists():
            pytest.skip("musl is not installed")
        if self.linkage == "i386":
            need_32_bit()
        program = build(source, *flags, compiler=self.compiler, output=output)
        if not self.linkage.endswith("-unstripped"):
            run("strip", "-o", program, program.rename(f"{program}.symbols"))
        return program


# lld cannot read gcc's LTO objects.
MATRIX = [Toolchain(*choice) for choice in product(
    ("gcc", "clang"), ("O0", "O2", "Os", "LTO"), ("bfd", "gold", "lld", "mold"),
    ("pie", "nopie", "static", "musl", "musl-unstripped"))
    if choice[:3] != ("gcc", "LTO", "lld")]


def need_x86_64():
    if platform.machine() != "x86_64":
        pytest.skip("this test is written for x86-64")


def need_32_bit():
    need_x86_64()
    if not Path("/usr/lib32/crt1.o").exists():
        pytest.skip("gcc-multilib is not installed")


def need_gmp():
    if run("pkg-config", "--exists", "gmp", status=None).returncode != 0:
        pytest.skip("libgmp-dev is not installed")


@dataclass(frozen=True)
class TailCall:
    """A distinct pair of a call site and a jump, and at how many steps its frame was due."""

    steps: int
    recovered: int
    by_function: int
    cause: str
    call_site: str
    jump: str

    @property
    def is_recovered(self):
        return 2 * self.recovered > self.steps


class Score:
    def __init__(self):
        self.steps = Counter()  # by contestant, verdict, stop reason and place
        self.tail_calls = []
        self.without_symbols = set()

    def add(self, other):
        self.steps += other.steps
        self.tail_calls += other.tail_calls
        self.without_symbols |= other.without_symbols

    def count(self, contestant, verdict=None):
        return sum(steps for key, steps in self.steps.items()
                   if key[0] == contestant and verdict in (None, key[1]))

    def share(self, contestant, verdict):
        return self.count(contestant, verdict) / self.count(contestant)

    def places(self, contestant, verdict):
        return {key[2:]: steps for key, steps in self.steps.most_common()
                if key[:2] == (contestant, verdict)}

    def table(self):
        lines = [f"{'':33}{'steps':>12}{'whole':>11}{'incomplete':>12}{'wrong':>10}"]
        lines += [f"{name:33}{self.count(name):12,}{self.share(name, 'whole'):11.4%}"
                  f"{self.count(name, 'incomplete'):12,}{self.count(name, 'wrong'):10,}"
                  for name in CONTESTANTS if self.count(name)]
        return "\n".join(lines)

    def assert_recovery(self, least, causes=CAUSES):
        calls = [call for call in self.tail_calls if call.cause in causes]
        assert sum(call.recovered for call in calls) >= least * sum(call.steps for call in calls)

    def tail_call_table(self):
        def row(name, frames, pairs):
            return (f"{name:34}{frames:14,}{frames / all_frames:9.2%}"
                    f"{pairs:10,}{pairs / len(calls):9.2%}")

        calls = self.tail_calls
        all_frames = sum(call.steps for call in calls)
        lines = [f"{'tail calls':34}{'frames':>14}{'':9}{'pairs':>10}",
                 row("true", all_frames, len(calls)),
                 row("recovered", sum(call.recovered for call in calls),
                     sum(call.is_recovered for call in calls)),
                 row("  the function but not its jump", sum(call.by_function for call in calls),
                     sum(2 * call.by_function > call.steps for call in calls))]
        for cause in CAUSES:
            some = [call for call in calls if call.cause == cause]
            lines.append(row(f"recovered: {cause}", sum(call.recovered for call in some),
                             sum(call.is_recovered for call in some)))
            lines.append(row(f"missed: {cause}", sum(call.steps - call.recovered for call in some),
                             sum(not call.is_recovered for call in some)))
        return "\n".join(lines)

    def report(self, most=10):
        """The tables, every wrong chain, and the commonest of the other shortfalls."""
        lines = [self.table(), *([self.tail_call_table()] if self.tail_calls else [])]
        for verdict, limit in (("wrong", None), ("incomplete", most)):
            lines += [f"{steps:10} {verdict}, {reason}: {place}" for (reason, place), steps
                      in list(self.places("unspool", verdict).items())[:limit]]
        for cause in CAUSES:
            missed = Counter()
            for call in self.tail_calls:
                if call.cause == cause:
                    place = f"{call.jump}, called at {call.call_site}"
                    missed[place] += call.steps - call.recovered
            lines += [f"{steps:10} missed, {cause}: {place}"
                      for place, steps in (+missed).most_common(most)]
        if self.without_symbols:
            lines.append(f"Functions taken from FDEs: {' '.join(sorted(self.without_symbols))}")
        return "\n".join(lines)


def file_with_symbols(path, debug_directories):
    notes = run("readelf", "-n", path, status=None).stdout
    build_id = notes.partition("Build ID: ")[2].partition("\n")[0]
    candidates = [Path(f"{path}.symbols"),
                  *(directory / ".build-id" / build_id[:2] / f"{build_id[2:]}.debug"
                    for directory in debug_directories)]
    return next(filter(Path.is_file, candidates), path)


def name_places(path, offsets, debug_directories):
    """Names file offsets by their link-time address and the symbol at or before each."""
    if not Path(path).is_file():
        return {offset: f"{path}+{offset:#x}" if path else "" for offset in offsets}
    loads = [[int(field, 16) for field in line.split()[1:5]]
             for line in run("readelf", "-lW", path).stdout.splitlines() if " LOAD " in line]
    listing = (run("nm", "-n", file_with_symbols(path, debug_directories)).stdout
               or run("nm", "-nD", path).stdout)
    symbols = [(int(fields[0], 16), fields[2]) for fields in map(str.split, listing.splitlines())
               if len(fields) == 3 and fields[1] in "tTwWi"]
    names = {}
    for offset in offsets:
        address = next((offset - start + address for start, address, _, size in loads
                        if start <= offset < start + size), 0)
        index = bisect(symbols, (address + 1,))
        names[offset] = f"{Path(path).name}+{address:#x} {symbols[index - 1][1] if index else '?'}"
    return names


def parse_score(output, debug_directories):
    rows = defaultdict(list)
    for line in output.splitlines():
        kind, *fields = line.split("\t")
        rows[kind].append(fields)
    offsets = defaultdict(set)
    for row in rows["chain"] + rows["tail call"]:
        for path, offset in (row[4:6], row[6:8]):
            offsets[path].add(int(offset))
    names = {path: name_places(path, offsets[path], debug_directories) for path in offsets}

    def places(row):
        return [names[path][int(offset)] for path, offset in (row[4:6], row[6:8])]

    score = Score()
    for row in rows["chain"]:
        last_true, false = places(row)
        place = f"{last_true}, then {false}" if false else last_true
        score.steps[(*row[1:4], place)] += int(row[0])
    score.tail_calls = [TailCall(*map(int, row[:3]), row[3], *places(row))
                        for row in rows["tail call"]]
    score.without_symbols = {Path(path).name for path, in rows["no symbols"]}
    return score


def step(*command, options=(), debug_directories=(), **run_options):
    need_x86_64()
    directories = [*debug_directories, SYSTEM_DEBUG_FILES]
    result = run(BUILD / "tests/truth/step", *options, *(f"-d{each}" for each in directories),
                 *command, status=None, timeout=3600, **run_options)
    if result.returncode == PTRACE_FORBIDDEN:
        pytest.skip("ptrace is not allowed here")
    assert result.returncode == 0, result.stderr
    return parse_score(result.stdout, directories)


def start_selected(request, tmp_path_factory, parameter, work):
    """For a fixture: starts work(value, directory) for each selected value, one to a CPU."""
    chosen = [item.callspec.params[parameter] for item in request.session.items
              if item.originalname == f"test_{parameter}"]
    cpus = os.sched_getaffinity(0)
    pool = ThreadPoolExecutor(len(cpus), initializer=lambda: os.sched_setaffinity(0, {cpus.pop()}))
    yield {each: pool.submit(work, each, tmp_path_factory.mktemp(str(each))) for each in chosen}
    pool.shutdown(cancel_futures=True)


def total_fixture(least_recovered=0, checks_skid=False):
    """Adds up a module's scores. The share is of all tail-call frames; those that no function
    pointer hides have a bound of their own."""
    @pytest.fixture(scope="module")
    def total():
        score = Score()
        yield score
        if score.steps:
            print(f"\nIn all\n{score.report()}")
            score.assert_recovery(0.9, causes=["other"])
            score.assert_recovery(least_recovered)
            if checks_skid:
                assert_skid_is_undone(score)

    return total


def score_hidden_cfi(library, stride, most_wrong=0):
    need_x86_64()
    path = Path("/usr/lib/x86_64-linux-gnu", library)
    if not path.exists():
        pytest.skip(f"{path} is not installed")
    lines = run(BUILD / "tests/truth/hidden_cfi", path, stride, timeout=3600).stdout.splitlines()
    right, declined, wrong = map(int, lines[-1].split()[1::2])
    total = right + declined + wrong
    print(f"\n{library}: {total:,} addresses, {right / total:.3%} right, "
          f"{declined / total:.3%} declined, {wrong / total:.3%} wrong ({wrong})")
    assert wrong / total <= most_wrong, lines
    assert right / total > 0.9


def assert_right(score, toolchain=None):
    assert score.places("unspool", "wrong") == {}
    if toolchain and toolchain.linkage == "musl":  # neither CFI nor symbols
        assert score.share("unspool", "whole") > 0.95
    else:
        assert score.places("unspool", "incomplete") == {}
    assert score.count("unspool", "whole") > 0
    assert_skid_is_undone(score, least_with_both=0.9, least_with_one=0.8)


def assert_skid_is_undone(score, least_with_both=0.95, least_with_one=0.85, most_wrong_with_both=0):
    """The bounds are for a mix of programs. One short build, much of it recursion, may be lower."""
    for contestant in WITH_BOTH_ADDRESSES:
        wrong = score.places(contestant, "wrong")
        assert score.share(contestant, "wrong") <= most_wrong_with_both, wrong
        assert score.share(contestant, "whole") >= least_with_both
    # With one address, some later stacks cannot be told from the event's own.
    for contestant in WITH_EVENTS_ADDRESS:
        assert score.share(contestant, "wrong") < 0.003
        assert score.share(contestant, "whole") >= least_with_one
