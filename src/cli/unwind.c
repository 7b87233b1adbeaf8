// SPDX-License-Identifier: GPL-3.0-or-later
// unspool unwind: rewrites a recording with chains in place of stack copies.
#include "base/diag.h"
#include "cli/command.h"
#include "cli/reading.h"
#include "cli/writing.h"
#include "views/numbers.h"

static const struct argp_option options[] = {
    {"compress", 'z', NULL, 0, "Compress with zstd", 0},
    {0},
};

struct arguments {
    struct reading *reading;
    bool compresses;
};

static error_t parse_option(int key, char *argument G_GNUC_UNUSED, struct argp_state *state)
{
    struct arguments *arguments = state->input;
    switch (key) {
    case 'z':
        arguments->compresses = true;
        return 0;
    case ARGP_KEY_END:
        if (!arguments->reading->output)
            argp_error(state, "name the new recording with -o FILE");
        return 0;
    default:
        return ARGP_ERR_UNKNOWN;
    }
}

static const struct syntax syntax = {
    .options = options,
    .parser = parse_option,
    .shared = TAKES_INPUT,
    .output_doc = "Write FILE, or - for standard output",
    .doc = "Rewrite a recording of 'unspool record --raw' or 'perf record --call-graph dwarf' with "
           "call chains in place of its registers and stack copies.\v"
           "Examples:\n"
           "  unspool unwind -o small.data\n"
           "  perf record --call-graph dwarf -o - make | unspool unwind -i - -o make.data",
};

static struct error *run(int argc, char **argv, int *exit_status G_GNUC_UNUSED)
{
    OWNED_READING reading = {0};
    struct arguments arguments = {.reading = &reading};
    reading_parse(&syntax, argc, argv, &reading, &arguments);
    const struct recorder_options recorder_options = {.compresses = arguments.compresses,
                                                      .pipeline = reading.load.pipeline};
    struct recorder_summary summary;
    OWNED_RECORDING_INPUT input = {0};
    OWNED_WRITING writing = {0};
    OWNED(recorder) *recorder = NULL;
    TRY(recording_input_open(&reading, &input));
    TRY(writing_open(reading.output, &writing));
    TRY(writing_spare(&writing, reading.input));
    TRY(recorder_open(input.source, &writing.destination, &recorder_options, &recorder));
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
