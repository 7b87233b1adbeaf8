// SPDX-License-Identifier: GPL-3.0-or-later
// The flat table of self and total weights.
#pragma once

#include "profile/totals.h"
#include "views/table.h"

struct report_options {
    struct total_keys keys;
    bool by_total; // order by total weight, and not by self weight
    double min_percent;
    enum table_format format;
};

// Returns KEY_COUNT for a word that --sort does not know.
enum total_key report_key_named(const char *name);
// The enum access_field that must be collected to sort by the key, or 0.
unsigned report_key_field(enum total_key key);
void report_print(const struct profile *profile, uint32_t event,
                  const struct report_options *options, FILE *stream);
