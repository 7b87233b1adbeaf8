"""The folders of src/ depend on each other as docs/architecture.md says."""

import re

from harness import TESTS

TOP = TESTS.parent


def sources(folder):
    return [(path, path.read_text()) for path in (TOP / "src" / folder).rglob("*.[ch]")]


def documented_folders():
    return re.findall(r"^\| `src/(\w+)/` \|", (TOP / "docs/architecture.md").read_text(), re.M)


def test_a_folder_uses_only_those_above_it():
    folders = documented_folders()
    assert set(folders) == {path.name for path in (TOP / "src").iterdir() if path.is_dir()}
    for position, folder in enumerate(folders):
        for path, text in sources(folder):
            used = set(re.findall(r'^#include "(\w+)/', text, re.M))
            assert used <= {"unwind", *folders[:position + 1]}, path


def test_only_the_commands_write_to_standard_error():
    for folder in set(documented_folders()) - {"cli", "portable"}:
        for path, text in sources(folder):
            assert not re.search(r"\b(stderr|perror|g_printerr)\b", text), path
