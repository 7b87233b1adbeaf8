// SPDX-License-Identifier: GPL-3.0-or-later
#include "profile/profile.h"

#include "base/text.h"

struct profile *profile_new(void)
{
    struct profile *profile = g_new0(struct profile, 1);
    profile->strings = g_string_chunk_new(1 << 16);
    return profile;
}

void profile_free(struct profile *profile)
{
    VEC_FOREACH(function, &profile->functions)
        g_free(function->aliases);
    vec_free(&profile->events);
    vec_free(&profile->shown);
    vec_free(&profile->threads);
    vec_free(&profile->objects);
    vec_free(&profile->functions);
    vec_free(&profile->frames);
    vec_free(&profile->stacks);
    vec_free(&profile->accesses);
    vec_free(&profile->buckets);
    vec_free(&profile->timeline);
    g_string_chunk_free(profile->strings);
    g_free(profile);
}

const char *profile_string(struct profile *profile, const char *bytes)
{
    g_autofree char *clean = text_clean(bytes);
    return g_string_chunk_insert_const(profile->strings, clean);
}

uint8_t *profile_stack_uses(const struct profile *profile, uint32_t event)
{
    uint8_t *uses = g_new0(uint8_t, profile->stacks.count + 1);
    VEC_FOREACH(bucket, &profile->buckets)
        uses[bucket->stack] |=
            profile_column(profile, event, bucket->event) != NO_ID ? USED_BY_EVENT : USED_BY_OTHERS;
    for (size_t i = profile->stacks.count; i-- > 0;)
        if (profile->stacks.items[i].caller != NO_ID)
            uses[profile->stacks.items[i].caller] |= uses[i];
    return uses;
}

uint32_t *profile_innermost_calls(const struct profile *profile, const bool *matches)
{
    uint32_t *calls = g_new(uint32_t, profile->stacks.count);
    for (size_t i = 0; i < profile->stacks.count; i++) {
        uint32_t caller = profile->stacks.items[i].caller;
        calls[i] = caller == NO_ID ? NO_ID : calls[caller];
        if (matches[profile_leaf(profile, i)->function])
            calls[i] = i;
    }
    return calls;
}
