"""What a stripped Go program's own table gives, against the DWARF of the same build."""

import os
from pathlib import Path

from harness import PROGRAMS, need, run
from naming import record_addresses, samples, symbols


def frames_at(program, addresses, *arguments):
    record_addresses(Path(program).resolve(), addresses)
    return [[(each.function, each.file, each.line) for each in frames]
            for frames in samples(*arguments)]


def test_stripped_program_has_names_lines_and_inlined_calls(tmp_path_factory):
    need("go")
    cache = tmp_path_factory.getbasetemp() / "go-cache"
    run("go", "build", "-o", "full", PROGRAMS / "inlined.go",
        env={**os.environ, "GOCACHE": str(cache)})
    run("strip", "full", "-o", "stripped")
    addresses = [address for each in symbols("full")
                 if each.name.startswith(("main.", "runtime.mallocgc")) and each.kind in "tT"
                 for address in range(each.start, each.start + each.size, 4)]
    truth = frames_at("full", addresses)
    assert any([name for name, _, _ in frames] ==
               ["main.(*shelf).at", "main.(*shelf).pair", "main.count"] for frames in truth)
    assert frames_at("stripped", addresses) == truth
    assert frames_at("stripped", addresses, "--no-inline") == [frames[-1:] for frames in truth]
