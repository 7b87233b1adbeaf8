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

struct arguments {
    struct reading *reading;
    const struct format *format;
    const char *output;
};

static error_t parse_option(int key, char *value, struct argp_state *state)
{
    struct arguments *arguments = state->input;
    switch (key) {
    case ARGP_KEY_INIT:
        state->child_inputs[0] = arguments->reading;
        return 0;
    case 'o':
        arguments->output = value;
        return 0;
    case OPTION_FORMAT:
        arguments->format = NULL;
        for (size_t i = 0; i < G_N_ELEMENTS(formats); i++)
            if (g_str_equal(value, formats[i].name))
                arguments->format = &formats[i];
        return 0;
    default:
        return ARGP_ERR_UNKNOWN;
    }
}

static const struct argp parser = {
    .options =
        (const struct argp_option[]){
            {"format", OPTION_FORMAT, "NAME", .doc = "One of " FORMAT_NAMES},
            {"output", 'o', "FILE", .doc = "Write FILE, or - for standard output"},
            {0},
        },
    .parser = parse_option,
    .doc = "Write one event of a recording in the format of another viewer.\v"
           "Examples:\n"
           "  unspool export --format pprof -o cpu.pb.gz\n"
           "  unspool export --format firefox -o profile.json\n"
           "  unspool export --format dot -o - | dot -Tsvg > calls.svg",
    .children = (const struct argp_child[]){{.argp = &reading_argp}, {0}},
};

static struct error *run(int argc, char **argv, int *exit_status G_GNUC_UNUSED)
{
    OWNED_READING reading = {0};
    struct arguments arguments = {.reading = &reading};
    argp_parse(&parser, argc, argv, 0, NULL, &arguments);
    const struct format *format = arguments.format;
    if (!format)
        return error_usage("choose a --format: " FORMAT_NAMES);
    if (!arguments.output && isatty(STDOUT_FILENO))
        return error_usage("name the file to write with -o");
    reading.load.want_timeline = format->wants_timeline;
    reading.load.want_lines = format->wants_lines;
    OWNED(profile) *profile = NULL;
    uint32_t event;
    TRY(reading_load(&reading, &profile, &event));

    OWNED(output) *output = NULL;
    TRY(result_open(arguments.output, 0666, &reading, &output));
    format->write(profile, event, output->stream);
    return result_commit(output, arguments.output, format->viewer);
}

const struct command command_export = {"export", "write a profile for another viewer", run};
