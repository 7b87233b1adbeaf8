// SPDX-License-Identifier: GPL-3.0-or-later
// The options of the commands that show source text.
#pragma once

#include "annotation/sources.h"

#include <argp.h>

enum {
    OPTION_SOURCE_DIR = 0x780,
    OPTION_STALE_SOURCE,
};

#define SOURCE_OPTIONS                                                           \
    {"source-dir", OPTION_SOURCE_DIR, "DIR",                                     \
     .doc = "Look under DIR for missing or changed source files"},               \
    {                                                                            \
        "stale-source", OPTION_STALE_SOURCE,                                     \
            .doc = "Show source files even if they have changed since the build" \
    }

static inline error_t source_option_parse(int key, char *value, struct argp_state *state,
                                          struct source_options *options)
{
    switch (key) {
    case OPTION_SOURCE_DIR:
        if (!g_file_test(value, G_FILE_TEST_IS_DIR))
            argp_error(state, "--source-dir takes a directory, and '%s' is not one", value);
        options->directory = value;
        return 0;
    case OPTION_STALE_SOURCE:
        options->shows_changed = true;
        return 0;
    default:
        return ARGP_ERR_UNKNOWN;
    }
}
