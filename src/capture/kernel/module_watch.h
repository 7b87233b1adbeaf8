// SPDX-License-Identifier: GPL-3.0-or-later
// The kernel writes no record when a module comes or goes, so this looks, and makes them up.
// Between two looks nobody knows what lay where a module changed, and the records leave that empty.
#pragma once

#include "capture/live/snapshot.h"

// Set `layout`, which it takes over, and zero the rest. Without one it does nothing.
struct module_watch {
    struct kernel_layout *layout;
    uint64_t event_id;
    uint64_t looked_at;
    char *uevent_count; // as it was then
};

// Adds the layout as it is now to the snapshot.
void module_watch_start(struct module_watch *watch, struct snapshot *snapshot);
// Appends the records of any changes. Call it before the samples since the last call are released.
void module_watch_look(struct module_watch *watch, GByteArray *records);
void module_watch_clear(struct module_watch *watch);
