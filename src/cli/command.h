// SPDX-License-Identifier: GPL-3.0-or-later
// The commands, one to a file.
#pragma once

#include "base/error.h"

#include <argp.h>

struct command {
    const char *name;
    const char *summary;
    // argv[0] is "unspool NAME". `exit_status` starts as 0, and counts if there is no error.
    // Below 0, it is minus a signal of which to die, after any error has been told.
    struct error *(*run)(int argc, char **argv, int *exit_status);
};

extern const struct command command_record;
extern const struct command command_report;
extern const struct command command_callers;
extern const struct command command_callees;
extern const struct command command_annotate;
extern const struct command command_fold;
extern const struct command command_flame;
extern const struct command command_script;
extern const struct command command_stat;
extern const struct command command_check;
extern const struct command command_diff;
extern const struct command command_export;
extern const struct command command_unwind;
extern const struct command command_archive;
extern const struct command command_events;
