// SPDX-License-Identifier: GPL-3.0-or-later
// Our chains beside another unwinder's, sample by sample.
#pragma once

#include "profile/load.h"

// In order of interest.
enum agreement {
    AGREEMENT_CONFLICT, // at some depth each has a frame, and not the same one
    AGREEMENT_THEIRS_LONGER,
    AGREEMENT_OURS_LONGER,
    AGREEMENT_SAME,
    AGREEMENT_COUNT,
};

// Indexes into `frames`, or NO_ID where a chain has no such frame.
struct difference {
    uint64_t time;
    int32_t pid, tid;
    enum agreement kind;
    uint32_t depth; // how many frames, from the innermost, the chains share
    uint32_t last_shared;
    struct {
        uint32_t next;
        enum unspool_stop stop;
    } ours, theirs;
};

struct compared_frame {
    char *function, *file;
    uint64_t address;
};

struct cross_check {
    const char *our_name, *their_name;
    uint64_t samples, counts[AGREEMENT_COUNT];
    struct sample_span recorded; // those that could be compared
    uint64_t both_whole, both_whole_but_different;
    VEC(struct difference) differences; // by kind, then in order of time
    VEC(struct compared_frame) frames;
};

// Compares the kernel halves if `options->pipeline.against_kernel` is set, else the user halves.
MUST_CHECK struct error *cross_check_load(struct source *source, const struct load_options *options,
                                          struct cross_check **result);
void cross_check_free(struct cross_check *check);
DEFINE_OWNED(cross_check)
