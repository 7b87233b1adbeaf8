// SPDX-License-Identifier: GPL-3.0-or-later
#include "capture/live/code_copy.h"

#include "capture/live/jit_quirks/jit_quirk.h"
#include "process/jit_runtime.h"

#ifdef __x86_64__
#define HAS_QUIRKS true
#define PERF_REGISTER_IP 8
#elif defined(__aarch64__)
#define HAS_QUIRKS false
#define PERF_REGISTER_IP 32
#endif

enum {
    MEMORIES = 4096,
    BYTES_BEFORE = 64, // an address: the call, or the start of a small loop
    BYTES_AFTER = 192,
};

static const struct jit_quirk *const quirks[] = {&jit_quirk_hotspot, &jit_quirk_cpython};

struct facts {
    uint64_t process; // its serial
    bool is_refused;
    enum jit_runtime runtime;
    uint64_t lowest, highest; // of all the generated code that it has had, or both 0
    uint8_t states[G_N_ELEMENTS(quirks)];
};

// The code around one address.
struct window {
    uint64_t process; // its serial
    uint64_t address, start;
    size_t size;
    uint8_t bytes[BYTES_BEFORE + BYTES_AFTER];
};

struct code_copier {
    struct live_target target;        // first, so that a pointer to it is one to the copier
    VEC(struct facts) facts;          // by the index of the process
    struct window memories[MEMORIES]; // for the last samples of a process that has ended
    struct window windows[CODE_TRAILER_MAX_PIECES]; // of the sample at hand
};

// Each fork is observed, so a child starts with what was known of its parent at that moment.
static struct facts *facts_of(struct code_copier *copier, const struct process *process)
{
    const struct process *parent = process->parent;
    vec_extend_to(&copier->facts, MAX(process->index, parent ? parent->index : 0) + 1);
    struct facts *all = copier->facts.items, *facts = &all[process->index];
    if (facts->process != process->serial) {
        bool inherits = parent && all[parent->index].process == parent->serial;
        *facts = inherits ? all[parent->index] : (struct facts){0};
        facts->process = process->serial;
    }
    return facts;
}

static void observe(struct live_target *target, const struct task *task,
                    const struct record *record)
{
    struct facts *facts = facts_of((struct code_copier *)target, task->process);
    struct mmap_record mmap;
    if (record->type != PERF_RECORD_MMAP2 || !mmap_record_parse(record, &mmap) ||
        !mmap.is_executable)
        return;
    struct mapping fresh = {mmap.start, mmap.start + mmap.size, mmap.offset,
                            .binary = space_find(task->space, mmap.start)->binary};
    enum jit_runtime runtime = jit_runtime_in(&fresh);
    facts->runtime = MAX(facts->runtime, runtime);
    if (mapping_is_generated(&fresh)) {
        facts->lowest = facts->highest ? MIN(facts->lowest, fresh.start) : fresh.start;
        facts->highest = MAX(facts->highest, fresh.end);
    }
    const struct probe probe = {task, &facts->is_refused};
    for (size_t i = 0; HAS_QUIRKS && i < G_N_ELEMENTS(quirks); i++)
        facts->states[i] = quirks[i]->see_mapping(facts->states[i], &probe, &fresh);
}

// Adds the code around the address, if that is generated and there is room.
static void add_code(struct code_copier *copier, const struct probe *probe, uint64_t address,
                     struct code_trailer *trailer)
{
    const struct mapping *mapping = find_generated(probe->task->space, address);
    if (!mapping || trailer->count == CODE_TRAILER_MAX_PIECES)
        return;
    for (size_t i = 0; i < trailer->count; i++)
        if (copier->windows[i].address == address)
            return;
    struct window *window = &copier->windows[trailer->count];
    window->process = probe->task->process->serial;
    window->address = address;
    window->start = address - MIN(address - mapping->start, BYTES_BEFORE);
    window->size = probe_read(probe, window->start, window->bytes, sizeof window->bytes);
    struct window *kept = &copier->memories[hash_pair(window->process, address) % MEMORIES];
    if (window->size)
        *kept = *window;
    else if (kept->process == window->process && kept->address == address)
        *window = *kept;
    else
        return;
    trailer->pieces[trailer->count++] =
        (struct code_piece){window->start, cursor_over(window->bytes, window->size)};
}

// Which words are return addresses is not known before the walk, so this takes all that may be.
static void add_callers_code(struct code_copier *copier, const struct probe *probe,
                             const struct facts *facts, const struct sample *sample,
                             struct code_trailer *trailer)
{
    bool is_32_bit = sample->register_abi == PERF_SAMPLE_REGS_ABI_32;
    struct cursor stack = sample->stack;
    while (cursor_left(&stack) && trailer->count < CODE_TRAILER_MAX_PIECES) {
        uint64_t word = is_32_bit ? cursor_u32(&stack) : cursor_u64(&stack);
        word = without_signature(word);
        if (word >= facts->lowest && word < facts->highest)
            add_code(copier, probe, word, trailer);
    }
}

static uint64_t user_ip(const struct record *record, const struct sample *sample)
{
    uint64_t before =
        record->event->attr.sample_regs_user & ((UINT64_C(1) << PERF_REGISTER_IP) - 1);
    struct cursor registers = sample->registers;
    cursor_take_array(&registers, __builtin_popcountll(before), 8);
    return sample->register_abi == PERF_SAMPLE_REGS_ABI_32 ? cursor_u32(&registers)
                                                           : cursor_u64(&registers);
}

// Returns a set of enum jit_frames.
static uint8_t ask_quirks(struct facts *facts, const struct probe *probe, uint64_t ip)
{
    const struct mapping *mapping = find_generated(probe->task->space, ip);
    uint8_t frames = 0;
    for (size_t i = 0; HAS_QUIRKS && i < G_N_ELEMENTS(quirks); i++) {
        if (mapping && quirks[i]->see_sample)
            facts->states[i] = quirks[i]->see_sample(facts->states[i], probe, mapping, ip);
        frames |= quirks[i]->frames(facts->states[i]);
    }
    return frames;
}

static bool extend(struct live_target *target, const struct task *task, const struct sample *sample,
                   struct record *record)
{
    struct code_copier *copier = (struct code_copier *)target;
    if (!sample->register_abi || !cursor_left(&sample->stack))
        return false;
    struct facts *facts = facts_of(copier, task->process);
    if (!facts->highest)
        return false;
    const struct probe probe = {task, &facts->is_refused};
    uint64_t ip = user_ip(record, sample);
    struct code_trailer trailer = {.frames = ask_quirks(facts, &probe, ip)};
    add_code(copier, &probe, ip, &trailer);
    if (!trailer.frames && facts->runtime == JIT_RUNTIME_UNKNOWN)
        add_callers_code(copier, &probe, facts, sample, &trailer);
    if (!trailer.count && !trailer.frames)
        return false;
    code_trailer_append(record, sample, &trailer);
    return true;
}

struct code_copier *code_copier_new(struct binaries *binaries)
{
    struct code_copier *copier = g_new0(struct code_copier, 1);
    copier->target =
        (struct live_target){.binaries = binaries, .observe = observe, .extend = extend};
    return copier;
}

void code_copier_free(struct code_copier *copier)
{
    vec_free(&copier->facts);
    g_free(copier);
}

struct live_target *code_copier_target(struct code_copier *copier)
{
    return &copier->target;
}
