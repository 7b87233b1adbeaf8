// SPDX-License-Identifier: GPL-3.0-or-later
// An x86 program with one thread that runs one instruction at a time.
#pragma once

#include "shortcut.h"

#include "base/idmap.h"
#include "base/vec.h"
#include "process/space.h"
#include "unwind/unspool.h"

#include <sys/user.h>

enum {
    TRACEE_FORBIDDEN = 77 // the exit status where ptrace is not allowed
};

enum instruction_kind {
    INSTRUCTION_OTHER,
    INSTRUCTION_CALL,
    INSTRUCTION_JUMP,
    INSTRUCTION_RETURN,
};

struct instruction {
    uint64_t address;
    uint64_t target_slot; // where a call or jump reads its target, if that is a fixed address
    enum instruction_kind kind;
    uint8_t size;
    bool is_direct, is_conditional;
    struct shortcut shortcut;
};

struct tracee {
    pid_t pid;
    int wait_status;
    struct unspool_sample sample; // before the next instruction, with the whole stack
    const struct space *space;
    uint64_t sp;
    // The last step ran this instruction, or entered a signal handler in its place.
    struct instruction last;
    uint64_t last_sp;
    bool entered_handler;
    bool takes_shortcuts; // the caller may set it

    struct user_regs_struct registers;
    bool has_newer_registers; // than the program, after a shortcut
    struct binaries *binaries;
    struct space_pool *spaces;
    char *code_maps;      // the executable lines of /proc/PID/maps from which `space` was made
    struct idmap decoded; // from an address to its place in `instructions`
    VEC(struct instruction) instructions;
    uint8_t *stack; // shared with the program
    uint64_t stack_start;
};

// Stops at the program's very first instruction, which is its interpreter's if it has one.
struct tracee *tracee_start(char **argv, char **environment, struct binaries *binaries);
// Kills the program if it still runs.
void tracee_free(struct tracee *tracee);
// Runs an instruction, or enters the handler of `signal` unless that is 0. False once it has ended.
bool tracee_step(struct tracee *tracee, int signal);
uint64_t tracee_top_of_stack(const struct tracee *tracee);
