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

#define USAGE                                                                        \
    "usage: step [-ufa] [-n STEPS] [-s SKID] [-d DIRECTORY]... [-e NAME=VALUE]...\n" \
    "            PROGRAM [ARGUMENT...]\n"                                            \
    "  -u  score only unspool\n"                                                     \
    "  -f  run the simplest instructions in the tracer, which is faster\n"           \
    "  -a  score every skid at every step, and not one at every 13th\n"              \
    "  -n  stop after so many steps\n"                                               \
    "  -s  let a precise event skid by up to so many instructions, and not 8\n"      \
    "  -d  take the truth's symbols from the debug files here\n"                     \
    "  -e  put this into the program's environment, which is otherwise empty"

enum {
    MAX_DEPTH = 1 << 16,
    USUAL_SKID = 8,
    MAX_SKID = 256,         // instructions between a precise event and its stack copy
    PRECISE_INTERVAL = 13,  // steps
    SIGNAL_INTERVAL = 1009, // steps; SIGURG is ignored unless the program asks for it
};

struct options {
    bool is_unspool_only, takes_shortcuts, scores_every_skid;
    uint64_t most_steps, longest_skid;
    GPtrArray *debug_directories, *environment;
    char **command;
};

// Innermost first, and without tail calls.
typedef VEC(uint64_t) true_chain;

// A precise event pairs the address of one instruction with the stack of a later one. The registers
// hold the event's address in any case.
enum skid {
    SKID_NONE,
    SKID_LATE_REGISTERS,  // the others are the interrupt's, as with IBS and the older PEBS
    SKID_EARLY_REGISTERS, // they are as the event's instruction left them, as with adaptive PEBS
};

// What was true before one instruction.
struct moment {
    true_chain chain;
    struct unspool_sample sample; // whose stack goes on changing
};

struct contestant {
    const char *name;
    const struct engine *engine;
    enum skid skid;
    bool knows_interrupt;  // its address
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

static struct unspool_sample sample_for(const struct contestant *contestant,
                                        const struct unspool_sample *now,
                                        const struct moment *event, const struct moment *next)
{
    struct unspool_sample sample = contestant->skid == SKID_EARLY_REGISTERS ? next->sample : *now;
    sample.wants_tail_calls = contestant->gives_tail_calls;
    if (contestant->skid != SKID_NONE)
        sample.ip = sample.event_ip = event->sample.ip;
    sample.interrupt_ip = contestant->knows_interrupt ? now->ip : 0;
    return sample;
}

static void score(struct contest *contest, struct contestant *contestant,
                  const struct moment *event, const struct moment *next)
{
    const true_chain *truth = &event->chain;
    struct unspool_trace *trace = &contest->trace;
    struct unspool_sample sample = sample_for(contestant, &contest->tracee->sample, event, next);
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
                              .longest_skid = USUAL_SKID,
                              .debug_directories = g_ptr_array_new(),
                              .environment = g_ptr_array_new()};
    for (int letter; (letter = getopt(argc, argv, "+ufan:s:d:e:")) != -1;) {
        if (letter == 'u')
            options.is_unspool_only = true;
        else if (letter == 'f')
            options.takes_shortcuts = true;
        else if (letter == 'a')
            options.scores_every_skid = true;
        else if (letter == 'n')
            options.most_steps = g_ascii_strtoull(optarg, NULL, 10);
        else if (letter == 's')
            options.longest_skid = g_ascii_strtoull(optarg, NULL, 10);
        else if (letter == 'd' || letter == 'e')
            g_ptr_array_add(letter == 'd' ? options.debug_directories : options.environment,
                            optarg);
        else
            errx(2, USAGE);
    }
    if (optind == argc || !options.longest_skid || options.longest_skid > MAX_SKID)
        errx(2, USAGE);
    g_ptr_array_add(options.debug_directories, NULL);
    g_ptr_array_add(options.environment, NULL);
    options.command = argv + optind;
    return options;
}

static bool is_scored(const struct options *options, uint64_t now, uint64_t skid)
{
    return options->scores_every_skid ||
           (now % PRECISE_INTERVAL == 0 &&
            skid == 1 + now / PRECISE_INTERVAL % options->longest_skid);
}

// Nothing else but a jump goes on elsewhere. A string instruction may repeat.
static bool has_left_handler(const struct tracee *tracee)
{
    const struct instruction *last = &tracee->last;
    return last->kind == INSTRUCTION_OTHER && tracee->sample.ip != last->address &&
           tracee->sample.ip != last->address + last->size;
}

static void run(struct contest *contest, struct contestant *contestants, struct contestant *end,
                const struct options *options)
{
    struct tracee *tracee = contest->tracee;
    struct moment history[MAX_SKID + 1] = {0};
    const size_t kept = options->longest_skid + 1;
    // The kernel runs long to deliver a signal or to return from one, and the interrupt would come
    // there. So no skid reaches back beyond that.
    uint64_t resumed = 0;
    for (uint64_t now = 0; now < options->most_steps; now++) {
        struct moment *present = &history[now % kept];
        read_truth(contest, &present->chain);
        present->sample = tracee->sample;
        for (struct contestant *each = contestants; each < end; each++) {
            if (each->skid == SKID_NONE)
                score(contest, each, present, present);
            for (uint64_t skid = 1; each->skid != SKID_NONE && skid < kept && skid <= now - resumed;
                 skid++)
                if (is_scored(options, now, skid))
                    score(contest, each, &history[(now - skid) % kept],
                          &history[(now - skid + 1) % kept]);
        }
        if (!tracee_step(tracee, (now + 1) % SIGNAL_INTERVAL ? 0 : SIGURG))
            break;
        shadow_follow(&contest->shadow, tracee);
        if (tracee->entered_handler || has_left_handler(tracee))
            resumed = now + 1;
    }
    for (size_t i = 0; i < G_N_ELEMENTS(history); i++)
        vec_free(&history[i].chain);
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
        {"both addresses, late registers", &engine_unspool, .skid = SKID_LATE_REGISTERS,
         .knows_interrupt = true},
        {"both addresses, early registers", &engine_unspool, .skid = SKID_EARLY_REGISTERS,
         .knows_interrupt = true},
        {"event's address, late registers", &engine_unspool, .skid = SKID_LATE_REGISTERS},
        {"event's address, early registers", &engine_unspool, .skid = SKID_EARLY_REGISTERS},
        {.name = "libunwind", .engine = &engine_libunwind},
        {.name = "libdw", .engine = &engine_libdw},
        {"libdw, late registers", &engine_libdw, .skid = SKID_LATE_REGISTERS},
    };
    struct contestant *end = contestants + G_N_ELEMENTS(contestants);
    while (options.is_unspool_only && end[-1].engine != &engine_unspool)
        end--;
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
    run(&contest, contestants, end, &options);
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
