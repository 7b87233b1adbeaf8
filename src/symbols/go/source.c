// SPDX-License-Identifier: GPL-3.0-or-later
#include "symbols/go/source.h"

#include "unwind/module/sections.h"

// Offsets in a function's record.
enum {
    RECORD_FILES = 20,
    RECORD_LINES = 24,
    RECORD_TABLE_COUNT = 28,
    RECORD_UNIT = 32,
    DATA_COUNT_AFTER_FLAGS = 2,
};

enum {
    TABLE_OF_INLINED_CALLS = 2, // the runtime's PCDATA_InlTreeIndex
    DATA_OF_INLINED_CALLS = 3,  // and FUNCDATA_InlTree
    INLINING_MAX = 256,
    // The word of the runtime's `moduledata` that points to go:func.* moves between versions.
    FUNCTION_DATA_WORD_FIRST = 38,
    FUNCTION_DATA_WORD_LAST = 46,
    FUNCTIONS_CHECKED = 32,
};

struct inlined_call {
    const char *name;
    uint64_t site; // an address whose line is that of the call
};

// The record ends with the offsets of its tables, and then those of its data.
static struct cursor lists_of(const struct go_table *go, const struct go_function *function,
                              struct cursor *tables)
{
    struct cursor rest = function->record;
    cursor_take(&rest, go->flags_offset + DATA_COUNT_AFTER_FLAGS);
    uint8_t data_count = cursor_u8(&rest);
    *tables =
        cursor_split(&rest, go_u32_at(function->record, RECORD_TABLE_COUNT) * sizeof(uint32_t));
    return cursor_split(&rest, data_count * sizeof(uint32_t));
}

// Empty if nothing was inlined into the function.
static struct cursor tree_of(const struct go_source *source, const struct go_function *function,
                             uint32_t *indices)
{
    struct cursor tables, data = lists_of(&source->table, function, &tables);
    struct cursor tree = source->function_data;
    *indices = go_u32_at(tables, TABLE_OF_INLINED_CALLS * sizeof(uint32_t));
    cursor_take(&data, DATA_OF_INLINED_CALLS * sizeof(uint32_t));
    cursor_take(&tree, cursor_u32(&data));
    return data.failed || !*indices ? (struct cursor){0} : tree;
}

static bool read_call(const struct go_table *go, const struct go_function *function,
                      struct cursor tree, uint32_t index, struct inlined_call *call)
{
    size_t size = go->has_long_inlined_calls ? 20 : 16, name_field = size == 20 ? 12 : 4;
    struct cursor entry = cursor_slice(tree, (uint64_t)index * size + name_field, 8);
    struct cursor name = go->names;
    cursor_take(&name, cursor_u32(&entry) - UINT64_C(1));
    bool starts_string = cursor_u8(&name) == 0;
    *call = (struct inlined_call){cursor_string(&name), function->start + cursor_u32(&entry)};
    return !entry.failed && starts_string && *call->name && call->site < function->end;
}

// Whether the first functions that have inlined calls find a sound one in the data.
static bool fits_function_data(const struct go_source *source)
{
    const struct go_table *go = &source->table;
    unsigned checked = 0;
    struct go_function function;
    for (uint64_t i = 0; checked < FUNCTIONS_CHECKED && go_table_function(go, i, &function); i++) {
        uint32_t indices;
        struct cursor tree = tree_of(source, &function, &indices);
        if (indices && !read_call(go, &function, tree, 0, &(struct inlined_call){0}))
            return false;
        checked += indices != 0;
    }
    return true;
}

static uint64_t word_at(const struct go_table *go, struct cursor words, unsigned index)
{
    uint64_t word = 0;
    cursor_take(&words, index * go->word_size);
    cursor_copy(&words, &word, go->word_size);
    return word;
}

// It begins with the addresses of the table and of its names.
static struct cursor find_module_data(const struct go_table *go, Elf *elf)
{
    struct region section = elf_section_named(elf, ".go.module");
    if (!section.size)
        section = elf_section_named(elf, ".noptrdata");
    uint64_t names = go->address + (go->names.at - go->header);
    struct cursor words = cursor_over(section.bytes, section.size);
    while (cursor_left(&words) &&
           (word_at(go, words, 0) != go->address || word_at(go, words, 1) != names))
        cursor_take(&words, go->word_size);
    return words;
}

bool go_source_open(struct go_source *source, Elf *elf)
{
    if (!go_table_open(&source->table, elf))
        return false;
    struct cursor module_data = find_module_data(&source->table, elf);
    for (unsigned i = FUNCTION_DATA_WORD_FIRST; i <= FUNCTION_DATA_WORD_LAST; i++) {
        uint64_t address = word_at(&source->table, module_data, i);
        struct region data = elf_bytes_from(elf, address);
        source->function_data = cursor_over(data.bytes, data.size);
        if (address && fits_function_data(source))
            return true;
    }
    source->function_data = (struct cursor){0};
    return true;
}

static struct source_frame line_at(const struct go_table *go, const struct go_function *function,
                                   uint64_t address)
{
    uint32_t file, line;
    if (!go_table_value(go, function, go_u32_at(function->record, RECORD_FILES), address, &file) ||
        !go_table_value(go, function, go_u32_at(function->record, RECORD_LINES), address, &line))
        return (struct source_frame){0};
    uint64_t index = (uint64_t)go_u32_at(function->record, RECORD_UNIT) + file;
    struct cursor offset = cursor_slice(go->units, index * sizeof(uint32_t), sizeof(uint32_t));
    struct cursor path = go->files;
    cursor_take(&path, cursor_u32(&offset));
    if (!line || offset.failed || !cursor_left(&path))
        return (struct source_frame){0};
    return (struct source_frame){.file = cursor_string(&path), .line = line};
}

void go_source_frames(const struct go_source *source, const struct go_function *function,
                      uint64_t address, source_frames *frames)
{
    const struct go_table *go = &source->table;
    uint32_t indices, index;
    struct cursor tree = tree_of(source, function, &indices);
    for (int depth = 0; depth < INLINING_MAX; depth++) {
        struct source_frame frame = line_at(go, function, address);
        struct inlined_call call;
        if (!go_table_value(go, function, indices, address, &index)) {
            frame.function = function->name;
            vec_push(frames, frame);
            return;
        }
        if (!read_call(go, function, tree, index, &call))
            break;
        frame.function = call.name;
        vec_push(frames, frame);
        address = call.site;
    }
    // The line is that of a function whose name cannot be read.
    vec_push(frames, (struct source_frame){.function = function->name});
}
