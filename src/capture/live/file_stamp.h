// SPDX-License-Identifier: GPL-3.0-or-later
// Tells apart the contents that one inode has had, where a mapping comes without a build id.
#pragma once

#include "perfdata/record.h"

// Takes any record of a capture. Writes the short stamp of a mapped file into the record's own
// bytes, so that every later stage, and every reader, takes a file that was overwritten for another
// one.
void file_stamp_mark(struct record *record);
