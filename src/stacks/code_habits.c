// SPDX-License-Identifier: GPL-3.0-or-later
#include "stacks/code_habits.h"

#include <errno.h>
#include <sys/uio.h>

enum {
    PAGE_BYTES = 4096
};

ssize_t task_read(const struct task *task, uint64_t address, void *bytes, size_t size)
{
    struct iovec to = {bytes, size}, from = {(void *)(uintptr_t)address, size};
    return process_vm_readv(task->tid, &to, 1, &from, 1, 0);
}

// A forked process has its parent's code.
static uint8_t *habits_of(code_habits *known, const struct process *process)
{
    vec_extend_to(known, process->index + 1);
    uint8_t *habits = &known->items[process->index];
    for (; process && !(*habits & HABIT_INHERITED); process = process->forked_from)
        *habits = known->items[process->index];
    *habits |= HABIT_INHERITED;
    return habits;
}

// HotSpot's functions start with `mov %eax, -FAR(%rsp); push %rbp`. Only with
// -XX:+PreserveFramePointer do they set bp before the `sub $SIZE, %rsp`.
static uint8_t find_habit(const struct task *task, uint64_t address)
{
    static const char touch[] = "\x89\x84\x24", push[] = "\xff\x55\x48";
    uint8_t page[PAGE_BYTES];
    if (task_read(task, address - address % PAGE_BYTES, page, sizeof page) < 0)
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
void code_habits_note_mapping(code_habits *known, const struct task *task, uint64_t start)
{
    static const char trampoline[] = "\x48\x83\xec\x08\xff\xd1\x48\x83\xc4\x08\xc3";
    const struct mapping *mapping = space_find(task->space, start);
    if (!mapping || !mapping_is_generated(mapping))
        return;
    uint8_t *habits = habits_of(known, task->process);
    if (*habits & (HABIT_OTHER_CODE | HABIT_UNREADABLE))
        return;
    uint8_t code[16]; // with room for an endbr64
    ssize_t size = task_read(task, start, code, sizeof code);
    if (size < 0 && errno == EPERM)
        *habits |= HABIT_UNREADABLE;
    if (size > 0 && memmem(code, size, trampoline, sizeof trampoline - 1))
        *habits |= HABIT_ONLY_TRAMPOLINES;
    else
        *habits = (*habits & ~HABIT_ONLY_TRAMPOLINES) | HABIT_OTHER_CODE;
}

void code_habits_note_sample(code_habits *known, const struct task *task, uint64_t address)
{
    uint8_t *habits = habits_of(known, task->process);
    if (!(*habits & (HABIT_OMITS_FP | HABIT_UNREADABLE)))
        *habits |= find_habit(task, address);
}

uint8_t code_habits_of(code_habits *known, const struct task *task)
{
    return *habits_of(known, task->process);
}
