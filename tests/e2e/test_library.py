"""libunspool as another project gets it: installed, and found through pkg-config."""

import os
import re
import shlex

import pytest
from harness import BUILD, TESTS, need, run


def make_variable(name):
    return re.search(rf"^{name} = (.*)$", (BUILD / "Makefile").read_text(), re.MULTILINE)[1]


@pytest.fixture(scope="module")
def root(tmp_path_factory):
    need("make")
    directory = tmp_path_factory.mktemp("installed")
    run("make", "-C", BUILD, "install-library", f"DESTDIR={directory}")
    return directory


# The second is the example of release 0.1.0, as programs that were written then use the header.
@pytest.mark.parametrize("source", ["unwind/example/backtrace.c",
                                    "tests/programs/released/backtrace.c"])
def test_the_example_unwinds_its_own_stack(root, source):
    need("pkg-config", "addr2line")
    description, = root.rglob("unspool.pc")
    flags = run("pkg-config", "--cflags", "--libs", description,
                env={**os.environ, "PKG_CONFIG_SYSROOT_DIR": str(root)}).stdout
    # A library that was built with a sanitizer needs a program that was.
    compiler = shlex.split(f"{make_variable('CC')} {make_variable('CFLAGS')}")
    run(*compiler, "-O2", "-fomit-frame-pointer", "-Wall", "-Wextra", "-Werror",
        TESTS.parent / source, *shlex.split(flags), "-o", "backtrace")

    library, = root.rglob("libunspool.so.1")
    output = run("./backtrace", env={**os.environ, "LD_LIBRARY_PATH": str(library.parent)}).stdout
    own_addresses = re.findall(r"^backtrace\+(\w+)", output, re.MULTILINE)
    # The last two lines are for the outermost function, whatever was inlined there.
    names = [run("addr2line", "-fi", "-e", "backtrace", address).stdout.splitlines()[-2]
             for address in own_addresses]
    assert names == ["print_chain", "main", "_start"]
    assert "libc.so.6+" in output
    assert output.endswith("(cfi)\nreached the root\n")


def test_it_exports_what_its_one_header_declares_and_no_more(root):
    need("nm")
    header, = root.rglob("*.h")
    library, = root.rglob("libunspool.so.1")
    code = re.sub(r"//.*", "", header.read_text())
    declared = {f"{name}@@UNSPOOL_0.2" for name in re.findall(r"\b(unspool_\w+)\(", code)}
    symbols = run("nm", "--dynamic", "--defined-only", "--format=just-symbols", library).stdout
    assert set(symbols.split()) - {"UNSPOOL_0.2"} == declared


@pytest.mark.parametrize("compiler, standard", [("gcc", "c99"), ("g++", "c++11")])
def test_the_header_stands_alone(root, compiler, standard):
    need(compiler)
    header, = root.rglob("unspool.h")
    run(compiler, f"-std={standard}", "-Wall", "-Wextra", "-pedantic", "-Werror", "-fsyntax-only",
        header)
