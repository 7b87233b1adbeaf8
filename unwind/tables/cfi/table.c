// SPDX-License-Identifier: LGPL-3.0-or-later
// Finds the FDE for an address.
#include "unwind/bisect.h"
#include "unwind/dwarf_codes.h"
#include "unwind/sort.h"
#include "entry.h"

#include <stdlib.h>

struct cfi_start {
    uint64_t address;
    uint64_t fde_address;
};

enum {
    HEADER_PAIR_SIZE = 2 * sizeof(int32_t)
};

struct header {
    uint64_t target;
    const uint8_t *pairs; // NULL if it has no list in the form that all linkers write
    size_t count;
};

static struct header read_header(const struct arch *arch, const struct region *section)
{
    struct cursor cursor = cursor_over(section->bytes, section->size);
    if (cursor_u8(&cursor) != 1)
        return (struct header){0};
    uint8_t target_encoding = cursor_u8(&cursor);
    uint8_t count_encoding = cursor_u8(&cursor);
    uint8_t pair_encoding = cursor_u8(&cursor);

    struct header header = {.target = cfi_read_pointer(arch, section, &cursor, target_encoding)};
    header.count = cfi_read_pointer(arch, section, &cursor, count_encoding);
    if (header.count && pair_encoding == (DW_EH_PE_datarel | DW_EH_PE_sdata4))
        header.pairs = cursor_take_array(&cursor, header.count, HEADER_PAIR_SIZE);
    return header;
}

uint64_t cfi_header_target(const struct arch *arch, const struct region *header)
{
    return read_header(arch, header).target;
}

static int compare_starts(const void *left, const void *right)
{
    const struct cfi_start *a = left, *b = right;
    if (a->address != b->address)
        return a->address < b->address ? -1 : 1;
    return (a->fde_address > b->fde_address) - (a->fde_address < b->fde_address);
}

static void list_starts(struct cfi_table *table)
{
    const unsigned smallest_fde = 10;
    table->starts = calloc(table->section.size / smallest_fde + 1, sizeof *table->starts);
    if (!table->starts) {
        table->is_damaged = true;
        return;
    }
    struct cursor cursor = cursor_over(table->section.bytes, table->section.size);
    while (cursor_left(&cursor)) {
        uint64_t fde_address = region_address_of(&table->section, &cursor);
        struct fde fde;
        enum table_result result = cfi_read_entry(table, &cursor, &fde);
        table->is_damaged |= result == TABLE_DAMAGED;
        // Linkers leave the FDEs of discarded functions in .debug_frame, at address 0.
        if (result == TABLE_FOUND && fde.start != 0 && fde.start < fde.end)
            table->starts[table->count++] = (struct cfi_start){fde.start, fde_address};
    }
    sort_by_address(table->starts, table->count, sizeof *table->starts, compare_starts);
}

void cfi_table_index(struct cfi_table *table, const struct region *header_section)
{
    if (!table->section.size)
        return;
    struct header header = read_header(table->arch, header_section);
    if (header.pairs) {
        table->header_pairs = header.pairs;
        table->header_address = header_section->address;
        table->count = header.count;
    } else {
        list_starts(table);
    }
}

void cfi_table_clear(struct cfi_table *table)
{
    free(table->starts);
    *table = (struct cfi_table){0};
}

static struct cfi_start start_at(const struct cfi_table *table, size_t index)
{
    if (table->starts)
        return table->starts[index];
    int32_t pair[2];
    memcpy(pair, table->header_pairs + index * HEADER_PAIR_SIZE, sizeof pair);
    return (struct cfi_start){table->header_address + pair[0], table->header_address + pair[1]};
}

static inline uint64_t address_at(const void *table, size_t index)
{
    return start_at(table, index).address;
}

static size_t starts_up_to(const struct cfi_table *table, uint64_t address)
{
    return count_up_to(table, table->count, address_at, address);
}

uint64_t cfi_next_start(const struct cfi_table *table, uint64_t address)
{
    size_t count = starts_up_to(table, address);
    return count < table->count ? start_at(table, count).address : UINT64_MAX;
}

enum table_result cfi_find_fde(const struct cfi_table *table, uint64_t address, struct fde *fde)
{
    size_t count = starts_up_to(table, address);
    if (count > 0) {
        struct cfi_start start = start_at(table, count - 1);
        struct cursor cursor = region_cursor(&table->section, start.fde_address);
        if (cfi_read_entry(table, &cursor, fde) != TABLE_FOUND || fde->start != start.address)
            return TABLE_DAMAGED;
        if (address < fde->end)
            return TABLE_FOUND;
    }
    return table->is_damaged ? TABLE_DAMAGED : TABLE_ABSENT;
}
