// SPDX-License-Identifier: GPL-3.0-or-later
// Which functions a file may export. This is asked of files that no sample has hit, so it neither
// downloads nor copies a file, and one that is missing causes no warning.
#pragma once

#include "binaries/binaries.h"

// Zero stands for a file that exports nothing.
struct export_filter {
    GBytes *hash_table;
    uint8_t word_size;
    bool passes_all; // the file is absent, or has only the older kind of table
    bool is_absent;
};

struct export_filter export_filter_read(struct binary *binary);
void export_filter_clear(struct export_filter *filter);
bool export_filter_passes(const struct export_filter *filter, const char *name);
