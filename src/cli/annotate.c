// SPDX-License-Identifier: GPL-3.0-or-later
// unspool annotate
#include "views/annotate.h"
#include "cli/command.h"
#include "cli/function_argument.h"
#include "cli/reading.h"
#include "cli/source_options.h"

enum {
    OPTION_LINES = 0x700
};

static const struct argp_option options[] = {
    {"lines", OPTION_LINES, .doc = "Show all the source lines, and no instructions"},
    SOURCE_OPTIONS,
    {0},
};

struct arguments {
    const char *name;
    struct annotate_options layout;
    struct source_options sources;
};

static error_t parse_option(int key, char *value, struct argp_state *state)
{
    struct arguments *arguments = state->input;
    switch (key) {
    case OPTION_LINES:
        arguments->layout.only_lines = true;
        return 0;
    case ARGP_KEY_ARG:
    case ARGP_KEY_NO_ARGS:
        return function_argument_parse(key, value, state, &arguments->name);
    default:
        return source_option_parse(key, value, state, &arguments->sources);
    }
}

static const struct syntax syntax = {
    .options = options,
    .parser = parse_option,
    .args_doc = "FUNCTION",
    .shared = TAKES_PROFILE | TAKES_MORE_EVENTS | TAKES_JSON | TAKES_MIN_PERCENT,
    .doc = "Show a function's source lines and instructions, with their weights.\v"
           "The hottest part comes first. Self% is a share of the samples in the function's own "
           "instructions, inlined code included. Total% also counts what they called. Source that "
           "has changed since the build is left out.\n\n"
           "Examples:\n"
           "  unspool annotate parse_line\n"
           "  unspool annotate --focus load_image memcpy\n"
           "  unspool annotate -e cache-misses -e instructions --lines lookup",
};

static struct error *run(int argc, char **argv, int *exit_status G_GNUC_UNUSED)
{
    OWNED_READING reading = {0};
    struct arguments arguments = {0};
    reading_parse(&syntax, argc, argv, &reading, &arguments);
    reading.load.full_names |= function_argument_is_full(arguments.name);
    OWNED_RECORDING_INPUT input = {0};
    OWNED_LOADED loaded = {0};
    TRY(reading_open(&reading, &input, &loaded));

    const char *name = arguments.name;
    g_autofree bool *matches = NULL;
    TRY(function_argument_find(&reading, loaded.profile, &name, &matches));

    OWNED(sources) *sources = sources_new(&arguments.sources, input.source->recording->written_at);
    OWNED(annotation) *annotation =
        annotation_new(loaded.profile, loaded.collector->interner.symbols, sources,
                       &(struct annotation_query){name, matches, reading.load.full_names});
    if (!annotation->pieces.count)
        return error_new("'%s' is a marker, and has no code", name);
    arguments.layout.min_percent = reading.min_percent;
    (reading.format == FORMAT_JSON ? annotate_print_json
                                   : annotate_print)(annotation, &arguments.layout, stdout);
    return NULL;
}

const struct command command_annotate = {"annotate", "show a function's lines and instructions",
                                         run};
