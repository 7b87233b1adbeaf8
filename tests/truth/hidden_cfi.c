// SPDX-License-Identifier: GPL-3.0-or-later
// hidden_cfi FILE STRIDE: scores instruction analysis against the file's own .eh_frame, at every
// instruction and every return address of every STRIDEth function. Prints each wrong rule, then the
// totals.
#include "unwind/arch/x86/layout.h"
#include "unwind/lookup/rules.h"
#include "unwind/tables/cfi/cfi.h"

#include <err.h>
#include <fcntl.h>
#include <gelf.h>
#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>

enum verdict {
    RIGHT,
    DECLINED,
    WRONG,
    VERDICTS,
};

struct subject {
    struct cfi_table table;
    struct unspool_module *module;
    struct code text;
    uint64_t function_start;
    uint64_t counts[VERDICTS];
};

static struct region find_section(Elf *elf, const char *name)
{
    size_t names;
    elf_getshdrstrndx(elf, &names);
    GElf_Shdr header;
    for (Elf_Scn *section = NULL; (section = elf_nextscn(elf, section));)
        if (gelf_getshdr(section, &header) && !strcmp(elf_strptr(elf, names, header.sh_name), name))
            return (struct region){.address = header.sh_addr,
                                   .bytes = elf_getdata(section, NULL)->d_buf,
                                   .size = header.sh_size};
    errx(EXIT_FAILURE, "there is no section %s", name);
}

static bool is_frame_slot(const struct location *location)
{
    return location->kind == LOCATION_MEMORY && location->base == BASE_CFA;
}

// One rule may count from the stack pointer and the other from the frame pointer. Running the
// function from its true start, which the analysis was not told, shows how far apart they are.
static bool is_same_cfa(const struct subject *subject, uint64_t address, struct location found,
                        struct location truth)
{
    if (found.base == truth.base)
        return found.offset == truth.offset;
    const struct arch *arch = subject->table.arch;
    if (found.base == arch->fp && truth.base == arch->sp)
        return is_same_cfa(subject, address, truth, found);
    if (found.base != arch->sp || truth.base != arch->fp)
        return false;
    struct search *search = search_new(&subject->text, subject->function_start);
    const struct path *path;
    const struct instruction *instruction;
    bool is_same = false;
    while (search_next(search, &path, &instruction)) {
        if (instruction->address <= address && address < instruction->end) {
            struct value cfa = value_add(path->state.registers[X86_SP], found.offset);
            is_same = cfa.kind == VALUE_REGISTER &&
                      value_equal(cfa, value_add(path->state.registers[X86_BP], truth.offset));
            break;
        }
    }
    search_free(search);
    return is_same;
}

// What cannot be shown to agree counts as wrong.
static enum verdict judge(const struct subject *subject, uint64_t address, const struct rule *found,
                          const struct rule *truth)
{
    if (found->return_address.kind == LOCATION_UNDEFINED ||
        truth->return_address.kind == LOCATION_UNDEFINED)
        return found->return_address.kind == truth->return_address.kind ? RIGHT : WRONG;
    if (truth->cfa.kind != found->cfa.kind || truth->cfa.addend != found->cfa.addend ||
        !is_frame_slot(&truth->return_address) ||
        !is_same_cfa(subject, address, found->cfa, truth->cfa))
        return WRONG;
    // A register that is both saved and intact may be taken from either place.
    for (unsigned i = 0; i < UNSPOOL_REGISTER_COUNT; i++)
        if (is_frame_slot(&found->registers[i]) && is_frame_slot(&truth->registers[i]) &&
            found->registers[i].offset != truth->registers[i].offset)
            return WRONG;
    return RIGHT;
}

static void score(struct subject *subject, uint64_t address, bool is_return_address)
{
    struct rule truth, found;
    struct pc pc = {address, !is_return_address};
    struct fde fde;
    if (cfi_find_fde(&subject->table, pc_lookup_address(pc), &fde) != TABLE_FOUND ||
        !cfi_run(&subject->table, &fde, pc_lookup_address(pc), &truth))
        return;
    module_analyse(subject->module, pc, &found);
    enum verdict verdict = found.kind == RULE_UNKNOWN
                               ? DECLINED
                               : judge(subject, pc_lookup_address(pc), &found, &truth);
    subject->counts[verdict]++;
    if (verdict == WRONG)
        printf("%#" PRIx64 "%s: r%d%+d, but CFI has r%d%+d\n", address,
               is_return_address ? " (return address)" : "", found.cfa.base, found.cfa.offset,
               truth.cfa.base, truth.cfa.offset);
}

// In 32-bit code it is also `lea 0(%esi), %esi`.
static bool is_padding(const struct instruction *instruction)
{
    const ZydisDecodedOperand *operands = instruction->operands;
    if (instruction->info.mnemonic == ZYDIS_MNEMONIC_LEA)
        return operands[0].reg.value == operands[1].mem.base && !operands[1].mem.disp.value &&
               operands[1].mem.index == ZYDIS_REGISTER_NONE;
    return instruction->info.mnemonic == ZYDIS_MNEMONIC_NOP ||
           instruction->info.mnemonic == ZYDIS_MNEMONIC_INT3;
}

static void score_function(struct subject *subject, const struct fde *fde)
{
    struct instruction instruction;
    subject->function_start = fde->start;
    bool is_reachable = true; // padding after a jump never runs
    for (uint64_t address = fde->start;
         address < fde->end && code_decode(&subject->text, address, &instruction);
         address = instruction.end) {
        if (!is_reachable && is_padding(&instruction))
            continue;
        score(subject, address, false);
        if (instruction.info.mnemonic == ZYDIS_MNEMONIC_CALL)
            score(subject, instruction.end, true);
        is_reachable = instruction_falls_through(&instruction);
    }
}

int main(int argc, char **argv)
{
    if (argc != 3 || atoi(argv[2]) < 1)
        errx(2, "usage: hidden_cfi FILE STRIDE");
    elf_version(EV_CURRENT);
    Elf *elf = elf_begin(open(argv[1], O_RDONLY), ELF_C_READ_MMAP, NULL);
    if (!elf)
        errx(EXIT_FAILURE, "cannot read %s", argv[1]);
    bool is_64_bit = gelf_getclass(elf) == ELFCLASS64;
    enum unspool_arch arch = is_64_bit ? UNSPOOL_ARCH_X86_64 : UNSPOOL_ARCH_X86;
    struct region text = find_section(elf, ".text"), header = find_section(elf, ".eh_frame_hdr");
    struct subject subject = {
        .table = {.arch = arch_by_id(arch), .section = find_section(elf, ".eh_frame")},
        .module = unspool_module_open(elf, NULL),
        .text = {text.address, cursor_over(text.bytes, text.size), .word_size = is_64_bit ? 8 : 4},
    };
    cfi_table_index(&subject.table, &header);

    unsigned functions = 0, stride = atoi(argv[2]);
    for (uint64_t address = text.address; code_contains(&subject.text, address); address++) {
        struct fde fde;
        if (cfi_find_fde(&subject.table, address, &fde) == TABLE_FOUND) {
            // Signal trampolines are recognised by other means.
            if (functions++ % stride == 0 && !fde.cie.is_signal_frame)
                score_function(&subject, &fde);
            address = fde.end - 1;
        }
    }
    printf("right %" PRIu64 " declined %" PRIu64 " wrong %" PRIu64 "\n", subject.counts[RIGHT],
           subject.counts[DECLINED], subject.counts[WRONG]);
    cfi_table_clear(&subject.table);
    unspool_module_close(subject.module);
    elf_end(elf);
    return EXIT_SUCCESS;
}
