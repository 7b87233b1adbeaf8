// SPDX-License-Identifier: GPL-3.0-or-later
// Usage: kernel_text START END
// Writes the running kernel's bytes between two addresses, which are in hexadecimal.
#include <elf.h>
#include <fcntl.h>
#include <stdlib.h>
#include <unistd.h>

int main(int argc, char **argv)
{
    int core = open("/proc/kcore", O_RDONLY);
    Elf64_Ehdr header;
    if (argc != 3 || read(core, &header, sizeof header) != sizeof header)
        return 1;
    uint64_t start = strtoull(argv[1], NULL, 16);
    ssize_t size = (ssize_t)(strtoull(argv[2], NULL, 16) - start);
    for (unsigned i = 0; i < header.e_phnum; i++) {
        Elf64_Phdr segment;
        if (pread(core, &segment, sizeof segment, (off_t)(header.e_phoff + i * sizeof segment)) < 0)
            return 1;
        if (segment.p_type != PT_LOAD || start - segment.p_vaddr >= segment.p_filesz)
            continue;
        char *text = malloc(size);
        off_t offset = (off_t)(segment.p_offset + start - segment.p_vaddr);
        int has_failed = pread(core, text, size, offset) != size || write(1, text, size) != size;
        free(text);
        return has_failed;
    }
    return 1;
}
