// SPDX-License-Identifier: GPL-3.0-or-later
// Fills in a `struct recording`, from the sections of a file or the records that stand for them.
#pragma once

#include "perfdata/record.h"

enum feature {
    FEATURE_TRACING_DATA = 1,
    FEATURE_BUILD_ID = 2,
    FEATURE_OS_RELEASE = 4,
    FEATURE_ARCH = 6,
    FEATURE_EVENT_DESC = 12,
    FEATURE_SAMPLE_TIME = 21,
    FEATURE_DIRECTORY = 24,
    FEATURE_COMPRESSED = 27,
};

enum {
    BUILD_ID_HAS_SIZE = 1 << 15 // in the header of a build-id entry
};

// `attr` is a perf_event_attr of any age.
MUST_CHECK struct error *metadata_add_event(struct recording *recording, struct cursor attr,
                                            struct cursor ids);
bool metadata_wants_feature(unsigned feature);
// A damaged section loses only what it held.
void metadata_apply_feature(struct recording *recording, unsigned feature, struct cursor section);
// Ignores the records that do not concern it.
MUST_CHECK struct error *metadata_apply_record(struct recording *recording,
                                               const struct record *record);
