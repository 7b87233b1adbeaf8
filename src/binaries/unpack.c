// SPDX-License-Identifier: GPL-3.0-or-later
#include "binaries/unpack.h"

#include "binaries/cache.h"

#include <sys/mman.h>
#include <zlib.h>
#include <zstd.h>

enum {
    COMPRESSION_ZSTD = 2, // which libelf knows only from 0.189 on
    RATIO_MAX = 1000,
    CACHED_MIN = 64 << 10,
    LARGE = 512 << 10,
    CHUNK = 128 << 10,
};

// Moves both positions on. False if the data is damaged.
static bool decode(z_stream *zlib, ZSTD_DCtx *zstd, ZSTD_inBuffer *in, ZSTD_outBuffer *out)
{
    if (zstd)
        return !ZSTD_isError(ZSTD_decompressStream(zstd, out, in));
    zlib->next_in = (Bytef *)in->src + in->pos;
    zlib->avail_in = in->size - in->pos;
    zlib->next_out = out->dst;
    zlib->avail_out = out->size;
    int status = inflate(zlib, Z_NO_FLUSH);
    in->pos = in->size - zlib->avail_in;
    out->pos = out->size - zlib->avail_out;
    return status == Z_OK || status == Z_STREAM_END;
}

static bool unpack_into(int fd, struct section_extent packed, int target)
{
    CLEANUP(inflateEnd) z_stream zlib = {0};
    if (inflateInit(&zlib) != Z_OK)
        return false;
    ZSTD_DCtx *zstd = packed.compression == COMPRESSION_ZSTD ? ZSTD_createDCtx() : NULL;
    g_autofree char *buffers = g_malloc(2 * CHUNK);
    ZSTD_inBuffer in = {buffers, 0, 0};
    uint64_t written = 0;
    while (written < packed.unpacked_size) {
        if (in.pos == in.size) {
            ssize_t size = pread(fd, buffers, MIN(packed.size, CHUNK), packed.offset);
            in = (ZSTD_inBuffer){buffers, MAX(size, 0), 0};
            packed.offset += in.size;
            packed.size -= in.size;
        }
        size_t position = in.pos;
        ZSTD_outBuffer out = {buffers + CHUNK, CHUNK, 0};
        if (!decode(&zlib, zstd, &in, &out) || (in.pos == position && !out.pos) ||
            write(target, out.dst, out.pos) != (ssize_t)out.pos)
            break;
        written += out.pos;
    }
    ZSTD_freeDCtx(zstd);
    return written == packed.unpacked_size;
}

static int unpack_by_way_of_cache(int fd, Elf *elf, const struct section_extent *packed)
{
    // A build id alone will not do: dwz and objcopy change a file's sections and keep its id.
    struct build_id key = file_stamp(fd), id = elf_build_id(elf);
    for (size_t i = 0; i < BUILD_ID_MAX; i++)
        key.bytes[i] ^= id.bytes[i];
    g_autofree char *part =
        g_strdup_printf(CACHE_DERIVED_PREFIX "section-%" G_GINT64_MODIFIER "x", packed->offset);
    OWNED(output) *output = NULL;
    error_free(cache_begin(&key, part, packed->unpacked_size, &output));
    if (output && unpack_into(fd, *packed, fileno(output->stream)))
        error_free(output_commit(output));
    OWNED_FD unpacked = cache_open(NULL, &key, part);
    if (output)
        cache_trim();
    return (uint64_t)file_size(unpacked) == packed->unpacked_size ? fd_steal(&unpacked) : -1;
}

int section_unpack(int fd, Elf *elf, const struct section_extent *extent, bool *is_costly)
{
    int cached = extent->unpacked_size >= CACHED_MIN ? unpack_by_way_of_cache(fd, elf, extent) : -1;
    if (cached >= 0)
        return cached;
    *is_costly |= extent->unpacked_size >= LARGE;
    OWNED_FD memory = memfd_create("unspool", MFD_CLOEXEC);
    return unpack_into(fd, *extent, memory) ? fd_steal(&memory) : -1;
}

// Returns the size of the header, or 0 if it is damaged.
static size_t read_compression(Elf *elf, Elf_Scn *section, const GElf_Shdr *header,
                               GElf_Chdr *compression)
{
    if (header->sh_flags & SHF_COMPRESSED)
        return gelf_getchdr(section, compression) ? gelf_fsize(elf, ELF_T_CHDR, 1, EV_CURRENT) : 0;
    // A .zdebug section starts with "ZLIB" and its size, which is big-endian.
    struct cursor bytes = elf_section_bytes(section);
    const uint8_t *magic = cursor_take(&bytes, 4);
    uint64_t size = cursor_u64(&bytes);
    *compression = (GElf_Chdr){.ch_type = ELFCOMPRESS_ZLIB, .ch_size = GUINT64_FROM_BE(size)};
    return !bytes.failed && memcmp(magic, "ZLIB", 4) == 0 ? 4 + sizeof(uint64_t) : 0;
}

bool section_locate(int fd, Elf *elf, Elf_Scn *section, struct section_extent *extent)
{
    GElf_Shdr header;
    uint64_t end = MAX(file_size(fd), 0);
    if (!gelf_getshdr(section, &header) || !header.sh_size || header.sh_offset > end ||
        header.sh_size > end - header.sh_offset)
        return false;
    *extent = (struct section_extent){header.sh_offset, header.sh_size, header.sh_size, 0};
    if (!(header.sh_flags & SHF_COMPRESSED) &&
        !g_str_has_prefix(elf_section_name(elf, &header), ".zdebug"))
        return true;

    GElf_Chdr compression;
    size_t skipped = read_compression(elf, section, &header, &compression);
    if (!skipped ||
        (compression.ch_type != ELFCOMPRESS_ZLIB && compression.ch_type != COMPRESSION_ZSTD) ||
        !compression.ch_size || compression.ch_size / RATIO_MAX > header.sh_size)
        return false;
    *extent = (struct section_extent){header.sh_offset + skipped, header.sh_size - skipped,
                                      compression.ch_size, compression.ch_type};
    return true;
}
