// SPDX-License-Identifier: GPL-3.0-or-later
// hidden_cfi_aarch64 FILE: scores the rules that we derive from aarch64 code against the file's own
// CFI, at every instruction and every return address. Prints each wrong one, then the totals.
#include "unwind/arch/aarch64/aarch64.h"
#include "unwind/module/sections.h"
#include "unwind/tables/cfi/sections.h"

#include <err.h>
#include <fcntl.h>
#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>

#define NOP 0xd503201f
#define LATER 48 // bytes

// As an offset from the true CFA. x29 points at the place where it was saved.
static int64_t from_cfa(struct location location, const struct rule *truth)
{
    if (location.base == truth->cfa.base)
        return (int64_t)location.offset - truth->cfa.offset;
    return (int64_t)location.offset + truth->registers[AARCH64_FP].offset;
}

// A register that is both saved and intact may be taken from either place.
static bool is_same_slot(struct location found, struct location saved, const struct rule *truth)
{
    return found.kind != LOCATION_MEMORY ||
           (saved.kind == LOCATION_MEMORY && from_cfa(found, truth) == saved.offset);
}

// gcc describes a save only once the register is about to change, which `later` allows for.
static bool is_right(const struct rule *found, const struct rule *truth, const struct rule *later)
{
    const struct rule *lr = truth->return_address.kind == LOCATION_MEMORY ? truth : later;
    const struct rule *fp = truth->registers[AARCH64_FP].kind == LOCATION_MEMORY ? truth : later;
    return from_cfa(found->cfa, truth) == 0 &&
           is_same_slot(found->return_address, lr->return_address, truth) &&
           is_same_slot(found->registers[AARCH64_FP], fp->registers[AARCH64_FP], truth);
}

struct totals {
    uint64_t right, declined, incomparable, wrong;
};

static void score(struct unspool_module *module, const struct code *text, struct pc pc,
                  struct totals *totals)
{
    const struct cfi_table *table;
    struct fde fde;
    struct rule truth, later, found;
    uint64_t address = pc_lookup_address(pc);
    if (!module_find_fde(module, address, &table, &fde) || !cfi_run(table, &fde, address, &truth) ||
        !cfi_run(table, &fde, address + LATER, &later))
        return;
    if (!aarch64_analyse(text, NULL, pc, &found)) {
        totals->declined++;
    } else if (found.cfa.base == AARCH64_SP && truth.cfa.base == AARCH64_FP) {
        totals->incomparable++; // CFI does not say where sp is
    } else if (is_right(&found, &truth, &later)) {
        totals->right++;
    } else {
        totals->wrong++;
        printf("%#" PRIx64 ": x%d%+d, but CFI has x%d%+d\n", address, found.cfa.base,
               found.cfa.offset, truth.cfa.base, truth.cfa.offset);
    }
}

int main(int argc, char **argv)
{
    if (argc != 2)
        errx(2, "usage: hidden_cfi_aarch64 FILE");
    elf_version(EV_CURRENT);
    Elf *elf = elf_begin(open(argv[1], O_RDONLY), ELF_C_READ_MMAP, NULL);
    struct unspool_module *module = unspool_module_open(elf, NULL);
    if (!module)
        err(EXIT_FAILURE, "%s", argv[1]);

    struct region text = elf_section_named(elf, ".text");
    const struct code code = {text.address, cursor_over(text.bytes, text.size), .word_size = 8};
    struct totals totals = {0};
    for (struct cursor rest = code.bytes; cursor_left(&rest);) {
        uint64_t address = region_address_of(&text, &rest);
        if (cursor_u32(&rest) != NOP) // padding
            score(module, &code, (struct pc){address, true}, &totals);
        if (arch_follows_call(&arch_aarch64, &code, address))
            score(module, &code, (struct pc){address, false}, &totals);
    }
    printf("%" PRIu64 " right, %" PRIu64 " declined, %" PRIu64 " incomparable, %" PRIu64 " wrong\n",
           totals.right, totals.declined, totals.incomparable, totals.wrong);
    unspool_module_close(module);
    elf_end(elf);
    return EXIT_SUCCESS;
}
