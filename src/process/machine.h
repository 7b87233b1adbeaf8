// SPDX-License-Identifier: GPL-3.0-or-later
// Who had what mapped, and under which name, as the records tell it in time order.
#pragma once

#include "perfdata/sideband.h"
#include "process/space.h"

// One program image: a fork or an exec starts a new one.
struct process {
    uint64_t serial; // from 1
    int32_t pid;
    uint64_t start_time;
    // The recorder's own.
    uint8_t jit_quirks; // a fork passes them on
    bool has_jit_note;
};

// A thread at one moment. What it points to lives until the machine is compacted or freed.
struct task {
    uint32_t thread; // dense, from 0; a tid that is used again gets a new one
    int32_t pid, tid;
    const char *comm; // raw bytes; equal names are one pointer
    struct process *process;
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

struct binaries *machine_binaries(const struct machine *machine);

// Whether compacting would now be worth its cost.
bool machine_wants_compacting(const struct machine *machine);
// Forgets the past: threads and processes that have ended, and mappings that were replaced. Adds
// the binaries that are still mapped to the set `mapped`.
void machine_compact(struct machine *machine, GHashTable *mapped);

// The file behind an executable mapping. False for generated code.
bool file_of_mmap(const struct mmap_record *mmap, struct file_identity *identity);
