// SPDX-License-Identifier: GPL-3.0-or-later
// What a recording says of its kernel: which it was, where it and its modules lay, and some names.
#pragma once

#include "perfdata/record.h"
#include "symbols/kernel/kallsyms.h"
#include "symbols/range_map.h"

#define KERNEL_PATH "[kernel.kallsyms]"
// Where a bundle holds the symbols of a kernel whose build id was not recorded.
#define BUNDLED_KALLSYMS_PATH "/kallsyms"

struct kernel_module {
    char *path;
    struct build_id build_id;
    uint64_t start;
};

struct kernel_map {
    const struct recording *recording;
    struct build_id build_id;
    const char *marker; // "_text" or "_stext", whose address tells where the kernel was loaded
    uint64_t marker_address;
    VEC(struct kernel_module) modules;
    VEC(struct kernel_symbol) symbols; // from our notes, and as the kernel announced them

    GStringChunk *strings;
    struct range_map *module_ranges, *symbol_ranges; // to an index
};

struct kernel_map *kernel_map_new(const struct recording *recording);
void kernel_map_free(struct kernel_map *map);

void kernel_map_observe(struct kernel_map *map, const struct record *record);
// Copies the strings.
void kernel_map_add_symbol(struct kernel_map *map, struct kernel_symbol symbol);
// Both give an index, or NO_ID, as of the last record.
uint32_t kernel_map_find_symbol(const struct kernel_map *map, uint64_t address);
uint32_t kernel_map_find_module(const struct kernel_map *map, uint64_t address);

// Opens a list of symbols that was made by the recorded kernel at the recorded place, from a cache
// or from the running kernel. `*fd` is then that file. NULL if there is no such list.
struct kallsyms *kernel_map_open_kallsyms(const struct kernel_map *map, const char *symfs,
                                          const address_list *wanted, int *fd);
// Looks in such a list. A module's symbol counts only if the recording has that module there.
bool kernel_map_find_listed(const struct kernel_map *map, const struct kallsyms *kallsyms,
                            uint64_t address, struct kernel_symbol *symbol);

// Appends a NOTE_KERNEL_SYMBOLS.
void kernel_symbol_append_note(const struct kernel_symbol *symbol, GByteArray *notes);
void kernel_build_id_append_note(const struct build_id *id, GByteArray *notes);
