// SPDX-License-Identifier: GPL-3.0-or-later
#include "cli/record_options.h"

#include "base/same_file.h"
#include "base/diag.h"
#include "base/output.h"

#include <argp.h>
#include <sys/stat.h>

enum {
    OPTION_RAW = 0x600,
    OPTION_OFF_CPU,
    OPTION_DURATION,
    OPTION_KERNEL_STACK,
    OPTION_VMLINUX,
    OPTION_NO_THREAD_COUNTS,
    OPTION_NO_STACK_READS,
    OPTION_CALL_GRAPH,
};

static const struct argp_option option_list[] = {
    {NULL, 0, NULL, 0, "What to sample:", 1},
    {"event", 'e', "EVENT,...", 0,
     "An event of 'unspool events' (default: cycles, or cpu-clock without a PMU)", 0},
    {"freq", 'F', "HZ", 0, "Take HZ samples a second, or 'max' (default: 999)", 0},
    {"count", 'c', "N", 0, "Take a sample every N events", 0},
    {"off-cpu", OPTION_OFF_CPU, NULL, 0, "Also record the time spent blocked or preempted", 0},
    {NULL, 0, NULL, 0, "Where, if not in COMMAND, which then only sets the duration:", 2},
    {"pid", 'p', "PID,...", 0, "Running processes, with their threads old and new", 0},
    {"tid", 't', "TID,...", 0, "Running threads", 0},
    {"all-cpus", 'a', NULL, 0, "The whole system", 0},
    {"cpu", 'C', "CPU,...", 0, "Only these CPUs, such as 0-3,8", 0},
    {"duration", OPTION_DURATION, "SECONDS", 0, "Stop recording after SECONDS", 0},
    {NULL, 0, NULL, 0, "What to keep:", 3},
    {"output", 'o', "FILE", 0, "Write FILE, or - for standard output (default: perf.data)", 0},
    {"data", 'd', NULL, 0,
     "Keep data addresses, and latencies and cache levels where the event has them", 0},
    {"raw", OPTION_RAW, NULL, 0, "Keep registers and stack copies, and any secrets in them", 0},
    {"compress", 'z', NULL, 0, "Compress with zstd", 0},
    {"kernel-stack", OPTION_KERNEL_STACK, "HOW", 0,
     "Take the kernel's own 'chain' (the default), or unwind a 'copy' with ORC", 0},
    {"vmlinux", OPTION_VMLINUX, "FILE", 0, "The running kernel's vmlinux or vmlinuz, for ORC", 0},
    {"mmap-pages", 'm', "SIZE", 0, "The ring for each CPU, in pages or with K, M or G", 0},
    {"no-thread-counts", OPTION_NO_THREAD_COUNTS, NULL, 0, "Count only totals, and not each thread",
     0},
    {"no-stack-reads", OPTION_NO_STACK_READS, NULL, 0,
     "Take only the kernel's copy of each stack, even where that cuts it short", 0},
    {NULL, 0, NULL, 0, "As in perf:", 4},
    {"quiet", 'q', NULL, 0, "Print only warnings and errors", 0},
    {"call-graph", OPTION_CALL_GRAPH, "dwarf", 0, "No effect: stacks are always recorded", 0},
    {NULL, 'g', NULL, 0, "No effect: stacks are always recorded", 0},
    {0},
};

static uint64_t parse_positive(struct argp_state *state, const char *option, const char *text)
{
    guint64 value = 0;
    if (!g_ascii_string_to_unsigned(text, 10, 1, INT64_MAX, &value, NULL))
        argp_error(state, "%s takes a whole number above 0, not '%s'", option, text);
    return value;
}

static void parse_list(struct argp_state *state, const char *option, const char *text, int least,
                       number_list *numbers)
{
    if (!numbers_parse(text, numbers) || numbers_contain(numbers, least - 1))
        argp_error(state, "%s takes numbers from %d, separated by commas, not '%s'", option, least,
                   text);
}

static uint64_t parse_duration(struct argp_state *state, const char *text)
{
    char *end;
    double seconds = g_ascii_strtod(text, &end);
    if ((*end && !g_str_equal(end, "s")) || !(seconds >= 1e-9 && seconds < 1e9))
        argp_error(state, "--duration takes seconds above 0, not '%s'", text);
    return seconds * 1e9;
}

static size_t parse_ring_size(struct argp_state *state, const char *text)
{
    static const char units[] = "BKMG";
    char *end;
    uint64_t number = g_ascii_strtoull(text, &end, 10);
    const char *unit = *end && !end[1] ? strchr(units, g_ascii_toupper(*end)) : NULL;
    uint64_t scale = unit ? UINT64_C(1) << 10 * (unit - units) : (uint64_t)getpagesize();
    if ((*end && !unit) || number > (1U << 30) / scale || number * scale < 128 << 10)
        argp_error(state, "-m takes from 128K to 1G, or as many pages, not '%s'", text);
    return number * scale;
}

static uint64_t parse_frequency(struct argp_state *state, const char *text)
{
    return g_str_equal(text, "max")
               ? (uint64_t)sysfs_kernel_setting("perf_event_max_sample_rate", 100000)
               : parse_positive(state, "-F", text);
}

static void check_call_graph(struct argp_state *state, const char *text)
{
    if (g_str_has_prefix(text, "dwarf,"))
        diag_warn("the size in --call-graph is ignored: up to 65,528 bytes are always copied");
    else if (!g_str_equal(text, "dwarf"))
        argp_error(
            state,
            "stacks are always recorded, and unwound from a copy; leave out '--call-graph %s'",
            text);
}

static bool is_standard_output(const char *path)
{
    struct stat named, own;
    return output_is_standard(path) ||
           (stat(path, &named) == 0 && fstat(STDOUT_FILENO, &own) == 0 && S_ISFIFO(own.st_mode) &&
            is_same_file(&named, &own));
}

static void check_combination(struct argp_state *state, const struct capture_options *capture)
{
    if (capture->frequency && capture->period)
        argp_error(state, "-F and -c exclude each other");
    if (capture->all_cpus && target_is_running(capture))
        argp_error(state, "-a excludes -p and -t");
    if (!capture->command && target_is_command(capture))
        argp_error(state, "name a command to run, or a target with -p, -t, -a or -C");
}

static error_t parse_option(int key, char *argument, struct argp_state *state)
{
    struct record_options *options = state->input;
    struct capture_options *capture = &options->capture;
    switch (key) {
    case 'e':
        vec_push(&capture->events, argument);
        break;
    case 'F':
        capture->frequency = parse_frequency(state, argument);
        break;
    case 'c':
        capture->period = parse_positive(state, "-c", argument);
        break;
    case OPTION_OFF_CPU:
        capture->off_cpu = true;
        break;
    case 'p':
        parse_list(state, "-p", argument, 1, &capture->pids);
        break;
    case 't':
        parse_list(state, "-t", argument, 1, &capture->tids);
        break;
    case 'a':
        capture->all_cpus = true;
        break;
    case 'C':
        parse_list(state, "-C", argument, 0, &capture->cpus);
        break;
    case OPTION_DURATION:
        capture->duration = parse_duration(state, argument);
        break;
    case 'o':
        options->output = argument;
        capture->keep_stdout_clear = is_standard_output(argument);
        break;
    case 'd':
        capture->wants_data = true;
        break;
    case OPTION_RAW:
        options->recorder.keeps_copies = capture->wants_data_maps = true;
        break;
    case 'z':
        options->recorder.compresses = true;
        break;
    case OPTION_KERNEL_STACK:
        capture->copy_kernel_stack = g_str_equal(argument, "copy");
        if (!capture->copy_kernel_stack && !g_str_equal(argument, "chain"))
            argp_error(state, "--kernel-stack takes chain or copy, not '%s'", argument);
        break;
    case OPTION_VMLINUX:
        capture->vmlinux = options->recorder.pipeline.vmlinux = argument;
        break;
    case 'm':
        capture->ring_size = parse_ring_size(state, argument);
        break;
    case OPTION_NO_THREAD_COUNTS:
        capture->no_thread_counts = true;
        break;
    case OPTION_NO_STACK_READS:
        capture->no_stack_reads = true;
        break;
    case 'q':
        capture->is_quiet = true;
        break;
    case OPTION_CALL_GRAPH:
        check_call_graph(state, argument);
        break;
    case 'g':
        break;
    case ARGP_KEY_ARG: // the rest is the command's
        capture->command = &state->argv[state->next - 1];
        state->next = state->argc;
        break;
    case ARGP_KEY_END:
        check_combination(state, capture);
        break;
    default:
        return ARGP_ERR_UNKNOWN;
    }
    return 0;
}

static const struct argp argp = {
    .options = option_list,
    .parser = parse_option,
    .args_doc = "[--] [COMMAND [ARGUMENT...]]",
    .doc = "Sample a command with its threads and children, or what is already running. Stacks are "
           "unwound as they arrive, and only their call chains are kept. The exit status is the "
           "command's.\v"
           "Examples:\n"
           "  unspool record ./program --its-option\n"
           "  unspool record -e cache-misses -e page-faults ./program\n"
           "  unspool record -p 1234 --duration 30\n"
           "  unspool record --off-cpu ./program\n"
           "  unspool record -o - ./program | unspool fold -i -",
};

void record_options_parse(int argc, char **argv, struct record_options *options)
{
    options->output = "perf.data";
    options->recorder.pipeline.threads = 1; // the program needs the cores more
    argp_parse(&argp, argc, argv, ARGP_IN_ORDER, NULL, options);
}

void record_options_clear(struct record_options *options)
{
    capture_options_clear(&options->capture);
}
