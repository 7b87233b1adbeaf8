// SPDX-License-Identifier: GPL-3.0-or-later
#include "symbols/elf/ifunc.h"

#include "symbols/elf/xrefs.h"

enum {
    // Variants that share code come from one source file, so they lie close together.
    SHARING_DISTANCE = 8 << 10,
};

struct variant {
    uint64_t start;
    const struct symbol *name;
    bool was_scanned;
    struct extent code; // once it was scanned
    xrefs found;
};

struct ifuncs {
    struct image *image;
    VEC(struct variant) variants; // by address
};

struct ifuncs *ifuncs_new(struct image *image)
{
    struct ifuncs *ifuncs = g_new0(struct ifuncs, 1);
    ifuncs->image = image;
    CLEANUP(vec_cleanup) xrefs found = {0};
    uint64_t scanned = 0;
    VEC_FOREACH(symbol, &image->table.symbols) {
        if (!symbol->is_ifunc)
            continue;
        if (symbol->start != scanned) {
            found.count = 0;
            xrefs_scan_addresses(image, scanned = symbol->start, symbol->end, &found);
        }
        VEC_FOREACH(xref, &found)
            vec_push(&ifuncs->variants, (struct variant){.start = xref->to, .name = symbol});
    }
    vec_sort(&ifuncs->variants, compare_leading_address);
    return ifuncs;
}

void ifuncs_free(struct ifuncs *ifuncs)
{
    VEC_FOREACH(variant, &ifuncs->variants)
        vec_free(&variant->found);
    vec_free(&ifuncs->variants);
    g_free(ifuncs);
}

void ifuncs_find_owners(struct ifuncs *ifuncs, const struct extent *function, symbol_list *names)
{
    for (size_t i = FIRST_NOT_BELOW(&ifuncs->variants, function->start);
         i < ifuncs->variants.count && ifuncs->variants.items[i].start == function->start; i++)
        vec_push(names, ifuncs->variants.items[i].name);
}

static bool jumps_into(struct image *image, struct variant *variant, const struct extent *host)
{
    struct extent *guest = &variant->code;
    if (variant->start == host->start)
        return false;
    if (!variant->was_scanned && image_find_function(image, variant->start, guest) &&
        guest->start == variant->start)
        xrefs_scan_direct_jumps(image, guest->start, guest->end, &variant->found);
    variant->was_scanned = true;
    // A jump to its start is an ordinary tail call.
    VEC_FOREACH(xref, &variant->found)
        if (xref->to > host->start && xref->to < host->end)
            return true;
    return false;
}

typedef VEC(struct extent) extents;

static bool is_listed(const extents *list, uint64_t start)
{
    VEC_FOREACH(extent, list)
        if (extent->start == start)
            return true;
    return false;
}

// A guest may have guests of its own: with AVX-512, glibc's wmemset jumps into one variant of
// memset, and that into another.
void ifuncs_find_guests(struct ifuncs *ifuncs, const struct extent *function, symbol_list *names)
{
    uint64_t lowest = function->start - MIN(function->start, SHARING_DISTANCE);
    CLEANUP(vec_cleanup) extents hosts = {0};
    vec_push(&hosts, *function);
    for (size_t next = 0; next < hosts.count; next++) {
        const struct extent host = hosts.items[next];
        uint64_t tried = 0;
        for (size_t i = FIRST_NOT_BELOW(&ifuncs->variants, lowest); i < ifuncs->variants.count;
             i++) {
            struct variant *variant = &ifuncs->variants.items[i];
            if (variant->start > function->end + SHARING_DISTANCE)
                break;
            if (variant->start != tried && jumps_into(ifuncs->image, variant, &host) &&
                !is_listed(&hosts, variant->start)) {
                vec_push(&hosts, variant->code);
                ifuncs_find_owners(ifuncs, &variant->code, names);
            }
            tried = variant->start;
        }
    }
}
