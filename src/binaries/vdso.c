// SPDX-License-Identifier: GPL-3.0-or-later
#include "binaries/vdso.h"

#include "binaries/cache.h"
#include "binaries/elf_file.h"
#include "binaries/vdso32.h"

#include <link.h>
#include <sys/auxv.h>

static int open_own_image(void)
{
    const ElfW(Ehdr) *header = (const void *)getauxval(AT_SYSINFO_EHDR);
    return header ? file_from_bytes(header, header->e_shoff + header->e_shnum * header->e_shentsize)
                  : -1;
}

static int open_image_of_process(const struct file_identity *mapped)
{
    OWNED_FD memory = file_open("/proc/%d/mem", mapped->pid);
    size_t size = MIN(mapped->end - mapped->start, VDSO_IMAGE_MAX);
    g_autofree uint8_t *image = g_malloc(size);
    if (size < SELFMAG || pread(memory, image, size, mapped->start) != (ssize_t)size ||
        memcmp(image, ELFMAG, SELFMAG) != 0)
        return -1;
    return file_from_bytes(image, size);
}

bool binary_is_vdso(const struct binary *binary)
{
    return binary->path[0] == '[' && g_str_equal(binary->path, "[vdso]");
}

const char *binary_bundled_path(const struct binary *binary)
{
    return !binary_is_vdso(binary)              ? binary->path
           : binary->recorded.is_32_bit_address ? "/[vdso32]"
                                                : "/[vdso]";
}

int vdso_search(const struct binary *binary)
{
    const struct binaries *set = binary->set;
    const struct build_id *id = &binary->build_id;
    bool is_running_kernel = set->is_live || set->is_same_release;
    if (set->symfs && !id->size)
        return file_open("%s%s", set->symfs, binary_bundled_path(binary));
    if (binary->recorded.is_32_bit_address) {
        int fd = set->is_live ? open_image_of_process(&binary->recorded) : -1;
        return fd < 0 && is_running_kernel ? vdso32_open() : fd;
    }
    if (!id->size)
        return is_running_kernel ? open_own_image() : -1;
    int fd = file_if_build_id(cache_open(set->symfs, id, "vdso"), id);
    return fd >= 0 ? fd : file_if_build_id(open_own_image(), id);
}
