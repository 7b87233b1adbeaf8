// SPDX-License-Identifier: GPL-3.0-or-later
// unspool stat: totals for each event and thread.
#include "views/stat.h"

#include "cli/command.h"
#include "cli/filter_hint.h"
#include "cli/result.h"

enum {
    OPTION_FOCUS = 0x700,
    OPTION_IGNORED,
};

static const struct argp_option options[] = {
    {"event", 'e', "EVENT", 0, "Show only EVENT, which may be repeated (default: all)", 0},
    {"focus", OPTION_FOCUS, "REGEX", .flags = OPTION_HIDDEN},
    // The other views' options, which change no count.
    {"hide", OPTION_IGNORED, "REGEX", .flags = OPTION_HIDDEN},
    {"weight", OPTION_IGNORED, "KIND", .flags = OPTION_HIDDEN},
    {"no-inline", OPTION_IGNORED, .flags = OPTION_HIDDEN},
    {"full-names", OPTION_IGNORED, .flags = OPTION_HIDDEN},
    {0},
};

static error_t parse_option(int key, char *argument, struct argp_state *state)
{
    struct reading *reading = state->input;
    switch (key) {
    case 'e':
        reading_add_events(state, argument, reading);
        return 0;
    case ARGP_KEY_ARG:
        argp_error(state, "stat reads a recording; make one first, with 'unspool record %s'",
                   argument);
        return 0;
    case OPTION_IGNORED:
        return 0;
    case OPTION_FOCUS:
        argp_error(state, "counters know no stacks; use --focus with 'unspool report'");
        return 0;
    default:
        return ARGP_ERR_UNKNOWN;
    }
}

static const struct syntax syntax = {
    .options = options,
    .parser = parse_option,
    .shared = TAKES_INPUT | TAKES_MORE_EVENTS | TAKES_FILTERS | TAKES_JSON,
    .output_doc = "Write to FILE",
    .csv_doc = "Print comma-separated values",
    .doc = "Show the exact count of every event in each thread of a recording. Where it has no "
           "counts, as in one of perf's or with --time, show samples and their period sums.\v"
           "Examples:\n"
           "  unspool record -e page-faults -e context-switches ./program && unspool stat\n"
           "  unspool stat --csv -o counts.csv",
};

static bool is_empty(const struct stat_table *stats)
{
    VEC_FOREACH(thread, &stats->threads)
        VEC_FOREACH(cell, &thread->cells)
            if (cell->samples || cell->has_count)
                return false;
    return true;
}

static struct error *run(int argc, char **argv, int *exit_status G_GNUC_UNUSED)
{
    OWNED_READING reading = {0};
    reading_parse(&syntax, argc, argv, &reading, &reading);
    OWNED_RECORDING_INPUT input = {0};
    OWNED(stat_table) *stats = NULL;
    OWNED(output) *output = NULL;
    TRY(recording_input_open(&reading, &input));
    TRY(stat_load(input.source, &reading.load, &stats));
    if (is_empty(stats))
        filter_hint_print(&reading.load, stats->recorded);
    TRY(result_open(&reading, 0666, &output));
    stat_print(stats, reading.format, output->stream);
    return output_commit(output);
}

const struct command command_stat = {"stat", "show totals for each event and thread", run};
