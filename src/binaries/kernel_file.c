// SPDX-License-Identifier: GPL-3.0-or-later
#include "binaries/kernel_file.h"

#include "binaries/elf_file.h"

#include <elfutils/libdwelf.h>
#include <lz4.h>
#include <zstd.h>

// From the x86 boot protocol.
enum {
    BOOT_SETUP_SECTORS = 0x1f1,
    BOOT_MAGIC = 0x202,
    BOOT_PAYLOAD = 0x248,
    BOOT_SECTOR_SIZE = 512,
};

enum {
    LZ4_LEGACY_MAGIC = 0x184c2102,
    UNPACKED_SIZE_MAX = 1 << 30,
    RATIO_MAX = 1000, // far above that of any real kernel
};

// The compressed kernel within a vmlinuz. The cursor has failed if the file is something else.
static struct cursor find_payload(struct cursor file)
{
    struct cursor sectors = cursor_slice(file, BOOT_SETUP_SECTORS, 1);
    struct cursor magic = cursor_slice(file, BOOT_MAGIC, 4);
    struct cursor place = cursor_slice(file, BOOT_PAYLOAD, 8);
    if (magic.failed || memcmp(magic.at, "HdrS", 4) != 0)
        cursor_fail(&file);
    uint64_t offset = (cursor_u8(&sectors) + 1) * BOOT_SECTOR_SIZE + (uint64_t)cursor_u32(&place);
    return cursor_slice(file, offset, cursor_u32(&place));
}

// liblz4 decodes the blocks of the legacy format, but not its framing.
static bool unpack_lz4(struct cursor packed, char *unpacked, size_t size)
{
    size_t done = 0;
    cursor_u32(&packed);
    while (cursor_left(&packed)) {
        struct cursor block = cursor_split(&packed, cursor_u32(&packed));
        int added = LZ4_decompress_safe((const char *)block.at, unpacked + done,
                                        (int)cursor_left(&block), (int)(size - done));
        if (added < 0)
            return false;
        done += added;
    }
    return done == size;
}

// Takes LZ4 and zstd, which libdw cannot be relied on to read.
static void unpack(struct kernel_file *file, struct cursor contents)
{
    struct cursor payload = find_payload(contents), packed = contents;
    uint64_t size = ZSTD_getFrameContentSize(contents.at, cursor_left(&contents));
    if (!payload.failed) {
        packed = cursor_split(&payload, cursor_left(&payload) - sizeof(uint32_t));
        size = cursor_u32(&payload);
    }
    struct cursor start = packed;
    uint32_t magic = cursor_u32(&start);
    if (size > MIN(UNPACKED_SIZE_MAX, RATIO_MAX * cursor_left(&packed)) ||
        (magic != LZ4_LEGACY_MAGIC && magic != ZSTD_MAGICNUMBER))
        return;
    file->unpacked = g_malloc(size + 1);
    if (magic == LZ4_LEGACY_MAGIC
            ? unpack_lz4(packed, file->unpacked, size)
            : ZSTD_decompress(file->unpacked, size, packed.at, cursor_left(&packed)) == size)
        file->elf = elf_memory(file->unpacked, size);
}

struct error *kernel_file_open(const char *path, struct kernel_file **result)
{
    OWNED(kernel_file) *file = g_new0(struct kernel_file, 1);
    file->fd = file_open("%s", path);
    if (file->fd < 0)
        return error_new("%s is missing, not readable, or not a regular file", path);

    elf_version(EV_CURRENT);
    g_autoptr(GMappedFile) mapped = g_mapped_file_new_from_fd(file->fd, false, NULL);
    if (mapped)
        unpack(file,
               cursor_over(g_mapped_file_get_contents(mapped), g_mapped_file_get_length(mapped)));
    if (!file->unpacked)
        file->elf = dwelf_elf_begin(file->fd);
    if (elf_kind(file->elf) != ELF_K_ELF)
        return error_new("%s is not an x86-64 kernel or module, or it is damaged", path);
    *result = g_steal_pointer(&file);
    return NULL;
}

void kernel_file_free(struct kernel_file *file)
{
    elf_end(file->elf);
    g_free(file->unpacked);
    fd_cleanup(&file->fd);
    g_free(file);
}
