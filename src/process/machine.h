// SPDX-License-Identifier: GPL-3.0-or-later
// Who had what mapped, and under which name, as the records tell it in time order.
#pragma once

#include "perfdata/sideband.h"
#include "process/kernel_view.h"
#include "process/loss.h"

// One program image: a fork or an exec starts a new one.
struct process {
    uint64_t serial; // from 1
    uint32_t index;  // dense, from 0; after a compaction, another process may get it
    int32_t pid;
    uint64_t start_time;
    uint64_t end_time;            // of its main thread's exit, or of its exec; else 0
    uint64_t text_covered_at;     // when memory with no lasting file last replaced a file's code
    bool has_changed_file;        // one that may have been overwritten just after it was mapped
    const struct process *parent; // whose code it inherited; NULL once that has been forgotten
};

// A thread at one moment. What it points to lives until the machine is compacted or freed.
struct task {
    uint32_t thread; // dense, from 0; a tid that is used again gets a new one
    int32_t pid, tid;
    uint8_t hidden;   // enum hidden
    const char *comm; // raw bytes; equal names are one pointer
    const struct process *process;
    const struct space *space;
    const struct kernel_view *kernel;
    const struct space *random_space;  // as in struct exec_doubt
    const struct space *lasting_space; // with UNDATED_UNLOAD, what cannot have gone
    const struct space *data;          // as in data_space.h; empty unless it is needed
};

struct machine;

// Borrows both arguments. Without `binaries` it follows only the threads, and no code.
struct machine *machine_new(const struct source *source, struct binaries *binaries);
void machine_free(struct machine *machine);
DEFINE_OWNED(machine)

// Gives tasks data spaces that have names. Call it before the first record.
void machine_name_data(struct machine *machine);

// Takes every record that is not a sample. Returns the thread that it tells of, as that is
// afterwards. Where there is none, only `kernel` is set. Later records may change that view.
struct task machine_apply(struct machine *machine, const struct record *record);
// For a sample. Nothing that it points to will change, but for the end of its process.
// After a loss of records, its space holds only what is still certain.
struct task machine_task(struct machine *machine, const struct record *record);
// A LOST record with this time lies ahead, and the loss may have begun already.
void machine_expect_loss(struct machine *machine, uint64_t time);

// Whether compacting would now be worth its cost.
bool machine_wants_compacting(const struct machine *machine);
// Forgets the past: threads and processes that have ended, and mappings that were replaced. Adds
// the binaries that are still mapped to the set `mapped`.
void machine_compact(struct machine *machine, GHashTable *mapped);
