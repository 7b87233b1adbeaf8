// SPDX-License-Identifier: GPL-3.0-or-later
// One function's instructions and source lines, with their weights. Items refer to each other by
// index, and every string has been through text_clean().
#pragma once

#include "annotation/sources.h"
#include "profile/profile.h"

// An account has a weight for each event that the profile shows. `self` was taken in the function's
// instructions, inlined code included. `total` adds what they called and the kernel's work for
// them, and counts a sample once however deep the recursion. This account is the whole function's.
#define WHOLE_ACCOUNT 0

// A line of the function, or of a call that was inlined at the line `caller`.
struct line {
    uint32_t caller;  // has a lower index; or NO_ID
    uint32_t file;    // in the sources, or NO_ID
    uint32_t number;  // or 0
    uint32_t account; // with the lines that were inlined at it
    const char *function;
};

struct instruction {
    uint64_t address;
    const char *text;   // NULL if the code is not at hand
    const char *remark; // the name of what it calls or mentions, or NULL
    uint32_t line;      // the innermost; NO_ID for the code around an inlined function
    uint32_t jumps_to;  // within its piece, or NO_ID
    uint32_t account;
    bool falls_through, jumps_anywhere, is_jump_target;
};

// From the target of a backward jump to the last such jump.
struct loop {
    uint32_t first, last;
    uint32_t account;
};

// A stretch of code with one symbol: the function, a clone or cold part of it, or another function
// that it was inlined into.
struct piece {
    const char *name;
    const struct object *object;
    uint64_t start;
    bool is_host; // that other function
    uint32_t first, count, first_loop, loop_count;
    uint32_t account;
};

struct annotation_query {
    const char *name;
    const bool *matches; // by function
    bool full_names;
};

struct annotation {
    struct profile *profile;
    struct annotation_query query;

    VEC(struct piece) pieces; // the hottest first
    VEC(struct instruction) instructions;
    VEC(struct loop) loops;
    VEC(struct line) lines;
    VEC(struct row_weight) weights;
    VEC(const char *) notes; // on what cannot be shown, and why
    struct sources *sources;
};

// It has no pieces if only markers match.
// Borrows all that it is given. The profile needs no lines, but its names must be from `symbols`.
struct annotation *annotation_new(struct profile *profile, struct symbols *symbols,
                                  struct sources *sources, const struct annotation_query *query);
void annotation_free(struct annotation *annotation);
DEFINE_OWNED(annotation)

static inline struct row_weight *annotation_weights(const struct annotation *annotation,
                                                    uint32_t account)
{
    return &annotation->weights.items[account * annotation->profile->shown.count];
}

static inline uint32_t annotation_add_account(struct annotation *annotation)
{
    vec_extend_to(&annotation->weights,
                  annotation->weights.count + annotation->profile->shown.count);
    return annotation->weights.count / annotation->profile->shown.count - 1;
}

// A demangled name as the profile would show it.
const char *annotation_name(struct annotation *annotation, const char *raw);

// What is hot goes by the first event's self weight, unless the function does little but call.
bool annotation_goes_by_self(const struct annotation *annotation);
uint64_t annotation_heat(const struct annotation *annotation, uint32_t account);
// For sorting accounts, the hottest first.
int annotation_compare(const struct annotation *annotation, uint32_t left, uint32_t right);
// Whether its self or total weight of any event is at least this share of the whole function's.
bool annotation_reaches(const struct annotation *annotation, uint32_t account, double percent);
