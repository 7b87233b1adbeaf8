"""Builds unspool for aarch64, against a sysroot of Debian's arm64 packages.

Debian's cross compiler cannot be installed beside gcc-multilib, so it too is only unpacked.
Run as a script, this prints the path of the program.
"""

import functools
import os
import platform
import re

import pytest

import debian
from harness import BUILD, TESTS, run

TRIPLET = "aarch64-linux-gnu"
DIRECTORY = BUILD / "aarch64"
LIBRARIES = ["libc6", "libbpf", "libcapstone", "libdebuginfod", "libdw", "libelf", "libglib2.0",
             "libiberty", "libjansson", "liblz4", "liblzma", "libpfm4", "libprotobuf-c",
             "libtracefs", "libtraceevent", "libunwind", "libzstd", "libzydis", "zlib1g"]


def sysroot():
    return debian.unpack("arm64", *(re.escape(name) + "-dev" for name in LIBRARIES),
                         with_dependencies=True)


@functools.cache
def tools():
    """Returns a directory with gcc, clang and binutils for aarch64, under the triplet's names."""
    if platform.machine() != "x86_64":
        pytest.skip("the cross compiler runs on x86-64")
    root = debian.unpack("amd64", f"gcc-{TRIPLET}", with_dependencies=True)
    commands = {name: f"{root}/usr/bin/{TRIPLET}-{name}"
                for name in ("ar", "ld", "nm", "objdump", "ranlib", "strip")}
    commands["gcc"] = f"{root}/usr/bin/{TRIPLET}-gcc --sysroot={sysroot()}"
    runtime = next(root.glob(f"usr/lib/gcc-cross/{TRIPLET}/*"))
    commands["clang"] = (f"clang --target={TRIPLET} --sysroot={sysroot()} -fuse-ld=lld "
                         f"-B{runtime} -L{runtime}")
    directory = DIRECTORY / "tools"
    directory.mkdir(parents=True, exist_ok=True)
    for name, command in commands.items():
        wrapper = directory / f"{TRIPLET}-{name}"
        libraries = "" if name == "clang" else f"LD_LIBRARY_PATH={root}/usr/lib/x86_64-linux-gnu "
        wrapper.write_text(f'#!/bin/sh\n{libraries}exec {command} "$@"\n')
        wrapper.chmod(0o755)
    return directory


def compiler(name="gcc"):
    return tools() / f"{TRIPLET}-{name}"


@functools.cache
def build_unspool():
    # An outer make's variables and jobs are for the native build.
    environment = {
        "PATH": f"{tools()}:{os.environ['PATH']}",
        "PKG_CONFIG": "pkg-config",
        "PKG_CONFIG_SYSROOT_DIR": str(sysroot()),
        "PKG_CONFIG_LIBDIR": f"{sysroot()}/usr/lib/{TRIPLET}/pkgconfig:"
                             f"{sysroot()}/usr/share/pkgconfig",
    }
    if not (DIRECTORY / "Makefile").exists():
        run(TESTS.parent / "configure", f"--host={TRIPLET}", f"--with-sysroot={sysroot()}",
            "CFLAGS=-O1 -Werror", cwd=DIRECTORY, env=environment)
    run("make", f"-j{os.cpu_count()}", cwd=DIRECTORY, env=environment, timeout=3000)
    return DIRECTORY / "unspool"


if __name__ == "__main__":
    print(build_unspool())
