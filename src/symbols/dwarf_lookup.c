// SPDX-License-Identifier: GPL-3.0-or-later
// Deals addresses out to threads, and to the units that hold them.
#include "symbols/dwarf_lookup.h"

#include "base/parallel.h"
#include "symbols/dwarf_file.h"
#include "symbols/dwarf_unit.h"

#include <stdatomic.h>

enum {
    SHARE_MIN = 500, // addresses that make a handle of their own worthwhile
    UNITS_PER_RELEASE = 32,
};

enum trouble {
    TROUBLE_DAMAGE = 1,
    TROUBLE_SPLIT_FILE = 2,
    TROUBLE_SUPPLEMENT = 4,
};

struct lookup {
    const struct image *image;
    const queries *wanted;
    const struct symbols_options *options;
    struct arena *arena;
    struct dwarf_file *first_file;
    size_t share_count;
    atomic_uint troubles;
};

// The queries of one thread.
struct share {
    struct query *items;
    size_t count;
    bool *is_taken;
};

// Several units may claim one copy of an inline function. The first gets it.
static bool take_hits(struct share *share, const struct dwarf_file *file, Dwarf_Die *unit,
                      hits *taken)
{
    Dwarf_Addr base, start, end;
    ptrdiff_t next = 0;
    while ((next = dwarf_ranges(unit, next, &base, &start, &end)) > 0) {
        if (start < file->code_start)
            continue;
        for (size_t i = FIRST_NOT_BELOW(share, start);
             i < share->count && share->items[i].address < end; i++) {
            if (!share->is_taken[i])
                vec_push(taken, (struct hit){share->items[i].address, &share->items[i], NO_ID});
            share->is_taken[i] = true;
        }
    }
    vec_sort(taken, compare_leading_address);
    return next == 0;
}

static unsigned resolve_unit(const struct unit_context *context, struct share *share,
                             Dwarf_Die *unit)
{
    CLEANUP(vec_cleanup) hits taken = {0};
    unsigned troubles = take_hits(share, context->file, unit, &taken) ? 0 : TROUBLE_DAMAGE;
    if (!taken.count)
        return troubles;
    Dwarf_Die entries = *unit, split;
    if (dwarf_unit_split_name(unit)) {
        if (dwarf_file_find_split_unit(context->file, unit, &split, NULL))
            entries = split;
        else
            troubles |= TROUBLE_SPLIT_FILE;
    }
    if (!dwarf_unit_resolve(context, unit, &entries, &taken))
        troubles |= TROUBLE_DAMAGE;
    return troubles;
}

// Each unit is asked for its ranges, since .debug_aranges may be absent or cover only some.
static void resolve_share(void *argument, size_t index)
{
    struct lookup *lookup = argument;
    size_t first = lookup->wanted->count * index / lookup->share_count;
    size_t count = lookup->wanted->count * (index + 1) / lookup->share_count - first;
    g_autofree bool *is_taken = g_new0(bool, count);
    struct share share = {lookup->wanted->items + first, count, is_taken};

    OWNED(dwarf_file) *file =
        index ? dwarf_file_open(lookup->image, lookup->options->want_lines) : lookup->first_file;
    OWNED(dwarf_names) *names = dwarf_names_new(&lookup->image->table, lookup->arena);
    struct unit_context context = {file, names, lookup->options, lookup->arena};
    Dwarf_CU *handle = NULL;
    Dwarf_Die unit;
    int end;
    for (size_t seen = 1;
         !(end = dwarf_get_units(file->dwarf, handle, &handle, NULL, NULL, &unit, NULL)); seen++) {
        bool is_readable = unit.addr && dwarf_tag(&unit) != DW_TAG_invalid;
        lookup->troubles |= is_readable ? resolve_unit(&context, &share, &unit) : TROUBLE_DAMAGE;
        if (seen % UNITS_PER_RELEASE == 0)
            dwarf_file_release_pages(file);
    }
    lookup->troubles |=
        (end < 0 ? TROUBLE_DAMAGE : 0) | (file->lacks_supplement ? TROUBLE_SUPPLEMENT : 0);
}

const char *dwarf_lookup(const struct image *image, queries *wanted,
                         const struct symbols_options *options, struct arena *arena)
{
    // The first handle unpacks what the others will share.
    struct lookup lookup = {
        image,           wanted, options, arena, dwarf_file_open(image, options->want_lines),
        .share_count = 1};
    if (!lookup.first_file->is_costly)
        lookup.share_count = MAX(MIN(wanted->count / SHARE_MIN, options->threads), 1);
    parallel_for(lookup.share_count, options->threads, resolve_share, &lookup);

    const char *cause = lookup.troubles & TROUBLE_SUPPLEMENT   ? "its dwz file is missing"
                        : lookup.troubles & TROUBLE_SPLIT_FILE ? "a .dwo file is missing or changed"
                        : lookup.troubles                      ? "its debug information is damaged"
                                                               : NULL;
    return cause ? arena_printf(arena, "%s lacks some inlined calls or lines: %s",
                                binary_path(image->binary), cause)
                 : NULL;
}
