// SPDX-License-Identifier: GPL-3.0-or-later
// step PROGRAM [ARGUMENT...]: unwinds at every instruction of a program, with every engine, and
// prints how the chains compare with the truth. A line has these fields, between tabs:
// count, contestant, verdict, stop reason, and the file and offset of the last true frame.
#include "tracee.h"

#include "stacks/engine.h"

#include <err.h>
#include <inttypes.h>
#include <sched.h>
#include <sys/wait.h>

enum {
    MAX_DEPTH = 256,
    MAX_SKID = 8,           // instructions between a precise event and its stack copy
    PRECISE_INTERVAL = 13,  // steps
    SIGNAL_INTERVAL = 1009, // steps; SIGURG is ignored unless the program asks for it
};

struct truth {
    uint64_t addresses[MAX_DEPTH];
    size_t count;
};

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
    void *state;
    uint64_t whole;
};

static void read_truth(const struct tracee *tracee, struct truth *truth)
{
    if (tracee->callers.count >= MAX_DEPTH)
        errx(EXIT_FAILURE, "the program's stack is too deep");
    truth->count = 0;
    truth->addresses[truth->count++] = tracee->sample.ip;
    for (size_t i = tracee->callers.count; i-- > 0;)
        truth->addresses[truth->count++] = tracee->callers.items[i].address;
}

static void count_failure(GHashTable *failures, const struct tracee *tracee, const char *name,
                          const char *verdict, enum unspool_stop stop, uint64_t address)
{
    const struct mapping *mapping = space_find(tracee->space, address);
    char *key = g_strdup_printf("%s\t%s\t%s\t%s\t%" PRIu64, name, verdict, unspool_stop_name(stop),
                                mapping ? binary_path(mapping->binary) : "",
                                mapping ? address - mapping->start + mapping->offset : address);
    size_t count = GPOINTER_TO_SIZE(g_hash_table_lookup(failures, key));
    g_hash_table_replace(failures, key, GSIZE_TO_POINTER(count + 1));
}

static void score(struct contestant *contestant, const struct tracee *tracee,
                  const struct truth *truth, GHashTable *failures)
{
    uint64_t addresses[MAX_DEPTH];
    uint8_t methods[MAX_DEPTH];
    struct unspool_trace trace = {
        .addresses = addresses, .methods = methods, .capacity = MAX_DEPTH};
    struct unspool_sample sample = tracee->sample;
    if (contestant->skid != SKID_NONE)
        sample.event_ip = truth->addresses[0];
    if (contestant->skid == SKID_HIDDEN)
        sample.ip = sample.event_ip;
    enum unspool_stop stop =
        contestant->engine->walk(contestant->state, tracee->space, &sample, &trace);

    size_t right = 0;
    while (right < MIN(trace.count, truth->count) && addresses[right] == truth->addresses[right])
        right++;
    bool claims_whole = stop == UNSPOOL_STOP_ROOT;
    bool is_wrong = right < trace.count || (claims_whole && right < truth->count);
    if (claims_whole && !is_wrong)
        contestant->whole++;
    else
        count_failure(failures, tracee, contestant->name, is_wrong ? "wrong" : "incomplete", stop,
                      truth->addresses[right ? right - 1 : 0]);
}

static void print_failure(void *key, void *count, void *context G_GNUC_UNUSED)
{
    printf("%zu\t%s\n", GPOINTER_TO_SIZE(count), (char *)key);
}

// Each step wakes the other process, which is several times as fast on the same CPU.
static void stay_on_this_cpu(void)
{
    cpu_set_t cpus;
    CPU_ZERO(&cpus);
    CPU_SET(sched_getcpu(), &cpus);
    sched_setaffinity(0, sizeof cpus, &cpus);
}

int main(int argc, char **argv)
{
    if (argc < 2)
        errx(2, "usage: step PROGRAM [ARGUMENT...]");
    elf_version(EV_CURRENT);
    stay_on_this_cpu();
    OWNED(binaries) *binaries = binaries_new(&(struct binaries_options){.is_live = true});
    OWNED(modules) *modules = modules_new();
    g_autoptr(GHashTable) failures = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, NULL);
    struct contestant contestants[] = {
        {.name = "unspool", .engine = &engine_unspool},
        {.name = "libunwind", .engine = &engine_libunwind},
        {.name = "libdw", .engine = &engine_libdw},
        {.name = "unspool, skid shown", .engine = &engine_unspool, .skid = SKID_SHOWN},
        {.name = "unspool, skid hidden", .engine = &engine_unspool, .skid = SKID_HIDDEN},
        {.name = "libdw, skid hidden", .engine = &engine_libdw, .skid = SKID_HIDDEN},
    };
    struct contestant *end = contestants + G_N_ELEMENTS(contestants);
    for (struct contestant *each = contestants; each < end; each++)
        each->state = each->engine->create(modules);

    struct tracee *tracee = tracee_start(argv + 1, binaries);
    struct truth history[MAX_SKID + 1];
    do {
        uint64_t now = tracee->steps, skid = MIN(now, 1 + now % MAX_SKID);
        read_truth(tracee, &history[now % G_N_ELEMENTS(history)]);
        for (struct contestant *each = contestants; each < end; each++) {
            uint64_t then = each->skid == SKID_NONE ? now : now - skid;
            if (each->skid == SKID_NONE || now % PRECISE_INTERVAL == 0)
                score(each, tracee, &history[then % G_N_ELEMENTS(history)], failures);
        }
    } while (tracee_step(tracee, (tracee->steps + 1) % SIGNAL_INTERVAL ? 0 : SIGURG));
    if (tracee->wait_status != 0)
        errx(EXIT_FAILURE, "%s failed with wait status %#x", argv[1], tracee->wait_status);

    g_hash_table_foreach(failures, print_failure, NULL);
    for (struct contestant *each = contestants; each < end; each++) {
        printf("%" PRIu64 "\t%s\twhole\t\t\t0\n", each->whole, each->name);
        each->engine->destroy(each->state);
    }
    tracee_free(tracee);
    return EXIT_SUCCESS;
}
