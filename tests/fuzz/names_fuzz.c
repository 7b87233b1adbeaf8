// SPDX-License-Identifier: GPL-3.0-or-later
// Reads the input as each of the tables that naming parses by itself: a line program, a .dwp file,
// and Go's table.
#include "binaries/split_package.h"
#include "symbols/dwarf/lines.h"
#include "symbols/go/source.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size);

static void check_row(__attribute__((unused)) void *context, const struct line_row *row)
{
    if (row->start >= row->end)
        abort();
}

static void read_go_table(const struct go_source *source)
{
    const uint64_t functions_max = 64;
    CLEANUP(vec_cleanup) source_frames frames = {0};
    struct go_function function;
    for (uint64_t i = 0; i < functions_max && go_table_function(&source->table, i, &function);
         i++) {
        frames.count = 0;
        go_source_frames(source, &function, function.start + i, &frames);
        if (vec_last(&frames).function != function.name)
            abort();
    }
}

// A package has no entry point, so that field holds the id of the unit to unpack.
static void read_file(Elf *elf)
{
    GElf_Ehdr header;
    if (!gelf_getehdr(elf, &header))
        return;
    int unpacked = split_package_unpack(&(struct debug_sections){.elf = elf}, header.e_entry);
    fd_cleanup(&unpacked);
    struct go_source source;
    if (go_source_open(&source, elf))
        read_go_table(&source);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    line_program_run(cursor_over(data, size), 1, check_row, NULL);
    g_autofree char *file = memcpy(g_malloc(size + 1), data, size);
    elf_version(EV_CURRENT);
    g_autoptr(Elf) elf = elf_memory(file, size);
    read_file(elf);
    return 0;
}
