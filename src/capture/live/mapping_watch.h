// SPDX-License-Identifier: GPL-3.0-or-later
// Looks at each file as soon as it has been mapped, on a thread of its own. By the time a sample
// is unwound, a short-lived file would be gone.
#pragma once

#include "binaries/binaries.h"
#include "perfdata/record.h"

struct mapping_watch;

// Borrows the binaries.
MUST_CHECK struct error *mapping_watch_start(struct binaries *binaries,
                                             struct mapping_watch **result);
void mapping_watch_free(struct mapping_watch *watch);

// Takes a record as it leaves its ring, and never waits. Returns whether it is to be looked at.
bool mapping_watch_submit(struct mapping_watch *watch, const struct record *record);
// Whether it has met a new file since the last call.
bool mapping_watch_has_news(struct mapping_watch *watch);
// Takes the same records again, in the same order, on one other thread. Waits for the look,
// and writes into the record a file's short stamp or variant, or for generated code the process's
// user.
void mapping_watch_collect(struct mapping_watch *watch, struct record *record);
