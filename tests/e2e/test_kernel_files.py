"""Finding, unpacking and checking the files that hold a kernel's ORC tables."""

import os
import platform
import re
from pathlib import Path

import pytest

import synthetic_kernel as k
from harness import fold, is_whole, unspool

pytestmark = pytest.mark.skipif(platform.machine() != "x86_64", reason="assembles x86-64 files")

VMLINUZ = Path(f"root/boot/vmlinuz-{k.RELEASE}")
MODULE = Path(f"root/lib/modules/{k.RELEASE}/kernel/drivers/my-driver.ko")


@pytest.fixture(autouse=True)
def installed_kernel(own_directory):
    for path, contents in (VMLINUZ, k.vmlinux()), (MODULE, k.module()):
        path.parent.mkdir(parents=True)
        path.write_bytes(contents)
    Path("perf.data").write_bytes(k.recording())


def script(*options):
    """The addresses of each sample, and the warnings."""
    result = unspool("script", "--symfs", "root", *options)
    return [[int(address, 16) for address in re.findall(r"^\s+(ffffffff\w{8}) ", block, re.M)]
            for block in result.stdout.strip().split("\n\n")], result.stderr


def assert_whole(*options):
    assert script(*options)[0] == [k.CHAIN]
    assert all(map(is_whole, fold("--symfs", "root", *options)))


def assert_stops(frames, reason, *words):
    chains, warnings = script()
    assert chains == [k.CHAIN[:frames]]
    assert [stack[1] for stack in fold("--symfs", "root")] == [f"[incomplete: {reason}]"]
    for word in words:
        assert word in warnings


@pytest.mark.parametrize("compression", k.COMPRESSORS)
def test_compressed_kernel(compression):
    VMLINUZ.write_bytes(k.vmlinuz(k.vmlinux(), compression))
    assert_whole()


@pytest.mark.parametrize("compression", ["gz", "xz", "zst"])
def test_compressed_module(compression):
    MODULE.unlink()
    Path(f"{MODULE}.{compression}").write_bytes(k.COMPRESSORS[compression](k.module()))
    assert_whole()


def test_vmlinux_option():
    VMLINUZ.rename("elsewhere")
    assert_stops(3, "file missing", "--vmlinux")
    assert_whole("--vmlinux", "elsewhere")


def test_another_kernel_is_never_used():
    VMLINUZ.write_bytes(k.vmlinux(build_id=b"\x33" * 20))
    assert_stops(3, "file changed", "33" * 20, k.KERNEL_ID.hex())
    assert "33" * 20 in unspool("fold", "--vmlinux", VMLINUZ, status=1).stderr
    VMLINUZ.with_name(f"vmlinux-{k.RELEASE}").write_bytes(k.vmlinux())
    assert_whole()


def test_another_module_is_never_used():
    MODULE.write_bytes(k.module(build_id=b"\x44" * 20))
    assert_stops(1, "file changed", "44" * 20, k.MODULE_ID.hex())


def test_unknown_format_is_refused_by_name():
    VMLINUZ.write_bytes(k.vmlinux(header=bytes.fromhex("0badc0de")))
    assert "ORC header 0badc0de" in unspool("fold", "--vmlinux", VMLINUZ, status=1).stderr


@pytest.mark.parametrize("compression", k.COMPRESSORS)
def test_kernel_that_was_cut_short(compression):
    VMLINUZ.write_bytes(k.vmlinuz(k.vmlinux(), compression)[:-100])
    assert_stops(3, "file missing", "damaged")


@pytest.mark.parametrize("compression", ["gz", "xz"])
def test_kernel_that_unpacks_beyond_the_limit(compression):
    VMLINUZ.write_bytes(k.vmlinuz(k.vmlinux() + bytes(40 << 20), compression))
    assert_stops(3, "file missing", "damaged")


def test_fifo_is_not_opened():
    MODULE.unlink()
    os.mkfifo(MODULE)
    assert_stops(1, "file missing", "not a regular file")


def test_module_counts_only_while_it_is_loaded():
    Path("perf.data").write_bytes(k.recording(
        k.kernel_layout(), k.stack_copy(1), k.sample(1),
        k.kernel_layout(2), k.module_layout(2), k.stack_copy(2), k.sample(2),
        k.kernel_layout(3), k.stack_copy(3), k.sample(3)))
    assert script()[0] == [k.CHAIN[:1], k.CHAIN, k.CHAIN[:1]]


def test_copy_of_a_lost_sample_is_not_given_to_the_next():
    Path("perf.data").write_bytes(k.recording(
        k.kernel_layout(), k.module_layout(), k.stack_copy(1, ip=k.TEXT + 20), k.sample(1)))
    assert script()[0] == [k.CHAIN[:1]]
