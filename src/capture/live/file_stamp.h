// SPDX-License-Identifier: GPL-3.0-or-later
// Tells apart the contents that one inode has had, and the builds that share a build id.
#pragma once

#include "perfdata/record.h"

// Takes any record of a capture. Writes the short stamp of a mapped file into the record's own
// bytes, so that every later stage, and every reader, takes a file that was overwritten for another
// one.
void file_stamp_mark(struct record *record);
// The same for a PERF_RECORD_MMAP2 with a build id, which gets the file's variant. `known` starts
// empty, and spares opening a file twice.
void file_variant_mark(struct record *record, struct idmap *known);
// Whether the path leads to this inode, and that has surely not changed since `time`.
bool file_has_rested(const char *path, uint64_t inode, uint64_t time);
