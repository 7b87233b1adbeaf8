// SPDX-License-Identifier: LGPL-3.0-or-later
#include "arch.h"

#include <elf.h>

const struct arch *arch_by_id(enum unspool_arch id)
{
    switch (id) {
    case UNSPOOL_ARCH_X86_64:
        return &arch_x86_64;
    case UNSPOOL_ARCH_X86:
        return &arch_x86;
    case UNSPOOL_ARCH_AARCH64:
        return &arch_aarch64;
    }
    return NULL;
}

const struct arch *arch_by_elf(unsigned machine, unsigned elf_class)
{
    if (elf_class == ELFCLASS32)
        return machine == EM_386 ? &arch_x86 : NULL;
    return machine == EM_X86_64 ? &arch_x86_64 : machine == EM_AARCH64 ? &arch_aarch64 : NULL;
}

static bool signature_starts_at(const struct signature *signature, const struct region *code,
                                uint64_t address)
{
    struct cursor cursor = region_cursor(code, address);
    const uint8_t *bytes = cursor_take(&cursor, signature->size);
    for (unsigned i = 0; bytes && i < signature->size; i++)
        if ((uint8_t)(bytes[i] ^ signature->bytes[i]) &
            (signature->mask ? signature->mask[i] : 0xff))
            return false;
    return bytes != NULL;
}

const struct signature *arch_find_signature(const struct arch *arch, const struct region *code,
                                            uint64_t pc, unsigned *offset)
{
    for (unsigned i = 0; i < arch->signature_count; i++) {
        const struct signature *signature = &arch->signatures[i];
        // Every new address comes here, and the first byte rules out nearly all.
        uint8_t mask = signature->mask ? signature->mask[0] : 0xff, first = signature->bytes[0];
        for (unsigned back = signature->first; back <= signature->last; back++) {
            uint64_t start = pc - back - code->address;
            if (start < code->size && !((code->bytes[start] ^ first) & mask) &&
                signature_starts_at(signature, code, pc - back)) {
                *offset = back;
                return signature;
            }
        }
    }
    return NULL;
}

void arch_sigreturn_rule(const struct arch *arch, const struct signature *signature,
                         struct rule *rule)
{
    *rule = (struct rule){
        .kind = RULE_SIGNAL,
        .method = UNSPOOL_METHOD_ANALYSIS,
        .cfa = location_value(arch->sp, signature->context_offset),
    };
    for (unsigned i = 0; i < arch->context_size; i++) {
        unsigned number = arch->context_registers[i];
        struct location saved = location_memory(BASE_CFA, i * arch->word_size);
        if (number == arch->ip)
            rule->return_address = saved;
        else if (number < UNSPOOL_REGISTER_COUNT)
            rule->registers[number] = saved;
    }
}
