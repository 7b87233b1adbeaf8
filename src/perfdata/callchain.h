// SPDX-License-Identifier: GPL-3.0-or-later
// The chain that the kernel made for a sample.
#pragma once

#include "perfdata/sample.h"

// Each half is an array of u64: an interrupted address, then return addresses.
struct callchain {
    struct cursor kernel, user;
    bool is_deferred; // the user half comes later, in the record with this cookie
    uint64_t cookie;
};

struct callchain callchain_of_sample(const struct sample *sample);
// Reads a RECORD_CALLCHAIN_DEFERRED, which has only a user half.
struct callchain callchain_of_deferred(const struct record *record);
bool event_defers_chains(const struct event *event);
