// SPDX-License-Identifier: GPL-3.0-or-later
#include "record/kernel_symbols.h"

#include "binaries/elf_file.h"
#include "process/kernel_history.h"
#include "symbols/kernel/kallsyms_search.h"
#include "symbols/kernel/running_kernel.h"

enum {
    CHANGES_PER_COMPACTION = 1 << 16
};

struct kernel_symbols {
    const struct recording *recording;
    const char *symfs;
    bool is_live, has_met_kernel;
    struct running_kernel *running; // while recording the kernel
    struct kallsyms *kallsyms;      // while converting
    struct running_bpf bpf;
    GHashTable *noted_programs;     // by the start of a BPF function, the program whose name it got
    struct kernel_history *written; // what a reader will know, with our own notes
    uint64_t changes;
    struct idmap lasting; // addresses that have a name, and lie in the kernel itself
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
    *symbols = (struct kernel_symbols){recording, symfs, .is_live = is_live,
                                       .noted_programs = g_hash_table_new(NULL, NULL),
                                       .written = kernel_history_new(recording)};
    if (is_live && samples_kernel(recording))
        symbols->running = running_kernel_new();
    return symbols;
}

void kernel_symbols_free(struct kernel_symbols *symbols)
{
    g_clear_pointer(&symbols->running, running_kernel_free);
    g_clear_pointer(&symbols->kallsyms, kallsyms_free);
    g_hash_table_unref(symbols->noted_programs);
    running_bpf_clear(&symbols->bpf);
    kernel_history_free(symbols->written);
    idmap_clear(&symbols->lasting);
    g_free(symbols);
}

void kernel_symbols_observe(struct kernel_symbols *symbols, const struct record *record)
{
    kernel_history_apply(symbols->written, record);
    if (++symbols->changes % CHANGES_PER_COMPACTION == 0)
        kernel_history_compact(symbols->written);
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

// A note that has the time of the sample after it names no earlier one. With 0 it holds at once.
static void write_symbol(struct kernel_symbols *symbols, const struct kernel_symbol *symbol,
                         uint64_t time, GByteArray *notes)
{
    size_t start = notes->len;
    kernel_symbol_append_note(symbol, time, notes);
    struct cursor bytes = cursor_over(notes->data + start, notes->len - start);
    struct record note;
    if (record_parse(&bytes, NULL, &note))
        kernel_symbols_observe(symbols, &note);
}

static bool is_name_of(const struct kernel_symbols *symbols, const struct known_function *known,
                       const struct bpf_function *running)
{
    if (known->is_announced)
        return known->since >= running->load_time;
    void *program =
        g_hash_table_lookup(symbols->noted_programs, GSIZE_TO_POINTER(known->symbol.start));
    return GPOINTER_TO_UINT(program) == running->program;
}

// Another process may replace a BPF program unannounced, so its name is checked again and again.
static void check_bpf(struct kernel_symbols *symbols, const struct known_function *known,
                      uint64_t address, uint64_t time, GByteArray *notes)
{
    struct bpf_function running;
    struct kernel_symbol symbol;
    bool is_running = running_bpf_find(&symbols->bpf, address, time, &running);
    if (known && (is_running ? is_name_of(symbols, known, &running) : known->is_announced))
        return;
    if (is_running && running_kernel_name_bpf(symbols->running, &running, &symbol)) {
        g_hash_table_insert(symbols->noted_programs, GSIZE_TO_POINTER(running.start),
                            GUINT_TO_POINTER(running.program));
        write_symbol(symbols, &symbol, time, notes);
    } else if (known) {
        symbol = (struct kernel_symbol){known->symbol.start, known->symbol.end, "", ""};
        write_symbol(symbols, &symbol, time, notes);
    }
}

// The end of a module's last function is only a bound, and must not cover generated code.
static bool fit_before_generated_code(const struct kernel_view *view, uint64_t address,
                                      struct kernel_symbol *symbol)
{
    const struct mapping *next = space_find_first(view->functions, symbol->start, symbol->end);
    const struct known_function *function = next ? next->contents : NULL;
    if (function && !function->is_in_module)
        symbol->end = next->start;
    return address < symbol->end;
}

void kernel_symbols_note(struct kernel_symbols *symbols, uint64_t address, uint64_t time,
                         GByteArray *notes)
{
    if (idmap_find(&symbols->lasting, address, 0) != NO_ID)
        return;
    const struct kernel_view *view = kernel_history_view(symbols->written);
    if (!symbols->has_met_kernel)
        meet_kernel(symbols, view, notes);

    const struct known_function *known = kernel_view_function(view, address);
    if (known && !known->is_announced && !known->symbol.module[0])
        idmap_intern(&symbols->lasting, address, 0, 0);
    if (known && symbols->running && g_str_equal(known->symbol.module, BPF_MODULE))
        check_bpf(symbols, known, address, time, notes);
    if (known)
        return;

    const struct kernel_module *module = kernel_view_module(view, address);
    struct kernel_symbol symbol;
    if (symbols->running ? !running_kernel_find(symbols->running, module, address, &symbol)
                         : !kallsyms_find_recorded(symbols->kallsyms, module, address, &symbol)) {
        if (symbols->running)
            check_bpf(symbols, NULL, address, time, notes);
    } else if (!symbol.module[0]) {
        write_symbol(symbols, &symbol, 0, notes);
    } else if (fit_before_generated_code(view, address, &symbol)) {
        write_symbol(symbols, &symbol, time, notes);
    }
}
