// SPDX-License-Identifier: GPL-3.0-or-later
// unspool callers and unspool callees
#include "views/callers.h"
#include "cli/command.h"
#include "cli/function_argument.h"
#include "cli/reading.h"

enum {
    OPTION_NO_SITES = 0x700
};

static const struct argp_option options[] = {
    {"no-sites", OPTION_NO_SITES, .doc = "Merge calls from different lines of a function"},
    {0},
};

static error_t parse_option(int key, char *value, struct argp_state *state)
{
    struct callers_query *query = state->input;
    if (key != OPTION_NO_SITES)
        return function_argument_parse(key, value, state, &query->name);
    query->by_site = false;
    return 0;
}

static struct error *run(int argc, char **argv, bool is_callers, const char *doc)
{
    const struct syntax syntax = {
        .options = options,
        .parser = parse_option,
        .args_doc = "FUNCTION",
        .shared = TAKES_PROFILE | TAKES_MORE_EVENTS | TAKES_JSON | TAKES_MIN_PERCENT,
        .doc = doc,
    };
    OWNED_READING reading = {0};
    struct callers_query query = {.by_site = true};
    reading_parse(&syntax, argc, argv, &reading, &query);
    reading.load.want_lines = query.by_site;
    reading.load.full_names |= function_argument_is_full(query.name);
    OWNED(profile) *profile = NULL;
    uint32_t event;
    TRY(reading_load(&reading, &profile, &event));

    g_autofree bool *matches = NULL;
    TRY(function_argument_find(&reading, profile, &query.name, &matches));
    query.matches = matches;
    struct callers_options layout = {is_callers, reading.min_percent, reading.format};
    callers_print(profile, event, &query, &layout, stdout);
    return NULL;
}

static struct error *run_callers(int argc, char **argv, int *exit_status G_GNUC_UNUSED)
{
    return run(argc, argv, true,
               "Show who called a function, and from where.\v"
               "Samples anywhere beneath FUNCTION count, and shares are of their sum. Self is the "
               "part taken in FUNCTION itself. A row that does not branch is the caller of the "
               "row above.\n\n"
               "Examples:\n"
               "  unspool callers memcpy\n"
               "  unspool callers -e page-faults --no-sites std::vector::push_back");
}

static struct error *run_callees(int argc, char **argv, int *exit_status G_GNUC_UNUSED)
{
    return run(argc, argv, false,
               "Show what a function called, and from where.\v"
               "Samples anywhere beneath FUNCTION count, and shares are of their sum. A row that "
               "does not branch was called by the row above.\n\n"
               "Examples:\n"
               "  unspool callees main\n"
               "  unspool callees --min-percent 5 parse_file");
}

const struct command command_callers = {"callers", "show who called a function", run_callers};
const struct command command_callees = {"callees", "show what a function called", run_callees};
