// SPDX-License-Identifier: GPL-3.0-or-later
#include "cli/reading.h"

#include "base/descriptors.h"
#include "base/diag.h"
#include "base/soft_limit.h"
#include "binaries/kernel_file.h"
#include "cli/filter_hint.h"
#include "cli/progress.h"
#include "views/numbers.h"

#include <inttypes.h>
#include <math.h>

enum {
    OPTION_SYMFS = 0x500,
    OPTION_VMLINUX,
    OPTION_UNWINDER,
    OPTION_WEIGHT,
    OPTION_PID,
    OPTION_TID,
    OPTION_COMM,
    OPTION_TIME,
    OPTION_HIDE,
    OPTION_FOCUS,
    OPTION_NO_INLINE,
    OPTION_FULL_NAMES,
    MAX_THREADS = 1024,
};

static int64_t parse_integer(struct argp_state *state, const char *option, const char *text,
                             int64_t least, int64_t most)
{
    gint64 value = 0;
    if (!g_ascii_string_to_signed(text, 10, least, most, &value, NULL))
        argp_error(state, "%s takes a number from %" PRId64 " to %" PRId64 ", not '%s'", option,
                   least, most, text);
    return value;
}

static void check_vmlinux(struct argp_state *state, const char *path)
{
    OWNED(kernel_file) *file = NULL;
    struct error *error = kernel_file_open(path, &file);
    if (error) {
        g_autofree char *message = g_strdup(error->message);
        error_free(error);
        argp_error(state, "--vmlinux: %s", message);
    }
}

// Each thread that names a file may start as many more, and all of them have files open.
static void fit_threads_to_descriptors(struct argp_state *state, unsigned *threads)
{
    enum {
        FOR_THE_COMMAND = 2,
        FOR_A_FILE = 2,
        FOR_A_SHARE = 5,
    };
    soft_limit_raise(RLIMIT_NOFILE);
    unsigned left = descriptors_left();
    while (*threads && FOR_THE_COMMAND + *threads * (FOR_A_FILE + *threads * FOR_A_SHARE) > left)
        --*threads;
    if (!*threads)
        argp_failure(state, EXIT_FAILURE, 0, "too many open files; raise 'ulimit -n'");
}

static error_t parse_search_option(int key, char *argument, struct argp_state *state)
{
    struct reading *reading = state->input;
    struct pipeline_options *pipeline = &reading->load.pipeline;
    switch (key) {
    case ARGP_KEY_INIT:
        reading->input = "perf.data";
        pipeline->threads = g_get_num_processors();
        return 0;
    case ARGP_KEY_END:
        fit_threads_to_descriptors(state, &pipeline->threads);
        return 0;
    case 'j':
        pipeline->threads = parse_integer(state, "-j", argument, 1, MAX_THREADS);
        return 0;
    case OPTION_SYMFS:
        if (!g_file_test(argument, G_FILE_TEST_IS_DIR))
            argp_error(state, "--symfs takes a directory, and '%s' is not one", argument);
        pipeline->symfs = argument;
        return 0;
    case OPTION_VMLINUX:
        check_vmlinux(state, argument);
        pipeline->vmlinux = argument;
        return 0;
    case OPTION_UNWINDER:
        if (!(pipeline->engine = engine_find(argument)))
            argp_error(state, "--unwinder takes unspool, libunwind or libdw, not '%s'", argument);
        return 0;
    default:
        return ARGP_ERR_UNKNOWN;
    }
}

static const struct argp search_argp = {
    .options =
        (const struct argp_option[]){
            {"symfs", OPTION_SYMFS, "DIR", 0, "Look for binaries and debug files under DIR only",
             0},
            {"vmlinux", OPTION_VMLINUX, "FILE", 0, "The recorded kernel's vmlinux or vmlinuz", 0},
            {"unwinder", OPTION_UNWINDER, "NAME", 0,
             "Unwind stack copies with unspool, libunwind or libdw", 0},
            {"jobs", 'j', "THREADS", 0, "Work on THREADS threads (default: one per CPU)", 0},
            {0},
        },
    .parser = parse_search_option,
};

static uint64_t parse_seconds(struct argp_state *state, const char *text)
{
    char *end;
    long double seconds = strtold(text, &end);
    if (*end || !(seconds >= 0 && seconds < 1e10L))
        argp_error(state, "--time takes seconds as 'unspool script' shows them, not '%s'", text);
    return (uint64_t)roundl(seconds * 1e9L);
}

static void parse_time_range(struct argp_state *state, const char *text,
                             struct sample_filter *filter)
{
    g_auto(GStrv) ends = g_strsplit(text, ",", -1);
    if (g_strv_length(ends) != 2)
        argp_error(state, "--time takes START,END, either of which may be empty");
    filter->start_time = parse_seconds(state, ends[0]);
    filter->end_time = parse_seconds(state, ends[1]);
    if (*ends[1] && filter->end_time <= filter->start_time)
        argp_error(state, "--time must end after it starts");
}

// A pattern that is given twice matches what either does.
static void add_pattern(struct argp_state *state, const char *text, GRegex **pattern)
{
    g_autoptr(GRegex) earlier = *pattern;
    g_autofree char *both =
        earlier ? g_strdup_printf("(?:%s)|(?:%s)", g_regex_get_pattern(earlier), text) : NULL;
    g_autoptr(GError) error = NULL;
    if (!(*pattern = g_regex_new(both ?: text, 0, 0, &error)))
        argp_error(state, "%s", error->message);
}

static char *unescape_commas(const char *text)
{
    g_auto(GStrv) parts = g_strsplit(text, "\\,", -1);
    return g_strjoinv(",", parts);
}

static void add_to_filter(struct argp_state *state, int key, const char *list,
                          struct sample_filter *filter)
{
    g_auto(GStrv) items = g_regex_split_simple("(?<!\\\\),", list, 0, 0);
    for (char **item = items; *item; item++) {
        if (key == OPTION_PID)
            vec_push(&filter->pids, parse_integer(state, "--pid", *item, 0, INT32_MAX));
        else if (key == OPTION_TID)
            vec_push(&filter->tids, parse_integer(state, "--tid", *item, 0, INT32_MAX));
        else
            vec_push(&filter->comms, unescape_commas(*item));
    }
}

static error_t parse_reading_option(int key, char *argument, struct argp_state *state)
{
    struct reading *reading = state->input;
    struct load_options *load = &reading->load;
    switch (key) {
    case ARGP_KEY_INIT:
        state->child_inputs[0] = state->input;
        return 0;
    case 'i':
        reading->input = argument;
        return 0;
    case 'e':
        load->selection.event = argument;
        return 0;
    case OPTION_WEIGHT:
        load->selection.weigh_samples = g_str_equal(argument, "samples");
        if (!load->selection.weigh_samples && !g_str_equal(argument, "period"))
            argp_error(state, "--weight takes period or samples, not '%s'", argument);
        return 0;
    case OPTION_PID:
    case OPTION_TID:
    case OPTION_COMM:
        add_to_filter(state, key, argument, &load->selection.filter);
        return 0;
    case OPTION_TIME:
        parse_time_range(state, argument, &load->selection.filter);
        return 0;
    case OPTION_HIDE:
    case OPTION_FOCUS:
        add_pattern(state, argument,
                    key == OPTION_HIDE ? &load->selection.hide : &load->selection.focus);
        return 0;
    case OPTION_NO_INLINE:
        load->selection.no_inlines = true;
        return 0;
    case OPTION_FULL_NAMES:
        load->full_names = true;
        return 0;
    default:
        return ARGP_ERR_UNKNOWN;
    }
}

static const struct argp_option input_options[] = {
    {"input", 'i', "FILE", 0, "Read FILE, or - for standard input (default: perf.data)", 0},
    {0},
};

static const struct argp_option filter_options[] = {
    {"pid", OPTION_PID, "PID,...", 0, "Keep only these processes", 0},
    {"tid", OPTION_TID, "TID,...", 0, "Keep only these threads", 0},
    {"comm", OPTION_COMM, "NAME,...", 0,
     "Keep only threads with these names; \\, is a comma in a name", 0},
    {"time", OPTION_TIME, "START,END", 0, "Keep only this span, in seconds as script shows them",
     0},
    {0},
};

static const struct argp_option stack_options[] = {
    {"event", 'e', "EVENT", 0, "Show EVENT (default: the first that has samples)", 0},
    {"weight", OPTION_WEIGHT, "KIND", 0, "Weigh by period or samples (default: period)", 0},
    {"focus", OPTION_FOCUS, "REGEX", 0, "Keep only stacks with a matching function", 0},
    {"no-inline", OPTION_NO_INLINE, NULL, 0, "Leave out inlined frames", 0},
    {"full-names", OPTION_FULL_NAMES, NULL, 0,
     "Keep template and argument lists, and the text of regular expressions", 0},
    {0},
};

static const struct argp_option hide_options[] = {
    {"hide", OPTION_HIDE, "REGEX", 0, "Charge matching functions to their callers", 0},
    {0},
};

// Options come in layers, so that a command's --help lists only those that it takes.
#define LAYER(added, below)                                 \
    {                                                       \
        .options = (added), .parser = parse_reading_option, \
        .children = (const struct argp_child[])             \
        {                                                   \
            {.argp = &(below)},                             \
            {                                               \
                0                                           \
            }                                               \
        }                                                   \
    }

static const struct argp filter_argp = LAYER(filter_options, search_argp);
static const struct argp stack_argp = LAYER(stack_options, filter_argp);
const struct argp shaping_argp = LAYER(hide_options, stack_argp);
const struct argp input_argp = LAYER(input_options, search_argp);
const struct argp counting_argp = LAYER(input_options, filter_argp);
const struct argp checking_argp = LAYER(input_options, stack_argp);
const struct argp reading_argp = LAYER(input_options, shaping_argp);

void reading_clear(struct reading *reading)
{
    selection_clear(&reading->load.selection);
}

bool input_is_file(const char *input, const struct stat *file)
{
    struct stat status;
    return (g_str_equal(input, "-") ? fstat(STDIN_FILENO, &status) : stat(input, &status)) == 0 &&
           status.st_dev == file->st_dev && status.st_ino == file->st_ino;
}

static void describe(const struct profile *profile, uint32_t shown, bool all_events)
{
    g_autoptr(GString) others = g_string_new(NULL);
    g_autofree char *throttles =
        g_strdup_printf(", throttled %" PRIu64 " times", profile->throttles);
    for (uint32_t i = 0; i < profile->events.count; i++) {
        const struct profile_event *event = &profile->events.items[i];
        if (i == shown || (all_events && event->samples))
            diag_note("%" PRIu64 " %s of %s, %" PRIu64 " incomplete (%.2f%%), %" PRIu64 " lost%s%s",
                      event->samples, event->samples == 1 ? "sample" : "samples", event->name,
                      event->incomplete, percent(event->incomplete, event->samples), profile->lost,
                      profile->throttles ? throttles : "",
                      event->incomplete * 100 > event->samples ? "; 'unspool check' says why" : "");
        else if (event->samples)
            g_string_append_printf(others, "%s%s", others->len ? ", " : "", event->name);
    }
    if (others->len)
        diag_note("also recorded: %s; choose one with -e", others->str);
}

struct error *reading_load(const struct reading *reading, struct profile **result, uint32_t *event)
{
    OWNED(reader) *reader = NULL;
    TRY(reader_open(reading->input, reading->load.pipeline.threads, &reader));
    struct progress progress;
    TRY(profile_load(progress_watch(&progress, reader), &reading->load, result, event));
    describe(*result, *event, reading->load.selection.all_events);
    if (!(*result)->buckets.count)
        filter_hint_print(&reading->load, (*result)->recorded);
    return NULL;
}
