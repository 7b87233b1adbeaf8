// SPDX-License-Identifier: LGPL-3.0-or-later
#include "pointer_only.h"

#include "references.h"

enum {
    REACH = 16 << 20,
    ENTRY_CODE_SIZE = 64, // in which a program hands `main` to its C library
};

struct uses {
    const struct unspool_module *module;
    struct routine function;
    bool is_taken, is_called;
};

static void note_use(void *context, struct xref xref)
{
    struct uses *uses = context;
    if (xref.kind == XREF_ADDRESS && xref.from - uses->module->entry >= ENTRY_CODE_SIZE)
        uses->is_taken = true;
    else if (xref.kind != XREF_JUMP || !routine_contains(uses->function, xref.from))
        uses->is_called = true;
}

bool module_enters_by_pointer_only(struct unspool_module *module, struct routine function)
{
    struct uses uses = {module, .function = function};
    const struct xref_search search = {
        .from_start = function.start < REACH ? 0 : function.start - REACH,
        .from_end = function.start + REACH,
        .to_start = function.start,
        .to_end = function.start + 1,
        .kinds = 1U << XREF_CALL | 1U << XREF_JUMP | 1U << XREF_ADDRESS,
        .has_absolute_addresses = module->has_absolute_addresses,
        .global_offset_table = module->got,
        .visit = note_use,
        .context = &uses,
    };
    arch_find_xrefs(module->arch, module_code(module, function.start), &search);
    return !uses.is_called && (uses.is_taken || module_has_pointer_to(module, function.start));
}
