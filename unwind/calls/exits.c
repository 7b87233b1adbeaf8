// SPDX-License-Identifier: LGPL-3.0-or-later
#include "exits.h"

#include "call_site.h"
#include "unwind/module/function_table.h"
#include "unwind/module/linkage.h"
#include "unwind/tables/cfi/entry.h"
#include "unwind/tables/cfi/sections.h"
#include "unwind/tables/tables.h"

enum {
    FUNCTION_ALIGNMENT = 16, // that optimising compilers give to functions, and not to cold parts
    LONGEST_PADDING = 64,
    MAX_EXAMINED = 256,
};

struct reading {
    struct unspool_module *module;
    struct routine routine;
    struct exits *exits;
    unsigned examined;
    int unused_tables;
    bool is_cut_short, has_counted_tables;
    bool has_switch;             // which may lead to a cold part that no jump names
    struct routine continuation; // the last, since many jumps tend to lead to one cold part
};

static void add_exit(struct reading *reading, struct exit exit)
{
    struct exits *exits = reading->exits;
    for (uint32_t i = 0; i < exits->count && !exit.is_call; i++)
        if (!exits->items[i].is_call && exits->items[i].to == exit.to)
            return;
    if (exits->count < MAX_EXITS - 1)
        exits->items[exits->count++] = exit;
    else
        reading->is_cut_short = true;
}

// gcc describes a cold part right after its function, but the linker puts it elsewhere. Gives 0 if
// the next FDE is simply that of the next function.
static uint64_t find_distant_sibling(const struct reading *reading)
{
    const struct cfi_table *table;
    struct fde own, next;
    if (!module_find_fde(reading->module, reading->routine.start, &table, &own))
        return 0;
    struct cursor rest = region_cursor(&table->section, table->section.address);
    cursor_take(&rest, own.instructions.end - rest.at);
    bool is_distant = cfi_read_entry(table, &rest, &next) == TABLE_FOUND &&
                      next.start - own.end > LONGEST_PADDING;
    return is_distant ? next.start : 0;
}

// The cold part of a function that has no frame looks much like a function. But the way into it is
// a conditional jump, and it is not aligned.
static bool is_cold_part(const struct reading *reading, uint64_t start, bool is_conditional)
{
    bool is_aligned = start % FUNCTION_ALIGNMENT == 0;
    if (module_has_frame_at(reading->module, start))
        return true;
    if ((is_conditional || !is_aligned) && find_distant_sibling(reading) == start)
        return true;
    uint64_t end;
    bool is_described = tables_find_function(reading->module, start, &start, &end);
    return is_conditional && (!is_aligned || !is_described) &&
           module_find_symbol(reading->module, start).start != start;
}

static void add_jump(struct reading *reading, struct branch jump)
{
    struct unspool_module *module = reading->module;
    struct exit exit = {jump.end - 1, jump.to, BRANCH_JUMP, false};
    struct routine target;
    if (module_stub_at(module, jump.to).kind) {
        exit.is_call = true;
    } else if (module_find_routine(module, jump.to, &target)) {
        exit.is_call =
            jump.to == target.start && !is_cold_part(reading, jump.to, jump.is_conditional);
        exit.to = target.start;
        if (!exit.is_call)
            reading->continuation = target;
    } else { // to code of which nothing is known, so it is a call only if CFI shows the frame gone
        exit.is_call = tables_find_function(module, jump.from, &target.start, &target.end) &&
                       !module_has_frame_at(module, exit.site);
    }
    add_exit(reading, exit);
}

// A table of functions holds the starts of other code.
static bool is_table_of_cases(const struct reading *reading, uint64_t table)
{
    struct cursor entries = module_constants_from(reading->module, table);
    uint64_t first = 0;
    cursor_copy(&entries, &first, reading->module->arch->word_size);
    return first > reading->routine.start && first < reading->routine.end;
}

// Position-independent code takes the address of a table of distances, or of one of its own blocks.
static void count_table(void *context, struct xref xref)
{
    struct reading *reading = context;
    struct cursor entries = module_constants_from(reading->module, xref.to);
    bool is_table =
        xref.to != reading->routine.start && routine_contains(reading->routine, xref.to);
    for (int i = 0; i < 2 && cursor_left(&entries); i++)
        is_table |= routine_contains(reading->routine, xref.to + (int32_t)cursor_u32(&entries));
    reading->unused_tables += is_table;
}

// A table of functions can be made of distances too.
static bool has_table_for_sum(struct reading *reading)
{
    if (!reading->has_counted_tables) {
        const struct xref_search loads = {.from_start = reading->routine.start,
                                          .from_end = reading->routine.end,
                                          .to_end = UINT64_MAX,
                                          .kinds = 1U << XREF_ADDRESS,
                                          .visit = count_table,
                                          .context = reading};
        arch_find_xrefs(reading->module->arch, module_code(reading->module, loads.from_start),
                        &loads);
    }
    reading->has_counted_tables = true;
    return reading->unused_tables-- > 0;
}

static bool is_switch(struct reading *reading, struct branch jump)
{
    if (jump.kind == BRANCH_SLOT)
        return false;
    if (!jump.follows_epilogue && module_has_frame_at(reading->module, jump.from))
        return true;
    return jump.kind == BRANCH_SUM ? has_table_for_sum(reading)
                                   : jump.to && is_table_of_cases(reading, jump.to);
}

static void visit(void *context, struct branch branch)
{
    struct reading *reading = context;
    if (branch.kind == BRANCH_CALL ||
        (branch.kind == BRANCH_JUMP && (routine_contains(reading->routine, branch.to) ||
                                        routine_contains(reading->continuation, branch.to))))
        return;
    // Each of the rest can take a pass over the function's CFI.
    reading->is_cut_short |= ++reading->examined > MAX_EXAMINED;
    if (reading->is_cut_short)
        return;
    branch = module_unless_joined(reading->module, branch);
    if (branch.kind == BRANCH_RUN_ON)
        add_exit(reading, (struct exit){branch.end - 1, branch.to, BRANCH_JUMP, false});
    else if (branch.kind == BRANCH_JUMP)
        add_jump(reading, branch);
    else if (is_switch(reading, branch))
        reading->has_switch = true;
    else
        add_exit(reading,
                 (struct exit){branch.end - 1, branch.to,
                               branch.kind == BRANCH_SLOT ? BRANCH_SLOT : BRANCH_INDIRECT, true});
}

static void read_exits(struct unspool_module *module, struct routine routine, struct exits *exits)
{
    struct reading reading = {module, routine, .exits = exits};
    exits->count = 0;
    const struct branch_scan scan = {routine.start, routine.end, module->got, visit, &reading};
    bool is_whole = routine.end - routine.start <= LARGEST_FUNCTION &&
                    arch_scan(module->arch, module_code(module, routine.start), &scan);
    uint64_t sibling = reading.has_switch ? find_distant_sibling(&reading) : 0;
    if (sibling && is_cold_part(&reading, sibling, false))
        add_exit(&reading, (struct exit){0, sibling, BRANCH_JUMP, false});
    if (!is_whole || reading.is_cut_short)
        exits->items[exits->count++] = (struct exit){.kind = BRANCH_INDIRECT};
}

static size_t size_of(const struct exits *exits)
{
    return offsetof(struct exits, items) + exits->count * sizeof *exits->items;
}

void module_find_exits(struct unspool_module *module, struct memo *memo, struct routine routine,
                       struct exits *exits)
{
    const uint32_t *count = memo_find(memo, (uintptr_t)module, routine.start);
    if (count) {
        exits->count = *count;
        memcpy(exits, count, size_of(exits));
        return;
    }
    read_exits(module, routine, exits);
    memo_keep(memo, (uintptr_t)module, routine.start, exits, size_of(exits));
}
