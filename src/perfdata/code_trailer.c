// SPDX-License-Identifier: GPL-3.0-or-later
#include "perfdata/code_trailer.h"

#include "perfdata/trim.h"

enum {
    MAGIC = 'U' | 'N' << 8 | 'S' << 16 | 'C' << 24
};

struct copied_record {
    struct block block;
    uint8_t bytes[];
};

static void free_block(struct block *block)
{
    g_free(block);
}

void code_trailer_append(struct record *record, const struct sample *sample,
                         const struct code_trailer *trailer)
{
    const struct {
        uint32_t magic;
        struct code_trailer trailer;
    } added = {MAGIC, *trailer};
    size_t limit = UINT16_MAX - sizeof added;
    uint16_t size = sample_trimmed_size(record, sample, limit);
    struct copied_record *copy = g_malloc(sizeof *copy + size + sizeof added);
    copy->block = (struct block){.references = 1, .destroy = free_block};
    sample_trim(record, sample, limit, copy->bytes);
    memcpy(copy->bytes + size, &added, sizeof added);
    size += sizeof added;
    memcpy(copy->bytes + offsetof(struct perf_event_header, size), &size, sizeof size);

    block_release(record->block);
    record->block = &copy->block;
    record->bytes = copy->bytes;
    record->size = size;
}

uint8_t code_trailer_parse(const struct sample *sample, struct cursor *code)
{
    struct cursor trailer = sample->trailer;
    *code = (struct cursor){0};
    if (cursor_u32(&trailer) != MAGIC)
        return 0;
    uint8_t frames = cursor_u8(&trailer);
    *code = cursor_split(&trailer, cursor_u8(&trailer));
    return frames;
}
