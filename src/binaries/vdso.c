// SPDX-License-Identifier: GPL-3.0-or-later
// The vDSO has no file: its image comes from a note, a cache, or the running kernel.
#include "binaries/binary.h"
#include "binaries/cache.h"
#include "binaries/elf_file.h"
#include "binaries/vdso32.h"

#include <link.h>
#include <sys/auxv.h>

enum {
    IMAGE_MAX = 48 << 10
};

static int open_own_image(void)
{
    const ElfW(Ehdr) *header = (const void *)getauxval(AT_SYSINFO_EHDR);
    return header ? file_from_bytes(header, header->e_shoff + header->e_shnum * header->e_shentsize)
                  : -1;
}

static int open_image_of_process(const struct file_identity *mapped)
{
    OWNED_FD memory = file_open("/proc/%d/mem", mapped->pid);
    size_t size = MIN(mapped->end - mapped->start, IMAGE_MAX);
    g_autofree uint8_t *image = g_malloc(size);
    if (size < SELFMAG || pread(memory, image, size, mapped->start) != (ssize_t)size ||
        memcmp(image, ELFMAG, SELFMAG) != 0)
        return -1;
    return file_from_bytes(image, size);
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

bool binary_write_vdso_note(struct binary *binary, GByteArray *payload)
{
    OWNED_FD fd = binary_is_vdso(binary) ? binary_open(binary) : -1;
    g_autoptr(GMappedFile) image = fd < 0 ? NULL : g_mapped_file_new_from_fd(fd, false, NULL);
    if (!image || g_mapped_file_get_length(image) > IMAGE_MAX)
        return false;
    uint32_t bits = binary->recorded.is_32_bit_address ? 32 : 64;
    g_byte_array_append(payload, (const void *)&bits, sizeof bits);
    g_byte_array_append(payload, (const void *)g_mapped_file_get_contents(image),
                        g_mapped_file_get_length(image));
    return true;
}

void binaries_read_vdso_note(struct binaries *binaries, struct cursor payload)
{
    struct file_identity identity = {.path = "[vdso]",
                                     .is_32_bit_address = cursor_u32(&payload) == 32};
    struct binary *binary = binaries_intern(binaries, &identity);
    LOCK_FOR_SCOPE(&binary->lock);
    if (binary->vdso_image < 0 && cursor_left(&payload))
        binary->vdso_image = file_from_bytes(payload.at, cursor_left(&payload));
}
