// SPDX-License-Identifier: GPL-3.0-or-later
#include "stacks/jit_quirks.h"

#include "base/procfs.h"

#include <errno.h>
#include <sys/uio.h>

enum {
    SEARCHED_BYTES = 8 << 10, // back from a sample, for the start of its function
    LONGEST_PROLOGUE = 16,
    ENTRY_ALIGNMENT = 8, // so that the jump can be written at once
    JUMP = 0xe9,
};

ssize_t task_read(const struct task *task, uint64_t address, void *bytes, size_t size)
{
    struct iovec to = {bytes, size}, from = {(void *)(uintptr_t)address, size};
    return process_vm_readv(task->tid, &to, 1, &from, 1, 0);
}

#define STARTS_WITH(code, bytes) (memcmp(code, bytes, sizeof(bytes) - 1) == 0)

// HotSpot's two prologues, without the `mov %rsp, %rbp` that -XX:+PreserveFramePointer adds. Once
// a function has been replaced, a jump covers its first five bytes.
static bool is_prologue_without_fp(const uint8_t code[LONGEST_PROLOGUE])
{
    // mov %eax, -FAR(%rsp); push %rbp; sub $SIZE, %rsp
    if (STARTS_WITH(code + 6, "\xff\x55\x48\x83\xec") ||
        STARTS_WITH(code + 6, "\xff\x55\x48\x81\xec"))
        return code[0] == JUMP || STARTS_WITH(code, "\x89\x84\x24");
    // In a small leaf: sub $SIZE, %rsp; mov %rbp, SIZE-8(%rsp)
    return STARTS_WITH(code + 5, "\0\0\x48\x89\x6c\x24") &&
           !STARTS_WITH(code + 12, "\x48\x8b\xec") &&
           (code[0] == JUMP || (STARTS_WITH(code, "\x48\x81\xec") && code[11] == code[3] - 8));
}

static uint8_t find_quirk(const struct task *task, uint64_t address)
{
    const struct mapping *mapping = space_find(task->space, address);
    uint64_t start = address - MIN(address - mapping->start, SEARCHED_BYTES);
    uint8_t code[SEARCHED_BYTES + LONGEST_PROLOGUE];
    ssize_t size = task_read(task, start, code, address - start + LONGEST_PROLOGUE);
    if (size < 0)
        return errno == EPERM ? QUIRK_UNREADABLE : 0;
    for (ssize_t at = -start % ENTRY_ALIGNMENT; at + LONGEST_PROLOGUE <= size;
         at += ENTRY_ALIGNMENT) {
        if (is_prologue_without_fp(code + at))
            return QUIRK_OMITS_FP;
    }
    return QUIRK_MAY_KEEP_FP;
}

// Python 3.12 fills its mappings with `sub $8, %rsp; call *%rcx; add $8, %rsp; ret`. Samples seldom
// fall there, so it is the mapping that prompts the look.
void jit_quirks_note_mapping(const struct task *task, uint64_t start)
{
    static const char trampoline[] = "\x48\x83\xec\x08\xff\xd1\x48\x83\xc4\x08\xc3";
    const struct mapping *mapping = space_find(task->space, start);
    if (!mapping)
        return;
    uint8_t *quirks = &task->process->jit_quirks;
    if (!mapping_is_generated(mapping)) {
        if (strstr(binary_path(mapping->binary), "/libjvm.so"))
            *quirks |=
                QUIRK_JVM |
                (proc_has_argument(task->pid, "-XX:+PreserveFramePointer") ? QUIRK_MAY_KEEP_FP : 0);
        return;
    }
    if (*quirks & (QUIRK_OTHER_CODE | QUIRK_UNREADABLE))
        return;
    uint8_t code[16]; // with room for an endbr64
    ssize_t size = task_read(task, start, code, sizeof code);
    if (size < 0 && errno == EPERM)
        *quirks |= QUIRK_UNREADABLE;
    if (size > 0 && memmem(code, size, trampoline, sizeof trampoline - 1))
        *quirks |= QUIRK_ONLY_TRAMPOLINES;
    else
        *quirks = (*quirks & ~QUIRK_ONLY_TRAMPOLINES) | QUIRK_OTHER_CODE;
}

void jit_quirks_note_sample(const struct task *task, uint64_t address)
{
    uint8_t *quirks = &task->process->jit_quirks;
    if ((*quirks & QUIRK_JVM) && !(*quirks & (QUIRK_OMITS_FP | QUIRK_UNREADABLE)))
        *quirks |= find_quirk(task, address);
}

uint8_t jit_quirks_of(const struct task *task)
{
    // A JVM that has ended, or may not be read, is taken to do what JVMs do by default.
    uint8_t quirks = task->process->jit_quirks;
    return (quirks & (QUIRK_JVM | QUIRK_MAY_KEEP_FP)) == QUIRK_JVM ? quirks | QUIRK_OMITS_FP
                                                                   : quirks;
}
