// SPDX-License-Identifier: GPL-3.0-or-later
// unspool unwind: rewrites a recording with chains in place of stack copies.
#include "base/diag.h"
#include "cli/command.h"
#include "cli/progress.h"
#include "cli/reading.h"
#include "cli/writing.h"
#include "views/numbers.h"

struct unwind_options {
    struct reading reading;
    const char *output;
    bool compresses;
};

static error_t parse_option(int key, char *argument, struct argp_state *state)
{
    struct unwind_options *options = state->input;
    switch (key) {
    case ARGP_KEY_INIT:
        state->child_inputs[0] = &options->reading;
        return 0;
    case 'o':
        options->output = argument;
        return 0;
    case 'z':
        options->compresses = true;
        return 0;
    case ARGP_KEY_END:
        if (!options->output)
            argp_error(state, "name the new recording with -o FILE");
        return 0;
    default:
        return ARGP_ERR_UNKNOWN;
    }
}

static const struct argp argp = {
    .options =
        (const struct argp_option[]){
            {"output", 'o', "FILE", 0, "Write FILE, or - for standard output", 0},
            {"compress", 'z', NULL, 0, "Compress with zstd", 0},
            {0},
        },
    .parser = parse_option,
    .doc = "Rewrite a recording of 'unspool record --raw' or 'perf record --call-graph dwarf' with "
           "call chains in place of its registers and stack copies.\v"
           "Examples:\n"
           "  unspool unwind -o small.data\n"
           "  perf record --call-graph dwarf -o - make | unspool unwind -i - -o make.data",
    .children = (const struct argp_child[]){{.argp = &input_argp}, {0}},
};

static struct error *run(int argc, char **argv, int *exit_status G_GNUC_UNUSED)
{
    struct unwind_options options = {0};
    argp_parse(&argp, argc, argv, 0, NULL, &options);
    const struct recorder_options recorder_options = {.compresses = options.compresses,
                                                      .pipeline = options.reading.load.pipeline};
    struct progress progress;
    struct recorder_summary summary;
    OWNED(reader) *reader = NULL;
    OWNED_WRITING writing = {0};
    OWNED(recorder) *recorder = NULL;
    TRY(reader_open(options.reading.input, options.reading.load.pipeline.threads, &reader));
    TRY(writing_open(options.output, &writing));
    TRY(writing_spare(&writing, options.reading.input));
    struct source *source = progress_watch(&progress, reader);
    TRY(recorder_open(source, &writing.destination, &recorder_options, &recorder));
    TRY(recorder_run(recorder, &summary));
    TRY(writing_publish(&writing));
    writing_summarize(&writing, &summary);
    if (summary.missing_files)
        diag_warn("%s stacks end at a binary that is missing or has changed; keep the input, and "
                  "unwind it again with --symfs",
                  format_count(summary.missing_files).text);
    return NULL;
}

const struct command command_unwind = {
    "unwind", "rewrite a recording with chains in place of stack copies", run};
