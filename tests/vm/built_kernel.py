"""An x86-64 kernel that walks its stack by frame pointers, as Ubuntu's do and Debian's do not.

It is built from Debian's source, which takes minutes, so the tests use it only on request.
"""

import os
import shutil

import pytest

import debian
from guest import Kernel
from harness import need, run

OPTIONS = """64BIT ACPI ADVISE_SYSCALLS BINFMT_ELF BINFMT_SCRIPT BLK_DEV BLK_DEV_INITRD BLK_DEV_NVME
    BLK_DEV_RAM BLOCK CC_OPTIMIZE_FOR_PERFORMANCE CPU_MITIGATIONS CROSS_MEMORY_ATTACH DEVTMPFS EPOLL
    EVENTFD FILE_LOCKING FUTEX HIGH_RES_TIMERS JUMP_LABEL KALLSYMS KERNEL_GZIP MEMFD_CREATE
    MULTIUSER NET PCI PCI_MSI PERF_EVENTS POSIX_TIMERS PRINTK PROC_FS PROC_KCORE PROC_SYSCTL RETHUNK
    RETPOLINE SERIAL_8250 SERIAL_8250_CONSOLE SHMEM SIGNALFD SLUB SMP SYSFS TIMERFD TMPFS TTY UNIX
    UNWINDER_FRAME_POINTER""".split()
RIVALS = "CC_OPTIMIZE_FOR_SIZE KERNEL_XZ SLOB UNWINDER_GUESS".split()


class BuiltKernel(Kernel):
    @property
    def root(self):
        root = debian.CACHE / f"frame-pointers-{self.series}"
        if not root.exists():
            if not os.environ.get("UNSPOOL_BUILD_KERNELS"):
                pytest.skip("this kernel is built only if UNSPOOL_BUILD_KERNELS is set")
            self.build(root)
        return root

    def build(self, root):
        need("flex", "bison", "bc")
        package = debian.unpack(self.architecture, f"linux-source-{self.series}")
        work = root.with_name("unfinished-kernel")
        work.mkdir(exist_ok=True)
        run("tar", "--strip-components=1", "-xf", next(package.rglob("linux-source-*.tar.xz")),
            cwd=work)
        run("make", "tinyconfig", cwd=work)
        run("scripts/config", *(word for name in OPTIONS for word in ("-e", name)),
            *(word for name in RIVALS for word in ("-d", name)), cwd=work)
        run("make", "olddefconfig", cwd=work)
        run("make", f"-j{os.cpu_count()}", "bzImage", cwd=work, timeout=3600)
        (root / "boot").mkdir(parents=True)
        shutil.copy(work / "arch/x86/boot/bzImage", root / "boot" / "vmlinuz-built")
        shutil.rmtree(work)


LINUX_6_1_FRAME_POINTERS = BuiltKernel("6.1", "amd64")
