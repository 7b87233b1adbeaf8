// SPDX-License-Identifier: GPL-3.0-or-later
// The code that a JIT compiler has announced, in a perf map or a jitdump file.
#pragma once

#include "process/space.h"
#include "unwind/cursor.h"

enum jit_format {
    JIT_DUMP, // asked first, since it has times
    JIT_MAP,
    JIT_FORMAT_COUNT,
};

struct jit_code;

// Borrows the bytes. What cannot be read in them is skipped.
struct jit_code *jit_code_new(enum jit_format format, struct cursor bytes);
void jit_code_free(struct jit_code *code);

// Remembers what a dump held at this time. Times must not fall from one of these two calls to the
// next, but one that was kept may come again.
void jit_code_keep(struct jit_code *code, uint64_t time);
// The function at an address as of that time, or NULL.
// A map has no times, so there the last line for an address wins. The result's `offset` is
// that of its name in the file.
const struct mapping *jit_code_find(struct jit_code *code, uint64_t address, uint64_t time);
// Whether a child wrote it into this dump, through a descriptor that it inherited.
bool jit_code_is_a_childs(const struct jit_code *code, const struct mapping *function);
// A new string.
char *jit_code_name(const struct jit_code *code, const struct mapping *function);
// False if the times of a dump are from a processor's own counter.
bool jit_code_has_clock_times(const struct jit_code *code);
