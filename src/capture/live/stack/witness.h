// SPDX-License-Identifier: GPL-3.0-or-later
// An event that tells when one thread left its CPU, and whether it has run since.
#pragma once

#include "capture/ring.h"
#include "perfdata/sample.h"

// Zero is closed.
struct witness {
    struct ring ring;
};

// What its ring takes of the locked memory.
size_t witness_locked_bytes(void);
// With kernel access it also gives the thread's user registers at each switch.
bool witness_open(struct witness *witness, int32_t tid, bool sees_kernel);
void witness_close(struct witness *witness);

static inline bool witness_is_open(const struct witness *witness)
{
    return witness->ring.control;
}

// The first switch after a sample, which is also the thread's latest.
struct departure {
    uint64_t time;
    bool was_preempted; // and did not block
    enum {
        REGISTERS_UNSEEN,
        REGISTERS_EQUAL, // to the sample's
        REGISTERS_CHANGED,
    } registers;
    uint64_t head; // of the ring
};

// False unless the thread is off its CPU, and has been since it first left after the sample.
bool witness_find_departure(const struct witness *witness, const struct record *record,
                            const struct sample *sample, struct departure *departure);
bool witness_saw_nothing_since(const struct witness *witness, const struct departure *departure);
