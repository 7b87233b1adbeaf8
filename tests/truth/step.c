// SPDX-License-Identifier: GPL-3.0-or-later
// Unwinds at every instruction of a program, with every engine, and prints how the chains compare
// with the truth. The fields of a line lie between tabs, and a place is a file and an offset:
//
//   chain       steps, contestant, verdict, stop reason, the places of the last true frame and
//               of the false one
//   tail call   steps, those at which it was recovered, those at which only its function was,
//               what may hide it, the places of the call and of the jump
//   no symbols  a file whose functions were taken from its FDEs
#include "recovery.h"

#include "stacks/engine.h"

#include <err.h>
#include <inttypes.h>
#include <sched.h>
#include <sys/wait.h>

#define USAGE                                                                                   \
    "usage: step [-uf] [-n STEPS] [-d DIRECTORY]... [-e NAME=VALUE]... PROGRAM [ARGUMENT...]\n" \
    "  -u  score only unspool\n"                                                                \
    "  -f  run the simplest instructions in the tracer, which is faster\n"                      \
    "  -n  stop after so many steps\n"                                                          \
    "  -d  take the truth's symbols from the debug files here\n"                                \
    "  -e  put this into the program's environment, which is otherwise empty"

enum {
    MAX_DEPTH = 1 << 16,
    MAX_SKID = 8,           // instructions between a precise event and its stack copy
    PRECISE_INTERVAL = 13,  // steps
    SIGNAL_INTERVAL = 1009, // steps; SIGURG is ignored unless the program asks for it
};

struct options {
    bool is_unspool_only, takes_shortcuts;
    uint64_t most_steps;
    GPtrArray *debug_directories, *environment;
    char **command;
};

// Innermost first, and without tail calls.
typedef VEC(uint64_t) true_chain;

// A precise event pairs the address of one instruction with the stack of a later one.
enum skid {
    SKID_NONE,
    SKID_SHOWN,  // the registers have the later address
    SKID_HIDDEN, // they have the earlier one too, as real hardware leaves them
};

struct contestant {
    const char *name;
    const struct engine *engine;
    enum skid skid;
    bool gives_tail_calls; // the others' are ignored
    void *state;
    uint64_t whole;
};

struct contest {
    struct tracee *tracee;
    struct shadow shadow;
    struct recovery recovery;
    GHashTable *failures;
    struct unspool_trace trace;
};

static void read_truth(const struct contest *contest, true_chain *truth)
{
    truth->count = 0;
    vec_push(truth, contest->tracee->sample.ip);
    for (size_t i = contest->shadow.activations.count; i-- > 0;)
        vec_push(truth, contest->shadow.activations.items[i].call_site);
}

static void count_failure(struct contest *contest, const char *name, const char *verdict,
                          enum unspool_stop stop, uint64_t last_true, uint64_t first_false)
{
    g_autofree char *true_place = describe_place(contest->tracee->space, last_true);
    g_autofree char *false_place = describe_place(contest->tracee->space, first_false);
    char *key =
        g_strjoin("\t", name, verdict, unspool_stop_name(stop), true_place, false_place, NULL);
    size_t count = GPOINTER_TO_SIZE(g_hash_table_lookup(contest->failures, key));
    g_hash_table_replace(contest->failures, key, GSIZE_TO_POINTER(count + 1));
}

// Returns how many frames of the trace are right, and sets how many of `truth` those cover.
static size_t compare(struct contest *contest, const struct contestant *contestant,
                      const true_chain *truth, size_t *covered)
{
    const struct unspool_trace *trace = &contest->trace;
    size_t right = 0;
    bool has_ended = false;
    *covered = 0;
    for (size_t depth = 0; depth < truth->count; depth++) {
        size_t jumps = 0;
        while (!has_ended && depth > 0 && right + jumps < trace->count &&
               trace->methods[right + jumps] == UNSPOOL_METHOD_TAIL_CALL)
            jumps++;
        size_t true_jumps = jumps;
        if (contestant->gives_tail_calls && depth > 0)
            true_jumps =
                recovery_score(&contest->recovery, &contest->shadow, contest->tracee->space,
                               truth->count - 1 - depth, trace->addresses + right, jumps);
        right += true_jumps;
        has_ended = has_ended || true_jumps < jumps || right == trace->count ||
                    trace->addresses[right] != truth->items[depth];
        right += !has_ended;
        *covered += !has_ended;
    }
    return right;
}

static void score(struct contest *contest, struct contestant *contestant, const true_chain *truth)
{
    struct unspool_trace *trace = &contest->trace;
    struct unspool_sample sample = contest->tracee->sample;
    sample.wants_tail_calls = true;
    if (contestant->skid != SKID_NONE)
        sample.event_ip = truth->items[0];
    if (contestant->skid == SKID_HIDDEN)
        sample.ip = sample.event_ip;
    sample.wants_tail_calls = contestant->gives_tail_calls;
    trace->count = 0;
    enum unspool_stop stop =
        contestant->engine->walk(contestant->state, contest->tracee->space, &sample, trace);

    size_t covered, right = compare(contest, contestant, truth, &covered);
    bool claims_whole = stop == UNSPOOL_STOP_ROOT;
    bool is_wrong = right < trace->count || (claims_whole && covered < truth->count);
    if (claims_whole && !is_wrong)
        contestant->whole++;
    else
        count_failure(contest, contestant->name, is_wrong ? "wrong" : "incomplete", stop,
                      truth->items[covered ? covered - 1 : 0],
                      right < trace->count ? trace->addresses[right] : 0);
}

static void print_failure(void *key, void *count, void *context G_GNUC_UNUSED)
{
    printf("chain\t%zu\t%s\n", GPOINTER_TO_SIZE(count), (char *)key);
}

// Each step wakes the other process, which is several times as fast on the same CPU.
static void stay_on_this_cpu(void)
{
    cpu_set_t cpus;
    CPU_ZERO(&cpus);
    CPU_SET(sched_getcpu(), &cpus);
    sched_setaffinity(0, sizeof cpus, &cpus);
}

static struct options parse_options(int argc, char **argv)
{
    struct options options = {.most_steps = UINT64_MAX,
                              .debug_directories = g_ptr_array_new(),
                              .environment = g_ptr_array_new()};
    for (int letter; (letter = getopt(argc, argv, "+ufn:d:e:")) != -1;) {
        if (letter == 'u')
            options.is_unspool_only = true;
        else if (letter == 'f')
            options.takes_shortcuts = true;
        else if (letter == 'n')
            options.most_steps = g_ascii_strtoull(optarg, NULL, 10);
        else if (letter == 'd' || letter == 'e')
            g_ptr_array_add(letter == 'd' ? options.debug_directories : options.environment,
                            optarg);
        else
            errx(2, USAGE);
    }
    if (optind == argc)
        errx(2, USAGE);
    g_ptr_array_add(options.debug_directories, NULL);
    g_ptr_array_add(options.environment, NULL);
    options.command = argv + optind;
    return options;
}

static void run(struct contest *contest, struct contestant *contestants, struct contestant *end,
                uint64_t most_steps)
{
    struct tracee *tracee = contest->tracee;
    true_chain history[MAX_SKID + 1] = {0};
    for (uint64_t now = 0; now < most_steps; now++) {
        uint64_t skid = MIN(now, 1 + now % MAX_SKID);
        read_truth(contest, &history[now % G_N_ELEMENTS(history)]);
        for (struct contestant *each = contestants; each < end; each++) {
            uint64_t then = each->skid == SKID_NONE ? now : now - skid;
            if (each->skid == SKID_NONE || now % PRECISE_INTERVAL == 0)
                score(contest, each, &history[then % G_N_ELEMENTS(history)]);
        }
        if (!tracee_step(tracee, (now + 1) % SIGNAL_INTERVAL ? 0 : SIGURG))
            break;
        shadow_follow(&contest->shadow, tracee);
    }
    for (size_t i = 0; i < G_N_ELEMENTS(history); i++)
        vec_free(&history[i]);
}

int main(int argc, char **argv)
{
    struct options options = parse_options(argc, argv);
    g_autofree char **debug_directories =
        (char **)g_ptr_array_free(options.debug_directories, false);
    g_autofree char **environment = (char **)g_ptr_array_free(options.environment, false);
    elf_version(EV_CURRENT);
    stay_on_this_cpu();
    OWNED(binaries) *binaries = binaries_new(&(struct binaries_options){.is_live = true});
    OWNED(modules) *modules = modules_new();
    OWNED(functions) *functions = functions_new(debug_directories);
    struct contestant contestants[] = {
        {.name = "unspool", .engine = &engine_unspool, .gives_tail_calls = true},
        {.name = "libunwind", .engine = &engine_libunwind},
        {.name = "libdw", .engine = &engine_libdw},
        {.name = "unspool, skid shown", .engine = &engine_unspool, .skid = SKID_SHOWN},
        {.name = "unspool, skid hidden", .engine = &engine_unspool, .skid = SKID_HIDDEN},
        {.name = "libdw, skid hidden", .engine = &engine_libdw, .skid = SKID_HIDDEN},
    };
    struct contestant *end =
        contestants + (options.is_unspool_only ? 1 : G_N_ELEMENTS(contestants));
    for (struct contestant *each = contestants; each < end; each++)
        each->state = each->engine->create(modules);

    g_autoptr(GHashTable) failures = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, NULL);
    g_autofree uint64_t *addresses = g_new(uint64_t, MAX_DEPTH);
    g_autofree uint8_t *methods = g_new(uint8_t, MAX_DEPTH);
    struct contest contest = {
        .tracee = tracee_start(options.command, environment, binaries),
        .shadow = {.functions = functions},
        .failures = failures,
        .trace = {.addresses = addresses, .methods = methods, .capacity = MAX_DEPTH},
    };
    contest.tracee->takes_shortcuts = options.takes_shortcuts;
    run(&contest, contestants, end, options.most_steps);
    int status = contest.tracee->wait_status;
    if (status != 0 && !WIFSTOPPED(status))
        errx(EXIT_FAILURE, "%s failed with wait status %#x", options.command[0], status);

    g_hash_table_foreach(failures, print_failure, NULL);
    recovery_print(&contest.recovery);
    functions_print_stripped(functions);
    for (struct contestant *each = contestants; each < end; each++) {
        printf("chain\t%" PRIu64 "\t%s\twhole\t\t\t0\t\t0\n", each->whole, each->name);
        each->engine->destroy(each->state);
    }
    recovery_clear(&contest.recovery);
    shadow_clear(&contest.shadow);
    tracee_free(contest.tracee);
    return EXIT_SUCCESS;
}
