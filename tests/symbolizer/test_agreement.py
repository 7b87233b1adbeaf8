"""Compares our inlined calls and lines with llvm-symbolizer's, in a large C++ program."""

import json
import os
import re
from collections import Counter

import pytest

from harness import need, record, run, unspool
from naming import FRAME, debug_path, record_addresses, samples

# Questions about a private copy of the list of installed packages. -s only simulates.
WORKLOAD = """
mkdir -p root/var/lib/dpkg root/var/lib/cupt/lists && cp /var/lib/dpkg/status root/var/lib/dpkg
ask() {
    printf '%s\\n' rc libc6 n n n q | cupt -s -o dir=$PWD/root -o cupt::directory=$PWD/root \\
        -o dir::state::status=$PWD/root/var/lib/dpkg/status "$@"
}
for round in $(seq 70); do
    ask search 'lib.*e'; ask search --fse 'and(i, R(depends, Pn(libc6)))'; ask config-dump
    ask show '*'; ask policy '*'; ask rdepends --recurse libc6; ask depends --recurse '*'
    ask why libc6; ask showauto; ask pkgnames; ask help; ask safe-upgrade
    ask satisfy perl-; ask -V -Z -D satisfy zlib1g- 'make | gcc'
done >/dev/null 2>&1; true
"""


def sampled_addresses():
    lines = set(unspool("script", "--no-inline").stdout.splitlines())
    addresses = {}
    for address, _, path, *_ in FRAME.findall("\n".join(lines)):
        if "cupt" in path:
            addresses.setdefault(path, set()).add(int(address, 16))
    return addresses


def ask_llvm(path, addresses):
    output = run("llvm-symbolizer", "--output-style=JSON", "--no-demangle", f"--obj={path}",
                 input="".join(f"{address:#x}\n" for address in addresses)).stdout
    answers = [json.loads(line)["Symbol"] for line in output.splitlines()]
    frames = [frame for answer in answers for frame in answer]
    bare = (re.sub(r"(\.(cold|part|isra|constprop|lto_priv|localalias)(\.\d+)?)+$", "",
                   frame["FunctionName"]) for frame in frames)
    names = run("c++filt", "--no-verbose", input="\n".join(bare) + "\n").stdout.split("\n")
    for frame, name in zip(frames, names):
        frame["name"] = name
    return answers


def is_same_function(ours, theirs):
    # Where there is no linkage name, llvm-symbolizer leaves out the scopes.
    return ours.function == theirs["name"] or ours.function.endswith("::" + theirs["name"])


def is_same_line(ours, theirs):
    return ours.line == theirs["Line"] and (
        not ours.line or os.path.normpath(ours.file) == os.path.normpath(theirs["FileName"]))


def without_pieces(frames):
    """Drops each piece that gcc split off a function and inlined back, as we mean to."""
    kept = []
    for frame in frames:
        if kept and frame["Line"] == frame["StartLine"] == kept[-1]["StartLine"] and (
                kept[-1]["name"] == frame["name"] or
                re.search(rf"(^|::){re.escape(kept[-1]['name'])}(\(|$)", frame["name"])):
            kept[-1] = {**kept[-1], "name": frame["name"]}
        else:
            kept.append(frame)
    return kept


def name_lambdas(ours, theirs, path, aliases):
    """Gives a bare `operator()` our name, if that is the symbol of code from the same place."""
    def start(frame):
        return frame["StartFileName"], frame["StartLine"]

    for our, their in zip(ours, theirs):
        if their["name"] == "operator()" and our.function in aliases:
            copies = ask_llvm(path, (int(address, 16) for address in aliases[our.function]))
            if start(their) in (start(frames[-1]) for frames in copies):
                their = {**their, "name": our.function}
        yield their


def verdict(ours, theirs, path, aliases):
    if re.search(r"@plt$|\+0x", ours[-1].function) and theirs[-1]["name"] == "_init":
        return "in the PLT, which llvm-symbolizer calls _init"
    joined = without_pieces(theirs)
    if len(ours) != len(joined) or not all(map(is_same_line, ours, joined)):
        return "different"
    if not all(map(is_same_function, ours[:-1], joined)):
        is_lambda = all(map(is_same_function, ours, name_lambdas(ours, joined, path, aliases)))
        return "same, with a lambda under its symbol's name" if is_lambda else "different"
    if not is_same_function(ours[-1], joined[-1]):
        is_alias = aliases.get(ours[-1].function, {1}) & aliases.get(joined[-1]["name"], {2})
        return "same, under another name of that code" if is_alias else "different"
    return "same" if len(joined) == len(theirs) else "same, with a piece joined"


def addresses_by_name(path):
    found = {}
    for line in run("nm", "-C", "--defined-only", path).stdout.splitlines():
        address, _, name = line.split(" ", 2)
        found.setdefault(re.sub(r" \[clone .*", "", name), set()).add(address)
    return found


def test_agreement():
    need("cupt", "llvm-symbolizer", "c++filt")
    if not debug_path("/usr/bin/cupt").exists():
        pytest.skip("cupt-dbg is not installed")
    record("-e", "cpu-clock:u", "-F", "10000", "sh", "-c", WORKLOAD)
    verdicts = Counter()
    for path, addresses in sampled_addresses().items():
        record_addresses(path, addresses)
        assert len({unspool("script", "--lines", f"-j{count}").stdout for count in (1, 5)}) == 1
        aliases = addresses_by_name(debug_path(path))
        for ours, theirs in zip(samples(), ask_llvm(debug_path(path), addresses)):
            kind = verdict(ours, theirs, debug_path(path), aliases)
            verdicts[kind] += 1
            if kind == "different":
                print(f"{path} {ours[0].address:#x}",
                      [(frame.function, frame.file, frame.line) for frame in ours],
                      [(frame["name"], frame["FileName"], frame["Line"]) for frame in theirs],
                      sep="\n  ")
    print(dict(verdicts))
    assert verdicts.total() >= 10000
    assert verdicts["different"] <= verdicts.total() / 1000
