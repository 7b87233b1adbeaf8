// SPDX-License-Identifier: GPL-3.0-or-later
// The buffers into which the kernel writes records.
#pragma once

#include "base/sysfs.h"
#include "perfdata/record.h"

struct ring {
    int fd; // of the dummy event that owns it
    int cpu;
    struct perf_event_mmap_page *control;
    size_t size;
};

// The largest size for a ring that is at most `bytes`, or a page.
size_t ring_size_within(size_t bytes);
// A ring for the events on one CPU. Its owner is on this process, and so outlasts them.
// Unless it `is_urgent`, records gather before a reader is woken. The error's errnum is EPERM if
// the memory may not be locked.
MUST_CHECK struct error *ring_open(int cpu, size_t size, bool is_urgent, struct ring *ring);
// The same, but smaller if need be.
MUST_CHECK struct error *ring_open_up_to(int cpu, size_t size, bool is_urgent, struct ring *ring);
void ring_close(struct ring *ring);
// Sends an event's records here.
MUST_CHECK struct error *ring_attach(const struct ring *ring, int event_fd);

// How many bytes the kernel has written so far.
static inline uint64_t ring_head(const struct ring *ring)
{
    return __atomic_load_n(&ring->control->data_head, __ATOMIC_ACQUIRE);
}

// False unless a record lies between two such positions. It is copied to `scratch` if it wraps.
bool ring_record_at(const struct ring *ring, uint64_t position, uint64_t end, uint8_t *scratch,
                    struct record *record);
// Passes on each waiting record, and frees its room. `scratch` has room for one.
// Returns their size.
size_t ring_drain(const struct ring *ring, uint8_t *scratch,
                  void (*take)(void *context, const struct ring *ring, struct record *record),
                  void *context);
// The size of the records that are waiting.
size_t ring_backlog(const struct ring *ring);
// Frees the room of all waiting records, and returns whether there were any.
bool ring_discard(const struct ring *ring);

// What we may lock for all rings together; SIZE_MAX if there is no limit.
size_t ring_lockable_bytes(void);

typedef VEC(struct ring) ring_list;

// One ring for each CPU, of `wanted` bytes or as close as the limits on locked memory allow.
// Our other rings have `taken` bytes of the allowance.
MUST_CHECK struct error *rings_open(const number_list *cpus, size_t wanted, size_t taken,
                                    ring_list *rings);
void rings_close(ring_list *rings);
