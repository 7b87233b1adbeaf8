// SPDX-License-Identifier: GPL-3.0-or-later
#include "perfdata/callchain.h"

#define CONTEXT_USER_DEFERRED ((uint64_t)-640)

static struct cursor split_before_marker(struct cursor *entries)
{
    struct cursor ahead = *entries;
    size_t count = 0;
    while (cursor_left(&ahead) && cursor_u64(&ahead) < PERF_CONTEXT_MAX)
        count++;
    return cursor_split(entries, count * 8);
}

struct callchain callchain_of_sample(const struct sample *sample)
{
    struct callchain chain = {0};
    struct cursor entries = sample->callchain;
    while (cursor_left(&entries)) {
        uint64_t context = cursor_u64(&entries);
        if (context == CONTEXT_USER_DEFERRED) {
            chain.cookie = cursor_u64(&entries);
            chain.is_deferred = !entries.failed;
        } else if (context == PERF_CONTEXT_KERNEL) {
            chain.kernel = split_before_marker(&entries);
        } else if (context == PERF_CONTEXT_USER) {
            chain.user = split_before_marker(&entries);
        }
    }
    return chain;
}

struct callchain callchain_of_deferred(const struct record *record)
{
    struct cursor body = record_body(record);
    struct callchain chain = {.cookie = cursor_u64(&body)};
    uint64_t count = cursor_u64(&body);
    chain.user = cursor_split(&body, MIN(count, cursor_left(&body) / 8) * 8);
    return chain;
}

// The flag is newer than our headers may be. It is bit 38 of the word after `read_format`.
bool event_defers_chains(const struct event *event)
{
    struct cursor flags = cursor_slice(cursor_over(&event->attr, sizeof event->attr),
                                       offsetof(struct perf_event_attr, read_format) + 8, 8);
    return cursor_u64(&flags) >> 38 & 1;
}
