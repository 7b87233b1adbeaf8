"""Flame graphs, in a browser and without one, and folded text as their input."""

import subprocess
from pathlib import Path
from xml.etree import ElementTree

import pytest
from harness import UNSPOOL, unspool
from staging import APP, browse, stage

SVG = "{http://www.w3.org/2000/svg}"
FOLDED = "main;parse;copy 40\nmain;parse 20\nmain;render_[i];read_[k] 30\nmain;a b_[j] 10\n"


def boxes(svg):
    """Maps the title of each box that is drawn without the script to its attributes."""
    return {group.find(f"{SVG}title").text: group.find(f"{SVG}rect").attrib
            for group in ElementTree.fromstring(svg).find(f"{SVG}g[@id='boxes']")}


def flame_of(data, *options, status=0):
    Path("stacks.folded").write_bytes(data if isinstance(data, bytes) else data.encode())
    return unspool("flame", "-i", "stacks.folded", *options, status=status)


def test_svg_needs_no_script_to_be_seen():
    stage(*APP, lost=7)
    svg = unspool("flame").stdout
    assert "1,000 samples; 50 incomplete (5.0%), 7 lost" in svg
    drawn = boxes(svg)
    parse, render = drawn["parse (600.0 ms, 60.00%)"], drawn["render (100.0 ms, 10.00%)"]
    assert float(render["x"]) - float(parse["x"]) == pytest.approx(0.6 * 1176, abs=0.2)
    assert parse["y"] == render["y"] and int(parse["y"]) < int(drawn["all (1.00 s, 100.00%)"]["y"])


def test_svg_in_a_browser():
    stage(*APP)
    unspool("flame", "-o", "flame.svg")
    assert set(browse("svg", "flame.svg")) == set(boxes(Path("flame.svg").read_text()))


@pytest.mark.parametrize("scenario", ["mouse", "keyboard"])
def test_page_in_a_browser(scenario):
    stage(*APP, lost=7)
    unspool("flame", "-o", "flame.html")
    browse(scenario, "flame.html")


def test_100000_nodes():
    text = "".join(f"main;branch_{i};twig_{j};leaf_{k} 1\n"
                   for i in range(10) for j in range(100) for k in range(100))
    flame_of(text, "-o", "flame.html")
    assert browse("large", "flame.html") == {"matched": "1.0% matched",
                                             "status": "leaf_0 (1,000, 1.0%)"}
    flame_of(text, "-o", "flame.svg")
    assert browse("large", "flame.svg") == {"matched": "1.0% matched", "boxes": 103}


def test_kinds_of_frame_look_different():
    drawn = boxes(flame_of("f 1\nf_[i] 2\nf_[k] 3\nf_[j] 4\n[incomplete: why];g 5\n").stdout)
    assert len({box["fill"] for title, box in drawn.items() if title[0] in "f["}) == 5


SAVED = {
    "crlf": FOLDED.replace("\n", "\r\n"),
    "cr": FOLDED.replace("\n", "\r"),
    "byte-order mark": "\ufeff" + FOLDED,
    "utf-16": FOLDED.replace("\n", "\r\n").encode("utf-16"),
    "blank lines": "\n" + FOLDED.replace("\n", " \n\t\n"),
    "no last newline": FOLDED.strip(),
    "tabs": FOLDED.replace(" 40", "\t40").replace(" 20", "   20"),
    "comment": "# made by another tool\n" + FOLDED,
    "repeated stacks": FOLDED.replace("copy 40", "copy 15") + "main;parse;copy 25\nmain;idle 0\n",
}


@pytest.mark.parametrize("form", SAVED)
def test_folded_text_reads_alike_however_it_was_saved(form):
    clean = boxes(flame_of(FOLDED).stdout)
    assert "a b (10, 10.00%)" in clean
    assert boxes(flame_of(SAVED[form]).stdout) == clean


@pytest.mark.parametrize("line", ["main;work", "main;work -1", "12", "main 1e99", "main 1,5",
                                  f"main {2**63 - 1}"])
def test_a_bad_line_is_named_and_nothing_is_replaced(line):
    Path("flame.svg").write_text("earlier")
    result = flame_of(f"main 1\n\n{line}\n", "-o", "flame.svg", status=1)
    assert "stacks.folded: line 3: " in result.stderr
    assert Path("flame.svg").read_text() == "earlier"


def test_options_shape_folded_stacks():
    assert set(boxes(flame_of(FOLDED, "--hide", "^copy", "--focus", "parse").stdout)) == {
        f"{name} (60, 100.00%)" for name in ("all", "main", "parse")}
    assert "render (30, 30.00%)" not in boxes(flame_of(FOLDED, "--no-inline").stdout)
    assert "no events, threads or times" in flame_of(FOLDED, "--tid", 1, status=2).stderr
    assert "neither" in flame_of(b"\x7fELF\0\0", status=1).stderr
    assert ".svg or .html" in flame_of(FOLDED, "-o", "flame.png", status=2).stderr


def test_both_kinds_of_input_come_through_pipes():
    stage(*APP)
    direct = boxes(unspool("flame").stdout)
    for command in ("cat perf.data | $0 flame -i -", "$0 flame -i <(cat perf.data)",
                    "mkfifo fifo; cat perf.data >fifo & $0 flame -i fifo"):
        assert boxes(subprocess.check_output(["bash", "-c", command, UNSPOOL])) == direct
    folded = unspool("fold", "--weight", "samples").stdout
    assert "parse (600, 60.00%)" in boxes(unspool("flame", "-i", "-", input=folded).stdout)
