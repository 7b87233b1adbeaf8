// SPDX-License-Identifier: GPL-3.0-or-later
#include "symbols/elf/xrefs.h"

#include "unwind/arch/arch.h"

#include <Zydis/Zydis.h>

// Position-independent 32-bit code counts from this address, which it keeps in a register.
static uint64_t global_offset_table(Elf *elf)
{
    GElf_Shdr header;
    Elf_Scn *table = elf_find_section(elf, ".got.plt") ?: elf_find_section(elf, ".got");
    return gelf_getshdr(table, &header) ? header.sh_addr : 0;
}

static bool x86_target(const ZydisDecodedInstruction *instruction,
                       const ZydisDecodedOperand *operand, uint64_t at, uint64_t table,
                       uint64_t *target)
{
    if (ZYAN_SUCCESS(ZydisCalcAbsoluteAddress(instruction, operand, at, target)))
        return true;
    *target = (uint32_t)(table + operand->mem.disp.value);
    return table && operand->type == ZYDIS_OPERAND_TYPE_MEMORY;
}

static void scan_x86(const struct image *image, struct cursor code, uint64_t at, xrefs *found)
{
    bool is_32_bit = image->header.e_machine == EM_386;
    uint64_t table = is_32_bit ? global_offset_table(image->elf) : 0;
    ZydisDecoder decoder;
    ZydisDecoderInit(&decoder,
                     is_32_bit ? ZYDIS_MACHINE_MODE_LEGACY_32 : ZYDIS_MACHINE_MODE_LONG_64,
                     is_32_bit ? ZYDIS_STACK_WIDTH_32 : ZYDIS_STACK_WIDTH_64);
    for (size_t length; cursor_left(&code); cursor_take(&code, length), at += length) {
        ZydisDecoderContext context;
        ZydisDecodedInstruction instruction;
        ZydisDecodedOperand operand;
        length = 1;
        if (!ZYAN_SUCCESS(ZydisDecoderDecodeInstruction(&decoder, &context, code.at,
                                                        cursor_left(&code), &instruction)))
            continue;
        length = instruction.length;
        bool is_jump = instruction.meta.category == ZYDIS_CATEGORY_COND_BR ||
                       instruction.meta.category == ZYDIS_CATEGORY_UNCOND_BR;
        struct xref xref = {.from = at};
        if (!is_jump ||
            !ZYAN_SUCCESS(
                ZydisDecoderDecodeOperands(&decoder, &context, &instruction, &operand, 1)) ||
            !x86_target(&instruction, &operand, at, table, &xref.to))
            continue;
        xref.kind = operand.type == ZYDIS_OPERAND_TYPE_MEMORY ? XREF_SLOT : XREF_JUMP;
        vec_push(found, xref);
    }
}

static void keep(void *found, struct xref xref)
{
    vec_push((xrefs *)found, xref);
}

void xrefs_scan_jumps(const struct image *image, uint64_t start, uint64_t end, xrefs *found)
{
    struct cursor code = image_code(image, start, end);
    const struct arch *arch = arch_by_elf(image->header.e_machine, image->header.e_ident[EI_CLASS]);
    // The unwinder's quick search of x86 code passes over short jumps and slots.
    if (image->header.e_machine == EM_X86_64 || image->header.e_machine == EM_386)
        scan_x86(image, code, start, found);
    else if (arch)
        arch_find_xrefs(arch, &(struct code){start, code, .word_size = arch->word_size},
                        &(struct xref_search){start, end, 0, UINT64_MAX,
                                              1U << XREF_JUMP | 1U << XREF_SLOT, .visit = keep,
                                              .context = found});
}

static void keep_direct_jump(void *found, struct branch branch)
{
    if (branch.kind == BRANCH_JUMP)
        keep(found, (struct xref){branch.from, branch.to, XREF_JUMP});
}

void xrefs_scan_direct_jumps(const struct image *image, uint64_t start, uint64_t end, xrefs *found)
{
    const struct arch *arch = arch_by_elf(image->header.e_machine, image->header.e_ident[EI_CLASS]);
    if (arch)
        arch_scan(
            arch,
            &(struct code){start, image_code(image, start, end), .word_size = arch->word_size},
            &(struct branch_scan){start, end, 0, keep_direct_jump, found});
}

void xrefs_scan_addresses(const struct image *image, uint64_t start, uint64_t end, xrefs *found)
{
    const struct arch *arch = arch_by_elf(image->header.e_machine, image->header.e_ident[EI_CLASS]);
    if (!arch)
        return;
    const struct xref_search search = {
        start,
        end,
        0,
        UINT64_MAX,
        1U << XREF_ADDRESS,
        .has_absolute_addresses = image->header.e_type == ET_EXEC,
        .global_offset_table = arch->word_size == 4 ? global_offset_table(image->elf) : 0,
        .visit = keep,
        .context = found};
    arch_find_xrefs(
        arch, &(struct code){start, image_code(image, start, end), .word_size = arch->word_size},
        &search);
}
