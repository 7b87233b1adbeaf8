// SPDX-License-Identifier: LGPL-3.0-or-later
// Reads the table of Go 1.18 and later.
#include "go.h"

#include "go_switch.h"
#include "unwind/module/sections.h"

#include <stdlib.h>

#define MAGIC_GO_1_18 0xfffffff0
#define MAGIC_GO_1_20 0xfffffff1
#define MODULE_TEXT_WORD 22 // in the runtime's `moduledata`

// The words of the table's header.
enum {
    FUNCTION_COUNT,
    TEXT_START = 2,
    NAMES,
    UNITS,
    FILES,
    VALUES,
    FUNCTIONS,
    FIELD_COUNT,
};

enum {
    FLAG_TOP_FRAME = 1,
    FLAG_WRITES_SP = 2,
};

// Offsets in a function's record.
enum {
    RECORD_NAME = 4,
    RECORD_FRAME_SIZES = 16,
};

static struct cursor skip(struct cursor cursor, uint64_t size)
{
    cursor_take(&cursor, size);
    return cursor;
}

// The header is the magic number, two zeros, the unit of instructions, and the size of a word.
static bool read_table(struct go_table *go, struct cursor table, struct region module_data)
{
    struct cursor header = table;
    uint32_t magic = cursor_u32(&header), zeros = cursor_u16(&header);
    uint8_t instruction_unit = cursor_u8(&header), word_size = cursor_u8(&header);
    if ((magic != MAGIC_GO_1_18 && magic != MAGIC_GO_1_20) || zeros ||
        (instruction_unit != 1 && instruction_unit != 4) || (word_size != 4 && word_size != 8))
        return false;

    uint64_t fields[FIELD_COUNT] = {0};
    for (unsigned i = 0; i < FIELD_COUNT; i++)
        cursor_copy(&header, &fields[i], word_size);
    // Go 1.26 moved it out of the header. Where only a relocation supplies it, CFI has to do.
    if (!fields[TEXT_START]) {
        struct cursor text =
            region_cursor(&module_data, module_data.address + MODULE_TEXT_WORD * word_size);
        cursor_copy(&text, &fields[TEXT_START], word_size);
    }
    if (header.failed || !fields[TEXT_START])
        return false;
    *go = (struct go_table){
        .header = table.at,
        .functions = skip(table, fields[FUNCTIONS]),
        .names = skip(table, fields[NAMES]),
        .values = skip(table, fields[VALUES]),
        .units = skip(table, fields[UNITS]),
        .files = skip(table, fields[FILES]),
        .function_count = (uint32_t)fields[FUNCTION_COUNT],
        .text_start = fields[TEXT_START],
        .instruction_unit = instruction_unit,
        .word_size = word_size,
        .has_long_inlined_calls = magic == MAGIC_GO_1_18,
        .flags_offset = magic == MAGIC_GO_1_18 ? 37 : 41,
    };
    return true;
}

bool go_table_read(struct go_table *go, struct region section, struct region module_data)
{
    struct cursor rest = cursor_over(section.bytes, section.size);
    for (; cursor_left(&rest); cursor_u32(&rest)) {
        if (read_table(go, rest, module_data)) {
            go->address = region_address_of(&section, &rest);
            return true;
        }
    }
    return false;
}

// The list holds pairs of a function's start and its record's offset, and then the last one's end.
bool go_table_function(const struct go_table *go, uint64_t index, struct go_function *function)
{
    struct cursor pair = cursor_slice(go->functions, 8 * index + 4, 8);
    struct cursor record = skip(go->functions, cursor_u32(&pair));
    struct cursor name = skip(go->names, go_u32_at(record, RECORD_NAME));
    *function = (struct go_function){
        .start = go->text_start + go_u32_at(record, 0),
        .end = go->text_start + cursor_u32(&pair),
        .name = cursor_string(&name),
        .record = record,
    };
    return index < go->function_count && !pair.failed && cursor_left(&record) > go->flags_offset;
}

bool go_table_function_at(const struct go_table *go, uint64_t address, struct go_function *function)
{
    uint64_t low = 0, high = go->function_count + 1;
    while (low < high) {
        uint64_t middle = (low + high) / 2;
        if (go->text_start + go_u32_at(go->functions, 8 * middle) <= address)
            low = middle + 1;
        else
            high = middle;
    }
    return low && go_table_function(go, low - 1, function) && function->start <= address;
}

// A table is pairs of varints: a zigzag change of the value, and for how long the result holds.
bool go_table_value(const struct go_table *go, const struct go_function *function, uint32_t offset,
                    uint64_t address, uint32_t *value)
{
    struct cursor pairs = skip(go->values, offset);
    *value = UINT32_MAX;
    for (uint64_t end = function->start; offset && end <= address;) {
        uint32_t change = cursor_uleb128(&pairs);
        if (pairs.failed || (change == 0 && end != function->start))
            return false;
        *value += change & 1 ? ~(change >> 1) : change >> 1;
        end += cursor_uleb128(&pairs) * go->instruction_unit;
    }
    return *value < INT32_MAX / 2;
}

bool go_table_frame_size(const struct go_table *go, const struct go_function *function,
                         uint64_t address, uint32_t *size)
{
    return go_table_value(go, function, go_u32_at(function->record, RECORD_FRAME_SIZES), address,
                          size);
}

bool go_table_find_rule(const struct go_table *go, const struct arch *arch, const struct code *code,
                        uint64_t address, struct rule *rule)
{
    struct go_function function;
    uint32_t size;
    if (!go_table_function_at(go, address, &function) ||
        !go_table_frame_size(go, &function, address, &size))
        return false;
    struct cursor rest = skip(function.record, go->flags_offset);
    uint8_t flags = cursor_u8(&rest);

    // mcall starts the scheduler afresh on a thread's own stack. The signal handler counts as a top
    // frame in Go, but we can see beyond it.
    bool is_handler = strcmp(function.name, "runtime.sigtramp") == 0;
    bool is_preemption = strcmp(function.name, "runtime.asyncPreempt") == 0;
    if ((flags & FLAG_TOP_FRAME && !is_handler) || strcmp(function.name, "runtime.mcall") == 0) {
        rule_set_stop(rule, UNSPOOL_STOP_ROOT);
    } else if (flags & FLAG_WRITES_SP) {
        if (!go_switch_find_rule(go, arch, code, &function, address, rule))
            rule_set_stop(rule, UNSPOOL_STOP_OTHER_STACK);
    } else if (!arch_go_frame(arch, size, is_preemption, rule)) {
        return false;
    }
    rule->method = UNSPOOL_METHOD_CFI;
    return true;
}

bool go_table_open(struct go_table *go, Elf *elf)
{
    if (!elf_section_named(elf, ".go.buildinfo").size)
        return false;
    // An external linker merges the second into the third.
    const char *names[] = {".gopclntab", ".data.rel.ro.gopclntab", ".data.rel.ro"};
    struct region section = {0};
    for (size_t i = 0; i < sizeof names / sizeof *names && !section.size; i++)
        section = elf_section_named(elf, names[i]);
    return go_table_read(go, section, elf_section_named(elf, ".go.module"));
}

static void *load_table(struct unspool_module *module)
{
    struct go_table *go = malloc(sizeof *go);
    if (go && go_table_open(go, module->elf))
        return go;
    free(go);
    return NULL;
}

static const struct go_table *table_of(struct unspool_module *module)
{
    return module ? module_part(module, PART_GO, load_table, free) : NULL;
}

enum table_result go_find_rule(const struct table_query *query, struct rule *rule)
{
    const struct go_table *go = table_of(query->module);
    return go && go_table_find_rule(go, query->module->arch,
                                    module_code(query->module, query->address), query->address,
                                    rule)
               ? TABLE_FOUND
               : TABLE_ABSENT;
}

bool go_find_function(struct unspool_module *module, uint64_t address, uint64_t *start,
                      uint64_t *end)
{
    const struct go_table *go = table_of(module);
    struct go_function function;
    if (!go || !go_table_function_at(go, address, &function))
        return false;
    *start = function.start;
    *end = function.end;
    return true;
}

uint64_t go_text_start(struct unspool_module *module)
{
    const struct go_table *go = table_of(module);
    return go ? go->text_start + go_u32_at(go->functions, 0) : 0;
}
