// SPDX-License-Identifier: GPL-3.0-or-later
#include "capture/live/code_copy.h"

#include "capture/live/jit_quirks/jit_quirk.h"

// Only for x86 does the unwinder follow generated code.
#ifdef __x86_64__
#define READS_CODE true
#else
#define READS_CODE false
#endif

enum {
    MEMORIES = 4096,
    PERF_X86_IP = 8,
};

static const struct jit_quirk *const quirks[] = {&jit_quirk_hotspot, &jit_quirk_cpython};

struct facts {
    uint64_t process; // its serial
    bool is_refused;
    uint8_t states[G_N_ELEMENTS(quirks)];
};

struct memory {
    uint64_t process; // its serial
    uint64_t address;
    struct code_trailer trailer;
};

struct code_copier {
    struct live_target target;        // first, so that a pointer to it is one to the copier
    VEC(struct facts) facts;          // by the index of the process
    struct memory memories[MEMORIES]; // for the last samples of a process that has ended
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
    if (!READS_CODE || record->type != PERF_RECORD_MMAP2 || !mmap_record_parse(record, &mmap) ||
        !mmap.is_executable)
        return;
    struct mapping fresh = {mmap.start, mmap.start + mmap.size, mmap.offset,
                            .binary = space_find(task->space, mmap.start)->binary};
    const struct probe probe = {task, &facts->is_refused};
    for (size_t i = 0; i < G_N_ELEMENTS(quirks); i++)
        facts->states[i] = quirks[i]->see_mapping(facts->states[i], &probe, &fresh);
}

static struct code_trailer read_code(struct code_copier *copier, const struct probe *probe,
                                     uint64_t address)
{
    struct memory fresh = {.process = probe->task->process->serial, .address = address};
    struct memory *kept = &copier->memories[hash_pair(fresh.process, address) % MEMORIES];
    fresh.trailer.size = probe_read(probe, address, fresh.trailer.code, sizeof fresh.trailer.code);
    if (fresh.trailer.size)
        *kept = fresh;
    return kept->process == fresh.process && kept->address == address ? kept->trailer
                                                                      : (struct code_trailer){0};
}

static uint64_t user_ip(const struct record *record, const struct sample *sample)
{
    uint64_t before = record->event->attr.sample_regs_user & ((1 << PERF_X86_IP) - 1);
    struct cursor registers = sample->registers;
    cursor_take_array(&registers, __builtin_popcountll(before), 8);
    return sample->register_abi == PERF_SAMPLE_REGS_ABI_32 ? cursor_u32(&registers)
                                                           : cursor_u64(&registers);
}

static bool extend(struct live_target *target, const struct task *task, const struct sample *sample,
                   struct record *record)
{
    struct code_copier *copier = (struct code_copier *)target;
    if (!READS_CODE || !sample->register_abi || !cursor_left(&sample->stack))
        return false;
    struct facts *facts = facts_of(copier, task->process);
    const struct probe probe = {task, &facts->is_refused};
    uint64_t ip = user_ip(record, sample);
    const struct mapping *mapping = space_find(task->space, ip);
    bool is_generated = mapping && mapping_is_generated(mapping);

    struct code_trailer trailer = {0};
    if (is_generated)
        trailer = read_code(copier, &probe, ip);
    for (size_t i = 0; i < G_N_ELEMENTS(quirks); i++) {
        if (is_generated && quirks[i]->see_sample)
            facts->states[i] = quirks[i]->see_sample(facts->states[i], &probe, mapping, ip);
        trailer.frames |= quirks[i]->frames(facts->states[i]);
    }
    if (!trailer.size && !trailer.frames)
        return false;
    code_trailer_append(record, sample, &trailer);
    return true;
}

struct code_copier *code_copier_new(struct binaries *binaries)
{
    struct code_copier *copier = g_new0(struct code_copier, 1);
    copier->target = (struct live_target){binaries, observe, extend};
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
