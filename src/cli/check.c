// SPDX-License-Identifier: GPL-3.0-or-later
// unspool check
#include "views/check.h"
#include "cli/command.h"
#include "cli/filter_hint.h"
#include "cli/reading.h"

enum {
    OPTION_AGAINST = 0x700,
    OPTION_LIMIT,
    OPTION_HIDE,
    TEXT_LIMIT = 20,
};

static const struct argp_option options[] = {
    {"against", OPTION_AGAINST, "NAME",
     .doc = "List the samples whose chains differ from those of libunwind, libdw or kernel"},
    {"limit", OPTION_LIMIT, "N",
     .doc = "List at most N rows, or all for 0 (default: 20, and all in JSON)"},
    {"hide", OPTION_HIDE, "REGEX", .flags = OPTION_HIDDEN},
    {0},
};

struct arguments {
    struct reading *reading;
    guint64 limit;
    bool has_limit, compares;
};

static error_t parse_option(int key, char *value, struct argp_state *state)
{
    struct arguments *arguments = state->input;
    struct load_options *load = &arguments->reading->load;
    switch (key) {
    case OPTION_AGAINST:
        arguments->compares = true;
        load->pipeline.against = engine_find(value);
        load->pipeline.against_kernel = g_str_equal(value, "kernel");
        if (!load->pipeline.against && !load->pipeline.against_kernel)
            argp_error(state, "--against takes libunwind, libdw or kernel, not '%s'", value);
        return 0;
    case OPTION_LIMIT:
        arguments->has_limit = true;
        if (!g_ascii_string_to_unsigned(value, 10, 0, SIZE_MAX, &arguments->limit, NULL))
            argp_error(state, "--limit takes a number of rows, not '%s'", value);
        return 0;
    case OPTION_HIDE:
        argp_error(state, "check names the frames where stacks end, so --hide does not apply");
        return 0;
    case ARGP_KEY_END:
        if (arguments->compares && load->selection.focus)
            argp_error(state, "--against compares addresses, so --focus does not apply");
        if (!arguments->has_limit && arguments->reading->format == FORMAT_TEXT)
            arguments->limit = TEXT_LIMIT;
        return 0;
    default:
        return ARGP_ERR_UNKNOWN;
    }
}

static const struct syntax syntax = {
    .options = options,
    .parser = parse_option,
    .shared = (TAKES_PROFILE & ~TAKES_HIDE) | TAKES_JSON,
    .doc = "Say how many stacks are whole, why the others are not, and what would mend them.\v"
           "--against unwinds each sample twice, so it needs the stack copies of 'unspool record "
           "--raw' or of perf. For the kernel, add --kernel-stack copy.\n\n"
           "Examples:\n"
           "  unspool check\n"
           "  unspool check --against libdw",
};

static struct error *compare(const struct reading *reading, size_t limit)
{
    OWNED_RECORDING_INPUT input = {0};
    OWNED(cross_check) *check = NULL;
    TRY(recording_input_open(reading, &input));
    TRY(cross_check_load(input.source, &reading->load, &check));
    if (!check->samples)
        filter_hint_print(&reading->load, check->recorded);
    cross_check_print(check, limit, reading->format, stdout);
    return NULL;
}

static struct error *run(int argc, char **argv, int *exit_status G_GNUC_UNUSED)
{
    OWNED_READING reading = {0};
    struct arguments arguments = {.reading = &reading};
    reading_parse(&syntax, argc, argv, &reading, &arguments);
    if (arguments.compares)
        return compare(&reading, arguments.limit);
    reading.load.selection.no_inlines |= !reading.load.selection.focus;
    OWNED(profile) *profile = NULL;
    uint32_t event;
    TRY(reading_load(&reading, &profile, &event));
    check_print(profile, event, arguments.limit, reading.format, stdout);
    return NULL;
}

const struct command command_check = {"check",
                                      "say how many stacks are whole, and why not the rest", run};
