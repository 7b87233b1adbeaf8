// SPDX-License-Identifier: GPL-3.0-or-later
#include "binaries/exports.h"

#include "binaries/elf_file.h"
#include "binaries/search.h"
#include "unwind/module/gnu_hash.h"

struct export_filter export_filter_read(struct binary *binary)
{
    LOCK_FOR_SCOPE(&binary->lock);
    OWNED_FD fd = binary_search_locally(binary, NULL);
    g_autoptr(Elf) elf = elf_peek(fd);
    if (!elf)
        return (struct export_filter){.passes_all = fd < 0, .is_absent = fd < 0};
    Elf_Data *table = elf_rawdata(elf_find_section(elf, ".gnu.hash"), NULL);
    if (!table || !table->d_buf)
        return (struct export_filter){.passes_all = elf_find_section(elf, ".hash") != NULL};
    return (struct export_filter){.hash_table = g_bytes_new(table->d_buf, table->d_size),
                                  .word_size = gelf_getclass(elf) == ELFCLASS32 ? 4 : 8};
}

void export_filter_clear(struct export_filter *filter)
{
    g_clear_pointer(&filter->hash_table, g_bytes_unref);
}

bool export_filter_passes(const struct export_filter *filter, const char *name)
{
    if (!filter->hash_table)
        return filter->passes_all;
    size_t size;
    const void *table = g_bytes_get_data(filter->hash_table, &size);
    struct gnu_hash_search search =
        gnu_hash_search(cursor_over(table, size), filter->word_size, name);
    uint32_t index;
    return gnu_hash_next(&search, &index);
}
