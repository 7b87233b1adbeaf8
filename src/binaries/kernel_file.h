// SPDX-License-Identifier: GPL-3.0-or-later
// The ELF file within a vmlinux, a vmlinuz or a module, however it is compressed.
#pragma once

#include "base/error.h"
#include "base/guard.h"

#include <libelf.h>

struct kernel_file {
    Elf *elf;
    void *unpacked; // what `elf` lies in, if the file is compressed
    int fd;
};

MUST_CHECK struct error *kernel_file_open(const char *path, struct kernel_file **result);
void kernel_file_free(struct kernel_file *file);
DEFINE_OWNED(kernel_file)
