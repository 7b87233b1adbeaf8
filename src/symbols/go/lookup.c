// SPDX-License-Identifier: GPL-3.0-or-later
#include "symbols/go/lookup.h"

#include "symbols/go/source.h"

struct strings {
    GHashTable *copies; // by the address of the original
    struct arena *arena;
};

// The file is closed before the names are used.
static const char *keep(struct strings *strings, const char *original)
{
    char *copy = original ? g_hash_table_lookup(strings->copies, original) : NULL;
    if (original && !copy) {
        copy = arena_adopt(strings->arena, g_strdup(original));
        g_hash_table_insert(strings->copies, (void *)original, copy);
    }
    return copy;
}

static void fill_query(struct query *query, const source_frames *found,
                       const struct symbols_options *options, struct strings *strings)
{
    size_t count = options->want_inlines ? found->count : 1;
    const char *symbol = query->frames[0].function;
    if (count > 1)
        query->frames = arena_adopt(strings->arena, g_new0(struct source_frame, count));
    for (size_t i = 0; i < count; i++) {
        const struct source_frame *frame = &found->items[found->count - count + i];
        query->frames[i].function =
            i + 1 == count && symbol ? symbol : keep(strings, frame->function);
        if (options->want_lines) {
            query->frames[i].file = keep(strings, frame->file);
            query->frames[i].line = frame->line;
        }
    }
    query->result->frames = query->frames;
    query->result->frame_count = count;
}

void go_lookup(const struct image *image, queries *wanted, const struct symbols_options *options,
               struct arena *arena)
{
    struct go_source source;
    if (!go_source_open(&source, image->elf))
        return;
    g_autoptr(GHashTable) copies = g_hash_table_new(NULL, NULL);
    struct strings strings = {copies, arena};
    CLEANUP(vec_cleanup) source_frames found = {0};
    VEC_FOREACH(query, wanted) {
        struct go_function function;
        if ((image->dwarf_fd >= 0 && query->frames[0].function) ||
            !go_table_function_at(&source.table, query->address, &function) || !*function.name)
            continue;
        found.count = 0;
        go_source_frames(&source, &function, query->address, &found);
        fill_query(query, &found, options, &strings);
    }
}
