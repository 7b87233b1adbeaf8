// SPDX-License-Identifier: GPL-3.0-or-later
// What a recording says about itself, apart from its records.
#pragma once

#include "base/build_id.h"
#include "base/error.h"
#include "base/idmap.h"
#include "base/vec.h"
#include "events/generic.h"

#include <linux/perf_event.h>

struct event {
    struct perf_event_attr attr;
    char *name;
    uint32_t index; // in recording.events
    VEC(uint64_t) ids;
};

// An entry of perf's build-id table.
struct listed_file {
    char *path;
    struct build_id id;
    bool is_kernel;
};

struct recording {
    VEC(struct event *) events; // a pipe can add to these at any time
    struct idmap event_by_id;
    VEC(struct listed_file) files;
    // As uname gave them where the recording was made, or NULL.
    char *arch;
    char *os_release;
    GBytes *tracing_data; // the formats of tracepoints, without which perf refuses them; or NULL
    int64_t written_at;   // the file's time in nanoseconds since 1970, or now for a pipe
    int64_t created_at;   // likewise, or 0 if that is not known
    uint64_t first_sample_time, last_sample_time; // if the header tells them; or 0
    bool is_piped;                                // it may be read while it is made
    bool is_ours;                                 // unspool wrote it
};

struct recording *recording_new(void);
void recording_free(struct recording *recording);
DEFINE_OWNED(recording)

// A NULL `name` is derived from the attributes.
struct event *recording_add_event(struct recording *recording, const struct perf_event_attr *attr,
                                  const char *name);
void recording_add_id(struct recording *recording, struct event *event, uint64_t id);
// NULL if no event has this id.
struct event *recording_find_event(const struct recording *recording, uint64_t id);

// When a record with this time was made, as nearly as the file's own times tell, in nanoseconds
// since 1970. It takes the times of the samples from the header.
int64_t recording_date(const struct recording *recording, uint64_t time);

// Its period is in nanoseconds of CPU time.
bool event_is_clock(const struct perf_event_attr *attr);
// Samples of this event weigh the nanoseconds for which their thread was switched out.
// PERF_RECORD_MISC_SWITCH_OUT_PREEMPT in a sample's header tells preempted from blocked.
bool event_is_off_cpu(const struct event *event);
