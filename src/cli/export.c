// SPDX-License-Identifier: GPL-3.0-or-later
// unspool export
#include "views/export/export.h"
#include "cli/command.h"
#include "cli/reading.h"
#include "cli/result.h"

enum {
    OPTION_FORMAT = 0x700
};

static const struct format {
    const char *name;
    void (*write)(const struct profile *profile, uint32_t event, FILE *stream);
    bool wants_timeline, wants_lines;
    const char *viewer;
} formats[] = {
    {"pprof", export_pprof, false, true, "'go tool pprof'"},
    {"speedscope", export_speedscope, true, true, "speedscope"},
    {"firefox", export_firefox, true, true, "profiler.firefox.com"},
    {"callgrind", export_callgrind, false, true, "kcachegrind or callgrind_annotate"},
    {"dot", export_dot, false, false, "'dot -Tsvg'"},
};
#define FORMAT_NAMES "pprof, speedscope, firefox, callgrind or dot"

static const struct argp_option options[] = {
    {"format", OPTION_FORMAT, "NAME", .doc = "One of " FORMAT_NAMES},
    {0},
};

static error_t parse_option(int key, char *value, struct argp_state *state)
{
    const struct format **format = state->input;
    if (key != OPTION_FORMAT)
        return ARGP_ERR_UNKNOWN;
    *format = NULL;
    for (size_t i = 0; i < G_N_ELEMENTS(formats); i++)
        if (g_str_equal(value, formats[i].name))
            *format = &formats[i];
    return 0;
}

static const struct syntax syntax = {
    .options = options,
    .parser = parse_option,
    .shared = TAKES_PROFILE,
    .output_doc = "Write FILE, or - for standard output",
    .doc = "Write one event of a recording in the format of another viewer.\v"
           "Examples:\n"
           "  unspool export --format pprof -o cpu.pb.gz\n"
           "  unspool export --format firefox -o profile.json\n"
           "  unspool export --format dot -o - | dot -Tsvg > calls.svg",
};

static struct error *run(int argc, char **argv, int *exit_status G_GNUC_UNUSED)
{
    OWNED_READING reading = {0};
    const struct format *format = NULL;
    reading_parse(&syntax, argc, argv, &reading, &format);
    if (!format)
        return error_usage("choose a --format: " FORMAT_NAMES);
    if (!reading.output && isatty(STDOUT_FILENO))
        return error_usage("name the file to write with -o");
    reading.load.want_timeline = format->wants_timeline;
    reading.load.want_lines = format->wants_lines;
    OWNED(profile) *profile = NULL;
    uint32_t event;
    TRY(reading_load(&reading, &profile, &event));

    OWNED(output) *output = NULL;
    TRY(result_open(&reading, 0666, &output));
    format->write(profile, event, output->stream);
    return result_commit(output, reading.output, format->viewer);
}

const struct command command_export = {"export", "write a profile for another viewer", run};
