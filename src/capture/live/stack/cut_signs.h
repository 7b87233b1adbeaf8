// SPDX-License-Identifier: GPL-3.0-or-later
// Tells without a walk that a stack goes on beyond the kernel's copy. That the copy is full is no
// such sign, since thread-local storage lies above a thread's stack and can fill it.
#pragma once

#include "capture/live/stack/thread_memory.h"
#include "perfdata/sample.h"

enum {
    CUT_SIGN_SLOTS = 256
};

// Zero knows nothing. A thread may displace another.
struct cut_signs {
    struct stack_extent {
        int32_t tid;
        bool knows_tls;
        uint64_t tls_bytes;
        uint64_t highest_sp; // of its samples on its present stack
    } by_tid[CUT_SIGN_SLOTS];
};

// Takes every sample that has registers. False if its copy cannot show a sign.
bool cut_signs_note(struct cut_signs *signs, const struct sample *sample);
// For the sample that was noted last.
bool cut_signs_find(struct cut_signs *signs, const struct sample *sample,
                    struct thread_memory *memory);
