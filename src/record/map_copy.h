// SPDX-License-Identifier: GPL-3.0-or-later
// Copies a perf map as it grows, and adds what the map does not say: when each line was written.
#pragma once

#include <glib.h>
#include <stdbool.h>
#include <stdint.h>
#include <sys/stat.h>

// Zero is a copy that has not begun.
struct map_copy {
    ino_t inode;
    off_t copied; // up to the end of a line
    off_t seen;
    char tail[64]; // the last bytes that were copied
    uint64_t looked_at;
    uint64_t grew_after; // the look before the one that last found the file changed
    bool is_buffered;    // its writer keeps lines back
};

// A range of the original, and the times between which it was written.
struct map_lines {
    off_t start, end;
    uint64_t earliest, latest;
};

// Looks at the original, which may be -1. Returns whether it has new lines. A line without an end
// waits for the last look.
bool map_copy_look(struct map_copy *copy, int original, bool is_last, struct map_lines *lines);
// Writes them with their times, and adds to `target_size` the bytes that are to be kept. Returns
// false, with errno set, if it cannot write.
bool map_lines_append(const struct map_lines *lines, int original, int target, off_t *target_size);
