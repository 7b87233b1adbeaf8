// SPDX-License-Identifier: GPL-3.0-or-later
#include "stacks/code_copy.h"

#include "base/idmap.h"
#include "base/vec.h"
#include "perfdata/trim.h"

#include <errno.h>
#include <sys/uio.h>

enum {
    TRAILER_MAGIC = 'U' | 'N' << 8 | 'S' << 16 | 'C' << 24,
    MEMORIES = 4096,
    PAGE_BYTES = 4096,
};

struct trailer {
    uint32_t magic;
    uint8_t habits, size;
    uint8_t code[58];
};

// What is known of a process's generated code. The first two go into trailers.
enum habit {
    HABIT_OMITS_FP = 1,
    HABIT_ONLY_TRAMPOLINES = 2,
    HABIT_OTHER_CODE = 4,
    HABIT_UNREADABLE = 8, // so it is not asked again, since the kernel may log each refusal
    HABIT_INHERITED = 16,
};

struct memory {
    const struct process *process;
    uint64_t address;
    struct trailer trailer;
};

struct code_copier {
    struct register_layout layout;
    VEC(uint8_t) habits;              // by process
    struct memory memories[MEMORIES]; // for the last samples of a process that has ended
};

struct copied_record {
    struct block block;
    uint8_t bytes[];
};

struct code_copier *code_copier_new(enum cpu_family family)
{
    struct code_copier *copier = g_new0(struct code_copier, 1);
    copier->layout.family = family;
    return copier;
}

void code_copier_free(struct code_copier *copier)
{
    vec_free(&copier->habits);
    g_free(copier);
}

static ssize_t read_process(const struct task *task, uint64_t address, void *bytes, size_t size)
{
    struct iovec to = {bytes, size}, from = {(void *)(uintptr_t)address, size};
    return process_vm_readv(task->tid, &to, 1, &from, 1, 0);
}

// A forked process has its parent's code.
static uint8_t *habits_of(struct code_copier *copier, const struct process *process)
{
    vec_extend_to(&copier->habits, process->index + 1);
    uint8_t *habits = &copier->habits.items[process->index];
    for (; process && !(*habits & HABIT_INHERITED); process = process->forked_from)
        *habits = copier->habits.items[process->index];
    *habits |= HABIT_INHERITED;
    return habits;
}

// HotSpot's functions start with `mov %eax, -FAR(%rsp); push %rbp`. Only with
// -XX:+PreserveFramePointer do they set bp before the `sub $SIZE, %rsp`.
static uint8_t find_habit(const struct task *task, uint64_t address)
{
    static const char touch[] = "\x89\x84\x24", push[] = "\xff\x55\x48";
    uint8_t page[PAGE_BYTES];
    if (read_process(task, address - address % PAGE_BYTES, page, sizeof page) < 0)
        return errno == EPERM ? HABIT_UNREADABLE : 0;
    const uint8_t *last = page + sizeof page - 16;
    for (const uint8_t *at = page; (at = memmem(at, last - at, touch, sizeof touch - 1)); at++) {
        if (memcmp(at + 6, push, sizeof push - 1) == 0 && (at[9] == 0x83 || at[9] == 0x81) &&
            at[10] == 0xec)
            return HABIT_OMITS_FP;
    }
    return 0;
}

// Python 3.12 fills its mappings with `sub $8, %rsp; call *%rcx; add $8, %rsp; ret`. Samples seldom
// fall there, so it is the mapping that prompts the look.
void code_copier_note_mapping(struct code_copier *copier, const struct task *task, uint64_t start)
{
    static const char trampoline[] = "\x48\x83\xec\x08\xff\xd1\x48\x83\xc4\x08\xc3";
    const struct mapping *mapping = space_find(task->space, start);
    if (copier->layout.family != CPU_X86 || !mapping || !mapping_is_generated(mapping))
        return;
    uint8_t *habits = habits_of(copier, task->process);
    if (*habits & (HABIT_OTHER_CODE | HABIT_UNREADABLE))
        return;
    uint8_t code[16]; // with room for an endbr64
    ssize_t size = read_process(task, start, code, sizeof code);
    if (size < 0 && errno == EPERM)
        *habits |= HABIT_UNREADABLE;
    if (size > 0 && memmem(code, size, trampoline, sizeof trampoline - 1))
        *habits |= HABIT_ONLY_TRAMPOLINES;
    else
        *habits = (*habits & ~HABIT_ONLY_TRAMPOLINES) | HABIT_OTHER_CODE;
}

static struct trailer read_code(struct code_copier *copier, const struct task *task,
                                uint64_t address)
{
    struct memory fresh = {.process = task->process, .address = address};
    struct memory *kept =
        &copier->memories[hash_pair((uintptr_t)task->process, address) % MEMORIES];
    ssize_t size = read_process(task, address, fresh.trailer.code, sizeof fresh.trailer.code);
    if (size > 0) {
        fresh.trailer.size = size;
        *kept = fresh;
    }
    return kept->process == task->process && kept->address == address ? kept->trailer
                                                                      : (struct trailer){0};
}

static struct trailer inspect(struct code_copier *copier, const struct task *task, uint64_t address)
{
    uint8_t *habits = habits_of(copier, task->process);
    const struct mapping *mapping = space_find(task->space, address);
    struct trailer trailer = {0};
    if (mapping && mapping_is_generated(mapping)) {
        if (!(*habits & (HABIT_OMITS_FP | HABIT_UNREADABLE)))
            *habits |= find_habit(task, address);
        if (!(*habits & HABIT_UNREADABLE))
            trailer = read_code(copier, task, address);
    }
    trailer.magic = TRAILER_MAGIC;
    trailer.habits = *habits & (HABIT_OMITS_FP | HABIT_ONLY_TRAMPOLINES);
    return trailer;
}

static void free_block(struct block *block)
{
    g_free(block);
}

void code_copier_add(struct code_copier *copier, const struct task *task, struct record *record)
{
    struct sample sample;
    struct unspool_sample state;
    if (copier->layout.family != CPU_X86 || !record->event || !sample_parse(record, &sample) ||
        !sample.register_abi || !cursor_left(&sample.stack) ||
        user_state_read(&copier->layout, record, &sample, &state) != UNSPOOL_STOP_ROOT)
        return;
    struct trailer trailer = inspect(copier, task, state.ip);
    if (!trailer.size && !trailer.habits)
        return;

    size_t limit = UINT16_MAX - sizeof trailer;
    uint16_t size = sample_trimmed_size(record, &sample, limit);
    struct copied_record *copy = g_malloc(sizeof *copy + size + sizeof trailer);
    copy->block = (struct block){.references = 1, .destroy = free_block};
    sample_trim(record, &sample, limit, copy->bytes);
    memcpy(copy->bytes + size, &trailer, sizeof trailer);
    size += sizeof trailer;
    memcpy(copy->bytes + offsetof(struct perf_event_header, size), &size, sizeof size);
    block_release(record->block);
    record->block = &copy->block;
    record->bytes = copy->bytes;
    record->size = size;
}

void code_copy_load(const struct sample *sample, struct unspool_sample *state)
{
    struct cursor trailer = sample->trailer;
    if (cursor_u32(&trailer) != TRAILER_MAGIC)
        return;
    uint8_t habits = cursor_u8(&trailer);
    state->generated_code_omits_fp = habits & HABIT_OMITS_FP;
    state->generated_code_is_trampolines = habits & HABIT_ONLY_TRAMPOLINES;
    struct cursor code = cursor_split(&trailer, cursor_u8(&trailer));
    state->code = code.at;
    state->code_size = cursor_left(&code);
}
