// SPDX-License-Identifier: GPL-3.0-or-later
// The ways to learn the count of each thread that a command starts.
//
// The kernel can report an inherited counter's value as a thread exits. Many kernels before 6.19
// fail to, Debian's 6.1 and 6.12 among them, so there are two other ways.
#pragma once

#include "capture/sampling.h"

// An inherited event on one CPU, with a ring of its own.
struct counter_part {
    int fd;
    struct ring ring;
};

// One event, in a command and all that it starts.
struct family_counter {
    const struct counting *way;
    const struct event_spec *spec;
    uint32_t event;
    int32_t pid;
    VEC(struct counter_part) parts;
    int anchor_fd; // not inherited, so that the kernel never hands the command the original parts
    GHashTable *threads; // by tid, those whose count is yet to be noted
    GByteArray *notes;   // where counts go
    struct count exited; // the sum of those that have been noted
    uint64_t exits;
    number_list leaving; // tids whose exits have been read, and how many in earlier passes
    size_t left_earlier;
    bool has_overflowed;
};

struct counted_thread {
    struct count count;
    size_t parts; // that have reported it
    int fd;       // its own counter, or -1
};

struct counting {
    bool is_urgent; // every record should wake the reader
    // Adjusts the parts' attributes, which start as those of a plain counter.
    void (*prepare)(struct perf_event_attr *attr);
    // Optional. The command has its pid, and is about to exec.
    void (*greet)(struct family_counter *counter);
    void (*take)(struct family_counter *counter, const struct record *record);
    // Optional. Follows each pass over the rings.
    void (*settle)(struct family_counter *counter);
    // Notes what is left. `forks` is the number of threads and processes that were started.
    void (*finish)(struct family_counter *counter, uint64_t forks, struct count *total);
};

// Exact for every thread that ends.
extern const struct counting counting_at_exit;
// Exact, for software events and tracepoints: a tiny sample for each occurrence.
extern const struct counting counting_each;
// For clocks and hardware: a counter is opened on each thread as soon as it is seen to start.
// The moment before is made up for by scaling.
extern const struct counting counting_late;

// Tries it with a child of this process.
bool counting_at_exit_works(void);

// NULL if it is not among the counter's threads.
struct counted_thread *counting_known_thread(const struct family_counter *counter, int32_t tid);
// Adds it if need be.
struct counted_thread *counting_find_thread(struct family_counter *counter, int32_t pid,
                                            int32_t tid);
// Appends the note of one thread's count.
void counting_append(GByteArray *notes, const struct event_spec *spec, struct count count);
// Appends the thread's note, and forgets it.
void counting_note_thread(struct family_counter *counter, struct counted_thread *thread);
// A counter that tells its times if it may have to share the hardware.
struct perf_event_attr counting_attr(const struct event_spec *spec);
// Adds a reading of such a counter. A thread's parts are enabled at once, and run in turn.
void counting_add_reading(struct count *count, struct cursor reading);
void counting_read(int fd, struct count *count);
struct count counting_read_parts(const struct family_counter *counter);
// Puts that sum in the place of the sampled event's own total, unless it is worse.
void counting_improve_total(const struct family_counter *counter, const struct count *sum,
                            struct count *total);
