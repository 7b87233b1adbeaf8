// SPDX-License-Identifier: GPL-3.0-or-later
// unspool stat: totals for each event and thread.
#include "views/stat.h"

#include "cli/command.h"
#include "cli/filter_hint.h"
#include "cli/progress.h"
#include "cli/result.h"

enum {
    OPTION_JSON = 0x600,
    OPTION_CSV,
    OPTION_FOCUS,
    OPTION_IGNORED,
};

struct stat_options {
    struct reading *reading;
    const char *output;
    void (*print)(const struct stat_table *stats, FILE *stream);
};

static error_t parse_option(int key, char *argument, struct argp_state *state)
{
    struct stat_options *options = state->input;
    switch (key) {
    case ARGP_KEY_INIT:
        state->child_inputs[0] = options->reading;
        return 0;
    case 'e':
        options->reading->load.selection.event = argument;
        return 0;
    case 'o':
        options->output = argument;
        return 0;
    case OPTION_JSON:
    case OPTION_CSV:
        if (options->print != stat_print)
            argp_error(state, "give only one of --json and --csv");
        options->print = key == OPTION_JSON ? stat_print_json : stat_print_csv;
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

static const struct argp argp = {
    .options =
        (const struct argp_option[]){
            {"event", 'e', "EVENT", 0, "Show only EVENT (default: all)", 0},
            {"output", 'o', "FILE", 0, "Write to FILE", 0},
            {"json", OPTION_JSON, NULL, 0, "Print JSON", 0},
            {"csv", OPTION_CSV, NULL, 0, "Print comma-separated values", 0},
            {"focus", OPTION_FOCUS, "REGEX", .flags = OPTION_HIDDEN},
            // The other views' options, which change no count.
            {"hide", OPTION_IGNORED, "REGEX", .flags = OPTION_HIDDEN},
            {"weight", OPTION_IGNORED, "KIND", .flags = OPTION_HIDDEN},
            {"no-inline", OPTION_IGNORED, .flags = OPTION_HIDDEN},
            {"full-names", OPTION_IGNORED, .flags = OPTION_HIDDEN},
            {0},
        },
    .parser = parse_option,
    .doc = "Show the exact count of every event in each thread of a recording. Where it has no "
           "counts, as in one of perf's or with --time, show samples and their period sums.\v"
           "Examples:\n"
           "  unspool record -e page-faults -e context-switches ./program && unspool stat\n"
           "  unspool stat --csv -o counts.csv",
    .children = (const struct argp_child[]){{.argp = &counting_argp}, {0}},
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
    struct stat_options options = {.reading = &reading, .print = stat_print};
    argp_parse(&argp, argc, argv, 0, NULL, &options);
    struct progress progress;
    OWNED(reader) *reader = NULL;
    OWNED(stat_table) *stats = NULL;
    OWNED(output) *output = NULL;
    TRY(reader_open(reading.input, reading.load.pipeline.threads, &reader));
    TRY(stat_load(progress_watch(&progress, reader), &reading.load, &stats));
    if (is_empty(stats))
        filter_hint_print(&reading.load, stats->recorded);
    TRY(result_open(options.output, 0666, &reading, &output));
    options.print(stats, output->stream);
    return output_commit(output);
}

const struct command command_stat = {"stat", "show totals for each event and thread", run};
