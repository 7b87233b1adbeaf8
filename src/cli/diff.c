// SPDX-License-Identifier: GPL-3.0-or-later
// unspool diff
#include "views/diff.h"
#include "base/text.h"
#include "cli/command.h"
#include "cli/result.h"
#include "cli/stacks_input.h"
#include "views/summary.h"

enum {
    OPTION_LABEL = 0x700,
    OPTION_TOTAL,
    OPTION_TOLERANCE,
};

static const struct argp_option options[] = {
    {"input", 'i', "FILE", .flags = OPTION_HIDDEN},
    {"label", OPTION_LABEL, "LIST", .doc = "Name the runs, in order, with commas between"},
    {"total", OPTION_TOTAL, .doc = "Compare total weights, and not self weights"},
    {"tolerance", OPTION_TOLERANCE, "PERCENT",
     .doc = "How much the same work may vary between runs (default: 25, or 2 for faults, "
            "instructions and system calls). With 0, only sampling error is noise"},
    {0},
};

struct arguments {
    struct reading *reading;
    GPtrArray *labels;
    char **paths;
    size_t path_count;
    bool by_total;
    double tolerance;
};

static void check_arguments(struct arguments *arguments, struct argp_state *state)
{
    if (arguments->path_count < 2)
        argp_error(state,
                   "name two recordings or more, as in 'unspool diff perf.data.old perf.data'");
    size_t piped = 0;
    for (size_t i = 0; i < arguments->path_count; i++)
        piped += g_str_equal(arguments->paths[i], "-");
    if (piped > 1)
        argp_error(state, "standard input can be read only once; put the other runs in files");
    if (arguments->labels->len && arguments->labels->len != arguments->path_count)
        argp_error(state, "give one label for each of the %zu runs", arguments->path_count);
    const char *extension = result_extension(arguments->reading->output ?: "", ".svg");
    if (g_ascii_strcasecmp(extension, ".svg") != 0)
        argp_error(state, "cannot draw a %s file; name one that ends in .svg", extension);
    for (size_t i = arguments->labels->len; i < arguments->path_count; i++)
        g_ptr_array_add(arguments->labels, text_clean(arguments->paths[i]));
}

static error_t parse_option(int key, char *value, struct argp_state *state)
{
    struct arguments *arguments = state->input;
    switch (key) {
    case 'i':
        argp_error(state, "name the recordings without -i");
        return 0;
    case OPTION_LABEL:
        while (value)
            g_ptr_array_add(arguments->labels, text_clean(strsep(&value, ",")));
        return 0;
    case OPTION_TOTAL:
        arguments->by_total = true;
        return 0;
    case OPTION_TOLERANCE:
        arguments->tolerance = reading_parse_percent(state, value) / 100;
        return 0;
    case ARGP_KEY_ARGS:
        arguments->paths = state->argv + state->next;
        arguments->path_count = state->argc - state->next;
        return 0;
    case ARGP_KEY_END:
        check_arguments(arguments, state);
        return 0;
    default:
        return ARGP_ERR_UNKNOWN;
    }
}

static const struct syntax syntax = {
    .options = options,
    .parser = parse_option,
    .args_doc = "FILE FILE...",
    .shared = (TAKES_PROFILE & ~TAKES_INPUT) | TAKES_JSON | TAKES_MIN_PERCENT,
    .output_doc = "Also draw FILE.svg: a differential flame graph for two runs, a chart for more",
    .doc = "Show what grew and what shrank from the first run to the last.\v"
           "Each FILE is a recording or folded text. Functions are matched by name, so the "
           "program may have been rebuilt.\n\n"
           "Examples:\n"
           "  unspool diff perf.data.old perf.data\n"
           "  unspool diff before.data after.data -o diff.svg\n"
           "  unspool diff --label 1k,2k,4k 1.data 2.data 4.data -o growth.svg",
};

static struct error *load_runs(const struct arguments *arguments, struct run *runs,
                               GPtrArray *profiles)
{
    for (size_t i = 0; i < arguments->path_count; i++) {
        struct reading reading = *arguments->reading;
        reading.input = arguments->paths[i];
        struct profile *profile = NULL;
        uint32_t event;
        TRY(stacks_input_load(&reading, &profile, &event));
        g_ptr_array_add(profiles, profile);
        runs[i] = (struct run){arguments->labels->pdata[i], profile, event};
        const struct profile_event *first = run_event(&runs[0]), *latest = run_event(&runs[i]);
        if (!latest->samples && (i == 0 || i + 1 == arguments->path_count))
            return error_new("%s has no samples to compare", reading.input);
        if (is_folded(runs[0].profile) != is_folded(profile))
            return error_new("cannot compare folded text with a recording, since its unit is "
                             "unknown; run 'unspool fold' on the recording first");
        if (!g_str_equal(first->name, latest->name))
            return error_new("%s has %s, but %s has %s; pick an event that both have with -e",
                             arguments->paths[0], first->name, reading.input, latest->name);
        if (first->weighs_latency != latest->weighs_latency)
            return error_new("only one of %s and %s has latencies; give --weight period",
                             arguments->paths[0], reading.input);
    }
    return NULL;
}

static struct error *draw(const struct comparison *comparison, const struct arguments *arguments)
{
    const char *path = arguments->reading->output;
    for (size_t i = 0; i < arguments->path_count; i++)
        TRY(result_spare(path, arguments->paths[i]));
    OWNED(output) *output = NULL;
    TRY(result_open(arguments->reading, 0666, &output));
    (comparison->run_count == 2 ? diff_flame_print : diff_chart_print)(comparison, output->stream);
    return result_commit(output, path, "a browser");
}

static struct error *run(int argc, char **argv, int *exit_status G_GNUC_UNUSED)
{
    OWNED_READING reading = {0};
    g_autoptr(GPtrArray) labels = g_ptr_array_new_with_free_func(g_free);
    struct arguments arguments = {.reading = &reading, .labels = labels, .tolerance = -1};
    reading_parse(&syntax, argc, argv, &reading, &arguments);
    g_autoptr(GPtrArray) profiles = g_ptr_array_new_with_free_func((GDestroyNotify)profile_free);
    g_autofree struct run *runs = g_new(struct run, arguments.path_count);
    TRY(load_runs(&arguments, runs, profiles));

    OWNED(comparison) *comparison =
        comparison_new(runs, profiles->len, arguments.by_total, arguments.tolerance);
    if (reading.output)
        TRY(draw(comparison, &arguments));
    if (g_strcmp0(reading.output, "-") != 0)
        diff_print(comparison, reading.format, reading.min_percent, stdout);
    return NULL;
}

const struct command command_diff = {"diff", "show what changed between runs", run};
