// SPDX-License-Identifier: GPL-3.0-or-later
#include "annotation/annotation.h"

#include "annotation/listing.h"
#include "profile/naming.h"
#include "profile/short_name.h"

enum {
    // A function with less than one part in so many of its weight in itself is mostly its calls.
    SELF_PARTS = 10
};

typedef VEC(struct site) sites;

struct charging {
    struct annotation *annotation;
    const struct bucket *bucket;
    uint32_t column;                 // of its event
    const struct bucket **last_paid; // by account
    const uint32_t *loop_accounts;
};

static uint32_t call_above(const struct profile *profile, const uint32_t *calls, uint32_t call)
{
    uint32_t caller = profile->stacks.items[call].caller;
    return caller == NO_ID ? NO_ID : calls[caller];
}

static int compare_sites(const void *first, const void *second)
{
    const struct site *left = first, *right = second;
    return COMPARE(left->object, right->object)
               ?: COMPARE(left->address, right->address) ?: COMPARE(left->frame, right->frame);
}

static void find_sites(const struct annotation *annotation, const uint32_t *calls, sites *found)
{
    const struct profile *profile = annotation->profile;
    g_autofree bool *has_stack = g_new0(bool, profile->stacks.count);
    g_autofree bool *has_frame = g_new0(bool, profile->frames.count);
    VEC_FOREACH(bucket, &profile->buckets) {
        if (!profile_shows(profile, bucket->event))
            continue;
        for (uint32_t call = calls[bucket->stack]; call != NO_ID && !has_stack[call];
             call = call_above(profile, calls, call))
            has_stack[call] = has_frame[profile->stacks.items[call].frame] = true;
    }
    for (uint32_t i = 0; i < profile->frames.count; i++) {
        const struct frame *frame = &profile->frames.items[i];
        uint32_t object = profile->functions.items[frame->function].object;
        if (has_frame[i] && object != NO_ID)
            vec_push(found,
                     (struct site){frame->address, i, object,
                                   .was_interrupted = frame->method == UNSPOOL_METHOD_SAMPLED});
    }
    vec_sort(found, compare_sites);
}

// Frames are charged from the leaf up, so an account meets a sample's own instruction first.
static void charge(struct charging *charging, uint32_t account, bool is_self)
{
    const struct bucket *bucket = charging->bucket;
    if (charging->last_paid[account] == bucket)
        return;
    charging->last_paid[account] = bucket;
    row_weight_add(&annotation_weights(charging->annotation, account)[charging->column], bucket,
                   is_self);
}

static void charge_site(struct charging *charging, const struct site *site, bool is_self)
{
    const struct annotation *annotation = charging->annotation;
    const struct piece *piece = &annotation->pieces.items[site->piece];
    const struct instruction *instruction = &annotation->instructions.items[site->instruction];
    charge(charging, piece->account, is_self);
    if (frame_is_vague(annotation->profile, &annotation->profile->frames.items[site->frame]) ||
        charging->last_paid[instruction->account] == charging->bucket)
        return;
    charge(charging, instruction->account, is_self);
    for (uint32_t line = instruction->line; line != NO_ID;
         line = annotation->lines.items[line].caller)
        charge(charging, annotation->lines.items[line].account, is_self);
    for (uint32_t i = 0; i < site->loop_count; i++)
        charge(charging, charging->loop_accounts[site->first_loop + i], is_self);
}

// An interpreter has thousands of loops, which is too many to search for each bucket.
static uint32_t *list_loops(const struct annotation *annotation, sites *all)
{
    VEC(uint32_t) accounts = {0};
    vec_reserve(&accounts, all->count);
    VEC_FOREACH(site, all) {
        const struct piece *piece = &annotation->pieces.items[site->piece];
        site->first_loop = accounts.count;
        for (uint32_t i = 0; i < piece->loop_count; i++) {
            const struct loop *loop = &annotation->loops.items[piece->first_loop + i];
            if (loop->first <= site->instruction && site->instruction <= loop->last)
                vec_push(&accounts, loop->account);
        }
        site->loop_count = accounts.count - site->first_loop;
    }
    return accounts.items;
}

// Whether only inlined calls lie between a stack's leaf and one of its callers.
static bool is_same_instruction(const struct profile *profile, uint32_t leaf, uint32_t call)
{
    uint64_t address = profile_leaf(profile, call)->address;
    while (leaf != call && profile_leaf(profile, leaf)->is_inlined &&
           profile_leaf(profile, leaf)->address == address)
        leaf = profile->stacks.items[leaf].caller;
    return leaf == call;
}

static void charge_buckets(struct annotation *annotation, const uint32_t *calls, sites *all)
{
    const struct profile *profile = annotation->profile;
    g_autofree const struct site **sites_by_frame =
        g_new0(const struct site *, profile->frames.count);
    VEC_FOREACH(site, all)
        sites_by_frame[site->frame] = site;
    g_autofree const struct bucket **last_paid =
        g_new0(const struct bucket *, annotation->weights.count);
    g_autofree uint32_t *loop_accounts = list_loops(annotation, all);
    VEC_FOREACH(bucket, &profile->buckets) {
        struct charging charging = {annotation, bucket,
                                    profile_column(profile, *profile->shown.items, bucket->event),
                                    last_paid, loop_accounts};
        uint32_t call = calls[bucket->stack];
        if (call == NO_ID || charging.column == NO_ID)
            continue;
        bool is_self = is_same_instruction(profile, bucket->stack, call);
        charge(&charging, WHOLE_ACCOUNT, is_self);
        for (; call != NO_ID; call = call_above(profile, calls, call), is_self = false) {
            const struct site *site = sites_by_frame[profile->stacks.items[call].frame];
            if (site)
                charge_site(&charging, site, is_self);
        }
    }
}

static int compare_pieces(const void *first, const void *second, void *annotation)
{
    const struct piece *left = first, *right = second;
    return annotation_compare(annotation, left->account, right->account);
}

static void note_vague_frames(struct annotation *annotation, const sites *all)
{
    VEC_FOREACH(site, all) {
        if (frame_is_vague(annotation->profile, &annotation->profile->frames.items[site->frame])) {
            vec_push(&annotation->notes, "some of the total is in no row, since it is not known by "
                                         "which of several jumps the function was left");
            return;
        }
    }
}

struct annotation *annotation_new(struct profile *profile, struct symbols *symbols,
                                  struct sources *sources, const struct annotation_query *query)
{
    struct annotation *annotation = g_new(struct annotation, 1);
    *annotation = (struct annotation){profile, *query, .sources = sources};
    annotation_add_account(annotation);
    g_autofree uint32_t *calls = profile_innermost_calls(profile, query->matches);
    CLEANUP(vec_cleanup) sites all = {0};
    find_sites(annotation, calls, &all);
    for (size_t first = 0, end = 0; first < all.count; first = end) {
        while (end < all.count && all.items[end].object == all.items[first].object)
            end++;
        listing_add(annotation, symbols, all.items + first, end - first);
    }
    if (!annotation->pieces.count)
        return annotation;
    charge_buckets(annotation, calls, &all);
    note_vague_frames(annotation, &all);
    qsort_r(annotation->pieces.items, annotation->pieces.count, sizeof(struct piece),
            compare_pieces, annotation);
    return annotation;
}

void annotation_free(struct annotation *annotation)
{
    vec_free(&annotation->pieces);
    vec_free(&annotation->instructions);
    vec_free(&annotation->loops);
    vec_free(&annotation->lines);
    vec_free(&annotation->weights);
    vec_free(&annotation->notes);
    g_free(annotation);
}

const char *annotation_name(struct annotation *annotation, const char *raw)
{
    const char *full = profile_string(annotation->profile, raw);
    if (annotation->query.full_names || !strpbrk(full, "<(["))
        return full;
    g_autofree char *shortened = short_name(full);
    return profile_string(annotation->profile, shortened);
}

bool annotation_goes_by_self(const struct annotation *annotation)
{
    const struct row_weight *whole = annotation_weights(annotation, WHOLE_ACCOUNT);
    return whole->self && whole->self >= whole->total / SELF_PARTS;
}

uint64_t annotation_heat(const struct annotation *annotation, uint32_t account)
{
    const struct row_weight *weight = annotation_weights(annotation, account);
    return annotation_goes_by_self(annotation) ? weight->self : weight->total;
}

int annotation_compare(const struct annotation *annotation, uint32_t left, uint32_t right)
{
    return COMPARE(annotation_heat(annotation, right), annotation_heat(annotation, left))
               ?: COMPARE(annotation_weights(annotation, right)->total,
                          annotation_weights(annotation, left)->total)
                      ?: COMPARE(left, right);
}

static bool is_share(uint64_t part, uint64_t whole, double percent)
{
    return part && 100.0 * (double)part >= percent * (double)whole;
}

bool annotation_reaches(const struct annotation *annotation, uint32_t account, double percent)
{
    const struct row_weight *wholes = annotation_weights(annotation, WHOLE_ACCOUNT);
    const struct row_weight *weights = annotation_weights(annotation, account);
    for (size_t i = 0; i < annotation->profile->shown.count; i++)
        if (is_share(weights[i].self, wholes[i].self, percent) ||
            is_share(weights[i].total, wholes[i].total, percent))
            return true;
    return !percent;
}
