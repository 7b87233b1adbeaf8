// SPDX-License-Identifier: GPL-3.0-or-later
// From addresses to functions, inlined calls and source lines.
#pragma once

#include "process/machine.h"

enum code_kind {
    CODE_USER,
    CODE_KERNEL,
    CODE_JIT,
    CODE_UNMAPPED,
};

// Code, apart from where and when it was mapped. Equal places have equal names.
struct place {
    uint64_t offset;
    uint32_t object : 30; // with `offset`, means something only to the symbolizer
    uint32_t kind : 2;    // enum code_kind
};

// Strings are raw bytes, and live as long as the symbolizer.
struct source_frame {
    const char *function; // demangled in full; never NULL
    const char *file;     // or NULL
    uint32_t line;        // or 0
};

struct resolution {
    // Innermost first, and at least one. All but the last were inlined.
    const struct source_frame *frames;
    uint32_t frame_count;
    const char *const *aliases; // other names of the last frame's function, up to a NULL; or NULL
    const char *object_path;    // such as "/usr/lib/libc.so.6" or "[kernel.kallsyms]"
    struct build_id build_id;
    uint64_t address;         // at link time, if the file was found
    uint64_t function_offset; // from the start of the symbol
};

struct symbols_options {
    const char *symfs;             // or NULL
    const char *vmlinux;           // or NULL
    bool want_inlines, want_lines; // with neither, no DWARF is read
    bool want_patterns;            // the text of regular expressions, in generated code's names
    unsigned threads;
};

struct symbols;

// Borrows the recording and the binaries, and must be freed before them.
struct symbols *symbols_new(const struct recording *recording, struct binaries *binaries,
                            const struct symbols_options *options);
void symbols_free(struct symbols *symbols);
DEFINE_OWNED(symbols)

// Takes every record that is not a sample, in order, for notes and the kernel's mappings.
void symbols_observe(struct symbols *symbols, const struct record *record);

// Cheap. Only a CODE_JIT result depends on more than `task->space` and the address.
struct place symbols_place_user(struct symbols *symbols, const struct task *task, uint64_t address,
                                uint64_t time);
struct place symbols_place_kernel(struct symbols *symbols, uint64_t address);

// Names all places at once, after the last record.
void symbols_resolve(struct symbols *symbols, const struct place *places, size_t count,
                     struct resolution *resolutions);
