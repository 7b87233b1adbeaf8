// SPDX-License-Identifier: GPL-3.0-or-later
// The records that describe processes. A parser returns false for a record that is too short.
// Strings point into the record.
#pragma once

#include "perfdata/record.h"

// PERF_RECORD_MMAP and PERF_RECORD_MMAP2.
struct mmap_record {
    int32_t pid, tid;
    uint64_t start, size, offset;
    uint32_t major, minor;
    uint64_t inode, generation;
    struct build_id build_id;
    uint32_t variant; // in our recordings, the three spare bytes after the id's size
    bool is_kernel, is_executable;
    bool is_writable; // also if the record does not say
    const char *path;
};

// Anonymous memory has no generation. In some of our mappings of it, that field has this bit, and
// below it the process's user.
#define MMAP_HAS_USER (UINT64_C(1) << 32)

struct comm_record {
    int32_t pid, tid;
    bool is_exec;
    const char *comm;
};

// PERF_RECORD_FORK and PERF_RECORD_EXIT.
struct fork_record {
    int32_t pid, parent_pid, tid, parent_tid;
    uint64_t time;
};

// PERF_RECORD_KSYMBOL: code that the kernel has made, or is about to free.
struct ksymbol_record {
    uint64_t start, end;
    bool is_bpf, is_removal;
    const char *name;
};

bool mmap_record_parse(const struct record *record, struct mmap_record *mmap);
// Changes the bytes of a PERF_RECORD_MMAP2 that has no build id.
void mmap_record_set_generation(struct record *record, uint64_t generation);
// Changes the bytes of one that has a build id.
void mmap_record_set_variant(struct record *record, uint32_t variant);
bool comm_record_parse(const struct record *record, struct comm_record *comm);
bool fork_record_parse(const struct record *record, struct fork_record *fork);
bool ksymbol_record_parse(const struct record *record, struct ksymbol_record *ksymbol);
// Zero is none.
struct losses {
    uint64_t in_rings, by_event, throttles;
};

void losses_observe(struct losses *losses, const struct record *record);
// The same, without the samples that a PMU or a filter dropped. The record must be identified.
void ring_losses_observe(struct losses *losses, const struct record *record);
uint64_t losses_samples(const struct losses *losses);
