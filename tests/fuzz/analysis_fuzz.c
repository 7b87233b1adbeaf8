// SPDX-License-Identifier: GPL-3.0-or-later
// Asks every question of instruction analysis about one address of an ELF file. The input is the
// file; the padding of its identification holds the address.
#include "unwind/arch/x86/analysis.h"
#include "unwind/cursor.h"

#include <libelf.h>
#include <stdlib.h>

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size);

static void ask(const struct analysis *analysis, uint64_t address)
{
    struct rule rule;
    analysis_find_rule(analysis, address, false, &rule);
    if (analysis_find_rule(analysis, address, true, &rule) &&
        !analysis_follows_call(analysis, address))
        abort();
    analysis_runs_to(analysis, address, analysis_entry_end(analysis, address), 128);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    if (size < EI_NIDENT)
        return 0;
    struct cursor padding = cursor_slice(cursor_over(data, size), EI_PAD, EI_NIDENT - EI_PAD);
    char *file = memcpy(malloc(size), data, size);
    elf_version(EV_CURRENT);
    Elf *elf = elf_memory(file, size);
    struct analysis *analysis =
        analysis_open(elf, data[EI_CLASS] == ELFCLASS64 ? UNSPOOL_ARCH_X86_64 : UNSPOOL_ARCH_X86);
    ask(analysis, cursor_u32(&padding));
    analysis_close(analysis);
    elf_end(elf);
    free(file);
    return 0;
}
