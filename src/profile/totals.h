// SPDX-License-Identifier: GPL-3.0-or-later
// Self and total weights, grouped by any of several keys.
#pragma once

#include "profile/profile.h"

enum total_key {
    KEY_COMM,
    KEY_PID,
    KEY_TID,
    KEY_DSO,
    KEY_SYMBOL,
    KEY_SRCLINE,
    KEY_DATA,
    KEY_LEVEL,
    KEY_ADDRESS,
    KEY_CPU,
    KEY_COUNT,
};

struct total_keys {
    enum total_key items[KEY_COUNT];
    size_t count;
};

struct total {
    uint32_t thread, frame, access; // any of the group's, to take its keys from
    uint64_t self, self_samples;
    uint64_t total, samples;          // of stacks that hold the group, however often
    uint64_t latency;                 // the sum over those samples
    const struct row_weight *columns; // the same for the event, and for each beside it
};

struct totals {
    VEC(struct total) rows; // in order of first sight
    VEC(struct row_weight) columns;
};

// The last part of the path of the function's file, or "" if it has none.
static inline const char *function_file_name(const struct profile *profile,
                                             const struct function *function)
{
    return function->object == NO_ID ? "" : profile->objects.items[function->object].name;
}

// What a row of files is called. A marker has no file, so it stands for itself.
static inline const char *function_file_or_marker(const struct profile *profile,
                                                  const struct function *function)
{
    return function->object == NO_ID ? function->name : function_file_name(profile, function);
}

struct totals *totals_new(const struct profile *profile, uint32_t event,
                          const struct total_keys *keys);
void totals_free(struct totals *totals);
DEFINE_OWNED(totals)
