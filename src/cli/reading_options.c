// SPDX-License-Identifier: GPL-3.0-or-later
#include "cli/reading_options.h"

#include "base/descriptors.h"
#include "base/soft_limit.h"
#include "binaries/kernel_file.h"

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
    OPTION_DATA,
    OPTION_LEVEL,
    OPTION_HIDE,
    OPTION_FOCUS,
    OPTION_NO_INLINE,
    OPTION_FULL_NAMES,
    OPTION_JSON,
    OPTION_CSV,
    OPTION_MIN_PERCENT,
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

static void add_event(struct argp_state *state, const char *name, struct reading *reading)
{
    struct selection *selection = &reading->load.selection;
    selection->event = selection->event ?: name;
    if (g_str_equal(name, selection->event))
        return;
    if (!reading->takes_more_events)
        argp_error(state, "this command shows one event; report, callers, callees and annotate "
                          "show several side by side");
    vec_push(&selection->more_events, name);
}

// Commas part the events of a list, but for those among the terms of one.
void reading_add_events(struct argp_state *state, char *list, struct reading *reading)
{
    bool in_terms = false;
    for (char *at = list; *at; at++) {
        in_terms ^= *at == '/';
        if (*at == ',' && !in_terms) {
            *at = '\0';
            add_event(state, list, reading);
            list = at + 1;
        }
    }
    add_event(state, list, reading);
}

static error_t parse_sample_option(int key, char *argument, struct argp_state *state)
{
    struct reading *reading = state->input;
    struct load_options *load = &reading->load;
    switch (key) {
    case 'i':
        reading->input = argument;
        return 0;
    case 'e':
        reading_add_events(state, argument, reading);
        return 0;
    case OPTION_WEIGHT:
        load->selection.weigh_samples = g_str_equal(argument, "samples");
        load->selection.weigh_periods = g_str_equal(argument, "period");
        load->selection.weigh_latency = g_str_equal(argument, "latency");
        if (!selection_names_weight(&load->selection))
            argp_error(state, "--weight takes period, samples or latency, not '%s'", argument);
        return 0;
    case OPTION_DATA:
        vec_push(&load->selection.data, argument);
        return 0;
    case OPTION_LEVEL:
        vec_push(&load->selection.levels, argument);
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

double reading_parse_percent(struct argp_state *state, const char *text)
{
    char *end;
    double value = g_ascii_strtod(text, &end);
    if (end == text || end[*end == '%'] || !(value >= 0 && value <= 100))
        argp_error(state, "'%s' is not a percentage from 0 to 100", text);
    return value;
}

static void set_format(struct argp_state *state, struct reading *reading, enum table_format format)
{
    if (reading->format != FORMAT_TEXT && reading->format != format)
        argp_error(state, "give only one of --json and --csv");
    reading->format = format;
}

static error_t parse_output_option(int key, char *argument, struct argp_state *state)
{
    struct reading *reading = state->input;
    switch (key) {
    case 'o':
        reading->output = argument;
        return 0;
    case OPTION_JSON:
    case OPTION_CSV:
        set_format(state, reading, key == OPTION_JSON ? FORMAT_JSON : FORMAT_CSV);
        return 0;
    case OPTION_MIN_PERCENT:
        reading->min_percent = reading_parse_percent(state, argument);
        return 0;
    case ARGP_KEY_END:
        if (reading->min_percent < 0)
            reading->min_percent = reading->format == FORMAT_TEXT ? 0.5 : 0;
        return 0;
    default:
        return ARGP_ERR_UNKNOWN;
    }
}

static const struct argp_option search_options[] = {
    {"symfs", OPTION_SYMFS, "DIR", 0, "Look for binaries and debug files under DIR only", 0},
    {"vmlinux", OPTION_VMLINUX, "FILE", 0, "The recorded kernel's vmlinux or vmlinuz", 0},
    {"unwinder", OPTION_UNWINDER, "NAME", 0, "Unwind stack copies with unspool, libunwind or libdw",
     0},
    {"jobs", 'j', "THREADS", 0, "Work on THREADS threads (default: one per CPU)", 0},
    {0},
};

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
    {"weight", OPTION_WEIGHT, "KIND", 0,
     "Weigh by period, samples or latency (default: period; for data and levels, latency if the "
     "event has it)",
     0},
    {"data", OPTION_DATA, "NAME", 0, "Keep only samples that touched this variable or mapping", 0},
    {"level", OPTION_LEVEL, "NAME", 0, "Keep only loads that were served from this cache level", 0},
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

static const struct argp_option json_options[] = {
    {"json", OPTION_JSON, .doc = "Print JSON"},
    {0},
};

static const struct argp_option min_percent_options[] = {
    {"min-percent", OPTION_MIN_PERCENT, "N",
     .doc = "Leave out rows below this share (default: 0.5 in text, otherwise 0)"},
    {0},
};

struct inputs {
    void *arguments;         // for the first child parser
    struct reading *reading; // for the others
    size_t child_count;
};

static error_t hand_out_inputs(int key, char *argument G_GNUC_UNUSED, struct argp_state *state)
{
    const struct inputs *inputs = state->input;
    if (key != ARGP_KEY_INIT)
        return ARGP_ERR_UNKNOWN;
    for (size_t i = 0; i < inputs->child_count; i++)
        state->child_inputs[i] = i ? inputs->reading : inputs->arguments;
    return 0;
}

void reading_parse(const struct syntax *syntax, int argc, char **argv, struct reading *reading,
                   void *arguments)
{
    const struct argp_option output_options[] = {
        {"output", 'o', "FILE", .doc = syntax->output_doc},
        {0},
    };
    const struct argp_option csv_options[] = {
        {"csv", OPTION_CSV, .doc = syntax->csv_doc},
        {0},
    };
    reading->takes_more_events = syntax->shared & TAKES_MORE_EVENTS;
    const struct argp_option event_options[] = {
        {"event", 'e', "EVENT",
         .doc = reading->takes_more_events
                    ? "Show EVENT; repeat for several (default: the first that has samples)"
                    : "Show EVENT (default: the first that has samples)"},
        {0},
    };
    const struct {
        bool is_taken;
        struct argp argp;
    } groups[] = {
        {syntax->output_doc != NULL, {output_options, .parser = parse_output_option}},
        {syntax->csv_doc != NULL, {csv_options, .parser = parse_output_option}},
        {syntax->shared & TAKES_JSON, {json_options, .parser = parse_output_option}},
        {syntax->shared & TAKES_MIN_PERCENT, {min_percent_options, .parser = parse_output_option}},
        {syntax->shared & TAKES_INPUT, {input_options, .parser = parse_sample_option}},
        {syntax->shared & TAKES_HIDE, {hide_options, .parser = parse_sample_option}},
        {syntax->shared & TAKES_STACKS, {event_options, .parser = parse_sample_option}},
        {syntax->shared & TAKES_STACKS, {stack_options, .parser = parse_sample_option}},
        {syntax->shared & TAKES_FILTERS, {filter_options, .parser = parse_sample_option}},
        {true, {search_options, .parser = parse_search_option}},
    };
    // The command's own parser comes first, since argp ends the parsers from the last to the first.
    const struct argp own = {syntax->options, syntax->parser, syntax->args_doc, .doc = syntax->doc};
    struct argp_child children[G_N_ELEMENTS(groups) + 2] = {{.argp = &own}};
    struct inputs inputs = {arguments, reading, 1};
    for (size_t i = 0; i < G_N_ELEMENTS(groups); i++)
        if (groups[i].is_taken)
            children[inputs.child_count++].argp = &groups[i].argp;

    reading->input = "perf.data";
    reading->load.pipeline.threads = g_get_num_processors();
    reading->min_percent = -1;
    const struct argp root = {.parser = hand_out_inputs, .children = children};
    argp_parse(&root, argc, argv, 0, NULL, &inputs);
}

void reading_clear(struct reading *reading)
{
    selection_clear(&reading->load.selection);
}
