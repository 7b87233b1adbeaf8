// SPDX-License-Identifier: GPL-3.0-or-later
#include "recovery.h"

#include <inttypes.h>

char *describe_place(const struct space *space, uint64_t address)
{
    const struct mapping *mapping = space_find(space, address);
    return g_strdup_printf("%s\t%" PRIu64, mapping ? binary_path(mapping->binary) : "",
                           mapping ? address - mapping->start + mapping->offset : address);
}

static struct recovery_pair *pair_of(struct recovery *recovery, const struct space *space,
                                     const struct activation *activation,
                                     const struct tail_call *call)
{
    uint32_t id =
        idmap_intern(&recovery->ids, activation->call_site, call->jump, recovery->pairs.count);
    if (id == recovery->pairs.count) {
        const char *cause = activation->is_indirect ? "indirect call"
                            : call->is_indirect     ? "indirect jump"
                                                    : "other";
        g_autofree char *call_site = describe_place(space, activation->call_site);
        g_autofree char *jump = describe_place(space, call->jump);
        vec_push(&recovery->pairs, (struct recovery_pair){.description = g_strjoin(
                                                              "\t", cause, call_site, jump, NULL)});
    }
    return &recovery->pairs.items[id];
}

static bool stands_for(uint64_t frame, const struct tail_call *call)
{
    return frame == call->jump || frame == call->entered || frame == call->host;
}

size_t recovery_score(struct recovery *recovery, const struct shadow *shadow,
                      const struct space *space, size_t activation, const uint64_t *frames,
                      size_t count)
{
    const struct activation *scored = &shadow->activations.items[activation];
    const struct tail_call *calls = shadow->tail_calls.items;
    size_t first = scored->first_tail_call;
    size_t end = scored == &vec_last(&shadow->activations) ? shadow->tail_calls.count
                                                           : scored[1].first_tail_call;
    if (first == end)
        return 0;
    size_t right = 0;
    const struct tail_call *matches[end - first];
    for (size_t i = end; i-- > first && right < count;)
        if (stands_for(frames[right], &calls[i]))
            matches[right++] = &calls[i];

    for (size_t i = first; i < end; i++) {
        if (calls[i].is_repeated)
            continue;
        struct recovery_pair *pair = pair_of(recovery, space, scored, &calls[i]);
        size_t frame = 0;
        while (frame < right && matches[frame]->jump != calls[i].jump)
            frame++;
        pair->steps++;
        pair->recovered += frame < right;
        pair->by_function += frame < right && frames[frame] != calls[i].jump;
    }
    return right;
}

void recovery_print(const struct recovery *recovery)
{
    VEC_FOREACH(pair, &recovery->pairs)
        printf("tail call\t%" PRIu64 "\t%" PRIu64 "\t%" PRIu64 "\t%s\n", pair->steps,
               pair->recovered, pair->by_function, pair->description);
}

void recovery_clear(struct recovery *recovery)
{
    VEC_FOREACH(pair, &recovery->pairs)
        g_free(pair->description);
    vec_free(&recovery->pairs);
    idmap_clear(&recovery->ids);
}
