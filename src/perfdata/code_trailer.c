// SPDX-License-Identifier: GPL-3.0-or-later
#include "perfdata/code_trailer.h"

#include "perfdata/trim.h"

enum {
    MAGIC = 'U' | 'N' << 8 | 'S' << 16 | 'G' << 24,
    MAGIC_OF_ONE_PIECE = 'U' | 'N' << 8 | 'S' << 16 | 'C' << 24, // as 0.1.0 wrote it
};

struct copied_record {
    struct block block;
    uint8_t bytes[];
};

static void free_block(struct block *block)
{
    g_free(block);
}

static GByteArray *encode(const struct code_trailer *trailer)
{
    static const uint8_t zeros[8];
    const uint32_t magic = MAGIC;
    GByteArray *bytes = g_byte_array_new();
    g_byte_array_append(bytes, (const uint8_t *)&magic, sizeof magic);
    g_byte_array_append(bytes, (const uint8_t[]){trailer->frames, trailer->count}, 2);
    for (size_t i = 0; i < trailer->count; i++) {
        const struct code_piece *piece = &trailer->pieces[i];
        uint16_t size = cursor_left(&piece->bytes);
        g_byte_array_append(bytes, (const uint8_t *)&piece->address, sizeof piece->address);
        g_byte_array_append(bytes, (const uint8_t *)&size, sizeof size);
        g_byte_array_append(bytes, piece->bytes.at, size);
    }
    return g_byte_array_append(bytes, zeros, -bytes->len % sizeof zeros);
}

void code_trailer_append(struct record *record, const struct sample *sample,
                         const struct code_trailer *trailer)
{
    g_autoptr(GByteArray) added = encode(trailer);
    size_t limit = UINT16_MAX - added->len;
    uint16_t size = sample_trimmed_size(record, sample, limit);
    struct copied_record *copy = g_malloc(sizeof *copy + size + added->len);
    copy->block = (struct block){.references = 1, .destroy = free_block};
    sample_trim(record, sample, limit, copy->bytes);
    memcpy(copy->bytes + size, added->data, added->len);
    size += added->len;
    memcpy(copy->bytes + offsetof(struct perf_event_header, size), &size, sizeof size);

    block_release(record->block);
    record->block = &copy->block;
    record->bytes = copy->bytes;
    record->size = size;
}

void code_trailer_parse(const struct sample *sample, uint64_t ip, struct code_trailer *trailer)
{
    struct cursor bytes = sample->trailer;
    uint32_t magic = cursor_u32(&bytes);
    trailer->frames = trailer->count = 0;
    if (magic != MAGIC && magic != MAGIC_OF_ONE_PIECE)
        return;
    trailer->frames = cursor_u8(&bytes);
    uint8_t count = cursor_u8(&bytes);
    if (magic == MAGIC_OF_ONE_PIECE) {
        trailer->pieces[trailer->count++] = (struct code_piece){ip, cursor_split(&bytes, count)};
        return;
    }
    while (trailer->count < MIN(count, CODE_TRAILER_MAX_PIECES)) {
        struct code_piece *piece = &trailer->pieces[trailer->count++];
        piece->address = cursor_u64(&bytes);
        piece->bytes = cursor_split(&bytes, cursor_u16(&bytes));
    }
}
