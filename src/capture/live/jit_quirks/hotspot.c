// SPDX-License-Identifier: GPL-3.0-or-later
// HotSpot's compiled methods keep no frame pointer unless the JVM is told to.
#include "capture/live/jit_quirks/jit_quirk.h"

#include "base/procfs.h"
#include "process/jit_runtime.h"

enum {
    SEARCHED_BYTES = 8 << 10, // back from a sample, for the start of its function
    LONGEST_PROLOGUE = 16,
    ENTRY_ALIGNMENT = 8, // so that the jump can be written at once
    JUMP = 0xe9,
};

// Each state overrules those before it.
enum {
    NO_JVM,
    UNSEEN,      // a JVM that has ended, or may not be read, is taken to do what JVMs do by default
    MAY_KEEP_FP, // its code has not shown otherwise
    ASKS_FOR_FP,
    OMITS_FP,
};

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

// Tools such as javac pass an option on to their JVM if it follows -J.
static bool has_option(const struct probe *probe, const char *option)
{
    g_autofree char *passed_on = g_strconcat("-J", option, NULL);
    return proc_has_argument(probe->task->pid, option) ||
           proc_has_argument(probe->task->pid, passed_on);
}

static uint8_t see_mapping(uint8_t state, const struct probe *probe, const struct mapping *mapping)
{
    if (jit_runtime_in(mapping) != JIT_RUNTIME_HOTSPOT)
        return state;
    bool asks_for_fp = has_option(probe, "-XX:+PreserveFramePointer") &&
                       !has_option(probe, "-XX:-PreserveFramePointer");
    return MAX(state, asks_for_fp ? ASKS_FOR_FP : UNSEEN);
}

static uint8_t see_sample(uint8_t state, const struct probe *probe, const struct mapping *mapping,
                          uint64_t address)
{
    if (state == NO_JVM || state == OMITS_FP)
        return state;
    uint64_t start = address - MIN(address - mapping->start, SEARCHED_BYTES);
    uint8_t code[SEARCHED_BYTES + LONGEST_PROLOGUE];
    size_t size = probe_read(probe, start, code, address - start + LONGEST_PROLOGUE);
    for (size_t at = -start % ENTRY_ALIGNMENT; at + LONGEST_PROLOGUE <= size;
         at += ENTRY_ALIGNMENT) {
        if (is_prologue_without_fp(code + at))
            return OMITS_FP;
    }
    return size ? MAX(state, MAY_KEEP_FP) : state;
}

static uint8_t frames(uint8_t state)
{
    if (state == ASKS_FOR_FP)
        return JIT_FRAMES_WITH_FP;
    return state == UNSEEN || state == OMITS_FP ? JIT_FRAMES_WITHOUT_FP : 0;
}

const struct jit_quirk jit_quirk_hotspot = {see_mapping, see_sample, frames};
