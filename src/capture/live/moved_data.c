// SPDX-License-Identifier: GPL-3.0-or-later
#include "capture/live/moved_data.h"

#include "process/mapped_file.h"

bool moved_data_follow(const struct snapshot *snapshot, const struct space *data, int32_t pid,
                       uint64_t address, const struct proc_mapping *listed, uint64_t asked_at)
{
    const struct mapping *known = data_space_find(data, address);
    if (listed->is_executable || (known && data_is_anonymous(known) == !path_is_file(listed->path)))
        return false;
    struct snapshot later = *snapshot;
    struct proc_mapping found = *listed;
    if (known) {
        later.time = asked_at;
    } else {
        // Where nothing else was, the moment of the move makes no difference.
        const struct mapping *below = space_find_last(data, address);
        const struct mapping *above = space_find_first(data, address, found.end);
        found.start = MAX(found.start, below ? below->end : 0);
        found.end = above ? above->start : found.end;
        found.offset += found.start - listed->start;
    }
    snapshot_mapping(&later, &found, pid);
    return known;
}
