// SPDX-License-Identifier: GPL-3.0-or-later
// Deals addresses out to threads, and to the units that hold them.
#include "symbols/dwarf/lookup.h"

#include "base/idmap.h"
#include "base/parallel.h"
#include "symbols/dwarf/file.h"
#include "symbols/dwarf/split.h"
#include "symbols/dwarf/unit.h"

#include <stdatomic.h>

enum {
    SHARE_MIN = 500, // addresses that make a handle of their own worthwhile
    BYTES_PER_RELEASE = 2 << 20,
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
    VEC(uint64_t) listed_units; // the offsets of those that .debug_aranges has for the addresses
    size_t share_count;
    atomic_uint troubles;
};

// The queries of one thread.
struct share {
    struct query *items;
    size_t count;
    bool *is_taken;
    struct split_units *split_units;
    Dwarf_Off released_at;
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
            if (share->is_taken[i])
                continue;
            vec_push(taken,
                     (struct hit){share->items[i].address, &share->items[i], .scope = NO_ID});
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
        if (split_units_find(share->split_units, unit, &split))
            entries = split;
        else
            troubles |= TROUBLE_SPLIT_FILE;
    }
    if (!dwarf_unit_resolve(context, unit, &entries, &taken))
        troubles |= TROUBLE_DAMAGE;
    // A twin that this unit does not describe may be another's.
    VEC_FOREACH(hit, &taken)
        share->is_taken[hit->query - share->items] =
            hit->scope != NO_ID || !hit->query->is_twin || hit->is_undescribed;
    return troubles;
}

static unsigned visit_unit(const struct unit_context *context, struct share *share, Dwarf_Die *unit)
{
    if (!unit || !unit->addr || dwarf_tag(unit) == DW_TAG_invalid)
        return TROUBLE_DAMAGE;
    if (dwarf_dieoffset(unit) - share->released_at >= BYTES_PER_RELEASE) {
        share->released_at = dwarf_dieoffset(unit);
        debug_sections_release_pages(context->file->sections);
    }
    return resolve_unit(context, share, unit);
}

static unsigned visit_all_units(const struct unit_context *context, struct share *share)
{
    unsigned troubles = 0;
    Dwarf_CU *handle = NULL;
    Dwarf_Die unit;
    int end;
    while (!(end = dwarf_get_units(context->file->dwarf, handle, &handle, NULL, NULL, &unit, NULL)))
        troubles |= visit_unit(context, share, &unit);
    return troubles | (end < 0 ? TROUBLE_DAMAGE : 0);
}

static struct dwarf_file *open_file(const struct image *image,
                                    const struct symbols_options *options)
{
    return dwarf_file_open(image->binary, image->dwarf_fd, options->want_lines);
}

static void resolve_share(void *argument, size_t index)
{
    struct lookup *lookup = argument;
    size_t first = lookup->wanted->count * index / lookup->share_count;
    size_t count = lookup->wanted->count * (index + 1) / lookup->share_count - first;
    g_autofree bool *is_taken = g_new0(bool, count);
    struct share share = {lookup->wanted->items + first, count, .is_taken = is_taken};
    for (size_t i = 0; i < count; i++)
        is_taken[i] = share.items[i].has_no_unit;

    OWNED(dwarf_file) *file =
        index ? open_file(lookup->image, lookup->options) : lookup->first_file;
    OWNED(split_units) *split_units = split_units_new(file);
    share.split_units = split_units;
    OWNED(dwarf_names) *names = dwarf_names_new(&lookup->image->table, lookup->arena);
    struct unit_context context = {file, names, lookup->options, lookup->arena};
    Dwarf_Die unit;
    VEC_FOREACH(offset, &lookup->listed_units)
        lookup->troubles |= visit_unit(&context, &share, dwarf_offdie(file->dwarf, *offset, &unit));
    // .debug_aranges may be absent, or cover only some units.
    if (memchr(is_taken, false, count))
        lookup->troubles |= visit_all_units(&context, &share);
    lookup->troubles |= file->lacks_supplement ? TROUBLE_SUPPLEMENT : 0;
}

static void list_units(struct lookup *lookup)
{
    Dwarf_Aranges *ranges;
    size_t count;
    if (dwarf_getaranges(lookup->first_file->dwarf, &ranges, &count) != 0)
        return;
    OWNED_IDMAP seen = {0};
    const queries *wanted = lookup->wanted;
    for (size_t i = 0; i < count; i++) {
        Dwarf_Addr start;
        Dwarf_Word size;
        Dwarf_Off unit;
        dwarf_getarangeinfo(dwarf_onearange(ranges, i), &start, &size, &unit);
        size_t next = FIRST_NOT_BELOW(wanted, start), fresh = seen.count;
        if (start >= lookup->first_file->code_start && next < wanted->count &&
            wanted->items[next].address - start < size &&
            idmap_intern(&seen, unit, 0, fresh) == fresh)
            vec_push(&lookup->listed_units, unit);
    }
    vec_sort(&lookup->listed_units, compare_leading_address);
}

const char *dwarf_lookup(const struct image *image, queries *wanted,
                         const struct symbols_options *options, struct arena *arena)
{
    // The first handle unpacks what the others will share.
    struct lookup lookup = {image,           wanted, options, arena, open_file(image, options),
                            .share_count = 1};
    if (!lookup.first_file->sections->is_costly)
        lookup.share_count = MAX(MIN(wanted->count / SHARE_MIN, options->threads), 1);
    list_units(&lookup);
    parallel_for(lookup.share_count, options->threads, resolve_share, &lookup);
    vec_free(&lookup.listed_units);

    const char *cause = lookup.troubles & TROUBLE_SUPPLEMENT ? "its dwz file is missing"
                        : lookup.troubles & TROUBLE_SPLIT_FILE
                            ? "a .dwp or .dwo file is missing or changed"
                        : lookup.troubles ? "its debug information is damaged"
                                          : NULL;
    return cause ? arena_printf(arena, "%s lacks some inlined calls or lines: %s",
                                binary_path(image->binary), cause)
                 : NULL;
}
