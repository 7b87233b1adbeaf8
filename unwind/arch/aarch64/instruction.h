// SPDX-License-Identifier: LGPL-3.0-or-later
// Tells aarch64 instructions apart.
#pragma once

#include "unwind/arch/code.h"

enum {
    INSTRUCTION_SIZE = 4
};

static inline uint32_t fetch(const struct code *code, uint64_t address)
{
    struct cursor cursor = code_from(code, address);
    return cursor_u32(&cursor); // 0 is an undefined instruction
}

static inline unsigned field(uint32_t word, unsigned low, unsigned width)
{
    return word >> low & ((1U << width) - 1);
}

static inline int32_t signed_field(uint32_t word, unsigned low, unsigned width)
{
    return (int32_t)(word << (32 - low - width)) >> (32 - width);
}

static inline bool is_call(uint32_t word)
{
    return (word & 0xfc000000) == 0x94000000 || (word & 0xfefff000) == 0xd63f0000; // bl, blr
}

static inline bool is_jump(uint32_t word)
{
    return (word & 0xfc000000) == 0x14000000; // b
}

static inline bool is_return(uint32_t word)
{
    return (word & 0xfffffc1f) == 0xd65f0000 || (word & ~0x400U) == 0xd65f0bff; // ret, retaa, retab
}

static inline bool is_indirect_jump(uint32_t word)
{
    return (word & 0xfefff000) == 0xd61f0000; // br
}

static inline bool is_dead_end(uint32_t word)
{
    return is_indirect_jump(word) || (word & 0xffe00000) == 0xd4200000 ||
           word >> 16 == 0; // brk, udf
}

// In instructions, or 0.
static inline int32_t conditional_distance(uint32_t word)
{
    if ((word & 0xff000000) == 0x54000000 || (word & 0x7e000000) == 0x34000000) // b.cond, cbz
        return signed_field(word, 5, 19);
    return (word & 0x7e000000) == 0x36000000 ? signed_field(word, 5, 14) : 0; // tbz
}

static inline bool is_adrp(uint32_t word)
{
    return (word & 0x9f000000) == 0x90000000;
}

static inline bool adds_constant(uint32_t word)
{
    return (word & 0xffc00000) == 0x91000000;
}

static inline bool loads_word(uint32_t word)
{
    return (word & 0xffc00000) == 0xf9400000;
}

// What adrp at `address` gives.
static inline uint64_t page_of(uint32_t word, uint64_t address)
{
    uint64_t pages = (uint64_t)signed_field(word, 5, 19) << 2 | field(word, 29, 2);
    return (address & ~UINT64_C(0xfff)) + (pages << 12);
}
