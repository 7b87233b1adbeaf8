// SPDX-License-Identifier: GPL-3.0-or-later
// With -X perf, Python 3.12 fills its mappings with trampolines that keep no frame pointer.
#include "capture/live/jit_quirks/jit_quirk.h"

enum {
    NO_CODE,
    ONLY_TRAMPOLINES,
    OTHER_CODE,
};

// Samples seldom fall in a trampoline, so it is the mapping that prompts the look.
static uint8_t see_mapping(uint8_t state, const struct probe *probe, const struct mapping *mapping)
{
    // sub $8, %rsp; call *%rcx; add $8, %rsp; ret
    static const char trampoline[] = "\x48\x83\xec\x08\xff\xd1\x48\x83\xc4\x08\xc3";
    if (state == OTHER_CODE || *probe->is_refused || !mapping_is_generated(mapping))
        return state;
    uint8_t code[16]; // with room for an endbr64
    size_t size = probe_read(probe, mapping->start, code, sizeof code);
    return memmem(code, size, trampoline, sizeof trampoline - 1) ? ONLY_TRAMPOLINES : OTHER_CODE;
}

static uint8_t frames(uint8_t state)
{
    return state == ONLY_TRAMPOLINES ? JIT_FRAMES_ONLY_PADDING : 0;
}

const struct jit_quirk jit_quirk_cpython = {.see_mapping = see_mapping, .frames = frames};
