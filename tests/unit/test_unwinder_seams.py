"""Knowledge of architectures and of runtimes stays in the unwinder's folders for it."""

import re

from harness import TESTS

UNWIND = TESTS.parent / "unwind"
ARCHITECTURES = r"x86|amd64|i[36]86|EM_386|aarch64|arm64|\barm\b|zydis|riscv|ppc64|s390"
# "Go" is also a verb, so it is matched only as a proper name or a prefix.
RUNTIMES = (r"openssl|libgcc|libc\b|musl|boost|sanitizer|python|hotspot|jvm|java|\bv8\b|\bnode\b"
            r"|\blua|goroutine|golang|gopclntab|\bgo_|_go\b|\bgo\.h|(?-i:\bGo\b)")


def sources(folder):
    paths = sorted(folder.rglob("*.[ch]"))
    assert paths
    return paths


def mentions(pattern, paths):
    return [f"{path.relative_to(UNWIND)}:{number}: {line.strip()}" for path in paths
            for number, line in enumerate(path.read_text().splitlines(), 1)
            if re.search(pattern, line, re.IGNORECASE)]


def test_only_arch_names_an_architecture():
    # The example is a caller, and callers name an architecture by the header's list of them.
    paths = [path for path in sources(UNWIND)
             if path.relative_to(UNWIND).parts[0] not in ("arch", "example")]
    found = mentions(ARCHITECTURES + r"|UNSPOOL_ARCH_|arch/registers\.h|arch->id *[=!]=", paths)
    assert [line for line in found
            if not re.fullmatch(r"unspool\.h:\d+: UNSPOOL_ARCH_\w+,", line)] == []


def test_the_walk_and_the_header_name_no_runtime():
    paths = [UNWIND / "unspool.h", UNWIND / "rule.h", *sources(UNWIND / "walk"),
             *sources(UNWIND / "frame")]
    assert mentions(RUNTIMES, paths) == []


def test_each_folder_uses_only_those_before_it():
    order = ["arch", "frame", "module", "tables", "quirks", "lookup", "calls", "walk"]
    for index, folder in enumerate(order[:-1]):
        later = "|".join(order[index + 1:])
        assert mentions(f'#include ".*\\b({later})/', sources(UNWIND / folder)) == []
