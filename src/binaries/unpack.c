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

struct packed {
    int fd;
    uint64_t offset, size, unpacked_size;
    uint32_t method;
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

static bool unpack_into(struct packed packed, int target)
{
    CLEANUP(inflateEnd) z_stream zlib = {0};
    if (inflateInit(&zlib) != Z_OK)
        return false;
    ZSTD_DCtx *zstd = packed.method == COMPRESSION_ZSTD ? ZSTD_createDCtx() : NULL;
    g_autofree char *buffers = g_malloc(2 * CHUNK);
    ZSTD_inBuffer in = {buffers, 0, 0};
    uint64_t written = 0;
    while (written < packed.unpacked_size) {
        if (in.pos == in.size) {
            ssize_t size = pread(packed.fd, buffers, MIN(packed.size, CHUNK), packed.offset);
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

static GMappedFile *map_if_whole(const struct packed *packed, int fd)
{
    g_autoptr(GMappedFile) file = fd < 0 ? NULL : g_mapped_file_new_from_fd(fd, false, NULL);
    return file && g_mapped_file_get_length(file) == packed->unpacked_size ? g_steal_pointer(&file)
                                                                           : NULL;
}

static GMappedFile *unpack_by_way_of_cache(const struct packed *packed, Elf *elf)
{
    // A build id alone will not do: dwz and objcopy change a file's sections and keep its id.
    struct build_id key = file_stamp(packed->fd), id = elf_build_id(elf);
    for (size_t i = 0; i < BUILD_ID_MAX; i++)
        key.bytes[i] ^= id.bytes[i];
    g_autofree char *part =
        g_strdup_printf(CACHE_DERIVED_PREFIX "section-%" G_GINT64_MODIFIER "x", packed->offset);
    OWNED(output) *output = NULL;
    error_free(cache_begin(&key, part, packed->unpacked_size, &output));
    if (output && unpack_into(*packed, fileno(output->stream)))
        error_free(output_commit(output));
    OWNED_FD fd = cache_open(NULL, &key, part);
    if (output)
        cache_trim();
    return map_if_whole(packed, fd);
}

GMappedFile *section_unpack(int fd, Elf *elf, Elf_Scn *section, bool *is_costly)
{
    GElf_Shdr header;
    GElf_Chdr compression;
    if (!gelf_getshdr(section, &header) || !gelf_getchdr(section, &compression) ||
        (compression.ch_type != ELFCOMPRESS_ZLIB && compression.ch_type != COMPRESSION_ZSTD) ||
        compression.ch_size / RATIO_MAX > header.sh_size)
        return NULL;
    size_t skipped = gelf_fsize(elf, ELF_T_CHDR, 1, EV_CURRENT);
    struct packed packed = {fd, header.sh_offset + skipped, header.sh_size - skipped,
                            compression.ch_size, compression.ch_type};
    GMappedFile *cached =
        packed.unpacked_size >= CACHED_MIN ? unpack_by_way_of_cache(&packed, elf) : NULL;
    if (cached)
        return cached;
    *is_costly |= packed.unpacked_size >= LARGE;
    OWNED_FD memory = memfd_create("unspool", MFD_CLOEXEC);
    return unpack_into(packed, memory) ? map_if_whole(&packed, memory) : NULL;
}
