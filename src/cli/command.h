// SPDX-License-Identifier: GPL-3.0-or-later
// The commands, one to a file.
#pragma once

#include "base/error.h"

#include <argp.h>

struct command {
    const char *name;
    const char *summary;
    // argv[0] is "unspool NAME". `exit_status` starts as 0, and counts if there is no error.
    struct error *(*run)(int argc, char **argv, int *exit_status);
};

#define DECLARE_COMMAND(name) extern const struct command command_##name __attribute__((weak))
DECLARE_COMMAND(record);
DECLARE_COMMAND(report);
DECLARE_COMMAND(callers);
DECLARE_COMMAND(callees);
DECLARE_COMMAND(fold);
DECLARE_COMMAND(flame);
DECLARE_COMMAND(script);
DECLARE_COMMAND(stat);
DECLARE_COMMAND(check);
DECLARE_COMMAND(diff);
DECLARE_COMMAND(export);
DECLARE_COMMAND(unwind);
DECLARE_COMMAND(archive);
DECLARE_COMMAND(events);
