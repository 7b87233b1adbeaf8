"""Call frame information in its rarer forms. Analysis must not have to stand in for any of them."""

import json

import pytest
from harness import build, record, run, unspool

NO_EH_FRAME = ["-g", "-fno-asynchronous-unwind-tables", "-fno-unwind-tables"]


def assert_unwound_by_cfi(program):
    record("-e", "page-faults:u", "-c", "37", program)
    frames = json.loads(unspool("check", "--json").stdout)["methods"]
    assert frames["cfi"] > 4 * frames["sampled"] > 1000
    assert frames["analysis"] + frames["frame pointer"] < 0.01 * frames["cfi"]


@pytest.mark.parametrize("compression", ["zlib", "zlib-gnu"])
def test_compressed_debug_frame(compression):
    # objcopy leaves a section alone that would not shrink, so the program gets more functions.
    with open("more.c", "w") as more:
        more.writelines(f"int f{n}(void) {{ return {n}; }}\n" for n in range(100))
    program = build("copies.c", "more.c", *NO_EH_FRAME)
    run("objcopy", f"--compress-debug-sections={compression}", program)
    sections = run("readelf", "-SW", program).stdout.splitlines()
    assert any(".zdebug_frame" in line or ".debug_frame" in line and " C " in line
               for line in sections)
    assert_unwound_by_cfi(program)


def test_eh_frame_in_a_file_without_section_headers():
    program = build("copies.c")
    image = bytearray(program.read_bytes())
    image[0x28:0x30] = bytes(8)  # e_shoff
    image[0x3c:0x40] = bytes(4)  # e_shnum and e_shstrndx
    program.write_bytes(image)
    assert_unwound_by_cfi(program)
