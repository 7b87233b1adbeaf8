// SPDX-License-Identifier: GPL-3.0-or-later
// Who had what mapped, and under which name, as the records tell it in time order.
#pragma once

#include "perfdata/sideband.h"
#include "process/space.h"

// One program image: a fork or an exec starts a new one. It lives as long as the machine.
struct process {
    uint32_t index; // dense, from 0
    int32_t pid;
    uint64_t start_time;
    const struct process *forked_from; // NULL after an exec
};

// A thread at one moment.
struct task {
    uint32_t thread; // dense, from 0; a tid that is used again gets a new one
    int32_t pid, tid;
    const char *comm; // raw bytes; equal names are one pointer, which lives as long as the machine
    const struct process *process;
    const struct space *space;
};

struct machine;

// Borrows both arguments.
struct machine *machine_new(const struct recording *recording, struct binaries *binaries);
void machine_free(struct machine *machine);
DEFINE_OWNED(machine)

// Ignores the records that do not concern it.
void machine_apply(struct machine *machine, const struct record *record);
struct task machine_task(struct machine *machine, int32_t pid, int32_t tid);

// The file behind an executable mapping, or NULL for generated code.
struct binary *binary_of_mmap(struct binaries *binaries, const struct mmap_record *mmap);
