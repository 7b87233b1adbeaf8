// SPDX-License-Identifier: GPL-3.0-or-later
#include "binaries/split_package.h"

#include "base/bytes.h"
#include "binaries/section_table.h"

// The columns of the index that naming needs. GNU's version 2 has macros in the last.
enum column {
    COLUMN_INFO = 1,
    COLUMN_ABBREV = 3,
    COLUMN_STR_OFFSETS = 6,
    COLUMN_RNGLISTS = 8,
    COLUMN_COUNT,
};

enum {
    GNU_VERSION = 2,
    STANDARD_VERSION = 5,
    STR_OFFSETS_HEADER_SIZE = 8, // from DWARF 5
};

// What one unit has in each section.
struct contributions {
    uint16_t version;
    struct {
        uint32_t offset, size;
    } of[COLUMN_COUNT];
};

// The index has a hash table of ids, one of row numbers, and then tables of offsets and of sizes.
static bool find_unit(struct cursor index, uint64_t id, struct contributions *unit)
{
    *unit = (struct contributions){.version = cursor_u32(&index)};
    uint32_t columns = cursor_u32(&index), units = cursor_u32(&index), slots = cursor_u32(&index);
    uint64_t row_size = columns * sizeof(uint32_t);
    struct cursor ids = cursor_split(&index, slots * sizeof(uint64_t));
    struct cursor rows = cursor_split(&index, slots * sizeof(uint32_t));
    struct cursor kinds = cursor_split(&index, row_size);
    if (index.failed || (unit->version != GNU_VERSION && unit->version != STANDARD_VERSION))
        return false;
    uint32_t row = 0;
    for (uint64_t i = 0, slot = id; i < slots; i++, slot += id >> 32 | 1) {
        uint64_t at = slot & (slots - 1);
        struct cursor its_id = cursor_slice(ids, at * sizeof id, sizeof id);
        struct cursor its_row = cursor_slice(rows, at * sizeof row, sizeof row);
        uint32_t number = cursor_u32(&its_row);
        if (cursor_u64(&its_id) == id || !number) {
            row = number;
            break;
        }
    }
    if (!row || row > units)
        return false;
    struct cursor offsets = cursor_slice(index, (row - 1) * row_size, row_size);
    struct cursor sizes = cursor_slice(index, ((uint64_t)units + row - 1) * row_size, row_size);
    while (cursor_left(&kinds)) {
        uint32_t kind = cursor_u32(&kinds), offset = cursor_u32(&offsets),
                 size = cursor_u32(&sizes);
        if (kind < COLUMN_COUNT) {
            unit->of[kind].offset = offset;
            unit->of[kind].size = size;
        }
    }
    return !sizes.failed;
}

bool split_package_has_unit(Elf *elf, uint64_t id)
{
    Elf_Scn *index = elf_find_section(elf, ".debug_cu_index");
    if (index)
        elf_compress(index, 0, 0); // fails unless it was compressed
    return find_unit(elf_section_bytes(index), id, &(struct contributions){0});
}

struct debug_sections *split_package_open(int fd)
{
    static const char *const kinds[] = {"cu_index",        "info.dwo",     "abbrev.dwo", "str.dwo",
                                        "str_offsets.dwo", "rnglists.dwo", NULL};
    g_autoptr(Elf) elf = elf_from_fd(fd);
    return debug_sections_open(fd, elf, kinds);
}

static struct cursor section_of(const struct debug_sections *package, const char *name)
{
    return elf_section_bytes(elf_find_section(package->elf, name));
}

static struct cursor part_of(const struct debug_sections *package, const char *name,
                             const struct contributions *unit, enum column column)
{
    return cursor_slice(section_of(package, name), unit->of[column].offset, unit->of[column].size);
}

// All units share the strings, which may be most of the package. This copies those of one.
static void put_strings(GByteArray *image, struct section_table *table,
                        const struct debug_sections *package, const struct contributions *unit)
{
    const struct cursor all = section_of(package, ".debug_str.dwo");
    struct cursor old = part_of(package, ".debug_str_offsets.dwo", unit, COLUMN_STR_OFFSETS);
    g_autoptr(GByteArray) offsets = g_byte_array_new();
    g_autoptr(GByteArray) strings = g_byte_array_new();
    struct cursor header =
        cursor_split(&old, unit->version == STANDARD_VERSION ? STR_OFFSETS_HEADER_SIZE : 0);
    bytes_put(offsets, header.at, cursor_left(&header));
    // A unit has each string once, so it cannot need much more room than all of them do.
    while (cursor_left(&old) && strings->len <= MIN(2 * cursor_left(&all), INT32_MAX / 2)) {
        struct cursor string = all;
        cursor_take(&string, cursor_u32(&old));
        bytes_put_u32(offsets, strings->len);
        bytes_put_string(strings, cursor_string(&string));
    }
    section_table_put(table, image, ".debug_str_offsets.dwo",
                      cursor_over(offsets->data, offsets->len));
    section_table_put(table, image, ".debug_str.dwo", cursor_over(strings->data, strings->len));
}

int split_package_unpack(const struct debug_sections *package, uint64_t id)
{
    static const char *const copied[COLUMN_COUNT] = {[COLUMN_INFO] = ".debug_info.dwo",
                                                     [COLUMN_ABBREV] = ".debug_abbrev.dwo",
                                                     [COLUMN_RNGLISTS] = ".debug_rnglists.dwo"};
    struct contributions unit;
    if (!find_unit(section_of(package, ".debug_cu_index"), id, &unit))
        return -1;
    if (unit.version == GNU_VERSION)
        unit.of[COLUMN_RNGLISTS].size = 0;
    CLEANUP(section_table_clear) struct section_table table = {0};
    g_autoptr(GByteArray) image = section_table_begin_image();
    for (enum column column = 0; column < COLUMN_COUNT; column++)
        if (copied[column])
            section_table_put(&table, image, copied[column],
                              part_of(package, copied[column], &unit, column));
    put_strings(image, &table, package, &unit);
    section_table_end_image(&table, image);
    return file_from_bytes(image->data, image->len);
}
