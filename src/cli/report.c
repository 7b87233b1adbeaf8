// SPDX-License-Identifier: GPL-3.0-or-later
// unspool report
#include "views/report.h"
#include "cli/command.h"
#include "cli/reading.h"
#include "views/tree.h"

enum {
    OPTION_TREE = 0x700,
    OPTION_TOTAL,
};

#define KEY_NAMES "comm, pid, tid, cpu, dso, symbol, srcline, data, level and addr"

static const struct argp_option options[] = {
    {"sort", 's', "KEYS", .doc = "Group by any of " KEY_NAMES " (default: symbol,dso)"},
    {"total", OPTION_TOTAL, .doc = "Order by total weight, and not by self weight"},
    {"tree", OPTION_TREE, .doc = "Show the call tree, from the roots down"},
    {0},
};

struct arguments {
    struct reading *reading;
    struct report_options report;
    bool as_tree;
};

static void parse_keys(const char *list, struct arguments *arguments, struct argp_state *state)
{
    struct total_keys *keys = &arguments->report.keys;
    g_auto(GStrv) names = g_strsplit(list, ",", -1);
    unsigned seen = keys->count = 0;
    for (char **name = names; *name; name++) {
        enum total_key key = report_key_named(g_strstrip(*name));
        if (key == KEY_COUNT)
            argp_error(state, "cannot sort by '%s'; the keys are " KEY_NAMES, *name);
        else if (!(seen & 1 << key))
            keys->items[keys->count++] = key;
        seen |= 1 << key;
    }
    arguments->reading->load.want_lines = seen & 1 << KEY_SRCLINE;
    arguments->reading->load.access_fields = 0;
    for (size_t i = 0; i < keys->count; i++)
        arguments->reading->load.access_fields |= report_key_field(keys->items[i]);
}

static error_t parse_option(int key, char *value, struct argp_state *state)
{
    struct arguments *arguments = state->input;
    switch (key) {
    case 's':
        parse_keys(value, arguments, state);
        return 0;
    case OPTION_TREE:
        arguments->as_tree = true;
        return 0;
    case OPTION_TOTAL:
        arguments->report.by_total = true;
        return 0;
    case ARGP_KEY_END:
        if (arguments->as_tree &&
            (arguments->report.keys.count || arguments->reading->format == FORMAT_CSV))
            argp_error(state, "--sort and --csv belong to the flat table, not to --tree");
        if (!arguments->report.keys.count)
            parse_keys("symbol,dso", arguments, state);
        return 0;
    default:
        return ARGP_ERR_UNKNOWN;
    }
}

static const struct syntax syntax = {
    .options = options,
    .parser = parse_option,
    .shared = TAKES_PROFILE | TAKES_MORE_EVENTS | TAKES_JSON | TAKES_MIN_PERCENT,
    .csv_doc = "Print CSV",
    .doc = "List functions by weight.\v"
           "Self is the weight of the samples taken in a function, and total adds all that it "
           "called. Recursion counts once.\n\n"
           "Examples:\n"
           "  unspool report\n"
           "  unspool report --sort comm,dso\n"
           "  unspool report --sort data,level\n"
           "  unspool report -e cycles -e instructions\n"
           "  unspool report --tree --min-percent 2\n"
           "  unspool report --hide 'std::'",
};

static struct error *run(int argc, char **argv, int *exit_status G_GNUC_UNUSED)
{
    OWNED_READING reading = {0};
    struct arguments arguments = {.reading = &reading};
    reading_parse(&syntax, argc, argv, &reading, &arguments);
    OWNED(profile) *profile = NULL;
    uint32_t event;
    TRY(reading_load(&reading, &profile, &event));

    if (arguments.as_tree) {
        OWNED(call_tree) *tree = call_tree_top_down(
            profile, event, SPLIT_THREADS | SPLIT_FILES | SPLIT_EVENTS, ORDER_BY_WEIGHT);
        struct tree_options layout = {reading.min_percent, reading.format, ""};
        tree_print(profile, event, tree, &layout, stdout);
    } else {
        arguments.report.min_percent = reading.min_percent;
        arguments.report.format = reading.format;
        report_print(profile, event, &arguments.report, stdout);
    }
    return NULL;
}

const struct command command_report = {"report", "list functions by self and total weight", run};
