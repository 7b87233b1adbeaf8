"""Runs shell commands under a real Debian kernel, in QEMU, with no network.

    guest = boot(LINUX_6_12, directory, {"all": "unspool record -a -- sleep 1"})
    fold("-i", guest.step("all") / "perf.data", "--symfs", guest.root)

A boot takes seconds, so a test module boots once, in a fixture, with the steps of all its tests.
"""

import lzma
import platform
import re
import shutil
import subprocess
import tarfile
from dataclasses import dataclass
from pathlib import Path

import pytest

import cross
import debian
from harness import UNSPOOL, need, run


@dataclass(frozen=True)
class Kernel:
    series: str
    architecture: str

    def __str__(self):
        return f"{self.series}-{self.architecture}"

    @property
    def root(self):
        return debian.unpack(self.architecture, rf"linux-image-{re.escape(self.series)}\..*"
                                                rf"-cloud-{self.architecture}-unsigned")

    @property
    def image(self):
        return next(self.root.glob("boot/vmlinuz-*"))

    def module(self, name):
        return next(self.root.rglob(f"{name}.ko*"))

    def module_bytes(self, name):
        path = self.module(name)
        return lzma.decompress(path.read_bytes()) if path.suffix == ".xz" else path.read_bytes()


LINUX_6_1 = Kernel("6.1", "amd64")
LINUX_6_12 = Kernel("6.12", "amd64")
LINUX_6_1_ARM = Kernel("6.1", "arm64")
LINUX_6_12_ARM = Kernel("6.12", "arm64")

MACHINES = {
    "amd64": ("ttyS0", "qemu-system-x86_64", "-machine", "q35", "-cpu", "qemu64"),
    "arm64": ("ttyAMA0", "qemu-system-aarch64", "-machine", "virt", "-cpu", "max,pauth-impdef=on"),
}

INIT = """#!/bin/busybox sh
/bin/busybox --install -s /bin
export PATH=/bin HOME=/root
mount -t proc proc /proc
mount -t sysfs sysfs /sys
mount -t devtmpfs devtmpfs /dev
mount -t tracefs tracefs /sys/kernel/tracing
echo 'user:x:1000:1000::/tmp:/bin/sh' > /etc/passwd
echo 'user:x:1000:' > /etc/group
chmod 1777 /tmp
# Emulation is slow enough for the kernel to lower the sampling rate otherwise.
sysctl -q kernel.perf_cpu_time_max_percent=0
for module in {modules}; do insmod /modules/$module.ko; done
for step in {steps}; do
    mkdir -m 777 /results/$step && cd /results/$step
    sh -e /steps/$step < /dev/null > stdout 2> stderr
    echo $? > status
done
until [ -b /dev/nvme0n1 ]; do sleep 0.1; done
tar -C /results -cf /dev/nvme0n1 . && sync && echo the results are saved
poweroff -f
"""


@dataclass
class Guest:
    kernel: Kernel
    root: Path  # the guest's files, for --symfs
    results: Path

    def step(self, name, status=0):
        """Checks a step's exit status. Returns its directory, which has `stdout` and `stderr`."""
        directory = self.results / name
        assert int((directory / "status").read_text()) == status, (directory / "stderr").read_text()
        return directory


def install(source, target):
    target.parent.mkdir(parents=True, exist_ok=True)
    shutil.copy(source, target)


def install_libraries(program, system, triplet, root):
    """Copies the interpreter and the libraries of a program from `system` into `root`."""
    headers = run("readelf", "--program-headers", "--dynamic", program, status=None).stdout
    directories = [Path("lib", triplet), Path("usr/lib", triplet)]
    paths = [Path(path) for path in re.findall(r"interpreter: /(.*)\]", headers)]
    for name in re.findall(r"Shared library: \[(.*)\]", headers):
        paths += [place / name for place in directories if (system / place / name).exists()][:1]
    for path in paths:
        if not (root / path).exists():
            install(system / path, root / path)
            install_libraries(system / path, system, triplet, root)


def install_programs(kernel, programs, root):
    if kernel.architecture == "arm64":
        unspool, system, triplet = cross.build_unspool(), cross.sysroot(), cross.TRIPLET
    else:
        unspool, system, triplet = UNSPOOL, Path("/"), "x86_64-linux-gnu"
    busybox = next(debian.unpack(kernel.architecture, "busybox-static").rglob("bin/busybox"))
    for program in (busybox, unspool, *programs):
        install(program, root / "bin" / Path(program).name)
        install_libraries(program, system, triplet, root)


def install_kernel(kernel, modules, root):
    install(kernel.image, root / "boot" / kernel.image.name)
    for name in modules:
        module = kernel.module(name)
        install(module, root / module.relative_to(kernel.root))
        (root / "modules" / f"{name}.ko").write_bytes(kernel.module_bytes(name))


def emulate(kernel, directory, cpus, options):
    console, *machine = MACHINES[kernel.architecture]
    with open(directory / "disk", "wb") as disk:
        disk.truncate(2 << 30)
    names = "\n".join(str(path.relative_to(directory / "root"))
                      for path in (directory / "root").rglob("*"))
    run("cpio", "--create", "--format=newc", "--owner=0:0", "--file", directory / "initramfs",
        input=names, cwd=directory / "root")
    log = directory / "console"
    try:
        # With a thread for each CPU, QEMU can run stale code after the kernel has patched itself.
        run(*machine, *options, "-accel", "tcg,thread=single", "-smp", cpus, "-m", 2048,
            "-nodefaults", "-nic", "none", "-display", "none", "-no-reboot",
            "-serial", f"file:{log}", "-drive", "file=disk,format=raw,if=none,id=disk,cache=unsafe",
            "-device", "nvme,drive=disk,serial=0", "-kernel", kernel.image, "-initrd", "initramfs",
            "-append", f"console={console} quiet panic=-1 no_timer_check cryptomgr.notests",
            cwd=directory, timeout=1500)
    except subprocess.TimeoutExpired:
        pytest.fail(f"the guest hangs:\n{log.read_text(errors='replace')}")
    assert b"the results are saved" in log.read_bytes(), log.read_text(errors="replace")
    with tarfile.open(directory / "disk") as results:
        results.extractall(directory / "results")
    (directory / "disk").unlink()
    (directory / "initramfs").unlink()


def boot(kernel, directory, steps, programs=(), modules=(), cpus=2, options=()):
    """Runs each step, a shell script, as root, in order, and in a directory of its own.

    `programs` go into /bin, beside unspool and busybox. `modules` are loaded in the order given.
    `su user -c COMMAND` runs a command as an ordinary user. `options` are for QEMU.
    """
    if platform.machine() != "x86_64":
        pytest.skip("the guests are put together on x86-64")
    need(MACHINES[kernel.architecture][1], "cpio", "readelf")
    root = directory / "root"
    for name in "dev etc modules proc results root steps sys tmp".split():
        (root / name).mkdir(parents=True)
    install_programs(kernel, programs, root)
    install_kernel(kernel, modules, root)
    for name, script in steps.items():
        (root / "steps" / name).write_text(script)
    (root / "init").write_text(INIT.format(modules=" ".join(modules), steps=" ".join(steps)))
    (root / "init").chmod(0o755)
    emulate(kernel, directory, cpus, options)
    return Guest(kernel, root, directory / "results")
