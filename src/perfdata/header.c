// SPDX-License-Identifier: GPL-3.0-or-later
#include "perfdata/header.h"

#include "perfdata/limits.h"
#include "perfdata/metadata.h"

enum {
    PIPE_HEADER_SIZE = 16,
    HEADER_SIZE_WITHOUT_FEATURES = 72,
    HEADER_SIZE = 104,
    SECTION_SIZE = 16,
};

struct section {
    uint64_t offset, size;
};

static struct section read_section(struct cursor *cursor)
{
    struct section section;
    cursor_copy(cursor, &section, sizeof section);
    return section;
}

static struct error *cut_header(void)
{
    return error_new("its header is cut short or damaged; copy or record it again");
}

static struct error *check_magic(struct cursor *start)
{
    if (!cursor_left(start))
        return error_new("it is empty; record it again");
    char magic[9] = {0};
    cursor_copy(start, magic, MIN(cursor_left(start), 8));
    if (g_str_equal(magic, "2ELIFREP") || g_str_equal(magic, "ELIFFREP"))
        return error_new(
            "it comes from a big-endian machine, and that byte order is not supported");
    if (!g_str_equal(magic, "PERFILE2") && !g_str_equal(magic, "PERFFILE"))
        return error_new("it is not a perf.data recording; make one with 'unspool record'");
    return NULL;
}

// A section that the input does not hold comes back short.
static struct error *load_section(struct input *input, struct section section, GByteArray *bytes)
{
    g_byte_array_set_size(bytes, 0);
    if (!section.size || section.size > LIMIT_HEADER_BYTES)
        return NULL;
    TRY(input_seek(input, section.offset));
    return input_read(input, section.size, bytes);
}

static struct error *read_events(struct input *input, struct recording *recording,
                                 struct section attrs, uint64_t attr_size, uint64_t data_offset)
{
    // A pipe cannot go back for the ids, so there we keep all that precedes the data.
    g_autoptr(GByteArray) table = g_byte_array_new();
    g_autoptr(GByteArray) ids = g_byte_array_new();
    if (!input->is_file && attrs.offset > data_offset)
        return input_seek(input, 0);
    TRY(load_section(input, input->is_file ? attrs : (struct section){0, data_offset}, table));
    struct cursor kept = cursor_over(table->data, table->len);
    struct cursor entries = cursor_slice(kept, input->is_file ? 0 : attrs.offset, attrs.size);
    if (!cursor_left(&entries) || attr_size <= SECTION_SIZE)
        return cut_header();

    uint64_t id_bytes = 0;
    while (cursor_left(&entries)) {
        struct cursor attr = cursor_split(&entries, attr_size - SECTION_SIZE);
        struct section where = read_section(&entries);
        if (entries.failed || where.size > LIMIT_HEADER_BYTES - id_bytes)
            return cut_header();
        id_bytes += where.size;
        if (input->is_file) {
            TRY(load_section(input, where, ids));
            kept = cursor_over(ids->data, ids->len);
            where.offset = 0;
        }
        struct cursor id_list = cursor_slice(kept, where.size ? where.offset : 0, where.size);
        TRY(metadata_add_event(recording, attr, id_list));
    }
    return NULL;
}

static bool has_feature(const struct header *header, unsigned feature)
{
    return header->features[feature / 64] >> feature % 64 & 1;
}

struct error *header_read_features(struct input *input, struct recording *recording,
                                   const struct header *header)
{
    if (header->data_end == UINT64_MAX)
        return NULL;
    struct section where = {.offset = header->data_end};
    for (size_t i = 0; i < G_N_ELEMENTS(header->features); i++)
        where.size += SECTION_SIZE * __builtin_popcountll(header->features[i]);
    g_autoptr(GByteArray) table = g_byte_array_new();
    g_autoptr(GByteArray) bytes = g_byte_array_new();
    TRY(load_section(input, where, table));

    struct cursor entries = cursor_over(table->data, table->len);
    for (unsigned feature = 0; feature < 8 * sizeof header->features; feature++) {
        if (!has_feature(header, feature))
            continue;
        struct section section = read_section(&entries);
        if (metadata_wants_feature(feature) && section.offset >= where.offset + where.size) {
            TRY(load_section(input, section, bytes));
            metadata_apply_feature(recording, feature, cursor_over(bytes->data, bytes->len));
        }
    }
    return NULL;
}

struct error *header_read(struct input *input, struct recording *recording, struct header *header)
{
    *header = (struct header){.data_end = UINT64_MAX};
    recording->created_at = input->created_at;
    recording->written_at = input->written_at;
    TRY(input_fill(input, HEADER_SIZE));
    struct cursor start = input->buffer.unread;
    TRY(check_magic(&start));
    uint64_t size = cursor_u64(&start);
    if (size == PIPE_HEADER_SIZE)
        return input_skip(input, size);

    uint64_t attr_size = cursor_u64(&start);
    struct section attrs = read_section(&start), data = read_section(&start);
    read_section(&start); // event types, long retired
    if (size >= HEADER_SIZE)
        cursor_copy(&start, header->features, sizeof header->features);
    if (start.failed || size < HEADER_SIZE_WITHOUT_FEATURES || data.offset < size)
        return cut_header();
    if (has_feature(header, FEATURE_DIRECTORY))
        return error_new("it is part of a 'perf record --threads' directory, which is not "
                         "supported; record without that option");

    header->was_killed = data.size == 0;
    if (data.size && __builtin_add_overflow(data.offset, data.size, &header->data_end))
        return cut_header();
    TRY(read_events(input, recording, attrs, attr_size, data.offset));
    if (input->is_file)
        TRY(header_read_features(input, recording, header));
    return input_seek(input, data.offset);
}
