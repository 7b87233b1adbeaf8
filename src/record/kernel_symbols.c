// SPDX-License-Identifier: GPL-3.0-or-later
#include "record/kernel_symbols.h"

#include "binaries/elf_file.h"
#include "symbols/kernel/kallsyms_search.h"
#include "symbols/kernel/running_kernel.h"

struct kernel_symbols {
    const struct recording *recording;
    const char *symfs;
    bool is_live, has_met_kernel;
    struct running_kernel *running; // while recording the kernel
    struct kallsyms *kallsyms;      // while converting
    // Both go by an address and the number of the module that lay there.
    struct idmap named_addresses, noted_functions;
};

static bool samples_kernel(const struct recording *recording)
{
    VEC_FOREACH(event, &recording->events)
        if (!(*event)->attr.exclude_kernel)
            return true;
    return false;
}

struct kernel_symbols *kernel_symbols_new(const struct recording *recording, bool is_live,
                                          const char *symfs)
{
    struct kernel_symbols *symbols = g_new(struct kernel_symbols, 1);
    *symbols = (struct kernel_symbols){recording, symfs, .is_live = is_live};
    if (is_live && samples_kernel(recording))
        symbols->running = running_kernel_new();
    return symbols;
}

void kernel_symbols_free(struct kernel_symbols *symbols)
{
    g_clear_pointer(&symbols->running, running_kernel_free);
    g_clear_pointer(&symbols->kallsyms, kallsyms_free);
    idmap_clear(&symbols->named_addresses);
    idmap_clear(&symbols->noted_functions);
    g_free(symbols);
}

static void meet_kernel(struct kernel_symbols *symbols, const struct kernel_view *view,
                        GByteArray *notes)
{
    symbols->has_met_kernel = true;
    OWNED_FD fd = -1;
    if (!symbols->is_live)
        symbols->kallsyms = kallsyms_search(symbols->recording, view, symbols->symfs, NULL, &fd);
    struct build_id id = symbols->is_live ? running_kernel_build_id() : view->build_id;
    kernel_build_id_append_note(&id, notes);
}

void kernel_symbols_note(struct kernel_symbols *symbols, const struct kernel_view *view,
                         uint64_t address, uint64_t time, GByteArray *notes)
{
    const struct kernel_module *module = kernel_view_module(view, address);
    uint32_t number = module ? module->number : 0;
    if (idmap_find(&symbols->named_addresses, address, number) != NO_ID)
        return;
    if (!symbols->has_met_kernel)
        meet_kernel(symbols, view, notes);
    if (kernel_view_symbol(view, address))
        return; // the kernel has announced it

    struct kernel_symbol symbol;
    if (symbols->running ? !running_kernel_find(symbols->running, view, address, time, &symbol)
                         : !kallsyms_find_recorded(symbols->kallsyms, module, address, &symbol))
        return;
    idmap_intern(&symbols->named_addresses, address, number, 0);
    // A reader must meet the note after the load of its module, and before the sample.
    uint32_t fresh = symbols->noted_functions.count;
    if (idmap_intern(&symbols->noted_functions, symbol.start, number, fresh) == fresh)
        kernel_symbol_append_note(&symbol, MIN(view->changed_at, time), notes);
}
