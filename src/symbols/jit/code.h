// SPDX-License-Identifier: GPL-3.0-or-later
// The code that a JIT compiler has announced, in a perf map or a jitdump file.
#pragma once

#include "unwind/cursor.h"

enum jit_format {
    JIT_DUMP, // asked first, since it has times
    JIT_MAP,
    JIT_FORMAT_COUNT,
};

// In the recorder's copy of a map, such a line says between which times the next ones were written.
#define JIT_MAP_STAMP "#written "

struct jit_function {
    uint64_t start, end;
    uint64_t earliest, latest;              // when it was announced, as nearly as that is known
    size_t number;                          // in the order of the file
    size_t name_at, lines_at, unwinding_at; // in the file; 0 for what it lacks
};

enum {
    JIT_RIVALS_MAX = 3
};

// The functions that may have been at an address. Their names differ, and the oldest is first.
struct jit_rivals {
    const struct jit_function *functions[JIT_RIVALS_MAX];
    unsigned count;
    bool has_more;
    bool is_certain; // there is one, and no other under its name
    uint64_t until;  // the answer is the same at all times before this
};

struct jit_code;

// Borrows the bytes. What cannot be read in them is skipped. The file's times are used only if the
// samples' clock `is_monotonic`.
struct jit_code *jit_code_new(enum jit_format format, struct cursor bytes, bool is_monotonic);
void jit_code_free(struct jit_code *code);
// False if it is a dump whose times cannot be compared with the samples'.
bool jit_code_has_usable_times(const struct jit_code *code);

struct jit_rivals jit_code_find(struct jit_code *code, uint64_t address, uint64_t time);
// Whether a child wrote it into this dump, through a descriptor that it inherited.
bool jit_code_is_a_childs(const struct jit_code *code, const struct jit_function *function);
// A new string.
char *jit_code_name(const struct jit_code *code, const struct jit_function *function);
// The machine code of a function in a dump, as it was announced. It may be cut short.
struct cursor jit_code_bytes(const struct jit_code *code, const struct jit_function *function);
// The .eh_frame section that came with it, or nothing.
struct cursor jit_code_eh_frame(const struct jit_code *code, const struct jit_function *function);

// Zero is none.
struct jit_line {
    char *file; // a new string
    uint32_t number;
};

struct jit_line jit_code_line(const struct jit_code *code, const struct jit_function *function,
                              uint64_t address);
