// SPDX-License-Identifier: GPL-3.0-or-later
// unspool script
#include "views/script.h"
#include "cli/command.h"
#include "cli/reading.h"

enum {
    OPTION_METHODS = 0x700,
    OPTION_LINES,
};

static const struct argp_option options[] = {
    {"methods", OPTION_METHODS, .doc = "Say how each frame was found"},
    {"lines", OPTION_LINES, .doc = "Give each frame's source file and line"},
    {0},
};

static error_t parse_option(int key, char *value G_GNUC_UNUSED, struct argp_state *state)
{
    struct script_options *script = state->input;
    switch (key) {
    case OPTION_METHODS:
        script->show_methods = true;
        return 0;
    case OPTION_LINES:
        script->show_lines = true;
        return 0;
    default:
        return ARGP_ERR_UNKNOWN;
    }
}

static const struct syntax syntax = {
    .options = options,
    .parser = parse_option,
    .shared = TAKES_PROFILE | TAKES_MORE_EVENTS,
    .doc = "Print each sample and its stack, in time order, in the layout of perf script.\v"
           "All events are shown, unless -e picks some.\n\n"
           "Examples:\n"
           "  unspool script | less\n"
           "  unspool script --methods --lines --tid 4242",
};

static struct error *run(int argc, char **argv, int *exit_status G_GNUC_UNUSED)
{
    OWNED_READING reading = {0};
    struct script_options script = {0};
    reading_parse(&syntax, argc, argv, &reading, &script);
    // Readers of this layout take the weight for the period.
    reading.load.selection.weigh_periods |= !selection_names_weight(&reading.load.selection);
    reading.load.want_timeline = true;
    reading.load.want_lines = script.show_lines;
    reading.load.selection.all_events = !reading.load.selection.event;
    OWNED(profile) *profile = NULL;
    uint32_t event;
    TRY(reading_load(&reading, &profile, &event));
    script_print(profile, &script, stdout);
    return NULL;
}

const struct command command_script = {"script", "print every sample with its stack", run};
