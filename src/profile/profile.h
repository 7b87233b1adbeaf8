// SPDX-License-Identifier: GPL-3.0-or-later
// A recording as the views see it: named stacks and their weights. Items refer to each other by
// index. Every string has been through text_clean() and belongs to the profile.
// A profile may hold several events, so whatever sums or shows one is given its index.
#pragma once

#include "base/build_id.h"
#include "base/idmap.h"
#include "base/vec.h"
#include "profile/measure.h"
#include "profile/span.h"
#include "unwind/unspool.h"

enum function_kind {
    FUNCTION_USER,
    FUNCTION_KERNEL,
    FUNCTION_JIT,
    FUNCTION_INCOMPLETE, // "[incomplete: REASON]", where frames are missing
    FUNCTION_WAIT,       // "[blocked]" or "[preempted]", the leaf of an off-CPU stack
};

struct object {
    const char *path, *name; // the name is the path's last part
    struct build_id build_id;
    uint32_t name_id; // from 1; equal for equal names
};

// One for each object and name, whether inlined or not.
struct function {
    const char *name;      // shortened, unless full names were asked for
    const char *full_name; // the first that had this short name
    const char **aliases;  // up to a NULL; or NULL
    uint32_t object;       // NO_ID for markers
    enum function_kind kind;
};

// One function at one address. An address within inlined code has several.
struct frame {
    uint32_t function;
    uint32_t line;    // or 0
    const char *file; // or NULL
    uint64_t address, function_offset;
    uint8_t method; // enum unspool_method
    bool is_inlined;
    bool is_tail_call; // its call was a jump; with a `function_offset` of 0, one of several
};

// Stacks form a tree: each is its caller's stack and one more frame. A caller has a lower index
// than its callees, so one pass in either direction visits a tree in order.
struct stack {
    uint32_t caller; // NO_ID at the outermost frame
    uint32_t frame;
};

// A thread under one name: renaming it, or an exec, starts another.
struct thread {
    int32_t pid, tid;
    const char *comm;
};

// On a hybrid CPU, one for all kinds of core.
struct profile_event {
    const char *name;
    struct measure measure;
    bool is_nanoseconds;      // the unit of the period
    bool has_latency;         // if that was collected
    bool weighs_latency;      // its weights are cycles: each period times its sample's latency
    uint64_t samples, weight; // that passed the filters
    uint64_t incomplete;      // of those samples
};

enum access_field {
    ACCESS_DATA = 1 << 0,
    ACCESS_LEVEL = 1 << 1,
    ACCESS_ADDRESS = 1 << 2,
    ACCESS_CPU = 1 << 3,
    ACCESS_LATENCY = 1 << 4,
};

// What a sample touched, and where. Only the fields that were asked for are filled in.
struct access_key {
    const char *data, *level; // or "[unknown]"
    uint64_t address;         // or 0
    uint32_t cpu;             // or NO_ID
    uint32_t latency;         // or 0
};

// Samples with one event, thread, stack and access. After --hide, several buckets may be alike.
struct bucket {
    uint32_t event, thread, stack;
    uint32_t access; // 0 if the profile has none
    uint64_t samples, weight;
};

// What a row of a table has of one event.
struct row_weight {
    uint64_t self, self_samples;
    uint64_t total, samples;
};

static inline void row_weight_add(struct row_weight *row, const struct bucket *bucket, bool is_self)
{
    row->total += bucket->weight;
    row->samples += bucket->samples;
    row->self += is_self ? bucket->weight : 0;
    row->self_samples += is_self ? bucket->samples : 0;
}

struct timed_sample {
    uint64_t time, weight;
    uint32_t bucket;
    uint32_t cpu; // or NO_ID
};

struct profile {
    VEC(struct profile_event) events;
    VEC(uint32_t) shown; // the event that was picked, and then any that stand beside it
    VEC(struct thread) threads;
    VEC(struct object) objects;
    VEC(struct function) functions;
    VEC(struct frame) frames;
    VEC(struct stack) stacks;
    VEC(struct access_key) accesses; // empty unless they were asked for
    VEC(struct bucket) buckets;
    VEC(struct timed_sample) timeline; // in time order; empty unless it was asked for
    bool weighs_samples;               // and not periods
    struct sample_span recorded;       // of the events that are shown; lines, for folded text
    uint64_t first_time, last_time;
    uint64_t lost, throttles;
    uint32_t read_obstacles; // a set of enum read_obstacle
    GStringChunk *strings;
};

struct profile *profile_new(void);
void profile_free(struct profile *profile);
DEFINE_OWNED(profile)

// Cleans the text and keeps it. Equal strings give one pointer.
const char *profile_string(struct profile *profile, const char *bytes);

// Where the samples of `other` go in a view of `event`: its place in `shown`, or NO_ID.
static inline uint32_t profile_column(const struct profile *profile, uint32_t event, uint32_t other)
{
    for (size_t i = 1; i < profile->shown.count; i++) {
        if (profile->shown.items[i] == other)
            return i;
    }
    return other == event ? 0 : NO_ID;
}

static inline bool profile_shows(const struct profile *profile, uint32_t event)
{
    return profile_column(profile, profile->shown.items[0], event) != NO_ID;
}

enum event_use {
    USED_BY_EVENT = 1, // or by one beside it
    USED_BY_OTHERS = 2,
};

// Events share stacks. Returns a new array with a set of enum event_use for each stack: whose
// samples are in it or beneath it.
uint8_t *profile_stack_uses(const struct profile *profile, uint32_t event);
// Returns a new array that has, for each stack, its innermost part whose leaf is one of the
// functions that `matches` flags; or NO_ID.
uint32_t *profile_innermost_calls(const struct profile *profile, const bool *matches);

static inline const struct access_key *profile_access(const struct profile *profile,
                                                      uint32_t access)
{
    static const struct access_key none = {"[unknown]", "[unknown]", .cpu = NO_ID};
    return access ? &profile->accesses.items[access] : &none;
}

static inline const struct frame *profile_leaf(const struct profile *profile, uint32_t stack)
{
    return &profile->frames.items[profile->stacks.items[stack].frame];
}

// Views that show files tell functions apart by their name and this. It is 0 without a file.
static inline uint32_t function_file_id(const struct profile *profile,
                                        const struct function *function)
{
    return function->object == NO_ID ? 0 : profile->objects.items[function->object].name_id;
}
