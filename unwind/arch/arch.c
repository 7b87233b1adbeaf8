// SPDX-License-Identifier: LGPL-3.0-or-later
#include "arch.h"

#include <elf.h>

static const struct arch *const arches[] = {
    [UNSPOOL_ARCH_X86_64] = &arch_x86_64,
    [UNSPOOL_ARCH_X86] = &arch_x86,
    [UNSPOOL_ARCH_AARCH64] = &arch_aarch64,
};

enum {
    ARCH_COUNT = sizeof arches / sizeof *arches
};

const struct arch *arch_by_id(enum unspool_arch id)
{
    return (unsigned)id < ARCH_COUNT ? arches[id] : NULL;
}

const struct arch *arch_by_elf(unsigned machine, unsigned elf_class)
{
    unsigned word_size = elf_class == ELFCLASS32 ? 4 : 8;
    for (size_t i = 0; i < ARCH_COUNT; i++)
        if (arches[i]->elf_machine == machine && arches[i]->word_size == word_size)
            return arches[i];
    return NULL;
}

static bool has_no_symbols(__attribute__((unused)) void *context,
                           __attribute__((unused)) uint64_t address,
                           __attribute__((unused)) uint64_t *start)
{
    return false;
}

bool arch_analyse_generated(const struct arch *arch, const struct code *code, struct pc pc,
                            struct rule *rule)
{
    if (arch->analyse_generated)
        return arch->analyse_generated(code, pc, rule);
    bool found =
        arch_analyse(arch, code, &(struct function_starts){.find = has_no_symbols}, pc, rule);
    rule->method = UNSPOOL_METHOD_ANALYSIS;
    return found;
}
