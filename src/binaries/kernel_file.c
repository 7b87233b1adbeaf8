// SPDX-License-Identifier: GPL-3.0-or-later
#include "binaries/kernel_file.h"

#include "binaries/elf_file.h"

#include <lz4.h>
#include <lzma.h>
#include <zlib.h>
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
    XZ_MAGIC = 0x587a37fd,
    GZIP_MAGIC = 0x8b1f,
    GZIP_WINDOW_BITS = 16 + MAX_WBITS,
    UNPACKED_SIZE_MAX = 1 << 30,
    RATIO_MAX = 200,           // far above that of any real kernel
    ALWAYS_ALLOWED = 16 << 20, // a small module may be mostly zeros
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

// Each of these returns the unpacked size, or 0 if the data is damaged or has no room.
typedef size_t unpacker(struct cursor packed, char *unpacked, size_t room);

// liblz4 decodes the blocks of the legacy format, but not its framing.
static size_t unpack_lz4(struct cursor packed, char *unpacked, size_t room)
{
    size_t done = 0;
    cursor_u32(&packed);
    while (cursor_left(&packed)) {
        struct cursor block = cursor_split(&packed, cursor_u32(&packed));
        int added = LZ4_decompress_safe((const char *)block.at, unpacked + done,
                                        (int)cursor_left(&block), (int)(room - done));
        if (added < 0)
            return 0;
        done += added;
    }
    return done;
}

static size_t unpack_zstd(struct cursor packed, char *unpacked, size_t room)
{
    size_t size = ZSTD_decompress(unpacked, room, packed.at, cursor_left(&packed));
    return ZSTD_isError(size) ? 0 : size;
}

static size_t unpack_xz(struct cursor packed, char *unpacked, size_t room)
{
    size_t size = 0;
    lzma_ret status =
        lzma_stream_buffer_decode(&(uint64_t){UNPACKED_SIZE_MAX}, 0, NULL, packed.at, &(size_t){0},
                                  cursor_left(&packed), (uint8_t *)unpacked, &size, room);
    return status == LZMA_OK ? size : 0;
}

static size_t unpack_gzip(struct cursor packed, char *unpacked, size_t room)
{
    CLEANUP(inflateEnd)
    z_stream stream = {.next_in = (Bytef *)packed.at,
                       .avail_in = cursor_left(&packed),
                       .next_out = (Bytef *)unpacked,
                       .avail_out = room};
    bool is_whole = inflateInit2(&stream, GZIP_WINDOW_BITS) == Z_OK &&
                    inflate(&stream, Z_FINISH) == Z_STREAM_END;
    return is_whole ? stream.total_out : 0;
}

static unpacker *unpacker_for(struct cursor packed)
{
    uint32_t magic = cursor_u32(&packed);
    return magic == LZ4_LEGACY_MAGIC       ? unpack_lz4
           : magic == ZSTD_MAGICNUMBER     ? unpack_zstd
           : magic == XZ_MAGIC             ? unpack_xz
           : (uint16_t)magic == GZIP_MAGIC ? unpack_gzip
                                           : NULL;
}

static Elf *open_contents(struct kernel_file *file, struct cursor contents)
{
    struct cursor payload = find_payload(contents), packed = payload.failed ? contents : payload;
    unpacker *unpack = unpacker_for(packed);
    if (!unpack)
        return elf_from_fd(file->fd);
    // A vmlinuz has the unpacked size at the end, which for gzip is part of the format.
    if (!payload.failed && unpack != unpack_gzip)
        packed = cursor_split(&payload, cursor_left(&payload) - sizeof(uint32_t));
    // Only the pages that are written cost memory.
    size_t room = MIN(UNPACKED_SIZE_MAX, ALWAYS_ALLOWED + RATIO_MAX * cursor_left(&packed));
    file->unpacked = g_try_malloc(room);
    size_t size = file->unpacked ? unpack(packed, file->unpacked, room) : 0;
    return size ? elf_memory(file->unpacked, size) : NULL;
}

struct error *kernel_file_open(const char *path, struct kernel_file **result)
{
    OWNED(kernel_file) *file = g_new0(struct kernel_file, 1);
    file->fd = file_open("%s", path);
    if (file->fd < 0)
        return error_new("%s is missing, not readable, or not a regular file", path);

    elf_version(EV_CURRENT);
    g_autoptr(GMappedFile) mapped = g_mapped_file_new_from_fd(file->fd, false, NULL);
    file->elf = mapped ? open_contents(file, mapped_bytes(mapped)) : NULL;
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
