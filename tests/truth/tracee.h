// SPDX-License-Identifier: GPL-3.0-or-later
// An x86 program that runs one instruction at a time, and whose true call chain is kept from what
// it is seen to do, with no unwind tables and no instruction decoder.
#pragma once

#include "base/vec.h"
#include "process/space.h"
#include "unwind/unspool.h"

enum {
    TRACEE_FORBIDDEN = 77 // the exit status where ptrace is not allowed
};

struct shadow_frame {
    uint64_t address; // for lookup: a return address less one
    uint64_t slot;    // the frame has ended once the stack pointer is above this
};

struct tracee {
    pid_t pid;
    int wait_status;
    uint64_t steps;
    struct unspool_sample sample; // before the next instruction
    const struct space *space;
    VEC(struct shadow_frame) callers; // outermost first

    struct binaries *binaries;
    struct space_pool *spaces;
    char *code_maps; // the executable lines of /proc/PID/maps from which `space` was made
    uint64_t sp;
    uint8_t stack[65528];
};

// Stops at the program's very first instruction, which is its interpreter's if it has one.
struct tracee *tracee_start(char **argv, struct binaries *binaries);
void tracee_free(struct tracee *tracee);
// Runs an instruction, or enters the handler of `signal` unless that is 0. False once it has ended.
bool tracee_step(struct tracee *tracee, int signal);
